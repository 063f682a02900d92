// Package acp stands between an editor and an agent that speak version 1 of the
// Agent Client Protocol. What would act with the editor's rights goes to a
// deputy inside the sandbox instead, and belay's prompts go to the editor.
// Start with Relay.
package acp

import (
	"context"
	"crypto/rand"
	"errors"
	"strings"
	"sync"

	"belay/policy"
	"belay/supervisor/control"
	"belay/supervisor/event"
	"belay/supervisor/model/jsontree"
	"belay/supervisor/rpc"
)

const (
	methodInitialize = "initialize"
	methodPrompt     = "session/prompt"
	methodUpdate     = "session/update"
	methodPermission = "session/request_permission"

	// maxPending bounds the requests that wait for the agent, and those that wait for the deputy.
	maxPending = 256
	// maxQueued bounds the editor's messages that a paused agent has yet to read.
	maxQueued = 4096
	// maxStray bounds the errors about no request: an agent that logs each to its standard output would never stop.
	maxStray = 100
)

// Config is what a relay needs of its run.
type Config struct {
	Workspace string
	Desk      *control.Desk
	Events    *event.Feed
	Emit      func(event.Event)
	// Approve reports whether the policy plainly allows an operation on all these paths, and records it if so.
	Approve func(op policy.Op, paths []string) bool
	// Refuse records a denial that is the deputy's own.
	Refuse func(policy.Request, policy.Verdict) event.Event
	// Binary is belay's path inside the sandbox.
	Binary string
	// Direct reports whether an MCP server is to be left unmediated.
	Direct func(server string) bool
	// Left hears that the editor or the agent has closed its stream.
	Left func()
}

// Peers are the three that a relay speaks to.
type Peers struct{ Editor, Agent, Deputy *rpc.Stream }

type relay struct {
	Config
	Peers
	// own starts the IDs of belay's requests and tool calls. The agent never sees it, so it can forge neither.
	own string
	// toAgent keeps the editor's answers to prompts from waiting behind an agent that is paused for them.
	toAgent chan []byte
	// opened wakes the prompts and notices that have had no session or turn to appear in.
	opened chan struct{}

	calls   toolCalls
	screens screens
	// stray belongs to the goroutine that reads the agent.
	stray int

	mu          sync.Mutex
	initialized bool
	// asked holds the editor's requests that the agent has yet to answer, and errands the agent's that the deputy has.
	asked   map[string]request
	errands map[string]errand
	// agentGone and deputyGone are set once nothing more can be answered.
	agentGone, deputyGone bool
	sessions              sessions
	prompts               map[string]shownPrompt
	// told holds what the editor has been told of in this turn. It is nil before the first.
	told map[string]bool
}

// request is one of the editor's.
type request struct {
	id                   *jsontree.Node
	method, session, cwd string
}

// Relay carries the conversation until the agent has no more to say.
func Relay(ctx context.Context, c Config, peers Peers) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	r := &relay{
		Config: c, Peers: peers, own: "belay-" + rand.Text() + "-", toAgent: make(chan []byte, maxQueued), opened: make(chan struct{}, 1),
		asked: map[string]request{}, errands: map[string]errand{}, prompts: map[string]shownPrompt{},
	}
	go r.readEditor()
	go r.readDeputy()
	go r.watch(ctx)
	go func() {
		for message := range r.toAgent {
			r.Agent.Send(message)
		}
		r.Agent.End()
	}()
	r.readAgent()
	r.Left()
}

func (r *relay) readAgent() {
	for m, err := range r.Agent.Messages() {
		if err == nil {
			err = r.fromAgent(m)
		}
		if err != nil {
			r.refuseAgent(m, err)
		}
	}
	r.mu.Lock()
	left := r.asked
	r.asked, r.agentGone = map[string]request{}, true
	r.mu.Unlock()
	for _, each := range left {
		r.Editor.Send(rpc.Failure(each.id, errAgentGone))
	}
}

var errAgentGone = errors.New("the agent ended before it answered")

func (r *relay) readEditor() {
	defer r.Left()
	defer close(r.toAgent)
	for m, err := range r.Editor.Messages() {
		if err == nil && m.Method == "" && r.isOwn(m.ID) {
			r.answered(m)
			continue
		}
		message := m.Raw
		if err == nil && m.Method != "" && m.ID != nil {
			message, err = r.admit(m)
		}
		if err != nil {
			r.Editor.Send(rpc.Refusal(m, err))
		} else {
			r.toAgent <- message
		}
	}
}

