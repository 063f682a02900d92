package policy

import (
	"cmp"
	"fmt"
	"reflect"
	"slices"
	"strings"
)

// A request to start a sub-agent has this kind and operation.
const (
	KindSubagent Kind = "subagent"
	OpStart      Op   = "start"
)

type subagentsSpec struct {
	Line     int      `yaml:",line"`
	Decision Decision `yaml:"decision" enum:"allow,audit,ask,deny" doc:"What happens when belay run is called inside the run. Left out: deny."`
	Max      int      `yaml:"max" doc:"Sub-agents at one time, theirs included. Left out: 4."`
	Depth    int      `yaml:"depth" doc:"Generations of sub-agents. Left out: 2."`
}

// Subagents bound the sub-agents beneath a run.
type Subagents struct {
	Max, Depth int
	verdict    Verdict
}

const mostSubagents = 64

// Subagents bound the sub-agents beneath the run.
func (p *Policy) Subagents() Subagents { return p.subagents }

func (p *Policy) compileSubagents(*scope) error {
	s := Subagents{Max: 4, Depth: 2, verdict: Verdict{
		Decision: Deny, Rule: "subagents", Fixed: true, Reason: "the policy allows no sub-agents",
		Instead: "run the command directly, or have the user add subagents: {decision: allow}",
	}}
	for _, l := range slices.Backward(p.layers) {
		spec := l.Subagents
		if min(spec.Max, spec.Depth) < 0 || max(spec.Max, spec.Depth) > mostSubagents {
			return l.fail(spec.Line, "write a number from 1 to 64", "max or depth is out of range")
		}
		s.Max, s.Depth = cmp.Or(spec.Max, s.Max), cmp.Or(spec.Depth, s.Depth)
		if spec.Decision != "" {
			s.verdict = Verdict{Decision: spec.Decision, Rule: "subagents", Source: l.source(spec.Line)}
		}
	}
	p.subagents = s
	return nil
}

// ChildOptions say what a sub-agent asks for. All of it is the agent's text.
type ChildOptions struct {
	// File only names Text in errors and events: it is never opened.
	File    string
	Text    []byte
	Profile string
	Agent   string
}

// Child is the policy of a sub-agent, whose parent's is what parent returns at
// each request. It is the parent's but for what the child's own rules take away.
func Child(parent func() *Policy, c ChildOptions) (*Policy, error) {
	above := parent()
	p := *above
	p.parent, p.narrower, p.sources, p.warnings, p.untrusted = parent, nil, nil, nil, nil
	p.subagents.Depth--
	if c.File == "" && c.Profile == "" {
		return &p, nil
	}
	o := above.options
	o.Environ, _ = above.Environment(o.Environ, nil)
	o.Profile, o.Agent, o.Envelope, o.EnvelopeFile, o.widened = c.Profile, c.Agent, nil, "", nil
	o.given = &c
	own, err := load(o, nil)
	if err != nil {
		return nil, err
	}
	if err := cmp.Or(p.shrinkTo(own), own.staysWithin(above)); err != nil {
		return nil, err
	}
	p.narrower, p.profile, p.warnings, p.mounts = own, own.profile, own.warnings, meetMounts(above, own)
	return &p, nil
}

// readGiven takes a sub-agent's file. The supervisor opens no file for it, and
// leaves it only the keys that can be held against the parent's.
func readGiven(c *ChildOptions) (chain, error) {
	if c.File == "" {
		return chain{}, nil
	}
	l := &layer{file: c.File, data: c.Text}
	if err := l.decode(); err != nil {
		return chain{}, err
	}
	allowed := strings.Fields("version extends trust envelope files commands dangerous_commands network sockets signals mcp clipboard environment limits options subagents")
	for field, value := range reflect.ValueOf(l.document).Fields() {
		if key := field.Tag.Get("yaml"); !value.IsZero() && !slices.Contains(allowed, key) {
			return chain{}, l.fail(l.lineOf(key), "remove it", "a sub-agent cannot set %s: it has its parent's", key)
		}
	}
	for _, spec := range l.Files {
		if spec.wantsBind() || spec.FollowLinks {
			return chain{}, l.fail(spec.Line, "remove the key", "a sub-agent cannot set cache_of, shared or follow_links")
		}
	}
	for _, name := range l.Extends {
		if !slices.Contains(append(Profiles(), parts()...), name) {
			return chain{}, l.fail(l.lineOf("extends"), "extend a profile, and put the other rules in this file", "a sub-agent cannot extend %q", name)
		}
	}
	if len(l.summary()) == 0 {
		return chain{}, l.fail(0, "start it with the line extends: default", "the file is empty")
	}
	return chain{files: []*layer{l}, bases: l.Extends}, nil
}

