package command

import (
	"cmp"
	"slices"
)

// noRule is the rule named when none matches.
const noRule = "no-match"

// judgement is the state of one call of Judge or JudgeText.
type judgement struct {
	set   *Set
	world World
	// live is set for a real exec, whose descendants will each be judged in turn.
	live      bool
	ancestors func() [][]string
	// files holds what shell text is known to have put in each file.
	files map[string]stream
	// work and entries count towards maxWork and maxEntries.
	work, entries int
	worst         Finding
}

// hazard is a built-in rule that a command has met.
type hazard struct {
	rule *builtin
	// mild means that nothing of value would be lost.
	mild bool
	// routine marks a mild deletion that still counts towards a mass deletion, and quiet one that a build makes.
	routine, quiet bool
	detail         string
	// act replaces the command line as the name of what an approval covers.
	act string
}

// Judge decides on a real exec. Of a shell's text it reports only what will
// have no exec of its own.
func (s *Set) Judge(e Exec, w World) Finding {
	j := &judgement{set: s, world: w, live: true, ancestors: e.Ancestors}
	program := cmp.Or(e.Program, e.Called)
	if program == "" && len(e.Argv) > 0 {
		program = e.Argv[0]
	}
	j.call(j.identify(program, e.Called, e.Argv, scope{dir: e.Dir}))
	return j.worst
}

// JudgeText decides on shell text as if it ran in dir, and runs nothing.
func (s *Set) JudgeText(text, dir string, w World) Finding {
	j := &judgement{set: s, world: w}
	j.newShell(nil, scope{dir: dir}).script(text)
	if j.worst.Decision == "" {
		return Finding{Decision: Allow, Rule: "no-exec", Reason: "it starts no program"}
	}
	return j.worst
}

// call judges a call and all that it starts, and returns what it prints.
func (j *judgement) call(c *call) stream {
	if c.depth > maxDepth {
		j.raise("too-deep", c.scope, "")
		return stream{}
	}
	hazards := j.hazards(c)
	for i := range hazards {
		j.decide(c, &hazards[i], c.scope)
	}
	if len(hazards) == 0 && !c.inText {
		j.decide(c, nil, c.scope)
	}
	if len(c.tool.Runs) > 0 && c.arguments().runs != nil {
		return j.launch(c)
	}
	if c.tool.Searches {
		return j.find(c)
	}
	if c.depth == 0 {
		return stream{}
	}
	return j.output(c)
}

// hazards lists the built-in rules that the call meets.
func (j *judgement) hazards(c *call) []hazard {
	t := c.tool
	if len(t.Rules) == 0 && t.Writes == "" || c.inText && c.input == (stream{}) || matchAny(t.harmless, c, false) {
		return nil
	}
	var hazards []hazard
	for _, b := range t.Rules {
		if c.inText && b.Check != checkSQL || len(b.match) > 0 && !matchAny(b.match, c, true) || matchAny(b.except, c, false) {
			continue
		}
		if b.Regex != "" && !b.regex().MatchString(c.line()) {
			continue
		}
		if h, met := j.check(b, c); met {
			h.rule = b
			if c.swept && b.Check == "deletion" {
				h.rule = toolNamed("find").Rules[0]
			}
			hazards = append(hazards, h)
		}
	}
	if !c.inText {
		for _, file := range c.written() {
			if name := j.overwriteRule(file, c.scope); name != "" {
				return append(hazards, hazard{rule: shellRule(name), detail: file})
			}
		}
	}
	return hazards
}

func matchAny(patterns []*pattern, c *call, generous bool) bool {
	return slices.ContainsFunc(patterns, func(p *pattern) bool { return p.matchesArgs(c, generous) })
}

// inside reports whether one of the nearest ancestors matches a pattern.
func (j *judgement) inside(patterns []*pattern, nearest int) bool {
	if len(patterns) == 0 || j.ancestors == nil {
		return false
	}
	ancestors := j.ancestors()
	for _, argv := range ancestors[:min(nearest, len(ancestors))] {
		if len(argv) > 0 && j.set.anyMatch(patterns, j.identify(argv[0], "", argv, scope{}), false) {
			return true
		}
	}
	return false
}

