package workfs

import (
	"errors"
	"math"
	"slices"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/hanwen/go-fuse/v2/fuse"
	"golang.org/x/sys/unix"
)

// releaseGrace is how long a lock waits for one that is perhaps already closed.
// The kernel reports a last close after the process has gone on.
const releaseGrace = 50 * time.Millisecond

// lockTable holds the sandbox's locks on the backing files, where processes
// outside meet them. The supervisor is one process, so each owner of record
// locks gets an open file description to itself.
type lockTable struct {
	mu      sync.Mutex
	holders map[fileID][]*holder
	total   atomic.Int32
	// limit bounds the holders, each of which may cost a descriptor.
	limit int
}

// holder is one owner's locks on one file.
type holder struct {
	owner uint64
	pid   uint32
	file  fileID
	// fd carries record locks. It is -1 for flock, which the handle's own carries.
	fd int
	// via is the handle last used, and closed is when a descriptor of it last was.
	via    *handle
	closed time.Time
}

func (t *lockTable) count() int { return int(t.total.Load()) }

// with runs do on the descriptor that carries the request's locks.
func (t *lockTable) with(h *handle, in *fuse.LkIn, do func(fd int, file fileID) error) error {
	var st unix.Stat_t
	if err := unix.Fstat(h.fd, &st); err != nil {
		return err
	}
	file, flock := idOf(&st), in.LkFlags&fuse.LK_FLOCK != 0
	t.mu.Lock()
	defer t.mu.Unlock()
	i := slices.IndexFunc(t.holders[file], func(o *holder) bool { return o.owner == in.Owner && (o.fd < 0) == flock })
	if i < 0 {
		if t.count() >= t.limit {
			return unix.ENOLCK
		}
		o := &holder{owner: in.Owner, file: file, fd: -1}
		if !flock {
			var err error
			if o.fd, err = describeAnew(h); err != nil {
				return unix.ENOLCK
			}
		}
		if t.holders == nil {
			t.holders = map[fileID][]*holder{}
		}
		i, t.holders[file] = len(t.holders[file]), append(t.holders[file], o)
		t.total.Add(1)
	}
	o := t.holders[file][i]
	o.via, o.pid = h, max(in.Lk.Pid, o.pid)
	if flock {
		return do(h.fd, file)
	}
	return do(o.fd, file)
}

// describeAnew opens h's file for locks of both kinds if it can: the owner may
// go on to lock through another descriptor. The kernel inside checks the mode.
func describeAnew(h *handle) (int, error) {
	if fd, err := reopen(h.fd, unix.O_RDWR); err == nil {
		return fd, nil
	}
	if fd, err := reopen(h.fd, h.access); err == nil {
		return fd, nil
	}
	return dup(h.fd)
}

// drop ends the locks on h's file of the holders that match.
func (t *lockTable) drop(h *handle, match func(*holder) bool) {
	var st unix.Stat_t
	if t.count() == 0 || unix.Fstat(h.fd, &st) != nil {
		return
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	file := idOf(&st)
	t.holders[file] = slices.DeleteFunc(t.holders[file], func(o *holder) bool {
		if !match(o) {
			return false
		}
		if t.total.Add(-1); o.fd < 0 {
			_ = unix.Flock(h.fd, unix.LOCK_UN)
		} else {
			_ = unix.FcntlFlock(uintptr(o.fd), unix.F_OFD_SETLK, &unix.Flock_t{Type: unix.F_UNLCK})
			closeFD(o.fd)
		}
		return true
	})
	if len(t.holders[file]) == 0 {
		delete(t.holders, file)
	}
}

// flush ends the record locks of a process that closes any descriptor of the file.
func (t *lockTable) flush(h *handle, owner uint64) {
	t.drop(h, func(o *holder) bool {
		if o.via == h {
			o.closed = time.Now()
		}
		return o.owner == owner && o.fd >= 0
	})
}

func (t *lockTable) release(h *handle) {
	t.drop(h, func(o *holder) bool { return o.via == h })
}

// closing reports whether another holder's last close may be on its way. It needs mu held.
func (t *lockTable) closing(file fileID, owner uint64) bool {
	return slices.ContainsFunc(t.holders[file], func(o *holder) bool {
		return o.owner != owner && (!o.via.flushes || time.Since(o.closed) < time.Second)
	})
}

func record(lock fuse.FileLock) *unix.Flock_t {
	var f syscall.Flock_t
	lock.ToFlockT(&f)
	return &unix.Flock_t{Type: f.Type, Start: f.Start, Len: f.Len}
}

// GetLk finds a conflicting lock, inside or outside.
func (s *server) GetLk(_ <-chan struct{}, in *fuse.LkIn, out *fuse.LkOut) fuse.Status {
	return status(s.locks.with(s.handle(in.Fh), in, func(fd int, file fileID) error {
		f := record(in.Lk)
		err := unix.FcntlFlock(uintptr(fd), unix.F_OFD_GETLK, f)
		out.Lk = fuse.FileLock{Typ: uint32(f.Type), Start: uint64(f.Start), End: math.MaxInt64}
		if f.Len > 0 {
			out.Lk.End = uint64(f.Start + f.Len - 1)
		}
		for _, o := range s.locks.holders[file] {
			// A description's lock has no process, so it is taken for one from inside.
			if f.Pid < 0 && o.owner != in.Owner && o.pid != 0 {
				out.Lk.Pid = o.pid
			}
		}
		return err
	}))
}

// SetLk takes or ends a lock without waiting for its holder.
func (s *server) SetLk(cancel <-chan struct{}, in *fuse.LkIn) fuse.Status {
	return status(s.lock(cancel, in, false))
}

// SetLkw waits for the lock.
func (s *server) SetLkw(cancel <-chan struct{}, in *fuse.LkIn) fuse.Status {
	return status(s.lock(cancel, in, true))
}

// lock polls, because a thread that waits in the kernel could not be interrupted.
func (s *server) lock(cancel <-chan struct{}, in *fuse.LkIn, wait bool) error {
	h, start := s.handle(in.Fh), time.Now()
	for pause := 100 * time.Microsecond; ; pause = min(2*pause, 10*time.Millisecond) {
		closing := false
		err := s.locks.with(h, in, func(fd int, file fileID) error {
			closing = s.locks.closing(file, in.Owner)
			return tryLock(fd, in)
		})
		if !errors.Is(err, unix.EAGAIN) || !wait && (!closing || time.Since(start) > releaseGrace) {
			return err
		}
		select {
		case <-cancel:
			return unix.EINTR
		case <-s.done:
			return unix.ENOTCONN
		case <-time.After(pause):
		}
	}
}

func tryLock(fd int, in *fuse.LkIn) error {
	if in.LkFlags&fuse.LK_FLOCK == 0 {
		return unix.FcntlFlock(uintptr(fd), unix.F_OFD_SETLK, record(in.Lk))
	}
	switch in.Lk.Typ {
	case unix.F_RDLCK:
		return unix.Flock(fd, unix.LOCK_SH|unix.LOCK_NB)
	case unix.F_WRLCK:
		return unix.Flock(fd, unix.LOCK_EX|unix.LOCK_NB)
	default:
		return unix.Flock(fd, unix.LOCK_UN)
	}
}
