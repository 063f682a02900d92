// Package textdiff compares and merges text by lines. Start with Hunks and Merge.
package textdiff

import (
	"bytes"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/sergi/go-diff/diffmatchpatch"
)

// Context is how many unchanged lines a hunk shows at each end.
const Context = 3

// Op says what became of a line. Its value is the line's prefix in a patch.
type Op byte

// What becomes of a line.
const (
	Kept    Op = ' '
	Removed Op = '-'
	Added   Op = '+'
)

// Line is one line of a hunk. Text has its newline, if the file does.
type Line struct {
	Op   Op
	Text string
}

// Hunk is some changed lines and those around them.
type Hunk struct {
	// OldStart and NewStart count from 1.
	OldStart, NewStart int
	Lines              []Line
}

// IsText follows git: a NUL near the start makes a file binary.
func IsText(data []byte) bool { return bytes.IndexByte(data[:min(len(data), 8000)], 0) < 0 }

func split(data []byte) []string { return slices.Collect(strings.Lines(string(data))) }

// edit puts lines in the place of old[from:to].
type edit struct {
	from, to int
	lines    []string
}

func edits(old, now []string) []edit {
	// The library compares runes, so each distinct line becomes one.
	codes := map[string]rune{}
	encode := func(lines []string) []rune {
		runes := make([]rune, len(lines))
		for i, line := range lines {
			if _, ok := codes[line]; !ok {
				codes[line] = 0xE000 + rune(len(codes))
			}
			runes[i] = codes[line]
		}
		return runes
	}
	a, b := encode(old), encode(now)
	if 0xE000+len(codes) > 0x10FFFF {
		return []edit{{0, len(old), now}}
	}
	differ := diffmatchpatch.New()
	differ.DiffTimeout = 2 * time.Second // past it the result is longer, and still right
	var found []edit
	var i, j int
	for _, d := range differ.DiffMainRunes(a, b, false) {
		n := len([]rune(d.Text))
		if d.Type == diffmatchpatch.DiffEqual || n == 0 {
			i, j = i+n, j+n
			continue
		}
		if len(found) == 0 || found[len(found)-1].to != i {
			found = append(found, edit{from: i, to: i})
		}
		last := &found[len(found)-1]
		if d.Type == diffmatchpatch.DiffDelete {
			i += n
			last.to = i
		} else {
			last.lines = append(last.lines, now[j:j+n]...)
			j += n
		}
	}
	return found
}

// Hunks returns the differences between two texts.
func Hunks(before, after []byte) []Hunk {
	old := split(before)
	var hunks []Hunk
	add := func(op Op, lines []string) {
		h := &hunks[len(hunks)-1]
		for _, text := range lines {
			h.Lines = append(h.Lines, Line{op, text})
		}
	}
	all := edits(old, split(after))
	shift := 0
	for i, e := range all {
		if i == 0 || e.from-all[i-1].to > 2*Context {
			start := max(0, e.from-Context)
			hunks = append(hunks, Hunk{OldStart: start + 1, NewStart: start + shift + 1})
			add(Kept, old[start:e.from])
		}
		add(Removed, old[e.from:e.to])
		add(Added, e.lines)
		shift += len(e.lines) - (e.to - e.from)
		if i+1 < len(all) && all[i+1].from-e.to <= 2*Context {
			add(Kept, old[e.to:all[i+1].from])
		} else {
			add(Kept, old[e.to:min(len(old), e.to+Context)])
		}
	}
	return hunks
}

// without returns one side of the hunk: the lines that are not op.
func (h Hunk) without(op Op) []string {
	var lines []string
	for _, line := range h.Lines {
		if line.Op != op {
			lines = append(lines, line.Text)
		}
	}
	return lines
}

// Count returns how many of the hunk's lines have the op.
func (h Hunk) Count(op Op) int { return len(h.Lines) - len(h.without(op)) }

// Header is the hunk's "@@" line.
func (h Hunk) Header() string {
	span := func(start, count int) string {
		switch count {
		case 0:
			return fmt.Sprintf("%d,0", start-1)
		case 1:
			return fmt.Sprint(start)
		default:
			return fmt.Sprintf("%d,%d", start, count)
		}
	}
	return fmt.Sprintf("@@ -%s +%s @@", span(h.OldStart, len(h.without(Added))), span(h.NewStart, len(h.without(Removed))))
}

// String is the hunk as a patch holds it.
func (h Hunk) String() string {
	var out strings.Builder
	out.WriteString(h.Header() + "\n")
	for _, line := range h.Lines {
		out.WriteByte(byte(line.Op))
		out.WriteString(line.Text)
		if !strings.HasSuffix(line.Text, "\n") {
			out.WriteString("\n\\ No newline at end of file\n")
		}
	}
	return out.String()
}

// Revert takes the hunk back in a text, where it is found nearest to its place.
func (h Hunk) Revert(text []byte) ([]byte, bool) {
	lines, want := split(text), h.without(Removed)
	if len(want) == 0 && len(lines) > 0 {
		return nil, false
	}
	for away := range len(lines) + h.NewStart + 1 {
		for _, at := range []int{h.NewStart - 1 - away, h.NewStart - 1 + away} {
			if at >= 0 && at+len(want) <= len(lines) && slices.Equal(lines[at:at+len(want)], want) {
				return []byte(strings.Join(slices.Concat(lines[:at], h.without(Added), lines[at+len(want):]), "")), true
			}
		}
	}
	return nil, false
}

// Merge joins two sets of changes to base. As in git, it is not clean if they
// differ at the same or at neighbouring lines.
func Merge(base, ours, theirs []byte) (merged []byte, clean bool) {
	if !IsText(base) || !IsText(ours) || !IsText(theirs) {
		return nil, false
	}
	old := split(base)
	all := append(edits(old, split(ours)), edits(old, split(theirs))...)
	slices.SortStableFunc(all, func(a, b edit) int { return a.from - b.from })
	all = slices.CompactFunc(all, func(a, b edit) bool { return a.from == b.from && a.to == b.to && slices.Equal(a.lines, b.lines) })
	var lines []string
	done := 0
	for i, e := range all {
		if i > 0 && e.from <= done {
			return nil, false
		}
		lines = append(append(lines, old[done:e.from]...), e.lines...)
		done = e.to
	}
	return []byte(strings.Join(append(lines, old[done:]...), "")), true
}
