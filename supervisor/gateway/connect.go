package gateway

import (
	"context"
	"errors"
	"net"
	"net/netip"
	"slices"
	"time"

	"golang.org/x/sys/unix"

	"belay/internal/descriptors"
	"belay/policy"
	"belay/policy/host"
)

const (
	// insidePatience bounds the wait for a server inside whose backlog is full.
	insidePatience = 50 * time.Millisecond
	// watchInterval is how often a connection that waits is checked for its client.
	watchInterval = 250 * time.Millisecond
)

// Connect answers a connect on fd, a duplicate of the caller's socket, which
// stays the caller's to close. It holds a blocking socket until the connection
// stands or fails, and never holds any other for a person or a remote host.
func (g *Gateway) Connect(ctx context.Context, pid, fd int, to netip.AddrPort) Answer {
	return g.settled(fd, g.connect(ctx, pid, fd, to))
}

func (g *Gateway) connect(ctx context.Context, pid, fd int, to netip.AddrPort) Answer {
	s, err := inspect(fd)
	if err != nil {
		return failure(err)
	}
	if !s.isIP() {
		return Answer{Errno: unix.EAFNOSUPPORT}
	}
	if g.foreign(s) {
		return Answer{Errno: unix.EPERM}
	}
	to = netip.AddrPortFrom(to.Addr().Unmap().WithZone(""), to.Port())
	if !s.stream {
		return g.connectDatagram(s, pid, to)
	}
	if !s.idle() {
		return Answer{Continue: true}
	}
	name, known := g.nameOf(to.Addr())
	if !known {
		return Answer{Errno: unix.EHOSTUNREACH}
	}
	if name == host.Local && (!g.Shared || g.ownsPort(to.Port())) {
		if answer := g.connectInside(s, to); answer.Errno != unix.ECONNREFUSED {
			return answer
		}
	}
	serve := g.Service(name, to.Port())
	if serve == nil && g.upstream.isAt(name, to.Port()) {
		serve = g.serveAsProxy
	}
	if serve == nil {
		serve = g.ownService(to)
	}
	if serve != nil {
		conn, err := g.join(s, to.Addr())
		if err == nil {
			go serve(conn, pid)
		}
		return failure(err)
	}
	r := g.request(pid, name, to.Port())
	if name == host.Local && !g.meantForHost(r) {
		return Answer{Errno: unix.ECONNREFUSED}
	}
	return g.connectOut(ctx, s, to.Addr(), r)
}

func (g *Gateway) nameOf(addr netip.Addr) (string, bool) {
	switch {
	case isLocal(addr):
		return host.Local, true
	case isStandIn(addr):
		return g.names.name(addr)
	default:
		return addr.String(), true
	}
}

func (g *Gateway) request(pid int, name string, port uint16) policy.Request {
	r := policy.Request{Kind: policy.KindNetwork, Op: policy.OpConnect, PID: pid, Host: name, Port: port}
	g.Describe(&r)
	return r
}

// connectInside gives servers inside the first claim on a local port.
func (g *Gateway) connectInside(s socket, to netip.AddrPort) Answer {
	if g.inlets.holds(to) {
		return Answer{Errno: unix.ECONNREFUSED}
	}
	err := s.connect(to, insidePatience)
	if errors.Is(err, unix.EINPROGRESS) && s.blocking {
		return Answer{Continue: true}
	}
	return failure(err)
}

// meantForHost reports whether a connection that nothing inside took is one to
// the host. The kernel's tables take milliseconds to read, so an opened port needs none.
func (g *Gateway) meantForHost(r policy.Request) bool {
	if g.Shared {
		return listensOn(hostProcNet, r.Port) && !g.ownsPort(r.Port)
	}
	// A server inside may have the port in the other address family.
	if g.servers.publishes(r.Port) || g.servers.hasHeard(r.Port) && listensOn(g.ProcNet, r.Port) {
		return false
	}
	return g.Judge(r).Permits() || listensOn(hostProcNet, r.Port)
}

