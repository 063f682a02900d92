package workfs

import (
	"errors"
	"path/filepath"
	"sync"

	"github.com/hanwen/go-fuse/v2/fuse"
	"golang.org/x/sys/unix"

	"belay/checkpoint"
	"belay/policy"
)

// Read fills the kernel's pages.
func (s *server) Read(cancel <-chan struct{}, in *fuse.ReadIn, buf []byte) (fuse.ReadResult, fuse.Status) {
	h := s.handle(in.Fh)
	if h.created {
		if err := s.judgeLateRead(h.call(cancel, &in.InHeader), h); err != nil {
			return nil, status(err)
		}
	}
	buf = buf[:in.Size]
	if n, ok := h.node.readStaged(buf, int64(in.Offset)); ok {
		return fuse.ReadResultData(buf[:n]), fuse.OK
	}
	n, err := unix.Pread(h.fd, buf, int64(in.Offset))
	return fuse.ReadResultData(buf[:max(n, 0)]), status(err)
}

// preloadLimit is the largest file that is given to the kernel as it is opened.
const preloadLimit = 64 << 10

var preloadBuffers = sync.Pool{New: func() any { return new([preloadLimit]byte) }}

// preload saves a small file's first reader two round trips: the read, and the
// getattr for the atime that a read expires. It waits for locked pages, so it
// is for a node's first open, with io held against a second.
func (s *server) preload(h *handle, size int64) {
	if size == 0 || size > preloadLimit {
		return
	}
	buf, _ := preloadBuffers.Get().(*[preloadLimit]byte)
	defer preloadBuffers.Put(buf)
	if n, _ := unix.Pread(h.fd, buf[:size], 0); int64(n) == size {
		s.kernel.Store(h.node.id, buf[:size])
	}
}

// judgeLateRead covers a process that creates a file which it may not read, and
// keeps it open until the user has put something in it.
func (s *server) judgeLateRead(c *call, h *handle) error {
	var st unix.Stat_t
	h.node.io.Lock()
	err := unix.Fstat(h.fd, &st)
	s.mu.Lock()
	edits, known := h.node.edits, h.node.seen == stampOf(&st)
	s.mu.Unlock()
	h.node.io.Unlock()
	if err != nil || st.Nlink == 0 && edits == 0 || known && edits == h.edits.Load() {
		return err
	}
	defer h.node.hold().release()
	if err := s.judge(c, policy.Request{Op: policy.OpRead, Path: s.locate(h.node).path}); err != nil {
		return err
	}
	h.edits.Store(edits)
	return nil
}

// edit is one change to a file's content, in the two forms that it can take.
type edit struct {
	direct func() error
	staged func(*stage) error
	// whole means that what is staged afterwards can be judged at once.
	whole bool
}

// edit makes a change through h, under the name that the file has now.
func (s *server) edit(c *call, h *handle, e edit) error {
	n := h.node.hold()
	defer n.release()
	if h.refused.Load() {
		return unix.EACCES
	}
	return attempt(func() error {
		at := s.locate(n)
		if _, pending := n.stagedSize(); pending || !at.gone && s.stagedAt(h, at.path) {
			return s.editStage(c, h, e)
		}
		var st unix.Stat_t
		do := func() error { return s.own(n, h.fd, &st, e.direct) }
		path := at.path
		if at.gone {
			var err error
			if path, err = s.whereabouts(c, h, h.fd, policy.OpWrite); err != nil {
				return err
			}
			if path == "" {
				return s.settled(do)
			}
		}
		return s.change(c, checkpoint.Change{Op: checkpoint.Write, Path: path, Busy: true}, do, at)
	})
}

// stagedAt reports whether h's file is staged under the name that it has now.
func (s *server) stagedAt(h *handle, path string) bool {
	s.mu.Lock()
	known, staged := h.path == path, h.staged
	s.mu.Unlock()
	if !known {
		staged = s.staged(path)
		s.mu.Lock()
		h.path, h.staged = path, staged
		s.mu.Unlock()
	}
	return staged
}

