package workfs

import (
	"sync"
	"sync/atomic"

	"golang.org/x/sys/unix"
)

// maxTouches bounds the queue. A watcher that is told of that many changes
// has enough reason to look at everything.
const maxTouches = 4096

// touchQueue holds the paths whose change outside is yet to be raised inside,
// where an invalidation raises no inotify event.
type touchQueue struct {
	mu      sync.Mutex
	order   []string
	queued  map[string]bool
	running bool
	// underWay is set while a touch is being made.
	underWay atomic.Bool
}

func (s *server) touch(path string) {
	q := &s.touches
	q.mu.Lock()
	defer q.mu.Unlock()
	if s.Touch == nil || q.queued[path] || len(q.order) >= maxTouches || s.bounds.passedThrough(path) {
		return
	}
	if q.queued == nil {
		q.queued = map[string]bool{}
	}
	q.order, q.queued[path] = append(q.order, path), true
	if !q.running {
		q.running = true
		go s.sendTouches()
	}
}

func (s *server) sendTouches() {
	for path, ok := s.touches.take(); ok; path, ok = s.touches.take() {
		var st unix.Stat_t
		if s.settled(func() error { return s.host.stat(path, &st) }) == nil {
			s.touches.underWay.Store(true)
			s.Touch(path)
			s.touches.underWay.Store(false)
		}
	}
}

func (q *touchQueue) take() (string, bool) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.running = len(q.order) > 0; !q.running {
		return "", false
	}
	path := q.order[0]
	q.order = q.order[1:]
	delete(q.queued, path)
	return path, true
}

// isTouch reports whether a setattr is belay's own. If a change outside has
// overtaken it, to obey would give the user's file its earlier time again.
func (s *server) isTouch(c *call, want meta) bool {
	return !want.chmod && want.times[0] == omitted && s.touches.underWay.Load() && s.Toucher(int(c.Pid))
}
