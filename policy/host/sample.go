package host

import "strings"

// Sample is a target that the pattern matches, with fill for each *.
func (p Pattern) Sample(fill string) Target {
	t := Target{Name: strings.ReplaceAll(strings.Join(p.labels, "."), "*", fill), Port: p.ports.Low, Role: p.role}
	if p.ports.Contains(443) {
		t.Port = 443
	}
	if p.prefix.IsValid() {
		t.Name = p.prefix.Addr().String()
	} else if p.role != "" {
		t.Name = fill
	}
	return t
}
