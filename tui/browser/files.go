package browser

import (
	"slices"
	"strconv"
	"strings"

	"charm.land/lipgloss/v2"
	"github.com/charmbracelet/x/ansi"

	"belay/checkpoint"
	"belay/supervisor/event"
	"belay/tui/theme"
	"belay/tui/widget"
)

// files is the box with the tree.
type files struct {
	widget.List
	loader[filesKey]
	mark checkpoint.Mark
	// changes are all those of the span, whatever the filter.
	changes []checkpoint.FileChange
	err     error
	root    *node
	rows    []fileRow
	// trees counts the roots that it has had.
	trees int
	// chosen says of a node whether the user has folded or unfolded it.
	chosen map[string]bool
}

type fileRow struct {
	*node
	depth int
}

func (f *files) selected() *node {
	if f.At >= len(f.rows) {
		return nil
	}
	return f.rows[f.At].node
}

// crowded is how many files make a folder start folded, so that its neighbours stay in view.
const crowded = 200

func (f *files) folded(n *node) bool {
	if folded, ok := f.chosen[n.id]; ok {
		return folded
	}
	return n.away || n.path != "" && n.count > crowded
}

// show swaps the tree. The cursor goes to the path if there is one, else stays
// on its node, else goes to the first file.
func (f *files) show(root *node, path string) {
	id := ""
	if n := f.selected(); n != nil {
		id = n.id
	}
	if f.chosen == nil {
		f.chosen = map[string]bool{}
	}
	if path != "" {
		id = f.reveal(root, path)
	}
	f.root = root
	f.trees++
	f.flatten()
	if f.At = slices.IndexFunc(f.rows, func(r fileRow) bool { return r.id == id }); f.At < 0 {
		f.At = max(0, slices.IndexFunc(f.rows, func(r fileRow) bool { return len(r.children) == 0 }))
	}
}

// reveal unfolds the way to a path, and returns its node's id if it has one.
func (f *files) reveal(n *node, path string) string {
	if n.path == path {
		return n.id
	}
	for _, child := range n.children {
		if id := f.reveal(child, path); id != "" {
			f.chosen[n.id] = false
			return id
		}
	}
	return ""
}

func (f *files) flatten() {
	f.rows = nil
	for _, top := range f.root.children {
		top.walk(0, func(n *node, depth int) bool {
			f.rows = append(f.rows, fileRow{n, depth})
			return !f.folded(n)
		})
	}
}

func (f *files) toggle() {
	if n := f.selected(); n != nil && len(n.children) > 0 {
		f.chosen[n.id] = !f.folded(n)
		f.flatten()
	}
}

// unfold reports whether the selected row was folded.
func (f *files) unfold() bool {
	n := f.selected()
	if n == nil || len(n.children) == 0 || !f.folded(n) {
		return false
	}
	f.toggle()
	return true
}

// line draws a row. With verbs it spells out what the letter stands for.
func (f *files) line(th *theme.Theme, row fileRow, width int, verbs bool) string {
	name, lead, right := event.Printable(row.name), "", ""
	style := th.Text
	switch {
	case len(row.children) > 0:
		lead = th.Muted.Render("▾")
		if f.folded(row.node) {
			lead, right = th.Muted.Render("▸"), th.Muted.Render(strconv.Itoa(row.count))
		}
		if row.path == "" {
			style = th.Muted.Italic(true)
		} else {
			name += "/"
		}
	case row.file != nil:
		letter, colour := row.file.look(th)
		if lead = colour.Render(letter); verbs {
			right = colour.Render(row.file.verb)
		}
		if row.file.Before.IsDir() && row.file.IsDir() || row.file.After.IsDir() {
			name += "/"
		}
	}
	lead = strings.Repeat(" ", 1+min(2*row.depth, row.depth+3, width/2)) + lead + " "
	name = theme.Tail(name, width-ansi.StringWidth(lead+right)-2)
	return theme.Spread(lead+style.Render(name), right, width-1)
}

// look gives a file its sign and colour.
func (f *file) look(th *theme.Theme) (string, lipgloss.Style) {
	switch f.verb {
	case verbChoose, verbLost:
		return "!", th.Bad.Bold(true)
	case verbMine, verbLeave:
		return "=", th.Muted
	default:
		return statusLook(th, f.Status())
	}
}

func statusLook(th *theme.Theme, status string) (string, lipgloss.Style) {
	switch status {
	case "added":
		return "+", th.Good
	case "removed":
		return "−", th.Bad
	default:
		return "~", th.Warn
	}
}
