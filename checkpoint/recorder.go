package checkpoint

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"sync"
	"time"

	"belay/checkpoint/journal"
	"belay/checkpoint/objects"
	"belay/checkpoint/tree"
)

const (
	// A file is sealed once the workspace has been quiet for sealQuiet, or the
	// file itself for sealAnyway.
	sealQuiet  = 20 * time.Millisecond
	sealAnyway = 2 * time.Second
	// While changes go on, the files are looked through only every sealBusy.
	sealBusy = 250 * time.Millisecond
	// sealTurn is how long sealing keeps the lock before it lets a change have it.
	sealTurn = 500 * time.Microsecond
	// flushEvery bounds what a power cut can cost.
	flushEvery = time.Second
	// rejoinEvery bounds how often a run answers another's mark with one of its own.
	rejoinEvery = 5 * time.Second
	// digestGrace is how long the end of a run waits for large files to be packed.
	digestGrace = 2 * time.Second
)

// Recorder writes one run's changes to the timeline. It is safe for concurrent use.
type Recorder struct {
	store *Store
	run   string
	first uint64
	lease *os.File

	changed, loosened chan struct{}
	stopSweep         context.CancelFunc
	stopDigest        context.CancelFunc
	background        sync.WaitGroup

	// The store's lock guards the rest.
	step                       Step
	closed                     bool
	lastChange, beat, rejoined time.Time
	swept                      time.Time
	scanned                    map[string]journal.Record
}

// Record starts a run with its first mark. A Store has one Recorder at a time.
func (s *Store) Record(run, label string) (*Recorder, error) {
	r := &Recorder{store: s, run: run, changed: make(chan struct{}, 1), loosened: make(chan struct{}, 1)}
	err := s.locked(func() (err error) {
		if err = s.sealAll(); err != nil {
			return err
		}
		if r.lease, err = s.takeLease(run); err != nil {
			return err
		}
		clear(s.left)
		if err = r.mark(KindRun, label); err != nil {
			return errors.Join(err, r.lease.Close())
		}
		r.first = s.current.ID
		return nil
	})
	if err != nil {
		return nil, fmt.Errorf("start recording changes: %w", withRoomHint(err))
	}
	var sweeping, digesting context.Context
	sweeping, r.stopSweep = context.WithCancel(context.Background())
	digesting, r.stopDigest = context.WithCancel(context.Background())
	r.background.Go(func() { r.sweep(sweeping) })
	r.background.Go(func() {
		for wake(r.loosened); sweeping.Err() == nil || len(r.loosened) > 0; {
			select {
			case <-r.loosened:
				_ = s.digest(digesting)
			case <-sweeping.Done():
			}
		}
	})
	return r, nil
}

func wake(c chan<- struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}

// First is the mark at the run's start.
func (r *Recorder) First() uint64 { return r.first }

func (r *Recorder) mark(kind Kind, label string) error {
	r.store.forgetLinks()
	return r.store.mark(journal.Mark{Kind: string(kind), Label: label, Run: r.run, Ran: true}, nil)
}

// Mark makes a mark now, whether or not a change follows.
func (r *Recorder) Mark(kind Kind, label string) (id uint64, err error) {
	err = r.store.locked(func() error {
		err := r.mark(kind, label)
		id = r.store.head.last
		return err
	})
	return id, err
}

// enter makes the mark that a change needs, if it needs one.
func (r *Recorder) enter(step Step, now time.Time) error {
	if r.closed {
		return errors.New("the run has ended")
	}
	current := r.store.current
	switch {
	case step.ID > r.step.ID, current == nil:
	case current.Run == r.run && current.ID == r.store.head.last:
		return nil
	case current.Run != "" && current.ID == r.store.head.last && now.Sub(r.rejoined) < rejoinEvery:
		return nil
	default:
		r.rejoined = now
	}
	kind := KindStep
	if step.Trigger {
		kind = KindTrigger
	}
	if err := r.mark(kind, step.Label); err != nil {
		return err
	}
	r.step.ID = max(r.step.ID, step.ID)
	return nil
}

func (r *Recorder) heartbeat() time.Time {
	now := time.Now()
	if now.Sub(r.beat) >= beatEvery {
		r.beat = now
		_ = os.Chtimes(r.lease.Name(), now, now)
	}
	return now
}

