package browser

import (
	"fmt"
	"strconv"
	"strings"

	"charm.land/lipgloss/v2"
	"github.com/charmbracelet/colorprofile"
	"github.com/charmbracelet/x/ansi"

	"belay/checkpoint/textdiff"
	"belay/supervisor/event"
	"belay/tui/syntax"
	"belay/tui/theme"
)

// lines draws the rows in view, of the intro and then the document.
func (d *diff) lines(th *theme.Theme, intro []string, focused bool) []string {
	var lines []string
	for y := d.top; y < min(d.top+d.height, len(intro)+len(d.rows)); y++ {
		if y < len(intro) {
			lines = append(lines, intro[y])
			continue
		}
		r, bar := d.rows[y-len(intro)], " "
		if focused && r.part == d.at && r.kind != blankRow {
			bar = th.Accent.Render("▌")
		}
		lines = append(lines, bar+d.paintRow(th, r))
	}
	return lines
}

func (d *diff) paintRow(th *theme.Theme, r row) string {
	width := d.width - 1
	switch r.kind {
	case headingRow:
		return paintHeading(th, d.doc.parts[r.part], width)
	case noteRow:
		return "  " + th.Muted.Render(r.note)
	case hunkRow:
		return th.Border.Render(strings.Repeat("╌", max(0, width)))
	case codeRow:
		return paintCode(th, r.left, d.number(r.left, false)+d.number(r.left, true), width)
	case splitRow:
		half := d.width/2 - 1
		return paintCode(th, r.left, d.number(r.left, false), half) + th.Border.Render("│") + paintCode(th, r.right, d.number(r.right, true), width-half-1)
	default:
		return ""
	}
}

func paintHeading(th *theme.Theme, p part, width int) string {
	sign, colour := p.file.look(th)
	right := colour.Render(p.file.verb)
	if p.heading.added > 0 {
		right += th.Good.Render(" +" + strconv.Itoa(p.heading.added))
	}
	if p.heading.removed > 0 {
		right += th.Bad.Render(" −" + strconv.Itoa(p.heading.removed))
	}
	name := theme.Tail(event.Printable(p.file.Path), width-ansi.StringWidth(right)-4)
	return theme.Fill(th.Bar, theme.Spread(colour.Render(sign)+" "+th.Strong.Render(name), right+" ", width))
}

func (d *diff) number(p piece, after bool) string {
	n := 0
	if p.line != nil && p.from == 0 {
		if n = p.old; after {
			n = p.now
		}
	}
	if n == 0 {
		return strings.Repeat(" ", d.doc.digits+1)
	}
	return fmt.Sprintf("%*d ", d.doc.digits, n)
}

func paintCode(th *theme.Theme, p piece, numbers string, width int) string {
	if p.line == nil {
		return theme.Fit("", width)
	}
	sign, colour, back, word := " ", th.Muted, th.Text, th.Text
	switch p.op {
	case textdiff.Added:
		sign, colour, back, word = "+", th.Good, th.AddedLine, th.AddedWord
	case textdiff.Removed:
		sign, colour, back, word = "−", th.Bad, th.RemovedLine, th.RemovedWord
	default:
	}
	if p.from > 0 {
		sign = "↪"
	}
	// With no tint behind a changed line, its text has to carry the colour.
	untinted := th.Profile <= colorprofile.ANSI && p.op != textdiff.Kept
	var text strings.Builder
	for from := p.from; from < p.to; {
		t, to := p.tones[from], from
		for to < p.to && p.tones[to] == t {
			to++
		}
		style := toneStyle(th, t&^marked)
		if untinted && t&foreign == 0 {
			style = colour
		}
		if t&marked != 0 {
			style = word
		}
		text.WriteString(style.Render(p.text[from:to]))
		from = to
	}
	return th.Muted.Render(numbers) + theme.Fill(back, theme.Fit(colour.Render(sign)+" "+text.String(), width-len(numbers)))
}

func toneStyle(th *theme.Theme, t tone) lipgloss.Style {
	hue := func(light, dark string, basic ansi.BasicColor) lipgloss.Style {
		switch {
		case th.Profile == colorprofile.ANSI:
			return th.Text.Foreground(basic)
		case th.Dark:
			return th.Text.Foreground(th.Color(lipgloss.Color(dark)))
		default:
			return th.Text.Foreground(th.Color(lipgloss.Color(light)))
		}
	}
	switch t {
	case foreign:
		return th.Warn.Italic(true)
	case tone(syntax.Comment):
		return hue("#59636e", "#a0a8b4", ansi.BrightBlack).Italic(true)
	case tone(syntax.String):
		return hue("#0a6b6b", "#8fdcd4", ansi.Cyan)
	case tone(syntax.Constant):
		return hue("#953800", "#ffbe85", ansi.Yellow)
	case tone(syntax.Keyword):
		return hue("#7c3fc4", "#d7b1ff", ansi.Magenta)
	case tone(syntax.Name):
		return hue("#0550ae", "#9acbff", ansi.Blue)
	default:
		return th.Text
	}
}
