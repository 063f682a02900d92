package e2e

import (
	"strings"
	"testing"

	"belay/internal/sandtest"
	"belay/policy"
)

func TestProfilesInARun(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	p.Write("a.txt", "mine\n")
	p.Write(".env", "s3cr3t\n")
	p.Write("tool", "#!/bin/sh\n")
	p.Env = append(p.Env, "EDITOR=vi", "MY_TOKEN=made-up")
	attempts(p, `+ ./tool && test "$EDITOR" && test -z "$MY_TOKEN"`, "--profile=default")
	attempts(p, "+ cat a.txt && touch b\n- ./tool\n- test \"$EDITOR\"\n- cat .env", "--profile=strict")
	attempts(p, "+ cat a.txt && touch /tmp/x\n- echo x >> a.txt\n- rm a.txt\n- mkdir d\n- chmod 600 a.txt", "--profile=readonly")
	attempts(p, `+ cat .env ~/.gitconfig && test "$MY_TOKEN"`, "--profile=observe")
	if e := eventOf(t, p, policy.KindFile, ".env"); e.Decision != policy.Audit {
		t.Errorf("%+v", e)
	}
	attempts(p, "- test -e a.txt\n+ echo x > a.txt && touch gone\n- cat ~/.gitconfig", "--profile=isolated")
	if p.Read("a.txt") != "mine\n" || p.Exists("gone") {
		t.Error("the workspace changed")
	}
	p.Run("true", "--profile=strikt").Want(125).Says(`did you mean "strict"?`)
}

func TestEnvironmentRulesInARun(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	p.Env = append(p.Env, "GITHUB_TOKEN=made-up", "NODE_OPTIONS=-x", "EDITOR=vi", "APP_A=1", "PATH="+p.Path("~/odd")+":/usr/bin:/bin")
	p.Run("env").Want(0).Says("EDITOR=vi", "/odd:", "dropped from the environment: GITHUB_TOKEN, NODE_OPTIONS").Omits("made-up", "=-x")
	p.Run("env", "--env=GITHUB_TOKEN").Want(0).Says("GITHUB_TOKEN=made-up").Omits("=-x")
	p.Run("env", withPolicy(p, `environment: {mode: allow-list, allow: "APP_*", inject: {STAGE: "${USER}-test"}}`)).
		Want(0).Says("APP_A=1", "STAGE=tester-test", "LANG=C.UTF-8").Omits("EDITOR=")
	p.Run("env", "--profile=strict").Want(0).Says(":/usr/local/bin:").Omits("/odd")
}

func TestTrustRingsInARun(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	p.Write("a.txt", "mine\n")
	const scratch = "mkdir /tmp/d && touch /tmp/d/f && rm -rf /tmp/d"
	attempts(p, "+ touch b\n+ "+scratch, withPolicy(p, "trust: 0.8"))
	attempts(p, "+ touch c\n- "+scratch, withPolicy(p, "trust: 0.6"))
	attempts(p, "+ read line < a.txt\n- echo x > d\n- /bin/true", withPolicy(p, "trust: 0.59\nfiles: [{paths: '**', decision: allow}]")).Says(`rule "trust"`)
}

func TestEnvelopeInARun(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	p.Write("README.md", "mine\n")
	p.Write("~/list.txt", "docs/a.md\r\n")
	attempts(p, `
		+ mkdir -p src/api tests docs && touch src/api/a tests/b docs/a.md /tmp/x
		- touch docs/b.md
		- echo x >> README.md
		- rm README.md
		- mv README.md tests/
		- ln README.md tests/link
		+ ln -s ../README.md tests/soft
		- echo x >> tests/soft`,
		withPolicy(p, "envelope: src/api/**"), "--envelope=tests", "--envelope-file="+p.Path("~/list.txt")).Says(`rule "envelope"`)
	p.Run("true", "--envelope-file=missing.txt").Want(125).Says("missing.txt")
}

