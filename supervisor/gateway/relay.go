package gateway

import (
	"errors"
	"io"
	"net"
	"sync"
)

// A direction waits with a small buffer, and borrows a large one while data streams.
const (
	smallBuffer = 4 << 10
	largeBuffer = 512 << 10
)

var largeBuffers sync.Pool

// relay copies both ways until both have ended. opening, if set, reads and
// checks the client's first bytes; the server may speak meanwhile.
func relay(client, server net.Conn, opening func() ([]byte, error)) {
	done := make(chan struct{})
	go func() {
		defer close(done)
		pump(client, server)
	}()
	var err error
	if opening != nil {
		var first []byte
		if first, err = opening(); len(first) > 0 && err == nil {
			_, err = server.Write(first)
		}
	}
	if err == nil {
		pump(server, client)
	} else {
		_ = client.Close()
		_ = server.Close()
	}
	<-done
}

// pump copies one way. An end is passed on as an end, and a broken source as a
// reset. After a failed write, the other direction may still have the peer's
// last words to deliver, so it is left to finish.
func pump(to, from net.Conn) {
	small := make([]byte, smallBuffer)
	buffer := small
	var large *[largeBuffer]byte
	for {
		n, err := from.Read(buffer)
		if n > 0 {
			if _, err := to.Write(buffer[:n]); err != nil {
				return
			}
		}
		switch {
		case errors.Is(err, io.EOF):
			closeWrite(to)
			return
		case err != nil:
			abort(to)
			return
		case n == smallBuffer && large == nil:
			if large, _ = largeBuffers.Get().(*[largeBuffer]byte); large == nil {
				large = new([largeBuffer]byte)
			}
			buffer = large[:]
		case n < smallBuffer && large != nil:
			largeBuffers.Put(large)
			buffer, large = small, nil
		}
	}
}

func bare(conn net.Conn) net.Conn {
	if out, ok := conn.(*outbound); ok {
		return out.Conn
	}
	return conn
}

func closeWrite(conn net.Conn) {
	if half, ok := bare(conn).(interface{ CloseWrite() error }); ok {
		_ = half.CloseWrite()
	}
}

// abort resets a connection once its peer has been sent all that was written.
func abort(conn net.Conn) {
	if tcp, ok := bare(conn).(*net.TCPConn); ok {
		flush(tcp)
	}
	reset(bare(conn))
}
