package browser

import (
	"fmt"
	"strconv"
	"strings"
	"time"

	"belay/checkpoint"
	"belay/supervisor/event"
	"belay/tui/theme"
	"belay/tui/widget"
	"belay/tui/words"
)

// maxLabelRows is how much of a long command heads its diff, until the diff has the keyboard.
const maxLabelRows = 3

func (m *Model) stepsBox(width, height int, focused bool) (title, note string, lines []string) {
	th, t := m.th, &m.timeline
	title = m.title("Steps", focused)
	switch text := theme.Tail(event.Printable(m.filter.text), width-22); {
	case m.filter.history:
		title = m.title("History of", focused) + " " + th.Warn.Render(text)
	case m.filter.text != "":
		title = m.title("Steps that touch", focused) + " " + th.Warn.Render(text)
	}
	switch {
	case t.err != nil:
		return title, "", errorLines(th, t.err, width)
	case !t.read:
		return title, "", nil
	case len(t.all) == 0:
		return title, "", widget.Empty(th, "No checkpoints yet. Each run makes them, and so does `belay checkpoint create`.", width)
	case len(t.shown) == 0:
		return title, "", widget.Empty(th, "No step has changed such a path.", width)
	}
	digits := len(strconv.FormatUint(t.all[0].ID, 10))
	lines = t.Lines(th, len(t.shown), width, height, true, func(i int) string {
		mark := t.shown[i]
		left := th.Muted.Render(fmt.Sprintf(" %*d %6s ", digits, mark.ID, when(mark.Time)))
		if m.toNow && i <= t.At {
			left = th.Accent.Render("▌") + th.Muted.Render(fmt.Sprintf("%*d %6s ", digits, mark.ID, when(mark.Time)))
		}
		if mark.Pinned {
			left += th.Warn.Render("⚑ ")
		}
		return theme.Spread(left+kindSign(th, mark.Kind)+label(mark), sizeText(th, mark.Size), width-1)
	})
	return title, th.Muted.Render(fmt.Sprintf("%d of %d · store %s", t.At+1, len(t.shown), words.Bytes(t.bytes))), lines
}

// when is the time of day, or the date if that is not today.
func when(t time.Time) string {
	if t.Format(time.DateOnly) == time.Now().Format(time.DateOnly) {
		return t.Format("15:04")
	}
	return t.Format("Jan _2")
}

func label(mark checkpoint.Mark) string { return event.Printable(mark.Label) }

// kindSign sets apart the marks that no command of the agent's made.
func kindSign(th *theme.Theme, kind checkpoint.Kind) string {
	switch kind {
	case checkpoint.KindRun:
		return th.Accent.Render("▶ ")
	case checkpoint.KindTurn:
		return th.Accent.Render("» ")
	case checkpoint.KindRollback:
		return th.Good.Render("↶ ")
	case checkpoint.KindManual, checkpoint.KindSnapshot:
		return th.Accent.Render("◆ ")
	default:
		return "  "
	}
}

func sizeText(th *theme.Theme, size checkpoint.Size) string {
	var parts []string
	for i, n := range []int{size.Added, size.Changed, size.Removed} {
		if sign, colour := statusLook(th, []string{"added", "changed", "removed"}[i]); n > 0 {
			parts = append(parts, colour.Render(sign+words.Number(int64(n))))
		}
	}
	return strings.Join(parts, " ")
}

// details heads the diff of a whole step.
func (m *Model) details(width int) []string {
	th, f := m.th, &m.browsing.files
	mark := f.mark
	if mark.ID == 0 {
		return nil
	}
	lines := widget.Headline(th, label(mark), width-2)
	if len(lines) > maxLabelRows && m.browsing.focus != onDiff {
		lines = append(lines[:maxLabelRows-1], th.Muted.Render("… "+words.Count(len(lines)-maxLabelRows+1, "more row")))
	}
	kind := map[checkpoint.Kind]string{
		checkpoint.KindRun: "start of a run", checkpoint.KindTurn: "your prompt", checkpoint.KindManual: "marked by hand",
		checkpoint.KindSnapshot: "snapshot", checkpoint.KindRollback: "rollback",
	}[mark.Kind]
	span := "this step"
	if f.have.span == checkpoint.ToNow {
		span = "from here to now"
	}
	if size := checkpoint.SizeOf(f.changes); size.Files() > 0 {
		span += ": " + words.Count(size.Files(), "file") + ", " + words.Bytes(size.Bytes)
	}
	lines = widget.Indent(append(lines, th.Muted.Render(words.Join(mark.Time.Format("Mon Jan 2 15:04:05"), kind, span)), ""))
	if f.err != nil {
		lines = append(lines, errorLines(th, f.err, width)...)
	}
	return lines
}

func errorLines(th *theme.Theme, err error, width int) (lines []string) {
	for text := range strings.SplitSeq(err.Error(), "\n") {
		for _, line := range widget.Wrap(event.Printable(text), width-2) {
			lines = append(lines, " "+th.Bad.Render(line))
		}
	}
	return lines
}