// raise reports something that the shell does by itself.
func (j *judgement) raise(name string, sc scope, detail string) {
	j.decide(nil, &hazard{rule: shellRule(name), detail: detail}, sc)
}

// decide finds the rule for a call, a hazard or both, and keeps the strictest finding.
func (j *judgement) decide(c *call, h *hazard, sc scope) {
	if sc.throwaway && h != nil && slices.Contains(localCategories(), h.rule.Category) {
		return
	}
	r := j.set.first(c, h)
	if h != nil && h.rule.Category == "unchecked" && j.set.config.Strict && (r == nil || len(r.Builtin) == 0 || r.Decision == "") {
		r = &rule{RuleSpec: RuleSpec{Builtin: []string{allBuiltin}, Decision: Deny}}
	}
	f := j.finding(r, h)
	if r == nil || len(r.Builtin) == 0 {
		// Only an exec answers to an allow-list, and one yet to come answers at its own time.
		unlisted := r == nil || r.catchAll
		if c == nil || sc.inText || unlisted && (sc.ahead || sc.hinted || sc.remote) {
			f = Finding{Decision: Allow, Category: f.Category, Rule: cmp.Or(j.worst.Rule, "no-exec"), Source: j.worst.Source}
		}
	} else if sc.remote && r.Decision == "" && f.Decision == Deny {
		// What cannot work inside the sandbox may be routine on another machine.
		f.Decision = Ask
	}
	if f.Decision == Ask {
		// What one factor approved does not answer for another.
		f.Act = f.Factor + ":" + actOf(c, h, sc)
		if sc.ahead && c != nil && (h == nil || h.act == "") && slices.ContainsFunc(c.args, isUnknown) {
			return // its own exec will have the real arguments to ask about
		}
		f.Defer = j.live && sc.defers
		if f.Defer && h != nil && h.rule.Immediate {
			f.Decision, f.Defer = Deny, false
		}
	}
	if f.weight() > j.worst.weight() {
		j.worst = f
	}
}

func actOf(c *call, h *hazard, sc scope) string {
	switch {
	case h != nil && h.act != "":
		return h.act
	case c == nil || sc.inText:
		return h.rule.Name
	default:
		return c.line()
	}
}

func (j *judgement) finding(r *rule, h *hazard) Finding {
	var f Finding
	if h != nil {
		f = Finding{Category: h.rule.Category, Reason: h.rule.Reason, Instead: h.rule.Instead, Detail: h.detail}
	}
	switch {
	case r == nil:
		f.Decision, f.Rule = Deny, noRule
		f.Reason, f.Instead = "no rule allows this command", "ask the user to allow it under commands in the policy"
		return f
	case len(r.Builtin) == 0:
		f.Decision, f.Rule, f.Source = r.Decision, r.Name, r.Source
	case r.Decision != "":
		f.Decision, f.Rule, f.Source = r.Decision, cmp.Or(r.Name, h.rule.Name), cmp.Or(r.Source, h.rule.source)
	default:
		f.Decision, f.Rule, f.Source = j.set.config.Mode.decide(h), h.rule.Name, h.rule.source
		f.Quiet = h.quiet && f.Decision.permits()
	}
	if h != nil && h.mild {
		// The built-in's reason tells of a loss, and there is none.
		f.Reason = "the policy stops every command of this kind"
		if f.Decision.permits() {
			f.Reason, f.Instead = "", ""
		}
	}
	if h != nil {
		deletes := h.rule.Category == "file-deletion" || h.rule.Category == "destructive-find"
		f.Weighed = deletes && !h.routine && (h.mild || f.Decision == Ask)
	}
	f.Factor, f.Instead = r.Factor, cmp.Or(r.Message, f.Instead)
	return f
}

func (m Mode) decide(h *hazard) Decision {
	switch {
	case m == Manual && (h.mild || h.rule.Decision == Audit):
		return Ask
	case h.mild:
		return Audit
	default:
		return h.rule.Decision
	}
}
