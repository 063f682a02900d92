package supervisor

import (
	"errors"
	"slices"
	"strings"
	"time"

	"belay/policy"
	"belay/supervisor/event"
)

// policyPoll is how often the policy's few files are looked at. Unlike a watch,
// a look follows symlinks and finds a file in a folder that did not exist.
const policyPoll = 250 * time.Millisecond

// watchPolicy applies an edit once the files have stayed the same for one
// round, so that a file which is half saved never comes into force.
func (r *Run) watchPolicy() {
	ticker := time.NewTicker(policyPoll)
	defer ticker.Stop()
	var seen, failed string
	for {
		select {
		case <-r.ctx.Done():
			return
		case <-ticker.C:
		}
		switch edits := r.policy.Load().Edits(); {
		case edits != seen:
			seen = edits
		case edits == "" || edits == failed:
		case r.reload(failed != ""):
			failed = ""
		default:
			failed = edits
		}
	}
}

func (r *Run) reload(wasBroken bool) bool {
	// Mounts cannot follow an edit, and nothing shows that it was not the agent's own.
	if r.tier.NoFUSE {
		r.notice(event.KindPolicy, "restart", "a policy file has changed; without FUSE that takes a restart")
		return false
	}
	r.replacing.Lock()
	defer r.replacing.Unlock()
	old := r.policy.Load()
	next, err := old.Reload()
	if err != nil {
		cause, hint, _ := strings.Cut(err.Error(), "\nhint: ")
		r.Emit(event.Event{Kind: event.KindPolicy, Op: "error", Decision: policy.Deny, Fixed: true, Target: "the old policy stays in force: " + cause, Instead: hint})
		return false
	}
	r.policy.Store(next.Policy)
	if next.Changed && len(next.Pending) > 0 {
		r.Emit(event.Event{
			Kind: event.KindPolicy, Op: "restart", Instead: "the rest of the edit applies now",
			Target: "not in force until you restart belay: " + strings.Join(next.Pending, "; "),
		})
	}
	r.tellOfPolicy(next.Policy, old)
	if next.Changed || wasBroken {
		r.Emit(event.Event{Kind: event.KindPolicy, Op: "reload", Target: "the policy was reloaded", Policy: next.Policy.Digest()})
	}
	return true
}

// tellOfPolicy reports what is amiss in a policy, unless it was already so in the old one.
func (r *Run) tellOfPolicy(now, old *policy.Policy) {
	var told []string
	if old != nil {
		told = append(old.Warnings(), old.Distrust()...)
	}
	for _, text := range now.Distrust() {
		if !slices.Contains(told, text) {
			r.notice(event.KindPolicy, "untrusted", text)
		}
	}
	for _, text := range now.Warnings() {
		if !slices.Contains(told, text) {
			r.notice(event.KindPolicy, "warn", text)
		}
	}
}

// Envelope lists the globs that every write must match, or is nil if there is no envelope.
func (r *Run) Envelope() []string { return r.policy.Load().Envelope() }

// Widen adds a glob to the envelope, for the rest of the run.
func (r *Run) Widen(glob string) error {
	if r.tier.NoFUSE {
		return errors.New("without FUSE the envelope is fixed at the start")
	}
	r.replacing.Lock()
	defer r.replacing.Unlock()
	wider, err := r.policy.Load().Widened(glob)
	if err != nil {
		return err
	}
	r.policy.Store(wider)
	r.notice(event.KindPolicy, "widen", "the envelope now takes in "+glob)
	return nil
}
