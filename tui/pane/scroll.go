package pane

import (
	"fmt"
	"slices"
	"strings"

	tea "charm.land/bubbletea/v2"

	"belay/tui/term"
)

// scrollback is the view into the history. It stays on its lines while output
// goes on. Entered by the wheel it is a glance, which the next key ends on its
// way to the program; entered by [Pane.Scroll] it keeps the keyboard.
type scrollback struct {
	active   bool
	keyboard bool
	top      int // the number of the first line in view
	cursor   term.Place
	search   search
}

func (s *scrollback) keepWithin(oldest, liveTop, rows int) {
	if !s.active || !s.keyboard && s.top >= liveTop {
		s.active, s.top = false, liveTop
	}
	s.top = clamp(s.top, oldest, liveTop)
	s.cursor.Line = clamp(s.cursor.Line, s.top, s.top+rows-1)
}

func clamp(n, low, high int) int { return max(low, min(n, high)) }

// Scroll gives the keyboard to the history, until the user leaves it.
func (p *Pane) Scroll() {
	if !p.back.keyboard {
		p.back.active, p.back.keyboard = true, true
		p.back.cursor = term.Place{Line: p.frame.top + p.frame.cursor.Y, X: p.frame.cursor.X}
		p.redraw()
	}
}

// Scrolling says whether the pane shows the history rather than following the program.
func (p *Pane) Scrolling() bool { return p.back.active }

// Hint says where in the history the view is and which keys work, or nothing if the pane is live.
func (p *Pane) Hint() string {
	s := &p.back.search
	where := fmt.Sprintf("history %d/%d", p.frame.top-p.back.top, p.frame.top-p.frame.oldest)
	switch {
	case !p.back.active:
		return ""
	case !p.back.keyboard:
		return where + "  type to return"
	case s.typing:
		return s.describe() + "  enter keep  esc cancel"
	case p.selection.active:
		return where + "  y copy  esc cancel"
	case s.query != "":
		return where + "  " + s.describe() + "  n older  N newer  esc back"
	}
	return where + "  / search  v select  esc back"
}

// leave goes back to following the program.
func (p *Pane) leave() {
	if p.back.active || p.selection.active {
		p.back, p.selection = scrollback{}, selection{}
		p.redraw()
	}
}

// scrollBy moves the view down by n lines.
func (p *Pane) scrollBy(n int) {
	p.back.active = true
	p.back.top += n
	p.back.cursor.Line += n
	p.redraw()
}

// pageKey handles Shift+PgUp and Shift+PgDn, as terminals do, where there is a history.
func (p *Pane) pageKey(msg tea.KeyPressMsg) bool {
	if msg.Mod&^(tea.ModCapsLock|tea.ModNumLock) != tea.ModShift || p.frame.modes.AltScreen {
		return false
	}
	switch msg.Code {
	case tea.KeyPgUp:
		p.scrollBy(-p.page())
	case tea.KeyPgDown:
		p.scrollBy(p.page())
	default:
		return false
	}
	return true
}

func (p *Pane) page() int { return max(p.rows-1, 1) }

// moveTo puts the history's cursor at a place, and scrolls no more than it takes to see it.
func (p *Pane) moveTo(to term.Place) {
	to = term.Place{Line: clamp(to.Line, p.frame.oldest, p.frame.top+p.rows-1), X: clamp(to.X, 0, p.cols-1)}
	p.back.cursor, p.back.top = to, clamp(p.back.top, to.Line-p.rows+1, to.Line)
}

func (p *Pane) moveBy(lines, cols int) {
	p.moveTo(term.Place{Line: p.back.cursor.Line + lines, X: p.back.cursor.X + cols})
}

// Key describes a key of the history, for help.
type Key struct{ Keys, Help string }

type binding struct {
	keys []string
	help string
	do   func(*Pane)
}

func bindings() []binding {
	return []binding{
		{[]string{"up", "k"}, "up a line", func(p *Pane) { p.moveBy(-1, 0) }},
		{[]string{"down", "j"}, "down a line", func(p *Pane) { p.moveBy(1, 0) }},
		{[]string{"left", "h"}, "left", func(p *Pane) { p.moveBy(0, -1) }},
		{[]string{"right", "l"}, "right", func(p *Pane) { p.moveBy(0, 1) }},
		{[]string{"pgup", "ctrl+b", "shift+pgup"}, "up a page", func(p *Pane) { p.scrollBy(-p.page()) }},
		{[]string{"pgdown", "ctrl+f", "shift+pgdown"}, "down a page", func(p *Pane) { p.scrollBy(p.page()) }},
		{[]string{"g"}, "oldest line", func(p *Pane) { p.moveTo(term.Place{}) }},
		{[]string{"G"}, "newest line", func(p *Pane) { p.moveTo(term.Place{Line: p.frame.top + p.frame.cursor.Y}) }},
		{[]string{"home", "0"}, "start of the line", func(p *Pane) { p.moveBy(0, -p.cols) }},
		{[]string{"end", "$"}, "end of the line", (*Pane).moveToEnd},
		{[]string{"/"}, "search upwards", (*Pane).Search},
		{[]string{"n"}, "older match", func(p *Pane) { p.find(p.back.cursor, -1) }},
		{[]string{"N"}, "newer match", func(p *Pane) { p.find(p.back.cursor, 1) }},
		{[]string{"v", "space"}, "select", func(p *Pane) { p.toggleSelection(false) }},
		{[]string{"V"}, "select lines", func(p *Pane) { p.toggleSelection(true) }},
		{copyKeys(), "copy the selection or the line, and go back", (*Pane).leave},
		{[]string{"esc", "q", "ctrl+c"}, "drop the selection, or go back", (*Pane).backOut},
	}
}

func copyKeys() []string { return []string{"y", "enter"} }

// Keys lists the keys that work after [Pane.Scroll].
func Keys() []Key {
	var keys []Key
	for _, b := range bindings() {
		keys = append(keys, Key{strings.Join(b.keys[:min(len(b.keys), 2)], " "), b.help})
	}
	return keys
}

func (p *Pane) scrollKey(msg tea.KeyPressMsg) (cmd tea.Cmd) {
	defer p.redraw()
	if p.back.search.typing {
		p.searchKey(msg)
		return nil
	}
	if slices.Contains(copyKeys(), msg.String()) {
		if !p.selection.active {
			p.toggleSelection(true)
		}
		cmd = p.copySelection()
	}
	for _, b := range bindings() {
		if slices.Contains(b.keys, msg.String()) {
			b.do(p)
		}
	}
	p.selection.head = p.back.cursor
	return cmd
}

func (p *Pane) moveToEnd() {
	cells, _ := p.line(p.back.cursor.Line)
	p.moveTo(term.Place{Line: p.back.cursor.Line, X: len(cells) - 1})
}

func (p *Pane) backOut() {
	if p.selection.active {
		p.selection = selection{}
		return
	}
	p.leave()
}

func (p *Pane) line(number int) (cells []term.Cell, wrapped bool) {
	p.pump.with(func(t *term.Terminal) { cells, wrapped = t.Line(number) })
	return cells, wrapped
}
