package workfs

import (
	"bytes"

	"github.com/hanwen/go-fuse/v2/fuse"
	"golang.org/x/sys/unix"

	"belay/checkpoint"
	"belay/policy"
)

// move is one file's way in a rename. An exchange has two.
type move struct {
	from, to entry
	node     *node
	st       unix.Stat_t
	// filled is the folder's count when it was judged.
	filled uint32
	// surprise means that it had changed outside, and the kernel is yet to be told.
	surprise bool
	// staged means that the verdict was about before and after, the content
	// at to and at from.
	staged        bool
	before, after []byte
}

// Rename is one request for both names, and an exchange is two.
func (s *server) Rename(cancel <-chan struct{}, in *fuse.RenameIn, oldName, newName string) fuse.Status {
	if in.Flags&^(unix.RENAME_NOREPLACE|unix.RENAME_EXCHANGE) != 0 {
		return fuse.EINVAL
	}
	c, oldDir, newDir := newCall(cancel, &in.InHeader), s.node(in.NodeId).hold(), s.node(in.Newdir).hold()
	defer oldDir.release()
	defer newDir.release()
	return status(attempt(func() error {
		from, err := s.entryIn(oldDir, oldName)
		if err != nil {
			return err
		}
		to, err := s.entryIn(newDir, newName)
		if err != nil {
			return err
		}
		if s.bounds.fixed(from.path) || s.bounds.fixed(to.path) {
			return unix.EBUSY
		}
		moves := []*move{{from: from, to: to}}
		if in.Flags&unix.RENAME_EXCHANGE != 0 {
			moves = append(moves, &move{from: to, to: from})
		}
		return s.rename(c, moves, uint(in.Flags))
	}))
}

func (s *server) rename(c *call, moves []*move, flags uint) error {
	from, to := moves[0].from, moves[0].to
	defer s.child(from.dir.node, from.name).hold().release()
	defer s.child(to.dir.node, to.name).hold().release()
	for _, m := range moves {
		defer s.carry(m)()
		if err := s.judgeMove(c, m); err != nil {
			return err
		}
	}
	change := checkpoint.Change{Op: checkpoint.Rename, Path: from.path, To: to.path,
		// In an exchange the file at To lives on, so it is no more to be taken
		// into the store than an open one.
		Busy: len(moves) > 1 || s.isOpen(s.child(to.dir.node, to.name))}
	return s.apply(c, change, func() error {
		s.naming.Lock()
		defer s.naming.Unlock()
		return s.verified(func() error {
			return s.host.inFolder(from.dir.path, func(oldDir int) error {
				return s.host.inFolder(to.dir.path, func(newDir int) error {
					return s.renameAt([]int{oldDir, newDir}, moves, flags)
				})
			})
		}, from.dir, to.dir)
	})
}

// carry finds what is moved. A folder's verdict depends on what is in it, so
// new names beneath it are counted until the returned function is called.
func (s *server) carry(m *move) (done func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	m.node = m.from.dir.node.dir.children[m.from.name]
	if m.node == nil || m.node.dir == nil {
		return func() {}
	}
	m.node.dir.carried++
	m.filled = m.node.dir.filled
	return func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		m.node.dir.carried--
	}
}

func (s *server) judgeMove(c *call, m *move) error {
	if m.node == nil {
		return unix.ESTALE
	}
	r := policy.Request{Op: policy.OpRename, Path: m.from.path, To: m.to.path,
		IsDir: m.node.dir != nil, IsLink: m.node.kind == unix.S_IFLNK}
	if s.staged(m.to.path) {
		err := s.settled(func() error {
			m.before, m.after, m.staged = s.contents(m)
			return nil
		}, m.from.dir, m.to.dir)
		if err != nil {
			return err
		}
		if r.Staged = m.staged; r.Staged {
			r.Keys = policy.ChangedKeys(m.to.path, m.before, m.after)
		}
	}
	return s.judge(c, r)
}

// contents reads both ends of a move onto a staged path. It fails where keys
// would not tell the whole story, as for a symlink or a file with another name.
func (s *server) contents(m *move) (before, after []byte, ok bool) {
	var st unix.Stat_t
	after, err := s.readPath(m.from.path, &st)
	if err != nil || linked(&st) {
		return nil, nil, false
	}
	before, err = s.readPath(m.to.path, &st)
	return before, after, err == nil || missing(err)
}

