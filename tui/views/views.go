// Package views holds the panel's lists beside the feed: changed files,
// processes and hosts. Each is given its data, and fetches nothing. Start with Changes.
package views

import (
	"belay/tui/keys"
	"belay/tui/theme"
	"belay/tui/widget"
)

// table is rows under a cursor.
type table[Row any] struct {
	rows []Row
	list widget.List
}

// Do moves the cursor.
func (t *table[Row]) Do(action keys.Action) { t.list.Move(action, len(t.rows)) }

// Pick puts the cursor on a line in view, and reports whether it was there already.
func (t *table[Row]) Pick(y int) bool {
	before := t.list.At
	return t.list.Pick(y, len(t.rows)) && t.list.At == before
}

// Selected is the row under the cursor.
func (t *table[Row]) Selected() (row Row, ok bool) {
	if t.list.At >= len(t.rows) {
		return row, false
	}
	return t.rows[t.list.At], true
}

// replace takes new rows, and keeps the cursor on the row that it was on.
func (t *table[Row]) replace(rows []Row, same func(a, b Row) bool) {
	selected, ok := t.Selected()
	t.rows, t.list.At = rows, max(0, min(t.list.At, len(rows)-1))
	for i := 0; ok && i < len(rows); i++ {
		if same(rows[i], selected) {
			t.list.At = i
			return
		}
	}
}

func (t *table[Row]) lines(th *theme.Theme, width, height int, focused bool, empty string, draw func(Row) string) []string {
	if len(t.rows) == 0 {
		return widget.Empty(th, empty, width)
	}
	return t.list.Lines(th, len(t.rows), width, height, focused, func(i int) string { return draw(t.rows[i]) })
}
