package supervisor

import (
	"errors"
	"fmt"
	"os"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"belay/policy"
	"belay/supervisor/event"
	"belay/supervisor/limit"
	"belay/supervisor/sandbox"
)

// How often the limits are looked at: by belay itself, or where the kernel holds them.
const (
	sampleEvery = 20 * time.Millisecond
	reportEvery = 200 * time.Millisecond
)

// sharePatience bounds how long memory may grow while its shares are counted.
const sharePatience = 500 * time.Millisecond

// limiter holds a run to its limits: by a cgroup, or else by sampling.
type limiter struct {
	policy.Limits
	group *limit.Group
	hits  limit.Hits
	// over counts the samples in a row with too much memory.
	over int
	// used is the CPU time at the last sample, and credit what may still be spent.
	used, credit time.Duration
	sampled      time.Time
}

// setUpLimits must come before PID 1 starts, while belay is alone in its cgroup.
func (r *Run) setUpLimits() error {
	l := &r.limiter
	l.Limits = r.policy.Load().Limits()
	if !l.onResources() {
		return nil
	}
	if err := r.dropEarly(); err != nil {
		return err
	}
	group, why := limit.Enter("belay-"+r.info.ID, l.Limits, r.info.Workspace)
	if why == nil {
		l.group = group
		r.onClose(group.Close)
		r.notice(event.KindLimit, "set", "limits are held by cgroup v2")
		return nil
	}
	const hint = "\nhint: take the limit out of the policy, or run belay in a delegated cgroup: systemd-run --user --scope -p Delegate=yes belay …"
	if l.ReadBPS > 0 || l.WriteBPS > 0 {
		return fmt.Errorf("the disk I/O limit cannot be held: %w%s", why, hint)
	}
	if l.Processes > 0 && os.Geteuid() == 0 {
		return fmt.Errorf("the process limit cannot be held: %w, and RLIMIT_NPROC does not bind root%s", why, hint)
	}
	var means []string
	if l.Memory > 0 {
		means = append(means, fmt.Sprintf("memory by a check every %v that kills the largest process", sampleEvery))
	}
	if l.CPU > 0 {
		means = append(means, "CPU by pausing the agent")
	}
	if l.Processes > 0 {
		means = append(means, "processes by RLIMIT_NPROC")
	}
	r.notice(event.KindLimit, "set", fmt.Sprintf("%v, so belay limits %s", why, strings.Join(means, ", ")))
	return nil
}

func (l *limiter) onResources() bool {
	return l.Memory > 0 || l.CPU > 0 || l.Processes > 0 || l.ReadBPS > 0 || l.WriteBPS > 0
}

// confine puts the command under the limits while its first exec is held. PID 1
// stays outside them, so that it outlasts a fork bomb.
func (r *Run) confine(hostPID int) error {
	l := &r.limiter
	if l.group != nil {
		return l.group.Add(hostPID)
	}
	if shared := r.root().limiter.group; shared != nil {
		if err := shared.Add(hostPID); err != nil {
			return err
		}
	}
	if l.Processes == 0 {
		return nil
	}
	// The kernel counts every thread in the user namespace, PID 1's too.
	first, err := r.box.Status(1)
	n := uint64(l.Processes + first.Threads)
	return errors.Join(err, unix.Prlimit(hostPID, unix.RLIMIT_NPROC, &unix.Rlimit{Cur: n, Max: n}, nil))
}

func (r *Run) watchLimits() {
	l := &r.limiter
	if l.Limits == (policy.Limits{}) {
		return
	}
	every := reportEvery
	if l.group == nil && l.onResources() {
		every = sampleEvery
	}
	l.sampled = time.Now()
	for last := false; !last; {
		select {
		case <-r.ctx.Done():
			last = true
		case <-time.After(every):
		}
		elapsed := time.Since(l.sampled)
		l.sampled = l.sampled.Add(elapsed)
		processes := r.box.Processes()
		r.checkTimeouts(processes, elapsed)
		if l.group != nil {
			r.reportHits(l.group.Hits())
		} else {
			r.reportHits(r.sample(processes, elapsed))
		}
	}
}

