package browser

import (
	"fmt"
	"slices"
	"strings"

	"belay/checkpoint"
	"belay/supervisor/event"
	"belay/tui/keys"
	"belay/tui/theme"
	"belay/tui/widget"
	"belay/tui/words"
)

// The widths at which the layout changes.
const (
	// From columnCols the lists stand beside the diff, not above it.
	columnCols = 120
	// Below roomyCols a diff with the keyboard takes the whole screen, as one side by side always does.
	roomyCols = 160
	// From splitCols of its own a diff starts side by side.
	splitCols = 170
)

// The least room in which three boxes say anything.
const minCols, minRows = 44, 14

type rect struct{ x, y, width, height int }

func (r rect) holds(x, y int) bool {
	return x >= r.x && x < r.x+r.width && y >= r.y && y < r.y+r.height
}

// arrange places the boxes above foot rows. One that is not shown has no size.
func (m *Model) arrange(foot int) (boxes [areaCount]rect) {
	w, h, focus := m.width, m.height-foot, m.view().focus
	switch {
	case w < minCols || h < minRows || focus == onDiff && (w < roomyCols || m.split != nil && *m.split):
		boxes[focus] = rect{0, 0, w, h}
	case w < columnCols:
		left, top := w*9/16, max(9, m.height*2/5)
		if m.preview != nil {
			left = w / 2
		}
		boxes = [areaCount]rect{{0, 0, left, top}, {left, 0, w - left, top}, {0, top, w, h - top}}
	default:
		left, top := min(max(w/3, 44), 64), m.height/2
		if m.preview != nil {
			top = 10
		}
		boxes = [areaCount]rect{{0, 0, left, top}, {0, top, left, h - top}, {left, 0, w - left, h}}
	}
	return boxes
}

// View fills exactly the size that was set.
func (m *Model) View() string {
	if m.width <= 0 || m.height <= 0 {
		return ""
	}
	if m.help != nil {
		lines := m.help.Window(widget.Keys(m.th, append(Groups(), keys.List), m.width-4), m.height-2)
		return strings.Join(m.th.Box(m.title("Keys", true), m.help.Position(), widget.Indent(lines), m.width, m.height, true), "\n")
	}
	foot := m.footLines()
	screen := make([]string, m.height-len(foot))
	draw := [areaCount]func(width, height int, focused bool) (title, note string, lines []string){m.stepsBox, m.filesBox, m.diffBox}
	if m.preview != nil {
		draw[onSteps] = m.questionBox
	}
	for i, box := range m.arrange(len(foot)) {
		if box.width == 0 {
			continue
		}
		focused := area(i) == m.view().focus
		title, note, lines := draw[i](max(1, box.width-2), max(0, box.height-2), focused)
		for y, line := range m.th.Box(title, note, lines, box.width, box.height, focused) {
			screen[box.y+y] += line
		}
	}
	return strings.Join(slices.Concat(screen, foot), "\n")
}

func (m *Model) title(text string, focused bool) string {
	if focused {
		return m.th.Accent.Bold(true).Render(text)
	}
	return m.th.Strong.Render(text)
}

// footLines is the search field or the notice.
func (m *Model) footLines() []string {
	th := m.th
	if m.search != nil {
		const label = " Search by path: "
		return []string{theme.Fit(th.Strong.Render(label)+m.search.Line(m.width-len(label)-1)+th.Accent.Render("▏"), m.width)}
	}
	style := th.Warn
	if m.notice.bad {
		style = th.Bad
	} else if strings.HasPrefix(m.notice.text, "✓") {
		style = th.Good
	}
	var lines []string
	for text := range strings.Lines(m.notice.text) {
		for _, line := range widget.Wrap(event.Printable(strings.TrimSuffix(text, "\n")), m.width-2) {
			lines = append(lines, theme.Fit(" "+style.Render(line), m.width))
		}
	}
	return lines[:min(len(lines), m.height/2)]
}

func (m *Model) filesBox(width, height int, focused bool) (title, note string, lines []string) {
	th, f := m.th, &m.view().files
	switch {
	case m.preview != nil:
		title = "What will change"
	case f.have.mark == 0:
		title = "Files"
	case f.have.span == checkpoint.ToNow:
		title = fmt.Sprintf("Files, %d to now", f.have.mark)
	default:
		title = fmt.Sprintf("Files of step %d", f.have.mark)
	}
	if f.root != nil && f.root.count > 0 {
		note = th.Muted.Render(words.Count(f.root.count, "file"))
	}
	lines = f.Lines(th, len(f.rows), width, height, m.view().picked, func(i int) string {
		return f.line(th, f.rows[i], width, m.preview != nil)
	})
	if len(f.rows) == 0 && f.have.mark != 0 && f.err == nil {
		lines = widget.Empty(th, "Nothing differs.", width)
	}
	return m.title(title, focused), note, lines
}

func (m *Model) diffBox(width, height int, focused bool) (title, note string, lines []string) {
	th, v := m.th, m.view()
	d := &v.diff
	var intro []string
	if m.preview == nil && d.doc != nil && d.doc.from.id == "" {
		intro = m.details(width)
	}
	split := width >= splitCols
	if m.split != nil {
		split = *m.split
	}
	d.fit(width, height, len(intro), split)

	title = m.title("Diff", focused)
	if m.preview != nil {
		title += th.Muted.Render(" from now to after the rollback")
	}
	// The heading of the file in view may have scrolled away.
	if i := d.top - len(intro); i > 0 && i < len(d.rows) && d.rows[i].part < len(d.doc.parts) {
		title = m.title("Diff", focused) + " " + theme.Tail(event.Printable(d.doc.parts[d.rows[i].part].file.Path), width-12)
	}
	if note = d.position(); focused && d.selected() != nil {
		note = words.Join(fmt.Sprintf("hunk %d of %d", d.at+1, len(d.doc.parts)), note)
	}
	if v.files.behind || d.behind {
		note = "reading…"
	}
	if note != "" {
		note = th.Muted.Render(note)
	}
	return title, note, d.lines(th, intro, focused)
}

func (m *Model) questionBox(width, height int, _ bool) (title, note string, lines []string) {
	th, p := m.th, m.preview
	lines = widget.Headline(th, p.question, width-2)
	if p.plan != nil {
		lines = append(lines, th.Muted.Render(fmt.Sprintf("%d %s %s", p.plan.Mark.ID, when(p.plan.Mark.Time), label(p.plan.Mark))))
		lines = append(lines, widget.Wrap(sentence(tally(p.plan, false)), width-2)...)
		// The tree folds them away, and yet they may hold commits.
		if slices.ContainsFunc(p.plan.Actions, func(a checkpoint.Action) bool { return a.Git }) {
			lines = append(lines, th.Warn.Render("That includes git's own files."))
		}
		if len(lines)+2 <= height {
			lines = append(lines, "")
		}
	}
	switch {
	case p.running:
		lines = append(lines, th.Warn.Render("Rolling back…"))
	case p.plan == nil:
		lines = append(lines, th.Muted.Render("Checking what it needs…"))
	case p.plan.Open() > 0:
		lines = append(lines, th.Bad.Bold(true).Render(words.Count(p.plan.Open(), "conflict")+" to settle"))
	case len(p.plan.Actions) > 0:
		lines = append(lines, th.Accent.Bold(true).Render("y")+" does it, and it can be undone.")
	}
	return th.WarnBadge.Render(" Preview "), "", widget.Indent(lines)
}

func sentence(text string) string { return strings.ToUpper(text[:1]) + text[1:] + "." }
