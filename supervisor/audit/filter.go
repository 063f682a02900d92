package audit

import (
	"slices"
	"strings"
	"time"

	"belay/supervisor/event"
)

// Filter picks events. An empty field picks all, and a list any of its entries.
type Filter struct {
	Kinds, Ops, Decisions, Rules []string
	// Text is looked for, in any letter case, in the target, the process and its ancestry.
	Text  string
	Since time.Time
}

// Picks reports whether the event passes every field.
func (f Filter) Picks(e event.Event) bool {
	among := func(list []string, value string) bool { return len(list) == 0 || slices.Contains(list, value) }
	return among(f.Kinds, string(e.Kind)) && among(f.Ops, string(e.Op)) && among(f.Decisions, string(e.Decision)) && among(f.Rules, e.Rule) &&
		(f.Since.IsZero() || !e.Time.Before(f.Since)) &&
		(f.Text == "" || slices.ContainsFunc(append([]string{e.Target, e.LastTarget, e.Process}, e.Chain...), func(text string) bool {
			return strings.Contains(strings.ToLower(text), strings.ToLower(f.Text))
		}))
}
