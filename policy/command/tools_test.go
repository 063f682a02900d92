package command

import (
	"os"
	"slices"
	"strconv"
	"strings"
	"testing"

	"belay/assets/commands"
)

func allRules(t testing.TB) []*builtin {
	t.Helper()
	var rules []*builtin
	for _, d := range commands.Documents() {
		tool, err := parseTool(d)
		if err != nil {
			t.Fatalf("%s, %s: %v", d.File, d.Programs, err)
		}
		if got := strings.Join(tool.Programs, ", "); got != d.Programs {
			t.Errorf("%s: the first line lists %q, and YAML reads %q", d.File, d.Programs, got)
		}
		rules = append(rules, tool.Rules...)
	}
	return rules
}

func TestEveryRuleMeetsItsExamples(t *testing.T) {
	project := newProject(t)
	for _, rule := range allRules(t) {
		p := project.with(Config{Strict: rule.Name == "unchecked-substitution"}, defaultRules...)
		for _, text := range lines(rule.Catches) {
			if got := p.text(text); got.Rule != rule.Name || got.Decision != rule.Decision || got.Category != rule.Category {
				t.Errorf("%s\n\tgot %s by %s (%s), want %s by %s", text, got.Decision, got.Rule, got.Detail, rule.Decision, rule.Name)
			}
		}
		for _, text := range lines(rule.Spares) {
			if got := p.text(text); !got.Decision.permits() || got.Rule == rule.Name && got.Decision == rule.Decision {
				t.Errorf("%s\n\tgot %s by %s (%s), want it spared", text, got.Decision, got.Rule, got.Detail)
			}
		}
	}
}

func TestEveryRuleIsComplete(t *testing.T) {
	names, used := map[string]bool{}, map[string]bool{}
	for _, rule := range allRules(t) {
		if names[rule.Name] || slices.Contains(Categories(), rule.Name) && rule.Name != rule.Category || !isBuiltinName(rule.Name) {
			t.Errorf("the name %q is taken, or cannot be found", rule.Name)
		}
		if rule.Reason == "" || rule.Instead == "" || rule.Catches == "" || rule.Spares == "" {
			t.Errorf("%s lacks a reason, an alternative or examples", rule.Name)
		}
		if !slices.Contains(Categories(), rule.Category) {
			t.Errorf("%s has the unknown category %q", rule.Name, rule.Category)
		}
		names[rule.Name], used[rule.Category] = true, true
	}
	if len(used) != len(Categories()) {
		t.Errorf("%d categories have rules, of %d", len(used), len(Categories()))
	}
}

func TestEveryRuleGivesItsFileAndLine(t *testing.T) {
	for _, rule := range allRules(t) {
		file, number, _ := strings.Cut(strings.TrimPrefix(rule.source, "built-in "), ":")
		text, err := os.ReadFile("../../assets/commands/" + file)
		line, _ := strconv.Atoi(number)
		if err != nil || !strings.HasSuffix(strings.Split(string(text), "\n")[line-1], "name: "+rule.Name) {
			t.Errorf("%s is not at %s: %v", rule.Name, rule.source, err)
		}
	}
}

func TestEachProgramHasOneGrammar(t *testing.T) {
	seen := map[string]bool{}
	for _, d := range commands.Documents() {
		for program := range strings.SplitSeq(d.Programs, ", ") {
			if seen[program] {
				t.Errorf("%s is listed twice", program)
			}
			seen[program] = true
		}
	}
}
