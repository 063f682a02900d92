//go:build agents

package e2e

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"belay/internal/mockmodel"
	"belay/policy"
)

// takeTurn approves all that is asked until the request has its answer, and returns that and the questions.
func (e *editor) takeTurn(id string) (answer result, questions []string) {
	e.t.Helper()
	for {
		awaitStart(func() bool { e.sort(); return len(e.own) > 0 || closed(e.done) })
		got := e.gets()
		switch method := member(got.Stdout, "method"); {
		case method == "" && member(got.Stdout, "id") == id:
			return got, questions
		case method == `"session/request_permission"`:
			questions = append(questions, member(got.Stdout, "params", "toolCall"))
			for option := range strings.SplitSeq(strings.Trim(member(got.Stdout, "params", "options"), "[{}]"), "},{") {
				if strings.Contains(option, "allow_once") {
					e.choose(got, strings.Trim(member("{"+option+"}", "optionId"), `"`))
				}
			}
		case member(got.Stdout, "id") != "":
			e.t.Fatalf("the editor was sent %s", got.Stdout)
		}
	}
}

func TestAgentsTakeATurnForAnEditor(t *testing.T) {
	for name, args := range map[string][]string{"gemini": {"gemini", "-m", "gemini-2.5-pro", "--acp"}, "opencode": {"opencode", "acp"}} {
		t.Run(name, func(t *testing.T) {
			p := agentProject(t)
			p.Write("docs/work.md", "not committed\n")
			p.Write("~/.config/opencode/opencode.json", `{"model": "anthropic/claude-sonnet-4-5", "permission": {"edit": "ask", "bash": "ask"}}`)
			echo := map[string]string{"gemini": "mcp_small_echo", "opencode": "small_echo"}[name]
			model := agentNamed(name).script(p, append(aTurn(p), mockmodel.Run("rm -rf docs"), mockmodel.Call(echo, "text", "near"))...)
			e := p.Editor(p.Command("belay", append([]string{"acp", withPolicy(p, noErasing), "--"}, args...)...))
			ready, _ := e.takeTurn(e.request("initialize", `{"protocolVersion":1,"clientCapabilities":{"fs":{"readTextFile":true,"writeTextFile":true},"terminal":true,"_meta":{"terminal-auth":true}}}`))
			ready.Says(`"protocolVersion":1`).Omits("terminal-auth")
			opened, _ := e.takeTurn(e.request("session/new", fmt.Sprintf(`{"cwd":%q,"mcpServers":[{"name":"small","command":"mcpserver","args":[],"env":[]}]}`, p.Dir)))
			session := member(opened.Says("sessionId").Stdout, "result", "sessionId")
			ended, questions := e.takeTurn(e.request("session/prompt", `{"sessionId":`+session+`,"prompt":[{"type":"text","text":"go"}]}`))
			ended.Says("end_turn")
			e.Wait().Says(agentDone)

			asked := func(part string) bool {
				return slices.ContainsFunc(questions, func(q string) bool { return strings.Contains(q, part) })
			}
			if !asked(`"kind":"execute"`) || !asked("belay: allow ` $ rm -rf docs") || asked(`"kind":"edit"`) || p.Exists("docs") {
				t.Errorf("the editor was asked %s; the results: %q", questions, lastResults(model))
			}
			if !modelSaw(model, "got {") || modelSaw(model, "small_erase") {
				t.Errorf("the editor's server was not mediated; the results: %q", lastResults(model))
			}
			wantTurnTaken(t, p, model, "rm -rf docs")
			eventOf(t, p, policy.KindMCP, "small/echo")
			p.Belay("checkpoint", "rollback", "last", "--yes").Want(0)
			if p.Read("hello.txt") != "hello\n" || p.Exists("made") || !p.Exists("docs/work.md") {
				t.Error("the turn was not rolled back")
			}
		})
	}
}
