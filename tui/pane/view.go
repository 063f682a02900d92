package pane

import (
	"image/color"

	tea "charm.land/bubbletea/v2"
	"github.com/charmbracelet/x/ansi"

	"belay/tui/term"
)

// Lines returns the pane's rows, each as wide as the pane and with no style left open.
func (p *Pane) Lines() []string { return p.frame.lines }

// Bottom returns the last row that holds text or the cursor.
func (p *Pane) Bottom() int { return p.frame.bottom }

func (p *Pane) redraw() {
	p.pump.with(func(t *term.Terminal) {
		f := frame{
			lines:  make([]string, p.rows),
			cursor: t.Cursor(), modes: t.Modes(),
			title: t.Title(), status: t.Status(), progress: t.Progress(),
		}
		f.oldest, f.top = t.Span()
		if f.modes.AltScreen != p.frame.modes.AltScreen {
			p.back, p.selection = scrollback{}, selection{}
		}
		p.frame = f
		p.back.keepWithin(f.oldest, f.top, p.rows)
		p.frame.bottom = p.bottom(t)
		// With nothing to its right, a row that comes out too long or too short pushes nothing aside.
		simplify := !p.outer.clusters && p.x+p.cols != p.outer.cols
		for y := range f.lines {
			number := p.back.top + y
			f.lines[y] = t.Render(number, term.RenderOptions{
				Simplify:   simplify,
				Highlights: append(p.back.search.highlights(t, number), p.selection.highlights(number)...),
			})
		}
	})
}

func (p *Pane) bottom(t *term.Terminal) int {
	y := p.rows - 1
	for ; y > p.frame.cursor.Y && !p.back.active; y-- {
		if cells, _ := t.Line(p.frame.top + y); len(cells) > 0 {
			break
		}
	}
	return y
}

// Dress passes the program's cursor, title, progress and input modes on to the
// outer terminal. The cursor is shown only if the pane has the keyboard.
func (p *Pane) Dress(view *tea.View, focused bool) {
	f := &p.frame
	if focused {
		view.Cursor = p.cursor()
	}
	view.WindowTitle = f.title
	view.ReportFocus = true
	view.MouseMode = tea.MouseModeCellMotion
	if f.modes.Mouse == term.MouseMotion {
		view.MouseMode = tea.MouseModeAllMotion
	}
	allKeys := f.modes.Kitty&ansi.KittyReportAllKeysAsEscapeCodes != 0
	view.KeyboardEnhancements = tea.KeyboardEnhancements{
		ReportEventTypes:           f.modes.Kitty&ansi.KittyReportEventTypes != 0,
		ReportAlternateKeys:        true, // without them, Alt+Shift+1 cannot be turned into Alt+!
		ReportAllKeysAsEscapeCodes: allKeys,
		ReportAssociatedText:       allKeys,
	}
	if f.progress.State != 0 {
		view.ProgressBar = tea.NewProgressBar(tea.ProgressBarState(f.progress.State), f.progress.Percent)
	}
	if f.status.State != "" {
		view.ProgramStatus = &tea.ProgramStatus{State: tea.ProgramState(f.status.State), App: f.status.App}
	}
}

func (p *Pane) cursor() *tea.Cursor {
	c := p.frame.cursor
	c.Y += p.frame.top - p.back.top
	if p.back.keyboard {
		c = term.Cursor{X: p.back.cursor.X, Y: p.back.cursor.Line - p.back.top, Visible: true, Shape: term.SteadyBlock}
	}
	if !c.Visible || c.Y >= p.rows {
		return nil
	}
	// bubbletea sends 2×Shape+1, and one more if steady. It has no name for
	// the user's own shape, 0, which comes out of a steady -1.
	cursor := &tea.Cursor{
		Position: tea.Position{X: p.x + c.X, Y: p.y + c.Y},
		Shape:    tea.CursorShape((c.Shape+1)/2 - 1),
		Blink:    c.Shape%2 == 1,
	}
	if c.Color != 0 {
		r, g, b := c.Color.Channels()
		cursor.Color = color.RGBA{R: uint8(r), G: uint8(g), B: uint8(b), A: 0xff}
	}
	return cursor
}
