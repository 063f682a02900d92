package e2e

import (
	"crypto/sha256"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"
	"time"

	"belay/internal/sandtest"
	w "belay/internal/wasmtest"
	"belay/policy"
)

// buildModules makes guest and depguard, which are WASI modules.
func buildModules(bin string) error {
	cmd := exec.Command("go", "build", "-buildvcs=false", "-o", bin+"/", "./testdata/guest", "../examples/depguard")
	cmd.Env = append(os.Environ(), "GOOS=wasip1", "GOARCH=wasm")
	if out, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("build the modules: %w\n%s", err, out)
	}
	return nil
}

// pluginRule is an item of the list of plugins, with more keys.
func pluginRule(p *project, name string, module []byte, keys string) string {
	p.Write("~/"+name+".wasm", string(module))
	return fmt.Sprintf("  - {name: %s, module: %[1]s.wasm, sha256: \"%x\", %s}\n", name, sha256.Sum256(module), keys)
}

// withDepguard installs the example where the manual does, and fills its hash into a policy.
func withDepguard(p *project, rules string) string {
	module := p.Read(sandtest.Bin + "/depguard")
	p.Write("~/.config/belay/depguard.wasm", module)
	return strings.Replace(rules, "HASH", fmt.Sprintf("%x", sha256.Sum256([]byte(module))), 1)
}

func deciding(decision string) []byte {
	return w.Saying(fmt.Sprintf(`{"decision":%q,"reason":"so says the module"}`, decision))
}

func TestTheExamplePluginWorksWithTheManualsLimits(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	for _, page := range readManual(t) {
		if page.name() == "plugins.md" {
			at := slices.IndexFunc(page.blocks, func(b manualBlock) bool { return b.language == "yaml" })
			p.Write("~/.config/belay/policy.yaml", withDepguard(p, "extends: default\n"+page.blocks[at].text))
		}
	}
	var many strings.Builder
	for i := range 2000 {
		fmt.Fprintf(&many, "    \"@some-scope/package-%d\": \"^1.2.3\",\n", i)
	}
	p.Write("package.json", `{"dependencies": {`+many.String()+`"express": "^5"}}`)
	p.Write("npm", "#!/bin/sh\necho ran $2\n")
	r := p.Run("for name in express expres left-pad; do ./npm install $name; done").
		Says(`rule "depguard": expres looks like a misspelling of express`, "left-pad is not in package.json")
	if r.Stdout != "ran express\n" {
		t.Error(r)
	}
	p.Belay("policy", "check", "--command", "cd . && npm install expres").Want(0).Says("deny", "misspelling", "fuel")
	p.Sh("sed -i /capabilities/d ~/.config/belay/policy.yaml")
	p.Run("./npm install express").Want(126).Says("express is not in package.json", `rule "capabilities"`)
}

func BenchmarkExamplePlugin(b *testing.B) {
	p := newProject(b)
	p.Write("package.json", `{"dependencies": {"express": "^5"}}`)
	p.Write("npm", "#!/bin/sh\n")
	flag := withPolicy(p, "plugins:\n"+pluginRule(p, "depguard", []byte(p.Read(sandtest.Bin+"/depguard")), "commands: npm, fuel: 200000000, capabilities: {read: package.json}"))
	took := func(installs int) float64 {
		start := time.Now()
		p.Run(fmt.Sprintf("for i in $(seq %d); do ./npm install express || exit; done", installs), flag).Want(0)
		return time.Since(start).Seconds() * 1000
	}
	first, cached := took(1), took(1)
	b.ReportMetric(first, "ms/first-run")
	b.ReportMetric(cached, "ms/later-run")
	b.ReportMetric((took(201)-cached)/200, "ms/further-exec")
}

func TestEachFailureOfAPluginDenies(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	modules := map[string][]byte{
		"compile": []byte("no module"), "instantiate": w.Module{CommandFrom: "env"}.Binary(), "trap": w.Code(w.Trap),
		"fuel": w.Code(w.Spin), "time": w.Code(w.Spin), "abi": w.Saying("yes"), "sound": deciding("allow"),
	}
	rules := "plugins:\n"
	for name, module := range modules {
		p.Write("bin/try-"+name, "#!/bin/sh\necho ran $0\n")
		rules += pluginRule(p, name, module, "commands: try-"+name+map[string]string{"time": ", fuel: 1000000000000000, timeout: 50ms"}[name])
	}
	r := p.Run("for each in bin/*; do $each; done", withPolicy(p, rules))
	if r.Stdout != "ran bin/try-sound\n" {
		t.Error(r)
	}
	for name := range modules {
		e := eventOf(t, p, policy.KindCommand, "try-"+name)
		if name != "sound" && (e.Decision != policy.Deny || !e.Fixed || !strings.HasPrefix(e.Reason, name+" error: ")) || e.Rule != name || !strings.HasSuffix(e.Detail, " fuel") {
			t.Errorf("%+v", e)
		}
	}
	r.Says("plugin fuel used 1000001 fuel")
}

