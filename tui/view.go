package tui

import (
	"strings"
	"time"

	tea "charm.land/bubbletea/v2"

	"belay/tui/feed"
	"belay/tui/keys"
	"belay/tui/theme"
	"belay/tui/widget"
)

// chrome is what belay draws around the pane, and where the mouse finds it.
type chrome struct {
	// main is what stays in view of the pane or the browser.
	main rect
	// side goes beside main, and lower between it and the status line.
	side, lower []string
	browser     []string
	targets     []target
}

// sheet is a framed page that rises from the status line.
type sheet struct {
	draw func(th *theme.Theme, width int) (title string, lines []string)
	// about is the entry that the page explains, if any.
	about *feed.Entry
	page  widget.Page
}

func titled(title string, draw func(th *theme.Theme, width int) []string) *sheet {
	return &sheet{draw: func(th *theme.Theme, width int) (string, []string) {
		return th.Accent.Bold(true).Render(title), draw(th, width)
	}}
}

func (a *app) View() tea.View {
	c, view := a.dress(), tea.View{AltScreen: true}
	main, shift := c.browser, 0
	if a.focus != onBrowser {
		// The pane keeps its size under a sheet, and slides up to keep its latest lines in view.
		main = a.pane.Lines()
		shift = max(0, a.pane.Bottom()+1-c.main.height)
	}
	a.pane.Place(0, -shift)
	a.pane.Dress(&view, a.agentHasKeys())
	if view.Cursor != nil && !c.main.holds(view.Cursor.X, view.Cursor.Y) {
		view.Cursor = nil
	}

	var out strings.Builder
	for y := range c.main.height {
		if y+shift < len(main) {
			out.WriteString(main[y+shift])
		}
		if y < len(c.side) {
			out.WriteString(c.side[y])
		}
		out.WriteByte('\n')
	}
	for _, line := range c.lower {
		out.WriteString(line + "\n")
	}
	status, cursor := a.statusLine()
	out.WriteString(status)
	if cursor > 0 {
		view.Cursor = tea.NewCursor(min(cursor, a.layout.cols-1), a.layout.rows-1)
	}

	if view.WindowTitle == "" {
		view.WindowTitle = "belay: " + a.agent
	}
	if a.asking.Open() && !a.asking.Offered() {
		view.WindowTitle = "belay: " + a.agent + " waits for approval"
		view.ProgramStatus = &tea.ProgramStatus{State: tea.ProgramStateBlocked, Kind: tea.ProgramStatusKindPermission, App: "belay"}
	}
	view.Content = out.String()
	return view
}

// dress returns the chrome, and draws it first if it is stale.
func (a *app) dress() *chrome {
	if a.chrome != nil {
		return a.chrome
	}
	c, l := &chrome{}, a.layout
	a.chrome = c
	a.drawLower(c)
	c.main = rect{0, 0, l.cols, l.rows - 1 - len(c.lower)}
	for i := range c.targets {
		c.targets[i].y += c.main.height
	}
	switch {
	case a.focus == onBrowser:
		c.browser = strings.Split(a.browser.View(), "\n")
	case l.side > 0:
		c.main.width -= l.side
		c.side = a.drawSide(c, rect{c.main.width, 0, l.side, c.main.height})
	}
	c.targets = append(c.targets, target{rect: rect{0, l.rows - 1, l.cols, 1}, click: func(int, int) {
		a.menu = !a.menu && !a.prompting()
	}})
	return c
}

// drawLower draws the topmost thing that belongs above the status line. Its
// targets are counted from its own top.
func (a *app) drawLower(c *chrome) {
	l := a.layout
	switch {
	case a.prompting():
		c.lower = a.asking.Sheet(a.theme, l.cols, l.sheetRows(), time.Now())
		c.targets = []target{{rect{0, 0, l.cols, len(c.lower)}, a.asking.Click, a.asking.Scroll}}
		return
	case a.menu:
		c.lower = a.drawMenu(c)
	case a.sheet != nil:
		c.lower = a.drawSheet(c, a.sheet)
	case a.focus == onPanel && l.side == 0:
		c.lower = a.drawBox(c, a.tab, rect{0, 0, l.cols, min(l.sheetRows(), max(10, l.rows*3/5))}, true)
	case a.focus == onAgent && l.below > 0:
		c.lower = append(a.drawStrip(c, rect{0, 0, l.cols, l.below}), a.drawNotices(l.sheetRows()-l.below)...)
		return
	default:
		c.lower = a.drawNotices(l.sheetRows())
		return
	}
	c.lower = append(c.lower, a.drawNotices(l.rows-1-len(c.lower))...)
}

func (a *app) drawSheet(c *chrome, s *sheet) []string {
	th, l := a.theme, a.layout
	title, lines := s.draw(th, l.cols-4)
	lines = s.page.Window(lines, l.sheetRows()-2)
	height := min(len(lines)+2, l.sheetRows())
	c.targets = []target{{rect: rect{0, 0, l.cols, height}, scroll: func(action keys.Action) { s.page.Move(action) }}}
	return th.Box(title, theme.Fill(th.Accent, s.page.Position()), widget.Indent(lines), l.cols, height, true)
}
