package webauthn

import (
	"bytes"
	"crypto/sha256"
	"encoding/json"
	"io"
	"net/http"
	"net/url"
	"path"
	"strings"
	"sync/atomic"
	"testing"

	virtual "github.com/descope/virtualwebauthn"

	"belay/approval/enrol"
	"belay/internal/ownport"
	"belay/internal/sandtest"
)

func TestMain(m *testing.M) { sandtest.Main(m) }

// tab is a browser's tab on one link.
type tab struct {
	t    *testing.T
	link string
	// host is the name and port in the address bar.
	host    string
	touched atomic.Pointer[string]
}

func newServer(t *testing.T) *Server {
	s := &Server{Store: enrol.In(t.TempDir())}
	t.Cleanup(s.Close)
	return s
}

func open(t *testing.T, s *Server, c Ceremony) *tab {
	t.Helper()
	b := &tab{t: t}
	c.Done, c.Refuse = func(key string) error { b.touched.Store(&key); return nil }, func() error { return nil }
	var err error
	if b.link, err = s.Open(t.Context(), c); err != nil {
		t.Fatal(err)
	}
	u, _ := url.Parse(b.link)
	b.host = u.Host
	return b
}

func (b *tab) post(step, body string, header ...string) (int, string) {
	b.t.Helper()
	request, _ := http.NewRequest(http.MethodPost, b.link+"/"+step, strings.NewReader(body))
	request.Host = b.host
	if len(header) > 0 {
		request.Header.Set(header[0], header[1])
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		b.t.Fatal(err)
	}
	defer response.Body.Close()
	text, _ := io.ReadAll(response.Body)
	return response.StatusCode, string(text)
}

func (b *tab) party() virtual.RelyingParty {
	return virtual.RelyingParty{ID: "localhost", Origin: "http://" + b.host}
}

func (b *tab) begin() virtual.AssertionOptions {
	b.t.Helper()
	_, text := b.post("begin", "")
	options, err := virtual.ParseAssertionOptions(text)
	if err != nil {
		b.t.Fatal(text, err)
	}
	return *options
}

func enrolKey(t *testing.T, s *Server, name string, key virtual.Credential) (int, string) {
	t.Helper()
	b := open(t, s, Ceremony{Enrol: name})
	_, text := b.post("begin", "")
	options, err := virtual.ParseAttestationOptions(text)
	if err != nil {
		t.Fatal(text, err)
	}
	return b.post("finish", virtual.CreateAttestationResponse(b.party(), virtual.NewAuthenticator(), key, *options))
}

func newKey(t *testing.T, s *Server, name string) virtual.Credential {
	t.Helper()
	// The library drops a coordinate's leading zeros, which COSE forbids, in one key of 128.
	const wholeKey = 77
	key := virtual.NewCredential(virtual.KeyTypeEC2)
	for len(key.Key.AttestationData()) < wholeKey {
		key = virtual.NewCredential(virtual.KeyTypeEC2)
	}
	if status, text := enrolKey(t, s, name, key); status != http.StatusOK {
		t.Fatal(text)
	}
	return key
}

// touch is all that goes into one signature.
type touch struct {
	party   virtual.RelyingParty
	device  virtual.Authenticator
	key     virtual.Credential
	options virtual.AssertionOptions
}

func (x touch) String() string {
	return virtual.CreateAssertionResponse(x.party, x.device, x.key, x.options)
}