func TestAPluginJudgesFilesAndHostsAndOnlyTightens(t *testing.T) {
	t.Parallel()
	p := onlineProject(t, "curl")
	port := listenAt(t, sandtest.PublicIPv4).serveHTTP(t, greeter).Port
	p.Write("data/a", "rows\n")
	p.Write("data/.env", "hidden=1\n")
	script := fmt.Sprintf("cat data/a data/.env; mv data moved && mv moved data && echo renamed; curl -s a.plugin.test:%d; belay run -- sed s/r/kid-r/ data/a", port)
	with := func(decision string) result {
		return p.Run(script, withPolicy(p, "subagents: {decision: allow}\nnetwork: [{hosts: '*.plugin.test', decision: allow}]\nplugins:\n"+
			pluginRule(p, "judge", deciding(decision), "paths: 'data/*', operations: read, hosts: a.plugin.test")))
	}
	with("allow").Says("rows", "hello from", "kid-rows").Omits("hidden=1", "so says")
	with("deny").Says(`data/a`+"` by rule \"judge\": so says the module", "denied connect").Omits("rows", "renamed", "hello from")
	with("ask").Says("needs approval").Omits("rows", "renamed", "hello from")
}

func TestAPluginCanAsk(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	s := p.Screen("run", withPolicy(p, "plugins:\n"+pluginRule(p, "judge", deciding("ask"), "commands: touch")), "--", "sh", "-c", "touch made; exit")
	s.See("so says the module")
	s.Solve()
	if s.Wait().Want(0); !p.Exists("made") {
		t.Error("the approved command did not run")
	}
}

func TestAPluginsHostCallsNeedItsCapabilities(t *testing.T) {
	t.Parallel()
	p, _, key := modelProject(t, counting)
	server := listenAt(t, sandtest.PublicIPv4).serveHTTP(t, greeter)
	p.Env = append(p.Env, "NAMED=1", "UNNAMED=1")
	p.Write("note", "#!/bin/sh\n{ env; echo \"$1\"; cat ~/private; } > noted\n")
	p.Write("~/private", "the user's")
	with := func(capabilities string) result {
		keys := "commands: id, capabilities: {" + capabilities + "}"
		return p.Run("id", withPolicy(p, "environment: {allow: ANTHROPIC_API_KEY}\nnetwork: [{hosts: 'b.plugin.test', decision: allow}]\nplugins:\n"+
			pluginRule(p, "runs", w.Calling("command", fmt.Sprintf(`{"argv":[%q,"$HOME; id"]}`, p.Path("note"))), keys)+
			pluginRule(p, "fetches", w.Calling("fetch", fmt.Sprintf(`{"url":"http://b.plugin.test:%d/"}`, server.Port)), keys))).Want(0)
	}
	with("").Says("denied connect")
	if holds(t, verdicts(p, policy.KindCommand), "id' capabilities"); p.Exists("noted") || server.accepted.Load() > 0 {
		t.Fatal("a module with no capabilities has had an effect")
	}
	with("commands: " + p.Path("note") + ", hosts: b.plugin.test, environment: [NAMED, ANTHROPIC_API_KEY]")
	noted := p.Read("noted")
	holds(t, noted, "NAMED=1", "$HOME; id")
	if strings.Contains(noted, "UNNAMED") || strings.Contains(noted, key) || strings.Contains(noted, "the user's") || server.accepted.Load() != 1 {
		t.Errorf("%d connections, and the command had:\n%s", server.accepted.Load(), noted)
	}
}

