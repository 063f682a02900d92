package supervisor

import (
	"context"
	"fmt"
	"slices"
	"strconv"

	"golang.org/x/sys/unix"

	"belay/policy"
	"belay/supervisor/gate"
)

// signal judges a signal by the farthest process that it would reach.
func (r *Run) signal(ctx context.Context, pid int, s gate.Signal) gate.Answer {
	request := policy.Request{Kind: policy.KindSignal, Op: policy.OpSend, PID: pid, Signal: unix.SignalName(s.Number)}
	if request.Signal == "" {
		request.Signal = "SIG" + strconv.Itoa(int(s.Number))
	}
	// A pidfd's target comes in the run's numbers, and 0 needs none.
	nested := !s.ByDescriptor && s.Target != 0 && r.box.Nested(pid)
	find := r.receivers
	if nested {
		find = r.nestedReceivers
	}
	receivers := find(pid, s.Target)
	switch {
	case slices.Contains(receivers, 1):
		request.Reach, request.Name = policy.ReachSystem, "the sandbox's first process"
	case len(receivers) > 0:
		request.Reach, request.Name = r.farthest(pid, receivers)
	case !nested && r.isOutside(s.Target):
		request.Reach, request.Name = policy.ReachExternal, fmt.Sprintf("process %d, outside the run", s.Target)
	default:
		return gate.Answer{Errno: unix.ESRCH}
	}
	verdict := r.Decide(ctx, request)
	if !verdict.Permits() || request.Reach == policy.ReachSystem || request.Reach == policy.ReachExternal {
		return gate.Answer{Errno: unix.EPERM}
	}
	if verdict.Redirect != "" {
		s.Number = unix.SignalNum(verdict.Redirect)
	}
	if r.bringsNews(pid, receivers[0], s) {
		r.signalChild(ctx, pid, receivers[0], s.Number)
		return gate.Answer{}
	}
	// With no PID namespace, a group or a pidfd could by now stand for more than was judged.
	if verdict.Redirect == "" && (!r.tier.Shared || s.Target > 0 && !s.ByDescriptor) {
		return gate.Answer{Continue: true}
	}
	for _, receiver := range receivers {
		_ = r.box.Signal(receiver, s.Number) // As with kill(2), some may have gone.
	}
	return gate.Answer{}
}

// receivers lists the processes that a target of kill(2) stands for.
func (r *Run) receivers(sender, target int) []int {
	if target > 0 {
		if status, err := r.box.Status(target); err == nil {
			return []int{status.PID}
		}
		return nil
	}
	group := -target
	if target == 0 {
		status, _ := r.box.Status(sender)
		group = status.Group
	}
	if group == 1 && target != -1 {
		return []int{1}
	}
	var pids []int
	for _, status := range r.box.Processes() {
		if target == -1 && status.PID != sender || target != -1 && status.Group == group {
			pids = append(pids, status.PID)
		}
	}
	return pids
}

// nestedReceivers is receivers for a sender whose numbers are those of a PID namespace that the agent made.
func (r *Run) nestedReceivers(sender, target int) []int {
	var pids []int
	for _, alias := range r.box.SeenBy(sender) {
		switch {
		case target > 0 && slices.Contains(alias.InnerThreads, target):
			return []int{alias.PID}
		case target < -1 && alias.InnerGroup == -target:
			return r.receivers(sender, -alias.Group)
		case target == -1 && alias.PID != sender && alias.InnerPID != 1:
			pids = append(pids, alias.PID)
		}
	}
	return pids
}

func (r *Run) farthest(sender int, receivers []int) (policy.Reach, string) {
	reaches := []policy.Reach{policy.ReachSelf, policy.ReachChildren, policy.ReachDescendants, policy.ReachRun}
	const descendant, unrelated = 2, 3
	farthest, name := 0, "a process"
	for _, pid := range receivers {
		r.procs.with(pid, func(p *process) {
			distance := slices.IndexFunc(p.lineage(), func(each *process) bool { return each.pid == sender })
			if distance = min(distance, descendant); distance < 0 {
				distance = unrelated
			}
			if distance >= farthest {
				farthest, name = distance, p.name()
			}
		})
	}
	if len(receivers) > 1 {
		name += fmt.Sprintf(" and %d more", len(receivers)-1)
	}
	return reaches[farthest], name
}

// isOutside reports whether a number that means nothing inside, and never has,
// is that of a process outside. It is out of reach whatever the verdict; this is
// so that the attempt is seen.
func (r *Run) isOutside(pid int) bool {
	r.procs.mu.Lock()
	defer r.procs.mu.Unlock()
	// Forks that never came to belay's notice have numbers just above the highest known.
	const unseen = 64
	return (pid > r.procs.highest+unseen || r.tier.Shared) && unix.Access("/proc/"+strconv.Itoa(pid), unix.F_OK) == nil
}
