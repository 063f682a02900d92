package supervisor

import (
	"context"
	"fmt"
	"time"

	"belay/approval"
	"belay/policy"
	"belay/supervisor/event"
	"belay/supervisor/offline"
)

// maxTarget bounds an event's target. A prompt always has the whole of it.
const maxTarget = 8 << 10

// Decide is the run's policy.Decide: policy, then grants, then a person, then the event.
func (r *Run) Decide(ctx context.Context, request policy.Request) policy.Verdict {
	verdict := r.policy.Load().Judge(request, r.facts)
	if request.Kind == policy.KindSocket && offline.ClosesApprovals(request.Path) {
		verdict = offline.OwnSocket
	}
	// These two come by the thousand, and a plain allow of one is no news.
	if verdict.Decision == policy.Allow && (request.Kind == policy.KindFile || request.Kind == policy.KindSignal && verdict.Redirect == "") {
		return verdict
	}
	verdict, _ = r.settle(ctx, request, verdict)
	return verdict
}

// settle turns a verdict into an outcome and records it.
func (r *Run) settle(ctx context.Context, request policy.Request, verdict policy.Verdict) (policy.Verdict, event.Event) {
	verdict = r.consult(ctx, request, verdict)
	var how appealed
	if !verdict.Permits() {
		r.hushProbe(request, &verdict)
		verdict.Factor = r.factor(request.Kind, verdict.Factor)
		how = r.appeal(ctx, request, &verdict)
	}
	target := request.Target()
	e := event.Event{
		Kind: request.Kind, Op: request.Op, Target: event.Shorten(target, maxTarget), PID: request.PID, Dir: request.Command.Dir,
		Program:  request.Command.Program,
		Decision: verdict.Decision, Rule: verdict.Rule, Source: verdict.Source, Category: verdict.Category,
		Reason: verdict.Reason, Instead: verdict.Instead, Detail: event.Shorten(verdict.Detail, maxTarget),
		Approver: how.By, Credential: how.Credential, Scope: string(how.Scope), WaitedMS: how.Waited.Milliseconds(), Process: submitter(ctx),
		Approval: how.text, Factor: verdict.Factor, Fixed: verdict.Fixed || len(target) > maxTarget,
		Quiet: verdict.Quiet || request.Kind == policy.KindCommand && verdict.Decision == policy.Allow && verdict.Category == "" && how.text == "",
	}
	return r.commit(verdict, e)
}

// factor is the proof that it takes: the rule's or the kind's, and at least the run's floor.
func (r *Run) factor(kind policy.Kind, named policy.Factor) policy.Factor {
	switch {
	case named != "":
	case kind == policy.KindCommand && !r.hasEditor():
		// An editor's prompt has buttons alone.
		named = policy.FactorMath
	default:
		named = policy.FactorConfirm
	}
	if floor := policy.Factor(r.options.Approval); floor.Strength() > named.Strength() {
		return floor
	}
	return named
}

// hasApprover reports whether there is a person to ask. A headless run has one only if the user has said so.
func (r *Run) hasApprover() bool {
	return (r.root().options.Terminal != nil || r.hasEditor() || r.options.Approval != "") && r.options.Approval != ApprovalDeny
}

// canAsk reports whether a person could approve the verdict.
func (r *Run) canAsk(v policy.Verdict) bool {
	return r.hasApprover() && r.factors.Check(v.Factor) == nil
}

// appealed is how an appeal went, in words and, if a person was asked, in full.
type appealed struct {
	text string
	approval.Outcome
}

// appeal looks for a grant or a person to let an ask or a denial through. It
// sets the outcome, and returns how that came about.
func (r *Run) appeal(ctx context.Context, request policy.Request, verdict *policy.Verdict) appealed {
	asks := verdict.Decision == policy.Ask
	verdict.Decision = policy.Deny
	if verdict.Fixed {
		return appealed{}
	}
	grant := approval.GrantFor(request, *verdict)
	if scope, ok := r.granted(request, grant, verdict.Factor); ok {
		verdict.Decision = policy.Allow
		return appealed{text: "granted for this " + scope}
	}
	switch {
	case !asks:
		return appealed{}
	case !r.hasApprover():
		return appealed{text: "needs approval, and nobody can be asked"}
	case !r.canAsk(*verdict):
		return appealed{text: fmt.Sprintf("needs approval by %s, which is not enrolled", verdict.Factor)}
	}
	outcome := r.ask(ctx, request, *verdict, grant)
	if outcome.Message != "" {
		verdict.Instead = "the user says: " + outcome.Message
	}
	if outcome.Ending == approval.Approved {
		verdict.Decision = policy.Allow
		r.approved(request, grant, outcome.Factor)
	}
	if outcome.Ending == approval.HeldBack {
		return appealed{text: "held back, since it was just denied"}
	}
	return appealed{string(outcome.Ending), outcome}
}

