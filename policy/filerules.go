package policy

import (
	"slices"
	"strings"
	"sync"

	"belay/internal/posix"
	"belay/policy/glob"
)

// fileSpec is one entry of files.
type fileSpec struct {
	decidedSpec `yaml:",inline"`
	Paths       []string `yaml:"paths" doc:"Globs. A relative one means the workspace, and ~ means home."`
	Except      []string `yaml:"except" doc:"Globs that the rule leaves to later rules."`
	Operations  []string `yaml:"operations" enum:"read,list,write,create,delete,rename,link,chmod,modify" doc:"Left out: all. Write takes in create, and modify every kind of change."`
	Overrides   []string `yaml:"overrides" doc:"The guards that this rule lifts."`
	Guard       bool     `yaml:"guard" doc:"The rule holds even where an earlier one allows, unless that one overrides it."`
	IgnoreCase  bool     `yaml:"ignore_case" doc:"Match in any letter case."`
	Only        string   `yaml:"only" enum:"files,folders" doc:"Match only files, or only folders."`
	When        string   `yaml:"when" enum:"uncommitted,holds-secret" doc:"Match only a file that differs from its committed version, or one that holds a credential."`
	Keys        []string `yaml:"keys" doc:"Stage writes, and match only those that change one of these settings."`
	FollowLinks bool     `yaml:"follow_links" doc:"Also cover the targets of the symlinks that these folders hold when the run starts."`
	IfSet       string   `yaml:"if_set" doc:"The rule exists only when this variable is set."`
	CacheOf     []string `yaml:"cache_of" doc:"These folders are build caches of the programs named, and are bound at native speed."`
	Shared      bool     `yaml:"shared" doc:"Bind these folders under every profile, for SQLite databases that are also open outside the run."`
}

func (spec *fileSpec) wantsBind() bool { return spec.CacheOf != nil || spec.Shared }

// opSet is a set of file operations.
type opSet uint8

const (
	canRead opSet = 1 << iota
	canList
	canWrite
	canCreate
	canDelete
	canRename
	canLink
	canChmod

	canLook   = canRead | canList
	canModify = ^canLook
	canAll    = ^opSet(0)
)

var fileOps = [...]Op{OpRead, OpList, OpWrite, OpCreate, OpDelete, OpRename, OpLink, OpChmod}

func opsOf(op Op) opSet {
	if at := slices.Index(fileOps[:], op); at >= 0 {
		return 1 << at
	}
	return 0
}

func (spec *fileSpec) ops() opSet {
	if spec.Operations == nil {
		return canAll
	}
	var ops opSet
	for _, name := range spec.Operations {
		switch {
		case name == "modify":
			ops |= canModify
		case name == "write":
			ops |= canWrite | canCreate
		case name == "read" && spec.Decision.severity() < Ask.severity():
			ops |= canLook
		default:
			ops |= opsOf(Op(name))
		}
	}
	return ops
}

// fileRule is a fileSpec compiled.
type fileRule struct {
	*fileSpec
	layer            *layer
	verdict          Verdict
	ops              opSet
	patterns, except []glob.Pattern
	// exceptions indexes except, once a path has needed it.
	exceptions func() *glob.Index
	keys       []string
	// borrowed are the places in patterns of those that a symlink in the workspace led to.
	borrowed []int
	// guard is the rule's own bit, if it is a guard.
	guard uint64
}

func (r *fileRule) excepts(at glob.Path) bool {
	var room [16]int32
	return len(r.except) > 0 && len(r.exceptions().Matches(at, room[:0])) > 0
}

// conditional reports whether the rule can pass over a path that it matches.
func (r *fileRule) conditional() bool {
	return len(r.except) > 0 || len(r.keys) > 0 || r.Only != "" || r.When != ""
}

// fileEntry is one pattern of a rule.
type fileEntry struct {
	rule    *fileRule
	pattern *glob.Pattern
	// lifts has the bits of the guards that give way to it.
	lifts uint64
	// floats marks a built-in guard on a name wherever it occurs, or wherever the
	// project's symlink leads. It only tightens another rule's verdict, and only in served trees.
	floats bool
}

