package gateway

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"slices"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"belay/policy"
	"belay/policy/host"
	"belay/supervisor/event"
)

// Operations of the events for ports that the host can reach.
const (
	OpPublish   policy.Op = "publish"
	OpUnpublish policy.Op = "unpublish"
)

// firstEphemeral starts the ports that the kernel picks. Test suites listen on thousands.
const firstEphemeral = 32768

// Server is a port on which something listens inside, or which is published.
type Server struct {
	Port uint16
	// PID is the process that last listened there.
	PID       int
	Listening bool
	// HostPort is where the host's loopback reaches it, or 0.
	HostPort uint16
}

type servers struct {
	mu     sync.Mutex
	byPort map[uint16]*server
}

type server struct {
	Server
	addr     netip.Addr
	releases []func()
}

func (s *servers) at(port uint16) *server {
	if s.byPort == nil {
		s.byPort = map[uint16]*server{}
	}
	if s.byPort[port] == nil {
		s.byPort[port] = &server{Server: Server{Port: port}, addr: loopback4()}
	}
	return s.byPort[port]
}

// hasHeard reports whether anything inside has ever listened on the port.
func (s *servers) hasHeard(port uint16) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.byPort[port] != nil
}

// publishes reports whether the listener on that port of the host is the gateway's own.
func (s *servers) publishes(hostPort uint16) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, each := range s.byPort {
		if each.HostPort == hostPort {
			return true
		}
	}
	return false
}

// Listen answers a listen on fd, a duplicate of the caller's socket. Anything
// may listen inside; a rule or the user decides whether the host reaches it.
func (g *Gateway) Listen(pid, fd int) Answer {
	s, err := inspect(fd)
	if err != nil || !s.isIP() || !s.stream {
		return Answer{Continue: true}
	}
	if g.foreign(s) {
		return Answer{Errno: unix.EPERM}
	}
	at := s.local()
	fresh, answer := at.Port() != 0 && s.idle(), Answer{Continue: true}
	if g.Shared {
		answer = failure(g.listenShared(s))
	}
	if !fresh || answer.Errno != 0 {
		return answer
	}
	g.servers.mu.Lock()
	known := g.servers.at(at.Port())
	repeat := known.PID == pid || known.HostPort != 0
	known.PID, known.addr = pid, at.Addr()
	g.servers.mu.Unlock()
	if !repeat {
		g.announce(policy.Request{Kind: policy.KindNetwork, Op: policy.OpListen, PID: pid, Host: host.Local, Port: at.Port()})
	}
	return answer
}

func (g *Gateway) announce(r policy.Request) {
	publish := func() {
		if !g.Decide(g.ctx, r).Permits() {
			return
		}
		if _, err := g.Publish(r.Port); err != nil {
			g.report(r.PID, event.OpFail, r.Target(), policy.Verdict{Decision: policy.Audit, Rule: "publish", Reason: err.Error()})
		}
	}
	switch v := g.Judge(r); {
	case v.Permits():
		publish()
	case v.Decision == policy.Ask:
		go publish()
	case g.Shared:
		g.report(r.PID, r.Op, r.Target(), policy.Verdict{
			Decision: policy.Audit, Rule: "shared-loopback", Detail: "a server, which the host reaches too", Quiet: r.Port >= firstEphemeral,
		})
	default:
		g.report(r.PID, r.Op, r.Target(), policy.Verdict{
			Decision: policy.Audit, Rule: "inside-only", Detail: "a server inside, not published on the host",
			Quiet: r.Port >= firstEphemeral,
		})
	}
}

