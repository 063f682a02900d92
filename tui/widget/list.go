// Package widget holds the small parts that the screen's views are built of: a
// list's cursor, a scrolling page, a text field and labelled facts. Start with List.
package widget

import (
	"belay/tui/keys"
	"belay/tui/theme"
)

// List is a cursor in some rows, and the window that follows it.
type List struct {
	At          int
	top, height int
}

// Move applies an action to a list of n rows, and reports whether it was a move.
func (l *List) Move(action keys.Action, n int) bool {
	step, ok := distance(action, l.height, n)
	l.At = clamp(l.At+step, n-1)
	return ok
}

// Pick puts the cursor on a line of the window, if a row is there.
func (l *List) Pick(y, n int) bool {
	if y < 0 || y >= l.height || l.top+y >= n {
		return false
	}
	l.At = l.top + y
	return true
}

// Lines draws the rows in view, with the cursor's row marked if the list has the focus.
func (l *List) Lines(th *theme.Theme, n, width, height int, focused bool, row func(i int) string) []string {
	l.height = max(0, height)
	l.At = clamp(l.At, n-1)
	l.top = clamp(min(max(l.top, l.At-l.height+1), l.At), n-l.height)
	lines := make([]string, 0, l.height)
	for i := l.top; i < min(n, l.top+l.height); i++ {
		line := theme.Fit(row(i), width)
		if focused && i == l.At {
			line = theme.Fill(th.Selected, line)
		}
		lines = append(lines, line)
	}
	return lines
}

func distance(action keys.Action, height, n int) (rows int, isMove bool) {
	switch action {
	case keys.Up:
		return -1, true
	case keys.Down:
		return 1, true
	case keys.PageUp:
		return -max(1, height-1), true
	case keys.PageDown:
		return max(1, height-1), true
	case keys.First:
		return -n, true
	case keys.Last:
		return n, true
	default:
		return 0, false
	}
}

func clamp(n, most int) int { return max(0, min(n, most)) }
