package workfs

import (
	"sync"
	"time"

	"golang.org/x/sys/unix"
)

// heir is n, or the file that was renamed over it if n is no longer to be had.
// The kernel may have looked a name up just before the rename, and a process
// must not see that replacing a file takes two steps.
func (t *tree) heir(n *node) *node {
	t.mu.Lock()
	defer t.mu.Unlock()
	if n.gone && n.kind == unix.S_IFREG && len(n.handles) == 0 {
		if next := n.parent.dir.children[n.name]; next != nil && next.kind == n.kind {
			return next
		}
	}
	return n
}

// symlink is all there is to a symlink, kept when another file takes its name.
type symlink struct {
	target string
	st     unix.Stat_t
}

// keepSymlink lets a path walk that has just reached n follow it after it is replaced.
func (s *server) keepSymlink(n *node, dir int, name string) {
	if n == nil || n.kind != unix.S_IFLNK {
		return
	}
	var link symlink
	var err error
	if link.target, err = readlink(dir, name); err == nil && unix.Fstatat(dir, name, &link.st, unix.AT_SYMLINK_NOFOLLOW) == nil {
		s.mu.Lock()
		defer s.mu.Unlock()
		n.was = &link
	}
}

func (t *tree) replacedSymlink(n *node) *symlink {
	t.mu.Lock()
	defer t.mu.Unlock()
	if n.gone {
		return n.was
	}
	return nil
}

// retries remembers the threads whose open has just met a file that was gone.
type retries struct {
	mu    sync.Mutex
	slots [64]struct {
		pid uint32
		at  time.Time
	}
}

// gone is the error for such an open. On ESTALE the kernel walks the path again,
// but only once, and ENOENT is what programs expect of a name that keeps vanishing.
func (r *retries) gone(pid uint32) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	slot := &r.slots[int(pid)%len(r.slots)]
	if slot.pid == pid && time.Since(slot.at) < time.Second {
		slot.pid = 0
		return unix.ENOENT
	}
	slot.pid, slot.at = pid, time.Now()
	return unix.ESTALE
}
