package supervisor

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"belay/internal/posix"
	"belay/policy"
	"belay/settings"
	"belay/supervisor/event"
	"belay/supervisor/gate"
	"belay/supervisor/inner"
	"belay/supervisor/mcp"
	"belay/supervisor/mcp/declared"
	"belay/supervisor/mcp/pins"
	"belay/supervisor/rpc"
)

// maxAgentSettings bounds a file in which servers are looked for. Claude Code's holds its history too.
const maxAgentSettings = 256 << 20

// tools is the run's side of MCP.
type tools struct {
	guard  *mcp.Guard
	launch declared.Launch
	// remotes are the proxies for the agent's HTTP servers, by path.
	remotes map[string]*mcp.Proxy
	// wrappers holds each wrapper's first connection, by pid, until its second comes.
	wrappers sync.Map

	mu sync.Mutex
	// servers are all that the agent's settings have named: it may not have read them again.
	servers []declared.Server
	stamp   string
}

func (r *Run) openTools() error {
	r.tools.guard = mcp.New(mcp.Config{
		Judge: r.judge, Decide: r.Decide, Emit: r.Emit, Pins: pins.In(r.place.State),
		Refuse: func(ctx context.Context, request policy.Request, v policy.Verdict) { r.settle(ctx, request, v) },
		Rules: func(server string) (policy.MCPServer, policy.DLP) {
			rules := r.root().policy.Load()
			return rules.MCPServer(server), rules.DLP()
		},
		Wary: func() { r.root().models.wary.Store(true) },
	})
	return nil
}

// readAsAgent reads settings that the policy opens to the agent. The rest is no server's, and must not be copied in.
func (r *Run) readAsAgent(path string) []byte {
	path = settings.RealPath(r.fromStart(path))
	if !posix.Within(path, "/proc") && r.judge(policy.Request{Kind: policy.KindFile, Op: policy.OpRead, Path: path}).Permits() {
		return readUpTo(path, maxAgentSettings)
	}
	return nil
}

func (r *Run) fromStart(path string) string {
	if filepath.IsAbs(path) {
		return path
	}
	return filepath.Join(r.startDir(), path)
}

// declaredServers reads the agent's settings again if they have changed.
func (r *Run) declaredServers() []declared.Server {
	t := &r.tools
	t.mu.Lock()
	defer t.mu.Unlock()
	var stamp []byte
	for i, source := range t.launch.Sources() {
		if info, err := os.Stat(r.fromStart(source)); err == nil {
			stamp = fmt.Append(stamp, i, info.Size(), info.ModTime().UnixNano(), ";")
		}
	}
	// A reload may open a file that was closed.
	if stamp = fmt.Appendf(stamp, "%p", r.policy.Load()); string(stamp) != t.stamp {
		now := t.launch.Servers()
		gone := slices.DeleteFunc(slices.Clone(t.servers), func(old declared.Server) bool {
			return slices.ContainsFunc(now, func(s declared.Server) bool { return s.Name == old.Name && slices.Equal(s.Argv, old.Argv) })
		})
		t.servers, t.stamp = slices.Concat(gone, now), string(stamp)
	}
	return t.servers
}

// nameInRules is a server's name without the slash that comes before a tool's.
func nameInRules(s declared.Server) string { return strings.ReplaceAll(s.Name, "/", "_") }

// mediate puts the guard on the standard streams of an exec by which the agent
// starts one of its servers. It reports whether the exec may go on.
func (r *Run) mediate(ctx context.Context, e gate.Exec) bool {
	byAgent, first := false, e.Commands[0]
	r.procs.with(e.PID, func(p *process) { byAgent = p.job == nil })
	if r.info.Agent == "" || !byAgent || !e.Piped() || filepath.Base(first.Called) == "belay" {
		return true
	}
	server, found := r.tools.launch.Match(r.declaredServers(), first.Argv, e.Environ)
	name := nameInRules(server)
	if !found || r.policy.Load().MCPServer(name).Direct {
		return true
	}
	var client, program gate.Ends
	session, err := r.tools.guard.Open(name, e.PID)
	if err == nil {
		client, program, err = e.Interpose()
	}
	if err != nil {
		cause, _, _ := strings.Cut(err.Error(), "\n")
		r.settle(ctx, policy.Request{Kind: policy.KindMCP, Op: policy.OpOpen, PID: e.PID, Name: name}, policy.Verdict{
			Decision: policy.Deny, Fixed: true, Rule: "mcp-unmediated", Reason: cause,
			Instead: "start it through `belay mcp wrap`, or give it direct: true under mcp_servers",
		})
		return false
	}
	r.Emit(event.Event{Kind: policy.KindMCP, Op: policy.OpOpen, PID: e.PID, Target: name, Decision: policy.Allow, Quiet: true})
	go func() {
		end := func() { client.Close(); program.Close() }
		defer end()
		defer context.AfterFunc(r.ctx, end)()
		session.Relay(r.ctx, rpc.NewStream(client.From, client.To), rpc.NewStream(program.From, program.To))
	}()
	return true
}

// wrapperSide is the connection that leads to a wrapper's server.
type wrapperSide struct {
	call *inner.Call
	done chan struct{}
}

// serveWrapper mediates for a `belay mcp wrap` inside the run.
func (r *Run) serveWrapper(ctx context.Context, c *inner.Call) error {
	var side mcp.Side
	if err := json.Unmarshal(c.Args, &side); err != nil {
		return err
	}
	session, err := r.tools.guard.Open(side.Server, c.PID)
	if err != nil {
		return err
	}
	r.learn(c.PID)
	if !side.IsClient {
		first := wrapperSide{c, make(chan struct{})}
		r.tools.wrappers.Store(c.PID, first)
		if err := c.Accept(); err != nil {
			return err
		}
		select {
		case <-first.done:
		case <-ctx.Done():
		}
		return nil
	}
	held, _ := r.tools.wrappers.LoadAndDelete(c.PID)
	first, ok := held.(wrapperSide)
	if !ok {
		return errors.New("the server's side must connect first")
	}
	defer close(first.done)
	if err := c.Accept(); err != nil {
		return err
	}
	session.Relay(ctx, rpc.NewStream(c.UnixConn, c.UnixConn), rpc.NewStream(first.call.UnixConn, first.call.UnixConn))
	return nil
}
