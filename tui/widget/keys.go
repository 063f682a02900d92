package widget

import (
	"strings"

	"belay/tui/keys"
	"belay/tui/theme"
)

// Keys lays out groups of keys for a help page, with an empty line before each.
func Keys(th *theme.Theme, groups []keys.Group, width int) []string {
	const keysWidth = 20
	lineOf := func(lines []string, i int) string {
		return strings.Join(lines[min(i, len(lines)):min(i+1, len(lines))], "")
	}
	var lines []string
	for _, group := range groups {
		lines = append(lines, "", th.Strong.Render(group.Title))
		for _, line := range Wrap(group.When, width) {
			lines = append(lines, th.Muted.Render(line))
		}
		for _, k := range group.Keys {
			labels, help := Wrap(strings.Join(k.Labels(), " "), keysWidth-2), Wrap(k.Help, width-keysWidth)
			for i := range max(len(labels), len(help)) {
				lines = append(lines, "  "+th.Accent.Render(theme.Fit(lineOf(labels, i), keysWidth-2))+lineOf(help, i))
			}
		}
	}
	return lines
}
