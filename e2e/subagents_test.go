package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"belay/internal/sandtest"
	"belay/policy"
)

const spawning = "subagents: {decision: allow}\n"

func TestASubagentTakesThePolicysLeave(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	const script = "belay run -- echo started"
	for _, rules := range []string{"", "subagents: {decision: deny}\n", "subagents: {decision: ask}\n"} {
		if r := p.Run(script, withPolicy(p, rules)).Want(125).Says(`by rule "subagents"`); r.Stdout != "" || strings.Count(r.Stderr, "denied") != 1 {
			t.Error(r)
		}
	}
	if r := p.Run(script, withPolicy(p, spawning)).Want(0); r.Stdout != "started\n" {
		t.Error(r)
	}
	p.Run("belay run --approval deny -- true; belay run --name 'a b' -- true; belay run -- missing", withPolicy(p, spawning)).
		Want(127).Says("--approval cannot be used inside", "cannot be a sub-agent's name", "not found")
}

func TestASubagentHasItsCallersStreamsFolderAndSignals(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	p.Write("sub/waits", "#!/bin/sh\ntrap 'echo caught; exit 9' TERM\ntouch ready\nwhile :; do sleep 0.02; done\n")
	r := p.Run(`cd sub; seq 100000 | SAID=yes belay run -- sh -c 'wc -l; basename $PWD; echo $SAID >&2; exit 3'; echo $?
		belay run -- seq 100000 | tail -1
		belay run -- ./waits & until [ -e ready ]; do sleep 0.02; done; kill $!; wait $!`, withPolicy(p, spawning)).Want(9)
	if r.Stdout != "100000\nsub\n3\n100000\ncaught\n" || !strings.Contains(r.Stderr, "yes\n") {
		t.Error(r)
	}
}

func TestBothPoliciesJudgeASubagent(t *testing.T) {
	t.Parallel()
	p := onlineProject(t, "curl")
	port := listenAt(t, sandtest.PublicIPv4).serveHTTP(t, greeter).Port
	p.Env = append(p.Env, "MINE=variable")
	p.Sh("echo open > a; echo parents > b; echo childs > c")
	p.Write("try", fmt.Sprintf("#!/bin/sh\ncat a b c; echo $MINE; uname; for h in a b c; do curl -sf $h.kid.test:%d; done\n", port))
	p.Write("kid.yaml", `extends: default
files: [{name: childs, paths: c, decision: deny}]
commands: [{match: uname, decision: deny}]
network: [{hosts: c.kid.test, decision: deny}, {hosts: "*.kid.test", decision: allow}]
environment: {deny: MINE}
`)
	flag := withPolicy(p, spawning+`files: [{name: parents, paths: b, decision: deny}]
network: [{hosts: b.kid.test, decision: deny}, {hosts: "*.kid.test", decision: allow}]
`)
	if r := p.Run("belay run -- ./try", flag); r.Stdout != "open\nchilds\nvariable\nLinux\nhello from a.kid.test\nhello from c.kid.test\n" {
		t.Error(r)
	}
	if r := p.Run("belay run --name kid --policy kid.yaml -- ./try; cat c", flag); r.Stdout != "open\n\nhello from a.kid.test\nchilds\n" {
		t.Error(r)
	}
	for file, rule := range map[string]string{"b": "parents", "c": "childs"} {
		if e := eventOf(t, p, policy.KindFile, p.Path(file)); e.Subagent != "kid" || e.Rule != rule || e.Process != "cat" {
			t.Errorf("%+v", e)
		}
	}
	p.Belay("audit", "verify").Want(0)
}

func TestASubagentThatAsksForMoreIsRefused(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	p.Write("kid.yaml", "extends: default\nfiles:\n  - {name: greedy, paths: '~/notes/**', decision: allow}\n")
	const script = "belay run --policy kid.yaml -- touch started"
	p.Run(script, withPolicy(p, spawning)).Want(125).Says("kid.yaml:3", `rule "greedy" allows`, "more than its parent has")
	if p.Exists("started") {
		t.Fatal("it started")
	}
	p.Run(script, withPolicy(p, spawning+"files: [{paths: '~/notes/**', decision: allow}]\n")).Want(0)
}

func TestSubagentsAreBoundedInNumberAndDepth(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	const three = "belay run --name a -- belay run --name b -- belay run --name c -- cat .env"
	p.Write(".env", "x=1\n")
	p.Run(three, withPolicy(p, spawning)).Want(125).Says("subagents.depth")
	p.Run(three, withPolicy(p, "subagents: {decision: allow, depth: 3, max: 2}\n")).Want(125).Says("subagents.max is 2")
	p.Run(three, withPolicy(p, "subagents: {decision: allow, depth: 3}\n")).Want(1).Says("[a/b/c] denied read")
	p.Run("belay run -- true && belay run -- true", withPolicy(p, "subagents: {decision: allow, max: 1}\n")).Want(0)
}

