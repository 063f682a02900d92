// Package term is a terminal emulator with xterm's screen model and no I/O of its own.
//
// Start at [New]. [Terminal.Write] takes a program's output, [Terminal.Replies]
// gives the answers to its queries, [Terminal.Render] draws the result, and
// [Terminal.Key] and its like encode input for the modes that the program set.
// A Terminal is not safe for concurrent use.
package term

import "strings"

// The largest screen. Sizes beyond it are clamped.
const (
	MaxCols = 2000
	MaxRows = 1000
)

// Terminal is the state of one emulated terminal.
type Terminal struct {
	cols, rows int
	main, alt  screen
	screen     *screen // main or alt
	history    history
	cur        cursor
	margins    rect
	tabs       []bool
	modes      modeSet
	savedModes modeSet
	otherKeys  int // xterm's modifyOtherKeys level
	shape      CursorShape
	repeat     glyph // what REP repeats
	frozen     frame // what is shown during a synchronized update

	parser  parser
	texts   textTable
	runes   runeTable
	scratch line

	outer     Outer
	awaiting  bool
	overrides map[int]Color // colours that the program redefined
	replies   []byte
	deferred  []func() string

	title    string
	titles   []string
	status   Status
	progress Progress
	notice   Notification // a kitty notification that is arriving in parts
	events   []Event
}

// screen is the main or the alternate screen.
type screen struct {
	lines []*line
	saved cursor
	kitty []int // the stack of keyboard flags
}

// rect is a block of cells; right and bottom are inside it.
type rect struct{ left, top, right, bottom int }

// New returns a blank terminal of the given size.
func New(cols, rows int) *Terminal {
	t := &Terminal{}
	t.cols, t.rows = clampSize(cols, rows)
	t.reset()
	return t
}

func clampSize(cols, rows int) (int, int) {
	// Two columns at least, so that a wide character always has a place.
	return clamp(cols, 2, MaxCols), clamp(rows, 1, MaxRows)
}

func clamp(n, low, high int) int { return max(low, min(n, high)) }

// reset is RIS. The history and the title stay, as in xterm.
func (t *Terminal) reset() {
	t.main = screen{lines: fitLines(nil, t.cols, t.rows)}
	t.alt = screen{lines: fitLines(nil, t.cols, t.rows)}
	t.screen = &t.main
	t.cur = cursor{}
	t.margins = t.whole()
	t.tabs = fitTabs(nil, t.cols)
	t.modes, t.savedModes = defaultModes, defaultModes
	t.otherKeys, t.shape, t.repeat = 0, 0, 0
	t.overrides = nil
	t.status, t.progress = Status{}, Progress{}
}

// softReset is DECSTR.
func (t *Terminal) softReset() {
	t.modes &^= modeInsert | modeCursorKeys | modeKeypad | modeReverseWrap | modeSideMargins
	t.modes |= modeCursorVisible | modeWrap
	t.margins = t.whole()
	t.cur = cursor{x: t.cur.x, y: t.cur.y}
	t.screen.saved = cursor{}
}

func (t *Terminal) whole() rect { return rect{0, 0, t.cols - 1, t.rows - 1} }

// Size returns the screen's columns and rows.
func (t *Terminal) Size() (cols, rows int) { return t.cols, t.rows }

// Title returns the title that the program set, free of control characters.
func (t *Terminal) Title() string { return t.title }

// Span gives the numbers of the oldest line kept and of the screen's first row.
// A line keeps its number as it scrolls away, until the next resize. The
// alternate screen has no history.
func (t *Terminal) Span() (oldest, top int) {
	f := t.shown()
	if f.alt {
		return f.top, f.top
	}
	return min(t.history.dropped, f.top), f.top
}

// Cell returns the cell at a place on the screen, or a zero Cell outside it.
func (t *Terminal) Cell(x, y int) Cell {
	if x < 0 || y < 0 || x >= t.cols || y >= t.rows {
		return Cell{}
	}
	return t.export(t.shown().lines[y].cells[x])
}

// Line returns the cells of a numbered line, without the blanks at its end, and
// whether its text goes on in the next line.
func (t *Terminal) Line(number int) (cells []Cell, wrapped bool) {
	l := t.numbered(number)
	cells = make([]Cell, l.contentEnd())
	for x := range cells {
		cells[x] = t.export(l.cells[x])
	}
	return cells, l.wrapped
}

// Text returns the screen as plain text, a line for each row, without trailing spaces.
func (t *Terminal) Text() string {
	_, top := t.Span()
	return t.plain(top, top+t.rows)
}

// History returns the lines above the screen in the form of [Terminal.Text].
func (t *Terminal) History() string { return t.plain(t.Span()) }

func (t *Terminal) plain(from, to int) string {
	rows := make([]string, 0, to-from)
	var text []byte
	for n := from; n < to; n++ {
		l := t.numbered(n)
		text = text[:0]
		for _, c := range l.cells[:l.used] {
			text = t.appendGlyph(text, c.glyph)
		}
		rows = append(rows, strings.TrimRight(string(text), " "))
	}
	return strings.Join(rows, "\n")
}

// numbered returns a line of the screen or the history, good until the next call.
func (t *Terminal) numbered(number int) *line {
	f := t.shown()
	if y := number - f.top; y >= 0 && y < t.rows {
		return f.lines[y]
	}
	t.tidyTexts()
	var stored storedLine
	if i := number - t.history.dropped; i >= 0 && i < t.history.len() && number < f.top && !f.alt {
		stored = t.history.at(i)
	}
	t.decode(stored, &t.scratch)
	return &t.scratch
}
