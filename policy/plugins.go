package policy

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"belay/internal/posix"
	"belay/policy/glob"
	"belay/policy/host"
)

// KindPlugin is the kind of a module's own events.
const KindPlugin Kind = "plugin"

// MaxModule bounds a module's file.
const MaxModule = 32 << 20

// Meters bound one run of a module.
type Meters struct {
	Fuel    int64         `yaml:"fuel" doc:"The instructions that one verdict may take. Left out: 1000000."`
	Timeout time.Duration `yaml:"timeout" doc:"The time that one verdict may take. Left out: 30s."`
	Memory  Bytes         `yaml:"memory" doc:"The module's memory. Left out: 16MB."`
}

// DefaultMeters hold where none are set.
func DefaultMeters() Meters {
	return Meters{Fuel: 1_000_000, Timeout: 30 * time.Second, Memory: 16 << 20}
}

// Check refuses meters under which nothing could run.
func (m Meters) Check() error {
	switch {
	case m.Fuel < 1 || m.Fuel > 1<<60:
		return fmt.Errorf("fuel cannot be %d\nhint: write a number of instructions, such as 1000000", m.Fuel)
	case m.Timeout <= 0:
		return fmt.Errorf("timeout cannot be %v\nhint: write a time such as 30s", m.Timeout)
	case m.Memory < 64<<10 || m.Memory > 4<<30:
		return fmt.Errorf("memory cannot be %v\nhint: write a size from 64KB to 4GB", m.Memory)
	default:
		return nil
	}
}

type pluginSpec struct {
	ruleSpec     `yaml:",inline"`
	Meters       `yaml:",inline"`
	Module       string   `yaml:"module" doc:"The WASI module's file, relative to this one."`
	SHA256       string   `yaml:"sha256" doc:"The hash that the module's file must have."`
	Commands     []string `yaml:"commands" doc:"The programs whose execs it judges, by name. * stands for any text."`
	Paths        []string `yaml:"paths" doc:"Globs of the files whose operations it judges."`
	Operations   []string `yaml:"operations" enum:"read,list,write,create,delete,rename,link,chmod,modify" doc:"The operations on those files. Left out: all."`
	Hosts        []string `yaml:"hosts" doc:"The hosts whose connections it judges."`
	Capabilities Wants    `yaml:"capabilities" doc:"What the module may reach while it judges. Left out: nothing."`
}

// Plugin is a rule that hands its verdict to a module.
type Plugin struct {
	// Verdict is the rule's, but for the decision.
	Verdict Verdict
	// Module is what the file held when the policy was loaded, and Hash its SHA-256.
	Module       []byte
	Hash         string
	Meters       Meters
	Capabilities *Capabilities

	programs []string
	paths    []glob.Pattern
	ops      opSet
	hosts    []host.Pattern
}

// Referral says that modules have yet to judge a request. Until they have, its
// verdict is Ask, so that whoever does not run them lets nothing through.
type Referral struct {
	// Otherwise is the verdict of the other rules, which a module can only tighten.
	Otherwise Verdict
	Plugins   []*Plugin
}

// Unreferred is the verdict as it would be with no plugins.
func (v Verdict) Unreferred() Verdict {
	if v.Referral != nil {
		return v.Referral.Otherwise
	}
	return v
}

// JudgesFiles reports whether a plugin is asked about files, which takes FUSE.
func (p *Policy) JudgesFiles() bool {
	return slices.ContainsFunc(p.plugins, func(each *Plugin) bool { return len(each.paths) > 0 })
}

// compilePlugins comes last, since capabilities are held against the other rules.
func (p *Policy) compilePlugins(s *scope, current *Policy) error {
	for _, l := range p.layers {
		for _, spec := range l.Plugins {
			v, _ := l.verdict(decidedSpec{spec.ruleSpec, Ask})
			plugin := &Plugin{Verdict: v, Hash: strings.ToLower(strings.TrimSpace(spec.SHA256))}
			err := p.aim(s, l, spec, plugin)
			if err == nil {
				err = plugin.read(s, l, spec.Module, current)
			}
			if err != nil {
				return l.blame(spec.Line, err)
			}
			p.plugins = append(p.plugins, plugin)
		}
	}
	return nil
}

