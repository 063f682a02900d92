package supervisor

import (
	"errors"
	"fmt"
	"sync"
	"time"

	"belay/policy"
	"belay/supervisor/audit"
	"belay/supervisor/event"
)

// unloggedRule names the denial of an act that the audit log could not take.
const unloggedRule = "audit-log"

// journal takes each event to the feed, the audit log and the events file, in one order.
type journal struct {
	mu    sync.Mutex
	feed  event.Feed
	seq   uint64
	audit *audit.Writer
	plain *event.Log
	// These are set while the user knows of a failure.
	auditFailed, plainFailed bool
}

func (r *Run) openLogs() (err error) {
	j := &r.journal
	r.onClose(j.close)
	if path := r.options.EventsFile; path != "" {
		if j.plain, err = event.OpenLog(path); err != nil {
			return fmt.Errorf("open the events file: %w", err)
		}
	}
	log, err := audit.Open(r.place)
	if err == nil {
		j.audit, err = log.Begin(r.place.Workspace, r.info.ID)
	}
	return err
}

func (j *journal) close() (err error) {
	j.mu.Lock()
	defer j.mu.Unlock()
	if j.audit != nil {
		err = j.audit.Close()
	}
	if j.plain != nil {
		err = errors.Join(err, j.plain.Close())
	}
	j.audit, j.plain = nil, nil
	return err
}

// Events is the run's feed.
func (r *Run) Events() *event.Feed { return &r.journal.feed }

// Emit records an event, and fills in its time, its run and its process.
func (r *Run) Emit(e event.Event) { _ = r.emit(e, false) }

// commit records a verdict before it takes effect. What cannot be recorded is denied.
func (r *Run) commit(verdict policy.Verdict, e event.Event) (policy.Verdict, event.Event) {
	if err := r.emit(e, verdict.Permits()); err != nil {
		verdict = policy.Verdict{
			Decision: policy.Deny, Fixed: true, Rule: unloggedRule, Reason: "the audit log cannot be written",
			Detail: err.Error(), Instead: "the user must make room on the disk, or restart belay",
		}
		e.Decision, e.Fixed, e.Quiet, e.Rule, e.Source = verdict.Decision, true, false, verdict.Rule, ""
		e.Reason, e.Detail, e.Instead = verdict.Reason, verdict.Detail, verdict.Instead
		r.Emit(e)
	}
	return verdict, e
}

// emit fails only for an event that can still be refused, which then goes nowhere.
func (r *Run) emit(e event.Event, refusable bool) error {
	e.Version, e.Time, e.Run = event.Version, time.Now(), r.info.ID
	r.sign(&e)
	if e.Decision == "" {
		e.Decision = policy.Audit
	}
	if e.PID != 0 {
		r.procs.with(e.PID, func(p *process) { e.PID, e.Process, e.Chain = p.pid, p.name(), p.chain() })
	}
	if e.Kind == policy.KindFile && e.Op == policy.OpRead && e.Decision == policy.Deny {
		r.withholdFile(e.Target)
	}
	news, err := r.root().journal.add(e.Masked(), refusable)
	for _, text := range news {
		r.notice(event.KindRun, "log", text)
	}
	return err
}

// add returns what the user should be told of the logs themselves.
func (j *journal) add(e event.Event, refusable bool) (news []string, err error) {
	j.mu.Lock()
	defer j.mu.Unlock()
	e.Seq = j.seq + 1
	if j.audit != nil {
		write := j.audit.Append
		if refusable {
			write = j.audit.Try
		}
		if err = write(e); err != nil && !j.auditFailed {
			news = append(news, "guarded actions stop until the audit log can be written: "+err.Error())
		}
		if j.auditFailed = err != nil; j.auditFailed && refusable {
			return news, err
		}
	}
	if j.plain != nil {
		if err := j.plain.Append(e); err != nil && !j.plainFailed {
			j.plainFailed, news = true, append(news, "the events file is no longer being written: "+err.Error())
		}
	}
	e.Body = ""
	j.seq = j.feed.Add(e).Seq
	return news, nil
}

// notice tells the user something that is no verdict.
func (r *Run) notice(kind policy.Kind, op policy.Op, text string) {
	r.Emit(event.Event{Kind: kind, Op: op, Target: text})
}