func TestOnlyATouchForThisRequestAtThisOriginCounts(t *testing.T) {
	s := newServer(t)
	key := newKey(t, s, "blue")
	other := open(t, s, Ceremony{Page: Page{Subject: "another request"}})
	for name, spoil := range map[string]func(*touch){
		"another request's challenge": func(x *touch) { x.options = other.begin() },
		"a page on another port":      func(x *touch) { x.party.Origin = "http://localhost:3000" },
		"another site's key":          func(x *touch) { x.party.ID = "example.com" },
		"nobody present":              func(x *touch) { x.device.Options.UserNotPresent = true },
		"a counter that stands still": func(x *touch) { x.key.Counter-- },
		"a key not enrolled":          func(x *touch) { x.key.ID = []byte("stranger") },
		"another key's signature":     func(x *touch) { x.key.Key = virtual.NewCredential(virtual.KeyTypeEC2).Key },
	} {
		// A first touch starts the counter.
		for round, spoils := range []bool{false, true} {
			key.Counter++
			b := open(t, s, Ceremony{Page: Page{Subject: name}})
			x := touch{b.party(), virtual.NewAuthenticator(), key, b.begin()}
			if spoils {
				spoilt := x
				spoil(&spoilt)
				for _, each := range []touch{spoilt, x} {
					if status, _ := b.post("finish", each.String()); status != http.StatusBadRequest || b.touched.Load() != nil {
						t.Fatalf("%s, or a second try of its challenge, got %d", name, status)
					}
				}
				x.options = b.begin()
			}
			if status, text := b.post("finish", x.String()); status != http.StatusOK || *b.touched.Load() != "blue" {
				t.Fatalf("%s, round %d: a sound touch got %s", name, round, text)
			}
			if status, _ := b.post("begin", ""); status != http.StatusGone {
				t.Errorf("a used link got %d", status)
			}
		}
	}
}

func TestTheChallengeHoldsThePagesHash(t *testing.T) {
	s, page := newServer(t), Page{Title: "Allow?", Subject: "$ make deploy"}
	newKey(t, s, "blue")
	b := open(t, s, Ceremony{Page: page})
	shown, _ := json.Marshal(page)
	sum := sha256.Sum256(shown)
	if first, second := b.begin().Challenge, b.begin().Challenge; !bytes.HasSuffix(first, sum[:]) || bytes.Equal(first, second) {
		t.Errorf("%x, then %x", first, second)
	}
}

func TestSeveralKeysAndAForwardedPort(t *testing.T) {
	s := newServer(t)
	keys := map[string]virtual.Credential{"blue": newKey(t, s, "blue"), "spare": newKey(t, s, "spare")}
	if _, text := enrolKey(t, s, "twice", keys["blue"]); !strings.Contains(text, "enrolled already, as blue") {
		t.Error(text)
	}
	for name, key := range keys {
		b := open(t, s, Ceremony{})
		b.host = "localhost:9000"
		if _, text := b.post("finish", touch{b.party(), virtual.NewAuthenticator(), key, b.begin()}.String()); b.touched.Load() == nil || *b.touched.Load() != name {
			t.Errorf("%s: %s", name, text)
		}
	}
	b := open(t, s, Ceremony{})
	signed := touch{b.party(), virtual.NewAuthenticator(), keys["blue"], b.begin()}
	if err := s.Store.RemoveKey("blue"); err != nil {
		t.Fatal(err)
	}
	if status, _ := b.post("finish", signed.String()); status != http.StatusBadRequest {
		t.Errorf("a removed key got %d", status)
	}
}

func TestTheServerTurnsAwayAllButItsOwnPage(t *testing.T) {
	s := newServer(t)
	b := open(t, s, Ceremony{Enrol: "blue"})
	want := func(what string, want int) func(int, string) {
		return func(status int, text string) {
			if status != want {
				t.Errorf("%s: %d %s", what, status, text)
			}
		}
	}
	want("another origin", http.StatusForbidden)(b.post("refuse", "", "Origin", "http://localhost:3000"))
	want("another name", http.StatusForbidden)((&tab{t: t, link: b.link, host: "example.com"}).post("refuse", ""))
	want("a guess", http.StatusGone)((&tab{t: t, link: strings.TrimSuffix(b.link, path.Base(b.link)) + "guess", host: b.host}).post("refuse", ""))
	want("a large body", http.StatusRequestEntityTooLarge)(b.post("finish", strings.Repeat("x", maxBody+1)))
	want("its own", http.StatusOK)(b.post("refuse", "", "Origin", "http://"+b.host))
	want("after a refusal", http.StatusGone)(b.post("begin", ""))

	port := s.bound
	if !ownport.Held(port) {
		t.Error("the port is not marked")
	}
	second := &Server{Store: s.Store, Port: port}
	defer second.Close()
	if open(t, second, Ceremony{}).host == b.host {
		t.Error("two servers have one port")
	}
	if s.Close(); ownport.Held(port) {
		t.Error("the mark outlasts the server")
	}
	if second.Close(); open(t, second, Ceremony{}).host != b.host {
		t.Error("the preferred port was free, and not taken")
	}
}
