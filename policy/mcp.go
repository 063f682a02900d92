package policy

import (
	"cmp"
	"slices"
	"strings"
)

type mcpSpec struct {
	decidedSpec `yaml:",inline"`
	Server      []string `yaml:"server" doc:"Servers by name. * stands for any text."`
	Tools       []string `yaml:"tools" doc:"Tools by name. Left out: all."`
}

type mcpRule struct {
	servers, tools []string
	verdict        Verdict
}

func (p *Policy) compileMCP(*scope) error {
	for _, l := range p.layers {
		for _, spec := range l.MCP {
			v, err := l.verdict(spec.decidedSpec)
			if err != nil {
				return err
			}
			if len(spec.Server) == 0 {
				return l.fail(spec.Line, `add server: NAME, or server: "*" for all`, "the rule has no server")
			}
			rule := mcpRule{spec.Server, spec.Tools, v}
			if rule.tools == nil {
				rule.tools = []string{"*"}
			}
			if at := slices.IndexFunc(p.mcp, rule.shadowedBy); at >= 0 && !l.builtin {
				p.warnOfOrder(v, p.mcp[at].verdict)
			}
			p.mcp = append(p.mcp, rule)
		}
		if err := l.checkMCPServers(); err != nil {
			return err
		}
	}
	return nil
}

func (r mcpRule) shadowedBy(earlier mcpRule) bool {
	covers := func(patterns, names []string) bool {
		return !slices.ContainsFunc(names, func(name string) bool { return !namedBy(patterns, name) })
	}
	return covers(earlier.servers, r.servers) && covers(earlier.tools, r.tools)
}

// judgeMCP takes a name of the form server/tool.
func (p *Policy) judgeMCP(r Request) Verdict {
	server, tool, _ := strings.Cut(r.Name, "/")
	for _, rule := range p.mcp {
		if namedBy(rule.servers, server) && namedBy(rule.tools, tool) {
			v := rule.verdict
			if v.Decision == Ask || v.Decision == Audit {
				v.Detail = r.Arguments
			}
			return v
		}
	}
	return noMatch
}

// AllowsEveryTool reports whether no call to a server could be denied, asked about or audited.
func (p *Policy) AllowsEveryTool(server string) bool {
	for _, rule := range p.mcp {
		switch {
		case !namedBy(rule.servers, server):
		case rule.verdict.Decision != Allow:
			return false
		case slices.Contains(rule.tools, "*"):
			return true
		}
	}
	return false
}

// Pinning is what happens when a tool's definition differs from the one first seen.
type Pinning string

// The ways of pinning.
const (
	PinBlock Pinning = "block"
	PinAlert Pinning = "alert"
	PinAllow Pinning = "allow"
	PinOff   Pinning = "off"
)

// MCPServer holds the settings for one server. A zero number means no limit.
type MCPServer struct {
	Pinning          Pinning
	PerMinute, Burst int
	MaxResult        Bytes
	// Direct leaves a server in the agent's own settings unmediated.
	Direct bool
}

type mcpServerSpec struct {
	Line      int      `yaml:",line"`
	Server    []string `yaml:"server" doc:"Servers by name. * stands for any text."`
	Pinning   Pinning  `yaml:"pinning" enum:"block,alert,allow,off" doc:"What happens when a tool's definition changes. Left out, block."`
	PerMinute *uint32  `yaml:"per_minute" doc:"Calls a minute. Left out, 120; 0 is no limit."`
	Burst     *uint32  `yaml:"burst" doc:"How many calls may come at once. Left out, 20, or per_minute if that is less."`
	MaxResult *Bytes   `yaml:"max_result" doc:"Cut a larger result, and let the agent read on: 64KB. Left out or 0, none is cut."`
	Direct    *bool    `yaml:"direct" doc:"Leave the server unmediated where the agent's own settings name it."`
}

func (l *layer) checkMCPServers() error {
	for _, spec := range l.MCPServers {
		switch size := valueOf(spec.MaxResult); {
		case len(spec.Server) == 0:
			return l.fail(spec.Line, `add server: NAME, or server: "*" for all`, "the settings have no server")
		case spec.Burst != nil && *spec.Burst == 0:
			return l.fail(spec.Line, "write 1 or more; to close a server, deny it under mcp", "burst cannot be 0")
		case size != 0 && size < 256:
			return l.fail(spec.Line, "give it a unit, as in 64KB", "max_result is %s, and must be 256B or more", size)
		}
	}
	return nil
}

// MCPServer takes each setting from the first entry for that server which has it.
func (p *Policy) MCPServer(name string) MCPServer {
	var s mcpServerSpec
	for _, l := range p.layers {
		for _, spec := range l.MCPServers {
			if namedBy(spec.Server, name) {
				s.Pinning, s.Direct = cmp.Or(s.Pinning, spec.Pinning), cmp.Or(s.Direct, spec.Direct)
				s.PerMinute, s.Burst, s.MaxResult = cmp.Or(s.PerMinute, spec.PerMinute), cmp.Or(s.Burst, spec.Burst), cmp.Or(s.MaxResult, spec.MaxResult)
			}
		}
	}
	perMinute := int(*cmp.Or(s.PerMinute, new(uint32(120))))
	return MCPServer{
		Pinning: cmp.Or(s.Pinning, PinBlock), PerMinute: perMinute, Burst: cmp.Or(int(valueOf(s.Burst)), min(20, perMinute)),
		MaxResult: valueOf(s.MaxResult), Direct: valueOf(s.Direct),
	}
}