// reportHits makes an event of each kill, and of the first time that each other limit is met.
func (r *Run) reportHits(now limit.Hits) {
	l := &r.limiter
	if now.Memory > l.hits.Memory {
		r.limitHit("memory", fmt.Sprintf("the memory limit of %v was reached, and the largest process was killed", l.Memory))
	}
	if now.Processes > 0 && l.hits.Processes == 0 {
		r.limitHit("processes", fmt.Sprintf("the agent has come to its limit of %d processes and threads", l.Processes))
	}
	if now.CPU > 0 && l.hits.CPU == 0 {
		r.limitHit("cpu", fmt.Sprintf("the CPU limit of %g cores is slowing the agent", l.CPU))
	}
	if now.IO > 0 && l.hits.IO == 0 && (l.ReadBPS > 0 || l.WriteBPS > 0) {
		r.limitHit("io", "the agent is waiting for the disk, under its I/O limit")
	}
	l.hits = now
}

func (r *Run) limitHit(op policy.Op, text string) {
	r.Emit(event.Event{Kind: event.KindLimit, Op: op, Target: text, Decision: policy.Deny, Rule: "limits", Fixed: true})
}

// sample holds the limits without a cgroup.
func (r *Run) sample(processes []sandbox.Status, elapsed time.Duration) limit.Hits {
	l := &r.limiter
	hits := l.hits
	var memory int64
	var threads int
	var largest sandbox.Status
	var used time.Duration
	owner := r
	for _, p := range processes {
		threads += p.Threads
	}
	// Sub-agents count towards the memory and CPU of each run above them.
	for _, each := range r.clan() {
		if each != r {
			processes = each.box.Processes()
		}
		for _, p := range processes {
			if memory += p.Memory; p.Memory > largest.Memory {
				largest, owner = p, each
			}
		}
		if l.CPU > 0 {
			used += each.cpuTime(processes)
		}
	}
	// Between vfork and exec a child shows its parent's memory, so once is not enough.
	if l.over++; l.Memory == 0 || memory <= int64(l.Memory) || l.over > 1 && r.fitsBySharing() {
		l.over = 0
	} else if l.over > 1 && owner.box.Signal(largest.PID, unix.SIGKILL) == nil {
		l.over = 0
		hits.Memory++
	}
	// A refused fork leaves no trace, and the process that tried often ends at once.
	if l.Processes > 0 && threads >= l.Processes-1 {
		hits.Processes++
	}
	if l.CPU > 0 && r.rationCPU(used, elapsed) {
		hits.CPU++
	}
	return hits
}

// fitsBySharing reports whether the memory is within the limit once the pages that forks
// have in common count once. That is slow to find out, and no answer in time is a no.
func (r *Run) fitsBySharing() bool {
	clan, sum := r.clan(), make(chan int64, 1)
	go func() {
		var memory int64
		for _, each := range clan {
			for _, p := range each.box.Processes() {
				memory += each.box.Share(p.PID)
			}
		}
		sum <- memory
	}()
	select {
	case memory := <-sum:
		return memory <= int64(r.limiter.Memory)
	case <-time.After(sharePatience):
		return false
	}
}

func (r *Run) cpuTime(processes []sandbox.Status) time.Duration {
	_, used := r.box.CPU(1)
	for _, p := range processes {
		own, reaped := r.box.CPU(p.PID)
		used += own + reaped
	}
	return used
}

// rationCPU pauses the agent for as long as it has overspent, and reports whether it did.
func (r *Run) rationCPU(used, elapsed time.Duration) bool {
	l := &r.limiter
	const burst = 100 * time.Millisecond
	l.credit = min(l.credit+time.Duration(float64(elapsed)*l.CPU), burst) - max(used-l.used, 0)
	l.used = used
	if l.credit > -burst/2 {
		return false
	}
	defer r.holdClan()()
	select {
	case <-r.ctx.Done():
	case <-time.After(time.Duration(float64(-l.credit) / l.CPU)):
	}
	return true
}
