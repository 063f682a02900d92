package gate

import (
	"bytes"
	"context"
	"encoding/binary"
	"net/netip"

	"golang.org/x/sys/unix"

	"belay/supervisor/sandbox"
)

// maxAddress is the size of struct sockaddr_storage.
const maxAddress = 128

func socketRoutes(tier sandbox.Tier) []route {
	all := []route{
		{Match: sandbox.Match{Call: unix.SYS_CONNECT}, handle: func(c *call) Answer { return c.sealed(c.connect()) }},
		{Match: sandbox.Match{Call: unix.SYS_LISTEN}, handle: func(c *call) Answer {
			return c.sealed(c.withSocket(func(ctx context.Context, fd int) Answer { return c.gate.handlers.Listen(ctx, c.pid, fd) }))
		}},
	}
	if tier.Shared {
		// The filter leaves no socket there that can send without connecting.
		return append(all, route{Match: sandbox.Match{Call: unix.SYS_BIND}, handle: (*call).bind})
	}
	sendTo := func(c *call) (netip.AddrPort, bool) { return inetAddress(c.address(c.Args[4], c.intArg(5))) }
	return append(all,
		sendRoute(sandbox.Match{Call: unix.SYS_SENDTO, When: []sandbox.Condition{sandbox.Unequal(5, 0)}}, sendTo),
		sendRoute(sandbox.Match{Call: unix.SYS_SENDMSG}, (*call).messageAddress),
		sendRoute(sandbox.Match{Call: unix.SYS_SENDMMSG}, (*call).messageAddress),
	)
}

// sealed refuses to continue in the host's own network, where another thread
// could swap the address or the socket before the kernel reads them.
func (c *call) sealed(a Answer) Answer {
	if a.Continue && c.gate.box.Tier.Shared {
		return Answer{Errno: unix.EACCES}
	}
	return a
}

func (c *call) bind() Answer {
	at, ok := inetAddress(c.address(c.Args[1], c.intArg(2)))
	if !ok {
		return proceed
	}
	return c.withSocket(func(ctx context.Context, fd int) Answer { return c.gate.handlers.Bind(ctx, c.pid, fd, at) })
}

func sendRoute(match sandbox.Match, address func(*call) (netip.AddrPort, bool)) route {
	return route{
		Match:  match,
		glance: func(c *call) bool { _, ok := address(c); return ok },
		handle: func(c *call) Answer {
			to, ok := address(c)
			if !ok {
				return proceed
			}
			return c.decide(func(ctx context.Context) Answer { return c.gate.handlers.Send(ctx, c.pid, to) })
		},
	}
}

// messageAddress reads msg_name of the first struct msghdr.
func (c *call) messageAddress() (netip.AddrPort, bool) {
	header, err := c.memory().bytes(c.Args[1], 12)
	if err != nil {
		return netip.AddrPort{}, false
	}
	return inetAddress(c.address(binary.NativeEndian.Uint64(header), int(binary.NativeEndian.Uint32(header[8:]))))
}

// address reads a struct sockaddr. One that cannot be read is left to the
// kernel, which has only the sandbox's own loopback to offer.
func (c *call) address(pointer uint64, length int) []byte {
	if pointer == 0 || length < 2 || length > maxAddress {
		return nil
	}
	raw, _ := c.memory().bytes(pointer, length)
	return raw
}

func inetAddress(raw []byte) (netip.AddrPort, bool) {
	if len(raw) < 8 {
		return netip.AddrPort{}, false
	}
	port := binary.BigEndian.Uint16(raw[2:])
	switch family := binary.NativeEndian.Uint16(raw); {
	case family == unix.AF_INET:
		return netip.AddrPortFrom(netip.AddrFrom4([4]byte(raw[4:8])), port), true
	case family == unix.AF_INET6 && len(raw) >= 24:
		return netip.AddrPortFrom(netip.AddrFrom16([16]byte(raw[8:24])), port), true
	default:
		return netip.AddrPort{}, false
	}
}

// unixPath is a socket's path. Abstract names have none, and stay within the
// network namespace.
func unixPath(raw []byte) string {
	if len(raw) < 3 || binary.NativeEndian.Uint16(raw) != unix.AF_UNIX {
		return ""
	}
	path, _, _ := bytes.Cut(raw[2:], []byte{0})
	return string(path)
}

func (c *call) connect() Answer {
	raw := c.address(c.Args[1], c.intArg(2))
	if to, ok := inetAddress(raw); ok {
		return c.withSocket(func(ctx context.Context, fd int) Answer { return c.gate.handlers.Connect(ctx, c.pid, fd, to) })
	}
	path := unixPath(raw)
	if path != "" {
		// A host's socket is mostly in a folder that does not exist inside.
		path, _ = c.resolve(unix.AT_FDCWD, path)
	} else if c.gate.box.Tier.Shared && len(raw) > 3 && binary.NativeEndian.Uint16(raw) == unix.AF_UNIX {
		path = "@" + string(raw[3:])
	}
	if path == "" {
		return proceed
	}
	return c.withSocket(func(ctx context.Context, fd int) Answer { return c.gate.handlers.ConnectUnix(ctx, c.pid, fd, path) })
}

func (c *call) withSocket(handler func(ctx context.Context, fd int) Answer) Answer {
	fd, err := c.take(c.intArg(0))
	if err != nil {
		return fail(err)
	}
	defer unix.Close(fd)
	return c.decide(func(ctx context.Context) Answer { return handler(ctx, fd) })
}
