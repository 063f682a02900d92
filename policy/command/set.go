package command

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
)

// RuleSpec is one entry of a policy's `commands:` list.
type RuleSpec struct {
	Name                   string
	Match, Except, Builtin []string
	Regex                  string
	Decision               Decision
	Factor, Message        string
	// Source is the entry's file and line.
	Source string
}

// rule is a compiled RuleSpec.
type rule struct {
	RuleSpec
	match, except []*pattern
	regex         *regexp.Regexp
	// catchAll is set for `match: "*"`, and everything if it has no exception either.
	catchAll, everything bool
}

// Set is a policy's command rules. It is safe for concurrent use.
type Set struct {
	config Config
	rules  []*rule
	// byName lists the rules that name a program outright, and general the
	// others, both as ascending places in rules.
	byName  map[string][]int
	general []int
	// byPath is set when a rule depends on where a program lives.
	byPath bool
}

// allBuiltin stands for every built-in rule in a `builtin:` list.
const allBuiltin = "all"

// Compile makes a Set of the rules, of which the first that matches wins. If a
// mode is given and no rule says where the built-in rules stand, they come first.
func Compile(specs []RuleSpec, config Config) (*Set, error) {
	if !slices.Contains([]Mode{"", Off, Manual, Smart}, config.Mode) {
		return nil, fmt.Errorf("unknown command mode %q\nhint: use off, manual or smart", config.Mode)
	}
	placed := slices.ContainsFunc(specs, func(s RuleSpec) bool { return slices.Contains(s.Builtin, allBuiltin) })
	if !placed && (config.Mode == Manual || config.Mode == Smart) {
		specs = append([]RuleSpec{{Builtin: []string{allBuiltin}}}, specs...)
	}
	set := &Set{config: config, byName: map[string][]int{}}
	for _, spec := range specs {
		r, err := compileRule(spec)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", cmp.Or(spec.Source, "commands"), err)
		}
		set.add(r)
	}
	return set, nil
}

func (s *Set) add(r *rule) {
	at := len(s.rules)
	s.rules = append(s.rules, r)
	s.byPath = s.byPath || slices.ContainsFunc(r.match, (*pattern).byPath) || slices.ContainsFunc(r.except, (*pattern).byPath)
	if r.regex != nil || len(r.Builtin) > 0 || slices.ContainsFunc(r.match, func(p *pattern) bool { return !p.byName() }) {
		s.general = append(s.general, at)
		return
	}
	for _, p := range r.match {
		if !slices.Contains(s.byName[p.program], at) {
			s.byName[p.program] = append(s.byName[p.program], at)
		}
	}
}

func compileRule(spec RuleSpec) (*rule, error) {
	if err := checkKeys(spec); err != nil {
		return nil, err
	}
	r := &rule{RuleSpec: spec}
	var err error
	if r.match, err = parsePatterns(spec.Match); err != nil {
		return nil, err
	}
	if r.except, err = parsePatterns(spec.Except); err != nil {
		return nil, err
	}
	if spec.Regex != "" {
		if r.regex, err = regexp.Compile(spec.Regex); err != nil {
			return nil, fmt.Errorf("%w\nhint: regex takes Go's syntax; in YAML, put it in single quotes", err)
		}
	}
	r.match, r.except = followLinks(r.match, !r.Decision.permits()), followLinks(r.except, r.Decision.permits())
	r.catchAll = slices.ContainsFunc(r.match, (*pattern).everything)
	r.everything = r.catchAll && len(r.except) == 0
	if r.Name == "" && len(spec.Match) > 0 {
		r.Name = spec.Match[0]
	}
	r.Name = cmp.Or(r.Name, spec.Regex)
	return r, nil
}

func checkKeys(spec RuleSpec) error {
	written := len(spec.Match) > 0 || spec.Regex != ""
	switch {
	case !written && len(spec.Builtin) == 0:
		return errors.New("this command rule matches nothing\nhint: give it match, regex or builtin")
	case written && len(spec.Builtin) > 0:
		return errors.New("builtin cannot stand beside match or regex\nhint: write two rules")
	case written && spec.Decision == "":
		return errors.New("this command rule has no decision\nhint: add decision: allow, audit, ask or deny")
	case !slices.Contains([]Decision{"", Allow, Audit, Ask, Deny}, spec.Decision):
		return fmt.Errorf("unknown decision %q\nhint: use allow, audit, ask or deny", spec.Decision)
	}
	for _, name := range spec.Builtin {
		if name != allBuiltin && !isBuiltinName(name) {
			return fmt.Errorf("no built-in rule or category is named %q\nhint: use all, a name that `belay policy check --command` prints, or one of %s",
				name, strings.Join(Categories(), ", "))
		}
	}
	return nil
}

// Unreachable describes each rule that an earlier one leaves nothing to match.
// Rules are compared only while own reports that the later one is the user's.
func (s *Set) Unreachable(own func(source string) bool) []string {
	var warnings []string
	for i, later := range s.rules {
		if !own(later.Source) {
			continue
		}
		if at := slices.IndexFunc(s.rules[:i], later.hiddenBy); at >= 0 {
			warnings = append(warnings, fmt.Sprintf("%s: this command rule can never match: %q (%s) comes first and covers it",
				later.Source, s.rules[at].Name, s.rules[at].Source))
		}
	}
	return warnings
}

func (r *rule) hiddenBy(earlier *rule) bool {
	if earlier.everything {
		return true
	}
	if len(earlier.except) > 0 || len(r.match) == 0 || r.regex != nil {
		return false
	}
	for _, p := range r.match {
		if !slices.ContainsFunc(earlier.match, p.narrows) {
			return false
		}
	}
	return true
}

// first returns the first rule that matches. The call is nil for an act of the
// shell's own, and the hazard is nil for a command of no dangerous kind.
func (s *Set) first(c *call, h *hazard) *rule {
	best := len(s.rules)
	search := func(places []int) {
		for _, at := range places {
			if at >= best {
				return
			}
			if s.matches(s.rules[at], c, h) {
				best = at
			}
		}
	}
	if c != nil {
		for _, name := range c.names {
			search(s.byName[name])
		}
	}
	search(s.general)
	if best == len(s.rules) {
		return nil
	}
	return s.rules[best]
}

func (s *Set) matches(r *rule, c *call, h *hazard) bool {
	var met bool
	switch {
	case r.everything:
		return true
	case len(r.Builtin) > 0:
		met = h != nil && (r.Decision != "" || s.config.Mode != Off) && slices.ContainsFunc(r.Builtin, h.rule.isNamed)
	case c != nil:
		met = s.anyMatch(r.match, c, !r.Decision.permits()) || r.regex != nil && c.matchesRegex(r.regex)
	}
	return met && (c == nil || !s.anyMatch(r.except, c, r.Decision.permits()))
}

// anyMatch is generous for patterns that restrict and exact for those that permit.
func (s *Set) anyMatch(patterns []*pattern, c *call, generous bool) bool {
	for _, p := range patterns {
		if p.matchesProgram(c, &s.config) && p.matchesArgs(c, generous) {
			return true
		}
	}
	return false
}
