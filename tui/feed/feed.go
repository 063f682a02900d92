// Package feed is the live list of a run's events: it folds repeats, filters,
// searches and explains. Start with Model.
package feed

import (
	"maps"
	"slices"
	"strings"
	"time"

	"belay/policy"
	"belay/supervisor/event"
	"belay/tui/keys"
	"belay/tui/widget"
	"belay/tui/words"
)

// MaxEntries is how many distinct entries the feed keeps. Past it, the oldest
// tenth goes, denials last.
const MaxEntries = 5000

// Entry is an event and its repeats.
type Entry struct {
	// Event is the latest of them.
	event.Event
	Count int
	First time.Time
	// Lifted marks a denial that the user has since allowed.
	Lifted bool
	// place orders the entries.
	place uint64
}

// Denial reports whether a request was denied that is no expected probe.
func (e *Entry) Denial() bool { return e.Decision == policy.Deny && !e.Quiet && !e.IsNotice() }

// sameness is what repeats have in common.
type sameness struct {
	kind                            policy.Kind
	op                              policy.Op
	decision                        policy.Decision
	target, rule, process, approval string
}

func samenessOf(e event.Event) sameness {
	return sameness{e.Kind, e.Op, e.Decision, e.Target, e.Rule, e.Subagent + " " + e.Process, e.Approval}
}

// filter is one stop of the decision filter.
type filter struct {
	name   string
	passes func(*Entry) bool
}

var filters = []filter{
	{"", func(e *Entry) bool { return !e.Quiet }},
	{"denied", (*Entry).Denial},
	{"asked", func(e *Entry) bool { return e.Approval != "" }},
	{"allowed", func(e *Entry) bool { return !e.Quiet && e.Decision != policy.Deny && !e.IsNotice() }},
	{"everything", func(*Entry) bool { return true }},
}

// Model is the feed. The zero value is ready.
type Model struct {
	Places words.Places

	entries map[sameness]*Entry
	kinds   []policy.Kind
	// rows are the entries that pass the filters, oldest first.
	rows []*Entry
	list widget.List

	paused  bool
	unseen  int
	filter  int
	kind    policy.Kind
	search  string
	denials int
	lastSeq uint64
	missed  uint64
}

// Add takes the next events.
func (m *Model) Add(events []event.Event) {
	if m.entries == nil {
		m.entries = map[sameness]*Entry{}
	}
	for _, e := range events {
		m.missed += max(e.Seq, m.lastSeq+1) - m.lastSeq - 1
		m.lastSeq = max(m.lastSeq, e.Seq)
		entry := m.entries[samenessOf(e)]
		if entry == nil {
			entry = &Entry{First: e.Time}
			m.entries[samenessOf(e)] = entry
		}
		// While the user reads, a repeat does not move its row.
		if entry.Count == 0 || !m.paused {
			entry.place = e.Seq
		}
		entry.Event, entry.Lifted = e, false
		entry.Count++
		if entry.Denial() {
			m.denials++
		}
		if m.paused && m.shows(entry) {
			m.unseen++
		}
		if !slices.Contains(m.kinds, e.Kind) {
			m.kinds = append(m.kinds, e.Kind)
		}
	}
	m.trim()
	m.arrange()
}

func (m *Model) trim() {
	if len(m.entries) <= MaxEntries {
		return
	}
	all := m.sorted(func(*Entry) bool { return true })
	for _, denialsToo := range []bool{false, true} {
		for _, e := range all {
			if len(m.entries) > MaxEntries*9/10 && (denialsToo || !e.Denial()) {
				delete(m.entries, samenessOf(e.Event))
			}
		}
	}
	// A map whose keys keep changing grows, although it holds no more.
	kept := make(map[sameness]*Entry, MaxEntries)
	maps.Copy(kept, m.entries)
	m.entries = kept
}

func (m *Model) sorted(keep func(*Entry) bool) []*Entry {
	var entries []*Entry
	for _, e := range m.entries {
		if keep(e) {
			entries = append(entries, e)
		}
	}
	slices.SortFunc(entries, func(a, b *Entry) int { return int(a.place) - int(b.place) })
	return entries
}

func (m *Model) shows(e *Entry) bool {
	if !filters[m.filter].passes(e) || m.kind != "" && e.Kind != m.kind {
		return false
	}
	return m.search == "" || strings.Contains(strings.ToLower(e.Target+"\n"+e.Subagent+"\n"+e.Process+"\n"+e.Rule+"\n"+string(e.Op)), strings.ToLower(m.search))
}

// arrange works out the rows again, and keeps the cursor on its entry.
func (m *Model) arrange() {
	selected := m.Selected()
	m.rows = m.sorted(m.shows)
	if at := slices.Index(m.rows, selected); m.paused && at >= 0 {
		m.list.At = at
	} else {
		m.list.At = max(0, len(m.rows)-1)
	}
}

// Selected is the entry under the cursor, or nil.
func (m *Model) Selected() *Entry {
	if m.list.At >= len(m.rows) {
		return nil
	}
	return m.rows[m.list.At]
}

// Matching lists the entries that a function accepts, oldest first, whatever the filters.
func (m *Model) Matching(accept func(*Entry) bool) []*Entry { return m.sorted(accept) }

// Denials counts the denied requests but for expected probes.
func (m *Model) Denials() int { return m.denials }

// Missed counts the events that came too fast to be read.
func (m *Model) Missed() uint64 { return m.missed }

// Follow moves to the newest entry and stays there.
func (m *Model) Follow() {
	m.paused, m.unseen = false, 0
	m.arrange()
}

// Following reports whether the cursor stays on the newest entry.
func (m *Model) Following() bool { return !m.paused }

// Search shows only the entries that hold the text, in any letter case.
func (m *Model) Search(text string) {
	m.search = text
	m.arrange()
}

// Unfilter drops the search and the filters, and reports whether there were any.
func (m *Model) Unfilter() bool {
	was := m.search != "" || m.filter != 0 || m.kind != ""
	m.search, m.filter, m.kind = "", 0, ""
	m.arrange()
	return was
}

// Do applies a move or one of the feed's own actions.
func (m *Model) Do(action keys.Action) {
	switch {
	case action == keys.Last, action == keys.Follow && m.paused:
		m.Follow()
	case action == keys.Follow:
		m.paused = true
	case action == keys.FilterDecision:
		m.filter = (m.filter + 1) % len(filters)
		m.arrange()
	case action == keys.FilterKind:
		stops := append([]policy.Kind{""}, slices.Sorted(slices.Values(m.kinds))...)
		m.kind = stops[(slices.Index(stops, m.kind)+1)%len(stops)]
		m.arrange()
	case m.list.Move(action, len(m.rows)):
		m.paused = true
	}
}

// Pick puts the cursor on a line in view, and reports whether it was there already.
func (m *Model) Pick(y int) bool {
	before := m.list.At
	picked := m.list.Pick(y, len(m.rows))
	m.paused = m.paused || picked
	return picked && m.list.At == before
}
