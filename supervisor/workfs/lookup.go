package workfs

import (
	"errors"
	"strings"
	"time"

	"github.com/hanwen/go-fuse/v2/fuse"
	"golang.org/x/sys/unix"
)

// How long the kernel may trust an answer: long where a watch will say when it
// stops being true, and short elsewhere.
const (
	longLife  = 365 * 24 * time.Hour
	shortLife = 100 * time.Millisecond
)

// childPath is the path of a name in the folder at dir.
func childPath(dir spot, name string) (string, error) {
	switch {
	case dir.gone:
		return "", unix.ENOENT
	case name == "" || name == "." || name == ".." || strings.Contains(name, "/"):
		return "", unix.EINVAL
	case len(dir.path)+1+len(name) >= unix.PathMax:
		return "", unix.ENAMETOOLONG
	}
	return join(dir.path, name), nil
}

// Lookup answers for every name but the hidden ones, and is not judged.
func (s *server) Lookup(_ <-chan struct{}, in *fuse.InHeader, name string, out *fuse.EntryOut) fuse.Status {
	return status(s.lookup(s.node(in.NodeId), name, s.host.stat, out))
}

func (s *server) lookup(dir *node, name string, stat func(string, *unix.Stat_t) error, out *fuse.EntryOut) error {
	return attempt(func() error {
		return s.settled(func() error { return s.find(dir, name, stat, out) })
	})
}

func (s *server) find(dir *node, name string, stat func(string, *unix.Stat_t) error, out *fuse.EntryOut) error {
	path, err := childPath(s.locate(dir), name)
	if err != nil {
		return err
	}
	if s.bounds.hidden(path) {
		return unix.ENOENT
	}
	s.mu.Lock()
	known, events := dir.dir.children[name], dir.dir.events
	s.mu.Unlock()

	var st unix.Stat_t
	if err = stat(path, &st); err == nil {
		err = s.admit(path, &st)
	}
	absent := errors.Is(err, unix.ENOENT)
	if err != nil && !absent {
		return stale(err)
	}

	s.mu.Lock()
	if dir.dir.children[name] != known {
		s.mu.Unlock()
		return errMoved
	}
	current := dir.dir.events == events
	if absent {
		// An entry with no node is an ENOENT that the kernel may cache.
		s.detach(known)
		s.noteAbsent(dir, name)
		if current && s.watcher.covers(dir) {
			out.SetEntryTimeout(longLife)
		}
		s.mu.Unlock()
		return nil
	}
	n := s.adopt(dir, name, &st, s.bounds.pinned[path])
	s.mu.Unlock()
	s.describe(n, path, &st, current, out)
	return nil
}

// admit refuses what a mount beneath a served folder would expose: the
// supervisor's own /proc/self above all.
func (s *server) admit(path string, st *unix.Stat_t) error {
	v, err := s.host.volumeAt(st.Dev, path)
	if err == nil && v.kernel {
		return unix.EACCES
	}
	return err
}

// noteAbsent notes that the kernel has a negative entry. Even one that has
// expired keeps its folder in memory, until it is invalidated. It needs mu held.
func (s *server) noteAbsent(dir *node, name string) {
	if _, known := dir.dir.absent[name]; known {
		return
	}
	if dir.dir.absent == nil {
		dir.dir.absent = map[string]struct{}{}
	}
	dir.dir.absent[name] = struct{}{}
	if s.absent++; s.absent > s.limits.absent {
		s.prune()
	}
}

// describe fills in the entry of a node that was just adopted. Unless st is
// known to be current, the kernel must ask again.
func (s *server) describe(n *node, path string, st *unix.Stat_t, current bool, out *fuse.EntryOut) {
	if n.dir != nil {
		s.watcher.add(n, path, st)
	}
	out.NodeId = n.id
	life := s.report(n, st, &out.Attr)
	s.mu.Lock()
	watched, crowded := s.watcher.covers(n.parent), len(s.nodes) > s.limits.nodes
	s.mu.Unlock()
	switch {
	case s.bounds.pinned[path] || current && watched:
		out.SetEntryTimeout(longLife)
	case current:
		out.SetEntryTimeout(shortLife)
	}
	if current {
		out.SetAttrTimeout(life)
	}
	if crowded {
		s.prune()
	}
}

