package mcp

import (
	"context"
	"errors"
	"sync"

	"belay/policy"
	"belay/supervisor/rpc"
)

// Relay carries the session over stdio, until the server has no more to say.
func (s *Session) Relay(ctx context.Context, client, server *rpc.Stream) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	go s.relayRequests(ctx, client, server)
	for m, err := range server.Messages() {
		if errors.Is(err, rpc.ErrTooLarge) {
			// Whose answer it was is not known, and none must be left waiting.
			s.failAll(client, rpc.Errorf(rpc.CodeInternal, "the server's answer was not passed on: %s", rpc.Plain(err)))
		}
		client.Send(s.fromServer(m, err))
	}
	s.failAll(client, rpc.Errorf(rpc.CodeInternal, "the server %s ended before it answered", s.name))
	client.End()
}

func (s *Session) relayRequests(ctx context.Context, client, server *rpc.Stream) {
	defer server.End()
	var asking sync.WaitGroup
	defer asking.Wait()
	for m, err := range client.Messages() {
		var p *pending
		if err == nil {
			p, err = s.admit(ctx, m)
		}
		if err != nil {
			client.Send(rpc.Refusal(m, err))
			continue
		}
		pass := func() {
			forward, answer := s.fromClient(m, p)
			server.Send(forward)
			client.Send(answer)
		}
		// A question holds up neither other calls nor its own cancellation.
		if m.Method == methodCall && s.Judge(s.request(p.subject)).Decision == policy.Ask {
			asking.Go(pass)
		} else {
			pass()
		}
	}
}

func (s *Session) failAll(client *rpc.Stream, err error) {
	for _, p := range s.sent() {
		if s.forget(p.id) {
			client.Send(rpc.Failure(p.id, err))
		}
	}
}
