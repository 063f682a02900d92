package policy

import (
	"encoding/json"
	"slices"
	"strings"
	"testing"
	"time"

	"belay/policy/glob"
)

const example = `version: 1
extends: default
files:
  - name: no-fixtures
    paths: ["secrets/**", "~/notes/**"]
    operations: [read, write]
    decision: deny
    message: Use the samples in testdata.
commands:
  - {match: ["terraform apply"], decision: ask, factor: totp}
network:
  - {hosts: ["*.example.com:443", "localhost:5432"], decision: allow}
mcp:
  - {server: github, tools: [delete_repo], decision: deny}
`

func TestExample(t *testing.T) {
	s := newSite(t)
	p := s.load(example)
	if v := p.Judge(s.request("read secrets/a"), nil); v.Decision != Deny || v.Instead != "Use the samples in testdata." || v.Source != s.File+":4" {
		t.Errorf("secrets/a: %+v", v)
	}
	if v := p.JudgeText("terraform apply", s.Workspace, nil); v.Decision != Ask || v.Factor != FactorTOTP {
		t.Errorf("terraform apply: %+v", v)
	}
	for r, want := range map[*Request]Decision{
		{Kind: KindNetwork, Op: OpConnect, Host: "api.example.com", Port: 443}: Allow,
		{Kind: KindNetwork, Op: OpConnect, Host: "example.org", Port: 443}:     Ask,
		{Kind: KindMCP, Name: "github/delete_repo"}:                            Deny,
		{Kind: KindMCP, Name: "github/get_repo"}:                               Allow,
		{Kind: KindClipboard}:                                                  Ask,
	} {
		if v := p.Judge(*r, nil); v.Decision != want {
			t.Errorf("%s: got %s, want %s", r.Target(), v.Decision, want)
		}
	}
}

func TestOtherSpellingsMeanTheSame(t *testing.T) {
	s := newSite(t)
	want := s.load(example).Show()
	for name, text := range map[string]string{
		"BOM":  "\uFEFF" + example,
		"CRLF": strings.ReplaceAll(example, "\n", "\r\n"),
		"case": strings.NewReplacer("deny", "DENY", "files", "Files", "default", "Default", "read", "Read", "totp", "TOTP").Replace(example),
		"list": strings.NewReplacer("[delete_repo]", "delete_repo", `["terraform apply"]`, "terraform apply").Replace(example),
	} {
		if s.load(text).Show() != want {
			t.Errorf("%s: the policy differs", name)
		}
	}
}

func TestErrorsNameTheLineAndTheFix(t *testing.T) {
	for text, want := range map[string]string{
		"extends: default\nfile:\n  - {}":                            `:2: unknown key "file"` + "\n" + `hint: did you mean "files"?`,
		"files:\n  - paths: a\n    decison: deny":                    `:3: unknown key "decison"` + "\n" + `hint: did you mean "decision"?`,
		"files:\n  - {paths: a, decision: denny}":                    `:2: decision cannot be "denny"` + "\n" + `hint: did you mean "deny"?`,
		"files:\n  - {paths: a}":                                     ":2: the rule has no decision",
		"files:\n  - {decision: allow}":                              ":2: the rule has no paths",
		"files:\n  - {paths: a, operations: [], decision: allow}":    ":2: the rule has no operations",
		"files:\n  - paths: a\n    operations:\n    decision: allow": ":2: the rule has no operations",
		`files: [{paths: "${NOPE}/**", decision: allow}]`:            ":1: ${NOPE} is not set",
		`files: [{paths: "${EMPTY}/**", decision: allow}]`:           ":1: ${EMPTY} is not set",
		`files: [{paths: "${NOPE:-}/**", decision: allow}]`:          ":1: ${NOPE} is not set",
		`files: [{paths: "$HOME/a", decision: deny}]`:                "write ${HOME}",
		`files: [{paths: "a/[b", decision: deny}]`:                   "a [ is not closed",
		`files: [{paths: "**.pem", decision: deny}]`:                 "** must stand alone",
		`files: [{paths: "!a", decision: deny}]`:                     "except:",
		"files:\n  - paths: *.pem\n    decision: deny":               `write "*.pem", in quotes`,
		"\nextends: defualt":                                         `:2: extends "defualt", which is neither a profile nor a file` + "\n" + `hint: did you mean "default"?`,
		"extends: policy.yaml":                                       "extends itself",
		"version: 2":                                                 "version 2 is not one",
		"trust: 80":                                                  ":1: trust is 80",
		"limits: {memory: 256}":                                      "give it a unit",
		"limits: {memory: lots}":                                     `"lots" is not a size`,
		"limits: {run_timeout: 10}":                                  "such as 90s",
		"signals: [{signals: KIL, decision: deny}]":                  `"KIL" is not a signal`,
		"signals: [{signals: URG, decision: deny}]":                  "never judged",
		"# nothing\n": "the file is empty",
	} {
		s := newSite(t)
		s.setenv("EMPTY", "")
		if _, err := s.try(text); err == nil || !strings.Contains(err.Error(), want) || !strings.Contains(err.Error(), "policy.yaml") {
			t.Errorf("%q: got %v, want %s", text, err, want)
		}
	}
}

