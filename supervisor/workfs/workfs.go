// Package workfs is the FUSE file system through which the sandbox sees the
// workspace and home. It has every open and change judged, has every change
// recorded first, and keeps the kernel's caches in step with what happens
// outside. Start with Serve; docs/filesystem.md gives the behaviour.
//
// The root stands for the host's "/". A node is one name, not one inode, so the
// path that is judged is the path that the process used.
package workfs

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"os"
	"sync"
	"sync/atomic"

	"github.com/hanwen/go-fuse/v2/fuse"
	"golang.org/x/sys/unix"

	"belay/checkpoint"
	"belay/internal/descriptors"
	"belay/policy"
	"belay/supervisor/workfs/kernel"
)

// maxRequest is the largest read or write that the kernel sends in one piece.
const maxRequest = 1 << 20

// Config ties the file system to a run. Decide and Apply are required. All
// paths are absolute and clean.
type Config struct {
	Decide policy.Decide
	// Apply records a change and runs do, which makes it. It may wait for a
	// person. An Errno in its error is what the process gets.
	Apply func(ctx context.Context, pid int, c checkpoint.Change, do func() error) error
	// Hidden paths, and all beneath them, are absent whatever Decide says.
	Hidden []string
	// Staged reports whether writes to a path are held back and judged by the
	// keys that they change.
	Staged func(path string) bool
	// Returnable reports whether a file deleted from a path is remembered, so
	// that putting it back can be told from writing something new.
	Returnable func(path string) bool
	// Served are the trees that are bound into the sandbox. All else is absent
	// but for the way to them.
	Served []string
	// Pinned are the other mount points. The kernel unmounts what lies on an
	// entry that is invalidated, so theirs and their ancestors' never are.
	Pinned []string
	// Touch sets a file's mtime to what it is, through the mount, which is what
	// raises an inotify event inside. It may block.
	Touch func(path string)
	// Toucher reports whether a thread is one that Touch acts through.
	Toucher func(tid int) bool
	// Notice tells the user something that they should know.
	Notice func(text string)
}

// FS is a file system that is being served.
type FS struct{ s *server }

// server answers the kernel. Its locks are taken in the order naming, a
// folder's io, its child's io, tree.mu, and none is held across Decide or Apply.
type server struct {
	fuse.RawFileSystem
	*tree
	Config
	kernel *kernel.Conn
	host   *host
	bounds *bounds
	limits limits

	// naming keeps paths meaning what they meant: a rename holds it, and every
	// other use of a path shares it.
	naming sync.RWMutex
	done   chan struct{}
	stop   sync.Once

	watcher *watcher
	notices noticeQueue
	touches touchQueue
	locks   lockTable
	retries retries
	pruning sync.Mutex
	stages  atomic.Int32
	told    sync.Map

	removals removals
}

// limits bound what a run can make the supervisor hold.
type limits struct {
	nodes, absent, handles, watches int
	// prunes is whether FUSE_NOTIFY_PRUNE is used, where the kernel has it.
	prunes bool
}

// MountOptions is the data argument of mount(2) for the connection fd. It leaves
// out default_permissions: the backing files enforce theirs, with the groups and
// ACLs that the user namespace cannot map.
func MountOptions(fd, uid, gid int) string {
	return fmt.Sprintf("fd=%d,rootmode=40000,user_id=%d,group_id=%d,max_read=%d", fd, uid, gid, maxRequest)
}

// Serve takes over fd, a /dev/fuse connection that is already mounted, and
// answers on it until the mount goes.
func Serve(fd int, c Config) (*FS, error) {
	return serve(fd, c, defaultLimits())
}

func defaultLimits() limits {
	return limits{nodes: 150_000, absent: 50_000, handles: descriptors.Files(), watches: watchLimit(), prunes: true}
}

func serve(fd int, c Config, l limits) (*FS, error) {
	if c.Decide == nil || c.Apply == nil {
		closeFD(fd)
		return nil, errors.New("the file system needs both Decide and Apply")
	}
	h, err := openHost(c.Served)
	if err != nil {
		closeFD(fd)
		return nil, err
	}
	s := &server{
		RawFileSystem: fuse.NewDefaultRawFileSystem(),
		Config:        c,
		host:          h,
		bounds:        newBounds(c),
		limits:        l,
		locks:         lockTable{limit: l.handles / 4},
		done:          make(chan struct{}),
	}
	s.watcher = newWatcher(s)
	s.tree = newTree(h.rootID, s.watcher.drop)
	s.kernel, err = kernel.Open(fd, s, s.options())
	if err != nil {
		s.OnUnmount()
		s.watcher.close()
		return nil, fmt.Errorf("cannot start the file system: %w", err)
	}
	s.watcher.add(s.root, "/", new(unix.Stat_t))
	go s.watcher.run()
	go s.kernel.Serve()
	return &FS{s}, nil
}

func (s *server) options() *fuse.MountOptions {
	return &fuse.MountOptions{
		MaxWrite:             maxRequest,
		MaxBackground:        256,
		DisableXAttrs:        true,
		EnableLocks:          true,
		EnableSymlinkCaching: true,
		ExtraCapabilities:    fuse.CAP_ATOMIC_O_TRUNC,
		DisabledCapabilities: fuse.CAP_PASSTHROUGH,
		// go-fuse logs the requests that it does not know, which is routine.
		Logger: log.New(io.Discard, "", 0),
		PanicHandler: func(cause any) fuse.Status {
			s.tell(fmt.Sprintf("a file operation failed inside belay: %v", cause))
			return fuse.EIO
		},
	}
}

// Close refuses all further operations. No change is made after it returns.
func (fs *FS) Close() error {
	fs.s.shut()
	<-fs.s.watcher.ended
	return nil
}

func (s *server) shut() {
	s.stop.Do(func() {
		s.naming.Lock()
		defer s.naming.Unlock()
		close(s.done)
		s.watcher.wake()
	})
}

func (s *server) closed() bool {
	select {
	case <-s.done:
		return true
	default:
		return false
	}
}

// OnUnmount runs after the last request, and closes what the kernel never released.
func (s *server) OnUnmount() {
	s.shut()
	for _, h := range s.allHandles() {
		s.discard(h)
	}
	closeFD(s.host.root)
}

// tell passes a notice on, once.
func (s *server) tell(text string) {
	if _, again := s.told.LoadOrStore(text, true); !again && s.Notice != nil {
		go s.Notice(text)
	}
}

func (s *server) staged(path string) bool { return s.Staged != nil && s.Staged(path) }

// watchLimit leaves half of the user's inotify watches to their editor, and to
// the watchers inside.
func watchLimit() int {
	limit := 8192
	if text, err := os.ReadFile("/proc/sys/fs/inotify/max_user_watches"); err == nil {
		_, _ = fmt.Sscan(string(text), &limit)
	}
	return limit / 2
}
