package mcp

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/url"
	"strings"
	"sync"

	"belay/policy"
	"belay/policy/host"
	"belay/supervisor/event"
	"belay/supervisor/rpc"
)

const maxSessions = 256

// Proxy serves one server's streamable HTTP endpoint, whatever path is asked for.
type Proxy struct {
	*server
	remote Remote

	lock     sync.Mutex
	sessions map[string]*Session
}

// Proxy returns the handler that leads to a remote server.
func (g *Guard) Proxy(name string, remote Remote) (*Proxy, error) {
	s, err := g.server(name)
	return &Proxy{server: s, remote: remote, sessions: map[string]*Session{}}, err
}

// session finds a request's own. An answer may come on a later stream of the same session.
func (p *Proxy) session(r *http.Request) *Session {
	id, pid := r.Header.Get(sessionHeader), Caller(r.Context())
	if id == "" {
		return p.open(pid)
	}
	p.lock.Lock()
	defer p.lock.Unlock()
	if p.sessions[id] == nil {
		if len(p.sessions) >= maxSessions {
			maps.DeleteFunc(p.sessions, func(_ string, s *Session) bool { return len(s.sent()) == 0 })
		}
		if len(p.sessions) >= maxSessions {
			return p.open(pid)
		}
		p.sessions[id] = p.open(pid)
	}
	return p.sessions[id]
}

type callerKey struct{}

// WithCaller says which process a connection's requests come from.
func WithCaller(ctx context.Context, pid int) context.Context {
	return context.WithValue(ctx, callerKey{}, pid)
}

// Caller is the process that a request came from, or 0.
func Caller(ctx context.Context) int {
	pid, _ := ctx.Value(callerKey{}).(int)
	return pid
}

func reply(w http.ResponseWriter, status int, message []byte) {
	w.Header().Set("Content-Type", jsonType)
	w.WriteHeader(status)
	_, _ = w.Write(message) // the client may have gone
}

// isLocal keeps out web pages, whose requests the server would take for the proxy's own.
func isLocal(r *http.Request) bool {
	origin, err := url.Parse(r.Header.Get("Origin"))
	return err == nil && host.IsLocal((&url.URL{Host: r.Host}).Hostname()) && (origin.String() == "" || host.IsLocal(origin.Hostname()))
}

func (p *Proxy) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	switch {
	case !isLocal(r):
		reply(w, http.StatusForbidden, rpc.Failure(nil, rpc.Errorf(rpc.CodeRequest, "the host and the origin must be localhost")))
	case r.Method == http.MethodPost:
		p.post(w, r)
	case r.Method == http.MethodGet || r.Method == http.MethodDelete:
		p.forward(w, r, p.session(r), nil, nil)
	default:
		reply(w, http.StatusMethodNotAllowed, rpc.Failure(nil, rpc.Errorf(rpc.CodeRequest, "use POST, GET or DELETE")))
	}
}

func (p *Proxy) post(w http.ResponseWriter, r *http.Request) {
	s := p.session(r)
	m, err := readBody(r.Body)
	var asked *pending
	if err == nil {
		asked, err = s.admit(context.WithoutCancel(r.Context()), m)
	}
	if err != nil {
		status := http.StatusBadRequest
		if errors.Is(err, rpc.ErrTooLarge) {
			status = http.StatusRequestEntityTooLarge
		}
		reply(w, status, rpc.Refusal(m, err))
		return
	}
	// A client that leaves takes its question with it.
	judged := context.AfterFunc(r.Context(), func() {
		if asked != nil {
			s.forget(asked.id)
		}
	})
	forward, answer := s.fromClient(m, asked)
	judged()
	switch {
	case answer != nil:
		reply(w, http.StatusOK, answer)
	case forward == nil:
		w.WriteHeader(http.StatusAccepted)
	default:
		if !bytes.Equal(forward, m.Raw) {
			dropMirrored(r.Header, forward)
		}
		p.forward(w, r, s, forward, asked)
	}
}

// dropMirrored takes out the headers in which a client repeats an argument that has been redacted.
func dropMirrored(header http.Header, redacted []byte) {
	maps.DeleteFunc(header, func(name string, values []string) bool {
		return strings.HasPrefix(name, "Mcp-Param-") && !bytes.Contains(redacted, []byte(strings.Join(values, ",")))
	})
}

// endToEnd leaves out the headers that are about one connection or one encoding.
func endToEnd(header http.Header) http.Header {
	header = header.Clone()
	for _, name := range []string{"Connection", "Keep-Alive", "Upgrade", "Te", "Content-Length", "Accept-Encoding", "Content-Encoding"} {
		header.Del(name)
	}
	return header
}

func (p *Proxy) forward(w http.ResponseWriter, r *http.Request, s *Session, body []byte, asked *pending) {
	response, err := p.remote.do(r.Context(), r.Method, endToEnd(r.Header), body)
	if err != nil {
		reply(w, http.StatusBadGateway, s.abandon(asked, err))
		return
	}
	defer response.Body.Close()
	maps.Copy(w.Header(), endToEnd(response.Header))
	if mediaType(response.Header) == eventsType {
		w.WriteHeader(response.StatusCode)
		s.streamEvents(w, response.Body, asked)
		return
	}
	m, err := readBody(response.Body)
	if response.StatusCode >= http.StatusBadRequest || len(m.Raw) == 0 && !errors.Is(err, rpc.ErrTooLarge) {
		if response.StatusCode == http.StatusUnauthorized && s.isNews("sign-in") {
			s.Emit(event.Event{
				Kind: policy.KindMCP, Op: event.OpFail, PID: s.pid, Target: "the server " + s.name + " wants a sign-in",
				Instead: "give it a token in a header; OAuth needs direct: true under mcp_servers",
			})
		}
		// No client takes a result from an error page.
		if asked != nil && response.StatusCode != http.StatusAccepted {
			s.forget(asked.id)
		}
		w.WriteHeader(response.StatusCode)
		_, _ = w.Write(m.Raw)
		return
	}
	answer := s.fromServer(m, err)
	if answer == nil && asked != nil {
		answer = s.abandon(asked, errors.New("the server sent no answer to this request that could be passed on"))
	}
	reply(w, response.StatusCode, answer)
}

// abandon ends a request, if there is one, and returns the error for its client.
func (s *Session) abandon(asked *pending, err error) []byte {
	if asked == nil {
		return rpc.Failure(nil, err)
	}
	s.forget(asked.id)
	return rpc.Failure(asked.id, err)
}

func (s *Session) streamEvents(w http.ResponseWriter, body io.Reader, asked *pending) {
	flush := http.NewResponseController(w).Flush
	_ = flush()
	for e, err := range serverEvents(body) {
		message := e.data
		if err != nil {
			s.dropped(err, false)
			message = s.abandon(asked, err)
		} else if len(e.data) > 0 {
			message = s.fromServer(rpc.Parse(e.data))
		}
		switch {
		case bytes.Equal(message, e.data):
			_, _ = w.Write(e.raw)
		case message != nil:
			_, _ = fmt.Fprintf(w, "%sdata: %s\n\n", e.fields, rpc.OneLine(message))
		}
		if flush() != nil {
			return
		}
	}
}
