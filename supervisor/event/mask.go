package event

import "belay/supervisor/model/dlp"

// Masked is the event with its secrets hidden. A masked target names nothing
// exactly, so no grant can be made from it.
func (e Event) Masked() Event {
	target := e.Target
	for _, text := range []*string{&e.Target, &e.Process, &e.Dir, &e.Reason, &e.Instead, &e.Detail} {
		*text = dlp.Mask(*text)
	}
	chain := e.Chain
	e.Chain = nil
	for _, line := range chain {
		e.Chain = append(e.Chain, dlp.Mask(line))
	}
	e.Fixed = e.Fixed || e.Target != target
	return e
}
