package tui

// The agent keeps 80 columns wherever the terminal has them.
const (
	paneCols    = 80
	minSideCols = 40
	maxSideCols = 72
	// Under minBelowRows rows there is no room for a panel below the pane.
	minBelowRows = 16
	// From stackRows rows on, a side panel shows all its views at once.
	stackRows = 30
)

// layout divides the terminal. The last row is always the status line.
type layout struct {
	cols, rows int
	// side is the width of a panel beside the pane, and below the height of one under it.
	side, below int
}

func arrange(cols, rows int, panel bool) layout {
	l := layout{cols: max(cols, 2), rows: max(rows, 2)}
	switch {
	case !panel:
	case cols >= paneCols+minSideCols:
		l.side = min(max(cols*36/100, minSideCols), maxSideCols, cols-paneCols)
	case rows >= minBelowRows:
		l.below = min(rows/5+1, 9)
	}
	return l
}

func (l layout) paneSize() (cols, rows int) { return l.cols - l.side, l.rows - 1 - l.below }

// sheetRows is the most that a sheet may take. It leaves a few of the agent's lines in view.
func (l layout) sheetRows() int {
	if l.rows < minBelowRows {
		return l.rows - 1
	}
	return l.rows - 1 - l.rows/6
}

// rect is an area of the screen.
type rect struct{ x, y, width, height int }

func (r rect) holds(x, y int) bool {
	return x >= r.x && x < r.x+r.width && y >= r.y && y < r.y+r.height
}
