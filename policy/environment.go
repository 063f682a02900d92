package policy

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"belay/policy/glob"
)

type environmentSpec struct {
	Line   int               `yaml:",line"`
	Mode   string            `yaml:"mode" enum:"deny-list,allow-list" doc:"deny-list keeps what no pattern names; allow-list keeps only PATH, HOME, TERM, locale and temp variables."`
	Allow  []string          `yaml:"allow" merge:"all" doc:"Names to keep. * stands for any text."`
	Deny   []string          `yaml:"deny" merge:"all" doc:"Names to drop. * stands for any text."`
	Inject map[string]string `yaml:"inject" doc:"Variables to set."`
}

// variableRules is one layer's say on the environment, with patterns in upper case.
type variableRules struct {
	mode        string
	allow, deny []string
	inject      map[string]string
}

// essentials pass the allow-list mode.
var essentials = []string{"PATH", "HOME", "TERM", "COLORTERM", "LANG", "LANGUAGE", "LC_*", "TZ", "TMPDIR", "TMP", "TEMP"}

func (p *Policy) compileEnvironment(s *scope) error {
	for _, l := range p.layers {
		spec := l.Environment
		rules := variableRules{mode: spec.Mode, inject: map[string]string{}}
		var err error
		if rules.allow, err = namePatterns(spec.Allow, strings.ToUpper); err == nil {
			rules.deny, err = namePatterns(spec.Deny, strings.ToUpper)
		}
		if err != nil {
			return l.blame(spec.Line, err)
		}
		for name, value := range spec.Inject {
			if name == "" || strings.ContainsAny(name, "=\x00") || strings.Contains(value, "\x00") {
				return l.fail(spec.Line, "write inject: {NAME: value}", "%q cannot be set as a variable", name)
			}
			if rules.inject[name], err = s.expand(value); err != nil {
				return l.blame(spec.Line, err)
			}
		}
		p.variables = append(p.variables, rules)
	}
	return nil
}

// namePatterns expands the braces of patterns for glob.Name, in one letter case.
func namePatterns(texts []string, fold func(string) string) ([]string, error) {
	var patterns []string
	for _, text := range texts {
		choices, err := glob.Choices(fold(strings.TrimSpace(text)))
		if err != nil {
			return nil, err
		}
		patterns = append(patterns, choices...)
	}
	return patterns, nil
}

func namedBy(patterns []string, name string) bool {
	return slices.ContainsFunc(patterns, func(pattern string) bool { return glob.Name(pattern, name) })
}

// Environment is what the command gets of environ, and the sorted names of what
// it does not. The variables named in keep pass whatever the rules say.
func (p *Policy) Environment(environ, keep []string) (env, dropped []string) {
	set, mode := map[string]string{}, ""
	if p.run.Path != nil {
		set["PATH"] = strings.Join(p.run.Path, ":")
	}
	for _, rules := range slices.Backward(p.variables) {
		maps.Copy(set, rules.inject)
		mode = cmp.Or(rules.mode, mode)
	}
	for _, pair := range environ {
		name, value, _ := strings.Cut(pair, "=")
		if _, replaced := set[name]; replaced {
			continue
		}
		if namedBy(keep, name) || p.keeps(strings.ToUpper(name), value, mode) {
			env = append(env, pair)
		} else {
			dropped = append(dropped, name)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(set)) {
		env = append(env, name+"="+set[name])
	}
	slices.Sort(dropped)
	return env, slices.Compact(dropped)
}

// keeps goes by the first layer that names the variable. Within a layer a whole
// name beats a pattern, and otherwise deny beats allow. A policy with no mode
// starts from nothing, which is the allow-list.
func (p *Policy) keeps(name, value, mode string) bool {
	for _, rules := range p.variables {
		switch {
		case slices.Contains(rules.deny, name):
			return false
		case slices.Contains(rules.allow, name):
			return true
		case namedBy(rules.deny, name):
			return false
		case namedBy(rules.allow, name):
			return true
		}
	}
	if mode != "deny-list" {
		return namedBy(essentials, name)
	}
	return !hasPassword(value) && !strings.Contains(value, "PRIVATE KEY-----")
}

// hasPassword reports whether text has a URL with a password in it.
func hasPassword(text string) bool {
	return slices.ContainsFunc(userInfos(text), func(info string) bool { return strings.Contains(info, ":") })
}

// userInfos lists what the URLs in text have before their hosts.
func userInfos(text string) []string {
	var infos []string
	for _, rest := range strings.Split(text, "://")[1:] {
		if end := strings.IndexAny(rest, "/ \t@"); end >= 0 && rest[end] == '@' {
			infos = append(infos, rest[:end])
		}
	}
	return infos
}
