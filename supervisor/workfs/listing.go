package workfs

import (
	"io"
	"sync"

	"github.com/hanwen/go-fuse/v2/fuse"
	"golang.org/x/sys/unix"

	"belay/policy"
)

// listing is a handle's place in a folder. Offsets are the backing folder's own,
// so a folder of any size costs one buffer.
type listing struct {
	mu sync.Mutex
	// offset is where unread begins.
	offset uint64
	unread []byte
	buf    *[listingBuffer]byte
}

const listingBuffer = 16 << 10

var listingBuffers = sync.Pool{New: func() any { return new([listingBuffer]byte) }}

// OpenDir is judged as list, also when the kernel has the listing cached.
func (s *server) OpenDir(cancel <-chan struct{}, in *fuse.OpenIn, out *fuse.OpenOut) fuse.Status {
	c, n := newCall(cancel, &in.InHeader), s.node(in.NodeId)
	if err := s.roomForHandle(); err != nil {
		return status(err)
	}
	return status(attempt(func() error {
		at := s.locate(n)
		if at.gone {
			return unix.ESTALE
		}
		if err := s.judge(c, policy.Request{Op: policy.OpList, Path: at.path, IsDir: true}); err != nil {
			return err
		}
		return s.settled(func() (err error) {
			var st unix.Stat_t
			h := &handle{node: n, listing: &listing{}}
			if h.fd, err = s.openAt(at, unix.O_RDONLY|unix.O_DIRECTORY, &st); err != nil {
				return err
			}
			err = s.register(h, &st, out)
			s.mu.Lock()
			defer s.mu.Unlock()
			if s.watcher.covers(n) {
				out.OpenFlags |= fuse.FOPEN_CACHE_DIR
			}
			return err
		}, at)
	}))
}

// ReadDir lists all but what is hidden.
func (s *server) ReadDir(_ <-chan struct{}, in *fuse.ReadIn, out *fuse.DirEntryList) fuse.Status {
	return status(s.list(s.handle(in.Fh), in.Offset, out.AddDirEntry))
}

// ReadDirPlus also looks the names up, which saves a round trip for each.
func (s *server) ReadDirPlus(_ <-chan struct{}, in *fuse.ReadIn, out *fuse.DirEntryList) fuse.Status {
	h := s.handle(in.Fh)
	return status(s.list(h, in.Offset, func(e fuse.DirEntry) bool {
		found := out.AddDirLookupEntry(e)
		if found == nil || !s.worthLookup(h.node, e.Name) {
			return found != nil
		}
		stat := func(_ string, st *unix.Stat_t) error {
			return unix.Fstatat(h.fd, e.Name, st, unix.AT_SYMLINK_NOFOLLOW)
		}
		if s.lookup(h.node, e.Name, stat, found) != nil {
			*found = fuse.EntryOut{}
		}
		return true
	}))
}

func (s *server) worthLookup(dir *node, name string) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return name != "." && name != ".." && dir.dir.children[name] == nil && len(s.nodes) < s.limits.nodes
}

// list passes the entries from offset on to add, until it takes no more.
func (s *server) list(h *handle, offset uint64, add func(fuse.DirEntry) bool) error {
	at, l := s.locate(h.node), h.listing
	s.mu.Lock()
	dev := h.node.file.dev
	s.mu.Unlock()
	salt, screened := s.host.salt(dev), s.bounds.anchors[at.path] || s.bounds.passedThrough(at.path)
	l.mu.Lock()
	defer l.mu.Unlock()
	if offset != l.offset {
		if _, err := unix.Seek(h.fd, int64(offset), io.SeekStart); err != nil {
			return err
		}
		l.offset, l.unread = offset, nil
	}
	for {
		if more, err := l.fill(h.fd); !more {
			return err
		}
		var e fuse.DirEntry
		size := e.Parse(l.unread)
		e.Ino ^= salt
		if hidden := screened && s.bounds.hidden(join(at.path, e.Name)); !hidden && !add(e) {
			return nil
		}
		l.offset, l.unread = e.Off, l.unread[size:]
	}
}

// fill reports whether there is an entry to read.
func (l *listing) fill(fd int) (bool, error) {
	if len(l.unread) > 0 {
		return true, nil
	}
	if l.buf == nil {
		l.buf, _ = listingBuffers.Get().(*[listingBuffer]byte)
	}
	n, err := unix.Getdents(fd, l.buf[:])
	if n > 0 {
		l.unread = l.buf[:n]
		return true, nil
	}
	listingBuffers.Put(l.buf)
	l.buf, l.unread = nil, nil
	return false, err
}

// ReleaseDir closes a folder.
func (s *server) ReleaseDir(in *fuse.ReleaseIn) { s.discard(s.handle(in.Fh)) }

// FsyncDir makes a folder's entries durable.
func (s *server) FsyncDir(_ <-chan struct{}, in *fuse.FsyncIn) fuse.Status {
	return status(unix.Fsync(s.handle(in.Fh).fd))
}
