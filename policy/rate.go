package policy

import "belay/policy/host"

// Rules of belay's own that a network verdict may name.
const (
	// RuleHostPort closes the ports of the host's loopback that no rule opens.
	RuleHostPort = "host-port"
	// RulePrivateAddress closes the addresses that are not public.
	RulePrivateAddress = "private-address"
)

// Rate is a token bucket for new connections.
type Rate struct {
	Name, Source string
	// Hosts, if there are any, get a bucket each. Otherwise all connections share one.
	Hosts     []host.Pattern
	PerMinute int
	Burst     int
}
