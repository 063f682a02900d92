package workfs

import (
	"maps"
	"slices"
	"sync"
	"time"
)

// expire makes the kernel ask for n's attributes again, and so notice new
// content at the next read. It takes no lock there, so it is safe anywhere.
func (s *server) expire(n *node) {
	if s.kernel.InvalidateNode(n.id, -1, 0) {
		s.notify(n, notice{})
	}
}

// expirePages also drops the cached content, for those who have it mapped.
func (s *server) expirePages(n *node) {
	s.kernel.InvalidateNode(n.id, -1, 0)
	s.notify(n, notice{})
}

func (s *server) expireListing(dir *node) {
	s.mu.Lock()
	dir.cached = 0
	s.mu.Unlock()
	s.expire(dir)
}

// expireOtherNames is for a change to n's content or count of links: each name
// is an inode of its own to the kernel.
func (s *server) expireOtherNames(n *node) {
	if n == nil {
		return
	}
	for _, other := range s.otherNames(n) {
		s.expire(other)
	}
}

// evictChildren makes the kernel look up the names in dir again.
func (s *server) evictChildren(dir *node) {
	path := s.locate(dir).path
	for _, name := range s.knownNames(dir) {
		if !s.bounds.pinned[join(path, name)] {
			s.mu.Lock()
			s.present(dir, name)
			s.mu.Unlock()
			s.notify(dir, notice{name: name, force: true})
		}
	}
}

// notice is an invalidation for which the kernel takes a lock: of a name in a
// folder or, with no name, of a node's pages.
type notice struct {
	name string
	// removed is the node that had the name, if nothing has it now.
	removed *node
	// force invalidates the name even if it is known to be right.
	force bool
	// touch is the path to touch afterwards.
	touch string
}

// noticeQueue holds the notices for each node. Each node has its own sender,
// since a request that waits for a person keeps that node locked.
type noticeQueue struct {
	mu      sync.Mutex
	pending map[*node]map[string]notice
}

func (s *server) notify(n *node, next notice) {
	q := &s.notices
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.pending == nil {
		q.pending = map[*node]map[string]notice{}
	}
	if q.pending[n] == nil {
		q.pending[n] = map[string]notice{}
		go func() {
			for next, ok := q.take(n); ok; next, ok = q.take(n) {
				s.send(n, next)
			}
		}()
	}
	q.pending[n][next.name] = next
}

func (q *noticeQueue) take(n *node) (notice, bool) {
	q.mu.Lock()
	defer q.mu.Unlock()
	for name, next := range q.pending[n] {
		delete(q.pending[n], name)
		return next, true
	}
	delete(q.pending, n)
	return notice{}, false
}

func (q *noticeQueue) waiting() []*node {
	q.mu.Lock()
	defer q.mu.Unlock()
	return slices.Collect(maps.Keys(q.pending))
}

// wait reports whether the nodes' notices were all sent within limit.
func (q *noticeQueue) wait(nodes []*node, limit time.Duration) bool {
	for end := time.Now().Add(limit); ; time.Sleep(100 * time.Microsecond) {
		q.mu.Lock()
		nodes = slices.DeleteFunc(nodes, func(n *node) bool { return q.pending[n] == nil })
		q.mu.Unlock()
		if len(nodes) == 0 || time.Now().After(end) {
			return len(nodes) == 0
		}
	}
}

func (s *server) send(n *node, next notice) {
	// A thread that waits for the kernel's lock cannot be killed, and would keep
	// a dead supervisor's connection open for the very request that holds it.
	for pause := 100 * time.Microsecond; (n.held() || next.removed.held()) && !s.closed(); pause = min(2*pause, 10*time.Millisecond) {
		time.Sleep(pause)
	}
	switch {
	case s.closed():
		return
	case next.name == "":
		s.sendPages(n)
	case next.removed != nil && next.removed.dir == nil:
		// This one also tells those who watch the file itself.
		s.kernel.Deleted(n.id, next.removed.id, next.name)
	case next.force || !s.hasFolder(n, next.name):
		s.kernel.InvalidateName(n.id, next.name)
	}
	if next.touch != "" {
		s.touch(next.touch)
	}
}

// hasFolder reports whether the kernel has found a folder at the name since the
// notice was queued. Invalidating that would break getcwd in it.
func (s *server) hasFolder(dir *node, name string) bool {
	n := s.child(dir, name)
	return n != nil && n.dir != nil
}

// sendPages tries again while the kernel does not know a node that is in the
// table: the answer that introduces it, with the old state, is still on its way.
func (s *server) sendPages(n *node) {
	for pause := time.Millisecond; s.kernel.InvalidateNode(n.id, 0, 0) && pause < time.Second; pause *= 2 {
		s.mu.Lock()
		forgotten := n.lookups == 0
		s.mu.Unlock()
		if forgotten {
			return
		}
		time.Sleep(pause)
	}
}
