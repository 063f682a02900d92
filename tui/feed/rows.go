package feed

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"charm.land/lipgloss/v2"
	"github.com/charmbracelet/x/ansi"

	"belay/approval"
	"belay/policy"
	"belay/supervisor/event"
	"belay/tui/theme"
	"belay/tui/widget"
	"belay/tui/words"
)

// The least widths at which a row has its outcome in words, and its time.
const (
	wordsFrom = 46
	timeFrom  = 66
)

// outcome is how an event ended, as a sign and as a word.
func outcome(th *theme.Theme, e event.Event) (sign, word string, style lipgloss.Style) {
	switch {
	case e.Kind == event.KindInjection, e.Kind == event.KindDLP, e.Op == event.OpFail:
		return "!", "", th.Warn
	case e.IsNotice():
		return "·", "", th.Accent
	case e.Decision == policy.Deny && e.Quiet:
		return "✗", "denied", th.Muted
	case e.Decision == policy.Deny:
		return "✗", "denied", th.Bad
	case e.Approval == string(approval.Approved):
		return "✓", "approved", th.Good
	case e.Decision == policy.Audit && e.Approval == "":
		return "•", "audited", th.Warn
	default:
		return "✓", "allowed", th.Good
	}
}

// Lines draws the rows in view.
func (m *Model) Lines(th *theme.Theme, width, height int, focused bool) []string {
	lines := m.list.Lines(th, len(m.rows), width, height, focused, func(i int) string { return m.Row(th, m.rows[i], width) })
	switch {
	case len(m.rows) > 0:
		return lines
	case m.search != "" || m.filter != 0 || m.kind != "":
		return widget.Empty(th, "No event matches. Esc clears the filters.", width)
	default:
		return widget.Empty(th, "Nothing yet. Denials and approvals appear here.", width)
	}
}

// Row is an entry in one line: what, which process, which rule.
func (m *Model) Row(th *theme.Theme, e *Entry, width int) string {
	sign, word, style := outcome(th, e.Event)
	if e.Lifted {
		sign, word, style = "✓", "granted", th.Good
	}
	head := " "
	if width >= timeFrom {
		head += th.Muted.Render(e.Time.Local().Format(time.TimeOnly)) + " "
	}
	if width >= wordsFrom && word != "" {
		sign += " " + theme.Fit(word, len("approved"))
	}
	head += style.Render(sign) + " "
	head += verb(e.Event)
	count := ""
	if e.Count > 1 {
		count = th.Warn.Render(" ×" + strconv.Itoa(e.Count))
	}

	// The target comes first, but leaves the process and rule up to half the room.
	room := width - ansi.StringWidth(head+count) - 1
	target := m.Places.Target(e.Kind, e.Op, clip(e.Target, e.Kind))
	who := event.Printable(words.Join(e.Subagent, e.Process, e.Rule))
	who = ansi.Truncate(who, max(room/2, room-ansi.StringWidth(target)-2), "…")
	if who != "" {
		room -= ansi.StringWidth(who) + 2
	}
	if e.Kind == policy.KindFile {
		target = theme.Tail(target, room)
	} else {
		target = ansi.Truncate(target, room, "…")
	}
	if !e.IsNotice() {
		target = theme.Fill(th.Strong, target)
	}
	return theme.Spread(head+target+count, th.Muted.Render(who)+" ", width)
}

// verb goes before an event's target. A notice's target is a sentence by itself.
func verb(e event.Event) string {
	switch {
	case e.Kind == event.KindEnv:
		return "dropped "
	case e.IsNotice():
		return ""
	default:
		return words.Verb(e.Kind, e.Op) + " "
	}
}

// clip keeps a huge command from being measured whole for one row.
func clip(target string, kind policy.Kind) string {
	const most = 2000
	if kind == policy.KindFile || len(target) <= most {
		return target
	}
	return target[:most]
}

// Note gives the state of following and of the filters.
func (m *Model) Note(th *theme.Theme) string {
	state := th.Muted.Render("following")
	if m.paused {
		state = th.Warn.Render("paused")
		if m.unseen > 0 {
			state = th.Warn.Render(fmt.Sprintf("paused, %d new", m.unseen))
		}
	}
	search, missed := "", ""
	if m.search != "" {
		search = "/" + theme.Tail(event.Printable(m.search), 16)
	}
	if m.missed > 0 {
		missed = th.Warn.Render(fmt.Sprintf("%d only in the log", m.missed))
	}
	return words.Join(theme.Fill(th.Accent, words.Join(search, string(m.kind), filters[m.filter].name)), missed, state)
}

// Explain lays out all that is known of an entry, with nothing cut.
func (m *Model) Explain(th *theme.Theme, e Entry, width int) (title string, lines []string) {
	fact := func(label string, values ...string) []string {
		for i := range values {
			values[i] = event.Printable(values[i])
		}
		return widget.Fact(th, label, width, values...)
	}
	sign, word, style := outcome(th, e.Event)
	title = style.Bold(true).Render(strings.TrimSpace(sign+" "+word) + " " + event.Printable(string(e.Kind)))

	when := e.Time.Local().Format(time.TimeOnly)
	if e.Count > 1 {
		when = fmt.Sprintf("%d times, from %s to %s", e.Count, e.First.Local().Format(time.TimeOnly), when)
	}
	chain := slices.Clone(e.Chain)
	for i := 1; i < len(chain); i++ {
		chain[i] = strings.Repeat("  ", min(i-1, 10)) + "└ " + chain[i]
	}
	process, proof, fixed := e.Process, "", ""
	if e.PID != 0 {
		process = words.Join(process, "pid "+strconv.Itoa(e.PID))
	}
	if e.Approval == string(approval.Approved) && e.Factor != "" {
		proof = words.Join("by "+string(e.Factor), e.Credential)
	}
	if e.Fixed {
		fixed = "No grant can lift this denial."
	}
	return title, slices.Concat(
		widget.Headline(th, verb(e.Event)+m.Places.Target(e.Kind, e.Op, e.Target), width),
		[]string{""},
		fact("Why", e.Reason, e.Detail, fixed),
		fact("Instead", e.Instead),
		fact("Rule", words.Join(e.Rule, e.Category)),
		fact("Source", m.Places.Path(e.Source)),
		fact("Approval", words.Join(e.Approval, proof, e.Approver)),
		fact("When", when),
		fact("Folder", m.Places.Folder(e.Dir)),
		fact("Sub-agent", e.Subagent),
		fact("Process", process),
		fact("Chain", chain...),
	)
}
