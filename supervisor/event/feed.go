package event

import "sync"

// FeedSize is how many of the latest events a Feed keeps.
const FeedSize = 10_000

// Feed holds a run's latest events for readers that go at their own pace, so a
// slow screen never holds up a verdict. The zero value is ready.
type Feed struct {
	mu      sync.Mutex
	ring    []Event
	last    uint64
	changed chan struct{}
}

// Add numbers the event, keeps it and returns it.
func (f *Feed) Add(e Event) Event {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.last++
	e.Seq = f.last
	if len(f.ring) < FeedSize {
		f.ring = append(f.ring, e)
	} else {
		f.ring[(e.Seq-1)%FeedSize] = e
	}
	if f.changed != nil {
		close(f.changed)
		f.changed = nil
	}
	return e
}

// Last is the number of the latest event.
func (f *Feed) Last() uint64 {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.last
}

// Since returns the kept events numbered above seq, and a channel that closes
// when there are more. A gap in the numbers shows that a reader fell behind.
func (f *Feed) Since(seq uint64) ([]Event, <-chan struct{}) {
	f.mu.Lock()
	defer f.mu.Unlock()
	var events []Event
	for i := max(seq, f.last-uint64(len(f.ring))); i < f.last; i++ {
		events = append(events, f.ring[i%FeedSize])
	}
	if f.changed == nil {
		f.changed = make(chan struct{})
	}
	return events, f.changed
}
