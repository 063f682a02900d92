package policy

// Ring is a ceiling that a trust score puts on a policy, whatever its rules allow.
type Ring string

// The rings, widest first.
const (
	// RingTrusted takes nothing away.
	RingTrusted Ring = "trusted"
	// RingStandard asks about every dangerous command, and closes the host's sockets.
	RingStandard Ring = "standard"
	// RingRestricted allows no writes, child commands or network, but for the
	// agent's own state and model.
	RingRestricted Ring = "restricted"
)

// Ring is the ring that the policy's trust score picked, or "" if it has none.
func (p *Policy) Ring() Ring { return p.ring }

// ringOf goes by the lowest score, so that a file cannot raise the trust of one that it extends.
func ringOf(layers []*layer) Ring {
	score := 2.0
	for _, l := range layers {
		if l.Trust != nil {
			score = min(score, *l.Trust)
		}
	}
	switch {
	case score > 1:
		return ""
	case score >= 0.80:
		return RingTrusted
	case score >= 0.60:
		return RingStandard
	default:
		return RingRestricted
	}
}

var (
	restricted = Verdict{
		Decision: Deny, Rule: "trust", Fixed: true,
		Reason: "a trust score below 0.60 allows no writes, child commands or network",
	}
	belowTrusted = Verdict{
		Decision: Deny, Rule: "trust", Fixed: true,
		Reason: "a trust score below 0.80 opens none of the host's sockets",
	}
)
