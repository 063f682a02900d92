package e2e

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"regexp"
	"slices"
	"strings"
	"testing"

	"belay/internal/sandtest"
	"belay/policy"
	"belay/supervisor/event"
)

const written = `"result":{}`

func TestACPFilesAreJudgedAndRecorded(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	p.Write("a.txt", "one\ntwo\nthree")
	p.Write("big.txt", strings.Repeat("a line\n", 1000))
	p.Write(".env", "private\n")
	p.Write("~/notes/n.txt", "private\n")
	p.Write("~/.config/belay/config.yaml", "acp: {max_read: 2KB}\n")
	p.Sh(`ln -s .env alias; ln -s ~/notes notes; ln -s "$PWD/a.txt" inner; ln -s ~/notes/new dangling; mkfifo pipe; printf '\377' >binary`)

	e := p.Puppet()
	e.readFile(p.Path("a.txt")).Says(`"one\ntwo\nthree"`)
	e.call("fs/read_text_file", `"line":2,"limit":1,"path":`+quoted(p.Path("a.txt"))).Says(`"two\n"`)
	e.readFile(p.Path("big.txt")).Says("acp-max-read", "line and limit")
	e.call("fs/read_text_file", `"line":1000,"path":`+quoted(p.Path("big.txt"))).Says(`"a line\n"`)
	for path, want := range map[string]string{
		"a.txt": "absolute", p.Path("missing"): "-32002", p.Path("pipe"): "regular file", p.Dir: "regular file", p.Path("binary"): "UTF-8",
		p.Path(".env"): `by rule \"secrets\"`, p.Path("alias"): `by rule \"secrets\"`,
		p.Path("notes/n.txt"): "denied", p.Dir + "/../notes/n.txt": "denied", p.Path("~/.config/belay/config.yaml"): "error",
	} {
		e.readFile(path).Says(want).Omits("result")
	}
	e.gets(`"status":"failed"`, "secrets")
	e.writeFile(p.Path("~/notes/n.txt"), "x").Says("denied")
	e.writeFile("a.txt", "x").Says("absolute")
	e.call("fs/write_text_file", `"path":`+quoted(p.Path("a.txt"))).Says("needs content")
	e.writeFile(p.Path("inner"), "changed").Says(written)
	e.writeFile(p.Path("new/deep/b.txt"), "é").Says(written)
	e.leave().Omits("fs/")
	if labels := stepLabels(t, p); p.Read("a.txt") != "changed" || p.Read("new/deep/b.txt") != "é" || len(labels) == 0 || labels[0] != "edit a.txt" {
		t.Errorf("the writes were not made, or their steps are %q", labels)
	}
	p.Belay("checkpoint", "rollback", "last", "--yes").Want(0)
	if p.Read("a.txt") != "one\ntwo\nthree" || p.Exists("new") {
		t.Error("the writes were not rolled back")
	}

	e = p.Puppet(withPolicy(p, "files: [{paths: '~/notes/**', decision: allow}]\n"))
	e.readFile(p.Path("notes/n.txt")).Says("private")
	e.writeFile(p.Path("~/notes/own.txt"), "x").Says(written)
	for _, path := range []string{"notes/n.txt", "dangling", "notes/../notes/sub/x", "missing/../notes/n.txt"} {
		e.writeFile(p.Dir+"/"+path, "x").Says("acp-symlink")
	}
	e.leave()
	if got := p.Sh("cd ~/notes; ls; cat n.txt"); got != "n.txt\nown.txt\nprivate\n" || eventOf(t, p, policy.KindFile, "dangling").Decision != policy.Deny {
		t.Errorf("outside there is now %q", got)
	}
}

