package gateway

import (
	"encoding/binary"
	"io"
	"net"
	"net/netip"
	"strconv"

	"golang.org/x/sys/unix"
)

// This file serves a run that shares the host's network. It has no UDP, and no
// call of its is ever continued.

// tunnelPort is where such a run finds the gateway as an HTTP proxy. Nothing
// listens there: the connect is trapped like any other.
const tunnelPort = 1

// dnsPort is answered by the gateway's resolver, whatever the address.
const dnsPort = 53

// SharedEnvironment gets names to the gateway without UDP: glibc asks over TCP,
// and clients with resolvers of their own mostly take a proxy.
func SharedEnvironment() map[string]string {
	proxy := "http://127.0.0.1:" + strconv.Itoa(tunnelPort)
	const local = "localhost,127.0.0.1,::1"
	return map[string]string{"RES_OPTIONS": "use-vc", "HTTPS_PROXY": proxy, "https_proxy": proxy, "NO_PROXY": local, "no_proxy": local}
}

// Bind keeps a server off every interface but loopback. It is a convenience:
// what counts is the address that Listen finds.
func (g *Gateway) Bind(fd int, at netip.AddrPort) Answer {
	s, err := inspect(fd)
	if err != nil || !at.Addr().IsUnspecified() || !s.isIP() {
		return Answer{Continue: true}
	}
	addr := loopback4()
	if only, _ := unix.GetsockoptInt(fd, unix.IPPROTO_IPV6, unix.IPV6_V6ONLY); only == 1 {
		addr = netip.IPv6Loopback()
	}
	return failure(unix.Bind(fd, sockaddr(s.domain, netip.AddrPortFrom(addr, at.Port()))))
}

// listenShared starts a socket listening if it is bound to loopback, and notes it as the run's.
func (g *Gateway) listenShared(s socket) error {
	if s.local().Port() == 0 {
		_ = g.Bind(s.fd, netip.AddrPortFrom(netip.IPv4Unspecified(), 0))
	}
	var stat unix.Stat_t
	if err := unix.Fstat(s.fd, &stat); err != nil {
		return err
	}
	// A port that the kernel picked for a failed connect is not bound for good.
	if !s.local().Addr().IsLoopback() || !s.idle() && !s.listening() {
		return unix.EACCES
	}
	g.ownListeners.Store(stat.Ino, true)
	if err := unix.Listen(s.fd, unix.SOMAXCONN); err != nil {
		return err
	}
	if !s.local().Addr().IsLoopback() {
		_ = unix.Shutdown(s.fd, unix.SHUT_RDWR)
		return unix.EACCES
	}
	return nil
}

func (s socket) listening() bool {
	on, _ := unix.GetsockoptInt(s.fd, unix.SOL_SOCKET, unix.SO_ACCEPTCONN)
	return on == 1
}

// ownsPort reports whether the run listens on a port, and nothing else on the host does.
func (g *Gateway) ownsPort(port uint16) (owns bool) {
	for row := range table(hostProcNet, true) {
		if row.local.Port() == port {
			if _, owns = g.ownListeners.Load(row.inode); !owns {
				return false
			}
		}
	}
	return owns
}

// ownService is what answers a shared run's resolver and proxy connections.
func (g *Gateway) ownService(to netip.AddrPort) func(*net.TCPConn, int) {
	switch {
	case !g.Shared:
		return nil
	case to.Port() == dnsPort:
		return g.serveDNSStream
	case to.Port() == tunnelPort && isLocal(to.Addr()):
		return g.serveAsProxy
	default:
		return nil
	}
}

func (g *Gateway) serveDNSStream(conn *net.TCPConn, _ int) {
	defer g.own(conn)()
	for {
		var size uint16
		if binary.Read(conn, binary.BigEndian, &size) != nil || size > maxQuery {
			return
		}
		query := make([]byte, size)
		if _, err := io.ReadFull(conn, query); err != nil {
			return
		}
		reply, err := g.names.answer(query)
		if err != nil {
			return
		}
		_, _ = conn.Write(append(binary.BigEndian.AppendUint16(nil, uint16(len(reply))), reply...))
	}
}

// settled is the answer for a caller that may not be told to continue.
func (g *Gateway) settled(fd int, answer Answer) Answer {
	if !g.Shared || !answer.Continue {
		return answer
	}
	if _, err := unix.Getpeername(fd); err == nil {
		return Answer{Errno: unix.EISCONN}
	}
	return Answer{Errno: unix.EALREADY}
}
