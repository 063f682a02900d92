package term

import (
	"unicode"
	"unicode/utf8"

	"github.com/charmbracelet/x/ansi"
)

// maxCluster bounds a grapheme cluster in bytes. Marks past it are dropped.
const maxCluster = 64

// runeClass is what printing needs to know of a rune.
type runeClass uint8

const (
	classWidth   runeClass = 3
	classKnown   runeClass = 4
	classJoins   runeClass = 8  // it can form a cluster with a neighbour
	classOdd     runeClass = 16 // terminals differ on its width
	classDropped runeClass = 32
)

// runeTable remembers the classes of the first two planes.
type runeTable []runeClass

func (x *runeTable) class(r rune) runeClass {
	const cached = 0x20000
	if r >= cached {
		return classify(r)
	}
	if *x == nil {
		*x = make(runeTable, cached)
	}
	if (*x)[r] == 0 {
		(*x)[r] = classify(r)
	}
	return (*x)[r]
}

func classify(r rune) runeClass {
	// A direction override would reorder the outer terminal's whole row, belay's part of it too.
	if unicode.In(r, unicode.Cc, unicode.Bidi_Control, unicode.Zl, unicode.Zp) {
		return classKnown | classDropped
	}
	s := string(r)
	width := min(ansi.GraphemeWidth.StringWidth(s), 2)
	class := classKnown | runeClass(width)
	if width == 0 || oneCluster("a"+s) || oneCluster(s+"a") || oneCluster(s+s) {
		class |= classJoins
	}
	if ansi.WcWidth.StringWidth(s) != width {
		class |= classOdd
	}
	return class
}

func oneCluster(text string) bool {
	first, _ := ansi.FirstGraphemeCluster(text, ansi.GraphemeWidth)
	return len(first) == len(text)
}

// lineDrawing is DEC's special graphics set, from "_" on.
var lineDrawing = [...]rune{
	' ', '◆', '▒', '␉', '␌', '␍', '␊', '°', '±', '␤', '␋', '┘', '┐', '┌', '└', '┼',
	'⎺', '⎻', '─', '⎼', '⎽', '├', '┤', '┴', '┬', '│', '≤', '≥', 'π', '≠', '£', '·',
}

// printASCII prints a run of printable ASCII, a row's worth at a time.
func (t *Terminal) printASCII(text []byte) {
	c := &t.cur
	for len(text) > 0 {
		if c.wrapNext || c.singleShift != 0 || c.charsets[c.shift] != 0 || t.modes&modeInsert != 0 {
			t.put(glyph(c.translate(text[0])), c.pen)
			text = text[1:]
			continue
		}
		right := t.rightEdge()
		n := min(len(text), right+1-c.x)
		cells := t.screen.lines[c.y].open(c.x, c.x+n)
		for i, b := range text[:n] {
			cells[i] = cell{glyph(b), c.pen}
		}
		t.repeat = glyph(text[n-1])
		c.advance(n, right)
		text = text[n:]
	}
}

// translate maps a character through the character set in use.
func (c *cursor) translate(b byte) rune {
	set := c.charsets[c.shift]
	if c.singleShift != 0 {
		set, c.singleShift = c.charsets[c.singleShift], 0
	}
	switch {
	case set == '0' && b >= '_':
		return lineDrawing[b-'_']
	case set == 'A' && b == '#':
		return '£'
	}
	return rune(b)
}

func (c *cursor) advance(n, right int) {
	c.wrapNext = c.x+n > right
	c.x = min(c.x+n, right)
}

func (t *Terminal) printRune(r rune) {
	class := t.runes.class(r)
	if class&classDropped != 0 || t.join(r, class) {
		return
	}
	switch class & classWidth {
	case 1:
		t.put(glyph(r), t.cur.pen)
	case 2:
		t.put(glyph(r)|glyphWide, t.cur.pen)
	}
}

// join adds r to the cluster before the cursor, if it belongs there.
func (t *Terminal) join(r rune, class runeClass) bool {
	c := &t.cur
	l, x := t.screen.lines[c.y], c.x-1
	if c.wrapNext {
		x = c.x
	}
	if x < 0 {
		return false
	}
	if l.cells[x].glyph == glyphTail {
		x--
	}
	before := l.cells[x].glyph
	if before&glyphCluster == 0 && (class|t.runes.class(before.rune()))&classJoins == 0 {
		return false
	}
	t.tidyTexts()
	old := l.cells[x]
	var buf [maxCluster + utf8.UTFMax]byte
	text := utf8.AppendRune(t.appendGlyph(buf[:0], old.glyph), r)
	first, width := ansi.FirstGraphemeCluster(text, ansi.GraphemeWidth)
	switch {
	case len(first) < len(text), before.rune() == 0 && class&classWidth != 0:
		return false
	case len(text) > maxCluster:
		return true
	}
	g := glyphCluster | glyph(t.texts.intern(text))
	if width >= 2 {
		g |= glyphWide
	}
	if g.width() == before.width() {
		l.open(x, x+g.width())[0].glyph, t.repeat = g, g
		return true
	}
	// A variation selector changed the width: print the cluster again.
	l.fill(x, x+before.width(), cell{pen: old.pen})
	c.x, c.wrapNext = x, false
	insert := t.modes & modeInsert
	t.modes &^= insert
	t.put(g, old.pen)
	t.modes |= insert
	return true
}

// put prints one glyph at the cursor.
func (t *Terminal) put(g glyph, p pen) {
	c, width := &t.cur, g.width()
	if c.wrapNext || c.x+width-1 > t.rightEdge() {
		if t.modes&modeWrap != 0 {
			t.wrap()
		} else if width == 2 {
			return
		}
	}
	l, right := t.screen.lines[c.y], t.rightEdge()
	if t.modes&modeInsert != 0 {
		l.shift(c.x, right+1, width, cell{})
	}
	cells := l.open(c.x, c.x+width)
	cells[0] = cell{g, p}
	if width == 2 {
		cells[1] = cell{glyphTail, p}
	}
	t.repeat = g
	c.advance(width, right)
}

// wrap goes on at the start of the next row.
func (t *Terminal) wrap() {
	c := &t.cur
	if l := t.screen.lines[c.y]; t.fullWidth() {
		l.wrapped = true
		if !c.wrapNext && l.cells[c.x].glyph == 0 {
			l.open(c.x, c.x+1)[0].glyph = glyphGap
		}
	}
	t.index()
	c.x = t.margins.left
}

// repeatLast is REP. More than a screenful would show no more.
func (t *Terminal) repeatLast(n int) {
	if t.repeat == 0 {
		return
	}
	for range min(n, t.cols*t.rows) {
		t.put(t.repeat, t.cur.pen)
	}
}
