package term

import "slices"

// blank is what erasing leaves: the current background and nothing else.
func (t *Terminal) blank() cell { return cell{pen: pen{Style: Style{Bg: t.cur.pen.Bg}}} }

// scrollUp scrolls within the margins. Rows that leave the top of the main
// screen go to the history, also above a bottom margin: inline agents rely on that.
func (t *Terminal) scrollUp(n int) {
	if t.screen == &t.main && t.margins.top == 0 && t.fullWidth() {
		for _, l := range t.main.lines[:min(n, t.margins.bottom+1)] {
			t.history.push(t.encode(l, t.history.makeRoom()))
		}
	}
	t.scroll(t.margins, n)
}

// scroll moves an area's content up by n rows, or down if n is negative.
func (t *Terminal) scroll(area rect, n int) {
	lines := t.screen.lines[area.top : area.bottom+1]
	if n < 0 {
		slices.Reverse(lines)
		defer slices.Reverse(lines)
		n = -n
	}
	n = min(n, len(lines))
	switch kept := len(lines) - n; {
	case !t.fullWidth():
		for y, l := range lines[:kept] {
			l.paste(area.left, lines[y+n].cells[area.left:area.right+1])
		}
	case n == 1:
		first := lines[0]
		copy(lines, lines[1:])
		lines[kept] = first
	default:
		slices.Reverse(lines[:n])
		slices.Reverse(lines[n:])
		slices.Reverse(lines)
	}
	for _, l := range lines[len(lines)-n:] {
		l.fill(area.left, area.right+1, t.blank())
	}
}

// deleteLines is DL, and IL if n is negative.
func (t *Terminal) deleteLines(n int) {
	if t.withinMargins() {
		area := t.margins
		area.top = t.cur.y
		t.scroll(area, n)
		t.carriageReturn()
	}
}

// insertCells is ICH, and DCH if n is negative.
func (t *Terminal) insertCells(n int) {
	if t.betweenSides() {
		t.screen.lines[t.cur.y].shift(t.cur.x, t.margins.right+1, n, t.blank())
		t.cur.wrapNext = false
	}
}

// insertColumns is DECIC, and DECDC if n is negative.
func (t *Terminal) insertColumns(n int) {
	if t.withinMargins() {
		t.shiftColumns(t.cur.x, n)
	}
}

func (t *Terminal) shiftColumns(from, n int) {
	for _, l := range t.screen.lines[t.margins.top : t.margins.bottom+1] {
		l.shift(from, t.margins.right+1, n, t.blank())
	}
}

// erase blanks an area; if selective, all but its protected cells.
func (t *Terminal) erase(area rect, selective bool) {
	if !selective {
		t.fill(area, t.blank())
		return
	}
	for y := area.top; y <= area.bottom; y++ {
		l := t.screen.lines[y]
		for x := area.left; x <= area.right; x++ {
			if l.cells[x].pen.Attr&protected == 0 {
				l.fill(x, x+1, t.blank())
			}
		}
	}
}

func (t *Terminal) fill(area rect, c cell) {
	for y := area.top; y <= area.bottom && area.left <= area.right; y++ {
		t.screen.lines[y].fill(area.left, area.right+1, c)
	}
}

func (t *Terminal) eraseCells(n int) {
	c := &t.cur
	t.erase(rect{c.x, c.y, min(c.x+n, t.cols) - 1, c.y}, false)
	c.wrapNext = false
}

func (t *Terminal) eraseLine(part int, selective bool) {
	area := rect{0, t.cur.y, t.cols - 1, t.cur.y}
	switch part {
	case 0:
		// Programs such as grep end a colour with EL. At the end of a full row, that must not eat the last character.
		if t.cur.wrapNext && t.cur.x == t.cols-1 {
			return
		}
		area.left = t.cur.x
	case 1:
		area.right = t.cur.x
	case 2:
	default:
		return
	}
	t.erase(area, selective)
	t.cur.wrapNext = false
}

func (t *Terminal) eraseDisplay(part int, selective bool) {
	area := t.whole()
	switch part {
	case 0:
		area.top = t.cur.y + 1
	case 1:
		area.bottom = t.cur.y - 1
	case 2:
	case 3:
		t.history.clear()
		return
	default:
		return
	}
	t.eraseLine(part, selective)
	t.erase(area, selective)
	if n := t.history.len(); part == 2 && n > 0 && t.screen == &t.main {
		t.history.unwrapLast()
	}
}

// rectArg reads top, left, bottom and right from the parameters, starting at i.
func (t *Terminal) rectArg(i int) rect {
	p, area := &t.parser, t.addressable()
	return rect{
		top:    area.top + p.arg(i, 1) - 1,
		left:   area.left + p.arg(i+1, 1) - 1,
		bottom: min(area.top+p.arg(i+2, t.rows)-1, area.bottom),
		right:  min(area.left+p.arg(i+3, t.cols)-1, area.right),
	}
}

// fillRect is DECFRA.
func (t *Terminal) fillRect() {
	if r := t.parser.arg(0, 0); r >= ' ' && r < del {
		t.fill(t.rectArg(1), cell{glyph(r), t.cur.pen})
	}
}

// copyRect is DECCRA.
func (t *Terminal) copyRect() {
	from, area := t.rectArg(0), t.addressable()
	x, y := area.left+t.parser.arg(6, 1)-1, area.top+t.parser.arg(5, 1)-1
	width, height := min(from.right-from.left, area.right-x)+1, min(from.bottom-from.top, area.bottom-y)+1
	if width <= 0 || height <= 0 {
		return
	}
	block := make([][]cell, height)
	for i := range block {
		block[i] = slices.Clone(t.screen.lines[from.top+i].cells[from.left : from.left+width])
	}
	for i, cells := range block {
		t.screen.lines[y+i].paste(x, cells)
	}
}

// alignmentPattern is DECALN.
func (t *Terminal) alignmentPattern() {
	t.margins = t.whole()
	t.fill(t.margins, cell{glyph: 'E'})
	t.moveTo(0, 0)
}
