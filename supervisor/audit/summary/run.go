// Package summary sums up past runs from their events. Start with Read, and Write for a pull request.
package summary

import (
	"strconv"
	"strings"
	"time"

	"belay/approval"
	"belay/policy"
	"belay/supervisor/audit"
	"belay/supervisor/event"
)

// The states of a run.
const (
	Running = "running"
	Exited  = "exited"
	// Unfinished is a run that failed to start, or whose belay was killed.
	Unfinished = "unfinished"
)

// Run is a run in brief.
type Run struct {
	ID        string    `json:"id"`
	Workspace string    `json:"workspace"`
	Command   string    `json:"command"`
	Started   time.Time `json:"started"`
	// Seconds is the time from the first event to the latest.
	Seconds float64 `json:"seconds"`
	State   string  `json:"state"`
	// Status is set once the run has exited.
	Status   *int   `json:"status,omitempty"`
	Events   uint64 `json:"events"`
	Denied   uint64 `json:"denied"`
	Approved uint64 `json:"approved"`
	Path     string `json:"path"`
}

// Read sums up the run with this log. With an error, it covers what came before.
func Read(path string) (Run, error) {
	r := Run{ID: audit.RunID(path), Path: path, State: Unfinished}
	if audit.Live(path) {
		r.State = Running
	}
	for e, err := range audit.Events(path) {
		if err != nil {
			return r, err
		}
		r.add(e)
	}
	return r, nil
}

func (r *Run) add(e event.Event) {
	if r.Events == 0 {
		r.Started = e.Time
	}
	r.Events += e.Times()
	r.Seconds = max(r.Seconds, e.Time.Sub(r.Started).Seconds())
	switch {
	case e.Kind == event.KindRun && e.Op == "start":
		r.Workspace, r.Command = e.Dir, e.Target
	case e.Kind == event.KindRun && e.Op == "exit":
		if status, err := strconv.Atoi(strings.TrimPrefix(e.Target, "status ")); err == nil {
			r.State, r.Status = Exited, &status
		}
	case isDenial(e):
		r.Denied += e.Times()
	case isApproval(e):
		r.Approved += e.Times()
	}
}

// isDenial leaves out the probes that every run of an agent makes.
func isDenial(e event.Event) bool { return e.Decision == policy.Deny && !e.IsNotice() && !e.Quiet }

func isApproval(e event.Event) bool { return e.Approval == string(approval.Approved) }

// Outcome is the state, or the exit status.
func (r Run) Outcome() string {
	if r.Status != nil {
		return "exit " + strconv.Itoa(*r.Status)
	}
	return r.State
}

// Took is the run's length, as exact as is of use.
func (r Run) Took() time.Duration {
	if r.Seconds < 1 {
		return time.Duration(r.Seconds*1000) * time.Millisecond
	}
	return time.Duration(r.Seconds) * time.Second
}
