package term

// Place is a cell of a numbered line.
type Place struct{ Line, X int }

// Before reports whether p comes first in reading order.
func (p Place) Before(q Place) bool { return p.Line < q.Line || p.Line == q.Line && p.X < q.X }

// Resize changes the screen's size. The main screen and the history are wrapped
// again and lose no text; the alternate screen is cropped, for its program redraws it.
// Each place to follow is moved to where its text now stands.
func (t *Terminal) Resize(cols, rows int, follow ...*Place) {
	cols, rows = clampSize(cols, rows)
	if cols == t.cols && rows == t.rows {
		return
	}
	t.EndUpdate()
	t.frozen.lines = nil
	if t.screen == &t.alt {
		_, before := t.Span()
		t.reflow(cols, rows, &t.main.saved, nil)
		_, after := t.Span()
		for _, p := range follow {
			p.Line, p.X = p.Line+after-before, min(p.X, cols-1)
		}
	} else {
		t.reflow(cols, rows, &t.cur, follow)
	}
	t.alt.lines = fitLines(t.alt.lines, cols, rows)
	t.margins = t.whole()
	t.tabs = fitTabs(t.tabs, cols)
	for _, c := range []*cursor{&t.cur, &t.main.saved, &t.alt.saved} {
		c.wrapNext = c.wrapNext && c.x == cols-1
		c.x, c.y = min(c.x, cols-1), min(c.y, rows-1)
	}
	t.tidyTexts()
}

// anchor follows a place in the text through a reflow. Its x may be one past the last column.
type anchor struct {
	x, line int
	moved   bool
}

// reflow passes the main screen through the history at the new width, and takes the last rows back.
func (t *Terminal) reflow(cols, rows int, c *cursor, follow []*Place) {
	last := t.rows - 1
	for last > c.y && t.main.lines[last].contentEnd() == 0 {
		last--
	}
	full := last == t.rows-1
	top, at := anchor{line: t.history.len()}, anchor{x: c.x, line: t.history.len() + c.y}
	if c.wrapNext {
		at.x++
	}
	for _, l := range t.main.lines[:last+1] {
		t.history.push(t.encode(l, nil))
	}
	if cols != t.cols {
		w := wrapper{t: t, anchors: []*anchor{&top, &at}, row: line{cells: make([]cell, cols)}}
		followed := make([]anchor, len(follow))
		for i, p := range follow {
			followed[i] = anchor{x: p.X, line: max(0, min(p.Line-t.history.dropped, t.history.len()-1))}
			w.anchors = append(w.anchors, &followed[i])
		}
		t.history = w.rewrap(t.history)
		for i, a := range followed {
			*follow[i] = Place{a.line + t.history.dropped, min(a.x, cols-1)}
		}
	}
	t.cols, t.rows = cols, rows

	h := &t.history
	first := max(h.len()-rows, 0)
	if !full {
		first = max(first, top.line)
	}
	t.main.lines = fitLines(nil, cols, rows)
	for y, stored := range h.lines[first:] {
		t.decode(stored, t.main.lines[y])
		h.bytes -= cap(stored.data)
	}
	h.lines = h.lines[:first]
	c.x, c.y, c.wrapNext = min(at.x, cols-1), max(at.line-first, 0), at.x == cols
}

// wrapper breaks stored lines at a new width.
type wrapper struct {
	t       *Terminal
	anchors []*anchor
	row     line // being filled
	out     history
}

func (w *wrapper) rewrap(old history) history {
	w.out.dropped = old.dropped
	onScreen := w.anchors[0].line
	var source line
	for i, stored := range old.lines {
		if i < onScreen && w.row.used == 0 && !stored.wrapped && int(stored.width) <= len(w.row.cells) {
			w.move(i, func(at int) (int, bool) { return at, true })
			w.out.push(stored)
			continue
		}
		w.t.decode(stored, &source)
		source.wrapped = source.wrapped && i < old.len()-1
		w.add(&source, i)
	}
	return w.out
}

func (w *wrapper) add(source *line, number int) {
	cols, end := len(w.row.cells), source.used
	if !source.wrapped {
		end = source.contentEnd()
	}
	for x, c := range source.cells[:end] {
		if c.glyph == glyphGap {
			continue
		}
		if w.row.used+c.glyph.width() > cols {
			w.flush(true)
		}
		w.move(number, func(at int) (int, bool) { return w.row.used, at <= x })
		w.row.cells[w.row.used] = c
		w.row.used++
	}
	w.move(number, func(at int) (int, bool) {
		if at <= end {
			return w.row.used, true
		}
		return min(w.row.used+at-end, cols-1), true
	})
	if !source.wrapped {
		// Erased cells keep their colour as far as they fit, but make no new row.
		w.row.used += copy(w.row.cells[w.row.used:], source.cells[end:source.used])
		w.flush(false)
	}
}

// move puts the anchors of a source line on the row being filled, where place finds them a column.
func (w *wrapper) move(number int, place func(x int) (int, bool)) {
	for _, a := range w.anchors {
		if a.moved || a.line != number {
			continue
		}
		if x, ok := place(a.x); ok {
			*a = anchor{x, w.out.len(), true}
		}
	}
}

func (w *wrapper) flush(wrapped bool) {
	if wrapped && w.row.used < len(w.row.cells) {
		w.row.cells[w.row.used].glyph = glyphGap
		w.row.used++
	}
	w.row.wrapped = wrapped
	w.out.push(w.t.encode(&w.row, nil))
	clear(w.row.cells[:w.row.used])
	w.row.used = 0
}
