package control

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"belay/approval"
	"belay/approval/webauthn"
	"belay/policy"
	"belay/supervisor/event"
)

// maxNote bounds the message that goes to the agent with a denial.
const maxNote = 1000

// ErrInvalid marks an answer that makes no sense, whatever the request.
var ErrInvalid = errors.New("invalid answer")

// Request is a waiting prompt as other programs see it. Its strings may be the
// agent's text, and are not masked: one approves exactly what one sees.
type Request struct {
	ID        string        `json:"id"`
	Run       string        `json:"run"`
	Workspace string        `json:"workspace"`
	Kind      policy.Kind   `json:"kind"`
	Op        policy.Op     `json:"op"`
	Target    string        `json:"target"`
	Keys      []string      `json:"keys,omitempty"`
	Dir       string        `json:"dir,omitempty"`
	Chain     []string      `json:"chain,omitempty"`
	Submitter string        `json:"submitter,omitempty"`
	Rule      string        `json:"rule"`
	Source    string        `json:"source,omitempty"`
	Reason    string        `json:"reason,omitempty"`
	Detail    string        `json:"detail,omitempty"`
	Instead   string        `json:"instead,omitempty"`
	Factor    policy.Factor `json:"factor"`
	Challenge string        `json:"challenge,omitempty"`
	Deadline  time.Time     `json:"deadline"`
}

// Subject is the request in one printable line.
func (r Request) Subject() string {
	if r.Op == policy.OpExec {
		return "$ " + event.Printable(r.Target)
	}
	return event.Printable(string(r.Op) + " " + r.Target)
}

// Facts are the printable lines that go with Subject.
func (r Request) Facts() (facts []webauthn.Fact) {
	for _, fact := range [][2]string{
		{"Why", r.Reason}, {"Found", r.Detail}, {"Changes", strings.Join(r.Keys, ", ")}, {"Safer", r.Instead}, {"Folder", r.Dir},
		{"From", strings.Join(r.Chain, " › ") + r.Submitter}, {"Rule", strings.TrimSuffix(r.Rule+" · "+r.Source, " · ")}, {"Project", r.Workspace},
	} {
		if fact[1] != "" {
			facts = append(facts, webauthn.Fact{Label: fact[0], Text: event.Printable(fact[1])})
		}
	}
	return facts
}

// Resolution is an answer from another program.
type Resolution struct {
	Decision policy.Decision `json:"decision"`
	Scope    approval.Scope  `json:"scope,omitempty"`
	Proof    string          `json:"proof,omitempty"`
	Message  string          `json:"message,omitempty"`
}

// Grant is one in force, as other programs see it.
type Grant struct {
	ID string `json:"id"`
	approval.Held
}

// Listed gives each grant its ID.
func Listed(held []approval.Held) []Grant {
	grants := []Grant{}
	for _, each := range held {
		grants = append(grants, Grant{each.ID(), each})
	}
	return grants
}

// Desk is a run's questions and grants, for the socket and the API.
type Desk struct {
	Run, Workspace string
	Queue          *approval.Queue
	Grants         *approval.Grants
	Emit           func(event.Event)
}

// prefix starts the ID of each request. It is the random end of the run's ID,
// so that an ID left over from one run answers nothing in the next.
func (d *Desk) prefix() string { return d.Run[strings.LastIndex(d.Run, "-")+1:] + "-" }

func (d *Desk) describe(p approval.Prompt) Request {
	v := p.Verdict
	return Request{
		ID: d.prefix() + strconv.FormatUint(p.ID, 10), Run: d.Run, Workspace: d.Workspace,
		Kind: p.Grant.Kind, Op: p.Grant.Op, Target: p.Grant.Target, Keys: p.Request.Keys, Dir: p.Dir, Chain: p.Chain, Submitter: p.Submitter,
		Rule: v.Rule, Source: v.Source, Reason: v.Reason, Detail: v.Detail, Instead: v.Instead,
		Factor: p.Factor, Challenge: p.Challenge, Deadline: p.Deadline,
	}
}

// Page describes a prompt for the page of a security key.
func (d *Desk) Page(p approval.Prompt, scope approval.Scope) webauthn.Page {
	r := d.describe(p)
	title := map[approval.Scope]string{
		approval.Once: "Allow this once?", approval.ThisRun: "Allow this for the rest of the run?", approval.Project: "Always allow this in this project?",
	}[scope]
	return webauthn.Page{Title: title, Subject: r.Subject(), Facts: append(r.Facts(), webauthn.Fact{Label: "Request", Text: r.ID}), Deadline: r.Deadline}
}

// Requests returns those that wait, oldest first, and a channel that closes when they change.
func (d *Desk) Requests() ([]Request, <-chan struct{}) {
	prompts, changed := d.Queue.Pending()
	requests := []Request{}
	for _, p := range prompts {
		if !p.Offered {
			requests = append(requests, d.describe(p))
		}
	}
	return requests, changed
}

// Resolve answers a request in the name of by. Its errors are those of approval.Queue.Answer.
func (d *Desk) Resolve(id string, r Resolution, by string) error {
	switch {
	case r.Decision != policy.Allow && r.Decision != policy.Deny:
		return fmt.Errorf("%w: the decision is allow or deny", ErrInvalid)
	case r.Scope != "" && r.Scope.Check() != nil:
		return fmt.Errorf("%w: %w", ErrInvalid, r.Scope.Check())
	case len(r.Message) > maxNote:
		return fmt.Errorf("%w: a message has at most %d bytes", ErrInvalid, maxNote)
	}
	prompts, _ := d.Queue.Pending()
	i := slices.IndexFunc(prompts, func(p approval.Prompt) bool { return !p.Offered && d.describe(p).ID == id })
	switch {
	case i < 0:
		return approval.ErrGone
	case r.Decision == policy.Allow && prompts[i].Submitter == by:
		return approval.ErrOwnRequest
	}
	return d.Queue.Answer(prompts[i].ID, approval.Answer{Allow: r.Decision == policy.Allow, Scope: r.Scope, Proof: r.Proof, Message: r.Message, By: by})
}

// Revoke ends a grant in the name of by.
func (d *Desk) Revoke(id, by string) error {
	held, err := d.Grants.Revoke(id)
	if err == nil {
		d.Emit(Revocation(held, by))
	}
	return err
}

// Revocation is the event for a grant that has been revoked.
func Revocation(held approval.Held, by string) event.Event {
	return event.Event{
		Kind: event.KindPolicy, Op: "revoke", Decision: policy.Audit, Rule: held.Overrides, Approver: by, Scope: string(held.Scope),
		Target: fmt.Sprintf("no longer allowed: %s %s", held.Op, held.Target),
	}
}
