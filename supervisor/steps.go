package supervisor

import (
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"belay/approval"
	"belay/checkpoint"
	"belay/policy"
)

// editGap is the pause after which the agent's next direct edit is a new step.
const editGap = time.Second

// builders are one step with all that they start, also as the run's own command.
var builders = []string{"make", "gmake", "ninja", "cmake", "meson", "bazel", "go", "cargo", "npm", "pnpm", "yarn", "mvn", "gradle", "pip", "git"}

// step is what a mark is made for. It is numbered at its first change, so that
// numbers rise in the order of marks.
type step struct {
	checkpoint.Step
}

// job is one command of the agent's, with everything that it starts.
type job struct {
	step
	owner *process
	clock clock
	// written says that the label is the text as the model wrote it.
	written bool
	// allowed holds the hosts and sockets approved once, which means for this command.
	allowed  map[approval.Grant]policy.Factor
	deletion deletionTally
}

// steps numbers the steps and holds the one of the agent's latest direct edit.
// It belongs to the process table's lock.
type steps struct {
	// last counts in the first run, for its sub-agents too.
	last     atomic.Uint64
	edit     step
	editedAt time.Time
}

// enter records an exec and decides which job the process is now part of. It
// reports whether a step begins with it.
func (r *Run) enter(p *process, commands []policy.Command) (begins bool) {
	first, last := commands[0], commands[len(commands)-1]
	fromText, before := p.inText, p.program
	isShell := p.become(first)
	switch {
	case p.root && !slices.Contains(builders, p.name()), r.isAgent(p, before, last):
		p.job, p.trigger = nil, nil
	case p.job == nil:
		p.job = &job{owner: p}
		begins = true
	case fromText && r.isTrigger(first):
		p.trigger = &step{checkpoint.Step{Label: p.label, Trigger: true}}
		begins = true
	}
	owner := p.job != nil && p.job.owner == p
	// A shell's last command replaces the shell, and must not replace its label.
	if owner && p.job.ID == 0 && (isShell || !p.job.written) {
		p.job.Label, p.job.written = p.label, isShell
	}
	p.inText = isShell && owner
	return begins
}

// isAgent tells the agent's own processes from its commands: agents come with
// launchers, restart themselves, and are started from shells.
func (r *Run) isAgent(p *process, before string, c policy.Command) bool {
	if policy.AgentOf(p.name()) != "" {
		// Codex sets each command up in a copy of itself, which then becomes the shell.
		return true
	}
	if p.job != nil || r.info.Agent == "" {
		return false
	}
	sameRuntime := c.Program == before && filepath.Base(c.Program) == "node"
	return sameRuntime || policy.AgentOf(filepath.Base(c.Called)) != ""
}

func (r *Run) isTrigger(c policy.Command) bool {
	for _, trigger := range r.place.Settings.Checkpoints.Triggers {
		words := strings.Fields(trigger)
		if len(words) > 0 && words[0] == filepath.Base(c.Called) && (len(words) == 1 || slices.Contains(c.Argv[1:], words[1])) {
			return true
		}
	}
	return false
}

// stepOf is the step that a thread's change belongs to.
func (r *Run) stepOf(tid int, change checkpoint.Change) checkpoint.Step {
	r.procs.mu.Lock()
	defer r.procs.mu.Unlock()
	p := r.procs.find(tid)
	var s *step
	switch {
	case p == nil:
		// Write-back for a process that has gone joins the current mark.
		return checkpoint.Step{ID: r.root().steps.last.Load()}
	case p.job == nil:
		s = r.editStep(change)
	case p.trigger == nil:
		s = &p.job.step
	default:
		if p.job.ID == 0 {
			// The command's own mark is the one before this trigger too.
			r.root().steps.number(&p.job.step)
			p.trigger.Step = p.job.Step
		}
		s = p.trigger
	}
	r.root().steps.number(s)
	return s.Step
}

func (s *steps) number(st *step) {
	if st.ID == 0 {
		st.ID = s.last.Add(1)
	}
}

func (r *Run) editStep(change checkpoint.Change) *step {
	now := time.Now()
	if r.steps.edit.ID == 0 || r.steps.edit.ID != r.root().steps.last.Load() || now.Sub(r.steps.editedAt) > editGap {
		name := strings.TrimPrefix(change.Path, r.info.Workspace+"/")
		// An edit often goes by way of name.tmp.1234.
		name, _, _ = strings.Cut(name, ".tmp.")
		verb := "edit "
		if change.Op == checkpoint.Remove {
			verb = "delete "
		}
		r.steps.edit = step{checkpoint.Step{Label: verb + name}}
	}
	r.steps.editedAt = now
	return &r.steps.edit
}
