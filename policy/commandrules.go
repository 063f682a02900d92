package policy

import (
	"cmp"
	"slices"
	"strings"

	"belay/internal/posix"
	"belay/policy/command"
	"belay/policy/glob"
)

type commandSpec struct {
	decidedSpec `yaml:",inline"`
	Match       []string `yaml:"match" doc:"A program by name, path or glob, then arguments as the tool understands them."`
	Except      []string `yaml:"except" doc:"Commands that the rule leaves to later rules."`
	Regex       string   `yaml:"regex" doc:"A regular expression for the whole command line."`
	Builtin     []string `yaml:"builtin" doc:"Built-in rules, by name or category, or all."`
}

type dangerousSpec struct {
	Mode   command.Mode `yaml:"mode" enum:"off,manual,smart" doc:"manual always asks, and smart asks where something would be lost."`
	Strict *bool        `yaml:"strict" doc:"Deny shell substitutions that cannot be checked."`
}

type commandRules struct {
	set *command.Set
	// written are the rules by source, for what a finding does not carry.
	written map[string]*commandSpec
}

func (p *Policy) compileCommands(s *scope) (err error) {
	var specs []command.RuleSpec
	var settings dangerousSpec
	p.commands.written = map[string]*commandSpec{}
	for _, l := range p.layers {
		settings = dangerousSpec{cmp.Or(settings.Mode, l.DangerousCommands.Mode), cmp.Or(settings.Strict, l.DangerousCommands.Strict)}
		for i := range l.Commands {
			spec, err := s.commandRule(l, &l.Commands[i])
			if err != nil {
				return err
			}
			specs, p.commands.written[spec.Source] = append(specs, spec), &l.Commands[i]
		}
	}
	if p.options.Agent != "" {
		specs = append(specs, agentRule(p.options))
	}
	if p.ring == RingStandard {
		settings.Mode = command.Manual
	}
	p.commands.set, err = command.Compile(specs, command.Config{
		Mode: settings.Mode, Strict: valueOf(settings.Strict), Workspace: s.workspace, Home: s.home,
		Path: cmp.Or(strings.Join(p.run.Path, ":"), s.env["PATH"]),
	})
	if err != nil {
		return err
	}
	isOwn := func(source string) bool { return strings.HasPrefix(source, "/") }
	p.warnings = append(p.warnings, p.commands.set.Unreachable(isOwn)...)
	return nil
}

// agentRule lets an agent start itself and the helpers in its package, also under an allow-list.
func agentRule(o Options) command.RuleSpec {
	rule := command.RuleSpec{Name: "agent", Match: []string{o.Agent}, Decision: command.Allow}
	for _, place := range o.Readable {
		// A prefix such as /usr holds far more than the agent.
		if _, err := posix.Stat(place + "/bin"); err != nil || strings.Contains(place, "/node_modules") {
			rule.Match = append(rule.Match, quoteWord(glob.Escape(place)+"/**"))
		}
	}
	return rule
}

func quoteWord(word string) string { return "'" + strings.ReplaceAll(word, "'", `'"'"'`) + "'" }

func (s *scope) commandRule(l *layer, c *commandSpec) (spec command.RuleSpec, err error) {
	spec = command.RuleSpec{
		Name: c.Name, Match: slices.Clone(c.Match), Except: slices.Clone(c.Except), Regex: c.Regex, Builtin: slices.Clone(c.Builtin),
		Decision: command.Decision(c.Decision), Factor: string(c.Factor), Message: c.Message, Source: l.source(c.Line),
	}
	l.needs(c.Factor, spec.Source)
	for _, texts := range [][]string{spec.Match, spec.Except} {
		for i := range texts {
			if texts[i], err = s.expand(texts[i]); err != nil {
				return spec, l.blame(c.Line, err)
			}
		}
	}
	for i, name := range spec.Builtin {
		spec.Builtin[i] = strings.ToLower(name)
	}
	return spec, nil
}

func (p *Policy) judgeExec(c Command, f Facts) Verdict {
	return p.commands.complete(judgeCommand(p.commands.set, c, f))
}

// JudgeText gives the verdict on shell text that would run in dir, and runs nothing.
func (p *Policy) JudgeText(text, dir string, f Facts) Verdict {
	v := p.commands.complete(judgeCommandText(p.commands.set, text, dir, f))
	if p.ring == RingRestricted {
		category := v.Category
		v = restricted
		v.Category = category
	}
	return v
}

func (c commandRules) complete(v Verdict) Verdict {
	if spec := c.written[v.Source]; spec != nil {
		v.Reason, v.Quiet = cmp.Or(spec.Reason, v.Reason), v.Quiet || spec.Quiet
	}
	return v
}
