package policy

import (
	"errors"
	"io/fs"
	"slices"

	"belay/internal/posix"
	"belay/policy/glob"
)

// maxMoved is how many entries of a moved folder are checked.
const maxMoved = 200_000

var (
	anchored = Verdict{
		Decision: Deny, Rule: "anchored", Fixed: true,
		Reason: "the sandbox rests on this place, so it cannot be moved or become a symlink",
	}
	unchecked = Verdict{
		Decision: Deny, Rule: "unchecked-move",
		Reason:  "other rules hold at the new place, and the folder is unreadable or has more than 200,000 entries to check",
		Instead: "copy it, or move its parts one by one",
	}
)

// judgeRename lets nothing reach a new name under which it could be treated as it cannot be now.
func (p *Policy) judgeRename(from, to string, t thing) Verdict {
	if p.pinned(from) || p.pinned(to) {
		return anchored
	}
	// What leaves a staged path is judged if it ever comes back.
	leaving := t
	leaving.staged, leaving.keys = true, nil
	needs, kept := canRename|canRead, canWrite|canDelete|canLink|canChmod
	if t.link {
		needs = canRename
	} else if t.dir {
		needs, kept = canRename, canList|canDelete|canChmod
	}
	arrives := canRename | canCreate | canWrite
	if t.dir {
		arrives = canRename | canCreate
	}
	v := stricter(p.access(to, arrives, t), p.access(from, needs, leaving))
	v = stricter(v, p.escapes(from, to, kept, leaving))
	switch {
	case v.Decision == Deny:
		return v
	case t.link:
		return stricter(v, p.judgeSymlink(to))
	case t.dir:
		return stricter(v, p.judgeContents(from, to, t.facts))
	default:
		return v
	}
}

// judgeLink is strict both ways, since what is done under either name is done to both.
func (p *Policy) judgeLink(from, to string, t thing) Verdict {
	// A file that equals its committed version today may hold a secret tomorrow.
	t.facts, t.staged = nil, false
	v := stricter(p.access(from, canLink|canRead, t), p.access(to, canLink|canCreate|canWrite, t))
	v = stricter(v, p.escapes(from, to, canWrite|canChmod, t))
	v = stricter(v, p.escapes(to, from, canRead|canChmod, t))
	if t.link {
		return stricter(v, p.judgeSymlink(to))
	}
	return v
}

// escapes is the strictest verdict at from that would be milder at to.
func (p *Policy) escapes(from, to string, ops opSet, t thing) Verdict {
	v := Verdict{Decision: Allow}
	if p.access(from, ops, t).Decision == Allow {
		return v
	}
	for ; ops != 0; ops &= ops - 1 {
		if was := p.access(from, ops&-ops, t); was.Decision.severity() > p.access(to, ops&-ops, t).Decision.severity() {
			v = stricter(v, was)
		}
	}
	return v
}

// pinned reports whether the path is or holds a mount point or one of belay's own folders.
func (p *Policy) pinned(path string) bool {
	return slices.ContainsFunc(p.mounts, func(m mount) bool { return posix.Within(m.path, path) }) ||
		slices.ContainsFunc(p.hidden, func(dir string) bool { return posix.Within(dir, path) })
}

// judgeSymlink takes a symlink for a folder that holds whatever the rules forbid beneath its name.
func (p *Policy) judgeSymlink(path string) Verdict {
	if p.pinned(path) {
		return anchored
	}
	v, at := Verdict{Decision: Allow}, glob.NewPath(path, nil)
	inProject := posix.Within(path, p.options.Workspace) && !posix.Within(p.options.Home, p.options.Workspace)
	for _, e := range p.files.entries {
		// The next run would follow this link, and open what it leads to.
		if e.rule.opens() && !inProject && posix.Within(e.pattern.Root, path) {
			return anchored
		}
		if !e.rule.verdict.Permits() && e.rule.ops&canWrite != 0 && (e.rule.Guard || e.pattern.Above(at)) && !e.rule.excepts(at) {
			v = stricter(v, p.judgeAwaited(e, at))
		}
	}
	return v
}

