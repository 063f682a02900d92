package workfs

import (
	"github.com/hanwen/go-fuse/v2/fuse"
	"golang.org/x/sys/unix"

	"belay/checkpoint"
	"belay/policy"
)

// SetAttr judges a new size as a write, and a new mode or time as chmod. The
// kernel lets through no owner but the user, who already seems to own everything.
func (s *server) SetAttr(cancel <-chan struct{}, in *fuse.SetAttrIn, out *fuse.AttrOut) fuse.Status {
	c, n := newCall(cancel, &in.InHeader), s.node(in.NodeId).hold()
	defer n.release()
	if in.Valid&fuse.FATTR_SIZE == 0 {
		return status(attempt(func() error { return s.setMeta(c, n, in, out) }))
	}
	// The times and the mode that come with a size are the backing file's own doing.
	if err := s.setSize(c, n, in); err != nil {
		return status(err)
	}
	return status(s.getAttr(n, out))
}

func (s *server) setSize(c *call, n *node, in *fuse.SetAttrIn) error {
	if id, ok := in.GetFh(); ok {
		if h := s.handle(id); h.writable() {
			return s.truncate(c, h, int64(in.Size), false)
		}
	}
	h, err := s.open(c, n, unix.O_WRONLY, new(fuse.OpenOut))
	if err != nil {
		return err
	}
	defer s.discard(h)
	return s.truncate(c, h, int64(in.Size), true)
}

func (s *server) setMeta(c *call, n *node, in *fuse.SetAttrIn, out *fuse.AttrOut) error {
	var st unix.Stat_t
	at, fd := s.locate(n), -1
	err := s.settled(func() (err error) {
		fd, err = s.reach(n, &st)
		return err
	}, at)
	if err != nil {
		return err
	}
	defer closeFD(fd)
	if want := wantedMeta(in, &st); want.changes() && !s.isTouch(c, want) {
		if err := s.changeMeta(c, at, fd, want, &st); err != nil {
			return err
		}
	}
	out.SetTimeout(s.report(n, &st, &out.Attr))
	return nil
}

func (s *server) changeMeta(c *call, at spot, fd int, want meta, st *unix.Stat_t) (err error) {
	n, path := at.node, at.path
	set := func(fd int) error { return s.own(n, fd, st, func() error { return want.set(fd) }) }
	if at.gone {
		if path, err = s.whereabouts(c, &handle{node: n}, fd, policy.OpChmod); err == nil && path == "" {
			return set(fd)
		}
	} else {
		err = s.judge(c, policy.Request{Op: policy.OpChmod, Path: path, IsDir: n.dir != nil})
	}
	if err != nil {
		return err
	}
	if linked(st) && !at.gone {
		return s.unshare(c, at, policy.OpChmod, checkpoint.Attr, set)
	}
	err = s.change(c, checkpoint.Change{Op: checkpoint.Attr, Path: path}, func() error { return set(fd) }, at)
	if err == nil && n.dir != nil && st.Mode&unix.S_IXUSR == 0 {
		// The kernel would go on finding what it has cached in a folder that cannot be searched.
		s.evictChildren(n)
	}
	return err
}

// meta is what a setattr changes.
type meta struct {
	chmod bool
	mode  uint32
	// times holds atime and mtime, as utimensat takes them.
	times [2]unix.Timespec
}

var omitted = unix.Timespec{Nsec: unix.UTIME_OMIT}

func wantedMeta(in *fuse.SetAttrIn, st *unix.Stat_t) meta {
	m := meta{times: [2]unix.Timespec{
		wantedTime(in.Valid, fuse.FATTR_ATIME, fuse.FATTR_ATIME_NOW, in.Atime, in.Atimensec, st.Atim),
		wantedTime(in.Valid, fuse.FATTR_MTIME, fuse.FATTR_MTIME_NOW, in.Mtime, in.Mtimensec, st.Mtim),
	}}
	m.mode, m.chmod = in.GetMode()
	m.chmod = m.chmod && m.mode != st.Mode&0o7777
	return m
}

func wantedTime(valid, set, now uint32, sec uint64, nsec uint32, current unix.Timespec) unix.Timespec {
	given := unix.Timespec{Sec: int64(sec), Nsec: int64(nsec)}
	switch {
	case valid&now != 0:
		return unix.Timespec{Nsec: unix.UTIME_NOW}
	case valid&set != 0 && given != current:
		return given
	default:
		return omitted
	}
}

func (m meta) changes() bool { return m.chmod || m.times != [2]unix.Timespec{omitted, omitted} }

func (m meta) set(fd int) error {
	if m.chmod {
		if err := chmod(fd, m.mode); err != nil {
			return err
		}
	}
	if m.times == [2]unix.Timespec{omitted, omitted} {
		return nil
	}
	return unix.UtimesNanoAt(fd, "", m.times[:], unix.AT_EMPTY_PATH)
}
