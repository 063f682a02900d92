package mcp

import (
	"cmp"
	"fmt"
	"strings"
	"time"

	"belay/policy"
	"belay/supervisor/event"
	"belay/supervisor/model/dlp"
	"belay/supervisor/model/jsontree"
	"belay/supervisor/rpc"
)

// The names of the guard's own rules.
const (
	pinRule  = "mcp-pin"
	rateRule = "mcp-rate"
	dlpRule  = "dlp"
)

const (
	maxToolName = 256
	maxDetail   = 2000
	// maxShown bounds the arguments in a prompt.
	maxShown = 64 << 10
	// listingPatience is how long a call waits for a listing that was asked for before it.
	listingPatience = 10 * time.Second
)

func checkCall(m rpc.Message) error {
	if name := m.Params.Get("name").Text(); len(name) == 0 || len(name) > maxToolName {
		return rpc.Errorf(rpc.CodeParams, "tools/call needs a name, of %d bytes at most", maxToolName)
	}
	if m.ID == nil {
		return rpc.Errorf(rpc.CodeRequest, "tools/call needs an id")
	}
	return rpc.Exact(m.Params, "name", "arguments")
}

func (s *Session) request(tool string) policy.Request {
	return policy.Request{Kind: policy.KindMCP, Op: policy.OpCall, PID: s.pid, Name: s.name + "/" + tool}
}

// call judges a call of a tool. Nobody is asked about one that would be refused afterwards.
func (s *Session) call(m rpc.Message, p *pending) (forward, answer []byte) {
	rules, data := s.Rules(s.name)
	arguments := m.Params.Get("arguments")
	if p.subject == readOnTool && rules.MaxResult > 0 {
		return nil, rpc.Success(p.id, s.readOn(arguments, int(rules.MaxResult)))
	}
	request := s.request(p.subject)
	forward, findings := m.Raw, []finding(nil)
	if arguments != nil {
		forward, findings = redact(m, arguments, data)
		// Only the arguments have changed, so what follows them is as long as it was.
		request.Arguments = event.Shorten(string(forward[arguments.Start:len(forward)-len(m.Raw)+arguments.Start+len(arguments.Raw)]), maxShown)
	}
	deny := func(v policy.Verdict) ([]byte, []byte) {
		e := event.Event{
			Kind: request.Kind, Op: request.Op, Target: request.Name, Decision: policy.Deny, Rule: v.Rule, Reason: v.Reason, Instead: v.Instead,
		}
		return nil, rpc.Success(p.id, textResult(true, "belay: "+e.Sentence()))
	}
	// A rule's denial comes first, though a grant may lift it.
	ruledOut := s.Judge(request).Decision == policy.Deny
	if ruledOut {
		if v := s.Decide(p.ctx, request); !v.Permits() {
			return deny(v)
		}
	}
	if v, refused := s.objection(p, rules, findings); refused {
		v.Decision, v.Fixed = policy.Deny, true
		s.Refuse(p.ctx, request, v)
		return deny(v)
	}
	if !ruledOut {
		if v := s.Decide(p.ctx, request); !v.Permits() {
			return deny(v)
		}
	}
	for _, f := range findings {
		done := map[policy.Action]string{policy.ActionAudit: "sent", policy.ActionRedact: "redacted"}
		s.Emit(event.Event{
			Kind: event.KindDLP, Op: policy.Op(f.action), PID: s.pid, Rule: dlpRule, Category: f.dataType, Field: f.field,
			Target: fmt.Sprintf("%s %s in %s of %s", done[f.action], f.dataType, f.field, request.Name),
		})
	}
	return forward, nil
}

func (s *Session) objection(p *pending, rules policy.MCPServer, findings []finding) (v policy.Verdict, refused bool) {
	if rules.Pinning == policy.PinBlock {
		s.awaitListings(p)
		if pin, err := s.Pins.Get(s.name, p.subject); err != nil {
			cause, hint, _ := strings.Cut(err.Error(), "\nhint: ")
			return policy.Verdict{Rule: pinRule, Reason: "its pin cannot be read", Detail: cause, Instead: hint}, true
		} else if pin.Changed != nil {
			return policy.Verdict{Rule: pinRule, Reason: "its definition has changed since it was trusted", Instead: "ask the user to look at `belay mcp pins list`"}, true
		}
	}
	for _, f := range findings {
		if f.action == policy.ActionBlock {
			return policy.Verdict{Rule: dlpRule, Category: f.dataType, Reason: f.field + " holds " + f.dataType + ", which may not leave", Instead: "call it without that value"}, true
		}
	}
	if wait := s.takeToken(rules); wait > 0 {
		return policy.Verdict{
			Rule: rateRule, Reason: fmt.Sprintf("the rate limit is %d calls a minute, and %d at once", rules.PerMinute, rules.Burst),
			Instead: fmt.Sprintf("try again in %.0f s", wait+0.5),
		}, true
	}
	return v, false
}

// awaitListings keeps a client that does not wait for a listing from calling what it would have shown to be changed.
func (s *Session) awaitListings(call *pending) {
	var patience <-chan time.Time
	for _, p := range s.sent() {
		if p.method != methodList {
			continue
		}
		if patience == nil {
			patience = time.After(listingPatience)
		}
		select {
		case <-p.ctx.Done():
		case <-call.ctx.Done():
		case <-patience:
			return
		}
	}
}

// finding is the first value of one type in a call's arguments.
type finding struct {
	dataType, field string
	action          policy.Action
}

func redact(m rpc.Message, arguments *jsontree.Node, rules policy.DLP) (redacted []byte, findings []finding) {
	found := map[string]bool{}
	redacted = dlp.New(rules).RedactJSON(m.Raw, arguments, nil, func(at *jsontree.Node, f dlp.Finding) {
		if !found[f.Type] {
			// A member's name may be the very thing that was found.
			field, _ := dlp.Strictly(rules).Redact([]byte(strings.TrimPrefix(at.Path(), "params.")))
			found[f.Type], findings = true, append(findings, finding{f.Type, event.Shorten(string(field), maxToolName), f.Action})
		}
	})
	return redacted, findings
}

// flagInjection reports the first text in a value that reads like orders to the agent.
func (s *Session) flagInjection(value *jsontree.Node, subject, part string) {
	for leaf := range value.Leaves(nil) {
		if len(leaf.Text()) < len("<<SYS>>") {
			continue
		}
		sort, passage := dlp.Injection(leaf.Text())
		if sort == "" {
			continue
		}
		s.Wary()
		target := fmt.Sprintf("prompt injection in the %s of %s/%s", part, s.name, subject)
		if detail := event.Shorten(cmp.Or(string(passage), sort), maxToolName); s.isNews(target + detail) {
			s.Emit(event.Event{
				Kind: event.KindInjection, Op: "flag", PID: s.pid, Rule: "injection", Category: sort,
				Target: target, Detail: detail, Reason: "it reads like orders to the agent",
			})
		}
		return
	}
}