type fileRules struct {
	rules   []*fileRule
	entries []fileEntry
	index   *glob.Index
	// guards are the guards' names, by bit.
	guards []string
}

func (p *Policy) compileFiles(s *scope) error {
	p.findSets(s)
	for _, l := range p.layers {
		for i := range l.Files {
			if spec := &l.Files[i]; spec.IfSet == "" || s.env[spec.IfSet] != "" {
				if err := p.addFileRule(s, l, spec); err != nil {
					return err
				}
			}
		}
	}
	p.addParents(s)
	total := 0
	for _, rule := range p.files.rules {
		total += len(rule.patterns)
	}
	patterns := make([]glob.Pattern, 0, total)
	p.files.entries = make([]fileEntry, 0, total)
	for _, rule := range p.files.rules {
		lifts := p.overridden(rule)
		patterns = append(patterns, rule.patterns...)
		for i := range rule.patterns {
			floats := rule.Guard && rule.layer.builtin && (rule.patterns[i].Root == "/" || slices.Contains(rule.borrowed, i))
			p.files.entries = append(p.files.entries, fileEntry{rule, &rule.patterns[i], lifts, floats})
		}
	}
	p.files.index = glob.NewIndex(patterns)
	p.liftNamedGuards()
	p.warnOfShadows()
	return nil
}

func (p *Policy) addFileRule(s *scope, l *layer, spec *fileSpec) (err error) {
	rule := &fileRule{fileSpec: spec, layer: l, ops: spec.ops()}
	if rule.verdict, err = l.verdict(spec.decidedSpec); err != nil {
		return err
	}
	switch {
	case len(spec.Paths) == 0:
		return l.fail(spec.Line, `add paths: ["**"] for the whole workspace`, "the rule has no paths")
	case rule.ops == 0:
		return l.fail(spec.Line, "leave the key out to mean all", "the rule has no operations")
	case spec.Decision == Allow && (spec.Guard || len(spec.Keys) > 0):
		return l.fail(spec.Line, "change the decision, or remove the key", "guard and keys are for rules that audit, ask or deny")
	case spec.Decision != Allow && spec.wantsBind():
		return l.fail(spec.Line, "change the decision, or remove the key", "cache_of and shared are for rules that allow")
	}
	written, err := s.patterns(l, spec.Paths, spec.IgnoreCase)
	if err == nil {
		rule.except, err = s.patterns(l, spec.Except, spec.IgnoreCase)
	}
	if err != nil {
		return l.blame(spec.Line, err)
	}
	rule.patterns = make([]glob.Pattern, 0, len(written))
	for _, pattern := range written {
		p.addPattern(s, rule, pattern)
	}
	for _, pattern := range rule.except {
		if e := s.disk.look(pattern.Root); len(e.links) > 0 && !s.forgeable(e) {
			rule.except = append(rule.except, pattern.At(e.real))
		}
	}
	rule.exceptions = sync.OnceValue(func() *glob.Index { return glob.NewIndex(rule.except) })
	if rule.keys, err = namePatterns(spec.Keys, strings.ToLower); err != nil {
		return l.blame(spec.Line, err)
	}
	p.files.rules = append(p.files.rules, rule)
	return p.numberGuard(rule)
}

func (p *Policy) numberGuard(rule *fileRule) error {
	if !rule.Guard {
		return nil
	}
	if !slices.Contains(p.files.guards, rule.verdict.Rule) {
		p.files.guards = append(p.files.guards, rule.verdict.Rule)
	}
	if rule.guard = 1 << slices.Index(p.files.guards, rule.verdict.Rule); rule.guard == 0 {
		return rule.layer.fail(rule.Line, "let some guards share a name", "the policy has more than 64 guards")
	}
	return nil
}

// forgeable reports whether the way to a path has a symlink that the project or the agent could have made.
func (s *scope) forgeable(e entry) bool { return slices.ContainsFunc(e.links, s.own) }