func (g *Gateway) connectOut(ctx context.Context, s socket, family netip.Addr, r policy.Request) Answer {
	if int(g.open.Add(1)) > descriptors.Connections() {
		g.open.Add(-1)
		return failure(g.refuse(r, policy.Verdict{Rule: "too-many-connections", Reason: "the run has as many connections open as it may"}))
	}
	way := &passage{request: r}
	if s.blocking || r.Host == host.Local && g.Judge(r).Decision != policy.Ask || g.closedOutright(ctx, r) {
		if way.open(ctx, g); way.err != nil && !way.explainable() {
			g.open.Add(-1)
			return way.failure()
		}
	}
	client, err := g.join(s, family)
	if err != nil {
		way.close()
		g.open.Add(-1)
		return failure(err)
	}
	go func() {
		defer g.open.Add(-1)
		g.serve(client, way)
	}()
	return Answer{}
}

// closedOutright reports whether the request is denied with nobody asked.
func (g *Gateway) closedOutright(ctx context.Context, r policy.Request) bool {
	if g.Judge(r).Decision != policy.Deny {
		return false
	}
	_, v := g.judge(ctx, r)
	return v.Decision == policy.Deny
}

// passage is the way out for one connection: not yet tried, open or failed.
type passage struct {
	request policy.Request
	server  *outbound
	err     error
}

func (p *passage) open(ctx context.Context, g *Gateway) {
	if p.server == nil && p.err == nil {
		p.server, p.err = g.dial(ctx, p.request, true)
	}
}

func (p *passage) close() {
	if p.server != nil {
		_ = p.server.Close()
	}
}

// explainable reports whether to accept a refused connection, so as to name the
// rule in HTTP. Programs probe local ports to find a free or a ready one, so
// those are accepted only when a rule was written for them.
func (p *passage) explainable() bool {
	var refusal *Refusal
	if !errors.As(p.err, &refusal) || refusal.Verdict.Rule == policy.RuleHostPort {
		return false
	}
	port := p.request.Port
	databases := []uint16{1433, 1521, 3306, 5432, 6379, 11211, 27017}
	return port == 80 || port >= 1024 && !slices.Contains(databases, port)
}

func (p *passage) failure() Answer {
	if p.request.Host == host.Local {
		return Answer{Errno: unix.ECONNREFUSED}
	}
	return failure(p.err)
}

func (g *Gateway) serve(client *net.TCPConn, way *passage) {
	defer g.own(client)()
	g.whileWaiting(client, func(ctx context.Context) { way.open(ctx, g) })
	if way.err != nil {
		explain(client, way.err)
		return
	}
	defer g.own(way.server)()
	if way.server.forward != nil {
		forwardHTTP(client, way.server)
		return
	}
	relay(client, way.server, func() ([]byte, error) { return g.checkOpening(client, way.request) })
}

// whileWaiting runs open with a context that ends if the client goes.
func (g *Gateway) whileWaiting(client *net.TCPConn, open func(context.Context)) {
	ctx, cancel := context.WithCancel(g.ctx)
	defer cancel()
	watch := time.AfterFunc(watchInterval, func() { g.watch(client, ctx.Done(), cancel) })
	defer watch.Stop()
	open(ctx)
}

// watch withdraws the question once the client has gone. A client that has only
// finished sending still holds its socket, and so still waits.
func (g *Gateway) watch(client *net.TCPConn, opened <-chan struct{}, withdraw func()) {
	tick := time.NewTicker(watchInterval)
	defer tick.Stop()
	for !hungUp(client) || holdsSocket(g.ProcNet, addrPort(client.RemoteAddr())) {
		select {
		case <-opened:
			return
		case <-tick.C:
		}
	}
	withdraw()
}

func hungUp(conn *net.TCPConn) bool {
	raw, err := conn.SyscallConn()
	if err != nil {
		return true
	}
	poll := []unix.PollFd{{Events: unix.POLLRDHUP}}
	err = raw.Control(func(fd uintptr) {
		poll[0].Fd = int32(fd)
		_, _ = unix.Poll(poll, 0)
	})
	return err != nil || poll[0].Revents != 0
}
