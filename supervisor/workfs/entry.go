package workfs

import (
	"errors"

	"github.com/hanwen/go-fuse/v2/fuse"
	"golang.org/x/sys/unix"

	"belay/checkpoint"
	"belay/policy"
)

// entry is a name in a folder, where that folder was at one moment.
type entry struct {
	dir        spot
	name, path string
}

// entryIn locates a name that is about to be made, removed or moved.
func (s *server) entryIn(dir *node, name string) (entry, error) {
	e := entry{dir: s.locate(dir), name: name}
	var err error
	if e.path, err = childPath(e.dir, name); err == nil && s.bounds.hidden(e.path) {
		err = unix.EACCES
	}
	return e, err
}

// alterNames runs do, which adds, removes or moves the entries, so that the
// watcher takes the events for what they are.
func (s *server) alterNames(do func() error, entries ...entry) error {
	s.watcher.expect(entries)
	err := do()
	if err != nil {
		s.watcher.retract(entries)
	}
	return err
}

// enter gives the kernel the file st that was just made at e.
func (s *server) enter(e entry, st *unix.Stat_t, events uint32, out *fuse.EntryOut) *node {
	dir := e.dir.node
	s.mu.Lock()
	if old := dir.dir.children[e.name]; old != nil && old.file != idOf(st) {
		s.detach(old)
	}
	n := s.adopt(dir, e.name, st, false)
	n.ours = true
	s.fill(dir)
	current := dir.dir.events == events
	s.mu.Unlock()
	s.describe(n, e.path, st, current, out)
	return n
}

func (t *tree) eventsIn(dir *node) uint32 {
	t.mu.Lock()
	defer t.mu.Unlock()
	return dir.dir.events
}

// makeAt runs build in e's folder, and gives the kernel what it made there.
func (s *server) makeAt(e entry, mode uint32, out *fuse.EntryOut, build func(dir int) error) error {
	e.dir.node.io.Lock()
	defer e.dir.node.io.Unlock()
	return s.host.inFolder(e.dir.path, func(dir int) error {
		events := s.eventsIn(e.dir.node)
		if err := s.alterNames(func() error { return build(dir) }, e); err != nil {
			return err
		}
		fd, err := unix.Openat(dir, e.name, unix.O_PATH|unix.O_NOFOLLOW|unix.O_CLOEXEC, 0)
		if err != nil {
			return err
		}
		defer closeFD(fd)
		var st unix.Stat_t
		if err := unix.Fstat(fd, &st); err != nil {
			return err
		}
		if kindOf(&st) == mode&unix.S_IFMT {
			s.host.unmask(fd, mode, &st)
		}
		s.enter(e, &st, events, out)
		return nil
	})
}

// create judges, records and makes something other than an open file.
func (s *server) create(c *call, parent uint64, name string, mode uint32, out *fuse.EntryOut, build func(dir int) error) fuse.Status {
	dir := s.node(parent).hold()
	defer dir.release()
	kind := mode & unix.S_IFMT
	return status(attempt(func() error {
		e, err := s.entryIn(dir, name)
		if err != nil {
			return err
		}
		if s.bounds.fixed(e.path) && kind != unix.S_IFDIR {
			return unix.EACCES
		}
		r := policy.Request{Op: policy.OpCreate, Path: e.path, IsDir: kind == unix.S_IFDIR, IsLink: kind == unix.S_IFLNK}
		if err := s.judge(c, r); err != nil {
			return err
		}
		return s.change(c, checkpoint.Change{Op: checkpoint.Create, Path: e.path}, func() error {
			return s.makeAt(e, mode, out, build)
		}, e.dir)
	}))
}

// Mkdir is judged as create.
func (s *server) Mkdir(cancel <-chan struct{}, in *fuse.MkdirIn, name string, out *fuse.EntryOut) fuse.Status {
	return s.create(newCall(cancel, &in.InHeader), in.NodeId, name, in.Mode|unix.S_IFDIR, out, func(dir int) error {
		return unix.Mkdirat(dir, name, in.Mode)
	})
}

// Symlink is judged as create.
func (s *server) Symlink(cancel <-chan struct{}, in *fuse.InHeader, target, name string, out *fuse.EntryOut) fuse.Status {
	return s.create(newCall(cancel, in), in.NodeId, name, unix.S_IFLNK, out, func(dir int) error {
		return unix.Symlinkat(target, dir, name)
	})
}

