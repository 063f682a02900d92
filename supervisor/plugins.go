package supervisor

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"path/filepath"
	"sync"

	"belay/policy"
	"belay/policy/host"
	"belay/supervisor/event"
	"belay/supervisor/plugin"
)

// maxJudging is how many modules run at once, which bounds their memory.
const maxJudging = 4

// plugins are a run's compiled modules. Each is compiled when it is first asked.
type plugins struct {
	mu       sync.Mutex
	compiled map[moduleKey]func() (*plugin.Module, error)
	turns    chan struct{}
}

type moduleKey struct {
	hash   string
	meters policy.Meters
}

// hostCallKey marks the context of a module's own request, which is put to no module.
type hostCallKey struct{}

// consult runs the modules that a verdict names.
func (r *Run) consult(ctx context.Context, request policy.Request, v policy.Verdict) policy.Verdict {
	if v.Referral == nil {
		return v
	}
	if ctx.Value(hostCallKey{}) != nil || r.family.forModule {
		return v.Referral.Otherwise
	}
	return r.root().plugins.judge(ctx, r.place.State, r.info.Workspace, request, *v.Referral, func(each *policy.Plugin) plugin.Host {
		return r.hostFor(each, request.PID)
	})
}

func (p *plugins) judge(ctx context.Context, state, workspace string, request policy.Request, referral policy.Referral, hostFor func(*policy.Plugin) plugin.Host) policy.Verdict {
	v := referral.Otherwise
	for _, each := range referral.Plugins {
		var answer plugin.Answer
		var fuel int64
		module, err := p.module(each, state)
		if err == nil {
			p.turns <- struct{}{}
			answer, fuel, err = module.Judge(context.WithValue(ctx, hostCallKey{}, true), hostFor(each), workspace, request)
			<-p.turns
		}
		own := each.Verdict
		own.Decision, own.Detail = answer.Decision, fmt.Sprintf("plugin %s used %d fuel", own.Rule, fuel)
		own.Quiet = own.Quiet || own.Decision == policy.Allow && request.Kind == policy.KindFile
		if answer.Reason != "" {
			own.Reason = event.Shorten(answer.Reason, maxTarget)
		}
		if answer.Message != "" {
			own.Instead = event.Shorten(answer.Message, maxTarget)
		}
		if failure, ok := errors.AsType[*plugin.Error](err); ok {
			own.Decision, own.Fixed, own.Quiet = policy.Deny, true, false
			own.Reason, own.Instead = fmt.Sprintf("%s error: %s", failure.Failure, failure.Cause), "the user must "+failure.Hint()
		}
		if v = v.Tighten(own); v.Fixed {
			break
		}
	}
	return v
}

func (p *plugins) module(each *policy.Plugin, state string) (*plugin.Module, error) {
	p.mu.Lock()
	if p.compiled == nil {
		p.compiled, p.turns = map[moduleKey]func() (*plugin.Module, error){}, make(chan struct{}, maxJudging)
	}
	key := moduleKey{each.Hash, each.Meters}
	if p.compiled[key] == nil {
		p.compiled[key] = sync.OnceValues(func() (*plugin.Module, error) {
			return plugin.Compile(context.Background(), each.Module, each.Meters, plugin.Engine{Native: true, CacheDir: filepath.Join(state, "wasm")})
		})
	}
	compile := p.compiled[key]
	p.mu.Unlock()
	return compile()
}

// hostFor is the world of a module that judges for a process. Each call must
// lie within its capabilities, and then passes Decide as the process's own would.
func (r *Run) hostFor(each *policy.Plugin, pid int) plugin.Host {
	return plugin.Host{
		Args: []string{each.Verdict.Rule}, Env: each.Capabilities.Variables(r.moduleEnvironment()),
		Allow: func(ctx context.Context, call policy.Request) error {
			call.PID = pid
			if err := r.within(ctx, each.Capabilities, call); err != nil || call.Kind != policy.KindFile {
				return err
			}
			if !r.policy.Load().SameOutside(call.Path) || call.Op != policy.OpStat && !r.Decide(ctx, call).Permits() {
				return os.ErrPermission
			}
			return nil
		},
		Dial: func(ctx context.Context, name string, port uint16) (net.Conn, error) {
			name, err := host.Normalize(name)
			if err != nil {
				return nil, err
			}
			if host.IsLocal(name) {
				name = host.Local
			}
			request := policy.Request{Kind: policy.KindNetwork, Op: policy.OpConnect, PID: pid, Host: name, Port: port}
			r.describe(&request)
			return r.gateway.Dial(ctx, request)
		},
		Command: func(ctx context.Context, argv []string, stdin io.Reader, stdout, stderr io.Writer) (int, error) {
			return r.commandFor(ctx, each, argv, stdin, stdout, stderr)
		},
	}
}

// moduleEnvironment is what a plugin's variables are picked from. It holds stand-ins for the model's keys.
func (r *Run) moduleEnvironment() []string {
	env, _ := r.root().policy.Load().Environment(os.Environ(), nil)
	return r.networkEnvironment(env)
}

// within refuses a host call that a module's capabilities do not cover, and records that.
func (r *Run) within(ctx context.Context, capabilities *policy.Capabilities, call policy.Request) error {
	if capabilities.Covers(call) {
		return nil
	}
	_, e := r.settle(ctx, call, policy.Verdict{
		Decision: policy.Deny, Fixed: true, Rule: "capabilities", Reason: "the module has not been given that", Quiet: call.Op == policy.OpStat,
	})
	return errors.New(e.Masked().Sentence())
}

// ConsultDry runs the modules for a check outside any run. They can read, and do nothing else.
func ConsultDry(rules *policy.Policy, o policy.Options, request policy.Request, v policy.Verdict) policy.Verdict {
	if v.Referral == nil {
		return v
	}
	env, _ := rules.Environment(o.Environ, nil)
	return new(plugins).judge(context.Background(), o.StateDir, o.Workspace, request, *v.Referral, func(each *policy.Plugin) plugin.Host {
		return plugin.Host{Args: []string{each.Verdict.Rule}, Env: each.Capabilities.Variables(env), Allow: func(_ context.Context, call policy.Request) error {
			v := rules.Judge(call, nil).Unreferred()
			if call.Kind != policy.KindFile || !each.Capabilities.Covers(call) || !rules.SameOutside(call.Path) || call.Op != policy.OpStat && !v.Permits() {
				return os.ErrPermission
			}
			return nil
		}}
	})
}