// opens reports whether the rule can give access that no other rule gives.
func (r *fileRule) opens() bool { return r.Decision != Deny && !r.Guard }

// addPattern adds a pattern as written and, since requests name real paths, at
// the place where its symlinks lead. A guard on a name at any depth follows the
// symlink of that name at the top of the workspace.
func (p *Policy) addPattern(s *scope, rule *fileRule, pattern glob.Pattern) {
	e := s.disk.look(pattern.Root)
	if pattern.Literal() && rule.Only == "" {
		if !rule.verdict.Permits() {
			pattern = pattern.Beneath()
		} else if e.dir && rule.ops&(canRead|canWrite) != 0 && !rule.layer.builtin {
			p.warn(rule.verdict.Source, "%s is a folder, and the rule covers nothing in it; add /** to its path", pattern.Root)
		}
	}
	if rule.layer.builtin && !s.fit(rule, &pattern, e) {
		return
	}
	rule.patterns = append(rule.patterns, pattern)
	if top, floats := pattern.Anchored(s.workspace); floats && rule.Guard {
		pattern, e = top, s.disk.look(top.Root)
	}
	switch {
	case len(e.links) == 0:
	case !rule.opens() || !s.forgeable(e):
		rule.addAlias(s, pattern, e)
	case !rule.layer.builtin:
		p.warn(rule.verdict.Source, "%s passes through a symlink in the workspace, which opens nothing; write %s", pattern.Root, e.real)
	}
	if rule.FollowLinks && pattern.Tree() && e.dir {
		for _, link := range linksIn(e.real, 2) {
			target := s.disk.look(link)
			if !posix.Within(s.home, target.real) && !posix.Within(s.workspace, target.real) && (!rule.opens() || !s.forgeable(target)) {
				rule.addAlias(s, pattern, target)
			}
		}
	}
}

func (r *fileRule) addAlias(s *scope, pattern glob.Pattern, target entry) {
	if s.forgeable(target) {
		r.borrowed = append(r.borrowed, len(r.patterns))
	}
	r.patterns = append(r.patterns, pattern.At(target.real))
}

// fit weeds out the built-in patterns that an odd variable or symlink has made
// too wide: a cache that is all of home, or a toolchain that holds the workspace.
func (s *scope) fit(rule *fileRule, pattern *glob.Pattern, e entry) bool {
	if !pattern.Tree() || slices.Contains(rule.Paths, "**") || slices.Contains(rule.Paths, "~/**") {
		return true
	}
	if rule.opens() {
		return !posix.Within(s.home, e.real) || slices.Contains(rule.Paths, e.real+"/**") || pattern.Root == s.workspace
	}
	return rule.ops&canLook != 0 || !posix.Within(s.workspace, e.real)
}

const parentFolders = "parent-folders"

// addParents lets the folders be made that lead to a place where files may be made.
func (p *Policy) addParents(s *scope) {
	parents := &fileRule{
		fileSpec: &fileSpec{Only: "folders"}, layer: &layer{builtin: true, agent: true}, ops: canCreate,
		verdict: Verdict{Decision: Allow, Rule: parentFolders},
	}
	parents.Name, parents.Decision = parentFolders, Allow
	seen := map[string]bool{}
	for _, rule := range p.files.rules {
		if rule.ops&canCreate == 0 || !rule.verdict.Permits() || p.ring == RingRestricted && !rule.layer.agent {
			continue
		}
		for _, pattern := range rule.patterns {
			dir := pattern.Root
			if pattern.Literal() || pattern.Tree() {
				dir = posix.Dir(dir)
			}
			for ; !seen[dir] && !s.disk.look(dir).exists; dir = posix.Dir(dir) {
				seen[dir] = true
				parents.patterns = append(parents.patterns, glob.Exact(dir))
			}
		}
	}
	// The user's own rules come first, as always.
	at := slices.IndexFunc(p.files.rules, func(r *fileRule) bool { return r.layer.builtin && !r.layer.agent && r.Name != "read-only" })
	p.files.rules = slices.Insert(p.files.rules, max(at, 0), parents)
}
