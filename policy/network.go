package policy

import (
	"cmp"
	"fmt"
	"slices"

	"belay/policy/host"
)

// Rules of belay's own that a network verdict may name.
const (
	// RuleHostPort closes the ports of the host's loopback that no rule opens.
	RuleHostPort = "host-port"
	// RulePrivateAddress closes the addresses that are not public.
	RulePrivateAddress = "private-address"
)

type networkSpec struct {
	decidedSpec  `yaml:",inline"`
	Hosts        []string `yaml:"hosts" doc:"Names, wildcards, addresses and ranges, each with an optional port. localhost is the host's."`
	Listen       []string `yaml:"listen" doc:"Ports or ranges. A server inside that listens on one is published on the host's loopback."`
	AllowPrivate bool     `yaml:"allow_private" doc:"Let these hosts lead to loopback, private, link-local and metadata addresses."`
}

type gatewaySpec struct {
	AllowPrivate *bool      `yaml:"allow_private" doc:"Let every allowed host lead to loopback, private, link-local and metadata addresses."`
	RateLimits   []rateSpec `yaml:"rate_limits" doc:"Token buckets for new connections. Each one that fits applies."`
}

type networkRule struct {
	hosts        []host.Pattern
	listen       []host.Ports
	allowPrivate bool
	verdict      Verdict
}

type networkRules struct {
	rules        []networkRule
	allowPrivate *bool
	rates        []Rate
}

func (p *Policy) compileNetwork(s *scope) error {
	closed := false
	for _, l := range p.layers {
		p.network.allowPrivate = cmp.Or(p.network.allowPrivate, l.Gateway.AllowPrivate)
		if err := p.addRates(s, l); err != nil {
			return err
		}
		// An empty list closes the network, whatever the layers beneath would open.
		if l.Network != nil && len(l.Network) == 0 && !closed {
			closed = true
			everything, _ := host.Parse("*")
			p.network.rules = append(p.network.rules, networkRule{hosts: []host.Pattern{everything}, verdict: Verdict{
				Decision: Deny, Rule: "no-network", Source: l.source(l.lineOf("network")), Reason: "the policy's network list is empty",
			}})
		}
		for _, spec := range l.Network {
			rule, err := p.compileNetworkRule(s, l, spec)
			if err != nil {
				return err
			}
			if !closed {
				p.addNetworkRule(rule, l.builtin)
			}
		}
	}
	return nil
}

func (p *Policy) compileNetworkRule(s *scope, l *layer, spec networkSpec) (rule networkRule, err error) {
	if rule.verdict, err = l.verdict(spec.decidedSpec); err != nil {
		return rule, err
	}
	if spec.Hosts == nil && spec.Listen == nil {
		return rule, l.fail(spec.Line, `add hosts: ["example.com:443"] or listen: [3000]`, "the rule names no hosts and no ports")
	}
	if p.ring == RingRestricted && !l.agent && rule.verdict.Decision != Deny {
		rule.verdict = restricted
	}
	if rule.hosts, err = parseHosts(s, spec.Hosts); err != nil {
		return rule, l.blame(spec.Line, err)
	}
	for _, text := range spec.Listen {
		ports, err := host.ParsePorts(text)
		if err != nil {
			return rule, l.blame(spec.Line, err)
		}
		rule.listen = append(rule.listen, ports)
	}
	rule.allowPrivate = spec.AllowPrivate
	return rule, nil
}

func parseHosts(s *scope, texts []string) (patterns []host.Pattern, err error) {
	for _, text := range texts {
		if text, err = s.expand(text); err != nil {
			return nil, err
		}
		pattern, err := host.Parse(text)
		if err != nil {
			return nil, err
		}
		patterns = append(patterns, pattern)
	}
	return patterns, nil
}