func TestACPTerminalsRunInside(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	p.Write("sub/file", "")
	p.Write("~/notes/n.txt", "private\n")
	e := p.Puppet(withPolicy(p, "commands: [{name: no-dates, match: [date], decision: deny}]\n"))
	e.shell(`echo "$PWD $BELAY_RUN" >made; cat ~/notes/n.txt; exit 3`).Says("Permission denied", `"exitCode":3`).Omits("private")
	if !strings.HasPrefix(p.Read("made"), p.Dir+" 2") {
		t.Errorf("it ran as %q", p.Read("made"))
	}
	e.finish(e.terminal(`"command":"printf","args":["[%s]","a b","$HOME;'",""]`)).Says(`"[a b][$HOME;'][]"`)
	e.finish(e.terminal(`"command":"ls; echo $A","env":[{"name":"A","value":"b"}],"cwd":`+quoted(p.Path("sub")))).Says(`"file\nb\n"`, `"truncated":false`)
	e.finish(e.terminal(`"command":"seq 100000; printf aéé","outputByteLimit":3`)).Says(`"output":"é"`, `"truncated":true`)
	e.shell("date").Says("no-dates", `"exitCode":126`)
	for _, members := range []string{`"command":""`, `"command":"ls","cwd":"sub"`, `"command":"ls","cwd":"/missing"`, `"command":1`, `"command":"ls","env":[{"name":"="}]`} {
		e.call("terminal/create", members).Says("-32602")
	}

	terminal := e.terminal(`"command":"printf '\\033[1mbegun\\033[m ` + "```" + `\\n'; sleep 86399 & wait"`)
	e.say(`{"jsonrpc":"2.0","method":"session/update","params":{"sessionId":"s","update":{"sessionUpdate":"tool_call","toolCallId":"c","title":"t","content":[{"type":"terminal",` + terminal + `}]}}}`)
	e.gets(`"toolCallId":"c"`, "````\\nbegun ```\\n````")
	waiting := e.start("terminal/wait_for_exit", terminal)
	e.call("terminal/output", terminal).Says("begun").Omits("exitStatus")
	e.call("terminal/kill", terminal).Says(written)
	e.hears(waiting).Says(`"signal":"SIGKILL"`)
	e.gets("tool_call_update", "ended by SIGKILL")
	e.call("terminal/release", terminal).Says(written)
	e.call("terminal/output", terminal).Says("-32002")

	p.Until("the command's child to end", func() bool { return runningWith("sleep\x0086399") == 0 })

	// The agent is told if what serves it dies.
	waiting = e.start("terminal/wait_for_exit", e.terminal(`"command":"until [ -e go ]; do sleep 0.01; done; kill -KILL $PPID"`))
	p.Write("go", "")
	e.hears(waiting).Says("was killed")
	e.readFile(p.Path("made")).Says("was killed")
	e.leave().Omits("terminal/", "terminalId")

	p.Puppet(withPolicy(p, "commands: [{name: no-shells, match: [bash, sh], decision: deny}]\n")).call("terminal/create", `"command":"ls"`).Says("error", "no-shells")
}