func (r *relay) isOwn(id *jsontree.Node) bool { return strings.HasPrefix(string(id.Text()), r.own) }

// admit takes note of a request of the editor's, and returns it as the agent is to get it.
func (r *relay) admit(m rpc.Message) ([]byte, error) {
	message, err := r.fitRequest(m)
	if err != nil {
		return nil, err
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	_, repeated := r.asked[rpc.Key(m.ID)]
	switch r.initialized = r.initialized || m.Method == methodInitialize; {
	case r.agentGone:
		return nil, errAgentGone
	case !r.initialized:
		return nil, rpc.Errorf(rpc.CodeRequest, "initialize must come first")
	case repeated:
		return nil, rpc.Errorf(rpc.CodeRequest, "another request with this id has yet to be answered")
	case len(r.asked) == maxPending:
		return nil, rpc.Errorf(rpc.CodeRequest, "%d requests have yet to be answered", maxPending)
	}
	asked := request{rpc.Keep(m.ID), m.Method, string(m.Params.Get("sessionId").Text()), string(m.Params.Get("cwd").Text())}
	r.asked[rpc.Key(m.ID)] = asked
	switch m.Method {
	case "session/load", "session/resume":
		// The agent may act in it before it answers.
		r.open(asked.session, asked.cwd)
	case methodPrompt:
		r.sessions.begin(asked.session)
		r.told = map[string]bool{}
		r.wake()
	}
	return message, nil
}

// fromAgent passes a message on, or serves it. An error is for the agent.
func (r *relay) fromAgent(m rpc.Message) error {
	family, _, _ := strings.Cut(strings.ToLower(m.Method), "/")
	switch {
	case m.Method == "":
		return r.response(m)
	case r.isOwn(m.ID):
		return rpc.Errorf(rpc.CodeRequest, "that id is taken")
	case family == "fs" || family == "terminal":
		return r.delegate(m)
	case family == "mcp" || family == "proxy":
		return rpc.Errorf(rpc.CodeMethod, "%.100q would act with the editor's rights, and is not served", m.Method)
	case m.Method == methodUpdate:
		r.update(m)
	case m.Method == methodPermission:
		return r.permission(m)
	default:
		r.Editor.Send(m.Raw)
	}
	return nil
}

// settle ends a request of the editor's, if it is pending.
func (r *relay) settle(id, result *jsontree.Node) (request, bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	asked, ok := r.asked[rpc.Key(id)]
	delete(r.asked, rpc.Key(id))
	if session := result.Get("sessionId"); asked.cwd != "" && session.IsString() {
		r.open(string(session.Text()), asked.cwd)
	}
	if asked.method == methodPrompt {
		r.sessions.end(asked.session)
	}
	return asked, ok
}

func (r *relay) response(m rpc.Message) error {
	if m.ID == nil {
		// It is an error about no request, to which no error may be sent in turn.
		return nil
	}
	asked, ok := r.settle(m.ID, m.Result)
	if !ok {
		return rpc.Errorf(rpc.CodeRequest, "that response answers no request")
	}
	message, err := r.fitResponse(m, asked)
	if err != nil {
		message = rpc.Failure(asked.id, err)
	}
	r.Editor.Send(message)
	return nil
}

func (r *relay) refuseAgent(m rpc.Message, err error) {
	if m.Method != "" && m.ID != nil {
		r.Agent.Send(rpc.Failure(m.ID, err))
		return
	}
	if asked, ok := r.settle(m.ID, nil); ok {
		r.Editor.Send(rpc.Failure(asked.id, rpc.Errorf(rpc.CodeInternal, "the agent's answer was not passed on: %s", rpc.Plain(err))))
	}
	if r.stray++; r.stray == 1 {
		r.Emit(event.Event{Kind: event.KindRun, Op: "acp", Target: "a message from the agent was dropped", Reason: rpc.Plain(err)})
	}
	if r.stray <= maxStray {
		r.Agent.Send(rpc.Failure(nil, err))
	}
}

// Decline answers an editor's first request with the reason why no agent will.
func Decline(editor *rpc.Stream, reason error) {
	for m, err := range editor.Messages() {
		if err == nil && m.ID != nil {
			editor.Send(rpc.Failure(m.ID, reason))
			return
		}
	}
}
