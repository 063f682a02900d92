package webauthn

import (
	"bytes"
	"crypto/rand"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"sync"
	"time"

	"github.com/go-webauthn/webauthn/protocol"
	library "github.com/go-webauthn/webauthn/webauthn"

	"belay/approval/enrol"
)

// relyingParty is the one name that browsers trust without TLS. It leaves out
// the port, so a key works through any forward.
const relyingParty = "localhost"

// Page is what the person is shown. The page escapes markup; making invisible
// characters visible is the caller's job.
type Page struct {
	Title    string    `json:"title"`
	Subject  string    `json:"subject"`
	Facts    []Fact    `json:"facts"`
	Deadline time.Time `json:"deadline"`
}

// Fact is one labelled line of a page.
type Fact struct {
	Label string `json:"label"`
	Text  string `json:"text"`
}

// Ceremony is one request for a touch.
type Ceremony struct {
	Page Page
	// Enrol, if set, names a key to add. Otherwise one that is enrolled must sign.
	Enrol string
	// Done is called once a key has been touched. Its error is shown on the page.
	Done func(key string) error
	// Refuse is called if the person says no.
	Refuse func() error
}

// ceremony is one that has a link.
type ceremony struct {
	Ceremony
	mu sync.Mutex
	// session is the challenge that was last given out. It is good for one try.
	session *library.SessionData
	over    bool
}

// user shows the enrolments to the library.
type user struct{ *enrol.Enrolments }

func (u user) WebAuthnID() []byte        { return u.User }
func (user) WebAuthnName() string        { return "belay" }
func (user) WebAuthnDisplayName() string { return "belay approvals" }

func (u user) WebAuthnCredentials() []library.Credential {
	var all []library.Credential
	for _, key := range u.Keys {
		c := library.Credential{ID: key.ID, PublicKey: key.PublicKey}
		c.Flags.BackupEligible, c.Authenticator.SignCount = key.Syncs, key.Counter
		for _, transport := range key.Transports {
			c.Transport = append(c.Transport, protocol.AuthenticatorTransport(transport))
		}
		all = append(all, c)
	}
	return all
}

func party(origin string) (*library.WebAuthn, error) {
	return library.New(&library.Config{
		RPID: relyingParty, RPDisplayName: "belay", RPOrigins: []string{origin}, AttestationPreference: protocol.PreferNoAttestation,
		AuthenticatorSelection: protocol.AuthenticatorSelection{
			ResidentKey: protocol.ResidentKeyRequirementDiscouraged, UserVerification: protocol.VerificationDiscouraged,
		},
	})
}

// challenge is a nonce and then the page's hash, so that the key signs what was shown.
func (c *ceremony) challenge() ([]byte, error) {
	shown, err := json.Marshal(c.Page)
	var nonce [32]byte
	_, _ = rand.Read(nonce[:]) // it cannot fail
	sum := sha256.Sum256(shown)
	return append(nonce[:], sum[:]...), err
}

// begin returns the options for the browser's call.
func (c *ceremony) begin(store enrol.Store, origin string) ([]byte, error) {
	rp, err := party(origin)
	if err != nil {
		return nil, err
	}
	if c.Enrol != "" {
		return c.beginEnrolment(store, rp)
	}
	enrolled, err := store.Read()
	if err != nil {
		return nil, err
	}
	challenge, err := c.challenge()
	if err != nil {
		return nil, err
	}
	options, session, err := rp.BeginLogin(user{&enrolled}, library.WithChallenge(challenge))
	if c.session = session; err != nil {
		return nil, err
	}
	return json.Marshal(options)
}

func (c *ceremony) beginEnrolment(store enrol.Store, rp *library.WebAuthn) (options []byte, err error) {
	err = store.Update(func(e *enrol.Enrolments) error {
		if e.User == nil {
			e.User = []byte(rand.Text())
		}
		var known []protocol.CredentialDescriptor
		for _, each := range (user{e}).WebAuthnCredentials() {
			known = append(known, each.Descriptor())
		}
		creation, session, err := rp.BeginRegistration(user{e}, library.WithExclusions(known))
		if c.session = session; err == nil {
			options, err = json.Marshal(creation)
		}
		return err
	})
	return options, err
}

// finish checks what the browser sent back, and returns the key's name.
func (c *ceremony) finish(store enrol.Store, origin string, body io.Reader) (name string, err error) {
	session := c.session
	if c.session = nil; session == nil {
		return "", errors.New("no challenge is open")
	}
	rp, err := party(origin)
	if err != nil {
		return "", err
	}
	if c.Enrol != "" {
		created, err := protocol.ParseCredentialCreationResponseBody(body)
		if err != nil {
			return "", err
		}
		return c.Enrol, store.Update(func(e *enrol.Enrolments) error {
			credential, err := rp.CreateCredential(user{e}, *session, created)
			if err != nil {
				return err
			}
			return addKey(e, c.Enrol, credential)
		})
	}
	signed, err := protocol.ParseCredentialRequestResponseBody(body)
	if err != nil {
		return "", err
	}
	err = store.Update(func(e *enrol.Enrolments) error {
		credential, err := rp.ValidateLogin(user{e}, *session, signed)
		if err != nil {
			return err
		}
		key := &e.Keys[indexOf(e, credential.ID)]
		if credential.Authenticator.CloneWarning {
			return fmt.Errorf("the counter of %s has not gone up, so there may be a copy of it", key.Name)
		}
		name, key.Counter = key.Name, credential.Authenticator.SignCount
		return nil
	})
	return name, err
}

func indexOf(e *enrol.Enrolments, id []byte) int {
	return slices.IndexFunc(e.Keys, func(k enrol.Key) bool { return bytes.Equal(k.ID, id) })
}

func addKey(e *enrol.Enrolments, name string, c *library.Credential) error {
	if err := e.CheckName(name); err != nil {
		return err
	}
	if i := indexOf(e, c.ID); i >= 0 {
		return fmt.Errorf("that key is enrolled already, as %s", e.Keys[i].Name)
	}
	key := enrol.Key{Name: name, Added: time.Now(), ID: c.ID, PublicKey: c.PublicKey, Counter: c.Authenticator.SignCount, Syncs: c.Flags.BackupEligible}
	for _, transport := range c.Transport {
		key.Transports = append(key.Transports, string(transport))
	}
	e.Keys = append(e.Keys, key)
	return nil
}