func TestVariableIsNeverAGlob(t *testing.T) {
	s := newSite(t)
	s.setenv("DIR", "*")
	s.expect(s.load(`{extends: default, files: [{paths: ["~/${DIR}/**", "~/${NOPE:-notes}/**"], decision: allow}]}`), `
		read ~/*/a => allow
		read ~/notes/a => allow
		read ~/other/a => deny`)
}

func TestOwnRulesComeBeforeExtendedOnes(t *testing.T) {
	s := newSite(t)
	s.write("^/team/base.yaml", "extends: readonly\nfiles: [{name: base, paths: \"docs/**\", decision: deny}]\nlimits: {cpu: 2, memory: 1.5 GiB}")
	p := s.load("extends: team/base.yaml\nfiles: [{name: own, paths: docs/open.md, decision: allow}]\nlimits: {cpu: 1, run_timeout: 1h}")
	s.expect(p, `
		write docs/open.md => allow own
		read docs/a => deny base
		write a => deny read-only`)
	if want := (Limits{CPU: 1, Memory: 1536 << 20, RunTimeout: time.Hour}); p.Limits() != want || p.Profile() != "readonly" {
		t.Errorf("got %+v under %s", p.Limits(), p.Profile())
	}
	s.Profile = "default"
	s.expect(s.load(""), "write a => allow\nread docs/a => deny base")
}

func TestPolicyInTheWorkspaceIsGuarded(t *testing.T) {
	s := newSite(t)
	s.write("rules.yaml", `{extends: system, files: [{paths: "**", decision: allow}]}`)
	s.File = s.path("rules.yaml")
	s.expect(s.load(""), "write a => allow\nwrite rules.yaml => ask belay-policy\nrename a rules.yaml => ask belay-policy")
}

func TestRuleThatCanNeverMatchWarns(t *testing.T) {
	s := newSite(t)
	s.write("docs/", "")
	s.link("shortcut", "~/notes")
	s.warns(s.load(`extends: default
files:
  - {name: all, paths: "src/**", decision: allow}
  - {paths: "src/**/*.key", decision: deny}
  - {paths: "lib/*", operations: read, decision: allow}
  - {paths: ["lib/**", "li*/a"], operations: read, decision: deny}
  - {paths: "lib/a", operations: write, decision: deny}
  - {paths: docs, decision: allow}
  - {paths: "shortcut/**", decision: allow}
  - {paths: a, overrides: secret, decision: allow}
  - {paths: "~/.config/belay/**", decision: allow}
signals:
  - {decision: allow}
  - {signals: KILL, targets: children, decision: deny}
  - {targets: external, decision: allow}
`), ":8: "+s.path("docs")+" is a folder", ":9: "+s.path("shortcut")+" passes through a symlink", `:10: overrides "secret"`,
		`:4: `+s.path("src/**/*.key")+` can never match: rule "all"`, ":11: "+s.ConfigDir+"/** can never match",
		":14: the rule can never match", ":15: external and system can never be allowed")
}

