package command

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

// Each of these would take minutes, or all memory, if its cost were not bounded.
func TestHugeCommandsEnd(t *testing.T) {
	p := newProject(t)
	many := func(word string) []string { return slices.Repeat([]string{word}, 2<<20/(len(word)+9)) }
	for want, argvs := range map[Decision][][]string{
		Ask: {
			slices.Concat([]string{"git", "push"}, many("--no-x"), many("a"), []string{"-f"}),
			slices.Concat([]string{"gcloud"}, many("--x"), many("a"), []string{"delete"}),
			slices.Concat([]string{"rm", "-r"}, many("a")),
			slices.Concat([]string{"find", "src"}, many("("), []string{"-delete"}),
			slices.Concat([]string{"find", "src"}, many("-delete")),
			{"psql", "-c", strings.Repeat("select '", 1<<18) + "; drop table a"},
		},
		Deny:  {slices.Concat(many("env"), []string{"ls"})},
		Allow: {slices.Concat([]string{"cc"}, many("a.o")), {"sh", "-c", strings.Repeat("$(", 1<<16)}},
	} {
		for _, argv := range argvs {
			if got := p.exec(argv...); got.Decision != want {
				t.Errorf("%.40s: got %s by %s, want %s", strings.Join(argv[:3], " "), got.Decision, got.Rule, want)
			}
		}
	}
	doubling := "f0() { :; }"
	for i := range 30 {
		doubling += fmt.Sprintf("; f%d() { f%d; f%d; }", i+1, i, i)
	}
	for _, text := range []string{
		doubling + "; f30",
		"x=ab" + strings.Repeat("; x=$x$x", 20000),
		"set -- a" + strings.Repeat(`; set -- "$@" "$@"`, 100),
		strings.Repeat("for a in 1 2 3 4; do ", 30) + "ls" + strings.Repeat("; done", 30),
		strings.Repeat("echo "+strings.Repeat("{a,b}", 100)+";", 400),
		strings.Repeat("(", 1<<17),
		strings.Repeat("a", maxText+1),
	} {
		if got := p.text(text); got.Rule != "unreadable-shell" {
			t.Errorf("%.40s: got %s by %s", text, got.Decision, got.Rule)
		}
	}
}

func quote(text string) string { return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'" }

func TestWrappingChangesNoVerdictAndQuotingEndsIt(t *testing.T) {
	p := newProject(t)
	var examples []string
	for _, rule := range allRules(t) {
		if rule.Category != "unchecked" {
			examples = append(examples, lines(rule.Catches+rule.Spares)...)
		}
	}
	wrappers := []string{"sh -c %s", "eval %s", "nice -n 5 bash -ec %s", "env A=1 timeout 9 sh -c %s", "true && (eval %s)", "x=$(eval %s)", "flock /tmp/l -c %s"}
	rapid.Check(t, func(t *rapid.T) {
		text := rapid.SampledFrom(examples).Draw(t, "example")
		want := p.text(text)
		for _, wrapper := range rapid.SliceOfN(rapid.SampledFrom(wrappers), 1, 4).Draw(t, "wrappers") {
			text = fmt.Sprintf(wrapper, quote(text))
		}
		if got := p.text(text); got.Decision != want.Decision || got.Category != want.Category {
			t.Fatalf("%s: got %+v, want %+v", text, got, want)
		}
		if got := p.text("git commit -m " + quote(text)); got.Decision != Allow || got.Category != "" {
			t.Fatalf("quoted, %s is judged %+v", text, got)
		}
	})
}

// FuzzJudge takes its input as shell text, as an argv and as a rule.
func FuzzJudge(f *testing.F) {
	p := newProject(f)
	for _, rule := range allRules(f) {
		for _, text := range lines(rule.Catches) {
			f.Add(text)
		}
	}
	f.Fuzz(func(t *testing.T, text string) {
		argv := append(strings.Split(text, " "), "")
		for _, got := range []Finding{p.text(text), p.exec(argv...), p.exec("bash", "-c", text)} {
			if got.weight() < 100 || got.Rule == "" || got.Decision == Ask && got.Act == "" || got.Defer && got.Decision != Ask {
				t.Errorf("%+v", got)
			}
		}
		Unwrap([]string{"bash", "-c", "eval " + text + " && pwd -P >x"})
		if set, err := Compile([]RuleSpec{{Match: []string{text}, Decision: Deny}}, Config{}); err == nil {
			set.Judge(Exec{Program: argv[0], Argv: argv}, nil)
		}
	})
}

func BenchmarkJudge(b *testing.B) {
	var rules []RuleSpec
	for i := range 1000 {
		rules = append(rules, RuleSpec{Match: []string{fmt.Sprintf("tool%d wipe --all", i)}, Decision: Deny})
	}
	p := newProject(b).with(Config{}, slices.Concat(rules, defaultRules)...)
	for name, argv := range map[string][]string{
		"plain":   {"cc", "-O2", "-c", "a.c", "-o", "a.o"},
		"matched": {"tool999", "wipe", "--all"},
		"git":     {"git", "-c", "a=b", "status", "--short"},
		"shell":   {"sh", "-c", "cc -c a.c && mv a.o b.o"},
		"38KB":    {"bash", "-c", agentWrappers("ls")["codex"]},
		"2MB":     slices.Concat([]string{"git", "push"}, slices.Repeat([]string{"a"}, 200_000)),
	} {
		b.Run(name, func(b *testing.B) {
			b.ReportAllocs()
			e := Exec{Program: "/usr/bin/" + argv[0], Called: "/usr/bin/" + argv[0], Argv: argv, Dir: p.workspace}
			for b.Loop() {
				p.set.Judge(e, p)
			}
		})
	}
}

func BenchmarkCatalogue(b *testing.B) {
	for b.Loop() {
		indexDocuments()
	}
}