func asksForMore(source, format string, args ...any) error {
	return fmt.Errorf("%s: the sub-agent asks for more than its parent has: %s\nhint: take that out of the sub-agent's policy", source, fmt.Sprintf(format, args...))
}

// lower is the lower of two limits, of which zero is none.
func lower[N ~int | ~int64 | ~float64](a, b N) N {
	if a == 0 || b != 0 && b < a {
		return b
	}
	return a
}

// exceeds names a limit that is higher than the parent's.
func exceeds[N ~int | ~int64 | ~float64](key string, asked, had N) string {
	if had == 0 || asked <= had {
		return ""
	}
	return fmt.Sprintf("%s is %v, and the parent's is %v", key, asked, had)
}

// shrinkTo lowers the limits to the child's, and refuses one that its file raises.
func (p *Policy) shrinkTo(own *Policy) error {
	had := p.limits
	if l := own.layers[0]; !l.builtin {
		asked := l.Limits
		more := cmp.Or(
			exceeds("limits.memory", asked.Memory, had.Memory), exceeds("limits.cpu", asked.CPU, had.CPU),
			exceeds("limits.processes", asked.Processes, had.Processes),
			exceeds("limits.disk_read", asked.ReadBPS, had.ReadBPS), exceeds("limits.disk_write", asked.WriteBPS, had.WriteBPS),
			exceeds("limits.command_timeout", asked.CommandTimeout, had.CommandTimeout), exceeds("limits.run_timeout", asked.RunTimeout, had.RunTimeout),
			exceeds("options.mass_delete", int(valueOf(l.Options.MassDelete)), p.run.MassDelete),
			exceeds("subagents.max", l.Subagents.Max, p.subagents.Max), exceeds("subagents.depth", l.Subagents.Depth, p.subagents.Depth),
		)
		if valueOf(l.Options.NestedNamespaces) && !p.run.NestedNamespaces {
			more = "options.nested_namespaces is on"
		}
		if more != "" {
			key, _, _ := strings.Cut(more, ".")
			return asksForMore(l.source(l.lineOf(key)), "%s", more)
		}
	}
	to := own.limits
	p.limits = Limits{
		Memory: lower(had.Memory, to.Memory), CPU: lower(had.CPU, to.CPU), Processes: lower(had.Processes, to.Processes),
		ReadBPS: lower(had.ReadBPS, to.ReadBPS), WriteBPS: lower(had.WriteBPS, to.WriteBPS),
		CommandTimeout: lower(had.CommandTimeout, to.CommandTimeout), RunTimeout: lower(had.RunTimeout, to.RunTimeout),
	}
	p.run.NestedNamespaces = p.run.NestedNamespaces && own.run.NestedNamespaces
	p.run.EmptyWorkspace = p.run.EmptyWorkspace || own.run.EmptyWorkspace
	p.run.MassDelete = lower(p.run.MassDelete, own.run.MassDelete)
	p.subagents.Max, p.subagents.Depth = min(p.subagents.Max, own.subagents.Max), min(p.subagents.Depth, own.subagents.Depth)
	return nil
}

// staysWithin refuses a policy with a rule that lets through what the parent denies.
func (p *Policy) staysWithin(parent *Policy) error {
	for _, example := range p.examples() {
		mine, theirs := p.ruling(example, nil), parent.ruling(example, nil)
		if mine.Permits() && mine.Source != "" && theirs.Decision == Deny {
			return asksForMore(mine.Source, "rule %q allows %s, which the parent's rule %q denies", mine.Rule, describe(example), theirs.Rule)
		}
	}
	return nil
}