func (r *Run) granted(request policy.Request, grant approval.Grant, need policy.Factor) (scope string, ok bool) {
	if held, ok := r.grants.Covers(grant, need); ok {
		return string(held.Scope), true
	}
	r.procs.with(request.PID, func(p *process) { ok = p.job != nil && p.job.allowed[grant].Strength() >= need.Strength() })
	return "command", ok
}

// submitterKey marks the context of a request that a caller of the API has made.
type submitterKey struct{}

func submitter(ctx context.Context) string {
	name, _ := ctx.Value(submitterKey{}).(string)
	return name
}

// approved lets the rest of a command go on with what was approved for it: one
// install opens a hundred connections. Each exec is an act of its own.
func (r *Run) approved(request policy.Request, grant approval.Grant, factor policy.Factor) {
	r.procs.with(request.PID, func(p *process) {
		if p.job == nil || request.Kind != policy.KindNetwork && request.Kind != policy.KindSocket {
			return
		}
		if p.job.allowed == nil {
			p.job.allowed = map[approval.Grant]policy.Factor{}
		}
		p.job.allowed[grant] = factor
	})
}

// holdLinger is the head start that an approved command gets on an agent whose
// patience ran out while it was paused.
const holdLinger = 300 * time.Millisecond

func (r *Run) ask(ctx context.Context, request policy.Request, verdict policy.Verdict, grant approval.Grant) approval.Outcome {
	question := approval.Question{Request: request, Verdict: verdict, Grant: grant, Dir: request.Command.Dir, Submitter: submitter(ctx)}
	var asker *job
	r.procs.with(request.PID, func(p *process) { question.Chain, asker = p.chain(), p.job })
	if r.family.name != "" {
		question.Chain = append([]string{"sub-agent " + r.family.name}, question.Chain...)
	}
	if question.Dir == "" && request.PID != 0 {
		question.Dir, _ = r.box.Cwd(request.PID)
	}
	if asker != nil && r.policy.Load().Options().HoldAgent {
		release := r.hold(asker)
		defer func() { time.AfterFunc(holdLinger, release) }()
	}
	if question.Submitter == "" {
		defer r.stopClock(asker)()
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(r.ctx, cancel)()
	return r.approvals.Ask(ctx, question)
}

// GrantFor is the grant that would let a denied event through next time, if one can.
func (r *Run) GrantFor(e event.Event) (approval.Grant, bool) {
	ok := e.Decision == policy.Deny && !e.Fixed && !e.IsNotice() && r.canAsk(policy.Verdict{Factor: e.Factor})
	return approval.Grant{Kind: e.Kind, Op: e.Op, Target: approval.Spell(e.Target), Overrides: e.Rule}, ok
}

// Offer asks whether a denied event is to be let through from now on. That takes
// the factor of the rule that denied it.
func (r *Run) Offer(e event.Event) (granted bool) {
	grant, ok := r.GrantFor(e)
	if !ok {
		return false
	}
	outcome := r.approvals.Ask(r.ctx, approval.Question{
		Request: policy.Request{Kind: e.Kind, Op: e.Op},
		Verdict: policy.Verdict{Rule: e.Rule, Source: e.Source, Reason: e.Reason, Factor: r.factor(e.Kind, e.Factor)},
		Grant:   grant, Offered: true,
	})
	if outcome.Ending != approval.Approved {
		return false
	}
	r.Emit(event.Event{
		Kind: event.KindPolicy, Op: "grant", Rule: e.Rule, Target: fmt.Sprintf("allowed for this %s: %s %s", outcome.Scope, e.Op, e.Target),
		Factor: outcome.Factor, Approver: outcome.By, Credential: outcome.Credential, Scope: string(outcome.Scope), WaitedMS: outcome.Waited.Milliseconds(),
	})
	return true
}
