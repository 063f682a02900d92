// Package ownport marks the TCP ports on which belay itself listens, so that the
// gateway of any run can keep its agent from them. Start with Listen and Held.
//
// A mark is an abstract unix socket. Like a port, it belongs to the network
// namespace and goes with its process, whatever the user and the state folder.
package ownport

import (
	"errors"
	"net"
	"strconv"
	"syscall"
)

func mark(port uint16) *net.UnixAddr {
	return &net.UnixAddr{Net: "unixgram", Name: "@belay/port/" + strconv.Itoa(int(port))}
}

// Listener is a marked port.
type Listener struct {
	net.Listener
	Port uint16
	mark *net.UnixConn
}

// Listen takes a port of the host, or any free one for 0. The mark stands for
// longer than the port listens, so a check made after connecting cannot miss it.
func Listen(host string, port uint16) (l *Listener, err error) {
	if port != 0 {
		return listen(host, port)
	}
	for range 10 {
		var probe net.Listener
		if probe, err = net.Listen("tcp", net.JoinHostPort(host, "0")); err != nil {
			return nil, err
		}
		free, _ := probe.Addr().(*net.TCPAddr)
		_ = probe.Close()
		if l, err = listen(host, free.AddrPort().Port()); !errors.Is(err, syscall.EADDRINUSE) {
			break
		}
	}
	return l, err
}

func listen(host string, port uint16) (*Listener, error) {
	held, err := net.ListenUnixgram("unixgram", mark(port))
	if err != nil {
		return nil, err
	}
	listener, err := net.Listen("tcp", net.JoinHostPort(host, strconv.Itoa(int(port))))
	if err != nil {
		return nil, errors.Join(err, held.Close())
	}
	return &Listener{Listener: listener, Port: port, mark: held}, nil
}

// Close gives up the port, and then its mark.
func (l *Listener) Close() error { return errors.Join(l.Listener.Close(), l.mark.Close()) }

// Held reports whether some belay listens on the port. If that cannot be told, it does.
func Held(port uint16) bool {
	conn, err := net.DialUnix("unixgram", nil, mark(port))
	if err == nil {
		_ = conn.Close()
	}
	return !errors.Is(err, syscall.ECONNREFUSED)
}
