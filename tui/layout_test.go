package tui

import (
	"testing"

	"pgregory.net/rapid"
)

func TestTheAgentKeepsItsRoom(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		cols, rows := rapid.IntRange(2, 400).Draw(t, "cols"), rapid.IntRange(2, 120).Draw(t, "rows")
		if c, r := arrange(cols, rows, false).paneSize(); c != cols || r != rows-1 {
			t.Fatalf("with no panel the pane is %d by %d", c, r)
		}
		if c, r := arrange(cols, rows, true).paneSize(); c < min(cols, 80) || r < (rows-1)*2/3 || r < 1 {
			t.Fatalf("the pane is %d by %d", c, r)
		}
	})
}
