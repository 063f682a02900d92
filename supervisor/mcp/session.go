package mcp

import (
	"context"
	"errors"
	"strings"
	"sync"

	"belay/policy"
	"belay/supervisor/event"
	"belay/supervisor/model/jsontree"
	"belay/supervisor/rpc"
)

const (
	methodList   = "tools/list"
	methodCall   = "tools/call"
	methodCancel = "notifications/cancelled"

	maxPending = 1024
)

// Session is one client's conversation with one server, whatever carries it.
type Session struct {
	*server
	pid int

	lock    sync.Mutex
	pending map[string]*pending
}

// pending is a request of the client's that has had no answer.
type pending struct {
	id *jsontree.Node
	// subject is the tool of a call, and the method of any other request.
	method, subject string
	// ctx ends with the answer, or when the client takes the request back.
	ctx    context.Context
	cancel context.CancelFunc
	// sent is unset while the request is being judged.
	sent bool
}

// Open begins a session whose events are those of a process, or with 0 of belay itself.
func (g *Guard) Open(name string, pid int) (*Session, error) {
	s, err := g.server(name)
	if err != nil {
		return nil, err
	}
	return s.open(pid), nil
}

func (s *server) open(pid int) *Session {
	return &Session{server: s, pid: pid, pending: map[string]*pending{}}
}

// admit takes note of a client's message. The pending request is nil for any other sort.
func (s *Session) admit(ctx context.Context, m rpc.Message) (*pending, error) {
	p := &pending{method: m.Method, subject: event.Shorten(m.Method, maxToolName)}
	if m.Method == methodCall {
		if err := checkCall(m); err != nil {
			return nil, err
		}
		p.subject = string(m.Params.Get("name").Text())
	}
	if m.Method == methodCancel {
		s.forget(m.Params.Get("requestId"))
	}
	if m.Method == "" || m.ID == nil {
		return nil, nil
	}
	s.lock.Lock()
	defer s.lock.Unlock()
	switch {
	case s.pending[rpc.Key(m.ID)] != nil:
		return nil, rpc.Errorf(rpc.CodeRequest, "another request with this id has yet to be answered")
	case len(s.pending) == maxPending:
		return nil, rpc.Errorf(rpc.CodeRequest, "%d requests have yet to be answered", maxPending)
	}
	p.id, p.sent = rpc.Keep(m.ID), m.Method != methodCall
	p.ctx, p.cancel = context.WithCancel(ctx)
	s.pending[rpc.Key(m.ID)] = p
	return p, nil
}

// forget ends a request, and reports whether it was pending.
func (s *Session) forget(id *jsontree.Node) bool {
	s.lock.Lock()
	defer s.lock.Unlock()
	p := s.pending[rpc.Key(id)]
	if p != nil {
		p.cancel()
		delete(s.pending, rpc.Key(id))
	}
	return p != nil
}

// sent lists the requests that are with the server.
func (s *Session) sent() (all []*pending) {
	s.lock.Lock()
	defer s.lock.Unlock()
	for _, p := range s.pending {
		if p.sent {
			all = append(all, p)
		}
	}
	return all
}

func (s *Session) awaiting(id *jsontree.Node) *pending {
	s.lock.Lock()
	defer s.lock.Unlock()
	if p := s.pending[rpc.Key(id)]; p != nil && p.sent {
		return p
	}
	return nil
}

// fromClient returns what goes to the server, or else what goes back. It may wait for a person.
func (s *Session) fromClient(m rpc.Message, p *pending) (forward, answer []byte) {
	if m.Method != methodCall {
		return m.Raw, nil
	}
	if forward, answer = s.call(m, p); answer != nil {
		if !s.forget(p.id) {
			return nil, nil
		}
		return nil, answer
	}
	s.lock.Lock()
	defer s.lock.Unlock()
	if p.sent = p.ctx.Err() == nil; !p.sent {
		return nil, nil
	}
	return forward, nil
}

// fromServer returns what goes to the client for a message as rpc.Parse returned it, if anything does.
func (s *Session) fromServer(m rpc.Message, err error) []byte {
	if err == nil && (m.Method != "" || m.ID == nil) {
		return m.Raw
	}
	p := s.awaiting(m.ID)
	if p == nil || m.Method != "" {
		// Unjudged, a result could pass for the answer to a listing.
		if err == nil {
			s.dropped(errors.New("it answers no request"), true)
			return nil
		}
		s.dropped(err, false)
		return nil
	}
	defer s.forget(p.id)
	answer := m.Raw
	switch {
	case err != nil:
	case p.method == methodList && m.Result != nil:
		answer, err = s.listing(m)
	default:
		s.flagInjection(m.Root, p.subject, "result")
		answer = s.capped(m, p)
	}
	if err != nil {
		s.dropped(err, false)
		return rpc.Failure(p.id, rpc.Errorf(rpc.CodeInternal, "the server's answer was not passed on: %s", rpc.Plain(err)))
	}
	return answer
}

// dropped tells of the first message that a server had dropped. One that comes just after a cancellation is no fault.
func (s *Session) dropped(err error, quiet bool) {
	if s.isNews("dropped " + strings.TrimRight(err.Error(), "0123456789")) {
		s.Emit(event.Event{
			Kind: policy.KindMCP, Op: event.OpFail, PID: s.pid, Rule: "mcp-protocol", Quiet: quiet,
			Target: "a message from " + s.name + " was dropped", Reason: event.Shorten(rpc.Plain(err), maxDetail),
		})
	}
}
