package gateway

import (
	"errors"
	"net"
	"net/netip"
	"os"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// tcpClose is the kernel's state for a TCP socket that is neither connected nor listening.
const tcpClose = 7

// socket is a duplicate of a caller's socket. It shares the caller's flags.
type socket struct {
	fd       int
	domain   int
	stream   bool
	blocking bool
}

func inspect(fd int) (socket, error) {
	domain, errDomain := unix.GetsockoptInt(fd, unix.SOL_SOCKET, unix.SO_DOMAIN)
	typ, errType := unix.GetsockoptInt(fd, unix.SOL_SOCKET, unix.SO_TYPE)
	flags, errFlags := unix.FcntlInt(uintptr(fd), unix.F_GETFL, 0)
	s := socket{fd: fd, domain: domain, stream: typ == unix.SOCK_STREAM, blocking: flags&unix.O_NONBLOCK == 0}
	return s, errors.Join(errDomain, errType, errFlags)
}

func (s socket) isIP() bool { return s.domain == unix.AF_INET || s.domain == unix.AF_INET6 }

// idle reports whether a connect would start a new connection.
func (s socket) idle() bool {
	info, err := unix.GetsockoptTCPInfo(s.fd, unix.IPPROTO_TCP, unix.TCP_INFO)
	return err == nil && info.State == tcpClose
}

// local is the socket's own address, with a mapped one as IPv4.
func (s socket) local() netip.AddrPort {
	sa, _ := unix.Getsockname(s.fd)
	switch sa := sa.(type) {
	case *unix.SockaddrInet4:
		return netip.AddrPortFrom(netip.AddrFrom4(sa.Addr), uint16(sa.Port))
	case *unix.SockaddrInet6:
		return netip.AddrPortFrom(netip.AddrFrom16(sa.Addr).Unmap(), uint16(sa.Port))
	default:
		return netip.AddrPort{}
	}
}

// connect connects the socket on its own loopback, where the kernel answers at
// once unless a backlog is full. It returns EINPROGRESS after patience.
func (s socket) connect(to netip.AddrPort, patience time.Duration) error {
	if s.blocking {
		if err := unix.SetNonblock(s.fd, true); err != nil {
			return err
		}
		defer func() { _ = unix.SetNonblock(s.fd, false) }()
	}
	address := sockaddr(s.domain, to)
	err := unix.Connect(s.fd, address)
	if !errors.Is(err, unix.EINPROGRESS) {
		return err
	}
	for deadline := time.Now().Add(patience); ; {
		// A second connect gives the outcome, and leaves a refused socket fit for reuse.
		if err = unix.Connect(s.fd, address); !errors.Is(err, unix.EALREADY) {
			return err
		}
		left := time.Until(deadline)
		if left <= 0 {
			return unix.EINPROGRESS
		}
		_, _ = unix.Poll([]unix.PollFd{{Fd: int32(s.fd), Events: unix.POLLOUT}}, int(left.Milliseconds())+1)
	}
}

// sockaddr maps an IPv4 address for an IPv6 socket.
func sockaddr(domain int, to netip.AddrPort) unix.Sockaddr {
	if domain == unix.AF_INET && to.Addr().Is4() {
		return &unix.SockaddrInet4{Addr: to.Addr().As4(), Port: int(to.Port())}
	}
	return &unix.SockaddrInet6{Addr: to.Addr().As16(), Port: int(to.Port())}
}

func domainOf(addr netip.Addr) int {
	if addr.Is4() {
		return unix.AF_INET
	}
	return unix.AF_INET6
}

// loopbackFor is the loopback address of addr's family.
func loopbackFor(addr netip.Addr) netip.Addr {
	if addr.Is4() {
		return loopback4()
	}
	return netip.IPv6Loopback()
}

func loopback4() netip.Addr { return netip.AddrFrom4([4]byte{127, 0, 0, 1}) }

func isLocal(addr netip.Addr) bool { return addr.IsLoopback() || addr.IsUnspecified() }

// inside makes a socket in the sandbox, prepares it, and wraps it for Go's poller.
func inside[T any](g *Gateway, addr netip.Addr, typ int, prepare func(socket) error, wrap func(*os.File) (T, error)) (none T, err error) {
	file, err := g.Socket(domainOf(addr), typ)
	if err != nil {
		return none, err
	}
	defer file.Close()
	s, err := inspect(int(file.Fd()))
	if err == nil {
		err = prepare(s)
	}
	if err != nil {
		return none, err
	}
	return wrap(file)
}

func (g *Gateway) namespaceCookie() (uint64, error) {
	return inside(g, loopback4(), unix.SOCK_DGRAM, func(socket) error { return nil }, func(f *os.File) (uint64, error) {
		return unix.GetsockoptUint64(int(f.Fd()), unix.SOL_SOCKET, unix.SO_NETNS_COOKIE)
	})
}

// foreign reports whether the socket was made in another network namespace, as
// an inherited one was. Its "loopback" is not the sandbox's.
func (g *Gateway) foreign(s socket) bool {
	want, errWant := g.namespace()
	got, errGot := unix.GetsockoptUint64(s.fd, unix.SOL_SOCKET, unix.SO_NETNS_COOKIE)
	return errWant != nil || errGot != nil || got != want
}

// failure is the answer that stands for an error.
func failure(err error) Answer {
	var refusal *Refusal
	var errno syscall.Errno
	switch {
	case err == nil:
		return Answer{}
	case errors.As(err, &refusal):
		return Answer{Errno: unix.EACCES}
	case errors.As(err, &errno):
		return Answer{Errno: errno}
	case os.IsTimeout(err):
		return Answer{Errno: unix.ETIMEDOUT}
	default:
		return Answer{Errno: unix.EHOSTUNREACH}
	}
}

// flush waits a moment for the peer to acknowledge what is queued, which a reset would drop.
func flush(conn *net.TCPConn) {
	raw, err := conn.SyscallConn()
	for deadline := time.Now().Add(time.Second); err == nil && time.Now().Before(deadline); time.Sleep(5 * time.Millisecond) {
		queued := 0
		err = raw.Control(func(fd uintptr) { queued, _ = unix.IoctlGetInt(int(fd), unix.SIOCOUTQ) })
		if queued == 0 {
			return
		}
	}
}
