package supervisor

import (
	"context"
	"fmt"
	"net/netip"
	"os"
	"slices"
	"strings"

	"belay/policy"
	"belay/supervisor/gate"
	"belay/supervisor/gateway"
	"belay/supervisor/gateway/registry"
	"belay/supervisor/offline"
)

// Network is the run's gateway: its hosts, its servers, and what publishes them.
func (r *Run) Network() *gateway.Gateway { return r.gateway }

func (r *Run) judge(request policy.Request) policy.Verdict {
	return r.policy.Load().Judge(request, r.facts)
}

// openNetwork starts the resolver. All else waits for the first connection.
func (r *Run) openNetwork() error {
	registries := registry.New(r.ctx, registry.Options{Environ: os.Environ(), Home: r.place.Home, Exposed: func(path string) bool {
		// What a sub-agent cannot write, its parent may.
		return offline.Exposed(r.root().policy.Load(), r.info.Workspace, path)
	}})
	r.gateway = gateway.New(gateway.Config{
		Shared: r.tier.Shared, Socket: r.box.Socket, ProcNet: fmt.Sprintf("/proc/%d/net", r.box.HostPID()),
		Judge: r.judge, Decide: r.Decide, Emit: r.Emit,
		Rates:    func() []policy.Rate { return r.root().policy.Load().Rates() },
		Describe: r.describe, Registry: registries.Has, Service: r.service, Environ: os.Environ(),
	})
	r.onClose(func() error { r.closeNetwork(); return nil })
	return r.gateway.ServeDNS()
}

// closeNetwork returns once the last of the run's requests has been recorded.
func (r *Run) closeNetwork() {
	r.models.proxy.Close()
	r.gateway.Close()
	r.checkAllMarkers()
}

// describe adds what the model proxy knows to a connection that does not pass it.
func (r *Run) describe(request *policy.Request) {
	r.models.plan.Describe(request)
	request.Wary = r.root().models.wary.Load()
}

// networkEnvironment points clients at the model proxy, and at no other.
func (r *Run) networkEnvironment(env []string) []string {
	return r.models.plan.Environment(slices.DeleteFunc(env, func(entry string) bool {
		name, _, _ := strings.Cut(entry, "=")
		return gateway.IsProxyVariable(name) && !slices.Contains(r.options.KeepEnv, name)
	}))
}

// learn enters a process in the table while it is held, since its event may come after its end.
func (r *Run) learn(pid int) { r.procs.with(pid, func(*process) {}) }

func (r *Run) connect(ctx context.Context, pid, fd int, to netip.AddrPort) gate.Answer {
	r.learn(pid)
	return gate.Answer(r.gateway.Connect(ctx, pid, fd, to))
}

func (r *Run) send(_ context.Context, pid int, to netip.AddrPort) gate.Answer {
	return gate.Answer(r.gateway.Send(pid, to))
}

func (r *Run) listen(_ context.Context, pid, fd int) gate.Answer {
	r.learn(pid)
	if r.tier.Shared {
		if answer, isUnix := r.listenUnix(pid, fd); isUnix {
			return answer
		}
	}
	return gate.Answer(r.gateway.Listen(pid, fd))
}
