package workfs

import (
	"time"

	"golang.org/x/sys/unix"
)

// prune has the kernel forget some of what nobody uses. Left alone it does so
// only when memory runs short, and the table would grow with the tree.
func (s *server) prune() {
	if !s.pruning.TryLock() {
		return
	}
	go func() {
		defer s.pruning.Unlock()
		var clock uint64
		// A folder can go only in the round after what is in it.
		for pause := 5 * time.Millisecond; pause < 10*time.Second && !s.closed(); pause *= 2 {
			idle, missing := s.idleNodes(), s.surplusAbsent()
			if len(idle)+len(missing) == 0 {
				return
			}
			for _, key := range missing {
				s.notify(key.dir, notice{name: key.name})
			}
			s.evict(idle)
			// While the table is in use, rounds must keep up with it.
			if s.usedSince(&clock) {
				pause = min(pause, 20*time.Millisecond)
			}
			time.Sleep(pause)
		}
	}()
}

// usedSince reports whether the table has been used since clock, and sets clock to now.
func (t *tree) usedSince(clock *uint64) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	used := t.clock != *clock
	*clock = t.clock
	return used
}

// surplusAbsent takes half of the missing names off a full list.
func (s *server) surplusAbsent() []nameIn {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.absent <= s.limits.absent {
		return nil
	}
	var surplus []nameIn
	for _, n := range s.nodes {
		if n.dir == nil {
			continue
		}
		for name := range n.dir.absent {
			if s.absent <= s.limits.absent/2 {
				return surplus
			}
			s.present(n, name)
			surplus = append(surplus, nameIn{n, name})
		}
	}
	return surplus
}

// idleNodes picks, at random, enough leaves to bring a full table well under its limit.
func (s *server) idleNodes() []*node {
	s.mu.Lock()
	defer s.mu.Unlock()
	var idle []*node
	for _, n := range s.nodes {
		if len(s.nodes) <= s.limits.nodes || len(s.nodes)-len(idle) <= s.limits.nodes*7/8 {
			break
		}
		if !n.gone && len(n.handles) == 0 && (n.dir == nil || len(n.dir.children) == 0) {
			idle = append(idle, n)
		}
	}
	return idle
}

// evict prunes where the kernel can, which spares what is in use. An older one
// has only invalidation, which would break getcwd in a folder.
func (s *server) evict(idle []*node) {
	prunes := s.limits.prunes && s.kernel.Prunes()
	var ids []uint64
	for _, n := range idle {
		switch {
		case s.bounds.pinned[s.locate(n).path]:
		case n.dir != nil:
			// Its missing names keep a folder alive.
			s.evictChildren(n)
			ids = append(ids, n.id)
		case prunes:
			ids = append(ids, n.id)
		case n.kind == unix.S_IFREG || n.kind == unix.S_IFLNK:
			s.mu.Lock()
			dir, name := n.parent, n.name
			s.mu.Unlock()
			s.notify(dir, notice{name: name})
		}
	}
	if prunes {
		s.kernel.Prune(ids)
	}
}
