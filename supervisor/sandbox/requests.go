package sandbox

import (
	"errors"
	"os"
	"time"

	"golang.org/x/sys/unix"
)

// ErrEnded is the answer to a request that the run did not outlast.
var ErrEnded = errors.New("the run has ended")

// tellPatience bounds the wait on a standard error that nobody reads.
const tellPatience = time.Second

// overseeEvery is how often PID 1 is looked at while it has an errand.
const overseeEvery = 200 * time.Millisecond

// call asks PID 1 to do something. Whatever touches the FUSE mount is done
// there: a supervisor killed while it waited on itself could never exit.
func (s *Sandbox) call(m message, patience <-chan time.Time) (message, error) {
	reply := make(chan message, 1)
	s.mu.Lock()
	s.lastID++
	m.ID = s.lastID
	s.replies[m.ID] = reply
	if !s.overseeing {
		s.overseeing = true
		time.AfterFunc(overseeEvery, s.oversee)
	}
	s.mu.Unlock()
	if s.wire.send(m) != nil {
		return message{}, ErrEnded
	}
	select {
	case m = <-reply:
	case <-s.exited:
		return message{}, ErrEnded
	case <-patience:
		return message{}, os.ErrDeadlineExceeded
	}
	if m.Text != "" {
		return m, errors.New(m.Text)
	}
	return m, nil
}

// oversee notices that PID 1 was killed during an errand. A thread of it that
// waits for a folder which a prompt has locked keeps the socket open and the
// namespace alive, and only the run's end withdraws that prompt.
func (s *Sandbox) oversee() {
	status, err := s.Status(1)
	killed := err == nil && status.State == 'Z'
	if killed {
		_ = s.wire.conn.CloseRead()
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.overseeing = len(s.replies) > 0 && !killed && !s.ended(); s.overseeing {
		time.AfterFunc(overseeEvery, s.oversee)
	}
}

func (s *Sandbox) ended() bool {
	select {
	case <-s.exited:
		return true
	default:
		return false
	}
}

// Exec starts the command. A failure to start it shows in its status.
func (s *Sandbox) Exec() error { return s.wire.send(message{Verb: verbExec}) }

// Seal shuts the first process to the command, once its first exec has been
// read. Until that exec the two share their memory. With namespaces the
// supervisor can read it all the same, so there it is shut from the start.
func (s *Sandbox) Seal() (err error) {
	if s.Tier.Shared {
		_, err = s.call(message{Verb: verbSeal}, nil)
	}
	return err
}

// Socket makes a non-blocking socket inside the network namespace.
func (s *Sandbox) Socket(domain, typ int) (*os.File, error) {
	m, err := s.call(message{Verb: verbSocket, Number: domain, Type: typ}, nil)
	if err != nil {
		return nil, err
	}
	return os.NewFile(uintptr(m.fds[0]), "socket"), nil
}

// Touch sets a file's modification time to what it is, so that watchers inside
// get an event. There are none before the sandbox is built.
func (s *Sandbox) Touch(path string) {
	if s.built.Load() {
		_, _ = s.call(message{Verb: verbTouch, Text: path}, nil) // The file may be gone again.
	}
}

// IsFirst reports whether a thread belongs to the sandbox's first process.
func (s *Sandbox) IsFirst(tid int) bool {
	status, err := s.read(tid)
	return err == nil && status.PID == 1
}

// Tell writes text on a process's standard error, if it has one that takes it.
func (s *Sandbox) Tell(pid int, text string) {
	_, _ = s.call(message{Verb: verbTell, Number: pid, Text: text}, time.After(tellPatience))
}

// SignalCommand sends a signal to the command's process group.
func (s *Sandbox) SignalCommand(sig unix.Signal) error {
	_, err := s.call(message{Verb: verbSignal, Number: int(sig)}, nil)
	return err
}
