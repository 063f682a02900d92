package e2e

import (
	"encoding/json"
	"fmt"
	"os/exec"
	"slices"
	"strings"
)

// editor plays an ACP client, and with the program puppet its agent too.
type editor struct {
	*process
	p *project
	// read counts the bytes of output that have been sorted into own and heard,
	// which are the lines that the editor and the agent have got and no check has taken.
	read       int
	own, heard []string
	lastID     int
}

func quoted(text string) string {
	out, _ := json.Marshal(text)
	return string(out)
}

func rpcRequest(id, method, params string) string {
	return fmt.Sprintf(`{"jsonrpc":"2.0","id":%s,"method":%q,"params":%s}`, id, method, params)
}

func rpcResult(id, result string) string {
	return fmt.Sprintf(`{"jsonrpc":"2.0","id":%s,"result":%s}`, id, result)
}

// member is the JSON at a path in a message.
func member(message string, path ...string) string {
	for _, name := range path {
		var members map[string]json.RawMessage
		_ = json.Unmarshal([]byte(message), &members)
		message = string(members[name])
	}
	return message
}

// Editor starts an editor's command, and has said nothing yet.
func (p *project) Editor(cmd *exec.Cmd) *editor { return &editor{process: p.Spawn(cmd), p: p} }

// Puppet starts belay acp with these flags, and is in the first turn of the session "s".
func (p *project) Puppet(flags ...string) *editor {
	p.t.Helper()
	return p.Editor(p.Command("belay", slices.Concat([]string{"acp"}, flags, []string{"--", "puppet"})...)).begin()
}

func (e *editor) begin() *editor {
	e.t.Helper()
	e.exchange("initialize", `{"protocolVersion":1}`, `{"protocolVersion":1}`)
	e.exchange("session/new", fmt.Sprintf(`{"cwd":%q,"mcpServers":[]}`, e.p.Dir), `{"sessionId":"s"}`)
	e.Send(rpcRequest(`"turn"`, "session/prompt", `{"sessionId":"s","prompt":[]}`) + "\n")
	e.hears("session/prompt")
	return e
}

func (e *editor) nextID() string {
	e.lastID++
	return fmt.Sprintf(`"n%d"`, e.lastID)
}

// request sends one of the editor's, and returns its ID.
func (e *editor) request(method, params string) string {
	e.t.Helper()
	id := e.nextID()
	e.Send(rpcRequest(id, method, params) + "\n")
	return id
}

// exchange returns a request as the agent gets it, and its result as the editor does.
func (e *editor) exchange(method, params, result string) (asked, answered result) {
	e.t.Helper()
	id := e.request(method, params)
	asked = e.hears(id)
	e.say(rpcResult(id, result))
	return asked, e.gets(id)
}

// say has the agent write a line.
func (e *editor) say(line string) {
	e.t.Helper()
	e.Send(`{"jsonrpc":"2.0","method":"_say","params":{"line":` + quoted(line) + "}}\n")
}

// start has the agent make a request with these members, and returns its ID.
func (e *editor) start(method, members string) string {
	e.t.Helper()
	id := e.nextID()
	e.say(rpcRequest(id, method, `{"sessionId":"s",`+members+"}"))
	return id
}

// call is start, and returns the answer.
func (e *editor) call(method, members string) result {
	e.t.Helper()
	return e.hears(e.start(method, members))
}

func (e *editor) readFile(path string) result {
	e.t.Helper()
	return e.call("fs/read_text_file", `"path":`+quoted(path))
}

func (e *editor) writeFile(path, content string) result {
	e.t.Helper()
	return e.call("fs/write_text_file", `"path":`+quoted(path)+`,"content":`+quoted(content))
}

// terminal starts a command, and returns the member that names its terminal.
func (e *editor) terminal(members string) string {
	e.t.Helper()
	return `"terminalId":` + member(e.call("terminal/create", members).Says("result").Stdout, "result", "terminalId")
}

// finish waits for a terminal, and returns its output and status.
func (e *editor) finish(terminal string) result {
	e.t.Helper()
	e.call("terminal/wait_for_exit", terminal).Says("exitCode")
	defer e.call("terminal/release", terminal)
	return e.call("terminal/output", terminal)
}

func (e *editor) shell(line string) result {
	e.t.Helper()
	return e.finish(e.terminal(`"command":` + quoted(line)))
}

// choose answers a request for permission.
func (e *editor) choose(request result, option string) {
	e.t.Helper()
	e.Send(rpcResult(member(request.Stdout, "id"), `{"outcome":{"outcome":"selected","optionId":"`+option+`"}}`) + "\n")
}

// gets takes the first line with all these parts that has come to the editor, and hears one that has come to the agent.
func (e *editor) gets(parts ...string) result  { e.t.Helper(); return e.take(&e.own, parts) }
func (e *editor) hears(parts ...string) result { e.t.Helper(); return e.take(&e.heard, parts) }

func (e *editor) take(lines *[]string, parts []string) result {
	e.t.Helper()
	at := -1
	eventually(func() bool {
		ended := closed(e.done)
		e.sort()
		at = slices.IndexFunc(*lines, func(line string) bool {
			return !slices.ContainsFunc(parts, func(part string) bool { return !strings.Contains(line, part) })
		})
		return at >= 0 || ended
	})
	if at < 0 {
		e.t.Fatalf("no message with %q came:\n%s", parts, e.Output())
	}
	line := (*lines)[at]
	*lines = slices.Delete(*lines, at, at+1)
	return result{t: e.t, args: parts, Stdout: line, Stderr: "\n"}
}

func (e *editor) sort() {
	for line := range strings.Lines(e.stdout.String()[e.read:]) {
		if !strings.HasSuffix(line, "\n") {
			return
		}
		e.read += len(line)
		var m struct {
			Method string
			Params struct{ Line string }
		}
		must(e.t, json.Unmarshal([]byte(line), &m))
		if m.Method == "_heard" {
			e.heard = append(e.heard, m.Params.Line)
		} else {
			e.own = append(e.own, strings.TrimSuffix(line, "\n"))
		}
	}
}

// leave ends the conversation, and returns what the editor got and no check took.
func (e *editor) leave() result {
	e.t.Helper()
	e.Wait().Want(0)
	e.sort()
	return result{t: e.t, Stdout: strings.Join(e.own, "\n")}
}
