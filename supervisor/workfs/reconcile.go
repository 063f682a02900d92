package workfs

import (
	"maps"
	"slices"
	"strings"
	"time"

	"golang.org/x/sys/unix"
)

// invalidateWait bounds Invalidate's wait for a folder that a held request keeps locked.
const invalidateWait = 2 * time.Second

// Invalidate makes the kernel forget what it knows of paths that were changed
// outside, and returns when it has. The watches would do the same a moment later.
func (fs *FS) Invalidate(paths []string) {
	s := fs.s
	seen := map[nameIn]bool{}
	for _, path := range paths {
		dir, names := s.root, strings.Split(strings.Trim(path, "/"), "/")
		for i := 0; i < len(names) && dir != nil && dir.dir != nil; i++ {
			if key := (nameIn{dir, names[i]}); !seen[key] {
				seen[key] = true
				s.check(key, anyChange)
			}
			dir = s.child(dir, names[i])
		}
		if dir != nil && dir.dir != nil {
			s.reviewTree(dir)
		}
	}
	s.notices.wait(s.notices.waiting(), invalidateWait)
}

// anyChange stands for events that may have been missed.
const anyChange = unix.IN_Q_OVERFLOW

// check is reconcile, at a moment when no change from inside is half entered.
func (s *server) check(key nameIn, mask uint32) (foreign bool) {
	_ = s.settled(func() error {
		key.dir.io.Lock()
		defer key.dir.io.Unlock()
		foreign = s.reconcile(key, mask)
		return nil
	})
	return foreign
}

// review compares a folder's known names with the backing folder.
func (s *server) review(dir *node) {
	s.expireListing(dir)
	for _, name := range s.knownNames(dir) {
		s.check(nameIn{dir, name}, anyChange)
	}
}

func (s *server) reviewTree(dir *node) {
	s.review(dir)
	for _, name := range s.knownNames(dir) {
		if n := s.child(dir, name); n != nil && n.dir != nil {
			s.reviewTree(n)
		}
	}
}

func (t *tree) knownNames(dir *node) []string {
	t.mu.Lock()
	defer t.mu.Unlock()
	return slices.AppendSeq(slices.Collect(maps.Keys(dir.dir.children)), maps.Keys(dir.dir.absent))
}

// reconcile brings the kernel up to date on one name after the events in mask,
// and reports whether something had changed outside. It needs naming held.
func (s *server) reconcile(key nameIn, mask uint32) bool {
	dir := s.locate(key.dir)
	path, err := childPath(dir, key.name)
	if key.name == "" {
		s.expire(key.dir)
	}
	if err != nil || s.bounds.hidden(path) {
		return false
	}
	if mask&(nameEvents|anyChange) != 0 {
		s.expireListing(key.dir)
	}
	n := s.child(key.dir, key.name)
	if n != nil && mask&(nameEvents|anyChange) == 0 && s.asLeft(n, path, mask) {
		return false
	}
	// From here a lookup in flight either has left its node or will see the count.
	s.mu.Lock()
	key.dir.dir.events++
	n = key.dir.dir.children[key.name]
	s.mu.Unlock()
	if n == nil {
		return s.reconcileUnknown(key, dir.path, path, mask)
	}
	return s.reconcileKnown(key, n, path, mask)
}

// asLeft reports whether the events on a file are those of the sandbox's own
// writes, or of a close that followed none.
func (s *server) asLeft(n *node, path string, mask uint32) bool {
	n.io.Lock()
	defer n.io.Unlock()
	var st unix.Stat_t
	if n.dir != nil || s.host.stat(path, &st) != nil {
		return false
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	return n.seen == stampOf(&st) && (n.ours || mask == unix.IN_CLOSE_WRITE)
}

// reconcileUnknown handles a name of which the kernel knows at most that it was missing.
func (s *server) reconcileUnknown(key nameIn, dirPath, path string, mask uint32) bool {
	if s.host.stat(path, new(unix.Stat_t)) != nil {
		if mask&nameEvents != 0 {
			s.touch(dirPath)
		}
		return mask&nameEvents != 0
	}
	s.mu.Lock()
	wasAbsent := s.present(key.dir, key.name)
	s.mu.Unlock()
	if wasAbsent {
		s.notify(key.dir, notice{name: key.name, touch: path})
	} else if mask&^(unix.IN_CLOSE_WRITE|anyChange) != 0 {
		s.touch(path)
	}
	return true
}

func (s *server) reconcileKnown(key nameIn, n *node, path string, mask uint32) bool {
	var st unix.Stat_t
	n.io.Lock()
	err := s.host.stat(path, &st)
	pinned := s.bounds.pinned[path]
	s.mu.Lock()
	fits := pinned || err == nil && s.fits(n, &st, false)
	changed := n.dir == nil && (n.seen != stampOf(&st) || mask != anyChange)
	if !fits {
		s.detach(n)
	} else if changed {
		n.seen, n.cached, n.ours = stampOf(&st), 0, false
	}
	if changed {
		n.edits++
	}
	s.mu.Unlock()
	n.io.Unlock()

	switch {
	case !fits && err == nil:
		s.notify(key.dir, notice{name: key.name, touch: path})
	case !fits:
		s.expire(n)
		s.notify(key.dir, notice{name: key.name, removed: n, touch: s.locate(key.dir).path})
	case changed:
		s.expirePages(n)
		s.touch(path)
	case n.dir != nil:
		s.expire(n)
		if mask&nameEvents != 0 {
			s.touch(path)
		}
	}
	if !fits || changed {
		s.expireOtherNames(n)
	}
	return !fits || changed
}
