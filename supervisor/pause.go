package supervisor

import (
	"slices"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"belay/supervisor/sandbox"
)

// stopPatience bounds the wait for one generation of processes to stop.
const stopPatience = 500 * time.Millisecond

// freezer stops and continues processes for those who need them still: the
// user, a rollback, a waiting prompt, the CPU limit.
type freezer struct {
	mu    sync.Mutex
	holds []*hold
	// stopped lists the processes that belay stopped, parents first.
	stopped []int
	// byUser releases the user's own pause.
	byUser func()
}

// hold keeps every process stopped but for those of one job.
type hold struct{ spare *job }

// hold stops the agent, sparing a job if one is given, until release is called.
func (r *Run) hold(spare *job) (release func()) {
	h := &hold{spare}
	r.freezer.mu.Lock()
	defer r.freezer.mu.Unlock()
	r.freezer.holds = append(r.freezer.holds, h)
	for r.stopGeneration() {
	}
	return sync.OnceFunc(func() {
		r.freezer.mu.Lock()
		defer r.freezer.mu.Unlock()
		r.freezer.holds = slices.DeleteFunc(r.freezer.holds, func(other *hold) bool { return other == h })
		// Children go first, so that no shell wakes to find its job stopped.
		for i, pid := range slices.Backward(r.freezer.stopped) {
			if !r.held(pid) {
				_ = r.box.Signal(pid, unix.SIGCONT) // It may have been killed meanwhile.
				r.freezer.stopped = slices.Delete(r.freezer.stopped, i, i+1)
			}
		}
	})
}

func (r *Run) held(pid int) bool {
	var own *job
	r.procs.with(pid, func(p *process) { own = p.job })
	return slices.ContainsFunc(r.freezer.holds, func(h *hold) bool { return h.spare == nil || h.spare != own })
}

// stopGeneration stops the running processes whose parents no longer run, so
// that no shell sees its job stop, and reports whether there were any.
func (r *Run) stopGeneration() bool {
	running := map[int]sandbox.Status{}
	for _, status := range r.box.Processes() {
		if status.State != 'T' && (status.State != 'Z' || status.Threads > 1) && !slices.Contains(r.freezer.stopped, status.PID) && r.held(status.PID) {
			running[status.PID] = status
		}
	}
	var generation []int
	for pid, status := range running {
		if _, waits := running[status.Parent]; !waits {
			_ = r.box.Signal(pid, unix.SIGSTOP)
			generation = append(generation, pid)
		}
	}
	r.freezer.stopped = append(r.freezer.stopped, generation...)
	deadline := time.Now().Add(stopPatience)
	for _, pid := range generation {
		// One that waits in the kernel, for a prompt perhaps, stops before it runs again.
		awaitEffect(deadline, func() bool {
			status, err := r.box.Status(pid)
			return err != nil || status.State != 'R' && status.State != 'S'
		})
	}
	return len(generation) > 0
}

// awaitEffect polls until a signal has had its effect, or the deadline has passed.
func awaitEffect(deadline time.Time, had func() bool) {
	for time.Now().Before(deadline) && !had() {
		time.Sleep(200 * time.Microsecond)
	}
}

// Pause stops every process of the run until Resume.
func (r *Run) Pause() error {
	release := r.hold(nil)
	restart := r.stopClock(nil)
	children := r.children()
	for _, child := range children {
		_ = child.Pause()
	}
	r.swapPause(func() {
		for _, child := range children {
			child.swapPause(nil)
		}
		restart()
		release()
	})
	return nil
}

// Resume ends a Pause.
func (r *Run) Resume() error {
	r.swapPause(nil)
	return nil
}

func (r *Run) swapPause(next func()) {
	r.freezer.mu.Lock()
	last := r.freezer.byUser
	r.freezer.byUser = next
	r.freezer.mu.Unlock()
	if last != nil {
		last()
	}
}

// Paused reports whether Pause is in force.
func (r *Run) Paused() bool {
	r.freezer.mu.Lock()
	defer r.freezer.mu.Unlock()
	return r.freezer.byUser != nil
}

// Suspended yields when the command has stopped itself, as on Ctrl+Z. Continue lets it go on.
func (r *Run) Suspended() <-chan struct{} { return r.suspended }

// Continue does for the command what a shell's fg does.
func (r *Run) Continue() { r.Signal(unix.SIGCONT) }

// watchStops passes on the command's stops but for those that belay caused.
func (r *Run) watchStops() {
	for {
		select {
		case <-r.ctx.Done():
			return
		case pid := <-r.box.Stopped():
			r.freezer.mu.Lock()
			status, err := r.box.Status(pid)
			own := err == nil && status.Stopped() && !slices.Contains(r.freezer.stopped, pid)
			r.freezer.mu.Unlock()
			if own {
				select {
				case r.suspended <- struct{}{}:
				default:
				}
			}
		}
	}
}
