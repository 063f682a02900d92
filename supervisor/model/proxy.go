// Package model is the proxy between an agent and its model's API. It swaps the
// stand-in key for the real one, keeps secrets out of requests, counts tokens
// and holds the run to its budget. Start with NewPlan, then New.
package model

import (
	"context"
	"crypto/tls"
	"errors"
	"io"
	"log"
	"maps"
	"net"
	"net/http"
	"slices"
	"sync"
	"time"

	"belay/policy"
	"belay/policy/host"
	"belay/supervisor/event"
	"belay/supervisor/model/dlp"
	"belay/supervisor/model/secret"
	"belay/supervisor/model/usage"
)

// maxScans is how many request bodies are read and scanned at once. More wait.
const maxScans = 16

// Config is what a proxy needs of its run.
type Config struct {
	Plan   *Plan
	Prices usage.Prices
	// Rules are those of the policy in force.
	Rules  func() (policy.Models, policy.DLP)
	Judge  func(policy.Request) policy.Verdict
	Decide policy.Decide
	Emit   func(event.Event)
	// Dial opens a connection under the network's rules.
	Dial func(context.Context, policy.Request) (net.Conn, error)

	// Turn hears each new prompt of the user's, before the model does.
	Turn func(prompt string)
	// Found hears that a value was redacted, or that a tool's result read like an injection.
	Found func(kind policy.Kind)
}

// Proxy serves one run. It starts nothing until its first connection.
type Proxy struct {
	Config
	start     sync.Once
	server    *http.Server
	transport *http.Transport
	arrivals  arrivals
	busy      sync.RWMutex
	scans     chan struct{}

	keysMu sync.Mutex
	keys   map[string]string
	stored *secret.Store

	ledger *ledger
	seen   seen
}

// New returns a proxy for the routes of a plan.
func New(c Config) *Proxy {
	return &Proxy{
		Config: c, keys: maps.Clone(c.Plan.keys), stored: c.Plan.setting.Stored, scans: make(chan struct{}, maxScans),
		ledger:   &ledger{},
		arrivals: arrivals{conns: make(chan net.Conn), closed: make(chan struct{})},
	}
}

// Beside returns another proxy that draws on the same budget.
func (p *Proxy) Beside(c Config) *Proxy {
	other := New(c)
	other.ledger = p.ledger
	return other
}

// caller is a connection from inside, with whose it is and where it was meant to go.
type caller struct {
	*net.TCPConn
	pid  int
	host string
	port uint16
}

func (c caller) isProxy() bool { return c.host == host.Local && c.port == Port }

type (
	callerKey   struct{}
	exchangeKey struct{}
)

// Service returns what serves a destination: the proxy's own port, and each
// upstream that speaks plain HTTP, so that nothing goes round the proxy to those.
func (p *Proxy) Service(name string, port uint16) func(*net.TCPConn, int) {
	to := caller{host: name, port: port}
	plain := func(r *route) bool { return r.base.Scheme == "http" && r.isAt(name, port) }
	if !to.isProxy() && !slices.ContainsFunc(p.Plan.routes, plain) {
		return nil
	}
	return func(conn *net.TCPConn, pid int) {
		p.start.Do(p.listen)
		select {
		case p.arrivals.conns <- caller{conn, pid, name, port}:
		case <-p.arrivals.closed:
			_ = conn.Close()
		}
	}
}

func (p *Proxy) listen() {
	p.transport = &http.Transport{
		DialContext: func(ctx context.Context, _, _ string) (net.Conn, error) {
			if x, ok := ctx.Value(exchangeKey{}).(*exchange); ok {
				return x.dial()
			}
			return nil, errors.ErrUnsupported
		},
		TLSClientConfig: &tls.Config{MinVersion: tls.VersionTLS12}, TLSHandshakeTimeout: 30 * time.Second,
		ForceAttemptHTTP2: true, DisableCompression: true, MaxIdleConnsPerHost: maxScans, IdleConnTimeout: 90 * time.Second,
	}
	p.server = &http.Server{
		Handler: http.HandlerFunc(p.serve), ErrorLog: log.New(crashes{p}, "", 0), ReadHeaderTimeout: time.Minute,
		ConnContext: func(ctx context.Context, conn net.Conn) context.Context {
			return context.WithValue(ctx, callerKey{}, conn)
		},
	}
	go func() { _ = p.server.Serve(&p.arrivals) }()
}

// crashes takes what the HTTP server would print, which is a handler's panic.
type crashes struct{ *Proxy }

func (c crashes) Write(text []byte) (int, error) {
	c.Emit(event.Event{Kind: policy.KindModel, Op: event.OpFail, Decision: policy.Audit, Target: "the model proxy", Detail: dlp.Mask(string(text))})
	return len(text), nil
}

// Close ends the requests in flight, and waits until each has been recorded.
func (p *Proxy) Close() {
	p.start.Do(func() {})
	_ = p.arrivals.Close()
	if p.server != nil {
		_ = p.server.Close()
		p.busy.Lock()
		defer p.busy.Unlock()
		p.transport.CloseIdleConnections()
	}
}

// arrivals is a listener for the connections that the gateway hands over.
type arrivals struct {
	conns  chan net.Conn
	closed chan struct{}
	once   sync.Once
}

func (a *arrivals) Accept() (net.Conn, error) {
	select {
	case conn := <-a.conns:
		return conn, nil
	case <-a.closed:
		return nil, io.EOF
	}
}

func (a *arrivals) Close() error {
	a.once.Do(func() { close(a.closed) })
	return nil
}

func (*arrivals) Addr() net.Addr { return &net.TCPAddr{Port: Port} }
