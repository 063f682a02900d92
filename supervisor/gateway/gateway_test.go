package gateway

import (
	"bytes"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"net/netip"
	"slices"
	"strings"
	"testing"
	"testing/iotest"
	"time"

	"golang.org/x/net/dns/dnsmessage"
	"golang.org/x/sys/unix"

	"belay/internal/sandtest"
	"belay/policy"
	"belay/policy/host"
	"belay/supervisor/event"
)

func TestMain(m *testing.M) { sandtest.Main(m) }

// admit dials nothing, so closed addresses can stand in its cases.
func TestAdmit(t *testing.T) {
	const public = "203.0.113.1"
	for _, c := range []struct{ name, resolvesTo, want string }{
		{"allowed", public, "lookup decide:" + public + " => [" + public + "]"},
		{"allowed", "10.0.0.1 " + public, "lookup decide:" + public + " => [" + public + "]"},
		{"allowed", "::ffff:169.254.169.254", "lookup decide:169.254.169.254 => refused"},
		{"approved", public, "decide:name lookup => [" + public + "]"},
		{"approved", "10.0.0.1", "decide:name lookup decide:10.0.0.1 => refused"},
		{"denied", public, "decide:name => refused"},
	} {
		var steps []string
		judge := func(r policy.Request) policy.Verdict {
			if host.ClassOf(r.Addr) != host.Public {
				return policy.Verdict{Decision: policy.Deny, Rule: policy.RulePrivateAddress}
			}
			return policy.Verdict{Rule: r.Host, Decision: map[string]policy.Decision{"allowed": policy.Allow, "approved": policy.Ask, "denied": policy.Deny}[r.Host]}
		}
		g := New(Config{
			Judge: judge, Rates: func() []policy.Rate { return nil },
			Decide: func(_ context.Context, r policy.Request) policy.Verdict {
				steps = append(steps, "decide:"+strings.Replace(r.Addr.String(), "invalid IP", "name", 1))
				if v := judge(r); v.Decision != policy.Ask {
					return v
				}
				return policy.Verdict{Decision: policy.Allow}
			},
			Lookup: func(context.Context, string) (addrs []netip.Addr, _ error) {
				steps = append(steps, "lookup")
				for text := range strings.FieldsSeq(c.resolvesTo) {
					addrs = append(addrs, netip.MustParseAddr(text))
				}
				return addrs, nil
			},
		})
		addrs, err := g.admit(t.Context(), policy.Request{Host: c.name, Port: 80}, false)
		outcome := fmt.Sprint(addrs)
		if _, refused := errors.AsType[*Refusal](err); refused {
			outcome = "refused"
		}
		if got := strings.Join(steps, " ") + " => " + outcome; got != c.want {
			t.Errorf("%s at %s: %s, want %s", c.name, c.resolvesTo, got, c.want)
		}
	}
}

func query(tb testing.TB, name string, typ dnsmessage.Type) []byte {
	tb.Helper()
	packed, err := (&dnsmessage.Message{Questions: []dnsmessage.Question{{Name: dnsmessage.MustNewName(name), Type: typ, Class: dnsmessage.ClassINET}}}).Pack()
	if err != nil {
		tb.Fatal(err)
	}
	return packed
}

func TestResolver(t *testing.T) {
	var names standIns
	ask := func(name string, typ dnsmessage.Type) string {
		var reply dnsmessage.Message
		packed, err := names.answer(query(t, name, typ))
		if err = errors.Join(err, reply.Unpack(packed)); err != nil {
			t.Fatal(err)
		}
		for _, answer := range reply.Answers {
			if a, ok := answer.Body.(*dnsmessage.AResource); ok {
				return netip.AddrFrom4(a.A).String()
			}
		}
		return reply.RCode.String()
	}
	got := []string{
		ask("a.test.", dnsmessage.TypeA), ask("b.test.", dnsmessage.TypeA), ask("A.Test.", dnsmessage.TypeA), ask("app.localhost.", dnsmessage.TypeA),
		ask("a.test.", dnsmessage.TypeAAAA), ask("a b.test.", dnsmessage.TypeA), ask("1.0.18.198.in-addr.arpa.", dnsmessage.TypePTR),
	}
	if want := []string{"198.18.0.1", "198.18.0.2", "198.18.0.1", "127.0.0.1", "RCodeSuccess", "RCodeNameError", "RCodeNameError"}; !slices.Equal(got, want) {
		t.Errorf("got %v", got)
	}
	for i := range MaxNames {
		names.address(fmt.Sprint("n", i))
	}
	if name, _ := names.name(netip.MustParseAddr("198.18.0.2")); name != "b.test" || ask("c.test.", dnsmessage.TypeA) != "RCodeServerFailure" {
		t.Errorf("past the limit, an address stands for %q or a name got one", name)
	}
}

func FuzzResolver(f *testing.F) {
	f.Add(query(f, "a.test.", dnsmessage.TypeA))
	f.Fuzz(func(t *testing.T, data []byte) {
		var reply dnsmessage.Message
		if packed, err := new(standIns).answer(data); err == nil && (reply.Unpack(packed) != nil || !reply.Response) {
			t.Fatalf("%x has the answer %x", data, packed)
		}
	})
}

// recorded is a connection that reads from a recording and keeps what it is sent.
type recorded struct {
	net.Conn
	from io.Reader
	sent bytes.Buffer
}

func (r *recorded) Read(p []byte) (int, error)    { return r.from.Read(p) }
func (r *recorded) Write(p []byte) (int, error)   { return r.sent.Write(p) }
func (*recorded) SetReadDeadline(time.Time) error { return nil }

