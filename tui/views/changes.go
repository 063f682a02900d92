package views

import (
	"strconv"
	"time"

	"github.com/charmbracelet/x/ansi"

	"belay/checkpoint"
	"belay/supervisor/event"
	"belay/tui/theme"
	"belay/tui/words"
)

// countTime bounds the counting of lines in one tally. The next goes on from there.
const countTime = 300 * time.Millisecond

// ChangeRow is a changed file.
type ChangeRow struct {
	checkpoint.FileChange
	// counted is set once added and removed are known. A binary file has neither.
	counted        bool
	added, removed int
}

// Tally is all that a run has changed.
type Tally struct {
	// Rows leaves out git's own files and ignored ones, which are only counted.
	Rows         []ChangeRow
	git, ignored int
	// Partial is set while some lines are yet to be counted.
	Partial bool
}

// Count sums changes up. It compares only the files that differ from the last tally.
func Count(store *checkpoint.Store, changes []checkpoint.FileChange, last Tally) Tally {
	known := map[string]ChangeRow{}
	for _, row := range last.Rows {
		known[row.Path] = row
	}
	var t Tally
	var folders []ChangeRow
	start := time.Now()
	for _, change := range changes {
		row := ChangeRow{FileChange: change}
		switch old := known[change.Path]; {
		case change.IsDir():
			if row.counted = true; !change.Git && !change.Ignored {
				folders = append(folders, row)
			}
			continue
		case change.Git:
			t.git++
			continue
		case change.Ignored:
			t.ignored++
			continue
		case old.counted && old.Before == change.Before && old.After == change.After:
			row = old
		case time.Since(start) > countTime:
			t.Partial = true
		default:
			// A file that cannot be compared is still listed, and the browser says why.
			diff, _ := store.Compare(change)
			row.counted, row.added, row.removed = true, diff.Added, diff.Removed
		}
		t.Rows = append(t.Rows, row)
	}
	if len(t.Rows) == 0 {
		t.Rows = folders // else their files speak for them
	}
	return t
}

// Empty reports whether nothing has changed.
func (t Tally) Empty() bool { return len(t.Rows)+t.git+t.ignored == 0 }

// Totals gives the tally in a line.
func (t Tally) Totals(th *theme.Theme) string {
	var files, ignored, git string
	if len(t.Rows) > 0 {
		files = words.Count(len(t.Rows), "file")
		if t.Rows[0].IsDir() {
			files = words.Count(len(t.Rows), "folder")
		}
		var sum ChangeRow
		for _, row := range t.Rows {
			sum.added, sum.removed = sum.added+row.added, sum.removed+row.removed
		}
		if lines := sum.Lines(th); lines != "" && !t.Partial {
			files += " " + lines
		}
	}
	if t.ignored > 0 {
		ignored = th.Muted.Render(strconv.Itoa(t.ignored) + " ignored")
	}
	if t.git > 0 {
		git = th.Muted.Render(strconv.Itoa(t.git) + " in .git")
	}
	return words.Join(files, ignored, git)
}

// Sign tells added, removed and changed apart, as the checkpoint browser does.
func (row ChangeRow) Sign(th *theme.Theme) string {
	switch {
	case !row.Before.Exists():
		return th.Good.Render("+")
	case !row.After.Exists():
		return th.Bad.Render("−")
	default:
		return th.Warn.Render("~")
	}
}

// Name is the path, safe to print.
func (row ChangeRow) Name() string {
	if row.IsDir() {
		return event.Printable(row.Path) + "/"
	}
	return event.Printable(row.Path)
}

// Lines gives the added and removed lines, if there are any.
func (row ChangeRow) Lines(th *theme.Theme) string {
	added, removed := th.Good.Render("+"+strconv.Itoa(row.added)), th.Bad.Render("−"+strconv.Itoa(row.removed))
	switch {
	case row.added > 0 && row.removed > 0:
		return added + " " + removed
	case row.added > 0:
		return added
	case row.removed > 0:
		return removed
	default:
		return ""
	}
}

// Changes lists what the run has changed so far.
type Changes struct {
	table[ChangeRow]
	Tally Tally
}

// Set takes a new tally.
func (c *Changes) Set(t Tally) {
	c.Tally = t
	c.replace(t.Rows, func(a, b ChangeRow) bool { return a.Path == b.Path })
}

// Lines draws the rows in view.
func (c *Changes) Lines(th *theme.Theme, width, height int, focused bool) []string {
	empty := "No file has changed."
	if !c.Tally.Empty() {
		empty = "Only ignored files or git's own have changed."
	}
	return c.lines(th, width, height, focused, empty, func(row ChangeRow) string {
		lines := row.Lines(th) + " "
		return theme.Spread(" "+row.Sign(th)+" "+theme.Tail(row.Name(), width-4-ansi.StringWidth(lines)), lines, width)
	})
}

// Note gives the totals.
func (c *Changes) Note(th *theme.Theme) string { return c.Tally.Totals(th) }