// Publish lets the host's loopback reach a port inside, for the rest of the run.
// It returns the host's port, which is a free one if the same number is taken.
func (g *Gateway) Publish(port uint16) (uint16, error) {
	if port == 0 {
		return 0, errors.New("port 0 cannot be published")
	}
	if g.Shared {
		return port, nil
	}
	g.servers.mu.Lock()
	defer g.servers.mu.Unlock()
	known := g.servers.at(port)
	if known.HostPort != 0 {
		return known.HostPort, nil
	}
	listeners, err := listenOnHost(port)
	if err != nil {
		listeners, err = listenOnHost(0)
	}
	if err != nil {
		return 0, fmt.Errorf("publish port %d: %w", port, err)
	}
	known.HostPort = addrPort(listeners[0].Addr()).Port()
	for _, listener := range listeners {
		known.releases = append(known.releases, g.own(listener))
		go g.acceptFromHost(listener, known)
	}
	g.report(known.PID, OpPublish, localTarget(port), policy.Verdict{
		Decision: policy.Audit, Rule: "publish", Detail: "the host reaches it at " + localTarget(known.HostPort),
	})
	return known.HostPort, nil
}

// Unpublish closes a published port. Connections that stand go on.
func (g *Gateway) Unpublish(port uint16) {
	g.servers.mu.Lock()
	defer g.servers.mu.Unlock()
	known := g.servers.byPort[port]
	if known == nil || known.HostPort == 0 {
		return
	}
	for _, release := range known.releases {
		release()
	}
	known.HostPort, known.releases = 0, nil
	g.report(known.PID, OpUnpublish, localTarget(port), policy.Verdict{Decision: policy.Audit, Rule: "publish"})
}

func localTarget(port uint16) string { return fmt.Sprintf("%s:%d", host.Local, port) }

// listenOnHost takes the port in both families, since "localhost" may mean
// either, and so must not share it with a server of the user's own.
func listenOnHost(port uint16) ([]*net.TCPListener, error) {
	v4, err := net.ListenTCP("tcp4", net.TCPAddrFromAddrPort(netip.AddrPortFrom(loopback4(), port)))
	if err != nil {
		return nil, err
	}
	v6, err := net.ListenTCP("tcp6", net.TCPAddrFromAddrPort(netip.AddrPortFrom(netip.IPv6Loopback(), addrPort(v4.Addr()).Port())))
	switch {
	case err == nil:
		return []*net.TCPListener{v4, v6}, nil
	case errors.Is(err, unix.EADDRINUSE):
		return nil, errors.Join(err, v4.Close())
	default:
		return []*net.TCPListener{v4}, nil
	}
}

func (g *Gateway) acceptFromHost(listener *net.TCPListener, to *server) {
	for {
		visitor, err := listener.AcceptTCP()
		if errors.Is(err, net.ErrClosed) {
			return
		}
		if err != nil {
			time.Sleep(100 * time.Millisecond)
			continue
		}
		go func() {
			defer g.own(visitor)()
			conn, err := g.dialInside(to)
			if err != nil {
				explain(visitor, fmt.Errorf("nothing answers on port %d inside the sandbox", to.Port))
				return
			}
			defer g.own(conn)()
			relay(visitor, conn, nil)
		}()
	}
}

func (g *Gateway) dialInside(to *server) (conn net.Conn, err error) {
	g.servers.mu.Lock()
	bound := to.addr
	g.servers.mu.Unlock()
	for _, addr := range []netip.Addr{bound, loopback4(), netip.IPv6Loopback()} {
		connect := func(s socket) error { return s.connect(netip.AddrPortFrom(addr, to.Port), joinTimeout) }
		if conn, err = inside(g, addr, unix.SOCK_STREAM, connect, net.FileConn); err == nil {
			break
		}
	}
	return conn, err
}

// Servers lists what listens inside and what is published, by port.
func (g *Gateway) Servers() []Server {
	g.servers.mu.Lock()
	none := len(g.servers.byPort) == 0
	g.servers.mu.Unlock()
	if none {
		// The kernel walks its whole hash table for the file below, which an idle screen must not pay for.
		return nil
	}
	listening := map[uint16]bool{}
	for row := range table(g.ProcNet, true) {
		listening[row.local.Port()] = true
	}
	g.servers.mu.Lock()
	defer g.servers.mu.Unlock()
	var list []Server
	for port, known := range g.servers.byPort {
		if known.Listening = listening[port]; known.Listening || known.HostPort != 0 {
			list = append(list, known.Server)
		}
	}
	slices.SortFunc(list, func(a, b Server) int { return cmp.Compare(a.Port, b.Port) })
	return list
}
