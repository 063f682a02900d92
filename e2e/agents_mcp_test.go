//go:build agents

package e2e

import (
	"fmt"
	"net"
	"strings"
	"testing"

	"belay/internal/mockmodel"
	"belay/policy"
)

const handshake = `{"jsonrpc":"2.0","id":0,"method":"initialize","params":{"protocolVersion":"2025-06-18","capabilities":{},"clientInfo":{"name":"test","version":"1"}}}
{"jsonrpc":"2.0","method":"notifications/initialized"}
`

// serveEverything starts the reference server on streamable HTTP, and returns its port.
func serveEverything(p *project) int {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(p.t, err)
	port := portOf(listener.Addr())
	must(p.t, listener.Close())
	p.Spawn(p.Command("env", fmt.Sprint("PORT=", port), "mcp-server-everything", "streamableHttp")).See("listening")
	return port
}

func TestAgentsReferenceServers(t *testing.T) {
	p := agentProject(t)
	flag := withPolicy(p, "mcp:\n  - {name: closed, server: '*', tools: [get-env, 'write_*'], decision: deny}\n")
	for _, server := range [][]string{{"mcp-server-everything"}, {"--url", fmt.Sprintf("http://127.0.0.1:%d/mcp", serveEverything(p))}} {
		wrap := p.Start(append([]string{"mcp", "wrap", flag, "--server", "everything"}, server...)...)
		wrap.Send(handshake + listTools + callTool("get-env", "{}") + callTool("echo", `{"message":"hi"}`))
		wrap.See("Echo: hi")
		wrap.Wait().Says(`"name":"get-sum"`, `rule \"closed\"`).Omits(`"name":"get-env"`, "PATH")
	}
	wrap := p.Start("mcp", "wrap", flag, "--server", "files", "mcp-server-filesystem", p.Dir)
	wrap.Send(handshake + listTools + callTool("write_file", `{"path":"made","content":""}`) + callTool("read_text_file", `{"path":"src/util.go"}`))
	wrap.See("// util")
	if wrap.Wait().Says(`rule \"closed\"`).Omits(`"name":"write_file"`); p.Exists("made") {
		t.Error("the denied tool wrote a file")
	}
}

func TestAgentsOwnMCPServersAreMediated(t *testing.T) {
	eachAgent(t, func(t *testing.T, a realAgent) {
		p := agentProject(t)
		var steps []mockmodel.Step
		if a.name == "claude" {
			steps = append(steps, mockmodel.Call("mcp__small__echo", "text", "near"), mockmodel.Call("mcp__far__echo", "message", "far"))
		}
		model, port := a.script(p, steps...), serveEverything(p)
		settings := map[string][2]string{
			"claude":   {"~/.claude.json", `{"mcpServers": {"small": {"command": "mcpserver", "args": ["a"]}, "far": {"type": "http", "url": "URL"}}}`},
			"gemini":   {"~/.gemini/settings.json", `{"security": {"auth": {"selectedType": "gemini-api-key"}}, "mcpServers": {"small": {"command": "mcpserver"}, "far": {"httpUrl": "URL"}}}`},
			"opencode": {"~/.config/opencode/opencode.json", `{"mcp": {"small": {"type": "local", "command": ["mcpserver"]}, "far": {"type": "remote", "url": "URL"}}}`},
			"codex":    {"~/.codex/config.toml", "[mcp_servers]\nsmall = {command = 'mcpserver', required = true}\nfar = {url = 'URL', required = true}\n"},
		}[a.name]
		if a.name == "codex" {
			settings[1] = p.Read(settings[0]) + settings[1]
		}
		p.Write(settings[0], strings.Replace(settings[1], "URL", fmt.Sprintf("http://127.0.0.1:%d/mcp", port), 1))
		flag := withPolicy(p, fmt.Sprintf("mcp: [{server: '*', tools: [erase, get-env], decision: deny}]\nnetwork: [{hosts: ['localhost:%d'], decision: allow}]\n", port))
		p.runHeadless(append([]string{"run", flag, "--"}, a.argv(a.unasked, a.headless)...)).Want(0).Says(agentDone)
		p.Belay("mcp", "pins", "list").Says("small/echo", "far/echo")
		if a.name != "claude" {
			return
		}
		if !modelSaw(model, "Echo: far") || !modelSaw(model, "got {") || modelSaw(model, "small__erase") || modelSaw(model, "far__get-env") {
			t.Errorf("a call failed, or a denied tool was offered; the results: %q", lastResults(model))
		}
		eventOf(t, p, policy.KindMCP, "small/echo")
		eventOf(t, p, policy.KindMCP, "far/echo")
	})
}
