package supervisor

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"belay/policy"
	"belay/supervisor/event"
	"belay/supervisor/sandbox"
)

// family ties a run to its parent and its children. A child is a run with a
// sandbox of its own, which shares the first run's feed, log, prompts and budgets.
type family struct {
	parent *Run
	// name leads from the first run's child down to this one: "review/lint".
	name  string
	spawn Spawn
	// forModule marks a command that a plugin runs while it judges.
	forModule bool

	mu       sync.Mutex
	children []*Run
	// beneath counts the sub-agents of every generation.
	beneath int
	living  sync.WaitGroup
}

func (r *Run) root() *Run {
	for r.family.parent != nil {
		r = r.family.parent
	}
	return r
}

func (r *Run) children() []*Run {
	r.family.mu.Lock()
	defer r.family.mu.Unlock()
	return slices.Clone(r.family.children)
}

// admit counts a new sub-agent against the limit of each run above it.
func (r *Run) admit() (leave func(), err error) {
	f := &r.family
	f.mu.Lock()
	defer f.mu.Unlock()
	if most := r.policy.Load().Subagents().Max; f.beneath >= most {
		return nil, fmt.Errorf("subagents.max is %d, and so many are running", most)
	}
	above := func() {}
	if f.parent != nil {
		if above, err = f.parent.admit(); err != nil {
			return nil, err
		}
	}
	f.beneath++
	return func() {
		above()
		f.mu.Lock()
		defer f.mu.Unlock()
		f.beneath--
	}, nil
}

// runChild runs a child to its end, or to that of ctx or of this run.
func (r *Run) runChild(ctx context.Context, child *Run, stdin io.Reader, stdout, stderr io.Writer, started func()) (status int, err error) {
	if r.tier.NoFUSE || r.tier.Shared {
		return 0, errors.New("only the full sandbox can hold a child to two policies\nhint: `belay doctor` says what is missing")
	}
	f := &r.family
	f.mu.Lock()
	if err = r.ctx.Err(); err == nil {
		f.living.Add(1)
		defer f.living.Done()
	}
	f.mu.Unlock()
	if err != nil {
		return 0, err
	}
	drain, err := child.plumb(stdin, stdout, stderr)
	defer drain()
	if err == nil {
		err = child.start(child.shareModels, child.openTools, child.announce, child.shareLimits,
			child.launch, child.record, child.build, child.openInner, child.openNetwork, child.shareRates, child.openGate)
	}
	if err != nil {
		return 0, err
	}
	f.mu.Lock()
	f.children = append(f.children, child)
	f.mu.Unlock()
	started()
	select {
	case <-child.done:
	case <-ctx.Done():
	case <-r.ctx.Done():
	}
	child.box.Kill()
	<-child.done
	f.mu.Lock()
	f.children = slices.DeleteFunc(f.children, func(each *Run) bool { return each == child })
	f.mu.Unlock()
	if !child.family.forModule {
		r.seeChangesOf(child)
	}
	return child.status, child.Close()
}

// outliveChildren returns once the children, which end with r.ctx, have gone.
func (r *Run) outliveChildren() {
	r.family.mu.Lock()
	r.cancel()
	r.family.mu.Unlock()
	r.family.living.Wait()
}

// seeChangesOf does not wait for the watcher to notice what a child wrote: its caller reads that at once.
func (r *Run) seeChangesOf(child *Run) {
	changes, _ := child.Touched() // The watcher catches up with what this misses.
	var paths []string
	for _, change := range changes {
		paths = append(paths, filepath.Join(r.info.Workspace, change.Path))
	}
	if r.ctx.Err() == nil && len(paths) > 0 {
		r.files.Invalidate(paths)
		r.timeline.revision.Add(1)
	}
}

// plumb gives a child pipes. A descriptor of its caller's could lead to files that its policy closes.
func (r *Run) plumb(stdin io.Reader, stdout, stderr io.Writer) (drain func(), err error) {
	var copying sync.WaitGroup
	output := func(to io.Writer) *os.File {
		from, theirs, noPipe := os.Pipe()
		if err = errors.Join(err, noPipe); noPipe == nil {
			copying.Go(func() {
				defer from.Close()
				_, _ = io.Copy(to, from) // The child gets EPIPE if nobody reads.
			})
		}
		return theirs
	}
	o := &r.options
	o.Stdout, o.Stderr = output(stdout), output(stderr)
	theirs, to, noPipe := os.Pipe()
	if o.Stdin = theirs; noPipe == nil {
		go func() {
			defer to.Close()
			_, _ = io.Copy(to, stdin) // The child need not read it all.
		}()
	}
	return func() {
		_, _, _ = o.Stdin.Close(), o.Stdout.Close(), o.Stderr.Close()
		copying.Wait()
	}, errors.Join(err, noPipe)
}

// newChild is a child that has yet to be started.
func (r *Run) newChild(spawn Spawn) *Run {
	child := newRun(Options{Argv: spawn.Argv, Approval: r.options.Approval})
	child.family.parent, child.family.spawn = r, spawn
	child.family.name = strings.TrimPrefix(r.family.name+"/"+spawn.Name, "/")
	return child
}

