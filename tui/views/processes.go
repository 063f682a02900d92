package views

import (
	"fmt"
	"slices"
	"strconv"
	"time"

	"belay/supervisor"
	"belay/supervisor/event"
	"belay/tui/theme"
	"belay/tui/widget"
	"belay/tui/words"
)

// maxDepth is the deepest level that the tree still indents.
const maxDepth = 12

// Processes is the process tree.
type Processes struct {
	table[ProcessRow]
	sampled time.Time
}

// ProcessRow is a process at its place in the tree.
type ProcessRow struct {
	supervisor.Process
	branch string
	// percent is its share of one core since the sample before.
	percent float64
}

// Set takes a sample.
func (p *Processes) Set(list []supervisor.Process, now time.Time) {
	before := map[int]time.Duration{}
	for _, row := range p.rows {
		before[row.PID] = row.CPU
	}
	slices.SortFunc(list, func(a, b supervisor.Process) int { return a.PID - b.PID })
	present, children := map[int]bool{}, map[int][]supervisor.Process{}
	for _, process := range list {
		present[process.PID] = true
	}
	for _, process := range list {
		parent := process.Parent
		if !present[parent] {
			parent = 0
		}
		children[parent] = append(children[parent], process)
	}

	var rows []ProcessRow
	var walk func(parent, depth int, stem string)
	walk = func(parent, depth int, stem string) {
		for i, process := range children[parent] {
			twig, below := "├ ", "│ "
			switch {
			case depth == 0:
				twig, below = "", ""
			case depth > maxDepth:
				below = ""
			case i == len(children[parent])-1:
				twig, below = "└ ", "  "
			}
			row := ProcessRow{Process: process, branch: stem + twig}
			if !p.sampled.IsZero() && now.After(p.sampled) {
				row.percent = 100 * max(0, process.CPU-before[process.PID]).Seconds() / now.Sub(p.sampled).Seconds()
			}
			rows = append(rows, row)
			walk(process.PID, depth+1, stem+below)
		}
	}
	walk(0, 0, "")
	p.replace(rows, func(a, b ProcessRow) bool { return a.PID == b.PID })
	p.sampled = now
}

// Lines draws the rows in view.
func (p *Processes) Lines(th *theme.Theme, width, height int, focused bool) []string {
	return p.lines(th, width, height, focused, "No process runs.", func(row ProcessRow) string {
		load := th.Muted
		if row.percent >= 50 {
			load = th.Warn
		}
		figures := load.Render(fmt.Sprintf("%3.0f%%", row.percent)) + th.Muted.Render(fmt.Sprintf(" %5s ", words.Bytes(row.Memory)))
		if row.State == "T" {
			figures = th.Warn.Render("stopped ") + figures
		}
		return theme.Spread(" "+theme.Fill(th.Border, row.branch)+event.Printable(event.Shorten(row.Command, 4*width+16)), figures, width)
	})
}

// Note gives the totals.
func (p *Processes) Note(th *theme.Theme) string {
	var percent float64
	var memory int64
	for _, row := range p.rows {
		percent, memory = percent+row.percent, memory+row.Memory
	}
	return th.Muted.Render(fmt.Sprintf("%d in all · cpu %.0f%% · %s", len(p.rows), percent, words.Bytes(memory)))
}

// Explain lays out a process with its whole command.
func (row ProcessRow) Explain(th *theme.Theme, width int) []string {
	states := map[string]string{"R": "running", "S": "sleeping", "D": "waiting in the kernel", "T": "stopped", "Z": "ended"}
	return slices.Concat(
		widget.Headline(th, event.Printable(row.Command), width),
		[]string{""},
		widget.Fact(th, "Pid", width, strconv.Itoa(row.PID)+" inside the sandbox, child of "+strconv.Itoa(row.Parent)),
		widget.Fact(th, "State", width, states[row.State]),
		widget.Fact(th, "CPU time", width, row.CPU.Round(time.Millisecond).String()),
		widget.Fact(th, "Memory", width, words.Bytes(row.Memory)),
	)
}
