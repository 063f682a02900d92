package term

import (
	"encoding/binary"
	"slices"
	"unicode/utf8"
)

// The history keeps this many lines, or fewer if they would take more than maxHistoryBytes.
const (
	HistoryLines    = 10000
	maxHistoryBytes = 32 << 20
)

// storedLine is a row as UTF-8, with the marks below where the pen changes or a glyph is unusual.
type storedLine struct {
	data    []byte
	width   int32
	wrapped bool
}

const (
	markPen     = 1 + iota // a byte of flags, then each colour that is set, and the attributes
	markLink               // a length and the link
	markCluster            // a length and the cluster
	markWide               // the next glyph is wide
	markGap
)

// spareBytes is the room that even an empty line may keep.
const spareBytes = 16

// history is a queue of the rows that have left the main screen, oldest first.
type history struct {
	lines   []storedLine
	dropped int // how many are forgotten, which is the number of the oldest
	bytes   int
}

func (h *history) len() int { return len(h.lines) }

func (h *history) at(i int) storedLine { return h.lines[i] }

func (h *history) push(l storedLine) {
	h.lines = append(h.lines, l)
	h.bytes += cap(l.data)
}

func (h *history) unwrapLast() { h.lines[len(h.lines)-1].wrapped = false }

func (h *history) clear() { *h = history{dropped: h.dropped + h.len()} }

// makeRoom forgets old lines before a push, and returns the memory of one for reuse.
// Narrowing the screen may leave more than HistoryLines; the excess goes a line at a time.
func (h *history) makeRoom() (spare []byte) {
	for n := 0; n < 2 && h.len() >= HistoryLines || h.bytes > maxHistoryBytes; n++ {
		spare = h.lines[0].data
		h.lines[0] = storedLine{}
		h.lines = h.lines[1:]
		h.bytes -= cap(spare)
		h.dropped++
	}
	const worthReusing = 1024
	if cap(spare) > worthReusing {
		return nil
	}
	return spare[:0]
}

func (t *Terminal) encode(l *line, out []byte) storedLine {
	width := l.used
	for width > 0 && !l.wrapped && l.cells[width-1] == (cell{}) {
		width--
	}
	if out == nil {
		out = make([]byte, 0, width)
	}
	var current pen
	for i := range width {
		c := &l.cells[i]
		if c.pen != current {
			out = t.encodePen(out, &current, &c.pen)
			current = c.pen
		}
		if c.glyph == 0 || c.glyph-' ' < utf8.RuneSelf-' ' {
			out = append(out, byte(c.glyph))
		} else {
			out = t.encodeGlyph(out, c.glyph)
		}
	}
	// Without this, each reused buffer would come to be as large as the longest line.
	if cap(out) > 3*len(out)+spareBytes {
		out = slices.Clone(out)
	}
	return storedLine{out, int32(width), l.wrapped}
}

func (t *Terminal) encodePen(out []byte, from, to *pen) []byte {
	if to.link != from.link {
		out = appendText(out, markLink, t.texts.get(to.link))
	}
	out = append(out, markPen, 0)
	flags := len(out) - 1
	for i, field := range [...]uint32{uint32(to.Fg), uint32(to.Bg), uint32(to.UnderlineColor), uint32(to.Attr)} {
		if field != 0 {
			out[flags] |= 1 << i
			out = binary.LittleEndian.AppendUint32(out, field)
		}
	}
	return out
}

func (t *Terminal) encodeGlyph(out []byte, g glyph) []byte {
	if g&glyphWide != 0 {
		out = append(out, markWide)
	}
	switch {
	case g == glyphTail:
		return out
	case g == glyphGap:
		return append(out, markGap)
	case g&glyphCluster != 0:
		return appendText(out, markCluster, t.texts.get(g.id()))
	}
	return utf8.AppendRune(out, g.rune())
}

func appendText(out []byte, mark byte, text string) []byte {
	return append(binary.AppendUvarint(append(out, mark), uint64(len(text))), text...)
}

// decode unpacks a stored line into l, which it makes at least as wide as the screen.
func (t *Terminal) decode(stored storedLine, l *line) {
	cells := l.cells[:0]
	var (
		current pen
		wide    glyph
	)
	for data := stored.data; len(data) > 0; {
		r, size := utf8.DecodeRune(data)
		g := glyph(r)
		data = data[size:]
		switch r {
		case markPen:
			current.Style, data = decodeStyle(data)
			continue
		case markLink:
			current.link, data = t.decodeText(data)
			continue
		case markWide:
			wide = glyphWide
			continue
		case markGap:
			g = glyphGap
		case markCluster:
			var id textID
			id, data = t.decodeText(data)
			g = glyphCluster | glyph(id)
		}
		cells = append(cells, cell{g | wide, current})
		if wide != 0 {
			cells, wide = append(cells, cell{glyphTail, current}), 0
		}
	}
	l.used, l.wrapped = len(cells), stored.wrapped
	cells = append(cells, make([]cell, max(t.cols-len(cells), 0))...)
	l.cells = cells
}

func decodeStyle(data []byte) (Style, []byte) {
	var fields [4]uint32
	flags, data := data[0], data[1:]
	for i := range fields {
		if flags&(1<<i) != 0 {
			fields[i], data = binary.LittleEndian.Uint32(data), data[4:]
		}
	}
	return Style{Color(fields[0]), Color(fields[1]), Color(fields[2]), Attr(fields[3])}, data
}

func (t *Terminal) decodeText(data []byte) (textID, []byte) {
	length, size := binary.Uvarint(data)
	data = data[size:]
	return t.texts.intern(data[:length]), data[length:]
}
