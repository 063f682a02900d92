package widget

import (
	"fmt"
	"strings"

	"github.com/charmbracelet/x/ansi"

	"belay/tui/keys"
	"belay/tui/theme"
)

// Page is a window on lines that may not all fit.
type Page struct {
	top, height, length int
}

// Window returns the lines in view.
func (p *Page) Window(lines []string, height int) []string {
	p.height, p.length = clamp(height, len(lines)), len(lines)
	p.top = clamp(p.top, p.length-p.height)
	return lines[p.top : p.top+p.height : p.top+p.height]
}

// Overflows reports whether the last window left lines out.
func (p *Page) Overflows() bool { return p.length > p.height }

// Move scrolls, and reports whether the action was a move.
func (p *Page) Move(action keys.Action) bool {
	step, ok := distance(action, p.height, p.length)
	p.top = clamp(p.top+step, p.length-p.height)
	return ok
}

// Position says how much lies out of view, if anything does.
func (p *Page) Position() string {
	var parts []string
	if p.top > 0 {
		parts = append(parts, fmt.Sprintf("↑ %d more", p.top))
	}
	if below := p.length - p.height - p.top; below > 0 {
		parts = append(parts, fmt.Sprintf("↓ %d more", below))
	}
	return strings.Join(parts, "  ")
}

// Wrap breaks plain text into lines of at most width cells, after a space where
// one is near. It drops nothing: the lines joined are the text.
func Wrap(text string, width int) []string {
	var lines []string
	width = max(width, 1)
	start, space, used, usedAtSpace := 0, 0, 0, 0
	for at := 0; at < len(text); {
		cluster, cells := ansi.FirstGraphemeCluster(text[at:], ansi.GraphemeWidth)
		// Terminals that do not join a cluster need the room of its parts.
		cells = max(cells, ansi.StringWidthWc(cluster))
		if used+cells > width && used > 0 {
			end, kept := at, 0
			if usedAtSpace > width/2 {
				end, kept = space, used-usedAtSpace
			}
			lines = append(lines, text[start:end])
			start, used, usedAtSpace = end, kept, 0
			continue
		}
		at, used = at+len(cluster), used+cells
		if cluster == " " {
			space, usedAtSpace = at, used
		}
	}
	return append(lines, text[start:])
}

// labelWidth is the room of a fact's label.
const labelWidth = 10

// Fact lays out plain values beside a label, each on lines of its own. Empty
// values are left out, and with them the label.
func Fact(th *theme.Theme, label string, width int, values ...string) []string {
	var lines []string
	for _, value := range values {
		if value == "" {
			continue
		}
		for _, line := range Wrap(value, width-labelWidth) {
			lines = append(lines, th.Muted.Render(theme.Fit(label, labelWidth))+line)
			label = ""
		}
	}
	return lines
}

// Headline lays out plain text in bold, whole.
func Headline(th *theme.Theme, text string, width int) []string {
	lines := Wrap(text, width)
	for i, line := range lines {
		lines[i] = theme.Fill(th.Strong, line)
	}
	return lines
}

// Indent returns the lines with a cell of margin at their left.
func Indent(lines []string) []string {
	indented := make([]string, len(lines))
	for i, line := range lines {
		indented[i] = " " + line
	}
	return indented
}

// Empty says in a view's room why it has no rows.
func Empty(th *theme.Theme, text string, width int) []string {
	lines := Wrap(text, width-2)
	for i, line := range lines {
		lines[i] = " " + th.Muted.Render(line)
	}
	return lines
}
