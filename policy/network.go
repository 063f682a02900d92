package policy

import "belay/policy/host"

type networkSpec struct {
	decidedSpec `yaml:",inline"`
	Hosts       []string `yaml:"hosts" doc:"Names, wildcards, addresses and ranges, each with an optional port."`
}

type networkRule struct {
	hosts   []host.Pattern
	verdict Verdict
}

type networkRules []networkRule

func (p *Policy) compileNetwork(s *scope) error {
	for _, l := range p.layers {
		for _, spec := range l.Network {
			v, err := l.verdict(spec.decidedSpec)
			if err != nil {
				return err
			}
			if p.ring == RingRestricted && !l.agent && v.Decision != Deny {
				v = restricted
			}
			rule := networkRule{verdict: v}
			for _, text := range spec.Hosts {
				if text, err = s.expand(text); err != nil {
					return l.blame(spec.Line, err)
				}
				pattern, err := host.Parse(text)
				if err != nil {
					return l.blame(spec.Line, err)
				}
				rule.hosts = append(rule.hosts, pattern)
			}
			p.network = append(p.network, rule)
		}
	}
	return nil
}

func (p *Policy) judgeNetwork(r Request) Verdict {
	name, err := host.Normalize(r.Host)
	if err != nil {
		return Verdict{Decision: Deny, Rule: "malformed-host", Fixed: true, Reason: err.Error()}
	}
	target := host.Target{Name: name, Addr: r.Addr, Port: r.Port}
	for _, rule := range p.network {
		for _, pattern := range rule.hosts {
			if pattern.Match(target) {
				return rule.verdict
			}
		}
	}
	return noMatch
}
