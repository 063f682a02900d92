package browser

import (
	"fmt"
	"sort"

	"belay/checkpoint/textdiff"
	"belay/supervisor/event"
	"belay/tui/keys"
	"belay/tui/widget"
)

// diff is the box that shows a document.
type diff struct {
	loader[diffKey]
	doc *document
	// at is the selected part.
	at int

	// rows is the document as laid out last, beneath intro rows of other text.
	rows         []row
	width, intro int
	split        bool
	top, height  int
}

type rowKind int

const (
	blankRow rowKind = iota
	headingRow
	noteRow
	hunkRow
	codeRow
	splitRow
)

type row struct {
	kind rowKind
	part int
	note string
	// A codeRow has only left.
	left, right piece
}

// piece is as much of a line as fits in one row.
type piece struct {
	*line
	from, to int
}

// show keeps the place if the document is a newer one of the same files.
func (d *diff) show(doc *document, key diffKey) {
	if key.round = d.have.round; key != d.have {
		d.at, d.top = 0, 0
	}
	d.doc, d.at = doc, max(0, min(d.at, len(doc.parts)-1))
	d.layOut()
}

func (d *diff) selected() *part {
	if d.doc == nil || len(d.doc.parts) == 0 {
		return nil
	}
	return &d.doc.parts[d.at]
}

// fit lays the document out anew if its room has changed.
func (d *diff) fit(width, height, intro int, split bool) {
	d.height, d.intro = height, intro
	if width != d.width || split != d.split {
		d.width, d.split = width, split
		d.layOut()
		if d.top > 0 {
			d.reveal()
		}
	}
	d.scroll(0)
}

func (d *diff) layOut() {
	d.rows = nil
	if d.doc == nil || d.width == 0 {
		return
	}
	for i, p := range d.doc.parts {
		if p.heading != nil {
			if i > 0 {
				d.rows = append(d.rows, row{part: i - 1})
			}
			d.rows = append(d.rows, row{kind: headingRow, part: i})
			d.addNotes(i, p.heading.notes)
		} else {
			d.rows = append(d.rows, row{kind: hunkRow, part: i})
		}
		// A file with one side has nothing to put beside it.
		if d.split && p.file.Before.Exists() && p.file.After.Exists() {
			d.addSplit(i, p.lines)
			continue
		}
		for j := range p.lines {
			for _, each := range pieces(&p.lines[j], d.width-d.gutter(2)) {
				d.rows = append(d.rows, row{kind: codeRow, part: i, left: each})
			}
		}
	}
	last := len(d.doc.parts)
	if last > 0 && len(d.doc.omitted) > 0 {
		d.rows = append(d.rows, row{part: last})
	}
	d.addNotes(last, d.doc.omitted)
}

// gutter is the room before a line's text: the cursor's bar, its numbers and its sign.
func (d *diff) gutter(numbers int) int { return 1 + numbers*(d.doc.digits+1) + 2 }

func (d *diff) addNotes(part int, notes []string) {
	for _, note := range notes {
		if note == "" {
			continue
		}
		for _, text := range widget.Wrap(event.Printable(note), d.width-4) {
			d.rows = append(d.rows, row{kind: noteRow, part: part, note: text})
		}
	}
}

func (d *diff) addSplit(part int, lines []line) {
	for _, both := range sideBySide(lines) {
		room := d.width/2 - d.gutter(1)
		left, right := pieces(both[0], room), pieces(both[1], room)
		for i := range max(len(left), len(right)) {
			r := row{kind: splitRow, part: part}
			if i < len(left) {
				r.left = left[i]
			}
			if i < len(right) {
				r.right = right[i]
			}
			d.rows = append(d.rows, r)
		}
	}
}

// sideBySide puts each edited line beside what it became. Either side may be nil.
func sideBySide(lines []line) (rows [][2]*line) {
	var sides [2][]*line
	flush := func() {
		for len(sides[0])+len(sides[1]) > 0 {
			var both [2]*line
			waits := func(i int) bool {
				return len(sides[i]) == 0 || sides[i][0].paired && len(sides[1-i]) > 0 && !sides[1-i][0].paired
			}
			for i, waiting := range []bool{waits(0), waits(1)} {
				if !waiting {
					both[i], sides[i] = sides[i][0], sides[i][1:]
				}
			}
			rows = append(rows, both)
		}
	}
	for i := range lines {
		switch l := &lines[i]; l.op {
		case textdiff.Removed:
			sides[0] = append(sides[0], l)
		case textdiff.Added:
			sides[1] = append(sides[1], l)
		default:
			flush()
			rows = append(rows, [2]*line{l, l})
		}
	}
	flush()
	return rows
}

// pieces wraps a line, so that nothing hides beyond the edge.
func pieces(l *line, width int) []piece {
	if l == nil {
		return nil
	}
	if len(l.text) <= width {
		return []piece{{l, 0, len(l.text)}}
	}
	var all []piece
	at := 0
	for _, text := range widget.Wrap(l.text, max(width, 8)) {
		all, at = append(all, piece{l, at, at + len(text)}), at+len(text)
	}
	return all
}

// start is the row, counted with the intro, at which a part begins.
func (d *diff) start(part int) int {
	return d.intro + sort.Search(len(d.rows), func(i int) bool { return d.rows[i].part >= part })
}

// scroll reports whether the window moved.
func (d *diff) scroll(rows int) bool {
	before := d.top
	d.top = max(0, min(d.top+rows, d.intro+len(d.rows)-d.height))
	return d.top != before
}

// move scrolls, and keeps the selected part in view. Where the window can go no further, the selection does.
func (d *diff) move(action keys.Action) {
	if d.doc == nil {
		return
	}
	all, page := d.intro+len(d.rows), max(1, d.height-1)
	rows := map[keys.Action]int{keys.Up: -1, keys.Down: 1, keys.PageUp: -page, keys.PageDown: page, keys.First: -all, keys.Last: all}[action]
	last := max(0, len(d.doc.parts)-1)
	if !d.scroll(rows) || action == keys.First || action == keys.Last {
		d.at = max(0, min(d.at+rows, last))
	}
	for d.at < last && d.start(d.at+1) <= d.top+1 {
		d.at++
	}
	for d.at > 0 && d.start(d.at) >= d.top+d.height {
		d.at--
	}
}

func (d *diff) step(forward bool) {
	switch {
	case d.doc == nil:
		return
	case forward:
		d.at = max(0, min(d.at+1, len(d.doc.parts)-1))
	default:
		d.at = max(0, d.at-1)
	}
	d.reveal()
}

// reveal scrolls as little as shows the selected part, or else its start.
func (d *diff) reveal() {
	d.scroll(min(max(d.top, d.start(d.at+1)-d.height), d.start(d.at)) - d.top)
}

func (d *diff) pick(y int) {
	if i := d.top + y - d.intro; y >= 0 && i >= 0 && i < len(d.rows) && d.rows[i].part < len(d.doc.parts) {
		d.at = d.rows[i].part
	}
}

// position says where the window is, if there is more than it shows.
func (d *diff) position() string {
	if all := d.intro + len(d.rows); all > d.height {
		return fmt.Sprintf("%d%%", 100*(d.top+d.height)/all)
	}
	return ""
}
