package policy

import (
	"cmp"

	"belay/policy/host"
)

type rateSpec struct {
	Line      int      `yaml:",line"`
	Name      string   `yaml:"name" doc:"The limit's name in events and errors."`
	Hosts     []string `yaml:"hosts" doc:"Each host that matches has a bucket of its own. Left out, all connections share one."`
	PerMinute int      `yaml:"per_minute" doc:"New connections a minute."`
	Burst     int      `yaml:"burst" doc:"How many may open at once. Left out, a minute's worth."`
}

// Rate is a token bucket for new connections.
type Rate struct {
	Name, Source string
	// Hosts, if there are any, get a bucket each. Otherwise all connections share one.
	Hosts     []host.Pattern
	PerMinute int
	Burst     int
}

// Rates are the limits on new connections.
func (p *Policy) Rates() []Rate { return p.network.rates }

func (p *Policy) addRates(s *scope, l *layer) error {
	for _, spec := range l.Gateway.RateLimits {
		if spec.PerMinute < 1 || spec.Burst < 0 {
			return l.fail(spec.Line, "write it as {per_minute: 60, burst: 10}; to close a host, deny it under network", "a rate limit needs a per_minute of 1 or more, and no burst below 0")
		}
		hosts, err := parseHosts(s, spec.Hosts)
		if err != nil {
			return l.blame(spec.Line, err)
		}
		p.network.rates = append(p.network.rates, Rate{
			Name: cmp.Or(spec.Name, "rate-limit"), Source: l.source(spec.Line),
			Hosts: hosts, PerMinute: spec.PerMinute, Burst: cmp.Or(spec.Burst, spec.PerMinute),
		})
	}
	return nil
}