func TestAToolHasOnlyItsCapabilities(t *testing.T) {
	t.Parallel()
	p := onlineProject(t)
	port := listenAt(t, sandtest.PublicIPv4).serveHTTP(t, greeter).Port
	p.Env = append(p.Env, "NAMED=given", "UNNAMED=given")
	p.Write("~/guest.wasm", p.Read(sandtest.Bin+"/guest"))
	p.Sh("mkdir src out; printf source >src/a; printf other >b; printf x=1 >src/.env; ln -s ../b src/link; ln -s ../b out/link; touch out/old out/gone")
	fetch := func(name string) string { return fmt.Sprintf("fetch=http://%s.tool.test:%d/", name, port) }
	const refused, outside = "refused;", `{"error":"denied`
	given := [][2]string{
		{"read=src/a", "source;"}, {"list=src", "[- .env - a L link];"}, {"write=out/new", "done;"}, {"mkdir=out/dir", "done;"},
		{"move=out/old,out/moved", "done;"}, {"remove=out/gone", "done;"}, {"env=NAMED", "given;"},
		{fetch("a"), `{"status":200,"body":"hello from a.tool.test\n"}`}, {"run=echo $HOME;id", `{"status":0,"stdout":"$HOME;id\n"}`},
	}
	withheld := [][2]string{
		{"read=b", refused}, {"read=src/link", refused}, {"read=src/../b", refused}, {"read=src/.env", refused}, {"list=.", refused},
		{"write=src/a", refused}, {"write=out/link", refused}, {"remove=b", refused}, {"move=b,out/b", refused}, {"move=out/new,c", refused},
		{"link=../b,out/mine", refused}, {"env=UNNAMED", ";"}, {fetch("b"), outside}, {"run=id", outside}, {"run=sh -c echo", outside},
	}
	run := func(calls [][2]string, flags ...string) result {
		args := slices.Concat([]string{"wasm", "run", allowing(p, "*.tool.test"), "--fuel=100000000"}, flags, []string{p.Path("~/guest.wasm")})
		for _, call := range calls {
			args = append(args, call[0])
		}
		return p.Belay(args...).Want(0)
	}
	bare := run(given)
	for _, call := range given {
		bare.Omits(call[0] + " -> " + call[1])
	}
	r := run(slices.Concat(given, withheld), "--read=src/**", "--read=out/**", "--write=out/**", "--env=NAMED", "--host=a.tool.test", "--command=echo")
	for _, call := range slices.Concat(given, withheld) {
		r.Says(call[0] + " -> " + call[1])
	}
	holds(t, verdicts(p, policy.KindFile), "deny read "+p.Path("b")+" capabilities")
	if got := p.Sh("cat b src/a out/new; ls out"); got != "othersourcewrittendir\nlink\nmoved\nnew\n" {
		t.Errorf("the tool left %q", got)
	}
	if p.Belay("checkpoint", "rollback", "last", "--yes").Want(0); p.Sh("ls out") != "gone\nlink\nold\n" {
		t.Errorf("a rollback left %q", p.Sh("ls out"))
	}
}

func TestAToolsCapabilitiesMustLieWithinTheRuns(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	p.Env = append(p.Env, "SOME_TOKEN=abcdefgh")
	p.Write("m.wasm", string(w.Saying("it ran")))
	flag := withPolicy(p, "network: [{hosts: closed.test, decision: deny}]\ncommands: [{match: id, decision: deny}]\n")
	for _, capability := range []string{"--read=~/.ssh/**", "--write=/usr/**", "--host=closed.test", "--env=SOME_TOKEN", "--command=id"} {
		p.Belay("wasm", "run", flag, capability, "m.wasm").Want(125).Says("more than the run has", "hint:").Omits("it ran")
	}
	p.Belay("wasm", "run", "--command=bash", "m.wasm").Want(125).Says("never a shell line")
	p.Run("belay wasm run --read '**' m.wasm; belay wasm run --profile observe m.wasm", flag).Want(125).Says("it ran", "cannot be used inside a run")
}

func TestAToolEndsWithItsStatusOrItsFailure(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	p.Write("exit.wasm", string(w.Code(w.Const(7), w.Call(w.Exit))))
	p.Write("spin.wasm", string(w.Code(w.Spin)))
	p.Belay("wasm", "run", "--report", "exit.wasm").Want(7).Says("used 2 fuel")
	p.Belay("wasm", "run", "--report", "--fuel=500", "spin.wasm").Want(125).Says("fuel error", "used 501 fuel")
	if e := eventOf(t, p, policy.KindPlugin, "spin.wasm"); e.Decision != policy.Deny || e.Reason != "fuel error" || e.Detail != "it used 501 fuel" {
		t.Errorf("%+v", e)
	}
	p.Belay("wasm", "run", "--fuel=1000000000000000", "--timeout=50ms", "spin.wasm").Want(125).Says("time error")
	p.Belay("wasm", "run", "--fuel=0", "spin.wasm").Want(125).Says("fuel cannot be 0")
	p.Belay("wasm", "run", "missing.wasm").Want(125).Says("missing.wasm", "hint:")
}
