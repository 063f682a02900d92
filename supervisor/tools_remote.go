package supervisor

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"time"

	"belay/policy"
	"belay/policy/host"
	"belay/settings"
	"belay/supervisor/event"
	"belay/supervisor/mcp"
	"belay/supervisor/mcp/declared"
	"belay/supervisor/sandbox"
)

const (
	// toolsPort is where the agent finds its HTTP servers. No process inside can listen on so low a port.
	toolsPort     = 843
	toolsSettings = "/run/belay/mcp.json"
)

// routeRemotes finds the agent's settings, and points it at a proxy for each HTTP server in them.
func (r *Run) routeRemotes(spec *sandbox.Spec) error {
	t := &r.tools
	t.launch = declared.Launch{
		Agent: r.info.Agent, Home: r.place.Home, Dirs: []string{r.info.Workspace, spec.Dir},
		Args: spec.Argv[1:], Env: slices.Clone(spec.Env), Read: r.readAsAgent,
	}
	t.remotes = map[string]*mcp.Proxy{}
	var routed []declared.Server
	for _, s := range declared.Remotes(r.declaredServers()) {
		name := nameInRules(s)
		if r.policy.Load().MCPServer(name).Direct {
			continue
		}
		proxy, err := r.proxyFor(s)
		if err != nil {
			if err := r.leaveUnmediated(s, err); err != nil {
				return err
			}
			continue
		}
		t.remotes["/"+name], s.URL = proxy, fmt.Sprintf("http://127.0.0.1:%d/%s", toolsPort, url.PathEscape(name))
		routed = append(routed, s)
	}
	if routed == nil {
		return nil
	}
	override := t.launch.Redirect(routed, toolsSettings)
	spec.Argv = append(spec.Argv[:1:1], override.Args...)
	for name, value := range override.Variables {
		spec.Env = setEnv(spec.Env, name, value)
	}
	path := override.Path
	if path != "" && path != toolsSettings {
		r.notice(event.KindRun, "mcp", path+" is read-only in this run, which points its HTTP servers at belay")
		path = settings.RealPath(path)
	}
	if path != "" {
		spec.Files[path] = sandbox.File{Mode: 0o400, Content: override.File}
	}
	return nil
}

// leaveUnmediated refuses a server that could be reached round a rule about its tools, and warns of any other.
func (r *Run) leaveUnmediated(s declared.Server, why error) error {
	name, reachable := nameInRules(s), true
	if address, err := url.Parse(r.tools.launch.Expand(s.URL)); err == nil && address.Host != "" {
		port := cmp.Or(address.Port(), map[string]string{"http": "80", "ws": "80"}[address.Scheme], "443")
		request, err := r.remoteRequest(0, net.JoinHostPort(address.Hostname(), port))
		reachable = err != nil || r.judge(request).Decision != policy.Deny
	}
	if reachable && !r.policy.Load().AllowsEveryTool(name) {
		return fmt.Errorf("the mcp rules cannot be held for the agent's server %s: %w\nhint: deny its host, start it through `belay mcp wrap`, or give it direct: true under mcp_servers", name, why)
	}
	r.Emit(event.Event{
		Kind: event.KindPolicy, Op: "warn", Target: "the MCP server " + name + " is not mediated", Reason: why.Error(),
		Instead: "only the network's rules apply to it; direct: true under mcp_servers accepts that",
	})
	return nil
}

func (r *Run) proxyFor(s declared.Server) (*mcp.Proxy, error) {
	if err := r.tools.launch.CanRedirect(s); err != nil {
		return nil, err
	}
	address, err := mcp.ParseURL(r.tools.launch.Expand(s.URL))
	switch {
	case r.tier.Shared:
		return nil, errors.New("without namespaces the agent cannot be pointed elsewhere")
	case err != nil:
		return nil, errors.New("its address is no URL")
	}
	transport := &http.Transport{DialContext: r.dialRemote, ForceAttemptHTTP2: true, IdleConnTimeout: time.Minute}
	return r.tools.guard.Proxy(nameInRules(s), mcp.Remote{URL: address, Transport: transport})
}

// dialRemote goes through the gateway, so that a server's host needs a network rule like any other.
func (r *Run) dialRemote(ctx context.Context, _, address string) (net.Conn, error) {
	request, err := r.remoteRequest(mcp.Caller(ctx), address)
	if err != nil {
		return nil, err
	}
	return r.gateway.Dial(ctx, request)
}

func (r *Run) remoteRequest(pid int, address string) (policy.Request, error) {
	name, digits, _ := net.SplitHostPort(address)
	name, errName := host.Normalize(name)
	port, errPort := strconv.ParseUint(digits, 10, 16)
	if err := cmp.Or(errName, errPort); err != nil {
		return policy.Request{}, err
	}
	if host.IsLocal(name) {
		name = host.Local
	}
	request := policy.Request{Kind: policy.KindNetwork, Op: policy.OpConnect, PID: pid, Host: name, Port: uint16(port)}
	r.describe(&request)
	return request, nil
}

// service returns what serves a destination in the supervisor, if anything does.
func (r *Run) service(name string, port uint16) func(*net.TCPConn, int) {
	if name != host.Local || port != toolsPort || len(r.tools.remotes) == 0 {
		return r.models.proxy.Service(name, port)
	}
	return func(conn *net.TCPConn, pid int) {
		server := httpServer(http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
			if proxy := r.tools.remotes[request.URL.Path]; proxy != nil {
				proxy.ServeHTTP(w, request)
			} else {
				http.NotFound(w, request)
			}
		}))
		server.BaseContext = func(net.Listener) context.Context { return mcp.WithCaller(r.ctx, pid) }
		_ = server.Serve(&oneConn{conn}) // it goes on with the connection
	}
}

func httpServer(handler http.Handler) *http.Server {
	return &http.Server{Handler: handler, ReadHeaderTimeout: time.Minute, ErrorLog: log.New(io.Discard, "", 0)}
}

// oneConn is a listener for a connection that has been accepted already.
type oneConn struct{ conn net.Conn }

func (l *oneConn) Accept() (conn net.Conn, err error) {
	if conn, l.conn = l.conn, nil; conn == nil {
		err = net.ErrClosed
	}
	return conn, err
}

func (*oneConn) Close() error   { return nil }
func (*oneConn) Addr() net.Addr { return &net.TCPAddr{Port: toolsPort} }
