package control

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"sync"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"belay/approval"
)

// Handlers are what a run does for its clients.
type Handlers struct {
	// Hold pauses the run and flushes its writes. release is called exactly
	// once, also if the client is killed.
	Hold func() (release func() error, err error)
	Desk *Desk
}

// Server answers on one run's socket.
type Server struct {
	path     string
	listener *net.UnixListener
	handlers Handlers
	stop     context.CancelFunc
	serving  sync.WaitGroup
}

// Listen opens a run's socket in dir, and removes those that killed runs left there.
func Listen(dir, run string, handlers Handlers) (*Server, error) {
	s := &Server{path: filepath.Join(dir, socketName(run)), handlers: handlers}
	err := os.MkdirAll(dir, 0o700)
	if err == nil {
		sweep(dir)
		err = at(dir, socketName(run), func(address *net.UnixAddr) (err error) {
			s.listener, err = net.ListenUnix("unix", address)
			return err
		})
	}
	if err != nil {
		return nil, fmt.Errorf("open the run's control socket: %w", err)
	}
	s.listener.SetUnlinkOnClose(false)
	_ = os.Chmod(s.path, 0o600) // its folder is closed already
	var ctx context.Context
	ctx, s.stop = context.WithCancel(context.Background())
	s.serving.Go(func() { s.accept(ctx) })
	return s, nil
}

func sweep(dir string) {
	entries, _ := os.ReadDir(dir)
	for _, entry := range entries {
		// A run that has only just bound its socket refuses too.
		if info, err := entry.Info(); err != nil || entry.Type()&os.ModeSocket == 0 || time.Since(info.ModTime()) < time.Minute {
			continue
		}
		if conn, err := dial(dir, entry.Name()); err == nil {
			_ = conn.Close()
		} else if errors.Is(err, syscall.ECONNREFUSED) {
			_ = os.Remove(filepath.Join(dir, entry.Name()))
		}
	}
}

// Close ends every connection and removes the socket.
func (s *Server) Close() error {
	s.stop()
	err := s.listener.Close()
	s.serving.Wait()
	return errors.Join(err, os.Remove(s.path))
}

func (s *Server) accept(ctx context.Context) {
	for ctx.Err() == nil {
		conn, err := s.listener.AcceptUnix()
		if err != nil {
			select { // out of descriptors, or closed
			case <-ctx.Done():
			case <-time.After(50 * time.Millisecond):
			}
			continue
		}
		s.serving.Go(func() {
			defer conn.Close()
			defer context.AfterFunc(ctx, func() {
				// An approval can end the run, and its reply must still get out.
				_, _ = conn.CloseRead(), conn.SetWriteDeadline(time.Now().Add(time.Second))
			})()
			if sameUser(conn) {
				s.serve(ctx, newWire(conn))
			}
		})
	}
}

func sameUser(conn *net.UnixConn) (same bool) {
	if raw, err := conn.SyscallConn(); err == nil {
		_ = raw.Control(func(fd uintptr) {
			peer, err := unix.GetsockoptUcred(int(fd), unix.SOL_SOCKET, unix.SO_PEERCRED)
			same = err == nil && int(peer.Uid) == os.Getuid()
		})
	}
	return same
}

func (s *Server) serve(ctx context.Context, w wire) {
	var release func() error
	defer func() {
		if release != nil {
			_ = release()
		}
	}()
	for {
		m, err := w.receive()
		if err != nil {
			if ctx.Err() == nil {
				_ = w.send(message{Error: err.Error()})
			}
			return
		}
		var reply message
		desk := s.handlers.Desk
		switch {
		case m.Verb == verbHold && release == nil:
			release, err = s.handlers.Hold()
		case m.Verb == verbRelease && release != nil:
			err, release = release(), nil
		case m.Verb == verbRequests:
			reply.Requests, _ = desk.Requests()
		case m.Verb == verbResolve && m.Resolution != nil:
			err = resolve(ctx, w, desk, m)
		case m.Verb == verbGrants:
			reply.Grants = Listed(desk.Grants.List())
		case m.Verb == verbRevoke:
			err = desk.Revoke(m.ID, approval.Local("terminal"))
		default:
			err = fmt.Errorf("the run cannot %q now", m.Verb)
		}
		if err != nil {
			reply.Error = err.Error()
		}
		if w.send(reply) != nil {
			return
		}
	}
}

// resolve gives an answer. If that takes a security key, it sends the link and waits for the outcome.
func resolve(ctx context.Context, w wire, desk *Desk, m message) error {
	err := desk.Resolve(m.ID, *m.Resolution, approval.Local("terminal"))
	touch, ok := errors.AsType[*approval.TouchNeeded](err)
	if !ok {
		return err
	}
	if err := w.send(message{Link: touch.Link}); err != nil {
		return err
	}
	if outcome := touch.Wait(ctx); outcome.Ending != approval.Approved {
		return fmt.Errorf("the request was not approved: %s", outcome.Ending)
	}
	return nil
}
