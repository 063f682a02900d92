package supervisor

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"math"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"
	"time"

	"github.com/fsnotify/fsnotify"

	"belay/checkpoint"
	"belay/supervisor/event"
)

// scanQuiet is how long the workspace must be still before its changes are recorded.
const scanQuiet = 200 * time.Millisecond

// scanner feeds the timeline where there is no FUSE. It scans before each of
// the agent's commands, and whenever a watch has reported a change.
type scanner struct {
	mu sync.Mutex
	// current is the process whose step the next changes belong to, if it still runs.
	current int
	step    *step
	failed  bool
	// stirred is set while there may be a change that no scan has seen, and blind
	// if the watches cannot be relied on to set it.
	stirred, blind atomic.Bool
	// barrier is a watched folder. Once an event from it has passed, so have all before it.
	barrier string
	passed  chan struct{}
}

// startScanning keeps the workspace as it is, before the agent starts.
func (r *Run) startScanning() error {
	if !r.tier.NoFUSE || r.policy.Load().Options().EmptyWorkspace {
		return nil
	}
	barrier, err := os.MkdirTemp(r.place.Project(r.info.Workspace), "scan-")
	if err != nil {
		return err
	}
	r.onClose(func() error { return os.Remove(barrier) })
	s := &scanner{barrier: barrier, passed: make(chan struct{}, 1)}
	r.scanner = s
	watcher, err := fsnotify.NewWatcher()
	if err == nil {
		r.onClose(watcher.Close)
		s.blind.Store(watcher.Add(s.barrier) != nil)
		s.watchTree(watcher, r.info.Workspace)
		r.watchers.Go(func() { r.followWatches(watcher) })
	} else {
		s.blind.Store(true)
	}
	return r.timeline.recorder.Scan(r.ctx, checkpoint.Step{})
}

func (s *scanner) watchTree(watcher *fsnotify.Watcher, top string) {
	err := filepath.WalkDir(top, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.IsDir() {
			return watcher.Add(path)
		}
		return nil
	})
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		s.blind.Store(true)
	}
}

func (r *Run) followWatches(watcher *fsnotify.Watcher) {
	s := r.scanner
	quiet := time.AfterFunc(math.MaxInt64, func() {
		if r.ctx.Err() == nil {
			_ = r.scan(nil)
		}
	})
	defer quiet.Stop()
	for {
		select {
		case <-r.ctx.Done():
			return
		case err := <-watcher.Errors:
			// Events have been lost.
			s.blind.Store(err != nil)
		case e := <-watcher.Events:
			if e.Name == s.barrier {
				select {
				case s.passed <- struct{}{}:
				default:
				}
				continue
			}
			if e.Has(fsnotify.Create) {
				s.watchTree(watcher, e.Name)
			}
			s.stirred.Store(true)
		}
		quiet.Reset(scanQuiet)
	}
}

// still reports whether the watches show that nothing has changed since the last call.
func (s *scanner) still(ended <-chan struct{}) bool {
	select {
	case <-s.passed:
	default:
	}
	if s.blind.Load() || os.Chmod(s.barrier, 0o700) != nil {
		return false
	}
	select {
	case <-s.passed:
		return !s.stirred.Swap(false)
	case <-ended:
	case <-time.After(time.Second):
	}
	return false
}

// scan records what has changed, under the step that was under way. Later
// changes then belong to next, if it is given. At the run's end it always looks:
// a write through mmap raises no event.
func (r *Run) scan(next *process) error {
	s := r.scanner
	if s == nil {
		return nil
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	under := cmp.Or(s.step, &step{checkpoint.Step{Label: "direct edits"}})
	if !r.box.Alive(s.current) {
		s.step = nil
	}
	still := r.ctx.Err() == nil && s.still(r.ctx.Done())
	r.procs.mu.Lock()
	if !still {
		r.steps.number(under)
	}
	recorded := under.Step
	if next != nil {
		s.current, s.step = next.job.owner.pid, cmp.Or(next.trigger, &next.job.step)
	}
	r.procs.mu.Unlock()
	if still {
		return nil
	}
	err := r.timeline.recorder.Scan(context.WithoutCancel(r.ctx), recorded)
	r.timeline.revision.Add(1)
	if err != nil && !s.failed {
		s.failed = true
		r.notice(event.KindCheckpoint, "store", "changes could not be recorded: "+err.Error())
	}
	return err
}
