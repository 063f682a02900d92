package acp

import (
	"errors"
	"slices"

	"belay/internal/posix"
	"belay/policy"
	"belay/supervisor/acp/deputy"
	"belay/supervisor/event"
	"belay/supervisor/model"
	"belay/supervisor/model/jsontree"
	"belay/supervisor/rpc"
)

// maxPath bounds a path in an event.
const maxPath = 4096

// errand is a request of the agent's that is with the deputy.
type errand struct {
	id *jsontree.Node
	// file is unset for the methods of terminals.
	file policy.Request
	// seq is the feed's last event before it.
	seq uint64
}

var errDeputyGone = errors.New("the process that serves files and terminals was killed; restart the agent")

// delegate hands a request to the deputy, which also refuses the methods that it does not know.
func (r *relay) delegate(m rpc.Message) error {
	session := m.Params.Get("sessionId")
	if m.ID == nil || !session.IsString() {
		return rpc.Errorf(rpc.CodeParams, "%.100q needs an id, and a sessionId in its params", m.Method)
	}
	message := m.Raw
	if m.Method == deputy.MethodCreate && !m.Params.Get("cwd").IsString() {
		message = m.With(m.Params, model.SetMember(m.Params.Raw, []string{"cwd"}, r.cwd(string(session.Text()))))
	}
	if len(message) > rpc.MaxMessage {
		return rpc.ErrTooLarge
	}
	e := errand{id: rpc.Keep(m.ID), seq: r.Events.Last()}
	if op, ok := map[string]policy.Op{deputy.MethodRead: policy.OpRead, deputy.MethodWrite: policy.OpWrite}[m.Method]; ok {
		e.file = policy.Request{Kind: policy.KindFile, Op: op, Path: event.Shorten(string(m.Params.Get("path").Text()), maxPath)}
	}
	if err := r.begin(e); err != nil {
		return err
	}
	r.Deputy.Send(message)
	return nil
}

func (r *relay) begin(e errand) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	switch _, repeated := r.errands[rpc.Key(e.id)]; {
	case r.deputyGone:
		return errDeputyGone
	case len(r.sessions) == 0:
		return rpc.Errorf(rpc.CodeRequest, "the editor has opened no session yet")
	case repeated:
		return rpc.Errorf(rpc.CodeRequest, "another request with this id has yet to be answered")
	case len(r.errands) == maxPending:
		return rpc.Errorf(rpc.CodeRequest, "%d requests have yet to be answered", maxPending)
	}
	r.errands[rpc.Key(e.id)] = e
	return nil
}

// readDeputy trusts it no more than the agent, which can trace it.
func (r *relay) readDeputy() {
	for m, err := range r.Deputy.Messages() {
		if err != nil {
			continue
		}
		if m.Method == deputy.MethodShow {
			r.show(m.Params)
			continue
		}
		r.mu.Lock()
		e, ok := r.errands[rpc.Key(m.ID)]
		delete(r.errands, rpc.Key(m.ID))
		r.mu.Unlock()
		if ok {
			r.Agent.Send(r.explained(m, e))
		}
	}
	r.mu.Lock()
	left := r.errands
	r.errands, r.deputyGone = nil, true
	r.mu.Unlock()
	for _, e := range left {
		r.Agent.Send(rpc.Failure(e.id, errDeputyGone))
	}
}

// explained is the deputy's answer, with the rule in place of a bare refusal.
func (r *relay) explained(m rpc.Message, e errand) []byte {
	failure := m.Root.Get("error")
	if failure == nil || e.file.Kind == "" {
		return m.Raw
	}
	v := policy.Verdict{Decision: policy.Deny, Fixed: true, Detail: event.Shorten(rpc.Plain(errors.New(string(failure.Get("message").Text()))), maxPath)}
	var denial event.Event
	code := int(failure.Get("code").Int())
	switch code {
	case deputy.CodeLinkOut:
		v.Rule, v.Reason, v.Instead = "acp-symlink", "a write never follows a symlink out of the workspace", "name the file itself"
		denial = r.Refuse(e.file, v)
	case deputy.CodeTooLarge:
		v.Rule, v.Reason, v.Instead = "acp-max-read", "it is too large", "read a part with line and limit; the user can raise acp.max_read"
		denial = r.Refuse(e.file, v)
	case deputy.CodeDenied:
		events, _ := r.Events.Since(e.seq)
		path := policy.Resolve(e.file.Path)
		i := slices.IndexFunc(events, func(each event.Event) bool {
			return each.Kind == policy.KindFile && each.Decision == policy.Deny && posix.Within(path, each.Target)
		})
		if i < 0 {
			return m.Raw
		}
		denial = events[i]
	default:
		return m.Raw
	}
	return rpc.Failure(e.id, rpc.Errorf(code, "%s", denial.Masked().Sentence()))
}
