package policy

import "belay/policy/glob"

type socketSpec struct {
	decidedSpec `yaml:",inline"`
	Paths       []string `yaml:"paths" doc:"Globs for the host's unix sockets."`
}

type socketRule struct {
	patterns []glob.Pattern
	verdict  Verdict
}

var closedSocket = Verdict{
	Decision: Deny, Rule: "host-sockets", Reason: "a program outside the sandbox would act for the agent",
	Instead: "ask the user to open it under sockets: in the policy",
}

func (p *Policy) compileSockets(s *scope) error {
	for _, l := range p.layers {
		for _, spec := range l.Sockets {
			v, err := l.verdict(spec.decidedSpec)
			if err != nil {
				return err
			}
			if len(spec.Paths) == 0 {
				return l.fail(spec.Line, "add paths: [/path/of/the.sock]", "the rule has no paths")
			}
			patterns, err := s.patterns(l, spec.Paths, false)
			if err != nil {
				return l.blame(spec.Line, err)
			}
			for _, pattern := range patterns {
				if e := s.disk.look(pattern.Root); len(e.links) > 0 && (v.Decision == Deny || !s.forgeable(e)) {
					patterns = append(patterns, pattern.At(e.real))
				}
				if first := p.judgeSocket(pattern.Sample("\x01", 3)); first.Source != "" && !l.builtin {
					p.warn(v.Source, "%s can never match: rule %q at %s comes first", &pattern, first.Rule, first.Source)
				}
			}
			p.sockets = append(p.sockets, socketRule{patterns, v})
		}
	}
	return nil
}

// judgeSocket is for the host's sockets. Those made inside the sandbox need no verdict.
func (p *Policy) judgeSocket(path string) Verdict {
	if p.Hidden(path) {
		return hidden
	}
	if p.ring == RingStandard || p.ring == RingRestricted {
		return belowTrusted
	}
	at := glob.NewPath(path, nil)
	for _, rule := range p.sockets {
		if matchesAny(rule.patterns, at) {
			return rule.verdict
		}
	}
	return closedSocket
}
