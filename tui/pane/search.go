package pane

import (
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	tea "charm.land/bubbletea/v2"

	"belay/tui/term"
)

const maxQuery = 256

// search looks for plain text, in either case unless the text has a capital.
type search struct {
	query   string
	typing  bool
	missing bool
	from    term.Place // where the cursor was when typing began
}

// Search enters the history and asks for text to look for.
func (p *Pane) Search() {
	p.Scroll()
	p.back.search = search{typing: true, from: p.back.cursor}
	p.redraw()
}

func (s *search) describe() string {
	if s.missing {
		return "/" + s.query + " (not found)"
	}
	return "/" + s.query
}

func (p *Pane) searchKey(msg tea.KeyPressMsg) {
	s := &p.back.search
	switch msg.String() {
	case "enter":
		s.typing = false
	case "esc", "ctrl+c":
		p.moveTo(s.from)
		*s = search{}
	case "backspace", "ctrl+h":
		_, size := utf8.DecodeLastRuneInString(s.query)
		s.query, s.missing = s.query[:len(s.query)-size], false
		p.typeSearch("")
	case "ctrl+u":
		s.query, s.missing = "", false
		p.typeSearch("")
	default:
		p.typeSearch(msg.Text)
	}
}

func (p *Pane) typeSearch(text string) {
	s := &p.back.search
	for _, r := range text {
		if unicode.IsGraphic(r) && len(s.query) < maxQuery {
			s.query += string(r)
		}
	}
	p.moveTo(s.from)
	if !s.missing { // longer text cannot be there if its start is not
		p.find(s.from, -1)
	}
	p.redraw()
}

// find moves to the next match after a place in the direction of step, and goes round at the end.
func (p *Pane) find(from term.Place, step int) {
	s := &p.back.search
	if s.query == "" {
		return
	}
	oldest, count := p.frame.oldest, p.frame.top+p.rows-p.frame.oldest
	for i := 0; i <= count; i++ {
		number := oldest + ((from.Line-oldest+i*step)%count+count)%count
		var matches []term.Highlight
		p.pump.with(func(t *term.Terminal) { matches = s.matches(t, number) })
		if step < 0 {
			slices.Reverse(matches)
		}
		for _, m := range matches {
			if i > 0 || (m.From-from.X)*step > 0 {
				if number < p.back.top || number >= p.back.top+p.rows {
					p.back.top = number - p.rows/2
				}
				p.moveTo(term.Place{Line: number, X: m.From})
				s.missing = false
				return
			}
		}
	}
	s.missing = true
}

// matches returns those that start on a line. One that goes on in wrapped lines ends past the last column.
func (s *search) matches(t *term.Terminal, number int) []term.Highlight {
	var (
		text    []byte
		columns []int // of each byte
		own     int   // the bytes of the first line
	)
	cols, _ := t.Size()
	fold := s.query == strings.ToLower(s.query)
	for row, wrapped := 0, true; wrapped && len(text) < own+len(s.query); row++ {
		var cells []term.Cell
		cells, wrapped = t.Line(number + row)
		for x, c := range cells {
			if fold {
				c.Text = strings.ToLower(c.Text)
			}
			text = append(text, c.Text...)
			for range len(c.Text) {
				columns = append(columns, row*cols+x)
			}
		}
		if row == 0 {
			own = len(text)
		}
	}
	var found []term.Highlight
	for rest := string(text); ; {
		at := strings.Index(rest, s.query)
		start := len(text) - len(rest) + at
		if at < 0 || start >= own {
			return found
		}
		found = append(found, term.Highlight{From: columns[start], To: columns[start+len(s.query)-1] + 1, Attr: term.Reverse})
		rest = rest[at+len(s.query):]
	}
}

// highlights marks the matches on a line, with the end of one that began on the line before.
func (s *search) highlights(t *term.Terminal, number int) []term.Highlight {
	if s.query == "" {
		return nil
	}
	cols, _ := t.Size()
	marks := s.matches(t, number)
	for _, m := range s.matches(t, number-1) {
		marks = append(marks, term.Highlight{From: m.From - cols, To: m.To - cols, Attr: m.Attr})
	}
	return marks
}
