package supervisor

import (
	"context"
	"errors"
	"net/netip"
	"path/filepath"
	"strings"
	"sync"

	"golang.org/x/sys/unix"

	"belay/policy"
	"belay/supervisor/gate"
	"belay/supervisor/sandbox"
)

// This file keeps sockets inside the run where there is no network namespace.
// The supervisor carries out each listen and connect on the caller's socket.

// ownSockets are the unix sockets on which the run listens, by path or @name.
type ownSockets struct{ sync.Map }

func (o *ownSockets) has(name string) bool {
	_, ok := o.Load(name)
	return ok
}

func answerOf(err error) (answer gate.Answer) {
	errors.As(err, &answer.Errno)
	return answer
}

func (r *Run) bind(_ context.Context, _, fd int, at netip.AddrPort) gate.Answer {
	return gate.Answer(r.gateway.Bind(fd, at))
}

// listenUnix starts a unix socket listening, and reports whether fd was one.
func (r *Run) listenUnix(pid, fd int) (gate.Answer, bool) {
	address, _ := unix.Getsockname(fd)
	bound, ok := address.(*unix.SockaddrUnix)
	if !ok {
		return gate.Answer{}, false
	}
	name := bound.Name
	if !strings.HasPrefix(name, "@") {
		if dir, err := r.box.Cwd(pid); err == nil && !filepath.IsAbs(name) {
			name = dir + "/" + name
		}
		// Elsewhere it could only be a symlink that has since been turned to a host's socket.
		if name, _ = r.box.Resolve(name, func() int { return pid }); r.box.MountOf(name) != sandbox.Direct {
			return gate.Answer{Errno: unix.EACCES}, true
		}
	}
	r.ownSockets.Store(name, true)
	return answerOf(unix.Listen(fd, unix.SOMAXCONN)), true
}

// connectAbstract judges an abstract name, which here may be the host's.
func (r *Run) connectAbstract(ctx context.Context, pid, fd int, name string) gate.Answer {
	if !r.ownSockets.has(strings.TrimRight(name, "\x00")) {
		r.settle(ctx, policy.Request{Kind: policy.KindSocket, Op: policy.OpConnect, PID: pid, Path: name},
			policy.Verdict{Decision: policy.Deny, Fixed: true, Rule: "abstract-socket", Reason: "it was not made inside the run"})
		return gate.Answer{Errno: unix.ECONNREFUSED}
	}
	return answerOf(unix.Connect(fd, &unix.SockaddrUnix{Name: name}))
}
