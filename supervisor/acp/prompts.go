package acp

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"belay/approval"
	"belay/policy"
	"belay/supervisor/control"
	"belay/supervisor/event"
	"belay/supervisor/rpc"
)

const (
	// maxPrompts is how many are in the editor at once; the rest wait their turn.
	maxPrompts = 8
	// maxTold bounds the denials and notices that are shown in one turn.
	maxTold  = 20
	maxTitle = 200
	// kindOther is a kind of tool call that no editor takes for routine.
	kindOther = "other"
)

// An option's ID is its scope.
var (
	allowing = []option{
		{string(approval.Once), "Allow once", allowOnce},
		{string(approval.ThisRun), "Allow for this run", "allow_always"},
		{string(approval.Project), "Always allow in this project", "allow_always"},
	}
	denying = option{"deny", "Deny", "reject_once"}
)

// shownPrompt is one of belay's that the editor has been given.
type shownPrompt struct {
	session string
	// answered is set once the editor has, and status then says how.
	answered bool
	status   string
}

type permissionParams struct {
	Session string     `json:"sessionId"`
	Call    callFields `json:"toolCall"`
	Options []option   `json:"options"`
}

// watch keeps the editor abreast of the run's prompts and denials.
func (r *relay) watch(ctx context.Context) {
	for seq := uint64(0); ; {
		waiting, changed := r.Desk.Requests()
		r.withdraw(waiting)
		for _, request := range waiting[:min(len(waiting), maxPrompts)] {
			r.ask(request)
		}
		var more <-chan struct{}
		if r.hasBegun() {
			var events []event.Event
			events, more = r.Events.Since(seq)
			for _, e := range events {
				seq = e.Seq
				r.tell(e)
			}
		}
		select {
		case <-changed:
		case <-more:
		case <-r.opened:
		case <-ctx.Done():
			return
		}
	}
}

// hasBegun reports whether there has been a turn. An editor may drop what comes sooner.
func (r *relay) hasBegun() bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.told != nil
}

func (r *relay) ask(request control.Request) {
	r.mu.Lock()
	session, ok := r.sessions.watched()
	_, shown := r.prompts[request.ID]
	if ok && !shown {
		r.prompts[request.ID] = shownPrompt{session: session}
	}
	r.mu.Unlock()
	if !ok || shown {
		return
	}
	lines := []string{request.Subject(), ""}
	for _, fact := range request.Facts() {
		lines = append(lines, fmt.Sprintf("%-8s %s", fact.Label, fact.Text))
	}
	title, options := "belay: allow "+inline(event.Shorten(request.Subject(), maxTitle))+"?", append(slices.Clone(allowing), denying)
	if request.Factor != policy.FactorConfirm {
		// A button proves no more than a confirmation.
		title += fmt.Sprintf(" That takes %s: run `belay approvals approve %s`", request.Factor, request.ID)
		options = []option{denying}
	}
	call := callFields{
		Update: "tool_call", ID: r.own + request.ID, Title: title, Kind: kindOther, Status: "pending",
		Content: []json.RawMessage{verbatim(strings.Join(lines, "\n"))},
	}
	r.sendUpdate(session, call)
	call.Update = ""
	r.Editor.Send(rpc.Request(call.ID, methodPermission, permissionParams{session, call, options}))
}

// answered takes the editor's response to a prompt. Whatever is no plain yes denies.
func (r *relay) answered(m rpc.Message) {
	id, chosen := strings.TrimPrefix(string(m.ID.Text()), r.own), m.Result.Get("outcome")
	resolution, status := control.Resolution{Decision: policy.Deny}, "failed"
	if scope := approval.Scope(chosen.Get("optionId").Text()); chosen.Get("outcome").Is(selected) && scope.Check() == nil {
		resolution, status = control.Resolution{Decision: policy.Allow, Scope: scope}, "completed"
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	shown, ok := r.prompts[id]
	if !ok || shown.answered {
		return
	}
	by := approval.Local("editor")
	if err := r.Desk.Resolve(id, resolution, by); err != nil {
		// It was not the editor's to allow, or its grant cannot be saved. The editor will not ask again.
		_ = r.Desk.Resolve(id, control.Resolution{Decision: policy.Deny}, by) // it may be gone
		status = "failed"
	}
	r.prompts[id] = shownPrompt{shown.session, true, status}
}

// withdraw closes the prompts that no longer wait, however they ended.
func (r *relay) withdraw(waiting []control.Request) {
	ended := map[string]shownPrompt{}
	r.mu.Lock()
	for id, shown := range r.prompts {
		if !slices.ContainsFunc(waiting, func(request control.Request) bool { return request.ID == id }) {
			ended[id] = shown
			delete(r.prompts, id)
		}
	}
	r.mu.Unlock()
	for id, shown := range ended {
		fields := callFields{Update: "tool_call_update", ID: r.own + id, Status: shown.status}
		if !shown.answered {
			r.Editor.Send(rpc.Notification("$/cancel_request", map[string]string{"requestId": fields.ID}))
			fields.Status, fields.Title = "completed", "belay: this question was answered elsewhere, or has lapsed"
		}
		r.sendUpdate(shown.session, fields)
	}
}

// tell shows a denial or a notice as a tool call, once in a turn. The user knows of those that they made.
func (r *relay) tell(e event.Event) {
	if e.Quiet || e.Approver != "" || e.Kind == event.KindEnv || e.Decision != policy.Deny && !e.IsNotice() {
		return
	}
	sentence := e.Sentence()
	r.mu.Lock()
	session, ok := r.sessions.watched()
	if ok = ok && !r.told[sentence] && len(r.told) < maxTold; ok {
		r.told[sentence] = true
	}
	r.mu.Unlock()
	if !ok {
		return
	}
	fields := callFields{
		Update: "tool_call", ID: fmt.Sprint(r.own, "event-", e.Seq), Kind: kindOther, Status: "completed",
		Title: "belay: " + inline(event.Shorten(sentence, maxTitle)), Content: []json.RawMessage{verbatim(sentence)},
	}
	if e.Decision == policy.Deny {
		fields.Status = "failed"
	}
	r.sendUpdate(session, fields)
}