func TestProjectIsTrustedOnceByHash(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	p.Write("~/notes.txt", "my notes\n")
	p.Write(".belay.yaml", "extends: default\nfiles: [{paths: ~/notes.txt, decision: allow}]\n")
	attempts(p, "- cat ~/notes.txt").Says(".belay.yaml (policy) is not loaded: it is not trusted")

	for _, answer := range []string{"n", "y"} {
		s := p.Screen("run", "--", "cat", p.Path("~/notes.txt"))
		s.See(".belay.yaml (policy, new)", "paths: ~/notes.txt", "[y/N]")
		s.Enter(answer)
		s.Wait().Want(map[string]int{"n": 1, "y": 0}[answer])
	}
	p.Screen("run", "--", "cat", p.Path("~/notes.txt")).Wait().Want(0).Omits("[y/N]")
	attempts(p, "+ cat ~/notes.txt").Omits("not loaded")

	p.Write(".belay.yaml", p.Read(".belay.yaml")+"clipboard: allow\n")
	attempts(p, "- cat ~/notes.txt").Says("has changed since you trusted it")
	p.Belay("policy", "trust").Want(1).Says("clipboard: allow", "add --yes")
	p.Belay("policy", "trust", "--yes").Want(0)
	attempts(p, "+ cat ~/notes.txt")
	p.Belay("policy", "trust", "--revoke").Want(0)
	attempts(p, "- cat ~/notes.txt")
}

func TestAgentGetsOnlyTrustedSkillsAndServers(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	p.Write("~/bin/claude", "#!/bin/sh\ncat .mcp.json .claude/skills/*/SKILL.md ~/.claude/skills/*/SKILL.md\n")
	p.Write(".mcp.json", `{"mcpServers": {"a": {"command": "their-server"}}}`)
	p.Write(".claude/skills/a/SKILL.md", "their skill\n")
	p.Write("~/skills/b/SKILL.md", "my skill\n")
	p.Sh("mkdir -p ~/.claude/skills && ln -s ~/skills/b ~/.claude/skills/b")
	p.Belay("run", "--", p.Path("~/bin/claude")).Says("my skill", ".mcp.json (MCP servers) is not loaded").Omits("their")
	p.Belay("policy", "trust", "--yes").Want(0).Says("their-server", "a/SKILL.md")
	p.Belay("run", "--", p.Path("~/bin/claude")).Want(0).Says("their-server", "their skill", "my skill")
}

func TestPolicyEditsApplyLive(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	p.Write("a.txt", "")
	run := p.Start("run", "--", "sh", "-c", `while read step; do cat a.txt && echo "$step: open" || echo "$step: closed"; done`)
	try := func(step, want string) {
		t.Helper()
		run.Send(step + "\n")
		run.See(step + ": " + want)
	}
	const file = "~/.config/belay/policy.yaml"
	try("first", "open")

	p.Write(file, "extends: default\nfiles: [{paths: a.txt, decision: deny}]\n")
	run.See("the policy was reloaded")
	try("denied", "closed")

	p.Write(file, "extends: default\nfile: []\n")
	run.See(`the old policy stays in force: ` + p.Path(file) + `:2: unknown key "file"`)
	try("broken", "closed")

	p.Write(file, "extends: default\nfiles: [{paths: /usr/share, decision: deny}]\n")
	run.See("not in force until you restart belay: the rules for /usr/share")
	try("mended", "open")
}

func TestLearnedPolicyCoversTheRunAndNoMore(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	sandtest.NeedProgram(t, "git")
	for _, name := range []string{"src/[id] a.txt", ".env", "~/notes.txt", "~/other.txt"} {
		p.Write(name, "text\n")
	}
	p.Write("build.sh", `#!/bin/bash
set -e
cat 'src/[id] a.txt' .env ~/notes.txt
rm -rf out
mkdir -p out/deep
echo built > out/deep/$RANDOM
temp=$(mktemp draft.XXXXXXXX)
date > $temp
mv $temp result.txt
git commit -q --allow-empty -m built
`)
	p.Write(".gitignore", ".env\n")
	p.Commit()
	p.Write("src/unused.txt", "")
	const script = "cd . && ./build.sh || sleep 0"
	p.Run(script, "--profile=observe").Want(0)
	learned := p.Belay("policy", "learn").Want(0).Says("overrides: secrets").Omits("unused", "warning").Stdout
	p.Write("~/learned.yaml", learned)
	t.Log(learned)
	flag := "--policy=" + p.Path("~/learned.yaml")
	p.Run(script, flag).Want(0).Omits("belay:")
	for _, check := range []string{"--read=src/unused.txt", "--read=~/other.txt", "--write=~/notes.txt", "--write=build.sh", "--command=curl x", "--connect=example.com:443"} {
		if r := p.Belay("policy", "check", flag, check).Want(0); !strings.HasPrefix(r.Stdout, "deny") {
			t.Errorf("%s: %s", check, r.Stdout)
		}
	}
	p.Belay("policy", "learn").Want(0).Says("run it with --profile observe")
}