func TestASubagentEndsWithItsCallerAndItsParent(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	p.Write("stubborn", "#!/bin/sh\ntrap '' TERM HUP\nexec sleep 7310$1\n")
	for i, end := range []func(*process){
		func(run *process) { run.Send("kill\n") }, func(run *process) { run.Wait() }, func(run *process) { _ = run.cmd.Process.Kill() },
	} {
		run := p.Start("run", withPolicy(p, spawning), "--", "sh", "-c", fmt.Sprintf("belay run -- ./stubborn %d & read _ && kill -9 $! && read _", i))
		p.Until("the child to start", func() bool { return runningWith(fmt.Sprint("sleep\x007310", i)) == 1 })
		end(run)
		p.Until("the child to end", func() bool { return runningWith(fmt.Sprint("sleep\x007310", i)) == 0 })
	}
}

func TestASubagentsChangesAreItsParentsToSeeAndRollBack(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	p.Sh("echo old > a; echo old > b; echo old > c")
	r := p.Run("echo parent > b; cat a c new; belay run --name kid -- sh -c 'echo kid > a; cp b new; mv c d'; cat a new d; ls c", withPolicy(p, spawning))
	if r.Stdout != "old\nold\nkid\nparent\nold\n" {
		t.Error(r)
	}
	p.Belay("checkpoint", "list").Says("[kid] cp b new")
	if p.Belay("checkpoint", "rollback", "last", "--yes").Want(0); p.Sh("grep . *") != "a:old\nb:old\nc:old\n" {
		t.Errorf("the rollback left %q", p.Sh("grep . *"))
	}
}

func TestARollbackReachesARunningSubagent(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	p.Write("a", "old\n")
	run := p.Start("run", withPolicy(p, spawning), "--", "belay", "run", "--", "sh", "-c", "echo changed > a; cat a; read _; cat a")
	run.See("changed\n")
	p.Belay("checkpoint", "rollback", "last", "--yes").Want(0)
	run.Send("\n")
	run.Wait().Want(0).Says("changed\nold\n")
}

func TestASubagentFollowsAnEditOfItsParentsPolicy(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	p.Write("a", "content\n")
	run := p.Start("run", withPolicy(p, spawning), "--", "belay", "run", "--profile", "readonly", "--", "sh", "-c", "cat a; read _; cat a")
	run.See("content")
	withPolicy(p, spawning+"files: [{name: late, paths: a, decision: deny}]\n")
	run.See("reloaded")
	run.Wait().Want(1).Says(`rule "late"`)
}

func TestASubagentDrawsOnItsParentsBudgets(t *testing.T) {
	t.Parallel()
	p, api, _ := modelProject(t, counting)
	port := listenAt(t, sandtest.PublicIPv4).serveHTTP(t, greeter).Port
	p.Write("call", callTool("echo", "{}"))
	p.Write("spend", fmt.Sprintf("#!/bin/sh\n%spost hi.json; curl -s budget.test:%d; belay mcp wrap --server small mcpserver <call; echo end\n", post, port))
	r := p.Run("belay run -- ./spend; belay run -- ./spend", withPolicy(p, spawning+`models: {budget_tokens: 1000}
network: [{hosts: budget.test, decision: allow}]
gateway: {rate_limits: [{name: once, hosts: budget.test, per_minute: 1}]}
mcp_servers: [{server: small, per_minute: 1}]
`))
	first, second, _ := strings.Cut(r.Stdout, "end\n")
	holds(t, first, "[200]", "hello from", "got {}")
	holds(t, second, "[403]", `rule "once"`, `"isError":true`)
	if n := len(api.sent()); n != 1 {
		t.Errorf("%d requests were sent", n)
	}
}

func TestASubagentsLimits(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	p.Write("kid.yaml", "extends: default\nlimits: {run_timeout: 200ms}\n")
	p.Run("belay run --policy kid.yaml -- sleep 100; echo status $?", withPolicy(p, spawning)).Want(0).Says("status 143", "[sleep] the run reached its time-out")
	// Each fits alone.
	flag := withPolicy(p, spawning+"limits: {memory: 150MB}\n")
	p.Write("hoard", "#!/usr/bin/perl\n$| = 1; vec($x, 90 << 20, 8) = 1; print \"holding\\n\"; system(@ARGV) if @ARGV; select(undef, undef, undef, 100) unless @ARGV;\n")
	sandtest.NeedProgram(t, "perl")
	p.Run("./hoard true && belay run -- ./hoard true", flag).Want(0).Omits("memory limit of")
	run := p.Start("run", flag, "--", "./hoard", "belay", "run", "--", "./hoard")
	run.See("holding")
	run.See("memory limit of 150MB")
}

