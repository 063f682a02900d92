package term

import "unicode/utf8"

// Color is the default colour (zero), a palette entry or a true colour.
type Color uint32

const (
	colorBasic Color = (iota + 1) << 24 // set by SGR 30 to 37 and their like, which bold may brighten
	colorIndexed
	colorRGB
	colorKind Color = 0xff << 24
)

// RGB returns a true colour.
func RGB(r, g, b uint8) Color { return colorRGB | Color(r)<<16 | Color(g)<<8 | Color(b) }

// Index returns the colour's place in the palette, if it has one.
func (c Color) Index() (n int, ok bool) {
	return int(c & 0xff), c&colorKind == colorBasic || c&colorKind == colorIndexed
}

// Channels returns the parts of a true colour.
func (c Color) Channels() (r, g, b int) {
	return int(c >> 16 & 0xff), int(c >> 8 & 0xff), int(c & 0xff)
}

// Attr is a set of text attributes.
type Attr uint32

// The attributes. At most one of the underlines is set.
const (
	Bold Attr = 1 << iota
	Faint
	Italic
	Blink
	Reverse
	Conceal
	Strike
	Overline
	Underline
	DoubleUnderline
	CurlyUnderline
	DottedUnderline
	DashedUnderline
	protected // from selective erasure

	anyUnderline = Underline | DoubleUnderline | CurlyUnderline | DottedUnderline | DashedUnderline
)

// Style is how a cell looks.
type Style struct {
	Fg, Bg         Color
	UnderlineColor Color
	Attr           Attr
}

// Cell is one place on the screen.
type Cell struct {
	// Text is one grapheme cluster: a space if blank, and empty in the second half of a wide one.
	Text string
	// Width is 1 or 2, and 0 in the second half of a wide cluster.
	Width int
	Style Style
	// Link is the address of the cell's OSC 8 link.
	Link string
}

// glyph is a rune, or the id of a cluster in the text table, with flags. Zero is blank.
type glyph uint32

const (
	glyphWide    glyph = 1 << 31
	glyphCluster glyph = 1 << 30
	glyphTail    glyph = 1 << 29 // the second half of a wide glyph
	glyphGap     glyph = 1 << 28 // left over where a wide glyph did not fit the row
	glyphValue         = glyphGap - 1
)

func (g glyph) rune() rune { return rune(g & glyphValue) }

func (g glyph) id() textID { return textID(g & glyphValue) }

func (g glyph) width() int {
	switch {
	case g&glyphWide != 0:
		return 2
	case g == glyphTail:
		return 0
	}
	return 1
}

// pen is what a cell takes from the cursor that prints it.
type pen struct {
	Style
	link textID // "params;address"
}

// cell holds no pointer, so that rows are copied and cleared as plain memory.
type cell struct {
	glyph glyph
	pen   pen
}

func (t *Terminal) appendGlyph(text []byte, g glyph) []byte {
	switch {
	case g == glyphTail:
		return text
	case g&glyphCluster != 0:
		return append(text, t.texts.get(g.id())...)
	case g.rune() == 0:
		return append(text, ' ')
	}
	return utf8.AppendRune(text, g.rune())
}

func (t *Terminal) export(c cell) Cell {
	var buf [maxCluster]byte
	out := Cell{Text: string(t.appendGlyph(buf[:0], c.glyph)), Width: c.glyph.width(), Style: c.pen.Style}
	out.Style.Attr &^= protected
	out.Link = linkAddress(t.texts.get(c.pen.link))
	return out
}

// line is one row. Every cell from used on is zero.
type line struct {
	cells   []cell
	used    int
	wrapped bool // the text goes on in the next row
}

// fitLines crops or pads rows to a size.
func fitLines(lines []*line, cols, rows int) []*line {
	fitted := make([]*line, rows)
	for y := range fitted {
		l := &line{cells: make([]cell, cols)}
		if y < len(lines) {
			lines[y].split(cols)
			l.used = copy(l.cells, lines[y].cells[:lines[y].used])
		}
		fitted[y] = l
	}
	return fitted
}

// split blanks a wide glyph that lies across the border between x-1 and x.
func (l *line) split(x int) {
	if x < l.used && l.cells[x].glyph == glyphTail {
		l.cells[x-1].glyph, l.cells[x].glyph = 0, 0
	}
}

// open makes cells[from:to] ready to be overwritten, and returns them.
func (l *line) open(from, to int) []cell {
	l.split(from)
	l.split(to)
	l.used = max(l.used, to)
	return l.cells[from:to]
}

// fill sets cells[from:to].
func (l *line) fill(from, to int, c cell) {
	if to == len(l.cells) {
		l.wrapped = false
	}
	if c == (cell{}) && to >= l.used {
		if from < l.used {
			l.split(from)
			clear(l.cells[from:l.used])
			l.used = from
		}
		return
	}
	cells := l.open(from, to)
	for i := range cells {
		cells[i] = c
	}
}

// shift moves cells[from:to] right by n, or left if n is negative, and fills what is left open.
func (l *line) shift(from, to, n int, blank cell) {
	n = clamp(n, from-to, to-from)
	cells := l.open(from, to)
	if n > 0 {
		l.split(to - n)
		copy(cells[n:], cells)
		cells = cells[:n]
	} else {
		l.split(from - n)
		cells = cells[copy(cells, cells[-n:]):]
	}
	for i := range cells {
		cells[i] = blank
	}
}

// paste copies cells in at x, without the halves of wide glyphs at their ends.
func (l *line) paste(x int, cells []cell) {
	to := l.open(x, x+len(cells))
	copy(to, cells)
	if to[0].glyph == glyphTail {
		to[0].glyph = 0
	}
	if last := &to[len(to)-1]; last.glyph&glyphWide != 0 {
		last.glyph = 0
	}
}

// contentEnd is the column after the last cell that was printed.
func (l *line) contentEnd() int {
	end := l.used
	for end > 0 && l.cells[end-1].glyph&^glyphGap == 0 {
		end--
	}
	return end
}