func TestEnvelope(t *testing.T) {
	s := newSite(t)
	s.write("^/list.txt", "\uFEFF# for this task\r\ndocs/a.md\r\n\r\n")
	s.write("lib/a", "")
	s.Agent, s.Envelope, s.EnvelopeFile = "claude", []string{"tests"}, s.path("^/list.txt")
	p := s.load("extends: default\nenvelope: \"src/api/**\"\nfiles: [{paths: \"~/notes/**\", decision: allow}]")
	s.expect(p, `
		write src/api/a.go => allow
		write tests/a/b => allow
		write docs/a.md => allow
		write docs/b.md => deny envelope
		read docs/b.md => allow
		delete README => deny envelope
		create src/ => allow
		create lib/ => deny envelope
		rename lib/ src/api/lib => deny envelope
		link lib/a src/api/a => deny envelope
		write .envrc => deny envelope
		write tests/.envrc => ask
		write ~/notes/a => deny envelope
		write ~/.claude/history => allow
		write ~/.cache/pip/a => allow`)
	wider, err := p.Widened("docs/**")
	s.must(err)
	again, err := wider.Reload()
	s.must(err)
	s.expect(again.Policy, "write docs/b.md => allow\nwrite lib/a => deny envelope")
	s.expect(p, "write docs/b.md => deny envelope")

	s = newSite(t)
	p = s.load("extends: default\nenvelope: []")
	s.expect(p, "write a => deny envelope")
	wider, err = p.Widened("b")
	s.must(err)
	s.write(s.File, "extends: default")
	again, err = wider.Reload()
	s.must(err)
	s.expect(again.Policy, "write a => allow")
}

func TestRings(t *testing.T) {
	child := Request{Kind: KindCommand, Command: Command{Program: "/bin/ls", Argv: []string{"ls"}}}
	first := child
	first.Initial = true
	for score, want := range map[string]string{
		"1": "allow allow allow allow allow", "0.80": "allow allow allow allow allow",
		"0.79": "allow allow allow allow deny", "0.6": "allow allow allow allow deny",
		"0.59": "deny deny allow deny deny", "0": "deny deny allow deny deny",
	} {
		s := newSite(t)
		s.Agent = "codex"
		p := s.load("trust: " + score + "\nnetwork: [{hosts: example.com, decision: allow}]\nsockets: [{paths: /run/a, decision: allow}]")
		var got []string
		for _, r := range []Request{
			s.request("write a"), child, first, {Kind: KindNetwork, Op: OpConnect, Host: "example.com", Port: 443}, {Kind: KindSocket, Path: "/run/a"},
		} {
			got = append(got, string(p.Judge(r, nil).Decision))
		}
		if strings.Join(got, " ") != want {
			t.Errorf("trust %s: got %v, want %s", score, got, want)
		}
		s.expect(p, "read a => allow\nwrite ~/.codex/history => allow")
	}
}

func TestSignals(t *testing.T) {
	p := newSite(t).load(`extends: default
signals:
  - {signals: kill, targets: descendants, decision: redirect}
  - {signals: [19, SIGHUP], decision: deny}
  - {signals: usr1, targets: self, decision: audit}
`)
	for _, c := range []struct {
		signal string
		reach  Reach
		want   string
	}{
		{"SIGKILL", ReachChildren, "auditSIGTERM"}, {"SIGKILL", ReachRun, "allow"}, {"SIGSTOP", ReachSelf, "deny"},
		{"SIGUSR1", ReachSelf, "audit"}, {"SIGUSR1", ReachChildren, "allow"}, {"SIGTERM", ReachExternal, "deny"}, {"SIGTERM", ReachSystem, "deny"},
	} {
		if v := p.Judge(Request{Kind: KindSignal, Signal: c.signal, Reach: c.reach}, nil); string(v.Decision)+v.Redirect != c.want {
			t.Errorf("%s to %s: got %+v, want %s", c.signal, c.reach, v, c.want)
		}
	}
}

