package gateway

import (
	"net"
	"net/netip"
	"sync"
	"time"

	"golang.org/x/sys/unix"
)

const joinTimeout = 5 * time.Second

// inlets are the gateway's listeners inside, one for each address family.
type inlets struct {
	mu        sync.Mutex
	listeners map[netip.Addr]*net.TCPListener
}

// join connects the caller's socket to the gateway, and returns the gateway's
// end. The source port tells that connection from any other.
func (g *Gateway) join(s socket, family netip.Addr) (*net.TCPConn, error) {
	g.inlets.mu.Lock()
	defer g.inlets.mu.Unlock()
	listener, err := g.inlet(loopbackFor(family))
	if err != nil {
		return nil, err
	}
	// With this option set, the handshake would wait for the first write.
	_ = unix.SetsockoptInt(s.fd, unix.IPPROTO_TCP, unix.TCP_FASTOPEN_CONNECT, 0)
	if err := s.connect(addrPort(listener.Addr()), joinTimeout); err != nil {
		return nil, err
	}
	if err := listener.SetDeadline(time.Now().Add(joinTimeout)); err != nil {
		return nil, err
	}
	for source := s.local(); ; {
		conn, err := listener.AcceptTCP()
		if err != nil || addrPort(conn.RemoteAddr()) == source {
			return conn, err
		}
		reset(conn)
	}
}

func (g *Gateway) inlet(addr netip.Addr) (*net.TCPListener, error) {
	if listener := g.inlets.listeners[addr]; listener != nil {
		return listener, nil
	}
	listener, err := inside(g, addr, unix.SOCK_STREAM, func(s socket) error {
		if err := unix.Bind(s.fd, sockaddr(s.domain, netip.AddrPortFrom(addr, 0))); err != nil {
			return err
		}
		return unix.Listen(s.fd, unix.SOMAXCONN)
	}, net.FileListener)
	if err != nil {
		return nil, err
	}
	g.own(listener)
	tcp, ok := listener.(*net.TCPListener)
	if !ok {
		return nil, unix.EPROTOTYPE
	}
	if g.inlets.listeners == nil {
		g.inlets.listeners = map[netip.Addr]*net.TCPListener{}
	}
	g.inlets.listeners[addr] = tcp
	return tcp, nil
}

// holds reports whether the address is one of the inlets.
func (in *inlets) holds(to netip.AddrPort) bool {
	in.mu.Lock()
	defer in.mu.Unlock()
	listener := in.listeners[loopbackFor(to.Addr())]
	return listener != nil && addrPort(listener.Addr()).Port() == to.Port()
}

func addrPort(addr net.Addr) netip.AddrPort {
	var ap netip.AddrPort
	switch addr := addr.(type) {
	case *net.TCPAddr:
		ap = addr.AddrPort()
	case *net.UDPAddr:
		ap = addr.AddrPort()
	}
	return netip.AddrPortFrom(ap.Addr().Unmap(), ap.Port())
}

// reset closes a connection so that its peer sees an error, not an end.
func reset(conn net.Conn) {
	if tcp, ok := conn.(interface{ SetLinger(int) error }); ok {
		_ = tcp.SetLinger(0)
	}
	_ = conn.Close()
}
