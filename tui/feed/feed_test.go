package feed

import (
	"runtime"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/charmbracelet/colorprofile"
	"github.com/charmbracelet/x/ansi"
	"pgregory.net/rapid"

	"belay/policy"
	"belay/supervisor/event"
	"belay/tui/keys"
	"belay/tui/theme"
)

func add(m *Model, kind policy.Kind, decision policy.Decision, targets ...string) {
	var events []event.Event
	for i, target := range targets {
		events = append(events, event.Event{
			Seq: m.lastSeq + uint64(i) + 1, Kind: kind, Op: policy.OpRead, Decision: decision,
			Target: target, Rule: "rule", Process: "cat", Quiet: target == "probe",
		})
	}
	m.Add(events)
}

func wantRows(t *testing.T, m *Model, want ...string) {
	t.Helper()
	var got []string
	for _, e := range m.rows {
		got = append(got, e.Target+strings.Repeat("+", e.Count-1))
	}
	if !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestRepeatsFoldAndRowsHoldStillWhilePaused(t *testing.T) {
	var m Model
	add(&m, policy.KindFile, policy.Deny, "a", "b", "a")
	wantRows(t, &m, "b", "a+")
	m.Do(keys.Up)
	add(&m, policy.KindFile, policy.Deny, "c", "b")
	wantRows(t, &m, "b+", "a+", "c")
	if m.Selected().Target != "b" || m.unseen != 2 {
		t.Errorf("the cursor is on %s, with %d unseen", m.Selected().Target, m.unseen)
	}
	m.Do(keys.Follow)
	if m.Selected().Target != "c" {
		t.Errorf("the cursor is on %s", m.Selected().Target)
	}
}

func TestFilters(t *testing.T) {
	var m Model
	add(&m, policy.KindFile, policy.Deny, ".env", "probe")
	add(&m, policy.KindCommand, policy.Audit, "rm x")
	wantRows(t, &m, ".env", "rm x")
	for _, want := range [][]string{{".env"}, nil, {"rm x"}, {".env", "probe", "rm x"}} {
		m.Do(keys.FilterDecision)
		wantRows(t, &m, want...)
	}
	m.Do(keys.FilterKind)
	wantRows(t, &m, "rm x")
	m.Unfilter()
	m.Search("ENV")
	wantRows(t, &m, ".env")
}

func TestAFloodDoesNotPushADenialOut(t *testing.T) {
	var m Model
	add(&m, policy.KindFile, policy.Deny, ".env")
	var flood []string
	for i := range 2 * MaxEntries {
		flood = append(flood, strconv.Itoa(i))
	}
	add(&m, policy.KindFile, policy.Audit, flood...)
	if len(m.entries) > MaxEntries || m.rows[0].Target != ".env" {
		t.Errorf("%d entries, from %s", len(m.entries), m.rows[0].Target)
	}
}

func TestAFullFeedDoesNotGrow(t *testing.T) {
	var m Model
	// Each batch is of new targets, and ends in a trim.
	heapAfter := func(batches int) uint64 {
		for range batches {
			events := make([]event.Event, MaxEntries/10+1)
			for i := range events {
				seq := m.lastSeq + uint64(i) + 1
				events[i] = event.Event{Seq: seq, Kind: policy.KindFile, Target: strconv.FormatUint(1e6+seq, 10)}
			}
			m.Add(events)
		}
		runtime.GC()
		var memory runtime.MemStats
		runtime.ReadMemStats(&memory)
		return memory.HeapAlloc
	}
	if full, later := heapAfter(12), heapAfter(200); later > full+full/20 {
		t.Errorf("the heap went from %d to %d bytes", full, later)
	}
	runtime.KeepAlive(&m)
}

func TestTheAgentsTextStaysText(t *testing.T) {
	th := theme.New(true, colorprofile.TrueColor)
	rapid.Check(t, func(t *rapid.T) {
		text := rapid.String().Draw(t, "text") + "\x1b]0;x\a\n\u202e"
		var m Model
		m.Add([]event.Event{{Seq: 1, Kind: policy.KindFile, Target: text, Process: text, Rule: text, Dir: text, Detail: text, Chain: []string{text}}})
		width := rapid.IntRange(1, 120).Draw(t, "width")
		row := m.Lines(&th, width, 1, true)[0]
		if ansi.StringWidth(row) != width {
			t.Fatalf("%q is %d wide", row, ansi.StringWidth(row))
		}
		_, lines := m.Explain(&th, *m.Selected(), width)
		for _, line := range append(lines, row) {
			if strings.ContainsAny(line, "\a\n\u202e") || strings.Contains(line, "\x1b]") {
				t.Fatalf("%q holds a control character", line)
			}
		}
	})
}
