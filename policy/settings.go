package policy

import (
	"cmp"
	"fmt"
	"strings"
	"time"

	"belay/internal/posix"
	"belay/internal/yamlfile"
)

// Limits are what a run may use. Zero means no limit.
type Limits struct {
	Line           int           `yaml:",line"`
	Memory         Bytes         `yaml:"memory" doc:"Memory for the whole run, without swap: 256MB, 2GB."`
	CPU            float64       `yaml:"cpu" doc:"Cores: 0.5, 2."`
	Processes      int           `yaml:"processes" doc:"Processes and threads at one time."`
	ReadBPS        Bytes         `yaml:"disk_read" doc:"Bytes read from disk each second."`
	WriteBPS       Bytes         `yaml:"disk_write" doc:"Bytes written to disk each second."`
	CommandTimeout time.Duration `yaml:"command_timeout" doc:"How long one of the agent's commands may take: 10m."`
	RunTimeout     time.Duration `yaml:"run_timeout" doc:"How long the run may take: 2h."`
}

// Bytes is a size.
type Bytes = yamlfile.Bytes

// RunOptions are the settings of a run that are not rules.
type RunOptions struct {
	// NestedNamespaces lets programs make user namespaces of their own.
	NestedNamespaces bool
	// HoldAgent pauses the rest of the agent while a prompt waits.
	HoldAgent bool
	// MassDelete is how many of the user's files one command may delete before it
	// is asked about. Zero means that it never is.
	MassDelete int
	// EmptyWorkspace gives the run a throw-away workspace: Layout lists it as Private.
	EmptyWorkspace bool
	// PrivateCaches gives the run empty build caches.
	PrivateCaches bool
	// Path, if set, takes the place of the user's PATH.
	Path []string
}

type optionsSpec struct {
	Line             int      `yaml:",line"`
	NestedNamespaces *bool    `yaml:"nested_namespaces" doc:"Let programs make user namespaces, as browsers and inner sandboxes do."`
	HoldAgent        *bool    `yaml:"hold_agent" doc:"Pause the rest of the agent while a prompt waits."`
	MassDelete       *uint32  `yaml:"mass_delete" doc:"Ask once a command has deleted this many of your files. 0 never asks."`
	EmptyWorkspace   *bool    `yaml:"empty_workspace" doc:"Give the run an empty workspace that vanishes with it."`
	PrivateCaches    *bool    `yaml:"private_caches" doc:"Give the run empty build caches that vanish with it."`
	Path             []string `yaml:"path" doc:"The folders of PATH, in place of yours."`
}

// Limits are what the run may use.
func (p *Policy) Limits() Limits { return p.limits }

// Options are the settings of the run.
func (p *Policy) Options() RunOptions { return p.run }

// compileSettings takes each setting from the first layer that has it.
func (p *Policy) compileSettings(s *scope) error {
	var o optionsSpec
	for _, l := range p.layers {
		if err := p.limits.inherit(l); err != nil {
			return err
		}
		o.NestedNamespaces = cmp.Or(o.NestedNamespaces, l.Options.NestedNamespaces)
		o.HoldAgent = cmp.Or(o.HoldAgent, l.Options.HoldAgent)
		o.MassDelete = cmp.Or(o.MassDelete, l.Options.MassDelete)
		o.EmptyWorkspace = cmp.Or(o.EmptyWorkspace, l.Options.EmptyWorkspace)
		o.PrivateCaches = cmp.Or(o.PrivateCaches, l.Options.PrivateCaches)
		if o.Path == nil {
			var err error
			if o.Path, err = s.fixedPath(l); err != nil {
				return l.blame(l.Options.Line, err)
			}
		}
	}
	p.run = RunOptions{
		NestedNamespaces: valueOf(o.NestedNamespaces), HoldAgent: valueOf(o.HoldAgent), MassDelete: int(valueOf(o.MassDelete)),
		EmptyWorkspace: valueOf(o.EmptyWorkspace), PrivateCaches: valueOf(o.PrivateCaches) || p.ring == RingRestricted, Path: o.Path,
	}
	return nil
}

func valueOf[T any](setting *T) (value T) {
	if setting != nil {
		value = *setting
	}
	return value
}

func (s *scope) fixedPath(l *layer) ([]string, error) {
	var path []string
	for _, text := range l.Options.Path {
		text, err := s.expand(text)
		if err != nil {
			return nil, err
		}
		for _, dir := range posix.SplitList(text) {
			if !posix.IsAbs(dir) && !strings.HasPrefix(dir, "~/") {
				return nil, fmt.Errorf("path: %q is not absolute\nhint: start it with / or ~/", dir)
			}
			path = append(path, s.absolute("/", dir))
		}
	}
	return path, nil
}

func (m *Limits) inherit(l *layer) error {
	from := l.Limits
	switch {
	case from.Memory != 0 && from.Memory < 4<<20:
		return l.fail(from.Line, "give it a unit, as in 512MB", "memory is %s, in which nothing can run", from.Memory)
	case from.CPU != 0 && (from.CPU < 0.01 || from.CPU > 4096):
		return l.fail(from.Line, "write a number of cores from 0.01, such as 0.5 or 2", "cpu cannot be %v", from.CPU)
	case from.Processes < 0:
		return l.fail(from.Line, "write 0 for no limit", "processes cannot be %d", from.Processes)
	}
	*m = Limits{
		Memory: cmp.Or(m.Memory, from.Memory), CPU: cmp.Or(m.CPU, from.CPU), Processes: cmp.Or(m.Processes, from.Processes),
		ReadBPS: cmp.Or(m.ReadBPS, from.ReadBPS), WriteBPS: cmp.Or(m.WriteBPS, from.WriteBPS),
		CommandTimeout: cmp.Or(m.CommandTimeout, from.CommandTimeout), RunTimeout: cmp.Or(m.RunTimeout, from.RunTimeout),
	}
	return nil
}
