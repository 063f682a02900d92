//go:build linux

package main

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"strings"
	"time"

	"golang.org/x/term"

	"belay/checkpoint"
	"belay/supervisor/event"
)

// printf escapes every string that it is given, since names and labels are the agent's text.
func (t *timeline) printf(format string, args ...any) {
	for i, arg := range args {
		if text, ok := arg.(string); ok {
			args[i] = event.Printable(text)
		}
	}
	fmt.Fprintf(t.cmd.OutOrStdout(), format, args...)
}

func (t *timeline) printJSON(v any) error {
	encoder := json.NewEncoder(t.cmd.OutOrStdout())
	encoder.SetEscapeHTML(false)
	return encoder.Encode(v)
}

func sizeText(m checkpoint.Mark) string {
	switch {
	case m.Kind == checkpoint.KindSnapshot:
		return "snapshot of " + checkpoint.Count(m.Paths, "path")
	case m.Size.Files() == 0:
		return "no change"
	default:
		return fmt.Sprintf("+%d ~%d -%d, %s", m.Size.Added, m.Size.Changed, m.Size.Removed, checkpoint.Bytes(m.Size.Bytes))
	}
}

func (t *timeline) printMarks(marks []checkpoint.Mark) {
	const row = "%5v  %-19s  %-8s  %-26s  %s\n"
	t.printf(row, "ID", "TIME", "KIND", "THEN", "LABEL")
	for _, m := range marks {
		label := event.Shorten(m.Label, 200)
		if m.Pinned {
			label += " (pinned)"
		}
		t.printf(row, m.ID, m.Time.Format(time.DateTime), m.Kind, sizeText(m), label)
	}
}

// changeJSON is a path in the output of --json.
type changeJSON struct {
	Path    string `json:"path"`
	Change  string `json:"change"`
	Folder  bool   `json:"folder"`
	Git     bool   `json:"git"`
	Ignored bool   `json:"ignored"`
	Size    int64  `json:"size"`
}

func jsonOf(c checkpoint.FileChange, change string) changeJSON {
	return changeJSON{c.Path, change, c.IsDir(), c.Git, c.Ignored, max(c.Before.Size, c.After.Size)}
}

func shownPath(c checkpoint.FileChange) string {
	if c.IsDir() {
		return c.Path + "/"
	}
	return c.Path
}

// folded counts the paths that a list leaves out unless asked.
type folded struct{ git, ignored int }

func (f *folded) takes(c checkpoint.FileChange) bool {
	switch {
	case c.Git:
		f.git++
	case c.Ignored:
		f.ignored++
	}
	return c.Git || c.Ignored
}

func (t *timeline) printFolded(f folded) {
	var parts []string
	if f.git > 0 {
		parts = append(parts, checkpoint.Count(f.git, "path")+" in .git")
	}
	if f.ignored > 0 {
		parts = append(parts, checkpoint.Count(f.ignored, "ignored path"))
	}
	if len(parts) > 0 {
		t.printf("  and %s (--all lists them)\n", strings.Join(parts, " and "))
	}
}

func (t *timeline) printStep(m checkpoint.Mark, changes []checkpoint.FileChange, all bool) error {
	if t.json {
		step := struct {
			checkpoint.Mark
			Changes []changeJSON `json:"changes"`
		}{m, []changeJSON{}}
		for _, c := range changes {
			step.Changes = append(step.Changes, jsonOf(c, c.Status()))
		}
		return t.printJSON(step)
	}
	t.printf("checkpoint %d: %s\n%s, %s, %s", m.ID, m.Label, m.Time.Format(time.DateTime), m.Kind, sizeText(m))
	if m.Pinned {
		t.printf(", pinned")
	}
	if m.Run != "" {
		t.printf(", in run %s", m.Run)
	}
	t.printf("\n")
	var rest folded
	for _, c := range changes {
		if !all && rest.takes(c) {
			continue
		}
		diff, err := t.store.Compare(c)
		detail := fmt.Sprintf("  +%d -%d", diff.Added, diff.Removed)
		switch {
		case err != nil:
			detail = "  (" + err.Error() + ")"
		case c.IsDir() && c.Status() != "changed":
			detail = ""
		case diff.Summary != "":
			detail = "  (" + diff.Summary + ")"
		}
		t.printf("  %-8s %s%s\n", c.Status(), shownPath(c), detail)
	}
	t.printFolded(rest)
	return nil
}

// patchWriter is standard output, byte for byte unless that is a terminal.
func (t *timeline) patchWriter() io.Writer {
	if term.IsTerminal(int(os.Stdout.Fd())) {
		return &escaper{out: t.cmd.OutOrStdout()}
	}
	return t.cmd.OutOrStdout()
}

// escaper writes whole lines, with all but their tabs made printable.
type escaper struct {
	out     io.Writer
	pending []byte
}

func (e *escaper) Write(p []byte) (int, error) {
	end := len(e.pending) + bytes.LastIndexByte(p, '\n') + 1
	if e.pending = append(e.pending, p...); !bytes.Contains(p, []byte("\n")) {
		return len(p), nil
	}
	var safe strings.Builder
	for line := range strings.Lines(string(e.pending[:end])) {
		cells := strings.Split(line[:len(line)-1], "\t")
		for i, cell := range cells {
			cells[i] = event.Printable(cell)
		}
		safe.WriteString(strings.Join(cells, "\t") + "\n")
	}
	e.pending = e.pending[end:]
	_, err := io.WriteString(e.out, safe.String())
	return len(p), err
}

// progressBar draws the scanner's progress on standard error, if that is a terminal.
type progressBar struct {
	enabled bool
	drawn   time.Time
}

func newProgressBar() *progressBar {
	return &progressBar{enabled: term.IsTerminal(int(os.Stderr.Fd()))}
}

func (b *progressBar) show(p checkpoint.Progress) {
	if !b.enabled || time.Since(b.drawn) < 100*time.Millisecond {
		return
	}
	const width = 24
	b.drawn = time.Now()
	// A file costs about as much as 16 KiB of content.
	filled := int(width * (p.Bytes + int64(p.Files)<<14) / (p.TotalBytes + int64(p.TotalFiles)<<14))
	fmt.Fprintf(os.Stderr, "\r[%s%s] %d/%d files, %s of %s\x1b[K", strings.Repeat("#", filled), strings.Repeat("-", width-filled),
		p.Files, p.TotalFiles, checkpoint.Bytes(p.Bytes), checkpoint.Bytes(p.TotalBytes))
}

func (b *progressBar) clear() {
	if !b.drawn.IsZero() {
		fmt.Fprint(os.Stderr, "\r\x1b[K")
	}
}
