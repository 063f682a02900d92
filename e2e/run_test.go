package e2e

import (
	"encoding/json"
	"os"
	"strings"
	"syscall"
	"testing"

	"belay/internal/sandtest"
	"belay/policy"
)

func TestExitStatuses(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	p.Write("plain.txt", "text\n")
	p.Write("broken", "#!/no/such/interpreter\n")
	p.Sh("echo 'exit 9' >bare; chmod +x bare")
	p.Run("exit 7").Want(7)
	p.Run("kill -TERM $$").Want(128 + 15)
	p.Belay("run", "--", "./bare").Want(9)
	p.Belay("run", "--", "no-such-program").Want(127).Says("command not found", "hint:")
	p.Belay("run", "--", "./broken").Want(127)
	p.Belay("run", "--", "./plain.txt").Want(126).Says("execute bit")
	for _, flags := range [][]string{{"--no-such-flag"}, {"--policy", "missing.yaml"}, {"--profile", "nope"}, {"--approval", "totp"},
		{"--panel", "maybe"}, {"--workspace", "missing"}, {"--workspace", p.Home}, {"--workspace", "/"}, {"--events", "no/such/file"}} {
		p.Run("touch started", flags...).Want(125).Says("belay: ")
	}
	if p.Belay("run").Want(125).Says("hint:"); p.Exists("started") {
		t.Error("a command started after belay had failed")
	}
}

func TestHeadlessStreamsPassThroughUntouched(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	const input = "line\r\n\x00\xff\x1b[31m no newline"
	cmd := p.Command("belay", "run", "--", "sh", "-c", `cat; printf %s "$1" >&2`, "sh", "raw \xfe bytes")
	cmd.Stdin = strings.NewReader(input)
	if r := p.Spawn(cmd).Wait().Want(0); r.Stdout != input || r.Stderr != "raw \xfe bytes" {
		t.Errorf("stdout %q, stderr %q", r.Stdout, r.Stderr)
	}
	if out := p.Sh("belay run -- yes | head -1"); out != "y\n" {
		t.Errorf("into a pipe that closes: %q", out)
	}
}

func TestHeadlessPassesSignalsOn(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	for _, sig := range []syscall.Signal{syscall.SIGINT, syscall.SIGTERM, syscall.SIGHUP} {
		run := p.Start("run", "--", "sh", "-c", "trap 'echo caught; exit 3' INT TERM HUP; echo ready; while :; do sleep 0.02; done")
		run.See("ready")
		run.Signal(sig)
		run.Wait().Want(3).Says("caught")
	}
}

func TestEventsAreKeptAndPrinted(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	p.Belay("log").Want(1).Says("nothing has run")
	p.Write("~/.ssh/id_\x1b[2J", "made up\n")
	p.Run("cat ~/.ssh/id_'\x1b[2J'", "--events", p.Path("~/events.jsonl")).Want(1).Says(`denied read`, `id_\x1b[2J`)

	path := strings.TrimSpace(p.Belay("log", "--path").Want(0).Stdout)
	for _, file := range []string{path, p.Path("~/events.jsonl")} {
		if info, err := os.Stat(file); err != nil || info.Mode() != 0o600 {
			t.Errorf("%s: %v, %v", file, info, err)
		}
	}
	lines := p.Belay("log", "--json").Want(0).Stdout
	if lines != p.Read("~/events.jsonl") {
		t.Errorf("--events has\n%s\nand the log\n%s", p.Read("~/events.jsonl"), lines)
	}
	for line := range strings.Lines(lines) {
		var fields map[string]json.RawMessage
		must(t, json.Unmarshal([]byte(line), &fields))
		for _, name := range []string{"time", "kind", "op", "target", "decision", "rule", "pid"} {
			if fields[name] == nil {
				t.Errorf("no %s in %s", name, line)
			}
		}
	}
	if e := eventOf(t, p, policy.KindFile, ".ssh/id_"); e.Decision != policy.Deny || e.Process != "cat" || e.PID < 2 || e.Rule == "" || e.Source == "" {
		t.Errorf("%+v", e)
	}
	p.Belay("log").Want(0).Says("cat", "denied read", `id_\x1b[2J`).Omits("\x1b")
}

func TestABareNameIsNeverTakenFromTheWorkspace(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	p.Write("bin/claude", "#!/bin/sh\necho planted\n")
	p.Write("bin/id", "#!/bin/sh\necho planted\n")
	p.Env = append(p.Env, "PATH="+p.Path("bin")+":bin:"+os.Getenv("PATH"))
	p.Belay("run", "--", "id").Want(0).Says("uid=")
	p.Belay("claude", "--version").Omits("planted")
	p.Belay("run", "--", "bin/claude").Want(0).Says("planted")
}

func TestASubfolderOfARepositorySaysHowToGetGit(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	sandtest.NeedProgram(t, "git")
	p.Write("sub/a.txt", "a\n")
	p.Commit()
	if out := p.Sh("cd sub; belay run -- true 2>&1"); !strings.Contains(out, "--workspace "+p.Dir) {
		t.Errorf("no hint in %q", out)
	}
	if out := p.Sh("cd sub; belay run --workspace .. -- git ls-files 2>&1"); out != "a.txt\n" {
		t.Errorf("with the hint followed: %q", out)
	}
}

func TestTheConfigListsWhichAgentsMayStart(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	p.Write("~/.config/belay/config.yaml", "agents: [id]\n")
	p.Write("id", "#!/bin/sh\necho planted\n")
	p.Belay("run", "--", "id").Want(0)
	p.Belay("run", "--", "true").Want(125).Says("not among the agents")
	p.Belay("run", "--", "./id").Want(125).Omits("planted")
}

func TestAnExecIsJudgedByWhatItResolvesTo(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	p.Sh("mkdir sub; ln -s $(command -v uname) sub/alias; printf '#!%s -s\\n' $(command -v uname) >script; chmod +x script")
	rule := withPolicy(p, "commands:\n  - {name: no-uname, match: [uname], decision: deny, message: Read /proc/version.}\n")
	for _, script := range []string{
		"uname", "sub/alias", "cd sub && ../sub/./alias", "./script", "probe execveat sub/alias harmless",
		"exec 7<sub/alias; /proc/self/fd/7", "sh -c 'sh -c \"exec uname\"'",
	} {
		r := p.Run(script, rule).Omits("Linux")
		if n := strings.Count(r.Stderr, `rule "no-uname"`); n != 1 || !strings.Contains(r.Stderr, "Read /proc/version") {
			t.Errorf("%s: want one line that names the rule and what to do: %s", script, r)
		}
		p.Run(script).Omits("belay:")
	}
	p.Run("uname 2>/tmp/own; echo; cat /tmp/own", rule).Says("\nbelay: denied `uname`")
	p.Belay("run", rule, "--", "uname").Want(126).Says(`rule "no-uname"`)
}
