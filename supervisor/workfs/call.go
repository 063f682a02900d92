package workfs

import (
	"errors"

	"github.com/hanwen/go-fuse/v2/fuse"
	"golang.org/x/sys/unix"

	"belay/checkpoint"
	"belay/policy"
)

// call is one request from a process. As a context it ends when the process is
// interrupted or the mount goes.
type call = fuse.Context

func newCall(cancel <-chan struct{}, in *fuse.InHeader) *call {
	return &call{Caller: in.Caller, Cancel: cancel}
}

// errMoved says that a name changed between the verdict and the act.
var errMoved = errors.New("the path changed while it was being judged")

// maxAttempts bounds how often one act is judged again.
const maxAttempts = 64

// attempt runs act, which locates, judges and does something, until nothing has
// moved beneath it.
func attempt(act func() error) error {
	for range maxAttempts {
		if err := act(); !errors.Is(err, errMoved) {
			return err
		}
	}
	return unix.EBUSY
}

// judge returns nil if the request may go ahead.
func (s *server) judge(c *call, r policy.Request) error {
	if s.closed() {
		return unix.ENOTCONN
	}
	r.Kind, r.PID = policy.KindFile, int(c.Pid)
	switch {
	case s.Decide(c, r).Permits():
		return nil
	case c.Err() != nil:
		return unix.EINTR
	default:
		return unix.EACCES
	}
}

// settled runs do while no name can change, if the nodes are still at their spots.
func (s *server) settled(do func() error, spots ...spot) error {
	s.naming.RLock()
	defer s.naming.RUnlock()
	return s.verified(do, spots...)
}

func (s *server) verified(do func() error, spots ...spot) error {
	if s.closed() {
		return unix.ENOTCONN
	}
	if !s.unmoved(spots...) {
		return errMoved
	}
	return do()
}

// change has a change recorded, and then makes it as settled does.
func (s *server) change(c *call, change checkpoint.Change, do func() error, spots ...spot) error {
	return s.apply(c, change, func() error { return s.settled(do, spots...) })
}

func (s *server) apply(c *call, change checkpoint.Change, do func() error) error {
	if s.closed() {
		return unix.ENOTCONN
	}
	started := false
	err := s.Apply(c, int(c.Pid), change, func() error {
		started = true
		return do()
	})
	if err != nil && !started && c.Err() != nil {
		return unix.EINTR
	}
	return err
}

// own makes a change to the file open at fd, leaves the result in st, and
// notes that the kernel knows of it.
func (s *server) own(n *node, fd int, st *unix.Stat_t, do func() error) error {
	n.io.Lock()
	defer n.io.Unlock()
	if err := unix.Fstat(fd, st); err != nil {
		return err
	}
	before := stampOf(st)
	err := do()
	if unix.Fstat(fd, st) == nil {
		s.mu.Lock()
		n.advance(before, stampOf(st))
		s.mu.Unlock()
	}
	if st.Nlink > 0 {
		s.expireOtherNames(n)
	}
	return err
}

// status is err for the kernel.
func status(err error) fuse.Status {
	if err == nil {
		return fuse.OK
	}
	// On ENOSYS the kernel stops asking, and would open files unjudged from then on.
	if errno, ok := errors.AsType[unix.Errno](err); ok && errno != unix.ENOSYS && errno != 0 {
		return fuse.Status(errno)
	}
	return fuse.EIO
}

// hold marks n, if there is one, as locked by the kernel until release.
func (n *node) hold() *node {
	if n != nil {
		n.busy.Add(1)
	}
	return n
}

func (n *node) release() {
	if n != nil {
		n.busy.Add(-1)
	}
}

func (n *node) held() bool { return n != nil && n.busy.Load() > 0 }