// descend takes from the parent what a first run finds out for itself.
func (r *Run) descend() error {
	parent, spawn := r.family.parent, r.family.spawn
	rules, err := policy.Child(parent.policy.Load, policy.ChildOptions{
		File: spawn.PolicyFile, Text: spawn.Policy, Profile: spawn.Profile, Agent: policy.AgentOf(spawn.Argv[0]),
	})
	if err != nil {
		return err
	}
	r.policy.Store(rules)
	r.place, r.loading, r.tier, r.program = parent.place, parent.loading, parent.tier, spawn.Program
	r.grants, r.approvals, r.factors = parent.grants, parent.approvals, parent.factors
	// No agent is named: fitting one reads files that its arguments name.
	r.info = Info{ID: newID(), Argv: spawn.Argv, Workspace: parent.info.Workspace, Home: parent.info.Home, Profile: rules.Profile(), Tier: parent.info.Tier}
	r.facts = parent.facts.For(r.created, r.isScratch)
	return nil
}

// shareModels gives a child a model proxy that judges by both policies and draws on the one budget.
func (r *Run) shareModels() error {
	parent := &r.family.parent.models
	c := parent.proxy.Config
	c.Judge, c.Decide, c.Emit, c.Turn = r.judge, r.Decide, r.Emit, func(string) {}
	c.Dial = func(ctx context.Context, request policy.Request) (net.Conn, error) {
		request.Wary = r.root().models.wary.Load()
		return r.gateway.Dial(ctx, request)
	}
	c.Found = func(kind policy.Kind) {
		if parent.proxy.Found(kind); kind != event.KindInjection {
			r.models.markers.armed.Store(true)
		}
	}
	r.models.plan, r.models.proxy = parent.plan, parent.proxy.Beside(c)
	return nil
}

func (r *Run) shareRates() error {
	r.gateway.ShareRates(r.family.parent.gateway)
	return nil
}

// shareLimits leaves to the first run's cgroup, if it has one, what that holds for all.
func (r *Run) shareLimits() error {
	first, l := &r.root().limiter, &r.limiter
	l.Limits = r.policy.Load().Limits()
	if l.ReadBPS != first.ReadBPS || l.WriteBPS != first.WriteBPS {
		return errors.New("a sub-agent cannot have a disk I/O limit of its own\nhint: set it in the parent's policy")
	}
	if l.ReadBPS, l.WriteBPS = 0, 0; first.group != nil && l.CPU == first.CPU {
		l.CPU = 0
	}
	if first.group != nil && l.Memory == first.Memory {
		l.Memory = 0
	}
	if l.Processes != first.Processes && os.Geteuid() == 0 {
		return errors.New("a sub-agent's own process limit cannot be held for root\nhint: set it in the parent's policy")
	}
	return nil
}

// fitChild puts the caller's command, folder and environment in place of belay's own.
func (r *Run) fitChild(spec *sandbox.Spec) {
	spawn, rules := r.family.spawn, r.policy.Load()
	spec.Argv, spec.Dir = spawn.Argv, r.info.Workspace
	if dir := filepath.Clean(spawn.Dir); sandbox.Within(dir, spec.Dir) && !rules.Options().EmptyWorkspace {
		spec.Dir = dir
	}
	env, _ := rules.Narrow(slices.Clone(spawn.Env))
	spec.Env = r.networkEnvironment(setEnv(setEnv(env, "PWD", spec.Dir), "BELAY_RUN", r.info.ID))
}

// sign makes a child's event one of the first run's.
func (r *Run) sign(e *event.Event) {
	if r.family.parent == nil {
		return
	}
	e.Run, e.Subagent = r.root().info.ID, r.family.name
	if e.Kind == event.KindRun && (e.Op == policy.OpStart || e.Op == "exit") {
		e.Kind = policy.KindSubagent
	}
}

// holdFamily does as holdStill, for the children too.
func (r *Run) holdFamily() (release func() error, err error) {
	own, err := r.holdStill()
	if err != nil {
		return nil, err
	}
	releases := []func() error{own}
	release = func() (err error) {
		for _, each := range slices.Backward(releases) {
			err = errors.Join(err, each())
		}
		return err
	}
	for _, child := range r.children() {
		next, err := child.holdFamily()
		if err != nil && child.ctx.Err() == nil {
			return nil, errors.Join(err, release())
		} else if err == nil {
			releases = append(releases, func() (err error) {
				if child.ctx.Err() == nil {
					err = next()
				}
				return err
			})
		}
	}
	return release, nil
}

// commandFor runs a plugin's command in a sandbox of its own, under the run's rules.
func (r *Run) commandFor(ctx context.Context, each *policy.Plugin, argv []string, stdin io.Reader, stdout, stderr io.Writer) (int, error) {
	env, _ := r.root().policy.Load().Environment(os.Environ(), nil)
	program, err := FindProgram(argv[0], getEnv(env, "PATH", ""), r.info.Workspace)
	if err != nil {
		return 0, err
	}
	child := r.newChild(Spawn{Name: each.Verdict.Rule, Program: program, Argv: argv, Env: append(commandVariables(env), each.Capabilities.Variables(env)...)})
	defer child.cancel()
	child.family.forModule = true
	if err := child.descend(); err != nil {
		return 0, err
	}
	return r.runChild(ctx, child, stdin, stdout, stderr, func() {})
}
