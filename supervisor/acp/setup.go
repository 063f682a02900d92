package acp

import (
	"cmp"
	"encoding/json"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"belay/internal/posix"
	"belay/policy"
	"belay/supervisor/event"
	"belay/supervisor/model/jsontree"
	"belay/supervisor/rpc"
)

// version is the one whose methods are known here.
const version = 1

// fitRequest holds a request of the editor's to that version, to the workspace, and to the rules for MCP.
func (r *relay) fitRequest(m rpc.Message) ([]byte, error) {
	if wanted := m.Params.Get("protocolVersion"); m.Method == methodInitialize && wanted.Int() > version {
		return m.With(wanted, rpc.Encode(version)), nil
	}
	if !slices.Contains([]string{"session/new", "session/load", "session/resume", "session/fork"}, m.Method) {
		return m.Raw, nil
	}
	if cwd := string(m.Params.Get("cwd").Text()); !filepath.IsAbs(cwd) || !posix.Within(policy.Resolve(cwd), r.Workspace) {
		return nil, rpc.Errorf(rpc.CodeParams, "%q is not in the workspace, %s; start belay acp in that folder, or name it with --workspace", cwd, r.Workspace)
	}
	listed := m.Params.Get("mcpServers")
	if len(listed.Items()) == 0 {
		return m.Raw, nil
	}
	servers := []json.RawMessage{}
	for _, entry := range listed.Items() {
		var s server
		if err := json.Unmarshal(entry.Raw, &s); err != nil {
			return nil, rpc.Errorf(rpc.CodeParams, "an entry of mcpServers cannot be read: %v", err)
		}
		if fitted := r.wrap(s, entry.Raw); fitted != nil {
			servers = append(servers, fitted)
		}
	}
	return m.With(listed, rpc.Encode(servers)), nil
}

type (
	// server is an MCP server that the editor gives to the agent.
	server struct {
		Type    string          `json:"type,omitempty"`
		Name    string          `json:"name"`
		Command string          `json:"command"`
		Args    []string        `json:"args"`
		Env     []pair          `json:"env"`
		URL     string          `json:"url,omitempty"`
		Headers []pair          `json:"headers,omitempty"`
		Meta    json.RawMessage `json:"_meta,omitempty"`
	}
	pair struct {
		Name  string `json:"name"`
		Value string `json:"value"`
	}
)

// wrap has the agent start a server through `belay mcp wrap`. It returns nil for one that is left out.
func (r *relay) wrap(s server, entry []byte) []byte {
	name := strings.ReplaceAll(s.Name, "/", "_")
	// Clients give a server few of their own variables.
	wrapped := server{
		Name: s.Name, Command: r.Binary, Args: []string{"mcp", "wrap", "--server", name},
		Env: append(s.Env, pair{"BELAY_RUN", r.Desk.Run}), Meta: s.Meta,
	}
	switch kind := cmp.Or(s.Type, "stdio"); {
	case kind != "acp" && r.Direct(name):
		return entry
	case kind == "stdio":
		wrapped.Args = slices.Concat(wrapped.Args, []string{"--", s.Command}, s.Args)
	case kind == "http":
		wrapped.Args = append(wrapped.Args, "--url", s.URL)
		for i, header := range s.Headers {
			// A command line is logged, and a header is often a key.
			variable := fmt.Sprint("BELAY_HEADER_", i)
			wrapped.Args = append(wrapped.Args, "--header", header.Name+": $"+variable)
			wrapped.Env = append(wrapped.Env, pair{variable, header.Value})
		}
	default:
		e := event.Event{Kind: event.KindPolicy, Op: "warn", Target: "the editor's MCP server " + name + " is left out", Reason: "belay cannot mediate " + kind}
		if kind != "acp" {
			e.Instead = "direct: true under mcp_servers lets the agent reach it unmediated"
		}
		r.Emit(e)
		return nil
	}
	return rpc.Encode(wrapped)
}

// fitResponse checks the agent's version, and takes out the ways of signing in
// by which the editor would run a command of the agent's choosing, outside.
func (r *relay) fitResponse(m rpc.Message, asked request) ([]byte, error) {
	if asked.method == methodInitialize && m.Result != nil && m.Result.Get("protocolVersion").Int() != version {
		return nil, fmt.Errorf("the agent does not speak version %d of ACP, the only one that belay can answer for", version)
	}
	holder := cmp.Or(m.Result, m.Root.Get("error").Get("data"))
	if err := cmp.Or(rpc.Exact(holder, "authMethods", "protocolVersion"), rpc.Exact(m.Root.Get("error"), "data")); err != nil {
		return nil, err
	}
	methods := holder.Get("authMethods")
	if !slices.ContainsFunc(methods.Items(), runsOutside) {
		return m.Raw, nil
	}
	kept := []json.RawMessage{}
	for _, method := range methods.Items() {
		if !runsOutside(method) {
			kept = append(kept, method.Raw)
		}
	}
	r.Emit(event.Event{
		Kind: event.KindRun, Op: "sign-in", Target: "the agent's sign-in through a terminal is not offered", Reason: "the editor would run it outside the sandbox",
		Instead: "sign in by running the agent in a terminal",
	})
	return m.With(methods, rpc.Encode(kept)), nil
}

func runsOutside(method *jsontree.Node) bool {
	kind, meta := method.Get("type"), method.Get("_meta")
	return kind != nil && !kind.Is("agent", "env_var") || meta.Get("terminal-auth") != nil ||
		rpc.Exact(method, "type", "_meta") != nil || rpc.Exact(meta, "terminal-auth") != nil
}