// whereabouts finds and judges the name of an open file that has lost the one
// it was opened by. It returns none if no name is left, so that no change to the
// file matters, and an error if one is left that cannot be found.
func (s *server) whereabouts(c *call, h *handle, fd int, op policy.Op) (string, error) {
	var st, there unix.Stat_t
	if err := unix.Fstat(fd, &st); err != nil || st.Nlink == 0 {
		return "", err
	}
	// The kernel knows where a rename outside took it.
	renamed, _ := readlink(cwd, procPath(fd))
	paths := []string{renamed}
	for _, other := range s.otherNames(h.node) {
		paths = append(paths, s.locate(other).path)
	}
	for _, path := range paths {
		if !filepath.IsAbs(path) || s.bounds.hidden(path) || s.host.stat(path, &there) != nil || idOf(&there) != idOf(&st) {
			continue
		}
		s.mu.Lock()
		judged := h.elsewhere == path
		s.mu.Unlock()
		if !judged {
			if err := s.judge(c, policy.Request{Op: op, Path: path}); err != nil {
				return "", err
			}
			s.mu.Lock()
			h.elsewhere = path
			s.mu.Unlock()
		}
		return path, nil
	}
	return "", unix.ESTALE
}

// Write also carries the pages that were changed through mmap.
func (s *server) Write(cancel <-chan struct{}, in *fuse.WriteIn, data []byte) (uint32, fuse.Status) {
	h, offset, written := s.handle(in.Fh), int64(in.Offset), 0
	// The kernel's idea of the end is old if the file has just grown outside.
	appends := in.Flags&unix.O_APPEND != 0 && in.WriteFlags&fuse.WRITE_CACHE == 0
	err := s.edit(h.call(cancel, &in.InHeader), h, edit{
		direct: func() (err error) {
			if appends {
				written, err = unix.Pwritev2(h.fd, [][]byte{data}, offset, unix.RWF_APPEND)
			} else {
				written, err = unix.Pwrite(h.fd, data, offset)
			}
			return err
		},
		staged: func(st *stage) error {
			if written = len(data); appends {
				offset = int64(len(st.content))
			}
			return st.write(data, offset)
		},
		whole: appends,
	})
	if h.uncached {
		s.dropPages(h.node, offset, int64(len(data)))
	}
	if err != nil {
		return 0, status(err)
	}
	return uint32(written), fuse.OK
}

// dropPages follows a write that went past the pages, and so has none locked.
func (s *server) dropPages(n *node, offset, size int64) {
	s.mu.Lock()
	n.cached = 0
	shared := len(n.handles) > 1
	s.mu.Unlock()
	if shared {
		s.kernel.InvalidateNode(n.id, offset, size)
	}
}

// truncate sets the size through h. whole means that nothing more will follow.
func (s *server) truncate(c *call, h *handle, size int64, whole bool) error {
	return s.edit(c, h, edit{
		direct: func() error { return unix.Ftruncate(h.fd, size) },
		staged: func(st *stage) error { return st.resize(size) },
		whole:  whole,
	})
}

// Fallocate is a write: it can punch holes and move content.
func (s *server) Fallocate(cancel <-chan struct{}, in *fuse.FallocateIn) fuse.Status {
	h := s.handle(in.Fh)
	return status(s.edit(h.call(cancel, &in.InHeader), h, edit{
		direct: func() error { return unix.Fallocate(h.fd, in.Mode, int64(in.Offset), int64(in.Length)) },
		staged: func(*stage) error { return unix.EOPNOTSUPP },
	}))
}

// Fsync commits a staged write first, since it promises that the content is safe.
func (s *server) Fsync(cancel <-chan struct{}, in *fuse.FsyncIn) fuse.Status {
	h := s.handle(in.Fh)
	if err := s.commit(h.call(cancel, &in.InHeader), h, (*stage).written); err != nil {
		return status(err)
	}
	if in.FsyncFlags&1 != 0 {
		return status(unix.Fdatasync(h.fd))
	}
	return status(unix.Fsync(h.fd))
}

// Lseek finds data and holes. The kernel does the other kinds itself.
func (s *server) Lseek(_ <-chan struct{}, in *fuse.LseekIn, out *fuse.LseekOut) fuse.Status {
	h := s.handle(in.Fh)
	offset, err := unix.Seek(h.fd, int64(in.Offset), int(in.Whence))
	if size, ok := h.node.stagedSize(); ok && !errors.Is(err, unix.EINVAL) {
		// What is staged has no holes.
		if offset, err = int64(in.Offset), nil; offset >= size {
			err = unix.ENXIO
		} else if in.Whence == unix.SEEK_HOLE {
			offset = size
		}
	}
	out.Offset = uint64(offset)
	return status(err)
}
