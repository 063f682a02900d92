package supervisor

import (
	"context"
	"fmt"
	"slices"

	"golang.org/x/sys/unix"

	"belay/policy"
	"belay/supervisor/gate"
)

// execState is what earlier verdicts mean for a process and all beneath it.
type execState struct {
	// approved lists the acts that a person has let through.
	approved []string
	deferred *deferral
	// weighed says that its deletions were judged as a whole, at its exec. That
	// covers those of its children only if a person approved it.
	weighed bool
	// refused is its last exec, if that was denied. Shells and Python go on down
	// PATH after an error, and /bin often leads to the same program again.
	refused *policy.Command
}

var execDenied = gate.Answer{Errno: unix.EPERM}

// exec judges one exec: of a program, or of a script and its interpreters.
func (r *Run) exec(ctx context.Context, e gate.Exec) gate.Answer {
	pid, commands := e.PID, e.Commands
	var caller *process
	var known execState
	var deferrals []*deferral
	var initial bool
	r.procs.with(pid, func(p *process) {
		caller, initial = p, p.root && p.argv == nil
		known.refused = p.execs.refused
		r.procs.adopt(p)
		for _, each := range p.lineage() {
			known.approved = append(known.approved, each.execs.approved...)
			if each.execs.deferred != nil {
				deferrals = append(deferrals, each.execs.deferred)
			}
		}
	})
	if caller == nil {
		return gate.Answer{Errno: unix.ESRCH}
	}
	if initial {
		r.awaitThaw(ctx)
		if err := r.confine(e.HostPID); err != nil {
			r.fail(fmt.Errorf("put the command under its limits: %w", err))
			return execDenied
		}
	}
	first := commands[0]
	if last := known.refused; last != nil && last.Program == first.Program && last.Called != first.Called && slices.Equal(last.Argv, first.Argv) {
		return execDenied
	}
	request, verdict := r.judgeExec(caller, commands)
	permitted := true
	var deferred *deferral
	for _, d := range deferrals {
		if verdict.Defer && verdict.Act == d.verdict.Act {
			// A wrapper has come to its shell, which must not be held either.
			deferred = d
			continue
		}
		permitted = permitted && r.settleDeferral(ctx, pid, d)
		known.approved = append(known.approved, d.verdict.Act)
	}
	switch {
	case !permitted, deferred != nil:
	case verdict.Decision == policy.Ask && verdict.Act != "" && slices.Contains(known.approved, verdict.Act):
		// One act asks once.
	case verdict.Decision == policy.Ask && verdict.Defer && r.canAsk(verdict):
		deferred = &deferral{request: request, verdict: verdict, turn: make(chan struct{}, 1)}
	default:
		permitted = r.settleExec(ctx, request, verdict).Permits()
	}

	permitted = permitted && (initial || r.mediate(ctx, e))

	r.procs.mu.Lock()
	if !permitted {
		caller.execs.refused = &first
		r.procs.mu.Unlock()
		return execDenied
	}
	caller.execs.refused, caller.execs.weighed = nil, verdict.Weighed
	if deferred != nil {
		caller.execs.deferred = deferred
		r.procs.noteDeferring(caller, commands[len(commands)-1].Argv)
	} else if verdict.Decision == policy.Ask {
		caller.execs.approved = append(caller.execs.approved, verdict.Act)
	}
	begins := r.enter(caller, commands)
	r.procs.mu.Unlock()
	if begins {
		r.beginStep(caller)
	}
	if initial {
		if err := r.box.Seal(); err != nil {
			r.fail(err)
			return execDenied
		}
	}
	r.offerLink(pid, first)
	return gate.Answer{Continue: true}
}

// judgeExec returns the strictest verdict on a program and its interpreters.
func (r *Run) judgeExec(caller *process, commands []policy.Command) (policy.Request, policy.Verdict) {
	var request policy.Request
	var strictest policy.Verdict
	for i, c := range commands {
		c.Ancestors = func() [][]string { return r.ancestors(caller) }
		each := policy.Request{Kind: policy.KindCommand, Op: policy.OpExec, PID: caller.pid, Command: c, Initial: caller.root}
		verdict := r.consult(r.ctx, each, r.judge(each))
		if i == 0 || severity(verdict) > severity(strictest) {
			request, strictest = each, verdict
		}
	}
	return request, strictest
}

// ancestors lists the argv of each process above p, nearest first.
func (r *Run) ancestors(p *process) (all [][]string) {
	r.procs.mu.Lock()
	defer r.procs.mu.Unlock()
	for _, each := range p.parent.lineage() {
		all = append(all, each.argv)
	}
	return all
}

func severity(v policy.Verdict) int {
	return 10*slices.Index([]policy.Decision{policy.Allow, policy.Audit, policy.Ask, policy.Deny}, v.Decision) + v.Factor.Strength()
}

// settleExec settles a verdict, and tells a denied command why.
func (r *Run) settleExec(ctx context.Context, request policy.Request, verdict policy.Verdict) policy.Verdict {
	outcome, e := r.settle(ctx, request, verdict)
	if !outcome.Permits() && ctx.Err() == nil {
		r.box.Tell(request.PID, "belay: "+e.Masked().Sentence()+"\n")
	}
	return outcome
}
