package workfs

import (
	"maps"
	"sync"
	"time"

	"golang.org/x/sys/unix"
)

const (
	// maxTouches bounds the queue. A watcher that is told of that many changes
	// has enough reason to look at everything.
	maxTouches = 4096
	// touchLife is how long a touch may take to arrive.
	touchLife = 5 * time.Second
)

// touchQueue holds the paths whose change outside is yet to be raised inside,
// where an invalidation raises no inotify event.
type touchQueue struct {
	mu      sync.Mutex
	order   []string
	queued  map[string]bool
	running bool
	sent    map[string]sentTouch
	swept   time.Time
}

// sentTouch is a touch that has been asked for and has not arrived.
type sentTouch struct {
	at time.Time
	// mtime is the oldest that the toucher can have read.
	mtime int64
}

func (s *server) touch(path string) {
	q := &s.touches
	q.mu.Lock()
	defer q.mu.Unlock()
	if s.Touch == nil || q.queued[path] || len(q.order) >= maxTouches || s.bounds.passedThrough(path) {
		return
	}
	if q.queued == nil {
		q.queued, q.sent = map[string]bool{}, map[string]sentTouch{}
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
			s.touches.note(path, st.Mtim.Nano())
			s.Touch(path)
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

func (q *touchQueue) note(path string, mtime int64) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if time.Since(q.swept) > touchLife {
		q.swept = time.Now()
		maps.DeleteFunc(q.sent, func(_ string, t sentTouch) bool { return time.Since(t.at) >= touchLife })
	}
	if len(q.sent) >= maxTouches {
		maps.DeleteFunc(q.sent, func(_ string, t sentTouch) bool { return time.Since(t.at) > touchLife/10 })
	}
	if earlier, ok := q.sent[path]; ok && time.Since(earlier.at) < touchLife {
		mtime = min(mtime, earlier.mtime)
	}
	q.sent[path] = sentTouch{time.Now(), mtime}
}

// explains reports whether a setattr is a touch that another save has overtaken.
// Obeying it would set the user's file back in time.
func (q *touchQueue) explains(path string, want meta, st *unix.Stat_t) bool {
	if want.chmod || want.times[0] != omitted || want.times[1].Nsec == unix.UTIME_NOW {
		return false
	}
	q.mu.Lock()
	defer q.mu.Unlock()
	t, ok := q.sent[path]
	mtime := want.times[1].Nano()
	return ok && time.Since(t.at) < touchLife && t.mtime <= mtime && mtime <= st.Mtim.Nano()
}