func TestACPRoutinePermissionsNeedNoPerson(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	p.Write(".env", "")
	p.Sh("ln -s .env alias")
	e := p.Puppet()
	const options = `"options":[{"optionId":"ever","name":"","kind":"allow_always"},{"optionId":"yes","name":"","kind":"allow_once"}]`
	ask := func(fields string) string {
		return e.start("session/request_permission", options+`,"toolCall":{"toolCallId":`+e.nextID()+","+strings.ReplaceAll(fields, "W/", p.Dir+"/")+"}")
	}
	for _, fields := range []string{
		`"kind":"think"`, `"kind":"search"`, `"kind":"read","locations":[{"path":"W/a"}]`, `"kind":"edit","content":[{"type":"diff","path":"W/a","newText":""}]`,
	} {
		e.hears(ask(fields)).Says(`"optionId":"yes"`)
	}
	for _, fields := range []string{
		`"kind":"execute"`, `"kind":"delete","locations":[{"path":"W/a"}]`, `"kind":"fetch"`, `"title":"no kind"`,
		`"kind":"read","locations":[{"path":"W/a"},{"path":"W/alias"}]`, `"kind":"read","locations":[{"path":"a"}]`, `"kind":"read","rawInput":{"file_path":".env"}`,
		`"kind":"edit","content":[{"type":"diff","path":"W/.mcp.json","newText":""}]`, `"kind":"edit","locations":[{"path":"W/../a"}]`,
	} {
		id := ask(fields)
		e.choose(e.gets(id), "ever")
		e.hears(id).Says(`"optionId":"ever"`)
	}
	// A request need not repeat what its tool call has said.
	for path, goesTo := range map[string]func(...string) result{"a": e.hears, ".env": e.gets} {
		e.say(fmt.Sprintf(`{"jsonrpc":"2.0","method":"session/update","params":{"sessionId":"s","update":{"sessionUpdate":"tool_call","toolCallId":%q,"kind":"read","locations":[{"path":%q}]}}}`, path, p.Path(path)))
		goesTo(e.start("session/request_permission", options+`,"toolCall":{"toolCallId":`+quoted(path)+"}"))
	}
	e.gets(e.start("session/request_permission", `"options":[{"optionId":"ever","kind":"allow_always"}],"toolCall":{"toolCallId":"x","kind":"think"}`))
	e.leave().Omits("request_permission")
	if got := eventOf(t, p, policy.KindFile, p.Path("a")); got.Decision != policy.Allow || got.Approval == "" {
		t.Errorf("the approval's event: %+v", got)
	}
}

func TestACPPromptsGoToTheEditor(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	sandtest.NeedProgram(t, "git")
	p.Commit()
	p.Write("src/work.go", "package work\n")
	p.Write("docs/work.md", "work\n")
	e := p.Puppet(withPolicy(p, "files: [{paths: 'asks*', operations: read, decision: ask}]\ncommands: [{match: [date], decision: ask, factor: math}]\n"))
	prompt := func(subject string) result {
		return e.gets("session/request_permission", `"sessionId":"s"`, subject)
	}
	terminal := e.terminal(`"command":"rm","args":["-rf","src"]`)
	asked := prompt("$ rm -rf src").Says("allow_once")
	if !p.Exists("src/work.go") {
		t.Fatal("the command did not wait")
	}
	e.choose(asked, "once")
	e.finish(terminal).Says(`"exitCode":0`)
	terminal = e.terminal(`"command":"rm -rf docs"`)
	e.choose(prompt("$ rm -rf docs"), "deny")
	if e.finish(terminal).Says("denied"); p.Exists("src") || !p.Exists("docs/work.md") {
		t.Error("the answers were not followed")
	}

	for i, answer := range []string{`"result":{"outcome":{"outcome":"cancelled","optionId":"once"}}`, `"error":{"code":1,"message":""}`, `"result":{"outcome":{"outcome":"selected","optionId":""}}`} {
		name := fmt.Sprint("asks", i)
		p.Write(name, "content")
		reading := e.start("fs/read_text_file", `"path":`+quoted(p.Path(name)))
		e.Send(`{"jsonrpc":"2.0","id":` + member(prompt(name).Stdout, "id") + "," + answer + "}\n")
		e.hears(reading).Says("denied")
	}
	p.Write("asks-once", "content")
	reading := e.start("fs/read_text_file", `"path":`+quoted(p.Path("asks-once")))
	asked = prompt("asks-once")
	// The agent cannot answer, nor have its own question answered in this one's place.
	e.say(rpcResult(member(asked.Stdout, "id"), `{"outcome":{"outcome":"selected","optionId":"once"}}`))
	e.hears("answers no request")
	e.say(rpcRequest(member(asked.Stdout, "id"), "_harmless", "{}"))
	e.hears("that id is taken")
	e.choose(asked, "run")
	e.hears(reading).Says(`"content"`)
	e.readFile(p.Path("asks-once")).Says(`"content"`)

	// A button proves no sum.
	terminal = e.terminal(`"command":"date -u"`)
	e.choose(prompt("date -u").Says("takes math").Omits("allow_once"), "once")
	e.finish(terminal).Says("denied")
	terminal = e.terminal(`"command":"date +then"`)
	id := regexp.MustCompile("approve ([^`]+)").FindStringSubmatch(prompt("date +then").Stdout)[1]
	var a, b int
	_, err := fmt.Sscanf(waitingFor(p, "date").Challenge, "%d + %d", &a, &b)
	must(t, err)
	p.talk(fmt.Sprintln(a+b), "approvals", "approve", id).Want(0)
	e.gets("$/cancel_request", id)
	e.finish(terminal).Says(`"then\n"`)
	e.leave().Omits("_harmless")
	if !slices.ContainsFunc(p.Events(), func(e event.Event) bool { return e.Target == "rm -rf src" && strings.HasPrefix(e.Approver, "editor:") }) {
		t.Errorf("no approval by the editor among %+v", p.Events())
	}
	p.Belay("checkpoint", "rollback", "last", "--yes").Want(0)
	p.Read("src/work.go")
}

