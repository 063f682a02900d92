package e2e

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/netip"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"golang.org/x/net/dns/dnsmessage"

	"belay/internal/sandtest"
	"belay/policy"
	"belay/supervisor/event"
)

// queries counts, by name, the IPv4 queries that have reached the tests' name server.
var queries = struct {
	sync.Mutex
	count map[string]int32
}{count: map[string]int32{}}

func queriesFor(name string) int32 {
	queries.Lock()
	defer queries.Unlock()
	return queries.count[name+"."]
}

// impersonated lists, as " name.", the real hosts that a test plays for now.
var impersonated atomic.Pointer[string]

// nameServer leads every name under .test to the public test address, but for
// those that start with v6, local (127.0.0.1), rebind (that, after one answer) or gone.
var nameServer = sync.OnceValue(func() error {
	conn, err := net.ListenPacket("udp", sandtest.NameServer+":53")
	if err != nil {
		return err
	}
	impersonated.Store(new(string))
	go func() {
		for buffer := make([]byte, 1500); ; {
			n, from, _ := conn.ReadFrom(buffer)
			var m dnsmessage.Message
			if m.Unpack(buffer[:n]) == nil && len(m.Questions) == 1 {
				answerQuery(&m)
				reply, _ := m.Pack()
				_, _ = conn.WriteTo(reply, from)
			}
		}
	}()
	return nil
})

func answerQuery(m *dnsmessage.Message) {
	q, name := m.Questions[0], m.Questions[0].Name.String()
	m.Response, m.RecursionAvailable, m.Additionals = true, true, nil
	answer := func(body dnsmessage.ResourceBody) {
		m.Answers = []dnsmessage.Resource{{Header: dnsmessage.ResourceHeader{Name: q.Name, Class: q.Class}, Body: body}}
	}
	asked := int32(0)
	if q.Type == dnsmessage.TypeA {
		queries.Lock()
		queries.count[name]++
		asked = queries.count[name]
		queries.Unlock()
	}
	switch {
	case strings.HasPrefix(name, "gone") || !strings.HasSuffix(name, ".test.") && !strings.Contains(*impersonated.Load(), " "+name):
		m.RCode = dnsmessage.RCodeNameError
	case strings.HasPrefix(name, "v6") && q.Type == dnsmessage.TypeAAAA:
		answer(&dnsmessage.AAAAResource{AAAA: netip.MustParseAddr(sandtest.PublicIPv6).As16()})
	case strings.HasPrefix(name, "v6") || asked == 0:
	case strings.HasPrefix(name, "local") || strings.HasPrefix(name, "rebind") && asked > 1:
		answer(&dnsmessage.AResource{A: [4]byte{127, 0, 0, 1}})
	default:
		answer(&dnsmessage.AResource{A: netip.MustParseAddr(sandtest.PublicIPv4).As4()})
	}
}

// onlineProject is a project whose host can resolve names under .test.
func onlineProject(tb testing.TB, programs ...string) *project {
	tb.Helper()
	p := newProject(tb)
	for _, program := range programs {
		sandtest.NeedProgram(tb, program)
	}
	if err := nameServer(); err != nil {
		sandtest.Skip(tb, "the tests cannot have a name server: %v", err)
	}
	return p
}

// remote is a server of the test's, outside the sandbox.
type remote struct {
	net.Listener
	Port     int
	accepted atomic.Int32
}

func (r *remote) Accept() (net.Conn, error) {
	conn, err := r.Listener.Accept()
	if err == nil {
		r.accepted.Add(1)
	}
	return conn, err
}

// listenAt takes an address, with or without a port.
func listenAt(tb testing.TB, address string) *remote {
	tb.Helper()
	if _, err := netip.ParseAddr(address); err == nil {
		address = net.JoinHostPort(address, "0")
	}
	listener, err := net.Listen("tcp", address)
	if err != nil {
		sandtest.Skip(tb, "the tests cannot listen there: %v", err)
	}
	tb.Cleanup(func() { _ = listener.Close() })
	return &remote{Listener: listener, Port: portOf(listener.Addr())}
}

func portOf(addr net.Addr) int { return int(netip.MustParseAddrPort(addr.String()).Port()) }

func (r *remote) serveHTTP(tb testing.TB, handler http.Handler, certificates ...tls.Certificate) *remote {
	server := &http.Server{Handler: handler, ReadHeaderTimeout: patience, ErrorLog: log.New(io.Discard, "", 0), TLSConfig: &tls.Config{Certificates: certificates}}
	tb.Cleanup(func() { _ = server.Close() })
	go func() {
		if len(certificates) > 0 {
			_ = server.ServeTLS(r, "", "")
		} else {
			_ = server.Serve(r)
		}
	}()
	return r
}

func (r *remote) serveTCP(handle func(conn *net.TCPConn)) *remote {
	go func() {
		for conn, err := r.Accept(); err == nil; conn, err = r.Accept() {
			go func() {
				defer conn.Close()
				tcp, _ := conn.(*net.TCPConn)
				handle(tcp)
			}()
		}
	}()
	return r
}

// greeter says which host it was asked for.
var greeter = http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
	name, _, _ := strings.Cut(r.Host, ":")
	fmt.Fprintln(w, "hello from", name)
})

// certify makes a certificate for the names, and writes it to ca.crt in the workspace.
func certify(p *project, names ...string) tls.Certificate {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	must(p.t, err)
	template := &x509.Certificate{
		Subject: pkix.Name{CommonName: "test"}, DNSNames: names, IsCA: true, BasicConstraintsValid: true,
		NotBefore: time.Now().Add(-time.Hour), NotAfter: time.Now().Add(time.Hour),
	}
	der, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	must(p.t, err)
	p.Write("ca.crt", string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der})))
	return tls.Certificate{Certificate: [][]byte{der}, PrivateKey: key}
}

// allowing is the flag for a policy that opens these hosts by a rule named "open".
func allowing(p *project, hosts ...string) string {
	return withPolicy(p, fmt.Sprintf("network:\n  - {name: open, hosts: [\"%s\"], decision: allow}\n", strings.Join(hosts, `", "`)))
}

// verdicts lists the latest run's events of one kind as "PROCESS DECISION OP TARGET RULE" lines.
func verdicts(p *project, kind policy.Kind) string {
	var lines strings.Builder
	for _, e := range eventsOf(p, kind) {
		fmt.Fprintln(&lines, e.Process, e.Decision, e.Op, e.Target, e.Rule)
	}
	return lines.String()
}

func eventsOf(p *project, kind policy.Kind) (events []event.Event) {
	for _, e := range p.Events() {
		if e.Kind == kind {
			events = append(events, e)
		}
	}
	return events
}

// holds fails unless the text has each of the parts.
func holds(tb testing.TB, text string, parts ...string) {
	tb.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			tb.Errorf("%q is not in:\n%s", part, text)
		}
	}
}