// aim compiles what the plugin is asked about, and what it may use.
func (p *Policy) aim(s *scope, l *layer, spec pluginSpec, plugin *Plugin) (err error) {
	if len(spec.Commands)+len(spec.Paths)+len(spec.Hosts) == 0 {
		return errors.New("the plugin is asked about nothing\nhint: add commands, paths or hosts")
	}
	if at := slices.IndexFunc(spec.Commands, func(name string) bool { return strings.ContainsAny(name, " /") }); at >= 0 {
		return fmt.Errorf("%q is not a program's name\nhint: write the name alone; the module sees the path and the arguments", spec.Commands[at])
	}
	if plugin.programs, err = namePatterns(spec.Commands, strings.Clone); err != nil {
		return err
	}
	if plugin.hosts, err = parseHosts(s, spec.Hosts); err != nil {
		return err
	}
	written, err := s.patterns(l, spec.Paths, false)
	if err != nil {
		return err
	}
	for _, pattern := range written {
		actual := pattern.At(s.disk.look(pattern.Root).real)
		if p.mountOf(actual.Root).kind != served {
			return fmt.Errorf("%s lies where no operation is judged\nhint: name paths in the workspace or in home", pattern.String())
		}
		plugin.paths = append(plugin.paths, pattern, actual)
	}
	if plugin.ops = (&fileSpec{Operations: spec.Operations}).ops(); plugin.ops == 0 || spec.Operations != nil && written == nil {
		return errors.New("operations is empty, or has no paths\nhint: leave the key out, or add paths")
	}
	usual := DefaultMeters()
	plugin.Meters = Meters{cmp.Or(spec.Fuel, usual.Fuel), cmp.Or(spec.Timeout, usual.Timeout), cmp.Or(spec.Memory, usual.Memory)}
	if err := plugin.Meters.Check(); err != nil {
		return err
	}
	if plugin.Capabilities, err = p.Capabilities(spec.Capabilities, nil); err != nil {
		return err
	}
	for _, pattern := range plugin.Capabilities.read {
		if root := pattern.Root; p.mountOf(root).kind == kernel || p.mountOf(root).kind == private && !posix.Within(root, p.options.Workspace) {
			return fmt.Errorf("%s is the run's own, and a plugin runs outside\nhint: take that capability away", root)
		}
	}
	return nil
}

// read takes the module into memory. A reload keeps the one that it has, so that
// whoever writes the file changes no verdict, and holds up no edit of the policy.
func (plugin *Plugin) read(s *scope, l *layer, name string, current *Policy) error {
	if current != nil {
		if at := slices.IndexFunc(current.plugins, func(had *Plugin) bool { return had.Hash == plugin.Hash }); at >= 0 {
			plugin.Module = current.plugins[at].Module
			return nil
		}
	}
	name, err := s.expand(name)
	if err != nil || name == "" {
		return cmp.Or(err, errors.New("the plugin has no module\nhint: add module: FILE.wasm"))
	}
	if plugin.Module, err = ReadModule(s.beside(l, name)); err != nil {
		return err
	}
	sum := sha256.Sum256(plugin.Module)
	if found := hex.EncodeToString(sum[:]); found != plugin.Hash {
		return fmt.Errorf("%s is not the module that sha256 pins\nhint: if you trust the file as it is now, write sha256: %s", name, found)
	}
	return nil
}

// ReadModule reads a module's file.
func ReadModule(path string) ([]byte, error) {
	file, err := openRegular(path)
	if err != nil {
		return nil, fmt.Errorf("%w\nhint: name a .wasm file that you can read", err)
	}
	defer file.Close()
	module, err := io.ReadAll(io.LimitReader(file, MaxModule+1))
	if len(module) > MaxModule {
		return nil, fmt.Errorf("%s is larger than %d MiB\nhint: build it without debugging data", path, MaxModule>>20)
	}
	return module, err
}

// Refer hands a request that no rule denies to the plugins that are asked about it.
func (p *Policy) Refer(r Request, v Verdict) Verdict {
	for p.parent != nil {
		p = p.parent()
	}
	var asked []*Plugin
	for _, plugin := range p.plugins {
		if v.Decision != Deny && plugin.matches(r) {
			asked = append(asked, plugin)
		}
	}
	if asked != nil {
		v.Referral, v.Decision = &Referral{Otherwise: v, Plugins: asked}, Ask
	}
	return v
}

func (plugin *Plugin) matches(r Request) bool {
	switch r.Kind {
	case KindCommand:
		return namedBy(plugin.programs, posix.Base(r.Command.Program)) || namedBy(plugin.programs, posix.Base(r.Command.Called))
	case KindNetwork:
		name, _ := host.Normalize(r.Host)
		to := host.Target{Name: name, Addr: r.Addr, Port: r.Port, Role: r.Role}
		return r.Op != OpListen && slices.ContainsFunc(plugin.hosts, func(p host.Pattern) bool { return p.Match(to) })
	case KindFile:
		if r.To == "" {
			return plugin.ops&opsOf(r.Op) != 0 && anyMatches(plugin.paths, glob.NewPath(r.Path, nil))
		}
		// A new name is a way round any operation, also for all that a folder holds.
		from, to := glob.NewPath(r.Path, nil), glob.NewPath(r.To, nil)
		return slices.ContainsFunc(plugin.paths, func(p glob.Pattern) bool {
			return p.Match(from) || p.Match(to) || r.IsDir && (p.Touches(from) || p.Touches(to))
		})
	default:
		return false
	}
}

// Tighten is v with a module's verdict taken into account.
func (v Verdict) Tighten(module Verdict) Verdict {
	if module.Decision.severity() < v.Decision.severity() || module.Decision == v.Decision && (v.Decision == Ask || v.Category != "") {
		v.Detail = strings.TrimPrefix(v.Detail+"; "+module.Detail, "; ")
		v.Factor = stricter(Verdict{Decision: v.Decision, Factor: v.Factor}, module).Factor
		return v
	}
	module.Category, module.Weighed = v.Category, v.Weighed
	if v.Factor.Strength() > module.Factor.Strength() {
		module.Factor = v.Factor
	}
	return module
}