func TestEnvironment(t *testing.T) {
	const harmless = "PATH HOME TERM LANG LC_ALL TMPDIR EDITOR PWD SSH_AUTH_SOCK GIT_AUTHOR_NAME KEYTIMEOUT ENVIRONMENT"
	const harmful = "GITHUB_TOKEN AWS_SECRET_ACCESS_KEY AWS_ACCESS_KEY_ID ANTHROPIC_API_KEY PGPASSWORD npm_config__authToken LD_PRELOAD " +
		"DYLD_INSERT_LIBRARIES PYTHONPATH NODE_OPTIONS RUBYLIB PERL5LIB BASH_ENV ENV PROMPT_COMMAND"
	environ := []string{"DATABASE_URL=postgres://me:made-up@db/app"}
	for name := range strings.FieldsSeq(harmless + " " + harmful) {
		environ = append(environ, name+"=x")
	}
	for _, c := range []struct{ policy, agent, keep, want string }{
		{want: harmless},
		{keep: "GITHUB_TOKEN", agent: "claude", want: harmless + " GITHUB_TOKEN ANTHROPIC_API_KEY"},
		{policy: "{mode: allow-list}", want: "PATH HOME TERM LANG LC_ALL TMPDIR"},
		{
			policy: `{mode: Allow_List, allow: ["AWS_*", DATABASE_URL], deny: ["*SECRET*", TERM], inject: {ENV: "${HOME}", CI: 1}}`,
			want:   "PATH HOME LANG LC_ALL TMPDIR AWS_ACCESS_KEY_ID DATABASE_URL ENV CI",
		},
	} {
		s := newSite(t)
		s.Agent = c.agent
		env, dropped := s.load("extends: default\nenvironment: "+c.policy).Environment(environ, strings.Fields(c.keep))
		var names []string
		for _, pair := range env {
			name, value, _ := strings.Cut(pair, "=")
			if names = append(names, name); name == "ENV" && value != s.Home {
				t.Errorf("ENV is %q", value)
			}
		}
		if slices.Sort(names); !slices.Equal(names, slices.Sorted(strings.FieldsSeq(c.want))) || !slices.Contains(dropped, "LD_PRELOAD") {
			t.Errorf("%+v: kept %v, dropped %v", c, names, dropped)
		}
	}
}

func TestShowAndTemplateLoadAgain(t *testing.T) {
	s := newSite(t)
	shown := s.load(example).Show()
	var l layer
	l.data = []byte(shown)
	s.must(l.decode())
	if l.Files[0].Name != "no-fixtures" || !strings.Contains(shown, "# "+s.File+":4\n") || !strings.Contains(shown, "# profiles/parts/guards.yaml:") {
		t.Errorf("shown:\n%s", shown)
	}
	text, err := Template("strict")
	s.must(err)
	if p := s.load(text); p.Profile() != "strict" {
		t.Errorf("the template extends %s", p.Profile())
	}
	_, examples, _ := strings.Cut(text, "version: 1\n")
	s.warns(s.load(strings.ReplaceAll(examples, "# ", "")))
}

func TestSchemaDescribesEveryKey(t *testing.T) {
	type schema struct {
		Description string
		Items       *schema
		Properties  map[string]schema
	}
	data, err := Schema()
	var root schema
	if err != nil || json.Unmarshal(data, &root) != nil || root.Properties["files"].Items.Properties["paths"].Description == "" {
		t.Fatalf("%v\n%s", err, data)
	}
	for key, each := range root.Properties {
		if each.Description == "" {
			t.Errorf("%s has no description", key)
		}
	}
}

func FuzzLoad(f *testing.F) {
	f.Add(example)
	f.Add("files: [{paths: \"{a,b}/**/[x-z]?\", except: ${HOME}, decision: ask, keys: a, guard: true}]\nenvelope: a\ntrust: 0.5")
	s := newSite(f)
	f.Fuzz(func(t *testing.T, text string) {
		s.t = t
		if p, err := s.try(text); err == nil && p.Judge(s.request("read ~/.config/belay/x"), nil).Permits() {
			t.Error("a policy opened belay's own folder")
		}
	})
}

func TestPathsJoinedByCommasAreRefused(t *testing.T) {
	s := newSite(t)
	for _, paths := range []string{"a, b", "src/{a, b}"} {
		if _, err := s.try("files: [{paths: '" + paths + "', decision: deny}]"); err == nil || !strings.Contains(err.Error(), "several paths") {
			t.Errorf("%s: %v", paths, err)
		}
	}
	p := s.load("extends: default\nfiles: [{paths: '" + glob.Escape("a, b") + "', decision: deny}]")
	if v := p.Judge(Request{Kind: KindFile, Op: OpRead, Path: s.path("a, b")}, nil); v.Decision != Deny {
		t.Errorf("an escaped comma: %+v", v)
	}
}
