package supervisor

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"belay/policy"
	"belay/supervisor/acp"
	"belay/supervisor/acp/deputy"
	"belay/supervisor/event"
	"belay/supervisor/gate"
	"belay/supervisor/inner"
	"belay/supervisor/offline"
	"belay/supervisor/rpc"
	"belay/supervisor/sandbox"
)

// leavePatience is how long an agent may take to end by itself once a stream has closed.
const leavePatience = 3 * time.Second

// Editor is a run whose command is an ACP agent.
type Editor struct {
	*Run
	// to and from are the agent's standard streams.
	to, from *os.File
}

// StartForEditor is Start for an agent that an editor drives. Serve must follow.
func StartForEditor(options Options) (*Editor, error) {
	self, errSelf := os.Executable()
	stdin, to, errIn := os.Pipe()
	from, stdout, errOut := os.Pipe()
	defer stdin.Close()
	defer stdout.Close()
	err := errors.Join(errSelf, errIn, errOut)
	var r *Run
	if err == nil {
		options.deputy, options.Stdin, options.Stdout, options.Readable = self, stdin, stdout, append(options.Readable, self)
		r, err = Start(options)
	}
	if err != nil {
		_, _ = to.Close(), from.Close() // they may not have been opened
		return nil, err
	}
	return &Editor{r, to, from}, nil
}

// Serve stands between the editor and the agent until the agent closes its output, as its end does.
func (e *Editor) Serve(editor *rpc.Stream) {
	defer e.from.Close()
	defer e.box.Deputy.Close()
	acp.Relay(e.ctx, acp.Config{
		Workspace: e.info.Workspace, Desk: e.desk, Events: e.Events(), Emit: e.Emit, Binary: e.ownBinary(), Approve: e.approveRoutine,
		Refuse: func(request policy.Request, v policy.Verdict) event.Event {
			_, denial := e.settle(e.ctx, request, v)
			return denial
		},
		Direct: func(server string) bool { return e.policy.Load().MCPServer(server).Direct },
		Left:   func() { time.AfterFunc(leavePatience, e.End) },
	}, acp.Peers{Editor: editor, Agent: rpc.NewStream(e.from, e.to), Deputy: rpc.NewStream(e.box.Deputy, e.box.Deputy)})
}

func (r *Run) hasEditor() bool { return r.root().options.deputy != "" }

// ownBinary is where the sandbox of an editor's run has belay.
func (r *Run) ownBinary() string {
	if r.tier.Shared {
		return r.options.deputy
	}
	return inner.Binary
}

func (r *Run) provideDeputy(spec *sandbox.Spec) {
	if r.options.deputy != "" {
		spec.DeputyProgram, spec.DeputyArgv = r.ownBinary(), deputy.Argv(r.info.Workspace, int(r.place.Settings.ACP.MaxRead))
		r.procs.awaitsDeputy = true
	}
}

// execHandler lets the deputy start, if there is one. It is part of the agent: it has
// the same limits, its writes are the agent's edits, and each command that it starts is a job.
func (r *Run) execHandler() func(context.Context, gate.Exec) gate.Answer {
	if r.options.deputy == "" {
		return r.exec
	}
	return func(ctx context.Context, e gate.Exec) gate.Answer {
		starts := false
		r.procs.with(e.PID, func(p *process) {
			if starts = p.deputy && p.argv == nil; starts {
				p.become(e.Commands[0])
				p.label = "belay acp"
			}
		})
		if !starts {
			return r.exec(ctx, e)
		}
		if err := r.confine(e.HostPID); err != nil {
			r.fail(fmt.Errorf("put the editor's deputy under the run's limits: %w", err))
			return execDenied
		}
		return gate.Answer{Continue: true}
	}
}

// approveRoutine answers an agent's request for permission, if no path of it is denied, would ask, or is a plugin's to judge.
func (r *Run) approveRoutine(op policy.Op, paths []string) bool {
	var verdict policy.Verdict
	if slices.ContainsFunc(paths, func(path string) bool {
		verdict = r.judge(offline.PathRequest(op, path))
		return !verdict.Permits() || verdict.Referral != nil
	}) {
		return false
	}
	verdict, _ = r.commit(verdict, event.Event{
		Kind: policy.KindFile, Op: op, Target: event.Shorten(strings.Join(paths, ", "), maxTarget), Decision: policy.Allow, Quiet: true,
		Rule: verdict.Rule, Source: verdict.Source, Approval: "the agent's request for permission, answered by the policy",
	})
	return verdict.Permits()
}
