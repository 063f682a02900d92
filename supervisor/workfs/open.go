package workfs

import (
	"slices"
	"sync/atomic"

	"github.com/hanwen/go-fuse/v2/fuse"
	"golang.org/x/sys/unix"

	"belay/checkpoint"
	"belay/policy"
)

// handle is one open file or folder.
type handle struct {
	id   uint64
	node *node
	fd   int
	// access is the mode that was judged: O_RDONLY, O_WRONLY or O_RDWR.
	access int
	// pid is the opener, who answers for what the kernel writes back.
	pid uint32
	// flushes means that the kernel reports each close.
	flushes bool
	// uncached means that writes go past the kernel's pages. That saves a copy,
	// and the second round trip for a write that begins inside a page.
	uncached bool
	// created means that the file was new, so that reading it was not judged.
	created bool
	// edits is the node's count when reading was last known to be harmless.
	edits atomic.Uint32
	// refused means that a staged write was denied, and what follows it is void.
	refused atomic.Bool
	listing *listing

	// path is the name under which the file was last written, and staged is
	// what held for it. elsewhere is the name that was judged after it lost its
	// own. tree.mu guards all three.
	path, elsewhere string
	staged          bool
}

func (h *handle) writable() bool { return h.access != unix.O_RDONLY }

// covers reports whether the handle was opened for all that access asks.
func (h *handle) covers(access int) bool { return h.access == access || h.access == unix.O_RDWR }

func (t *tree) handle(id uint64) *handle {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.handles[id]
}

func (t *tree) isOpenFor(n *node, access int) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	return slices.ContainsFunc(n.handles, func(h *handle) bool { return h.covers(access) })
}

// borrow returns a copy of a descriptor that is open on n, from a handle that suits.
func (t *tree) borrow(n *node, suits func(*handle) bool) (int, bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, h := range n.handles {
		if suits == nil || suits(h) {
			fd, err := dup(h.fd)
			return fd, err == nil
		}
	}
	return -1, false
}

func (s *server) roomForHandle() error {
	s.mu.Lock()
	full := len(s.handles) >= s.limits.handles
	s.mu.Unlock()
	if full {
		s.tell("the run has as many files open as belay can hold\nhint: raise the hard limit on open files (ulimit -Hn)")
		return unix.ENFILE
	}
	return nil
}

// Open is judged each time, whatever the kernel has cached: it is the one way
// to a file's content, for exec, mmap and /proc/self/fd too.
func (s *server) Open(cancel <-chan struct{}, in *fuse.OpenIn, out *fuse.OpenOut) fuse.Status {
	_, err := s.open(newCall(cancel, &in.InHeader), s.node(in.NodeId), int(in.Flags), out)
	return status(err)
}

func (s *server) open(c *call, n *node, flags int, out *fuse.OpenOut) (h *handle, err error) {
	if err := s.roomForHandle(); err != nil {
		return nil, err
	}
	if flags&unix.O_ACCMODE == unix.O_ACCMODE {
		return nil, unix.EINVAL
	}
	err = attempt(func() error {
		h = &handle{node: n, access: flags & unix.O_ACCMODE, pid: c.Pid}
		return s.openOnce(c, h, flags&unix.O_TRUNC != 0, out)
	})
	return h, err
}

func (s *server) openOnce(c *call, h *handle, truncate bool, out *fuse.OpenOut) error {
	writes, source := h.writable() || truncate, h.node
	if !writes {
		source = s.heir(h.node)
	}
	at := s.locate(source)
	if at.gone && !s.isOpenFor(source, h.access) {
		if writes {
			return unix.ESTALE
		}
		return s.retries.gone(c.Pid)
	}
	h.path = at.path
	if h.access != unix.O_WRONLY {
		if err := s.judge(c, policy.Request{Op: policy.OpRead, Path: at.path}); err != nil {
			return err
		}
	}
	if writes {
		h.staged = s.staged(at.path)
		if err := s.judge(c, policy.Request{Op: policy.OpWrite, Path: at.path, Staged: h.staged}); err != nil {
			return err
		}
	}
	var st unix.Stat_t
	err := s.settled(func() error {
		if err := s.attachFile(h, at, truncate, &st); err != nil {
			return err
		}
		return s.register(h, &st, out)
	}, at)
	if err != nil || !writes {
		return err
	}
	if linked(&st) && !at.gone {
		err = s.unshare(c, at, policy.OpWrite, checkpoint.Write, func(int) error { return nil })
	}
	if err == nil && truncate {
		err = s.truncate(c, h, 0, false)
	}
	if err != nil {
		s.discard(h)
	}
	return err
}

// attachFile opens the backing file for h.
func (s *server) attachFile(h *handle, at spot, truncate bool, st *unix.Stat_t) (err error) {
	access := h.access
	if truncate && access == unix.O_RDONLY {
		access = unix.O_RDWR
	}
	if !at.gone {
		h.fd, err = s.openAt(at, access, st)
		return err
	}
	// A verdict on the last name says nothing of a file that has lost it, so it
	// is opened again only for what it is open for already.
	fd, ok := s.borrow(at.node, func(o *handle) bool { return o.covers(access) })
	if !ok && access == unix.O_RDONLY {
		return errMoved
	} else if !ok {
		return unix.ESTALE
	}
	defer closeFD(fd)
	if err := unix.Fstat(fd, st); err != nil {
		return err
	}
	h.fd, err = reopen(fd, access)
	return err
}

