package supervisor

import (
	"cmp"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"belay/internal/posix"
	"belay/policy"
)

// startingTime is how long an agent counts as starting, or until its model's first answer if that is later.
const startingTime = 10 * time.Second

// probes are what an agent tries unbidden and does well without. A profile
// cannot close their hosts, since the agent's commands use those too.
type probes struct {
	// helpers are parts of the command lines of programs that it starts with no shell.
	helpers []string
	// update starts the shell command by which it would update itself, where that cannot be turned off.
	update string
	// hosts are those that it connects to itself: at any time, or only while it is starting.
	hosts, startingHosts []string
}

func probesOf(agent string) probes {
	const github, api, raw = "github.com", "api.github.com", "raw.githubusercontent.com"
	switch agent {
	case "claude": // It also fetches pages for the model.
		return probes{helpers: []string{"ssh -T -o BatchMode=yes", "anthropics/claude-plugins-official"}, startingHosts: []string{raw}}
	case "codex":
		return probes{helpers: []string{"github.com/openai/plugins"}, hosts: []string{github, api, raw}}
	case "gemini":
		return probes{update: "npm install -g @google/gemini-cli@"}
	default:
		return probes{}
	}
}

// hushProbe turns the prompt or the denial that a probe would get into a quiet
// denial. It lets nothing through, and the probe is still recorded.
func (r *Run) hushProbe(request policy.Request, verdict *policy.Verdict) {
	switch {
	case r.info.Agent != "" && r.isProbe(request, verdict.Rule):
		verdict.Decision, verdict.Quiet = policy.Deny, true
		verdict.Reason, verdict.Instead = r.info.Agent+" tries this by itself, and does without", ""
	case verdict.Decision == policy.Deny && r.isToolProbe(request, verdict.Rule):
		verdict.Quiet = true
	}
}

// isToolProbe reports whether a denial is one that everyday tools meet on their way to success.
func (r *Run) isToolProbe(request policy.Request, rule string) bool {
	switch {
	case request.Op == policy.OpList && rule == "no-match":
		// esbuild and the agents look for settings in each folder above the workspace, and cargo in its own.
		return posix.Within(r.info.Workspace, request.Path) || posix.Within(r.place.Home, request.Path) ||
			request.Path == filepath.Clean(cmp.Or(os.Getenv("CARGO_HOME"), r.place.Home+"/.cargo"))
	case request.Op == policy.OpRead && rule == "credentials":
		// ssh tries each key's file before it turns to the ssh-agent.
		var program string
		r.procs.with(request.PID, func(p *process) { program = p.program })
		return program == "/usr/bin/ssh" && filepath.Dir(request.Path) == r.place.Home+"/.ssh" && os.Getenv("SSH_AUTH_SOCK") != ""
	default:
		return false
	}
}

func (r *Run) isProbe(request policy.Request, rule string) bool {
	known, own, helper, text := probesOf(r.info.Agent), false, "", ""
	r.procs.with(request.PID, func(p *process) {
		switch own = p.job == nil; {
		case own:
		case p.job.written:
			text = p.job.Label
		default:
			helper = strings.Join(p.job.owner.argv, " ")
		}
	})
	switch {
	case known.update != "" && strings.HasPrefix(text, known.update):
		return !strings.ContainsAny(text[len(known.update):], " ;&|$`\n")
	case !own:
		return slices.ContainsFunc(known.helpers, func(part string) bool { return strings.Contains(helper, part) })
	case request.Op == policy.OpLink:
		// Refused a link, Claude Code makes its first settings by a rename, which is judged by its keys.
		return r.info.Agent == "claude" && filepath.Base(request.To) == ".claude.json"
	case rule != "no-match" && rule != "unknown-host":
		return false
	default:
		starting := time.Since(r.info.Started) < startingTime || r.Usage().Requests == 0
		return slices.Contains(known.hosts, request.Host) || starting && slices.Contains(known.startingHosts, request.Host)
	}
}
