package audit

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"golang.org/x/time/rate"

	"belay/policy"
	"belay/supervisor/event"
)

// What counts as a flood.
const (
	// foldWindow is the longest that a folded event waits for its count's record.
	foldWindow = time.Second
	// maxRepeats is how often one event is written out within a window.
	maxRepeats = 100
	// denialBurst and denialRate bound the denials that are written out, however they differ.
	denialBurst = 5000
	denialRate  = 100
)

// likeness is what folded events share.
type likeness struct {
	kind                                     policy.Kind
	op                                       policy.Op
	decision                                 policy.Decision
	target, rule, program, dir, how, process string
}

// flood turns events that come too fast into counts. Whatever was let through is
// folded only with its exact repeats, so no flood can hide an act.
type flood struct {
	since   time.Time
	seen    map[likeness]int
	denials *rate.Limiter
	tallies map[likeness]*event.Event
	folded  uint64
}

// fold reports whether the event has been counted, and so needs no record of its own.
func (f *flood) fold(e event.Event) bool {
	if e.Approver != "" || e.WaitedMS > 0 || e.Exchange != nil || e.Kind == event.KindPolicy || e.Kind == event.KindCheckpoint {
		return false
	}
	if f.seen == nil {
		f.seen, f.tallies, f.denials = map[likeness]int{}, map[likeness]*event.Event{}, rate.NewLimiter(denialRate, denialBurst)
	}
	if e.Time.Sub(f.since).Abs() >= foldWindow {
		// What flooded the last window is folded from the start of this one.
		goesOn := e.Time.Sub(f.since) < 2*foldWindow
		maps.DeleteFunc(f.seen, func(_ likeness, times int) bool { return !goesOn || times <= maxRepeats+1 })
		for key := range f.seen {
			f.seen[key] = maxRepeats
		}
		f.since = e.Time
	}
	key := likeness{e.Kind, e.Op, e.Decision, e.Target, e.Rule, e.Program, e.Dir, e.Approval, e.Process}
	if f.seen[key]++; f.seen[key] <= maxRepeats {
		if e.Decision != policy.Deny || f.denials.AllowN(e.Time, 1) {
			return false
		}
		key = likeness{kind: e.Kind, op: e.Op, decision: e.Decision, rule: e.Rule}
	}
	tally := f.tallies[key]
	if tally == nil {
		tally = &e
		f.tallies[key] = tally
	}
	if tally.Count++; tally.Target != e.Target {
		tally.LastTarget = e.Target
	}
	f.folded++
	return true
}

// counts returns one event for each kind that was folded, and forgets them.
func (f *flood) counts() (events []event.Event) {
	for _, tally := range f.tallies {
		events = append(events, *tally)
	}
	slices.SortFunc(events, func(a, b event.Event) int { return cmp.Compare(a.Seq, b.Seq) })
	clear(f.tallies)
	f.folded = 0
	return events
}