// report fills in a node's attributes and returns how long they may be trusted.
func (s *server) report(n *node, st *unix.Stat_t, out *fuse.Attr) time.Duration {
	*out = s.host.attr(st)
	if size, ok := n.stagedSize(); ok {
		out.Size = uint64(size)
		return 0
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	watched := n.parent
	if n.dir != nil {
		watched = n
	}
	// A watch on a folder misses writes through a file's other names.
	if _, gone := n.lineage(); gone || linked(st) || !s.watcher.covers(watched) {
		return shortLife
	}
	return longLife
}

// reach returns a descriptor of the node's backing file, which the caller
// closes, and leaves its state in st. It needs naming held.
func (s *server) reach(n *node, st *unix.Stat_t) (int, error) {
	if fd, ok := s.borrow(n, nil); ok {
		if err := unix.Fstat(fd, st); err != nil {
			closeFD(fd)
			return -1, err
		}
		return fd, nil
	}
	return s.openAt(s.locate(n), unix.O_PATH, st)
}

// openAt opens the file at a spot, if it is the one that the node stands for.
func (s *server) openAt(at spot, flags int, st *unix.Stat_t) (int, error) {
	if at.gone {
		return -1, unix.ESTALE
	}
	fd, err := s.host.openStat(at.path, flags, st)
	if err != nil {
		return -1, stale(err)
	}
	s.mu.Lock()
	fits := s.fits(at.node, st, s.bounds.pinned[at.path])
	s.mu.Unlock()
	if !fits {
		closeFD(fd)
		return -1, unix.ESTALE
	}
	return fd, nil
}

// inspect runs look on a node's backing file.
func (s *server) inspect(n *node, look func(fd int, st *unix.Stat_t) error) error {
	return s.settled(func() error {
		var st unix.Stat_t
		fd, err := s.reach(s.heir(n), &st)
		if err != nil {
			return err
		}
		defer closeFD(fd)
		return look(fd, &st)
	})
}

// GetAttr is not judged, so closed files can be listed.
func (s *server) GetAttr(_ <-chan struct{}, in *fuse.GetAttrIn, out *fuse.AttrOut) fuse.Status {
	return status(s.getAttr(s.node(in.NodeId), out))
}

func (s *server) getAttr(n *node, out *fuse.AttrOut) error {
	err := s.inspect(n, func(_ int, st *unix.Stat_t) error {
		out.SetTimeout(s.report(n, st, &out.Attr))
		return nil
	})
	if err == nil {
		return nil
	}
	if link := s.replacedSymlink(n); link != nil {
		out.Attr = s.host.attr(&link.st)
		return nil
	}
	if errors.Is(err, unix.ESTALE) && n.dir != nil && s.locate(n).gone {
		// A process may still have the removed folder as its working directory.
		s.mu.Lock()
		st := unix.Stat_t{Dev: n.file.dev, Ino: n.file.ino, Mode: unix.S_IFDIR | 0o700}
		s.mu.Unlock()
		out.Attr = s.host.attr(&st)
		return nil
	}
	return err
}

// Readlink is not judged: the kernel follows the link, and its target is.
func (s *server) Readlink(_ <-chan struct{}, in *fuse.InHeader) ([]byte, fuse.Status) {
	var target string
	n := s.node(in.NodeId)
	err := s.inspect(n, func(fd int, _ *unix.Stat_t) (err error) {
		target, err = readlink(fd, "")
		return err
	})
	if link := s.replacedSymlink(n); link != nil {
		target, err = link.target, nil
	}
	return []byte(target), status(err)
}

// Access answers by the backing file's permissions, not by policy.
func (s *server) Access(_ <-chan struct{}, in *fuse.AccessIn) fuse.Status {
	if in.Mask == unix.F_OK {
		return fuse.OK
	}
	return status(s.inspect(s.node(in.NodeId), func(fd int, _ *unix.Stat_t) error {
		if err := unix.Faccessat2(fd, "", in.Mask, unix.AT_EMPTY_PATH|unix.AT_EACCESS); !errors.Is(err, unix.ENOSYS) {
			return err
		}
		return unix.Access(procPath(fd), in.Mask)
	}))
}

// StatFs describes the backing file system.
func (s *server) StatFs(_ <-chan struct{}, in *fuse.InHeader, out *fuse.StatfsOut) fuse.Status {
	return status(s.inspect(s.node(in.NodeId), func(fd int, _ *unix.Stat_t) error {
		var fs unix.Statfs_t
		err := unix.Fstatfs(fd, &fs)
		*out = fuse.StatfsOut{Blocks: fs.Blocks, Bfree: fs.Bfree, Bavail: fs.Bavail, Files: fs.Files, Ffree: fs.Ffree,
			Bsize: uint32(fs.Bsize), Frsize: uint32(fs.Frsize), NameLen: uint32(fs.Namelen)}
		return err
	}))
}