// Mknod makes FIFOs and sockets. The kernel ties their traffic to the inode
// inside, so the backing one is only a name, and the host's own are dead ends.
func (s *server) Mknod(cancel <-chan struct{}, in *fuse.MknodIn, name string, out *fuse.EntryOut) fuse.Status {
	if kind := in.Mode & unix.S_IFMT; kind != unix.S_IFIFO && kind != unix.S_IFSOCK && kind != unix.S_IFREG {
		return fuse.EPERM
	}
	return s.create(newCall(cancel, &in.InHeader), in.NodeId, name, in.Mode, out, func(dir int) error {
		return unix.Mknodat(dir, name, in.Mode, 0)
	})
}

// Create makes a file and opens it.
func (s *server) Create(cancel <-chan struct{}, in *fuse.CreateIn, name string, out *fuse.CreateOut) fuse.Status {
	c, dir := newCall(cancel, &in.InHeader), s.node(in.NodeId).hold()
	defer dir.release()
	err := attempt(func() error {
		e, err := s.entryIn(dir, name)
		if err != nil {
			return err
		}
		if s.bounds.fixed(e.path) {
			return unix.EACCES
		}
		if err := s.roomForHandle(); err != nil {
			return err
		}
		returns := s.removals.awaits(e.path)
		h := &handle{access: int(in.Flags & unix.O_ACCMODE), pid: c.Pid, path: e.path, staged: returns || s.staged(e.path), created: true}
		if err := s.judge(c, policy.Request{Op: policy.OpCreate, Path: e.path, Staged: h.staged, Returns: returns}); err != nil {
			return err
		}
		return s.change(c, checkpoint.Change{Op: checkpoint.Create, Path: e.path}, func() error {
			return s.createOpen(e, h, in.Mode&0o7777, out)
		}, e.dir)
	})
	if errors.Is(err, unix.EEXIST) && in.Flags&unix.O_EXCL == 0 {
		// The file appeared outside. Opening it is another act, with another verdict.
		err = unix.ESTALE
	}
	return status(err)
}

func (s *server) createOpen(e entry, h *handle, mode uint32, out *fuse.CreateOut) error {
	e.dir.node.io.Lock()
	defer e.dir.node.io.Unlock()
	events := s.eventsIn(e.dir.node)
	err := s.alterNames(func() (err error) {
		h.fd, err = s.host.open(e.path, h.access|unix.O_CREAT|unix.O_EXCL, mode)
		return stale(err)
	}, e)
	if err != nil {
		return err
	}
	var st unix.Stat_t
	if err := unix.Fstat(h.fd, &st); err != nil {
		closeFD(h.fd)
		return err
	}
	s.host.unmask(h.fd, mode, &st)
	h.node = s.enter(e, &st, events, &out.EntryOut)
	return s.register(h, &st, &out.OpenOut)
}

// Tmpfile refuses O_TMPFILE, as many file systems do: content with no name can
// be neither judged nor recorded.
func (s *server) Tmpfile(<-chan struct{}, *fuse.CreateIn, *fuse.CreateOut) fuse.Status {
	return fuse.ENOTSUP
}

// Unlink is judged as delete.
func (s *server) Unlink(cancel <-chan struct{}, in *fuse.InHeader, name string) fuse.Status {
	return s.remove(newCall(cancel, in), in.NodeId, name, 0)
}

// Rmdir is judged as delete.
func (s *server) Rmdir(cancel <-chan struct{}, in *fuse.InHeader, name string) fuse.Status {
	return s.remove(newCall(cancel, in), in.NodeId, name, unix.AT_REMOVEDIR)
}

func (s *server) remove(c *call, parent uint64, name string, flags int) fuse.Status {
	dir := s.node(parent).hold()
	defer dir.release()
	return status(attempt(func() error {
		e, err := s.entryIn(dir, name)
		if err != nil {
			return err
		}
		if s.bounds.fixed(e.path) {
			return unix.EBUSY
		}
		n := s.child(dir, name).hold()
		defer n.release()
		if err := s.judge(c, policy.Request{Op: policy.OpDelete, Path: e.path, IsDir: flags != 0}); err != nil {
			return err
		}
		return s.change(c, checkpoint.Change{Op: checkpoint.Remove, Path: e.path, Busy: s.isOpen(n)}, func() error {
			dir.io.Lock()
			defer dir.io.Unlock()
			s.noteRemoval(e.path)
			return s.host.inFolder(e.dir.path, func(fd int) error {
				if err := s.alterNames(func() error { return unix.Unlinkat(fd, name, flags) }, e); err != nil {
					return err
				}
				s.mu.Lock()
				s.detach(dir.dir.children[name])
				s.noteAbsent(dir, name)
				s.mu.Unlock()
				s.expireOtherNames(n)
				return nil
			})
		}, e.dir)
	}))
}
