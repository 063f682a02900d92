package tui

import (
	"slices"
	"strings"

	"github.com/charmbracelet/x/ansi"

	"belay/tui/browser"
	"belay/tui/keys"
	"belay/tui/pane"
	"belay/tui/theme"
	"belay/tui/widget"
)

// menuColumn is the width of one entry of the menu.
const menuColumn = 19

// keyTable is every key, with those of the pane and the browser among belay's own.
func keyTable() []keys.Group {
	history := keys.Group{Title: "Scrolling back", When: "In the agent's history. The wheel and Shift+PgUp scroll without the prefix."}
	for _, k := range pane.Keys() {
		history.Keys = append(history.Keys, keys.Key{Names: strings.Fields(strings.ReplaceAll(k.Keys, ",", " ")), Help: sentence(k.Help)})
	}
	return slices.Concat([]keys.Group{keys.Menu, keys.Prompt, keys.List, keys.Feed, history}, browser.Groups(), []keys.Group{keys.Field})
}

func sentence(text string) string { return strings.ToUpper(text[:1]) + text[1:] }

func (a *app) helpPage(th *theme.Theme, width int) (title string, lines []string) {
	lines = widget.Wrap("The prefix key is "+string(a.settings.Prefix)+". Every other key goes to "+a.agent+".", width)
	return th.Accent.Bold(true).Render("Keys"), append(lines, widget.Keys(th, keyTable(), width)...)
}

// drawMenu lists the keys that may follow the prefix, down its columns.
func (a *app) drawMenu(c *chrome) []string {
	th, l, all := a.theme, a.layout, keys.Menu.Keys
	columns := max(1, min((l.cols-3)/menuColumn, 7))
	lines := make([]string, (len(all)+columns-1)/columns)
	for i, k := range all {
		y, hint := i%len(lines), k.Hint
		if k.Action == keys.Pause && a.paused {
			hint = "resume"
		}
		c.targets = append(c.targets, target{
			rect:  rect{1 + ansi.StringWidth(lines[y]), 1 + y, menuColumn, 1},
			click: func(int, int) { a.do(k.Action) },
		})
		lines[y] += theme.Fit(" "+th.Accent.Bold(true).Render(k.Labels()[0])+" "+hint, menuColumn)
	}
	return th.Box(th.Accent.Bold(true).Render(string(a.settings.Prefix)), "", lines, l.cols, min(len(lines)+2, l.rows-1), true)
}
