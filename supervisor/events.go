package supervisor

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"sync"
	"time"

	"belay/policy"
	"belay/supervisor/event"
)

// journal takes each event to the feed and the logs, in one order.
type journal struct {
	mu   sync.Mutex
	feed event.Feed
	logs []*event.Log
	// failed is set once a log could not be written and the user was told.
	failed bool
}

func (r *Run) openLogs() error {
	path := event.LogPath(r.place.Project(r.place.Workspace), r.info.ID)
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return fmt.Errorf("make belay's state folder: %w\nhint: set XDG_STATE_HOME to a folder that you can write", err)
	}
	for _, path := range []string{r.options.EventsFile, path} {
		if path == "" {
			continue
		}
		log, err := event.OpenLog(path)
		if err != nil {
			return fmt.Errorf("open the events file: %w", err)
		}
		r.journal.logs = append(r.journal.logs, log)
	}
	r.onClose(r.journal.close)
	return nil
}

func (j *journal) close() (err error) {
	j.mu.Lock()
	defer j.mu.Unlock()
	for _, log := range j.logs {
		err = errors.Join(err, log.Close())
	}
	j.logs = nil
	return err
}

// Events is the run's feed.
func (r *Run) Events() *event.Feed { return &r.journal.feed }

// Emit records an event, and fills in its time, its run and its process.
func (r *Run) Emit(e event.Event) {
	e.Version, e.Time, e.Run = event.Version, time.Now(), r.info.ID
	if e.Decision == "" {
		e.Decision = policy.Audit
	}
	if e.PID != 0 {
		r.procs.with(e.PID, func(p *process) { e.PID, e.Process, e.Chain = p.pid, p.name(), p.chain() })
	}
	if e.Kind == policy.KindFile && e.Op == policy.OpRead && e.Decision == policy.Deny {
		r.withholdFile(e.Target)
	}
	if err := r.journal.add(e.Masked()); err != nil {
		r.notice(event.KindRun, "log", "events are no longer being saved: "+err.Error())
	}
}

// add returns an error only the first time that a log fails.
func (j *journal) add(e event.Event) (first error) {
	j.mu.Lock()
	defer j.mu.Unlock()
	body := e.Body
	e.Body = ""
	e = j.feed.Add(e)
	e.Body = body
	for _, log := range j.logs {
		if err := log.Append(e); err != nil && !j.failed {
			j.failed, first = true, err
		}
	}
	return first
}

// notice tells the user something that is no verdict.
func (r *Run) notice(kind policy.Kind, op policy.Op, text string) {
	r.Emit(event.Event{Kind: kind, Op: op, Target: text})
}
