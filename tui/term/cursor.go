package term

// CursorShape is the argument of DECSCUSR.
type CursorShape int

// The shapes. The default is whatever the user's terminal shows.
const (
	DefaultCursor CursorShape = iota
	BlinkingBlock
	SteadyBlock
	BlinkingUnderline
	SteadyUnderline
	BlinkingBar
	SteadyBar
)

// Cursor is the cursor as it is shown.
type Cursor struct {
	X, Y    int
	Visible bool
	Shape   CursorShape
	Color   Color // zero unless the program set one
}

// Cursor returns the cursor of the frame that is shown.
func (t *Terminal) Cursor() Cursor { return t.shown().cursor }

// cursor is all that DECSC saves.
type cursor struct {
	x, y        int
	wrapNext    bool // the last column was just printed
	origin      bool
	pen         pen
	charsets    [4]byte // G0 to G3: zero for ASCII, or the final byte that chose the set
	shift       uint8
	singleShift uint8
}

const tabWidth = 8

func fitTabs(tabs []bool, cols int) []bool {
	for x := len(tabs); x < cols; x++ {
		tabs = append(tabs, x%tabWidth == 0)
	}
	return tabs[:cols]
}

func (t *Terminal) fullWidth() bool { return t.margins.left == 0 && t.margins.right == t.cols-1 }

func (t *Terminal) betweenSides() bool {
	return t.cur.x >= t.margins.left && t.cur.x <= t.margins.right
}

func (t *Terminal) withinMargins() bool {
	return t.betweenSides() && t.cur.y >= t.margins.top && t.cur.y <= t.margins.bottom
}

// rightEdge is the last column that the cursor can reach from where it is.
func (t *Terminal) rightEdge() int {
	if t.cur.x <= t.margins.right {
		return t.margins.right
	}
	return t.cols - 1
}

func (t *Terminal) leftEdge() int {
	if t.cur.x >= t.margins.left {
		return t.margins.left
	}
	return 0
}

// addressable is the area that absolute positions refer to.
func (t *Terminal) addressable() rect {
	if t.cur.origin {
		return t.margins
	}
	return t.whole()
}

// position is the cursor's place within the addressable area.
func (t *Terminal) position() (x, y int) {
	area := t.addressable()
	return max(t.cur.x-area.left, 0), max(t.cur.y-area.top, 0)
}

func (t *Terminal) moveTo(x, y int) {
	area := t.addressable()
	t.cur.x, t.cur.y = min(area.left+x, area.right), min(area.top+y, area.bottom)
	t.cur.wrapNext = false
}

// moveDown moves by n rows, up if negative, and stops at a margin in its way.
func (t *Terminal) moveDown(n int) {
	top, bottom := 0, t.rows-1
	if t.cur.y >= t.margins.top {
		top = t.margins.top
	}
	if t.cur.y <= t.margins.bottom {
		bottom = t.margins.bottom
	}
	t.cur.y, t.cur.wrapNext = clamp(t.cur.y+n, top, bottom), false
}

func (t *Terminal) moveRight(n int) {
	t.cur.x, t.cur.wrapNext = min(t.cur.x+n, t.rightEdge()), false
}

func (t *Terminal) moveLeft(n int) {
	c, left := &t.cur, t.leftEdge()
	if both := modeWrap | modeReverseWrap; t.modes&both == both {
		if c.wrapNext {
			n--
		}
		for n > c.x-left && c.y > 0 && t.screen.lines[c.y-1].wrapped {
			n -= c.x - left + 1
			c.x, c.y = t.margins.right, c.y-1
		}
	}
	c.x, c.wrapNext = max(c.x-n, left), false
}

func (t *Terminal) carriageReturn() {
	if t.cur.origin {
		t.cur.x = t.margins.left
	}
	t.cur.x, t.cur.wrapNext = t.leftEdge(), false
}

// index moves down a row, and scrolls at the bottom margin.
func (t *Terminal) index() {
	if t.cur.y == t.margins.bottom && t.betweenSides() {
		t.scrollUp(1)
	}
	t.moveDown(1)
}

func (t *Terminal) reverseIndex() {
	if t.cur.y == t.margins.top && t.betweenSides() {
		t.scroll(t.margins, -1)
	}
	t.moveDown(-1)
}

// indexSideways is DECFI for a step of 1 and DECBI for -1.
func (t *Terminal) indexSideways(step int) {
	if step > 0 && t.cur.x == t.margins.right || step < 0 && t.cur.x == t.margins.left {
		t.shiftColumns(t.margins.left, -step)
		return
	}
	t.cur.x, t.cur.wrapNext = clamp(t.cur.x+step, 0, t.cols-1), false
}

func (t *Terminal) tabForward(n int) {
	for right := t.rightEdge(); n > 0 && t.cur.x < right; {
		t.cur.x++
		if t.tabs[t.cur.x] {
			n--
		}
	}
}

func (t *Terminal) tabBack(n int) {
	t.cur.wrapNext = false
	for left := t.addressable().left; n > 0 && t.cur.x > left; {
		t.cur.x--
		if t.tabs[t.cur.x] {
			n--
		}
	}
}

func (t *Terminal) clearTabs(which int) {
	switch which {
	case 0:
		t.tabs[t.cur.x] = false
	case 3:
		clear(t.tabs)
	}
}

func (t *Terminal) saveCursor() { t.screen.saved = t.cur }

func (t *Terminal) restoreCursor() {
	link := t.cur.pen.link // a link is not an attribute: it runs until it is closed
	t.cur = t.screen.saved
	t.cur.pen.link = link
}

// setMargins is DECSTBM, with rows counted from 1.
func (t *Terminal) setMargins(top, bottom int) {
	if bottom = min(bottom, t.rows); top < bottom {
		t.margins.top, t.margins.bottom = top-1, bottom-1
		t.moveTo(0, 0)
	}
}

// setSideMargins is DECSLRM, with columns counted from 1.
func (t *Terminal) setSideMargins(left, right int) {
	if right = min(right, t.cols); left < right {
		t.margins.left, t.margins.right = left-1, right-1
		t.moveTo(0, 0)
	}
}
