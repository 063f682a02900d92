package policy

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"
)

func childOf(parent *Policy, text string) (*Policy, error) {
	return Child(func() *Policy { return parent }, ChildOptions{File: "kid.yaml", Text: []byte(text)})
}

const boundedParent = `extends: default
files: [{name: parents, paths: "closed/**", decision: deny}]
commands: [{name: parents, match: "terraform apply", decision: deny}]
network: [{name: parents, hosts: "*.closed.test", decision: deny}]
mcp: [{name: parents, server: github, tools: "delete_*", decision: deny}]
sockets: [{name: parents, paths: /run/closed.sock, decision: deny}]
clipboard: deny
limits: {memory: 1GB, run_timeout: 1h}
subagents: {decision: allow, max: 3}
`

func TestAChildThatAsksForMoreIsToldWhere(t *testing.T) {
	parent := newSite(t).load(boundedParent)
	for line, want := range map[string]string{
		`files: [{name: kids, paths: "closed/a/*.go", decision: allow}]`:              `rule "kids" allows read`,
		`files: [{name: kids, paths: "~/.ssh/**", decision: audit}]`:                  `rule "kids" allows read`,
		`files: [{name: kids, paths: "/usr/**", operations: write, decision: allow}]`: `rule "kids" allows`,
		`commands: [{name: kids, match: "terraform apply", decision: allow}]`:         `the parent's rule "parents" denies`,
		`network: [{name: kids, hosts: "a.closed.test:22", decision: allow}]`:         `the parent's rule "parents" denies`,
		`mcp: [{name: kids, server: github, tools: delete_repo, decision: allow}]`:    `the parent's rule "parents" denies`,
		`sockets: [{name: kids, paths: /run/closed.sock, decision: allow}]`:           `the parent's rule "parents" denies`,
		`clipboard: allow`:                                          "clipboard",
		`limits: {memory: 2GB}`:                                     "limits.memory is 2GB, and the parent's is 1GB",
		`limits: {run_timeout: 2h}`:                                 "limits.run_timeout",
		`options: {mass_delete: 51}`:                                "options.mass_delete",
		`options: {nested_namespaces: true}`:                        "nested_namespaces",
		`subagents: {max: 4}`:                                       "subagents.max",
		`subagents: {depth: 2}`:                                     "subagents.depth",
		`models: {budget_usd: 100}`:                                 "cannot set models",
		`envelope_file: /etc/passwd`:                                "cannot set envelope_file",
		`plugins: [{module: /etc/passwd, commands: ls}]`:            "cannot set plugins",
		`files: [{paths: "src/**", shared: true, decision: allow}]`: "cannot set cache_of, shared",
	} {
		if _, err := childOf(parent, "extends: default\n"+line); err == nil || !strings.HasPrefix(err.Error(), "kid.yaml:2") && want != "clipboard" || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: %v", line, err)
		}
	}
	for text, want := range map[string]string{"extends: ../policy.yaml": "cannot extend", "# nothing\n": "empty"} {
		if _, err := childOf(parent, text); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: %v", text, err)
		}
	}
}

func TestAChildsLimitsOnlyShrink(t *testing.T) {
	parent := newSite(t).load(boundedParent)
	child, err := childOf(parent, "extends: default\nlimits: {memory: 512MB, cpu: 2}\noptions: {mass_delete: 0}\n")
	if err != nil {
		t.Fatal(err)
	}
	if want := (Limits{Memory: 512 << 20, CPU: 2, RunTimeout: time.Hour}); child.Limits() != want || child.Options().MassDelete != 50 {
		t.Errorf("%+v, %+v", child.Limits(), child.Options())
	}
	if s := child.Subagents(); s.Max != 3 || s.Depth != 1 {
		t.Errorf("%+v", s)
	}
}

// isWithin checks that the child allows nothing that its parent does not, and
// that no mount lets it past a judgement which the parent would have had.
func isWithin(s *site, child, parent *Policy) error {
	for _, name := range []string{"a/x", "a/b/x", "c", ".env", "~/notes/x", "~/.ssh/id_rsa", "~/.cache/go-build/x", "/usr/bin/ls", "/etc/shadow", "^/beside/x"} {
		for _, op := range []string{"read ", "write ", "delete "} {
			r := s.request(op + name)
			mine, theirs := child.Judge(r, nil), parent.Judge(r, nil)
			if mine.Decision.severity() < theirs.Decision.severity() {
				return fmt.Errorf("%s%s is %s, and for the parent %s", op, name, mine.Decision, theirs.Decision)
			}
			if kind := child.mountOf(r.Path).kind; !mine.Permits() && (kind == direct || kind == system && r.Op == OpRead) {
				return fmt.Errorf("%s%s is %s, and its mount would let it through", op, name, mine.Decision)
			}
		}
	}
	return nil
}

func TestAChildNeverHasMoreThanItsParent(t *testing.T) {
	s := newSite(t)
	s.write("^/beside/", "")
	draw := func(t *rapid.T) string {
		text := "extends: " + rapid.SampledFrom([]string{"default", "strict", "readonly"}).Draw(t, "profile") + "\nfiles:\n"
		for range rapid.IntRange(1, 3).Draw(t, "rules") {
			text += fmt.Sprintf("  - {paths: %q, operations: %s, decision: %s}\n",
				rapid.SampledFrom([]string{"**", "a/**", "a/b/x", "*/x", "~/**", "~/notes/x", "~/.cache/**", "/usr/bin/ls", s.path("^/beside/**")}).Draw(t, "paths"),
				rapid.SampledFrom([]string{"read", "modify", "[read, modify]"}).Draw(t, "operations"),
				rapid.SampledFrom([]Decision{Allow, Audit, Ask, Deny}).Draw(t, "decision"))
		}
		return text
	}
	started := 0
	for seed := range 30 {
		texts := rapid.SliceOfN(rapid.Custom(draw), 2, 2).Example(seed)
		parent := s.load(texts[0])
		child, err := childOf(parent, texts[1])
		if err == nil {
			started++
			err = isWithin(s, child, parent)
		}
		if err != nil && !strings.Contains(err.Error(), "asks for more") {
			t.Errorf("%v:\n%s", err, strings.Join(texts, "\n"))
		}
	}
	if started == 0 {
		t.Error("every child was refused")
	}
}

func FuzzChild(f *testing.F) {
	s := newSite(f)
	parent := s.load(boundedParent)
	f.Add(boundedParent)
	f.Add(example)
	f.Fuzz(func(t *testing.T, text string) {
		if child, err := childOf(parent, text); err == nil {
			if err := isWithin(s, child, parent); err != nil {
				t.Fatal(err)
			}
		}
	})
}
