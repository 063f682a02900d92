package policy

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strings"
	"sync"

	"belay/assets"
	"belay/internal/posix"
	"belay/internal/yamlfile"
)

// The names of the policy files that load by themselves.
const (
	UserFile    = "policy.yaml"
	ProjectFile = ".belay.yaml"
)

const maxLayers = 32

// Profiles lists the built-in profiles.
func Profiles() []string { return []string{"default", "strict", "readonly", "isolated", "observe"} }

// parts are what the profiles are made of. A file can extend them too.
func parts() []string { return []string{"system", "toolchains", "guards", "basics"} }

// Agents lists the agents that have rules of their own.
func Agents() []string { return []string{"claude", "codex", "gemini", "opencode"} }

// AgentOf is the agent that a program's name stands for, or "".
func AgentOf(program string) string {
	if name := posix.Base(program); slices.Contains(Agents(), name) {
		return name
	}
	return ""
}

func checkProfile(name string) error {
	if !slices.Contains(Profiles(), name) {
		return fmt.Errorf("there is no profile %q\nhint: %s", name, yamlfile.Suggest(name, Profiles()))
	}
	return nil
}

// chain is a policy file with the files that it extends, and then the built-ins.
type chain struct {
	files []*layer
	bases []string
}

// readLayers puts the documents in the order in which their rules are tried:
// the files, the agent's rules, the profile, and what holds under any policy.
func (p *Policy) readLayers(s *scope) error {
	o := p.options
	if err := checkProfile(cmp.Or(o.Profile, "default")); err != nil {
		return err
	}
	if o.Agent != "" && AgentOf(o.Agent) != o.Agent {
		return fmt.Errorf("there is no agent %q\nhint: %s", o.Agent, yamlfile.Suggest(o.Agent, Agents()))
	}
	all, err := p.readFiles(s)
	if err != nil {
		return err
	}
	p.layers, p.ring = all.files, ringOf(all.files)
	if o.Profile != "" || len(all.bases) == 0 && (len(all.files) == 0 || p.ring != "") {
		all.bases = []string{cmp.Or(o.Profile, "default")}
	}
	p.profile = "custom"
	if at := slices.IndexFunc(all.bases, func(name string) bool { return slices.Contains(Profiles(), name) }); at >= 0 {
		p.profile = all.bases[at]
	}
	names := append(slices.Clone(all.bases), "core")
	if o.Agent != "" {
		names = slices.Insert(names, 0, o.Agent)
	}
	for _, l := range all.files {
		p.sources = append(p.sources, l.from)
	}
	return p.addBuiltins(names)
}

func (p *Policy) readFiles(s *scope) (chain, error) {
	o := p.options
	if o.given != nil {
		return readGiven(o.given)
	}
	var user chain
	if o.File != "" {
		if err := user.read(s, o.File, nil); err != nil {
			return user, err
		}
	} else if o.ConfigDir != "" {
		path := posix.Join(o.ConfigDir, UserFile)
		p.sources = append(p.sources, sourceAt(path))
		if _, err := posix.Lstat(path); !errors.Is(err, fs.ErrNotExist) {
			if err := user.read(s, path, nil); err != nil {
				return user, err
			}
		}
	}
	project, err := p.readProject(s)
	if err != nil || len(project.files) == 0 {
		return user, err
	}
	// A project cannot trade the profile that the user chose for a milder one.
	if len(user.bases) > 0 && (len(project.bases) == 0 || user.bases[0] != "default") {
		project.bases = user.bases
	}
	project.files = append(project.files, user.files...)
	return project, nil
}

// read adds a file and what it extends. Above are the files that led to it.
func (c *chain) read(s *scope, path string, above []string) error {
	path, err := posix.Abs(path)
	if err != nil {
		return err
	}
	if slices.Contains(above, path) || len(c.files) == maxLayers {
		return fmt.Errorf("%s extends itself, or more than %d files\nhint: remove it from extends", path, maxLayers)
	}
	if slices.ContainsFunc(c.files, func(l *layer) bool { return l.file == path }) {
		return nil
	}
	l := &layer{file: path, from: sourceAt(path)}
	if l.data, err = yamlfile.Read(path); errors.Is(err, fs.ErrNotExist) {
		return fmt.Errorf("there is no policy file %s\nhint: belay policy init writes one", path)
	} else if err != nil {
		return err
	}
	c.files = append(c.files, l)
	if err := l.decode(); err != nil {
		return err
	}
	if len(l.summary()) == 0 {
		return l.fail(0, "start it with the line extends: default, or remove it", "the file is empty")
	}
	for _, name := range l.Extends {
		if err := c.extend(s, l, name, append(above, path)); err != nil {
			return err
		}
	}
	return nil
}

func (c *chain) extend(s *scope, l *layer, name string, above []string) error {
	name, err := s.expand(strings.TrimSpace(name))
	if err != nil {
		return l.blame(l.lineOf("extends"), err)
	}
	known := append(Profiles(), parts()...)
	if base := strings.ToLower(name); slices.Contains(known, base) {
		c.bases = append(c.bases, base)
		return nil
	}
	path := s.beside(l, name)
	if info, err := posix.Stat(path); err != nil || !info.Mode().IsRegular() {
		return l.fail(l.lineOf("extends"), yamlfile.Suggest(name, known), "extends %q, which is neither a profile nor a file", name)
	}
	return c.read(s, path, above)
}

// addBuiltins decodes side by side, since this is most of the time that Load takes.
func (p *Policy) addBuiltins(names []string) error {
	layers, errs := make([]*layer, len(names)), make([]error, len(names))
	var group sync.WaitGroup
	for i, name := range names {
		group.Go(func() { layers[i], errs[i] = builtin(name) })
	}
	group.Wait()
	if err := errors.Join(errs...); err != nil {
		return err
	}
	for _, l := range layers {
		if slices.ContainsFunc(p.layers, func(have *layer) bool { return have.file == l.file }) {
			continue
		}
		p.layers = append(p.layers, l)
		if err := p.addBuiltins(l.Extends); err != nil {
			return err
		}
	}
	return nil
}

func builtin(name string) (*layer, error) {
	l := &layer{builtin: true, agent: AgentOf(name) != ""}
	switch {
	case l.agent:
		l.file = "profiles/agents/" + name + ".yaml"
	case slices.Contains(Profiles(), name):
		l.file = "profiles/" + name + ".yaml"
	default:
		l.file = "profiles/parts/" + name + ".yaml"
	}
	var err error
	if l.data, err = assets.Profiles.ReadFile(l.file); err != nil {
		return nil, err
	}
	return l, l.decode()
}
