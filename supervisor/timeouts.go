package supervisor

import (
	"fmt"
	"time"

	"golang.org/x/sys/unix"

	"belay/supervisor/event"
	"belay/supervisor/sandbox"
)

// clock is the time that a command or a run has had, less that spent waiting
// for a person. It belongs to the process table's lock.
type clock struct {
	spent   time.Duration
	stopped int
	expired bool
}

// stopClock stops a job's clock, or with nil every clock, until restart is called.
func (r *Run) stopClock(j *job) (restart func()) {
	c := &r.clock
	if j != nil {
		c = &j.clock
	}
	add := func(n int) {
		r.procs.mu.Lock()
		defer r.procs.mu.Unlock()
		c.stopped += n
	}
	add(1)
	return func() { add(-1) }
}

// advance reports whether the clock has just run out.
func (c *clock) advance(elapsed, limit time.Duration) bool {
	if c.stopped == 0 {
		c.spent += elapsed
	}
	ends := limit > 0 && c.spent > limit && !c.expired
	c.expired = c.expired || ends
	return ends
}

func (r *Run) checkTimeouts(processes []sandbox.Status, elapsed time.Duration) {
	limits := r.limiter.Limits
	var overdue []string
	var doomed []int
	r.procs.mu.Lock()
	runEnds := r.clock.advance(elapsed, limits.RunTimeout)
	seen := map[*job]bool{}
	for _, status := range processes {
		p := r.procs.find(status.PID)
		// What an agent starts with no shell, such as an MCP server, is meant to last.
		if p == nil || p.job == nil || (r.info.Agent != "" || r.hasEditor()) && !p.job.written || r.clock.stopped > 0 {
			continue
		}
		if !seen[p.job] && p.job.clock.advance(elapsed, limits.CommandTimeout) {
			overdue = append(overdue, p.job.Label)
		}
		seen[p.job] = true
		if p.job.clock.expired {
			doomed = append(doomed, p.pid)
		}
	}
	r.procs.mu.Unlock()

	for _, label := range overdue {
		text := fmt.Sprintf("`%s` was killed at the command time-out of %v", label, limits.CommandTimeout)
		r.limitHit("command-timeout", text)
		r.box.Tell(doomed[0], "belay: "+event.Printable(text)+"\n")
	}
	for _, pid := range doomed {
		_ = r.box.Signal(pid, unix.SIGKILL) // It may have ended by itself.
	}
	if runEnds {
		r.limitHit("run-timeout", fmt.Sprintf("the run reached its time-out of %v", limits.RunTimeout))
		r.End()
	}
}
