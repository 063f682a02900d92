// Package gate answers the system calls that the sandbox's filter traps: exec,
// connect, signals, and writes that a read-only mount is about to refuse. It
// reads what each call asks for and hands that to a handler. Start with Serve.
//
// After "continue" the kernel reads the arguments again, so what is judged here
// is a guard rail. The namespaces, the mounts and FUSE are the boundary. In the
// Shared tier there is no namespace, so no connect or listen is ever continued.
package gate

import (
	"context"
	"net/netip"
	"slices"
	"sync"

	"golang.org/x/sys/unix"

	"belay/policy"
	"belay/supervisor/sandbox"
)

// Answer is what becomes of a trapped call. With Continue the kernel carries it
// out; otherwise it returns Errno, and the zero value is success.
type Answer struct {
	Continue bool
	Errno    unix.Errno
}

var proceed = Answer{Continue: true}

// Handlers decide the trapped calls. Each runs in its own goroutine and may
// block; its context ends if the caller dies. A pid is the sandbox's own number,
// and an fd is a duplicate of the caller's socket, closed when the handler returns.
type Handlers struct {
	Exec    func(ctx context.Context, e Exec) Answer
	Connect func(ctx context.Context, pid, fd int, to netip.AddrPort) Answer
	// Send gets a datagram, or a TCP fast open, with an address of its own.
	Send   func(ctx context.Context, pid int, to netip.AddrPort) Answer
	Listen func(ctx context.Context, pid, fd int) Answer
	// Bind gets a bind to an IP address, in the Shared tier alone.
	Bind func(ctx context.Context, pid, fd int, at netip.AddrPort) Answer
	// ConnectUnix gets the absolute path of a unix socket, resolved as far as it
	// exists. In the Shared tier it gets abstract names too, as @name.
	ConnectUnix func(ctx context.Context, pid, fd int, path string) Answer
	Signal      func(ctx context.Context, pid int, s Signal) Answer
	// Refused hears of a change that a read-only mount will refuse.
	Refused func(ctx context.Context, r policy.Request)
}

// Gate serves one sandbox's trapped calls.
type Gate struct {
	box      *sandbox.Sandbox
	handlers Handlers
	source   source
	ctx      context.Context
	cancel   context.CancelFunc
	busy     sync.WaitGroup
	routes   map[int32]route
	// reserve is held by the goroutine that waits on turn.
	reserve sync.Mutex
	turn    chan struct{}
}

// source is where trapped calls come from: the seccomp listener, or ptrace.
type source interface {
	// next waits for a call. It returns false once interrupt has been called.
	next() (notification, bool)
	answer(notification, Answer)
	// waiting reports whether the caller still wants its answer.
	waiting(notification) bool
	interrupt()
	close() error
}

// route is a trapped call and how to read it.
type route struct {
	sandbox.Match
	// glance, if set, runs on the receiving goroutine and says whether the call
	// needs a closer look. It serves the frequent calls that nearly never do.
	glance func(*call) bool
	handle func(*call) Answer
}

func routes(tier sandbox.Tier) []route {
	return slices.Concat(execRoutes(), socketRoutes(tier), signalRoutes(tier), writeRoutes())
}

// Traps lists the calls that the sandbox's filter must send here.
func Traps(tier sandbox.Tier) []sandbox.Match {
	var traps []sandbox.Match
	for _, r := range routes(tier) {
		traps = append(traps, r.Match)
	}
	return traps
}

// Serve answers the sandbox's trapped calls until Close.
func Serve(box *sandbox.Sandbox, handlers Handlers) (*Gate, error) {
	g := &Gate{box: box, handlers: handlers, routes: map[int32]route{}, turn: make(chan struct{})}
	var err error
	if box.Tier.Ptrace {
		g.source, err = trace(box.HostPID())
	} else {
		g.source, err = listen(box.Listener)
	}
	if err != nil {
		return nil, err
	}
	g.ctx, g.cancel = context.WithCancel(context.Background())
	for _, r := range routes(box.Tier) {
		g.routes[int32(r.Call)] = r
	}
	g.busy.Go(g.receive)
	return g, nil
}

// Close withdraws the calls that are held and waits for their handlers.
func (g *Gate) Close() error {
	g.cancel()
	g.source.interrupt()
	g.busy.Wait()
	return g.source.close()
}

// receive takes calls until one may block. It then calls on a successor and
// handles that call itself, which spares the caller a wait for another thread.
func (g *Gate) receive() {
	for {
		n, ok := g.source.next()
		if !ok {
			return
		}
		c := &call{notification: n, gate: g}
		switch r, ours := g.routes[n.Number]; {
		case !ours:
			// A filter of the agent's own has asked for a tracer.
			g.source.answer(n, Answer{Errno: unix.ENOSYS})
		case r.glance != nil && !r.glance(c):
			g.source.answer(n, proceed)
		default:
			select {
			case g.turn <- struct{}{}:
			default:
				g.busy.Go(g.receive)
			}
			if g.source.answer(n, r.handle(c)); !g.awaitTurn() {
				return
			}
		}
	}
}

// awaitTurn keeps one goroutine to be the next successor: a new one spends a
// tenth of an exec's handling on growing its stack.
func (g *Gate) awaitTurn() bool {
	if !g.reserve.TryLock() {
		return false
	}
	defer g.reserve.Unlock()
	select {
	case <-g.turn:
		return true
	case <-g.ctx.Done():
		return false
	}
}