func clientHello(name string) []byte {
	conn := &recorded{from: strings.NewReader("")}
	_ = tls.Client(conn, &tls.Config{ServerName: name}).Handshake()
	return conn.sent.Bytes()
}

func TestServerNameHoweverTheHelloArrives(t *testing.T) {
	hello := clientHello("a.test")
	var split []byte
	for part := range slices.Chunk(hello[5:], 7) {
		split = append(append(split, recordHandshake, 3, 1, 0, byte(len(part))), part...)
	}
	afterWarning := append([]byte("\x15\x03\x03\x00\x02\x01\x5a"), hello...)
	for _, sent := range [][]byte{hello, split, afterWarning} {
		for _, from := range []io.Reader{bytes.NewReader(sent), iotest.OneByteReader(bytes.NewReader(sent))} {
			if read, name, err := readOpening(&recorded{from: from}); name != "a.test" || err != nil || !bytes.Equal(read, sent) {
				t.Errorf("read %d of %d bytes: %q, %v", len(read), len(sent), name, err)
			}
		}
	}
	if _, _, err := readOpening(&recorded{from: bytes.NewReader(hello[:50])}); !errors.Is(err, errBadHello) {
		t.Errorf("half a hello: %v", err)
	}
}

func FuzzOpening(f *testing.F) {
	f.Add(clientHello("a.test"))
	f.Add([]byte("\x16\x00\x00\x00"))
	f.Fuzz(func(t *testing.T, data []byte) {
		conn := &recorded{from: bytes.NewReader(data)}
		read, _, _ := readOpening(conn)
		if rest, _ := io.ReadAll(conn); !bytes.Equal(append(read, rest...), data) || conn.sent.Len() > 0 {
			t.Fatalf("%x was read as %x", data, read)
		}
	})
}

func TestBucketsRefillAndARefusalDrawsNothing(t *testing.T) {
	anyHost, _ := host.Parse("*")
	limits := []policy.Rate{{Name: "all", PerMinute: 60, Burst: 2}, {Name: "each", Hosts: []host.Pattern{anyHost}, PerMinute: 6, Burst: 1}}
	var b buckets
	var got []string
	start := time.Now()
	for _, c := range []struct {
		name   string
		second int
	}{{"a", 0}, {"a", 0}, {"b", 0}, {"c", 0}, {"c", 1}, {"a", 11}} {
		limit, wait := b.take(limits, host.Target{Name: c.name}, start.Add(time.Duration(c.second)*time.Second))
		got = append(got, fmt.Sprint(limit.Name, wait))
	}
	if want := []string{"0s", "each10s", "0s", "all1s", "0s", "0s"}; !slices.Equal(got, want) {
		t.Errorf("got %v", got)
	}
}

// echoServer sends a word first, and then all that it is sent.
func echoServer(t *testing.T, before func(net.Conn)) netip.AddrPort {
	t.Helper()
	sandtest.Need(t)
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = listener.Close() })
	go func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			before(conn)
			_, _ = io.WriteString(conn, "word")
			_, _ = io.Copy(conn, conn)
			_ = conn.Close()
		}
	}()
	return addrPort(listener.Addr())
}

func TestTheNextAddressIsTried(t *testing.T) {
	server := echoServer(t, func(net.Conn) {})
	deaf := netip.MustParseAddr("127.0.0.2")
	conn, err := dialAny(t.Context(), []netip.Addr{deaf, server.Addr()}, server.Port())
	if err != nil {
		t.Fatal(err)
	}
	_ = conn.Close()
	if _, err := dialAny(t.Context(), []netip.Addr{deaf}, server.Port()); failure(err).Errno != unix.ECONNREFUSED {
		t.Errorf("with no server: %v", err)
	}
}

func TestChainsThroughSOCKS(t *testing.T) {
	asked := make(chan string, 1)
	socks := echoServer(t, func(conn net.Conn) {
		_, _ = io.CopyN(io.Discard, conn, 3)
		_, _ = conn.Write([]byte{5, 0})
		request := make([]byte, 5+len("a.test")+2)
		_, _ = io.ReadFull(conn, request)
		asked <- string(request[5:])
		_, _ = conn.Write([]byte{5, 0, 0, 1, 0, 0, 0, 0, 0, 0})
	})
	allow := policy.Verdict{Decision: policy.Allow}
	g := New(Config{
		Environ: []string{"ALL_PROXY=socks5h://" + socks.String()}, Rates: func() []policy.Rate { return nil }, Emit: func(event.Event) {},
		Judge: func(policy.Request) policy.Verdict { return allow }, Decide: func(context.Context, policy.Request) policy.Verdict { return allow },
		Lookup: func(context.Context, string) ([]netip.Addr, error) { return nil, io.EOF },
	})
	conn, err := g.Dial(t.Context(), policy.Request{Kind: policy.KindNetwork, Host: "a.test", Port: 22})
	if err != nil {
		t.Fatal(err)
	}
	_, _ = io.WriteString(conn, "!")
	closeWrite(conn)
	got, _ := io.ReadAll(conn)
	_ = conn.Close()
	h := g.Hosts()[0]
	if string(got) != "word!" || <-asked != "a.test\x00\x16" || h.Target != "a.test:22" || h.Sent != 1 || h.Received != 5 || h.Open != 0 || h.Allowed != 1 {
		t.Errorf("got %q and %+v", got, h)
	}
}