// Created reports whether this run made what is at an absolute path, and
// nobody else has changed it since. A file that it only moved there does not count.
func (r *Recorder) Created(abs string) bool {
	s := r.store
	p, ok := s.tree.Name(abs)
	s.mu.Lock()
	t := s.left[p]
	var left tree.State
	if ok = ok && t != nil && t.made; ok {
		left = t.state
	}
	s.mu.Unlock()
	if !ok {
		return false
	}
	now, err := s.tree.Glance(p)
	return err == nil && now.Exists() && asLeft(left, now, false)
}

// Seal keeps what the run has left in each file that it changed, without
// waiting for the workspace to fall quiet.
func (r *Recorder) Seal() error { return r.store.locked(r.store.sealAll) }

// sweep seals and flushes in the background, and sleeps while nothing changes.
func (r *Recorder) sweep(ctx context.Context) {
	for {
		select {
		case <-r.changed:
		case <-ctx.Done():
			return
		}
		flushed := time.Now()
		for busy := true; busy; {
			select {
			case <-time.After(sealQuiet):
			case <-ctx.Done():
				return
			}
			var unsynced []uint64
			busy = r.sealDue(ctx)
			r.store.mu.Lock()
			if time.Since(flushed) >= flushEvery {
				unsynced, flushed = r.store.takeUnsynced(), time.Now()
			}
			busy = busy || len(r.store.unsynced) > 0
			r.store.mu.Unlock()
			_ = r.store.flush(unsynced)
		}
	}
}

// sealDue seals the files that have settled, and reports whether any are left.
func (r *Recorder) sealDue(ctx context.Context) (waiting bool) {
	s := r.store
	var due []string
	s.mu.Lock()
	now := time.Now()
	quiet := now.Sub(r.lastChange) >= sealQuiet
	if !quiet && now.Sub(r.swept) < sealBusy {
		s.mu.Unlock()
		return true
	}
	r.swept = now
	for p, t := range s.open {
		// A log that grows all day is sealed ever more rarely, not once a line.
		wait := sealQuiet << min(2*t.reopened, 12)
		if !quiet {
			wait = max(wait, sealAnyway)
		}
		if !t.foreign && now.Sub(t.changed) >= wait {
			due = append(due, p)
		}
		waiting = waiting || !t.foreign
	}
	s.mu.Unlock()
	// Files that were written together lie together, on the disk and in the kernel's caches.
	slices.Sort(due)
	sealSome := func() error {
		for start := time.Now(); len(due) > 0 && time.Since(start) < sealTurn; due = due[1:] {
			if t := s.open[due[0]]; t == nil || t.foreign || t.changed.After(now) {
				continue
			}
			if err := s.seal(due[0], 0); err != nil {
				return err
			}
		}
		return nil
	}
	for len(due) > 0 {
		if ctx.Err() != nil || s.locked(sealSome) != nil {
			return false // the next change, or the next mark, tries again
		}
	}
	return waiting
}

// Close seals the run's last step, puts it on the disk and applies retention.
func (r *Recorder) Close() error {
	s := r.store
	r.stopSweep()
	grace := time.AfterFunc(digestGrace, r.stopDigest)
	r.background.Wait()
	grace.Stop()
	r.stopDigest()
	err := s.locked(func() error {
		if r.closed {
			return nil
		}
		r.closed = true
		if err := s.sumUp(); err != nil {
			return err
		}
		return errors.Join(s.flush(s.takeUnsynced()), s.tidyIfDue(), s.writeHead(), os.Remove(r.lease.Name()))
	})
	_ = r.lease.Close()
	return withRoomHint(err)
}

// digest packs the large files that were moved or cloned into the store.
func (s *Store) digest(ctx context.Context) error {
	if len(s.objects.Loose()) == 0 {
		return nil
	}
	var settled []objects.Hash
	err := s.locked(func() error {
		for _, id := range s.objects.Loose() {
			if s.objects.Settle(id) {
				settled = append(settled, id)
			}
		}
		return nil
	})
	for _, id := range settled {
		if failed := s.objects.Digest(ctx, id, s.locked); !errors.Is(failed, os.ErrNotExist) {
			err = errors.Join(err, failed)
		}
	}
	return err
}
