// Package gate answers the system calls that the sandbox's filter traps: exec,
// connect, signals, and writes that a read-only mount is about to refuse. It
// reads what each call asks for and hands that to a handler. Start with Serve.
//
// After "continue" the kernel reads the arguments again, so what is judged here
// is a guard rail. The namespaces, the mounts and FUSE are the boundary.
package gate

import (
	"context"
	"errors"
	"fmt"
	"net/netip"
	"os"
	"slices"
	"sync"
	"unsafe"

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
	// ConnectUnix gets the absolute path of a unix socket, resolved as far as it exists.
	ConnectUnix func(ctx context.Context, pid, fd int, path string) Answer
	Signal      func(ctx context.Context, pid int, s Signal) Answer
	// Refused hears of a change that a read-only mount will refuse.
	Refused func(ctx context.Context, r policy.Request)
}

// Gate serves one sandbox's listener.
type Gate struct {
	box      *sandbox.Sandbox
	handlers Handlers
	listener int
	// stop is an eventfd that ends the wait for the next call.
	stop   int
	ctx    context.Context
	cancel context.CancelFunc
	busy   sync.WaitGroup
	routes map[int32]route
}

// route is a trapped call and how to read it.
type route struct {
	sandbox.Match
	// glance, if set, runs on the receiving goroutine and says whether the call
	// needs a closer look. It serves the frequent calls that nearly never do.
	glance func(*call) bool
	handle func(*call) Answer
}

func routes() []route {
	return slices.Concat(execRoutes(), socketRoutes(), signalRoutes(), writeRoutes())
}

// Traps lists the calls that the sandbox's filter must send here.
func Traps() []sandbox.Match {
	var traps []sandbox.Match
	for _, r := range routes() {
		traps = append(traps, r.Match)
	}
	return traps
}

// Serve answers the sandbox's trapped calls until Close.
func Serve(box *sandbox.Sandbox, handlers Handlers) (*Gate, error) {
	stop, err := unix.Eventfd(0, unix.EFD_CLOEXEC)
	if err != nil {
		return nil, os.NewSyscallError("eventfd", err)
	}
	g := &Gate{box: box, handlers: handlers, listener: int(box.Listener.Fd()), stop: stop, routes: map[int32]route{}}
	g.ctx, g.cancel = context.WithCancel(context.Background())
	for _, r := range routes() {
		g.routes[int32(r.Call)] = r
	}
	// From Linux 6.6 the two sides can hand one CPU back and forth. Without that it is only slower.
	_ = unix.IoctlSetInt(g.listener, unix.SECCOMP_IOCTL_NOTIF_SET_FLAGS, unix.SECCOMP_USER_NOTIF_FD_SYNC_WAKE_UP)
	g.busy.Go(g.receive)
	return g, nil
}

// Close withdraws the calls that are held and waits for their handlers.
func (g *Gate) Close() error {
	g.cancel()
	if _, err := unix.Write(g.stop, []byte{1, 0, 0, 0, 0, 0, 0, 0}); err != nil {
		return fmt.Errorf("stop the gate: %w", err)
	}
	g.busy.Wait()
	return errors.Join(unix.Close(g.stop), g.box.Listener.Close())
}

// receive takes calls until one may block. It then starts its successor and
// handles that call itself, which spares the caller a wait for another thread.
func (g *Gate) receive() {
	for {
		c, ok := g.next()
		if !ok {
			return
		}
		r := g.routes[c.Number]
		if r.glance != nil && !r.glance(c) {
			c.answer(proceed)
			continue
		}
		g.busy.Go(g.receive)
		c.answer(r.handle(c))
		return
	}
}

func (g *Gate) next() (*call, bool) {
	for {
		fds := []unix.PollFd{{Fd: int32(g.listener), Events: unix.POLLIN}, {Fd: int32(g.stop), Events: unix.POLLIN}}
		if _, err := unix.Poll(fds, -1); err != nil {
			continue
		}
		if fds[1].Revents != 0 || fds[0].Revents&(unix.POLLHUP|unix.POLLNVAL) != 0 {
			return nil, false
		}
		c := &call{gate: g}
		// This fails when the caller was killed or interrupted meanwhile.
		if fds[0].Revents&unix.POLLIN != 0 && g.ioctl(unix.SECCOMP_IOCTL_NOTIF_RECV, unsafe.Pointer(&c.notification)) == 0 {
			return c, true
		}
	}
}

func (g *Gate) ioctl(request uintptr, arg unsafe.Pointer) unix.Errno {
	for {
		if _, _, errno := unix.Syscall(unix.SYS_IOCTL, uintptr(g.listener), request, uintptr(arg)); errno != unix.EINTR {
			return errno
		}
	}
}
