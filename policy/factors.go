package policy

// needs notes that the rule at source names a factor, if that is one to enrol.
func (l *layer) needs(factor Factor, source string) {
	if factor.Strength() >= FactorTOTP.Strength() {
		l.demands = append(l.demands, Demand{factor, source})
	}
}

// Demand is a rule's call for a factor that has to be enrolled.
type Demand struct {
	Factor Factor
	// Source is the rule's file and line.
	Source string
}

// Demands lists the rules that name totp or webauthn.
func (p *Policy) Demands() (all []Demand) {
	for _, l := range p.layers {
		all = append(all, l.demands...)
	}
	return all
}
