package policy

// Decision is what a rule says of a request.
type Decision string

// The decisions, mildest first.
const (
	Allow Decision = "allow"
	Audit Decision = "audit"
	Ask   Decision = "ask"
	Deny  Decision = "deny"
)

// Factor is the proof that an approval needs.
type Factor string

// The factors, weakest first.
const (
	FactorConfirm  Factor = "confirm"
	FactorMath     Factor = "math"
	FactorTOTP     Factor = "totp"
	FactorWebAuthn Factor = "webauthn"
)

// Strength orders the factors; an unknown one has none.
func (f Factor) Strength() int {
	switch f {
	case FactorConfirm:
		return 1
	case FactorMath:
		return 2
	case FactorTOTP:
		return 3
	case FactorWebAuthn:
		return 4
	default:
		return 0
	}
}

// Verdict is a decision with its grounds.
type Verdict struct {
	Decision Decision
	// Rule names the rule that decided, and Source is its file and line.
	Rule   string
	Source string
	// Category is set for a command of a dangerous kind, also when it is allowed.
	Category string
	// Reason says why the act is risky, and Instead what to do in its place.
	Reason  string
	Instead string
	// Detail is what was found for this request: "214 files, 3 with uncommitted changes".
	Detail string
	// Factor is the least proof that approves an Ask or overrides a Deny.
	Factor Factor
	// Quiet marks an expected probe: it is logged, and kept out of the default feed.
	Quiet bool
	// Fixed marks a denial that no grant can lift.
	Fixed bool
	// Defer marks a verdict on a shell's text. The shell itself must start;
	// the verdict falls on the first exec beneath it.
	Defer bool
	// Act identifies the innermost command judged, so that an approval given to
	// `timeout 5 rm -r x` also covers the `rm -r x` that it goes on to run.
	Act string
	// Weighed marks a command whose deletions have been weighed as a whole: they
	// do not count again, file by file, towards a mass deletion.
	Weighed bool
	// Redirect is the signal to send in place of the one asked for.
	Redirect string
	// Referral is set while modules have yet to judge. Decide runs them.
	Referral *Referral
}

// Permits reports whether the act may go ahead.
func (v Verdict) Permits() bool { return v.Decision == Allow || v.Decision == Audit }
