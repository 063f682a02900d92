package term

// frame is the screen as it may be shown.
type frame struct {
	lines  []*line
	top    int // the number of the first line
	alt    bool
	cursor Cursor
	serial int // counts synchronized updates
}

// shown is the live screen, or during a synchronized update the screen as it was before.
func (t *Terminal) shown() frame {
	if t.modes&modeSync != 0 {
		return t.frozen
	}
	return frame{
		lines: t.screen.lines,
		top:   t.history.dropped + t.history.len(),
		alt:   t.screen == &t.alt,
		cursor: Cursor{
			X: t.cur.x, Y: t.cur.y,
			Visible: t.modes&modeCursorVisible != 0,
			Shape:   t.shape,
			Color:   t.overrides[slotCursor],
		},
	}
}

// freeze keeps a copy of the screen. Copying it, rather than holding back the
// output, lets queries inside an update be answered.
func (t *Terminal) freeze() {
	live, kept := t.shown(), t.frozen.lines
	if kept == nil {
		kept = fitLines(nil, t.cols, t.rows)
	}
	for y, l := range live.lines {
		copy(kept[y].cells, l.cells[:max(l.used, kept[y].used)])
		kept[y].used, kept[y].wrapped = l.used, l.wrapped
	}
	live.lines, live.serial = kept, t.frozen.serial+1
	t.frozen = live
}

// Update identifies the synchronized update that is under way, or is zero.
func (t *Terminal) Update() int { return t.shown().serial }

// EndUpdate shows the screen as it is, for a program that never ends its synchronized update.
func (t *Terminal) EndUpdate() { t.modes &^= modeSync }