// examples stand for each rule of a sub-agent's file, and for what sets the profiles apart.
func (p *Policy) examples() []Request {
	all := []Request{
		{Kind: KindFile, Op: OpWrite, Path: p.options.Workspace + "/" + exampleName},
		{Kind: KindFile, Op: OpRead, Path: p.options.Home + "/" + exampleName},
		{Kind: KindNetwork, Op: OpConnect, Host: exampleName + ".example", Port: 443},
		{Kind: KindSubagent, Op: OpStart},
	}
	l := p.layers[0]
	if l.builtin {
		return all
	}
	for _, rule := range p.files.rules {
		if rule.layer == l && rule.verdict.Permits() {
			all = append(all, fileExamples(rule.patterns, rule.ops)...)
		}
	}
	for _, rule := range p.network.rules {
		if strings.HasPrefix(rule.verdict.Source, l.file+":") && rule.verdict.Permits() {
			all = append(all, hostExamples(rule.hosts)...)
			for _, ports := range rule.listen {
				all = append(all, Request{Kind: KindNetwork, Op: OpListen, Port: ports.Low})
			}
		}
	}
	return append(all, l.namedExamples()...)
}

// bounded is a sub-agent's verdict. The parent's stands wherever it is as strict,
// so that the child's text, factor and quiet never stand in for the user's.
func (p *Policy) bounded(r Request, f Facts) Verdict {
	initial := r.Initial
	r.Initial = false
	theirs := p.parent().ruling(r, f)
	if p.narrower == nil {
		return theirs
	}
	r.Initial = initial
	mine := p.narrower.ruling(r, f)
	if mine.Decision == Deny {
		// No grant or approval of the parent's may lift it.
		mine.Fixed = true
		if theirs.Decision == Deny {
			theirs.Fixed = true
		}
	}
	if mine.Decision.severity() > theirs.Decision.severity() {
		mine.Category, mine.Weighed, mine.Redirect = cmp.Or(theirs.Category, mine.Category), theirs.Weighed, cmp.Or(theirs.Redirect, mine.Redirect)
		mine.Quiet = mine.Quiet && (theirs.Decision == Allow && theirs.Category == "" || theirs.Quiet)
		return mine
	}
	if mine.Decision == Ask && mine.Factor.Strength() > max(theirs.Factor.Strength(), FactorMath.Strength()) {
		theirs.Factor = mine.Factor
	}
	theirs.Redirect = cmp.Or(theirs.Redirect, mine.Redirect)
	return theirs
}

// Narrow is what a sub-agent gets of its caller's environment, and the names of what it does not.
func (p *Policy) Narrow(environ []string) (env, dropped []string) {
	if p.narrower == nil {
		return environ, nil
	}
	return p.narrower.Environment(environ, nil)
}

// meetMounts gives each place the mount that holds both policies: a bind only
// where both have one, and otherwise FUSE, where each operation is judged.
func meetMounts(parent, own *Policy) []mount {
	points := slices.Concat(parent.mounts, own.mounts)
	slices.SortStableFunc(points, func(a, b mount) int { return len(a.path) - len(b.path) })
	met := plan{Policy: &Policy{}}
	for _, point := range points {
		theirs, mine := parent.mountOf(point.path), own.mountOf(point.path)
		either := func(kind mountKind) bool { return theirs.kind == kind || mine.kind == kind }
		kind, around := theirs.kind, met.mountOf(point.path)
		switch {
		case either(absent):
			continue
		case either(masked):
			kind = masked
		case either(private):
			kind = private
		case theirs.kind == kernel || theirs.kind == symlink:
		case either(served), theirs.kind == direct && theirs.path != point.path:
			// A bind inside a tree that the parent can write could be led elsewhere by a symlink.
			kind = served
		case either(system):
			kind = system
		}
		repeats := kind == around.kind && (kind != private || theirs.path != point.path && mine.path != point.path)
		if !repeats && (kind != masked || around.kind == system || around.kind == direct) && (kind != symlink || theirs.path == point.path) {
			met.mount(point.path, kind, theirs.verdict)
		}
	}
	return met.mounts
}