// asJudged checks that what is at the old name is what the verdict was about.
func (s *server) asJudged(dir int, m *move) error {
	if err := unix.Fstatat(dir, m.from.name, &m.st, unix.AT_SYMLINK_NOFOLLOW); err != nil {
		return stale(err)
	}
	if kindOf(&m.st) != m.node.kind {
		return unix.ESTALE
	}
	if m.staged {
		before, after, ok := s.contents(m)
		if !ok || !bytes.Equal(before, m.before) || !bytes.Equal(after, m.after) {
			return errMoved
		}
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if m.node.gone || m.node.dir != nil && m.node.dir.filled != m.filled {
		return errMoved
	}
	return nil
}

// renameAt makes the moves. dirs holds the folders of the first one's two ends.
func (s *server) renameAt(dirs []int, moves []*move, flags uint) error {
	var events []entry
	for i, m := range moves {
		if err := s.asJudged(dirs[i], m); err != nil {
			return err
		}
		events = append(events, m.from, m.to)
	}
	from, to := moves[0].from, moves[0].to
	var st unix.Stat_t
	if moves[0].st.Nlink > 1 && unix.Fstatat(dirs[1], to.name, &st, unix.AT_SYMLINK_NOFOLLOW) == nil && idOf(&st) == idOf(&moves[0].st) {
		// Between two names of one file, rename does nothing and raises no event.
		events = nil
	}
	replaced := s.child(to.dir.node, to.name)
	s.keepSymlink(replaced, dirs[1], to.name)
	err := s.alterNames(func() error { return unix.Renameat2(dirs[0], from.name, dirs[1], to.name, flags) }, events...)
	if err != nil {
		return err
	}
	for i, m := range moves {
		err := unix.Fstatat(dirs[1-i], m.to.name, &st, unix.AT_SYMLINK_NOFOLLOW)
		s.mu.Lock()
		m.surprise = m.node.file != idOf(&m.st) || m.node.dir == nil && m.node.seen != stampOf(&m.st)
		s.detach(m.node)
		if err == nil {
			m.node.advance(stampOf(&m.st), stampOf(&st))
		}
		s.mu.Unlock()
	}
	s.mu.Lock()
	for _, m := range moves {
		s.attach(m.node, m.to.dir.node, m.to.name)
		s.fill(m.to.dir.node)
	}
	s.mu.Unlock()
	s.expireOtherNames(replaced)
	for _, m := range moves {
		// An event that is on its way for the old name would miss the file.
		if m.surprise {
			s.reconcile(nameIn{m.to.dir.node, m.to.name}, anyChange)
		}
	}
	return nil
}

// Link is one request for both names.
func (s *server) Link(cancel <-chan struct{}, in *fuse.LinkIn, name string, out *fuse.EntryOut) fuse.Status {
	c, dir, n := newCall(cancel, &in.InHeader), s.node(in.NodeId).hold(), s.node(in.Oldnodeid).hold()
	defer n.release()
	defer dir.release()
	return status(attempt(func() error {
		at := s.locate(n)
		to, err := s.entryIn(dir, name)
		switch {
		case err != nil:
			return err
		case at.gone:
			return unix.ENOENT
		case s.bounds.fixed(to.path):
			return unix.EACCES
		}
		r := policy.Request{Op: policy.OpLink, Path: at.path, To: to.path, IsLink: n.kind == unix.S_IFLNK}
		if err := s.judge(c, r); err != nil {
			return err
		}
		return s.change(c, checkpoint.Change{Op: checkpoint.Link, Path: at.path, To: to.path}, func() error {
			return s.link(at, to, out)
		}, at, to.dir)
	}))
}

func (s *server) link(at spot, to entry, out *fuse.EntryOut) error {
	var st unix.Stat_t
	fd, err := s.openAt(at, unix.O_PATH, &st)
	if err != nil {
		return err
	}
	defer closeFD(fd)
	err = s.makeAt(to, 0, out, func(dir int) error {
		return s.own(at.node, fd, &st, func() error {
			return unix.Linkat(cwd, procPath(fd), dir, to.name, unix.AT_SYMLINK_FOLLOW)
		})
	})
	if err == nil {
		s.mu.Lock()
		s.identify(at.node, &st)
		s.mu.Unlock()
		s.expire(at.node)
	}
	return err
}