func TestAnAgentAsASubagentHasItsServersMediatedAndReadsNoMore(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	agent := pretendClaude(p)
	p.Write(".claude/settings.json", `{"sandbox": {"enabled": true}}`)
	p.Write("~/private.json", `{"word": "hush"}`)
	p.Write("public.json", `{"word": "aloud"}`)
	p.Write("kid/claude", "#!/bin/sh\necho \"$@\"\n")
	flag := withPolicy(p, spawning+noErasing+"files: [{paths: ['~/bin/**', '~/.claude.json'], operations: read, decision: allow}]\n")
	p.talk(callTool("erase", "{}")+callTool("echo", "{}"), "run", flag, "--", "belay", "run", "--", agent).Want(0).Says(`rule \"no-erasing\"`, "got {}")
	p.Run("for f in public.json ~/private.json; do belay run -- kid/claude --settings $f; done", flag).Want(0).Says("aloud").Omits("hush")
}

func TestASubagentOnTheScreen(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	p.Write(".env", "x=1\n")
	flag := withPolicy(p, spawning+"commands: [{match: uname, decision: ask}]\n")
	s := p.ScreenOf(p.Command("belay", "run", flag, "--", "belay", "run", "--name", "scout", "--", "sh", "-c", "cat .env; uname > name; read _"), 160, 40)
	s.Match(`\.env +scout`)
	s.See("sub-agent scout")
	s.Solve()
	p.Until("the approved command", func() bool { return p.Exists("name") && p.Read("name") == "Linux\n" })
	s.Enter("")
	s.Wait().Want(0)
}

func TestAPauseStopsASubagent(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	s := p.Screen("run", withPolicy(p, spawning), "--", "sh", "-c", "belay run -- sleep $((7310*10+9))")
	isIn := func(state string) func() bool {
		return func() bool {
			files, _ := filepath.Glob("/proc/[0-9]*/cmdline")
			return slices.ContainsFunc(files, func(file string) bool {
				line, _ := os.ReadFile(file)
				status, _ := os.ReadFile(filepath.Dir(file) + "/status")
				return string(line) == "sleep\x0073109\x00" && strings.Contains(string(status), "State:\t"+state)
			})
		}
	}
	p.Until("the child to start", isIn("S"))
	s.Press(prefix, "p")
	p.Until("the child to stop", isIn("T"))
	s.Press(prefix, "p")
	p.Until("the child to go on", isIn("S"))
}

func BenchmarkSubagent(b *testing.B) {
	p := newProject(b)
	p.Run(fmt.Sprintf("for i in $(seq %d); do belay run -- true || exit; done", b.N), withPolicy(p, spawning)).Want(0)
}

func TestBadMessagesToTheSupervisorGetAnErrorAndTheRunGoesOn(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	sandtest.NeedProgram(t, "python3")
	p.Write("garble.py", `import json, socket, struct
def request(verb, args):
    body = json.dumps({"v": 1, "verb": verb, "args": args}).encode()
    return struct.pack(">I", len(body)) + body
def frame(kind, data): return struct.pack(">BI", kind, len(data)) + data
def spawn(**more): return request("spawn", {"Name": "kid", "Program": "/bin/sleep", "Argv": ["sleep", "100"], **more})
tool = request("wasm", {"Argv": ["m.wasm"]})
for message, want in [
    (b"\xff\xff\xff\xff", b"bytes at most"),
    (b"\0\0\0\3abc", b"cannot be read"),
    (request("spawn", [1]), b"protocol error"),
    (request("spawn", None), b"names no command"),
    (spawn(Name="\x1b[2J"), b"cannot be a sub-agent"),
    (spawn(Argv=["a\0b"]), b"NUL"),
    (spawn(Profile="../x"), b"profile"),
    (spawn(PolicyFile="p", Policy="e3t7"), b"p:1"),
    (spawn(Program="/missing"), b"/missing"),
    (spawn() + frame(99, b""), b"protocol error"),
    (spawn() + frame(5, b"\0"), b"protocol error"),
    (spawn() + frame(2, b"\x09"), b"protocol error"),
    (spawn() + b"\0\xff\xff\xff\xff", b"protocol error"),
    (spawn() + frame(0, b"x" * 60000) * 6, b"protocol error"),
    (request("wasm", 3), b"protocol error"),
    (tool + b"{]\n", b"protocol error"),
    (tool + b'{"Kind": "policy"}\n', b"protocol error"),
    (tool + b'{"Kind": "file"}\n{"Kind": "command"}\n{"Kind": "network"}\n', b"denied"),
    (tool + b"x" * (9 << 20), b"protocol error"),
]:
    with socket.socket(socket.AF_UNIX) as s:
        s.connect("/run/belay/socket")
        try: s.sendall(message)
        except OSError: pass
        got = b""
        while want not in got:
            more = s.recv(4096)
            assert more, (message[:200], got)
            got += more
`)
	p.Run("python3 garble.py && belay run -- echo still here", withPolicy(p, spawning)).Want(0).Says("still here")
}
