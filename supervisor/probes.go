package supervisor

import (
	"fmt"
	"path/filepath"
	"strings"

	"belay/policy"
	"belay/supervisor/sandbox"
)

// hostProbe is a connection that an agent makes unbidden, and does well without.
// Its host is one that the agent's commands use too, so a profile cannot close it.
type hostProbe struct {
	agent, target string
	// helper is in the command line of the program that the agent starts for it, or "" for the agent itself.
	helper string
}

var hostProbes = [...]hostProbe{
	{"codex", "github.com:443", "github.com/openai/plugins"},
	{"codex", "github.com:443", ""},
	{"codex", "api.github.com:443", ""},
	{"codex", "raw.githubusercontent.com:443", ""},
}

// hushProbe turns the prompt or the denial that an agent's probe would get into
// a quiet denial. It lets nothing through, and the probe is still recorded.
func (r *Run) hushProbe(request policy.Request, verdict *policy.Verdict) {
	if r.info.Agent == "" || verdict.Rule != "no-match" && verdict.Rule != "unknown-host" && request.Op != policy.OpLink {
		return
	}
	var helper string
	own := false
	r.procs.with(request.PID, func(p *process) {
		if own = p.job == nil; !own && !p.job.written {
			helper = p.job.Label
		}
	})
	probe := own && r.isFileProbe(request)
	for _, each := range hostProbes {
		by := own && each.helper == "" || each.helper != "" && strings.Contains(helper, each.helper)
		probe = probe || by && each.agent == r.info.Agent && request.Kind == policy.KindNetwork && each.target == request.Target()
	}
	if probe {
		verdict.Decision, verdict.Quiet = policy.Deny, true
		verdict.Reason = fmt.Sprintf("%s tries this by itself, and does without", r.info.Agent)
	}
}

func (r *Run) isFileProbe(request policy.Request) bool {
	switch request.Op {
	case policy.OpList: // in search of settings, each folder above the workspace
		return sandbox.Within(r.info.Workspace, request.Path) || sandbox.Within(r.place.Home, request.Path)
	case policy.OpLink: // Refused a link, Claude Code makes its first settings by a rename, which is judged by its keys.
		return r.info.Agent == "claude" && filepath.Base(request.To) == ".claude.json"
	default:
		return false
	}
}
