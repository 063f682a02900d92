package pane

import (
	"strings"
	"time"

	tea "charm.land/bubbletea/v2"
	uv "github.com/charmbracelet/ultraviolet"

	"belay/tui/term"
)

const multiClick = 400 * time.Millisecond

// selection is the text between two places, both included.
type selection struct {
	active       bool
	lines        bool
	anchor, head term.Place

	dragging  bool // the pane has the button that is down
	forwarded bool // the program has it
	clicks    int
	clicked   time.Time
}

func (s *selection) bounds() (from, to term.Place) {
	from, to = s.anchor, s.head
	if to.Before(from) {
		from, to = to, from
	}
	if s.lines {
		from.X, to.X = 0, term.MaxCols
	}
	return from, to
}

// columns gives the selected part of a line.
func (s *selection) columns(number int) (start, end int) {
	from, to := s.bounds()
	if !s.active || number < from.Line || number > to.Line {
		return 0, 0
	}
	start, end = 0, term.MaxCols
	if number == from.Line {
		start = from.X
	}
	if number == to.Line {
		end = to.X + 1
	}
	return start, end
}

func (s *selection) highlights(number int) []term.Highlight {
	if start, end := s.columns(number); start < end {
		return []term.Highlight{{From: start, To: end, Attr: term.Reverse}}
	}
	return nil
}

func (p *Pane) toggleSelection(lines bool) {
	s := &p.selection
	if !s.active {
		s.anchor, s.head = p.back.cursor, p.back.cursor
	}
	s.active, s.lines = !s.active || s.lines != lines, lines
}

// selectedText joins wrapped rows, and leaves out the spaces at the end of the others.
func (p *Pane) selectedText() string {
	var text, current strings.Builder
	from, to := p.selection.bounds()
	for number := max(from.Line, p.frame.oldest); number <= to.Line; number++ {
		cells, wrapped := p.line(number)
		start, end := p.selection.columns(number)
		for x, c := range cells {
			if x+c.Width > start && x < end {
				current.WriteString(c.Text)
			}
		}
		if !wrapped || number == to.Line {
			text.WriteString(strings.TrimRight(current.String(), " ") + "\n")
			current.Reset()
		}
	}
	return strings.TrimRight(text.String(), "\n")
}

func (p *Pane) copySelection() tea.Cmd {
	text := p.selectedText()
	if text == "" {
		return nil
	}
	return tea.Batch(tea.SetClipboard(text), deliver(CopiedMsg{text}))
}

// Dragging says whether a button went down in the pane and is still held.
// Until its release, the pane wants all mouse events, wherever they are.
func (p *Pane) Dragging() bool { return p.selection.dragging || p.selection.forwarded }

func (p *Pane) mouse(msg tea.MouseMsg) tea.Cmd {
	m := uv.Mouse(msg.Mouse())
	m.X, m.Y = m.X-p.x, m.Y-p.y
	var event uv.MouseEvent = uv.MouseMotionEvent(m)
	switch msg.(type) {
	case tea.MouseClickMsg:
		event = uv.MouseClickEvent(m)
	case tea.MouseReleaseMsg:
		event, p.selection.forwarded = uv.MouseReleaseEvent(m), false
	case tea.MouseWheelMsg:
		event = uv.MouseWheelEvent(m)
	}
	if !p.back.active && !p.selection.dragging && p.pump.send(func(t *term.Terminal) []byte { return t.Mouse(event) }) {
		if _, down := event.(uv.MouseClickEvent); down {
			p.selection = selection{forwarded: true}
		}
		return nil
	}
	return p.ownMouse(event)
}

func (p *Pane) ownMouse(event uv.MouseEvent) tea.Cmd {
	m, s := event.Mouse(), &p.selection
	_, click := event.(uv.MouseClickEvent)
	_, release := event.(uv.MouseReleaseEvent)
	switch {
	case m.Button == uv.MouseWheelUp:
		p.scrollBy(-term.WheelLines)
	case m.Button == uv.MouseWheelDown:
		p.scrollBy(term.WheelLines)
	case click && m.Button == uv.MouseLeft:
		p.click(p.placeOf(m))
	case s.dragging && release:
		s.dragging = false
		if s.active {
			return p.copySelection()
		}
	case s.dragging:
		p.drag(m)
	}
	return nil
}

func (p *Pane) placeOf(m uv.Mouse) term.Place {
	return term.Place{Line: p.back.top + clamp(m.Y, 0, p.rows-1), X: clamp(m.X, 0, p.cols-1)}
}

// click starts a selection: of nothing yet, then of the word, then of the line.
func (p *Pane) click(at term.Place) {
	s, clicks := &p.selection, 1
	if time.Since(s.clicked) < multiClick && at == p.back.cursor {
		clicks = s.clicks%3 + 1
	}
	p.back.cursor = at
	*s = selection{
		active: clicks > 1, lines: clicks == 3, anchor: at, head: at,
		dragging: true, clicks: clicks, clicked: time.Now(),
	}
	if clicks == 2 {
		s.anchor, s.head = p.wordEnd(at, -1), p.wordEnd(at, 1)
	}
	p.redraw()
}

// wordEnd follows the word at a place in the direction of step, across wrapped rows.
// Paths and addresses count as one word.
func (p *Pane) wordEnd(at term.Place, step int) term.Place {
	cells, wrapped := p.line(at.Line)
	for next := at; ; next.X += step {
		if next.X < 0 {
			if cells, wrapped = p.line(next.Line - 1); !wrapped {
				return at
			}
			next = term.Place{Line: next.Line - 1, X: len(cells) - 1}
		} else if next.X >= len(cells) && wrapped && step > 0 {
			cells, wrapped = p.line(next.Line + 1)
			next = term.Place{Line: next.Line + 1}
		}
		if next.X < 0 || next.X >= len(cells) || strings.ContainsAny(cells[next.X].Text, " \"'`()[]{}<>,;|│") {
			return at
		}
		at = next
	}
}

// drag extends the selection, and scrolls while the pointer is at the pane's top or past its bottom.
func (p *Pane) drag(m uv.Mouse) {
	s := &p.selection
	if m.Y <= 0 && s.anchor.Line > p.back.top {
		p.scrollBy(-1)
	} else if m.Y >= p.rows {
		p.scrollBy(1)
	}
	s.head = p.placeOf(m)
	s.active = s.active || s.head != s.anchor
	p.redraw()
}