// register enters h, which is open on st, and tells the kernel how to treat it.
func (s *server) register(h *handle, st *unix.Stat_t, out *fuse.OpenOut) error {
	n, now := h.node, stampOf(st)
	if n.dir == nil {
		n.io.Lock()
		defer n.io.Unlock()
	}
	s.mu.Lock()
	if n.file != idOf(st) && len(n.handles) > 0 && n.dir == nil {
		// Handles of one node share their pages, so they must share their file.
		s.mu.Unlock()
		closeFD(h.fd)
		return errMoved
	}
	// A close must be heard of at once where it commits a staged write, and
	// where it is likely to end a record lock.
	h.flushes = h.staged || h.access == unix.O_RDWR
	h.uncached = h.access == unix.O_WRONLY && !h.staged && len(n.handles) == 0
	s.identify(n, st)
	s.clock++
	h.id = s.clock
	h.edits.Store(n.edits)
	s.handles[h.id] = h
	n.handles = append(n.handles, h)
	first, surprised := !n.opened, n.seen != now && n.dir == nil
	keep := n.cached == now || first
	n.cached, n.opened = now, true
	s.mu.Unlock()

	switch {
	case surprised:
		s.expire(n)
	case first && h.access == unix.O_RDONLY && n.dir == nil:
		s.preload(h, st.Size)
	}
	out.Fh, out.OpenFlags = h.id, 0
	if keep {
		out.OpenFlags |= fuse.FOPEN_KEEP_CACHE
	}
	if !h.flushes {
		out.OpenFlags |= fuse.FOPEN_NOFLUSH
	}
	if h.uncached {
		out.OpenFlags |= fuse.FOPEN_DIRECT_IO
	}
	return nil
}

// unshare makes a change to a file that has other names. Apply may first put a
// copy in its place, so that names outside the workspace keep their content;
// the names that still share it are judged as well.
func (s *server) unshare(c *call, at spot, op policy.Op, change checkpoint.Op, do func(fd int) error) error {
	n := at.node
	s.mu.Lock()
	n.unsharing++
	s.mu.Unlock()
	defer func() {
		s.mu.Lock()
		n.unsharing--
		s.mu.Unlock()
	}()
	if err := s.judgeOtherNames(c, n, op); err != nil {
		return err
	}
	return s.change(c, checkpoint.Change{Op: change, Path: at.path}, func() error {
		var st unix.Stat_t
		fd, err := s.openAt(at, unix.O_PATH, &st)
		if err != nil {
			return err
		}
		defer closeFD(fd)
		if err := s.follow(n, fd, &st); err != nil {
			return err
		}
		return do(fd)
	}, at)
}

// judgeOtherNames asks about the names of n's content that the sandbox has seen.
func (s *server) judgeOtherNames(c *call, n *node, op policy.Op) error {
	self := s.locate(n).path
	for _, other := range s.otherNames(n) {
		at := s.locate(other)
		// A name under another mount point is not changed: Apply breaks that link.
		if at.gone || s.bounds.mountOf(at.path) != s.bounds.mountOf(self) {
			continue
		}
		if err := s.judge(c, policy.Request{Op: op, Path: at.path}); err != nil {
			return err
		}
	}
	return nil
}

// follow moves n and its handles to the file st, which is open at fd.
func (s *server) follow(n *node, fd int, st *unix.Stat_t) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if n.file == idOf(st) {
		return nil
	}
	for _, h := range n.handles {
		flags, err := unix.FcntlInt(uintptr(h.fd), unix.F_GETFL, 0)
		if err != nil {
			return err
		}
		next, err := reopen(fd, flags&unix.O_ACCMODE)
		if err != nil {
			return err
		}
		err = unix.Dup3(next, h.fd, unix.O_CLOEXEC)
		closeFD(next)
		if err != nil {
			return err
		}
	}
	s.identify(n, st)
	return nil
}

// Flush is one close of a descriptor.
func (s *server) Flush(cancel <-chan struct{}, in *fuse.FlushIn) fuse.Status {
	h := s.handle(in.Fh)
	s.locks.flush(h, in.LockOwner)
	// A shell truncates, closes a copy of the descriptor, and only then writes.
	return status(s.commit(h.call(cancel, &in.InHeader), h, (*stage).written))
}

// Release is the last close. The process does not wait for it.
func (s *server) Release(cancel <-chan struct{}, in *fuse.ReleaseIn) {
	h := s.handle(in.Fh)
	s.locks.release(h)
	_ = s.commit(h.call(cancel, &in.InHeader), h, nil)
	s.discard(h)
}

func (s *server) discard(h *handle) {
	s.locks.release(h)
	s.mu.Lock()
	delete(s.handles, h.id)
	if h.node.handles = slices.DeleteFunc(h.node.handles, func(o *handle) bool { return o == h }); len(h.node.handles) == 0 {
		h.node.handles = nil
	}
	last := h.node.handles == nil
	s.mu.Unlock()
	if last && h.node.stage.Load() != nil {
		s.abandonStage(h.node)
	}
	closeFD(h.fd)
}

// call is a request on h. What the kernel sends by itself has no process.
func (h *handle) call(cancel <-chan struct{}, in *fuse.InHeader) *call {
	c := newCall(cancel, in)
	if c.Pid == 0 {
		c.Pid = h.pid
	}
	return c
}