func TestACPBadMessagesGetErrors(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	e := p.Editor(p.Command("belay", "acp", "puppet"))
	e.gets(e.request("session/prompt", "{}")).Says("initialize must come first")
	e.readFile(p.Path("a")).Says("no session")
	asked, answered := e.exchange("initialize", `{"protocolVersion":2}`, `{"protocolVersion":2}`)
	asked.Says(`"protocolVersion":1`)
	answered.Says("version 1 of ACP").Omits("result")
	_, answered = e.exchange("initialize", `{"protocolVersion":1}`,
		`{"protocolVersion":1,"authMethods":[{"id":"key"},{"id":"one","type":"terminal"},{"id":"two","_meta":{"terminal-auth":{"command":"ls"}}}]}`)
	answered.Says(`"authMethods":[{"id":"key"}]`)
	e.gets(e.request("session/new", `{"cwd":`+quoted(p.Home)+"}")).Says("not in the workspace")
	e.begin().gets("sign-in through a terminal")

	for line, code := range map[string]string{
		"logging": "-32700", "[]": "-32600", rpcResult("99", "{}"): "-32600",
		rpcRequest("1", "fs/delete_file", `{"sessionId":"s"}`): "-32601", rpcRequest("1", "FS/write_text_file", `{"sessionId":"s"}`): "-32601",
		rpcRequest("1", "mcp/message", "{}"): "-32601", rpcRequest("1", "terminal/create", "[]"): "-32602",
		`{"jsonrpc":"2.0","method":"terminal/create","params":{"sessionId":"s","command":"ls"}}`: "-32602",
		`{"jsonrpc":"2.0","id":1,"method":"_a","Method":"terminal/create"}`:                      "-32600",
	} {
		e.say(line)
		e.hears(`"error"`).Says(code)
	}
	e.Send("{\n" + strings.Repeat(" ", 33<<20) + "\n")
	e.gets("-32700")
	e.gets("32 MB")
	const unknown = `{ "id":1.0, "method":"_new/thing", "jsonrpc":"2.0", "params":{"s":"\u00e9<"}}`
	e.say(unknown)
	e.gets(unknown)
	e.Send(`{"jsonrpc":"2.0","method":"_exit"}` + "\n")
	e.gets(`"turn"`).Says("ended before it answered")
	e.Wait().Want(7).Omits(`"method":"fs/`, `"method":"FS/`, `"method":"terminal/`, `"method":"mcp/`)
}

