package policy

import (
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
		if len(l.MCP) > 0 && !l.builtin {
			p.warn(l.source(l.MCP[0].Line), "mcp rules are not enforced: belay does not stand between an agent and its MCP servers")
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
func (p *Policy) judgeMCP(name string) Verdict {
	server, tool, _ := strings.Cut(name, "/")
	for _, rule := range p.mcp {
		if namedBy(rule.servers, server) && namedBy(rule.tools, tool) {
			return rule.verdict
		}
	}
	return noMatch
}
