package supervisor

import (
	"context"
	"slices"
	"strings"

	"belay/policy"
)

// deferral is a verdict on a shell's text, put to a person at the first exec
// beneath the shell. Holding the shell itself would freeze the agent.
type deferral struct {
	request policy.Request
	verdict policy.Verdict
	// turn is held by the exec that asks; the rest of a pipeline waits for it.
	turn chan struct{}
	// outcome is set once the question has been answered.
	outcome *policy.Verdict
}

func (r *Run) settleDeferral(ctx context.Context, pid int, d *deferral) bool {
	select {
	case d.turn <- struct{}{}:
		defer func() { <-d.turn }()
	case <-ctx.Done():
		return false
	}
	if d.outcome == nil {
		request := d.request
		request.PID = pid
		outcome := r.settleExec(ctx, request, d.verdict)
		if ctx.Err() != nil {
			return false
		}
		d.outcome = &outcome
	}
	return d.outcome.Permits()
}

// maxDeferring is how many shells are remembered for the sake of their orphans.
const maxDeferring = 64

type deferringShell struct {
	process     *process
	commandLine string
}

func (t *processTable) noteDeferring(p *process, argv []string) {
	t.deferring = append(t.deferring[max(0, len(t.deferring)+1-maxDeferring):], deferringShell{p, strings.Join(argv, "\x00") + "\x00"})
}

// adopt gives a fork back to its shell. After `curl … | sh &` the shell is gone
// before its forks are first seen, but until they exec they have its command line.
func (t *processTable) adopt(p *process) {
	if len(t.deferring) == 0 || p.argv != nil {
		return
	}
	line := p.lineage()
	top, commandLine := line[len(line)-1], t.box.CommandLine(p.pid)
	for _, shell := range slices.Backward(t.deferring) {
		if shell.commandLine == commandLine {
			top.parent = shell.process
			return
		}
	}
}
