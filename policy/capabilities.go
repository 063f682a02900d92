package policy

import (
	"fmt"
	"slices"
	"strings"

	"belay/internal/posix"
	"belay/policy/glob"
	"belay/policy/host"
)

// OpStat is a module's look at a file's size, times and type.
const OpStat Op = "stat"

// Wants are the capabilities that a module is declared to have, as they are written.
type Wants struct {
	Read        []string `yaml:"read" json:"read" doc:"Globs of the files that it may read."`
	Write       []string `yaml:"-" json:"write"`
	Hosts       []string `yaml:"hosts" json:"hosts" doc:"The hosts that it may fetch from."`
	Environment []string `yaml:"environment" json:"environment" doc:"The variables that it gets, by name."`
	Commands    []string `yaml:"commands" json:"commands" doc:"The programs that it may run, by name or absolute path."`
}

// Capabilities bound a module's host calls. The run's rules judge each call besides.
type Capabilities struct {
	wants       Wants
	read, write []glob.Pattern
	hosts       []host.Pattern
}

// shells would turn an argv back into a shell line.
func shells() []string {
	return []string{"sh", "bash", "dash", "zsh", "ksh", "fish", "csh", "tcsh", "ash"}
}

// Capabilities compiles what a module wants, and refuses what lies outside the policy.
// The variables named in keep are the run's whatever the rules say.
func (p *Policy) Capabilities(w Wants, keep []string) (c *Capabilities, err error) {
	// What is wanted may be the agent's text, and errors quote it with its variables replaced.
	o := p.options
	var dropped []string
	o.Environ, dropped = p.Environment(o.Environ, keep)
	for _, name := range w.Environment {
		if slices.Contains(dropped, name) {
			return nil, fmt.Errorf("the module asks for more than the run has: the variable %s is dropped\nhint: take that capability away, or allow it under environment", name)
		}
	}
	s := newScope(o)
	c = &Capabilities{wants: w}
	if c.read, err = s.patterns(&layer{}, w.Read, false); err != nil {
		return nil, err
	}
	if c.write, err = s.patterns(&layer{}, w.Write, false); err != nil {
		return nil, err
	}
	if c.hosts, err = parseHosts(s, w.Hosts); err != nil {
		return nil, err
	}
	needs := slices.Concat(fileExamples(c.read, canRead), fileExamples(c.write, canWrite), hostExamples(c.hosts))
	for _, name := range w.Commands {
		if slices.Contains(shells(), posix.Base(name)) || strings.Contains(name, "/") && name[0] != '/' {
			return nil, fmt.Errorf("a module cannot be given the command %q\nhint: commands take an argv, never a shell line; name the program itself, or give its absolute path", name)
		}
		needs = append(needs, commandExample(name))
	}
	for _, need := range needs {
		if v := p.ruling(need, nil); v.Decision == Deny {
			return nil, fmt.Errorf("the module asks for more than the run has: %s is denied by rule %q\nhint: take that capability away, or allow it in the policy", describe(need), v.Rule)
		}
	}
	return c, nil
}

// Covers reports whether a host call lies within the capabilities.
func (c *Capabilities) Covers(r Request) bool {
	switch r.Kind {
	case KindFile:
		return c.coversFile(r.Op, glob.NewPath(r.Path, nil))
	case KindNetwork:
		name, err := host.Normalize(r.Host)
		return err == nil && slices.ContainsFunc(c.hosts, func(p host.Pattern) bool { return p.Match(host.Target{Name: name, Port: r.Port}) })
	case KindCommand:
		return len(r.Command.Argv) > 0 && slices.Contains(c.wants.Commands, r.Command.Argv[0])
	default:
		return false
	}
}

func (c *Capabilities) coversFile(op Op, at glob.Path) bool {
	switch op {
	case OpStat:
		return slices.ContainsFunc(slices.Concat(c.read, c.write), func(p glob.Pattern) bool { return p.Touches(at) })
	case OpRead, OpList:
		return anyMatches(c.read, at)
	default:
		return anyMatches(c.write, at)
	}
}

func anyMatches(patterns []glob.Pattern, at glob.Path) bool {
	return slices.ContainsFunc(patterns, func(p glob.Pattern) bool { return p.Match(at) })
}

// Pick is the part of an environment that a module gets.
func (w Wants) Pick(environ []string) []string {
	return slices.DeleteFunc(slices.Clone(environ), func(pair string) bool {
		name, _, _ := strings.Cut(pair, "=")
		return !slices.Contains(w.Environment, name)
	})
}

// Variables is the part of an environment that the module gets.
func (c *Capabilities) Variables(environ []string) []string { return c.wants.Pick(environ) }