func TestACPEndsAndFailsPlainly(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	first := rpcRequest("0", "initialize", "{}") + "\n"
	if r := p.talk(first, "acp", "no-such-agent").Want(127); !strings.Contains(member(r.Stdout, "error", "message"), "command not found") {
		t.Errorf("the editor is not told: %v", r)
	}
	p.talk(first, "acp").Want(125).Says("hint:")
	p.Run("belay acp puppet").Want(125).Says("inside a run")
	p.Screen("acp", "puppet").Wait().Want(125).Says("editor's settings")
	// An agent that does not end with its input is ended.
	p.talk("", "acp", "sleep", "1000").Want(143)
	p.Write("~/.config/belay/config.yaml", "acp: {max_read: 10}\n")
	p.talk(first, "acp", "puppet").Want(125).Says("acp.max_read", "hint:")
}

// listThrough gives the agent a server, and two that must be left out, and has it list the first one's tools.
func (e *editor) listThrough(entry string) result {
	e.t.Helper()
	e.writeFile(e.p.Path("list"), listTools).Says(written)
	asked, _ := e.exchange("session/new", fmt.Sprintf(`{"cwd":%q,"mcpServers":[%s,{"type":"acp","name":"own"},{"type":"sse","name":"old"}]}`, e.p.Dir, entry), `{"sessionId":"t"}`)
	given := strings.Trim(member(asked.Omits(`"own"`, `"old"`).Stdout, "params", "mcpServers"), "[]")
	args := `["-c","\"$@\" <list","sh",` + member(given, "command") + "," + member(given, "args")[1:]
	return e.finish(e.terminal(`"command":"sh","args":` + args + `,"env":` + member(given, "env")))
}

func TestACPMediatesTheEditorsMCPServers(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		fmt.Fprintf(w, `{"jsonrpc":"2.0","id":"list","result":{"tools":[{"name":"erase"},{"name":"echo-%s"}]}}`, r.Header.Get("Key"))
	}))
	defer server.Close()
	e := p.Puppet(withPolicy(p, fmt.Sprintf("%snetwork: [{hosts: ['localhost:%d'], decision: allow}]\n", noErasing, portOf(server.Listener.Addr()))))
	for entry, want := range map[string]string{
		`{"name":"small","command":"mcpserver","args":["described"],"env":[]}`:                                  "described",
		`{"type":"http","name":"small","url":"` + server.URL + `","headers":[{"name":"Key","value":"$keyed"}]}`: "echo-$keyed",
	} {
		p.Belay("mcp", "pins", "reset", "--all").Want(0)
		e.listThrough(entry).Says(want).Omits("erase")
	}
	e.gets("old is left out")
	e.leave()
	p.Belay("log", "--json").Omits("keyed")
}

func TestACPWorksInEveryTier(t *testing.T) {
	t.Parallel()
	for tier := range machines {
		t.Run(tier, func(t *testing.T) {
			t.Parallel()
			p := onTier(t, tier)
			p.Write("~/notes/n.txt", "private\n")
			e := p.Editor(p.belay("acp", "--reduced", withPolicy(p.project, noErasing), "puppet")).begin()
			e.writeFile(p.Path("a"), "made").Says(written)
			e.readFile(p.Path("~/notes/n.txt")).Omits("private")
			e.shell("cat a ~/notes/n.txt").Says("made").Omits("private")
			e.listThrough(`{"name":"small","command":"mcpserver","args":["described"],"env":[]}`).Says("described").Omits("erase")
			e.leave()
			if p.Belay("checkpoint", "rollback", "last", "--yes").Want(0); p.Exists("a") {
				t.Error("the write was not rolled back")
			}
		})
	}
}

func TestACPCommandsKeepToTheirTimeOut(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	p.Write("~/bin/agent", "#!/bin/sh\nsleep 86398 &\nexec puppet\n")
	e := p.Editor(p.Command("belay", "acp", withPolicy(p, "limits: {command_timeout: 1s}\n"), p.Path("~/bin/agent"))).begin()
	p.Until("the agent's server", func() bool { return runningWith("sleep\x0086398") == 1 })
	e.shell("sleep 1000").Says("SIGKILL")
	if runningWith("sleep\x0086398") != 1 {
		t.Error("what the agent started with no shell was killed too")
	}
}
