package gateway

import (
	"bytes"
	"crypto/tls"
	"errors"
	"io"
	"net"
	"net/netip"
	"time"

	"belay/policy"
	"belay/policy/host"
	"belay/supervisor/event"
)

const (
	maxHello = 128 << 10
	// headerPatience is how long the first bytes of a TLS record wait for the rest of its header.
	headerPatience = 10 * time.Second

	recordAlert     = 21
	recordHandshake = 22
	// accessDenied is a whole TLS record: the fatal alert access_denied.
	accessDenied = "\x15\x03\x03\x00\x02\x02\x31"
)

var errBadHello = errors.New("the TLS hello cannot be read")

// checkOpening returns the client's first bytes, unless they ask for TLS with
// another host than the one allowed, as domain fronting does.
func (g *Gateway) checkOpening(client net.Conn, r policy.Request) ([]byte, error) {
	first, name, err := readOpening(client)
	v := policy.Verdict{Rule: "tls-server-name"}
	switch {
	case errors.Is(err, errBadHello):
		v.Reason = err.Error()
	case err != nil:
		return nil, err
	case name == "" || g.fitsServerName(r, name):
		return first, nil
	default:
		v.Reason = "the TLS server name is " + event.Printable(name[:min(len(name), 255)]) + ", which is not the host that was allowed"
	}
	refusal := g.refuse(r, v)
	_, _ = io.WriteString(client, accessDenied)
	return nil, refusal
}

// fitsServerName lets a connection to a bare address, or to a local tunnel,
// carry a name that the policy allows by itself.
func (g *Gateway) fitsServerName(r policy.Request, serverName string) bool {
	name, err := host.Normalize(serverName)
	if err != nil {
		return false
	}
	if name == r.Host || r.Host == host.Local && host.IsLocal(name) {
		return true
	}
	if _, err := netip.ParseAddr(r.Host); err != nil && r.Host != host.Local {
		return false
	}
	named := g.request(r.PID, name, r.Port)
	return !named.Bypass && g.Judge(named).Permits()
}

// readOpening reads the first bytes of a connection, and if they start TLS, all
// of the hello and its server name.
func readOpening(conn net.Conn) (read []byte, serverName string, err error) {
	first := make([]byte, smallBuffer)
	n, err := conn.Read(first)
	if 0 < n && n < 3 && startsTLS(first[:n]) {
		_ = conn.SetReadDeadline(time.Now().Add(headerPatience))
		more, _ := io.ReadAtLeast(conn, first[n:], 3-n)
		_ = conn.SetReadDeadline(time.Time{})
		n += more
	}
	if errors.Is(err, io.EOF) {
		err = nil
	}
	if n == 0 || !startsTLS(first[:n]) {
		return first[:n], "", err
	}
	seen := bytes.NewBuffer(bytes.Clone(first[:n]))
	replay := io.MultiReader(bytes.NewReader(first[:n]), io.TeeReader(io.LimitReader(conn, maxHello), seen))
	err = errBadHello
	_ = tls.Server(eavesdropper{conn, replay}, &tls.Config{GetConfigForClient: func(hello *tls.ClientHelloInfo) (*tls.Config, error) {
		serverName, err = hello.ServerName, nil
		return nil, io.EOF
	}}).Handshake()
	return seen.Bytes(), serverName, err
}

// startsTLS reports whether the bytes are the start of a record that may come first.
func startsTLS(b []byte) bool {
	return (b[0] == recordHandshake || b[0] == recordAlert) && (len(b) < 2 || b[1] == 3) && (len(b) < 3 || b[2] <= 4)
}

// eavesdropper lets crypto/tls parse a hello and say nothing back.
type eavesdropper struct {
	net.Conn
	from io.Reader
}

func (e eavesdropper) Read(p []byte) (int, error) { return e.from.Read(p) }
func (eavesdropper) Write([]byte) (int, error)    { return 0, io.ErrClosedPipe }
