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
	"sync/atomic"
	"time"

	"belay/policy"
	"belay/supervisor/event"
	"belay/supervisor/sandbox"
)

// family ties a run to its parent and its children. A child is a run with a
// sandbox of its own, which shares the first run's feed, log, prompts, timeline and budgets.
type family struct {
	parent *Run
	// name leads from the first run's child down to this one: "review/lint".
	name  string
	spawn Spawn
	// forModule marks a command that a plugin runs while it judges.
	forModule bool
	// changed is set once this run, or one beneath it, has changed a file.
	changed atomic.Bool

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

// clan is this run and every one beneath it.
func (r *Run) clan() []*Run {
	all := []*Run{r}
	for _, child := range r.children() {
		all = append(all, child.clan()...)
	}
	return all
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
		err = child.start(child.shareModels, child.shareTools, child.announce, child.shareLimits,
			child.launch, child.build, child.openInner, child.openNetwork, child.shareRates, child.openGate, child.join)
	}
	if err != nil {
		return 0, err
	}
	started()
	select {
	case <-child.done:
	case <-ctx.Done():
	case <-r.ctx.Done():
	}
	err = child.Close()
	// A module's caller may be holding a file operation, which invalidating would wait for.
	if child.family.changed.Load() && !child.family.forModule && r.ctx.Err() == nil {
		// The watcher would notice too late: the caller reads what the child wrote at once.
		f.changed.Store(true)
		r.files.Invalidate(r.policy.Load().Layout().Served)
	}
	return child.status, err
}

// join comes before the command starts, so that no pause can miss it.
func (r *Run) join() error {
	f := &r.family.parent.family
	f.mu.Lock()
	defer f.mu.Unlock()
	f.children = append(f.children, r)
	r.onClose(func() error {
		f.mu.Lock()
		defer f.mu.Unlock()
		f.children = slices.DeleteFunc(f.children, func(each *Run) bool { return each == r })
		return nil
	})
	return nil
}

// awaitThaw holds a child's first exec while a run above it is paused.
func (r *Run) awaitThaw(ctx context.Context) {
	for above := r.family.parent; above != nil && ctx.Err() == nil; {
		above.freezer.mu.Lock()
		frozen := slices.ContainsFunc(above.freezer.holds, func(h *hold) bool { return h.spare == nil })
		above.freezer.mu.Unlock()
		if frozen && r.ctx.Err() == nil && above.ctx.Err() == nil {
			time.Sleep(sampleEvery)
		} else {
			above = above.family.parent
		}
	}
}

// outliveChildren returns once the children, which end with r.ctx, have gone.
func (r *Run) outliveChildren() {
	r.family.mu.Lock()
	r.cancel()
	r.family.mu.Unlock()
	r.family.living.Wait()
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
	agent := policy.AgentOf(filepath.Base(spawn.Argv[0]))
	rules, err := policy.Child(parent.policy.Load, policy.ChildOptions{File: spawn.PolicyFile, Text: spawn.Policy, Profile: spawn.Profile, Agent: agent})
	if err != nil {
		return err
	}
	r.policy.Store(rules)
	r.place, r.loading, r.tier, r.program = parent.place, parent.loading, parent.tier, spawn.Program
	r.grants, r.approvals, r.factors = parent.grants, parent.approvals, parent.factors
	r.timeline.store, r.timeline.recorder = parent.timeline.store, parent.timeline.recorder
	r.info = Info{
		ID: newID(), Argv: spawn.Argv, Agent: agent, Workspace: parent.info.Workspace, Home: parent.info.Home, Profile: rules.Profile(), Tier: parent.info.Tier,
	}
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

func (r *Run) shareTools() error {
	err := r.openTools()
	r.tools.guard.Buckets = r.root().tools.guard
	return err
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

// fitChild puts the caller's command and environment in place of belay's own.
func (r *Run) fitChild(spec *sandbox.Spec) {
	spawn, rules := r.family.spawn, r.policy.Load()
	spec.Argv = r.models.plan.Lead(r.info.Agent, spawn.Argv)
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

// holdClan stops every process of the run and of those beneath it, until release is called.
func (r *Run) holdClan() (release func()) {
	own := r.hold(nil)
	var releases []func()
	for _, child := range r.children() {
		releases = append(releases, child.holdClan())
	}
	return func() {
		for _, each := range releases {
			each()
		}
		own()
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
	env := r.moduleEnvironment()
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
