package policy

import (
	"bytes"
	"slices"
	"strings"

	"belay/internal/posix"
	"belay/internal/yamlfile"
	"belay/policy/glob"
	"belay/policy/keys"
)

// thing is what a file request says of its object, besides the path.
type thing struct {
	dir, link, staged bool
	returns           bool
	keys              []string
	facts             Facts
}

func (p *Policy) judgeFile(r *Request, f Facts) Verdict {
	t := thing{dir: r.IsDir || r.Op == OpList, link: r.IsLink, staged: r.Staged, returns: r.Returns, keys: r.Keys, facts: f}
	switch op := opsOf(r.Op); {
	case op == 0:
		return noMatch
	case op == canRename && r.To != "":
		return p.judgeRename(r.Path, r.To, t)
	case op == canLink && r.To != "":
		return p.judgeLink(r.Path, r.To, t)
	case op == canCreate && t.link:
		return stricter(p.access(r.Path, op, t), p.judgeSymlink(r.Path))
	default:
		return p.access(r.Path, op, t)
	}
}

// access is the strictest verdict on some operations at one path.
func (p *Policy) access(path string, ops opSet, t thing) Verdict {
	if p.Hidden(path) {
		return hidden
	}
	m := p.mountOf(path)
	if m.kind != served {
		return p.judgeUnserved(m, path, ops)
	}
	var lower [256]byte
	var room [32]int32
	at := glob.NewPath(path, lower[:])
	found := p.files.index.Matches(at, room[:0])
	first := ops & -ops
	v := p.decide(at, found, first, t)
	for ops &^= first; ops != 0; ops &= ops - 1 {
		v = stricter(v, p.decide(at, found, ops&-ops, t))
	}
	return v
}

// decide applies the matching rules to one operation: the first wins, and then
// any guard that is stricter and not lifted.
func (p *Policy) decide(at glob.Path, found []int32, op opSet, t thing) Verdict {
	var first, guard, last *fileRule
	var lifted uint64
	var applies bool
	for _, n := range found {
		e := &p.files.entries[n]
		rule := e.rule
		if rule.ops&op == 0 || rule.guard&lifted != 0 || first != nil && rule.guard == 0 && e.lifts == 0 {
			continue
		}
		if rule != last {
			last, applies = rule, rule.applies(at, t)
		}
		if !applies {
			continue
		}
		lifted |= e.lifts
		if first == nil && !e.floats {
			first = rule
		}
		if rule.guard != 0 && (guard == nil || rule.Decision.severity() > guard.Decision.severity()) {
			guard = rule
		}
	}
	if guard != nil && guard.outranks(first) {
		first = guard
	}
	if first == nil {
		return noMatch
	}
	if op&canModify != 0 && first.Decision != Deny {
		if v, capped := p.ceiling(first, at, op == canCreate && t.dir); capped {
			return v
		}
	}
	v := first.verdict
	if len(first.keys) > 0 && t.staged {
		changed := first.changed(t.keys)
		v.Detail = "changes " + strings.Join(changed[:min(len(changed), 8)], ", ")
	}
	return v
}

// outranks reports whether a guard speaks in place of the first match. Between
// equals it does so unless the other was written with this path in mind.
func (r *fileRule) outranks(first *fileRule) bool {
	if first == nil {
		return r.Decision == Deny
	}
	more := r.Decision.severity() - first.Decision.severity()
	return more > 0 || more == 0 && first.layer.builtin && !first.Quiet && !first.Guard && r.Decision == Deny
}

// ceiling applies what limits a change whatever the rules say: the ring and the envelope.
func (p *Policy) ceiling(rule *fileRule, at glob.Path, mkdir bool) (Verdict, bool) {
	if p.ring != RingRestricted && p.envelope == nil {
		return Verdict{}, false
	}
	o := &p.options
	inProject := posix.Within(at.Text, o.Workspace) || o.CommonDir != "" && posix.Within(at.Text, o.CommonDir)
	switch {
	case rule.layer.agent && (!inProject || posix.Within(o.Home, o.Workspace)):
		return Verdict{}, false
	case p.ring == RingRestricted:
		return restricted, true
	case rule.layer.builtin && !inProject && (rule.Decision != Audit || rule.Guard):
		return Verdict{}, false
	default:
		return p.envelope.verdict, !p.envelope.holds(at, mkdir)
	}
}

func (r *fileRule) applies(at glob.Path, t thing) bool {
	switch {
	case r.Only != "" && (r.Only == "folders") != t.dir, r.excepts(at), t.returns && r.returnable():
		return false
	case len(r.keys) > 0 && t.staged && len(r.changed(t.keys)) == 0:
		return false
	case r.When == "uncommitted":
		return t.facts == nil || !t.facts.Committed(strings.Clone(at.Text))
	case r.When == "holds-secret":
		return holdsSecret(strings.Clone(at.Text))
	default:
		return true
	}
}

// changed picks out the keys that the rule is about.
func (r *fileRule) changed(all []string) []string {
	var found []string
	for _, key := range all {
		lower := strings.ToLower(key)
		if key == keys.Content || slices.ContainsFunc(r.keys, func(pattern string) bool { return glob.Name(pattern, lower) }) {
			found = append(found, key)
		}
	}
	return found
}

// holdsSecret reports whether a tool's settings have a credential in them, or cannot be checked.
func holdsSecret(path string) bool {
	data, err := yamlfile.Read(path)
	for line := range bytes.Lines(bytes.ToLower(data)) {
		for _, word := range []string{"token", "_auth", "authident", "passw", "secret"} {
			if bytes.Contains(line, []byte(word)) {
				return true
			}
		}
		if len(userInfos(string(line))) > 0 {
			return true
		}
	}
	return err != nil
}

// Staged reports whether writes to the path are held back and judged by the keys that they change.
func (p *Policy) Staged(path string) bool {
	if p.parent != nil {
		return p.parent().Staged(path) || p.narrower != nil && p.narrower.Staged(path)
	}
	return p.anyRule(path, func(rule *fileRule) bool { return len(rule.keys) > 0 })
}

// Returnable reports whether a guard that asks before the path is written lets
// a file that the run deleted from it be put back.
func (p *Policy) Returnable(path string) bool { return p.anyRule(path, (*fileRule).returnable) }

// returnable holds for the profiles' guards on new content. Where deleting asks
// too, the user has agreed to the file's going, and is asked about its return.
func (r *fileRule) returnable() bool {
	return r.layer.builtin && r.Guard && r.Decision == Ask && r.ops&canDelete == 0
}

func (p *Policy) anyRule(path string, is func(*fileRule) bool) bool {
	var lower [256]byte
	var room [32]int32
	at := glob.NewPath(path, lower[:])
	for _, n := range p.files.index.Matches(at, room[:0]) {
		if rule := p.files.entries[n].rule; is(rule) && !rule.excepts(at) {
			return true
		}
	}
	return false
}

// ChangedKeys lists the settings that differ between two versions of a file.
func ChangedKeys(path string, before, after []byte) []string {
	return keys.Changed(path, before, after)
}
