package supervisor

import (
	"path/filepath"
	"slices"
	"sync"
	"time"

	"belay/policy"
	"belay/policy/command"
	"belay/supervisor/event"
	"belay/supervisor/model/dlp"
	"belay/supervisor/sandbox"
)

// maxLabel bounds a command line in a chain or a label.
const maxLabel = 500

// maxChain bounds how far an ancestry is followed.
const maxChain = 64

// process is what the run knows of one process: what it was told at each exec,
// or inherited at a fork. Its fields belong to the table's lock.
type process struct {
	pid    int
	parent *process
	// root marks the run's own command, and deputy the process that serves an editor's methods.
	root, deputy bool
	program      string
	argv         []string
	// label is its command line, without an agent's wrapper.
	label string
	// job is the agent's command that it is part of, or nil in the agent itself.
	job *job
	// trigger is the step of the rm or the like that it is part of.
	trigger *step
	// inText says that it is a shell with the job's own text, or a fork of one.
	inText bool
	execs  execState
}

func (p *process) name() string {
	if len(p.argv) == 0 || p.argv[0] == "" {
		return filepath.Base(p.program)
	}
	return filepath.Base(p.argv[0])
}

// processTable finds a process by its own number or a thread's.
type processTable struct {
	box *sandbox.Sandbox

	mu       sync.Mutex
	byThread map[int]*process
	highest  int
	// PID 1 starts the deputy, if there is one, and then the command.
	awaitsDeputy, hasRoot bool
	// pruneAt is the size at which the dead are dropped, well before the kernel
	// comes round to their numbers again.
	pruneAt int
	// deferring holds the latest shells whose text asks.
	deferring []deferringShell
}

// pruneEvery is how many processes are learned between two prunings.
const pruneEvery = 1024

// find returns the process of a thread, or nil if it is gone. The lock is held.
func (t *processTable) find(tid int) *process {
	if p, ok := t.byThread[tid]; ok || tid <= 1 {
		return p
	}
	status, err := t.box.Status(tid)
	if err != nil || status.PID == 1 {
		return nil
	}
	p := t.byThread[status.PID]
	if p == nil {
		p = &process{pid: status.PID, parent: t.find(status.Parent), label: status.Name}
		if t.awaitsDeputy {
			p.deputy, t.awaitsDeputy = true, false
		} else if p.parent == nil && !t.hasRoot {
			p.root, t.hasRoot = true, true
		}
		if from := p.parent; from != nil {
			p.program, p.argv, p.label = from.program, from.argv, from.label
			p.job, p.trigger, p.inText = from.job, from.trigger, from.inText
		}
		t.add(status.PID, p)
	}
	t.add(tid, p)
	return p
}

func (t *processTable) add(tid int, p *process) {
	if len(t.byThread) >= t.pruneAt {
		for known := range t.byThread {
			if !t.box.Alive(known) {
				delete(t.byThread, known)
			}
		}
		t.pruneAt = 2*len(t.byThread) + pruneEvery
	}
	t.byThread[tid] = p
	t.highest = max(t.highest, tid)
}

// with calls f, under the lock, with a thread's process if it has one.
func (t *processTable) with(tid int, f func(*process)) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if p := t.find(tid); p != nil {
		f(p)
	}
}

// lineage lists p and its ancestors, nearest first.
func (p *process) lineage() []*process {
	var line []*process
	for ; p != nil && len(line) < maxChain; p = p.parent {
		line = append(line, p)
	}
	return line
}

// chain is the ancestry as command lines, from the agent down. A fork that has
// run nothing of its own is not told from its parent.
func (p *process) chain() []string {
	var chain []string
	for _, each := range slices.Backward(p.lineage()) {
		if each.argv != nil {
			chain = append(chain, each.label)
		}
	}
	return slices.Compact(chain)
}

// become records an exec, and reports whether it is of a shell with text to run.
func (p *process) become(c policy.Command) (isShell bool) {
	p.program, p.argv = c.Program, c.Argv
	text, isShell := command.Unwrap(c.Argv)
	if !isShell {
		text = c.String()
	}
	p.label = event.Shorten(dlp.Mask(text), maxLabel)
	return isShell
}

// Process is one line of the process tree.
type Process struct {
	PID, Parent int
	Command     string
	CPU         time.Duration
	// Memory is what it holds that no file backs, in bytes.
	Memory int64
	// State is a letter as ps shows it.
	State string
}

// Processes lists what runs in the sandbox. The command's own parent is 1.
func (r *Run) Processes() []Process {
	var list []Process
	for _, status := range r.box.Processes() {
		line := Process{PID: status.PID, Parent: status.Parent, Command: status.Name, Memory: status.Memory, State: string(status.State)}
		line.CPU, _ = r.box.CPU(status.PID)
		r.procs.with(status.PID, func(p *process) { line.Command = p.label })
		list = append(list, line)
	}
	return list
}