// judgeAwaited is the verdict on writing what an entry would match beneath dir.
func (p *Policy) judgeAwaited(e fileEntry, dir glob.Path) Verdict {
	v := Verdict{Decision: Allow}
	for _, name := range e.pattern.Awaits(dir) {
		if found := p.access(posix.Join(dir.Text, name), canWrite, thing{}); found.Rule == e.rule.verdict.Rule {
			v = stricter(v, found)
		}
	}
	return v
}

// judgeContents judges what a moved folder holds. It looks inside only where the
// rules differ between the two places, which is rare.
func (p *Policy) judgeContents(from, to string, facts Facts) Verdict {
	a, b := glob.NewPath(from, nil), glob.NewPath(to, nil)
	m := move{policy: p, facts: facts, verdict: Verdict{Decision: Allow}}
	for _, rule := range p.files.rules {
		m.note(rule.patterns, a, b)
		m.note(rule.except, a, b)
	}
	if p.envelope != nil {
		m.note(p.envelope.patterns, a, b)
	}
	if len(m.differing) == 0 {
		return m.verdict
	}
	// A guarded folder can be filled while it is being looked at, so its name is enough.
	for _, e := range p.files.entries {
		if e.rule.Guard && e.rule.ops&canWrite != 0 && e.pattern.Differs(a, b) {
			m.verdict = stricter(m.verdict, stricter(p.judgeAwaited(e, a), p.judgeAwaited(e, b)))
		}
	}
	m.walk(from, to)
	return m.verdict
}

type move struct {
	policy    *Policy
	facts     Facts
	differing []*glob.Pattern
	seen      int
	verdict   Verdict
}

func (m *move) note(patterns []glob.Pattern, a, b glob.Path) {
	for i := range patterns {
		if patterns[i].Differs(a, b) {
			m.differing = append(m.differing, &patterns[i])
		}
	}
}

func (m *move) walk(from, to string) {
	a, b := glob.NewPath(from, nil), glob.NewPath(to, nil)
	if !slices.ContainsFunc(m.differing, func(p *glob.Pattern) bool { return p.Differs(a, b) }) {
		return
	}
	entries, err := posix.ReadDir(from)
	if m.seen += len(entries); m.seen > maxMoved || err != nil && !errors.Is(err, fs.ErrNotExist) {
		m.verdict = stricter(m.verdict, unchecked)
	}
	for _, e := range entries {
		if m.verdict.Decision == Deny {
			return
		}
		was, now := posix.Join(from, e.Name()), posix.Join(to, e.Name())
		m.carry(was, now, thing{dir: e.IsDir(), link: e.Type()&fs.ModeSymlink != 0, facts: m.facts})
		if e.IsDir() {
			m.walk(was, now)
		}
	}
}

// carry judges one entry, by the verdicts that its move changes.
func (m *move) carry(from, to string, t thing) {
	p := m.policy
	looks := canRead
	if t.dir {
		looks = canList
	}
	v := p.escapes(from, to, looks, t)
	if p.access(from, canModify, t).Decision != Allow || p.access(to, canModify, t).Decision != Allow {
		for ops := canModify; ops != 0; ops &= ops - 1 {
			op := ops & -ops
			was, now := p.access(from, op, t), p.access(to, op, t)
			if was.Rule != now.Rule || was.Decision != now.Decision {
				v = stricter(v, was)
				if op&(canWrite|canCreate|canRename) != 0 {
					v = stricter(v, now)
				}
			}
		}
	}
	if t.link {
		v = stricter(v, p.judgeSymlink(to))
	}
	if v.Decision.severity() > m.verdict.Decision.severity() {
		v.Detail = "the folder holds " + from
	}
	m.verdict = stricter(m.verdict, v)
}