func (p *Policy) addNetworkRule(rule networkRule, builtin bool) {
	shadows := func(earlier networkRule) bool {
		// A rule that opens closed addresses still counts after one that matched by name alone.
		opens := rule.allowPrivate || slices.ContainsFunc(rule.hosts, host.Pattern.NamesClosed)
		return len(rule.listen) == 0 && (!opens || earlier.verdict.Decision == Deny) && !slices.ContainsFunc(rule.hosts, func(later host.Pattern) bool {
			return !slices.ContainsFunc(earlier.hosts, func(each host.Pattern) bool { return each.Covers(later) })
		})
	}
	switch i := slices.IndexFunc(p.network.rules, shadows); {
	case builtin:
	case len(rule.hosts)+len(rule.listen) == 0:
		p.warn(rule.verdict.Source, "the rule can never match: its list is empty")
	case i >= 0 && p.ring != RingRestricted:
		p.warnOfOrder(rule.verdict, p.network.rules[i].verdict)
	}
	p.network.rules = append(p.network.rules, rule)
}

func (p *Policy) judgeNetwork(r Request) Verdict {
	if r.Op == OpListen {
		return p.judgeListen(r.Port)
	}
	name, err := host.Normalize(r.Host)
	if err != nil {
		return Verdict{Decision: Deny, Rule: "malformed-host", Fixed: true, Reason: err.Error()}
	}
	v := p.judgeTarget(host.Target{Name: name, Addr: r.Addr, Port: r.Port, Role: r.Role})
	switch throughProxy := r.Role == host.Models && !r.Bypass; {
	case v.Decision == Deny || throughProxy:
		return v
	case r.Bypass && (p.models.bypass == Deny || p.models.bypass.severity() >= v.Decision.severity() && (!r.Wary || !p.models.waryAsks)):
		return Verdict{Decision: p.models.bypass, Rule: "proxy-bypass", Source: p.models.sources["bypass"], Factor: v.Factor,
			Reason: "it goes round the model proxy, so it is neither scanned nor counted", Instead: "use the base URL in the environment"}
	case r.Wary && p.models.waryAsks:
		return Verdict{Decision: Ask, Rule: "after-injection", Source: p.models.sources["injection"], Factor: v.Factor,
			Reason: "a tool's result in this run read like a prompt injection"}
	default:
		return v
	}
}

func (p *Policy) judgeListen(port uint16) Verdict {
	for _, rule := range p.network.rules {
		if slices.ContainsFunc(rule.listen, func(ports host.Ports) bool { return ports.Contains(port) }) {
			return rule.verdict
		}
	}
	return noMatch
}

// judgeTarget takes the first rule that matches. If that reaches a closed address
// only by a name or a wide pattern, a rule that names the address must agree.
func (p *Policy) judgeTarget(t host.Target) Verdict {
	class := host.ClassOf(t.Address())
	var first *Verdict
	for i := range p.network.rules {
		rule := &p.network.rules[i]
		matches, opens := false, class == host.Public || rule.allowPrivate || valueOf(p.network.allowPrivate)
		for _, pattern := range rule.hosts {
			if pattern.Match(t) {
				matches, opens = true, opens || pattern.NamesClosed()
			}
		}
		switch {
		case !matches:
		case first == nil && (opens || rule.verdict.Decision == Deny):
			return rule.verdict
		case first == nil:
			first = &rule.verdict
		case opens:
			return stricter(*first, rule.verdict)
		}
	}
	switch {
	case host.IsLocal(t.Name):
		return Verdict{Decision: Deny, Rule: RuleHostPort, Reason: "that port is the host's, outside the sandbox",
			Instead: fmt.Sprintf("start the server inside, or have the user allow localhost:%d", t.Port)}
	case class != host.Public:
		return Verdict{Decision: Deny, Rule: RulePrivateAddress, Reason: fmt.Sprintf("%s is a %s address", t.Address(), class),
			Instead: "have the user name that address in a rule, or set allow_private"}
	default:
		return noMatch
	}
}
