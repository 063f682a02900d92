package audit

import (
	"errors"
	"fmt"
	"os"
	"sync"
	"time"

	"belay/supervisor/event"
)

// maxHeld bounds the events that wait in memory for a log that cannot be written.
const maxHeld = 1000

// Writer is one run's chain. It is safe for concurrent use.
type Writer struct {
	log       *Log
	name, run string
	workspace string

	mu    sync.Mutex
	chain *chain
	flood flood
	// timer runs while events wait: folded ones for their count, held ones for another try.
	timer *time.Timer
	held  []event.Event
	// lost counts the events beyond maxHeld.
	lost   uint64
	closed bool
}

// Begin starts a run's chain and enters it in the index.
func (l *Log) Begin(workspace, run string) (*Writer, error) {
	w := &Writer{log: l, name: runName(workspace, run), run: run, workspace: workspace}
	c, err := l.openChain(w.name, os.O_EXCL)
	if err != nil {
		return nil, l.explain(err)
	}
	w.chain, c.head = c, head{First: 1}
	if err = l.explain(errors.Join(liveLock.try(c.headFile.File, exclusive), c.headFile.write(c.head), c.openFile())); err == nil {
		err = l.note(w.entry(event.Event{Op: opOpen}))
	}
	if err != nil {
		_, _, _ = c.close(), os.Remove(c.path), os.Remove(headPath(c.path)) // they hold no record
		return nil, err
	}
	return w, nil
}

func (w *Writer) entry(e event.Event) event.Event {
	e.Kind, e.Target, e.Run, e.Dir = kindAudit, w.name, w.run, w.workspace
	return e
}

// Path is the file that the run writes to.
func (w *Writer) Path() string { return w.chain.path }

// Try records an event, or fails and forgets it. It is for an act that has not
// been let through yet, and can still be refused.
func (w *Writer) Try(e event.Event) error {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.try(e)
}

// Append records an event. If it fails, the event is held until the log can be written again.
func (w *Writer) Append(e event.Event) error {
	w.mu.Lock()
	defer w.mu.Unlock()
	err := w.try(e)
	if err != nil && !w.closed {
		w.hold(e)
		_ = w.notePending() // a head needs no new room, so this may work where a record did not
	}
	return err
}

func (w *Writer) try(e event.Event) error {
	if w.closed {
		return os.ErrClosed
	}
	if err := w.catchUp(); err != nil {
		return err
	}
	if !w.flood.fold(e) {
		return w.write(e)
	}
	w.wake()
	return errors.Join(w.chain.checkFile(), w.notePending())
}

func (w *Writer) hold(e event.Event) {
	if len(w.held) < maxHeld {
		w.held = append(w.held, e)
	} else {
		w.lost += e.Times()
	}
	w.wake()
}

func (w *Writer) pending() uint64 {
	count := w.flood.folded + w.lost
	for _, e := range w.held {
		count += e.Times()
	}
	return count
}

// notePending has the head count what waits in memory, so that not even a kill drops it in silence.
func (w *Writer) notePending() error {
	w.chain.head.Pending = w.pending()
	return w.chain.headFile.write(w.chain.head)
}

// catchUp writes what was held.
func (w *Writer) catchUp() error {
	if len(w.held) == 0 && w.lost == 0 {
		return nil
	}
	for ; len(w.held) > 0; w.held = w.held[1:] {
		if err := w.write(w.held[0]); err != nil {
			return err
		}
	}
	if w.lost > 0 {
		if err := w.write(event.Event{
			Version: event.Version, Time: w.log.now(), Run: w.run, Kind: event.KindRun, Op: "lost", Decision: "audit",
			Target: fmt.Sprintf("%d events were lost while the audit log could not be written", w.lost),
		}); err != nil {
			return err
		}
	}
	w.lost = 0
	return w.notePending()
}

func (w *Writer) write(e event.Event) error {
	c := w.chain
	if c.head.Size >= int64(w.log.limits.RotateSize) {
		if err := c.checkFile(); err != nil {
			return err
		}
		release, err := filesLock.take(c.headFile.File, exclusive)
		if err != nil {
			return err
		}
		err = c.rotate()
		if release(); err != nil {
			return err
		}
	}
	return c.append(e)
}

func (w *Writer) wake() {
	if w.timer != nil {
		return
	}
	w.timer = time.AfterFunc(foldWindow, func() {
		w.mu.Lock()
		defer w.mu.Unlock()
		if w.timer = nil; !w.closed && w.flush() != nil {
			w.wake()
		}
	})
}

// flush writes all that waits.
func (w *Writer) flush() error {
	err := w.catchUp()
	for _, e := range w.flood.counts() {
		if err == nil {
			err = w.write(e)
		}
		if err != nil {
			w.hold(e)
		}
	}
	return errors.Join(err, w.notePending())
}

// Close ends the chain, has the index say how long it is, and lets old runs expire.
func (w *Writer) Close() error {
	w.mu.Lock()
	defer w.mu.Unlock()
	err := w.flush()
	if err != nil {
		err = fmt.Errorf("the audit log lacks %d of the run's events: %w", w.pending(), err)
	}
	if w.closed = true; w.timer != nil {
		w.timer.Stop()
	}
	noted := w.log.withIndex(func(index *chain) error {
		if err := w.log.appendTo(index, w.entry(event.Event{Op: opClose, Count: w.chain.head.Records})); err != nil {
			return err
		}
		return w.log.sweepIfDue(index)
	})
	return errors.Join(err, noted, w.chain.close())
}
