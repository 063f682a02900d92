package theme

import (
	"strings"

	"charm.land/bubbles/v2/key"
	"charm.land/lipgloss/v2"
	"github.com/charmbracelet/x/ansi"
)

// Fit pads or cuts one styled line to exactly width cells.
func Fit(line string, width int) string {
	if width <= 0 {
		return ""
	}
	used := ansi.StringWidth(line)
	if used > width {
		line = ansi.Truncate(line, width, "…")
		used = ansi.StringWidth(line)
	}
	return line + strings.Repeat(" ", max(0, width-used))
}

// Tail cuts a line's start, so that the end of a path stays in view.
func Tail(line string, width int) string {
	over := ansi.StringWidth(line) - width
	switch {
	case over <= 0:
		return line
	case width <= 0:
		return ""
	}
	cut := ansi.TruncateLeft(line, over+1, "…")
	if ansi.StringWidth(cut) > width { // a wide character straddled the cut
		cut = ansi.TruncateLeft(line, over+2, "…")
	}
	return cut
}

// Spread puts left and right at the two ends of a line. Left is cut first.
func Spread(left, right string, width int) string {
	room := width - ansi.StringWidth(right) - 1
	if right == "" || room < 1 {
		return Fit(left, width)
	}
	return Fit(left, room) + " " + right
}

// Fill lays a style under a line that has styles of its own.
func Fill(style lipgloss.Style, line string) string {
	open, _, _ := strings.Cut(style.Render("x"), "x")
	if open == "" || line == "" {
		return line
	}
	if style.GetReverse() {
		line = ansi.Strip(line) // reversed colours would make a patchwork
	}
	return open + strings.ReplaceAll(line, ansi.ResetStyle, ansi.ResetStyle+open) + ansi.ResetStyle
}

// Box frames lines in exactly width by height cells, with a title in its top
// edge and a note in its bottom edge. Either may be empty, and either may be styled.
func (t Theme) Box(title, note string, lines []string, width, height int, focused bool) []string {
	edge := t.Border
	if focused {
		edge = t.Accent
	}
	rows := make([]string, max(0, height))
	side := edge.Render("│")
	for y := range rows {
		switch {
		case width < 2:
			rows[y] = Fit("", width)
		case y == 0:
			rows[y] = Rule(edge, "╭─╮", title, "", width)
		case y == height-1:
			rows[y] = Rule(edge, "╰─╯", "", note, width)
		case y <= len(lines):
			rows[y] = side + Fit(lines[y-1], width-2) + side
		default:
			rows[y] = side + Fit("", width-2) + side
		}
	}
	return rows
}

// Rule is a horizontal line of width cells with a label near each end. The three
// characters of glyphs are its left end, its body and its right end.
func Rule(edge lipgloss.Style, glyphs, left, right string, width int) string {
	g := strings.Split(glyphs, "")
	room := width - 4
	if room < 0 {
		return edge.Render(strings.Repeat(g[1], max(0, width)))
	}
	label := func(text string) string {
		if text == "" || room < 4 {
			return ""
		}
		text = " " + ansi.Truncate(text, room-2, "…") + " "
		room -= ansi.StringWidth(text)
		return text
	}
	right = label(right)
	left = label(left)
	return edge.Render(g[0]+g[1]) + left + edge.Render(strings.Repeat(g[1], room)) + right + edge.Render(g[1]+g[2])
}

// Hints lists as many of the enabled keys as fit in width cells.
func (t Theme) Hints(keys []key.Binding, width int) string {
	line := ""
	for _, k := range keys {
		if !k.Enabled() || k.Help().Key == "" {
			continue
		}
		hint := t.Accent.Render(k.Help().Key) + " " + t.Muted.Render(k.Help().Desc)
		if line != "" {
			hint = "  " + hint
		}
		if ansi.StringWidth(line+hint) > width {
			break
		}
		line += hint
	}
	return line
}
