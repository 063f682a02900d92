package policy

import (
	"slices"
	"strings"

	"belay/internal/yamlfile"
	"belay/policy/glob"
)

func (p *Policy) overridden(rule *fileRule) (lifts uint64) {
	for _, name := range rule.Overrides {
		if at := slices.IndexFunc(p.files.guards, func(guard string) bool { return strings.EqualFold(guard, name) }); at >= 0 {
			lifts |= 1 << at
		} else if !rule.layer.builtin {
			p.warn(rule.verdict.Source, "overrides %q, which is not a guard of this policy; %s", name, yamlfile.Suggest(name, p.files.guards))
		}
	}
	return lifts
}

// liftNamedGuards lets a path that spells out a guarded thing, such as .env,
// lift that guard. A broad one, such as **, does not.
func (p *Policy) liftNamedGuards() {
	for i := range p.files.entries {
		e := &p.files.entries[i]
		if e.rule.layer.builtin || !e.rule.opens() {
			continue
		}
		at := glob.NewPath(e.pattern.Sample("\x01", 1), nil)
		for _, n := range p.files.index.Matches(at, nil) {
			if guard := p.files.entries[n].rule; int(n) > i && guard.layer != e.rule.layer && !guard.excepts(at) {
				e.lifts |= guard.guard
			}
		}
	}
}

func matchesAny(patterns []glob.Pattern, at glob.Path) bool {
	for i := range patterns {
		if patterns[i].Match(at) {
			return true
		}
	}
	return false
}

// warnOfShadows names the user's paths that an earlier rule always takes.
func (p *Policy) warnOfShadows() {
	for _, e := range p.files.entries {
		if e.rule.layer.builtin || e.rule.Guard || e.lifts != 0 && len(e.rule.Overrides) > 0 {
			continue
		}
		if p.Hidden(e.pattern.Root) && e.rule.opens() {
			p.warn(e.rule.verdict.Source, "%s can never match: belay's own folders are absent from every run", e.pattern)
		} else if by := p.shadow(e); by != nil {
			p.warn(e.rule.verdict.Source, "%s can never match: rule %q at %s comes first", e.pattern, by.verdict.Rule, by.verdict.Source)
		}
	}
}

// shadow is the earlier rule that completes the cover of an entry. A pattern
// that matches names which nobody would write matches whatever the entry does.
func (p *Policy) shadow(e fileEntry) *fileRule {
	shallow, deep := glob.NewPath(e.pattern.Sample("\x01\x02", 1), nil), glob.NewPath(e.pattern.Sample("\x03", 9), nil)
	open := e.rule.ops
	for _, n := range p.files.index.Matches(deep, nil) {
		earlier := p.files.entries[n]
		if earlier.rule == e.rule {
			break
		}
		if earlier.rule.conditional() || e.rule.IgnoreCase && !earlier.pattern.Tree() || !earlier.pattern.Match(shallow) {
			continue
		}
		if open &^= earlier.rule.ops; open == 0 {
			return earlier.rule
		}
	}
	return nil
}
