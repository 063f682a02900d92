// Package gateway is a sandbox's only way to the network. Its resolver gives
// each name a stand-in address; a trapped connect is joined to a listener of the
// gateway's, which judges the destination, dials it and relays. Start with New
// and Gateway.Connect.
package gateway

import (
	"context"
	"io"
	"net"
	"net/netip"
	"os"
	"sync"
	"sync/atomic"
	"syscall"

	"belay/policy"
	"belay/supervisor/event"
)

// Config is what a gateway needs of its run.
type Config struct {
	// Socket makes a socket inside the sandbox's network namespace.
	Socket func(domain, typ int) (*os.File, error)
	// ProcNet is /proc/PID/net of a process inside.
	ProcNet string
	// Shared says that the run has no network namespace, so that inside is the host.
	Shared bool

	// Judge is the policy's verdict alone. Decide also asks and records.
	Judge  func(policy.Request) policy.Verdict
	Decide policy.Decide
	Emit   func(event.Event)
	Rates  func() []policy.Rate

	// Describe adds to a request what the run knows of its host.
	Describe func(*policy.Request)
	// Registry reports whether the user's tools fetch packages from there. It
	// is called only when the verdict depends on it.
	Registry func(ctx context.Context, name string, port uint16) bool
	// Service returns what serves a destination in the gateway's place, if
	// anything does. That takes the connection over.
	Service func(name string, port uint16) func(conn *net.TCPConn, pid int)

	// Environ is the user's, for an upstream proxy.
	Environ []string
	// Lookup resolves a name; nil is the host's resolver.
	Lookup func(ctx context.Context, name string) ([]netip.Addr, error)
}

// Answer is what a trapped call returns. The zero value is success.
type Answer struct {
	// Continue lets the kernel carry out the call.
	Continue bool
	Errno    syscall.Errno
}

// Gateway serves one sandbox.
type Gateway struct {
	Config
	ctx    context.Context
	cancel context.CancelFunc

	names    standIns
	inlets   inlets
	sink     sink
	buckets  *buckets
	traffic  traffic
	servers  servers
	repeats  repeats
	upstream upstream
	open     atomic.Int32
	// ownListeners holds the inodes of the sockets on which a shared run listens.
	ownListeners sync.Map
	// namespace is the kernel's cookie for the sandbox's network namespace.
	namespace func() (uint64, error)

	mu      sync.Mutex
	closers map[io.Closer]struct{}
}

// New returns a gateway that has opened nothing yet.
func New(c Config) *Gateway {
	if c.Lookup == nil {
		c.Lookup = func(ctx context.Context, name string) ([]netip.Addr, error) {
			return net.DefaultResolver.LookupNetIP(ctx, "ip", name)
		}
	}
	g := &Gateway{Config: c, buckets: &buckets{}, closers: map[io.Closer]struct{}{}}
	g.upstream.config = proxyConfig(c.Environ)
	g.namespace = sync.OnceValues(g.namespaceCookie)
	g.ctx, g.cancel = context.WithCancel(context.Background())
	return g
}

// Close ends every connection and listener, the published ones too.
func (g *Gateway) Close() {
	g.cancel()
	g.mu.Lock()
	defer g.mu.Unlock()
	for c := range g.closers {
		_ = c.Close()
	}
	clear(g.closers)
}

// own ties c to the gateway's life, and returns what closes it sooner.
func (g *Gateway) own(c io.Closer) (release func()) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.ctx.Err() != nil {
		_ = c.Close()
		return func() {}
	}
	g.closers[c] = struct{}{}
	return func() {
		g.mu.Lock()
		delete(g.closers, c)
		g.mu.Unlock()
		_ = c.Close()
	}
}
