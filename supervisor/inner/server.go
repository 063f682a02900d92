package inner

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"os"
	"sync"
	"time"

	"golang.org/x/sys/unix"
)

const (
	maxCalls = 256
	// patience is how long a caller may take over its request.
	patience = 30 * time.Second
)

// Call is one connection. All that comes over it is the agent's to forge, but for PID.
type Call struct {
	*net.UnixConn
	// PID is the process that connected, as numbered inside the sandbox.
	PID      int
	Args     json.RawMessage
	accepted bool
}

// Accept lets Dial return.
func (c *Call) Accept() error {
	c.accepted = true
	return writeFrame(c, reply{})
}

// Handler serves a call, which is closed when it returns or ctx ends. An error
// before Accept is what Dial returns.
type Handler func(ctx context.Context, c *Call) error

// Server takes the calls of one run. Its socket has no name, so only Connect leads to it.
type Server struct {
	// Dir is a private folder in which the socket is named for a moment.
	Dir      string
	Handlers map[Verb]Handler

	mu       sync.Mutex
	listener *net.UnixListener
	node     *os.File
	calls    int
	serving  sync.WaitGroup
}

// Connect connects a process's socket, and serves it until ctx ends.
func (s *Server) Connect(ctx context.Context, pid, fd int) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if ctx.Err() != nil || s.calls == maxCalls {
		return unix.ECONNREFUSED
	}
	if s.listener == nil {
		if err := s.listen(); err != nil {
			return err
		}
	}
	if err := unix.Connect(fd, &unix.SockaddrUnix{Name: fdPath(s.node)}); err != nil {
		return err
	}
	conn, err := s.listener.AcceptUnix()
	if err != nil {
		return err
	}
	s.calls++
	s.serving.Go(func() {
		s.serve(ctx, &Call{UnixConn: conn, PID: pid})
		s.mu.Lock()
		defer s.mu.Unlock()
		s.calls--
	})
	return nil
}

func (s *Server) listen() error {
	scratch, err := os.MkdirTemp(s.Dir, "inner")
	if err != nil {
		return err
	}
	defer os.RemoveAll(scratch)
	dir, err := os.Open(scratch)
	if err != nil {
		return err
	}
	defer dir.Close()
	// By way of the descriptor, since a socket's path must be short.
	name := fdPath(dir) + "/socket"
	listener, err := net.ListenUnix("unix", &net.UnixAddr{Name: name, Net: "unix"})
	if err != nil {
		return err
	}
	listener.SetUnlinkOnClose(false)
	if s.node, err = os.OpenFile(name, unix.O_PATH, 0); err != nil {
		return errors.Join(err, listener.Close())
	}
	s.listener = listener
	return nil
}

func fdPath(f *os.File) string { return fmt.Sprintf("/proc/self/fd/%d", f.Fd()) }

func (s *Server) serve(ctx context.Context, c *Call) {
	defer c.Close()
	defer context.AfterFunc(ctx, func() { _ = c.Close() })()
	var r request
	err := errors.Join(c.SetReadDeadline(time.Now().Add(patience)), readFrame(c, &r), c.SetReadDeadline(time.Time{}))
	switch handle := s.Handlers[r.Verb]; {
	case err != nil:
		err = fmt.Errorf("the request cannot be read: %w", err)
	case r.Version != version || handle == nil:
		err = fmt.Errorf("the run's supervisor does not know this request\nhint: use its own version of belay, %s", Binary)
	default:
		c.Args = r.Args
		err = handle(ctx, c)
	}
	if err != nil && !c.accepted {
		_ = writeFrame(c, reply{err.Error()}) // the caller may have gone
	}
}

// Close waits for the calls, whose context must have ended.
func (s *Server) Close() (err error) {
	s.mu.Lock()
	if s.listener != nil {
		err = errors.Join(s.listener.Close(), s.node.Close())
	}
	s.mu.Unlock()
	s.serving.Wait()
	return err
}
