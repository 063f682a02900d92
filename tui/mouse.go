package tui

import (
	"slices"

	tea "charm.land/bubbletea/v2"

	"belay/tui/keys"
)

// target is an area that answers to the mouse. Either function may be nil.
type target struct {
	rect
	// click gets the place within the area.
	click  func(x, y int)
	scroll func(keys.Action)
}

// wheelRows is how far one notch scrolls.
const wheelRows = 3

func (a *app) mouse(msg tea.MouseMsg) {
	m, c := msg.Mouse(), a.dress()
	_, click := msg.(tea.MouseClickMsg)
	_, wheel := msg.(tea.MouseWheelMsg)
	switch {
	case a.pane.Dragging():
		a.queue(a.pane.Input(msg))
	case c.main.holds(m.X, m.Y) && a.focus == onBrowser:
		a.queue(a.browser.Update(msg))
		a.chrome = nil
	case c.main.holds(m.X, m.Y) && click && (a.focus != onAgent || a.menu || a.sheet != nil):
		a.goTo(onAgent)
	case c.main.holds(m.X, m.Y):
		a.queue(a.pane.Input(msg))
	case click && m.Button == tea.MouseLeft, wheel:
		a.hit(c.targets, m)
	}
}

func (a *app) hit(targets []target, m tea.Mouse) {
	a.chrome = nil
	direction := map[tea.MouseButton]keys.Action{tea.MouseWheelUp: keys.Up, tea.MouseWheelDown: keys.Down}[m.Button]
	for _, t := range slices.Backward(targets) {
		switch {
		case !t.holds(m.X, m.Y):
		case m.Button == tea.MouseLeft && t.click != nil:
			t.click(m.X-t.x, m.Y-t.y)
			return
		case direction != keys.None && t.scroll != nil:
			for range wheelRows {
				t.scroll(direction)
			}
			return
		}
	}
}
