package browser

import (
	"fmt"
	"strings"
	"unicode/utf8"

	"belay/checkpoint"
	"belay/checkpoint/textdiff"
	"belay/supervisor/event"
	"belay/tui/syntax"
	"belay/tui/words"
)

const (
	// A diff of several files stops after the one that passes either limit.
	maxFiles = 100
	maxLines = 5000
	// maxLineBytes is how much of one line is shown.
	maxLineBytes = 4096
	tabWidth     = 4
)

// document is the diff of some files, ready to lay out at any width.
type document struct {
	from  *node
	parts []part
	// omitted says what was left out.
	omitted []string
	// digits is the width of the highest line number.
	digits int
}

// part is one hunk, or a file that has only a summary. The cursor moves by parts.
type part struct {
	file *file
	// heading is set on a file's first part.
	heading *heading
	hunk    *checkpoint.Hunk
	lines   []line
}

type heading struct {
	added, removed int
	notes          []string
}

// line is safe to print, and has a tone for each byte of its text.
type line struct {
	op       textdiff.Op
	old, now int
	text     string
	tones    []tone
	// paired is set on a removed line and the added line that it became.
	paired bool
}

// tone is a syntax.Class, or one of these, with marked added for a word that changed.
type tone byte

const (
	// foreign is text of the browser's own within a line: an escape or a remark.
	foreign tone = 0x40
	marked  tone = 0x80
)

func readDocument(store *checkpoint.Store, from *node) *document {
	doc := &document{from: from, digits: 2}
	shown, lines, beyond := 0, 0, 0
	budget := maxPairs
	from.walk(0, func(n *node, _ int) bool {
		switch {
		case n.away && n != from:
			doc.omitted = append(doc.omitted, n.name+": "+words.Count(n.count, "file")+", folded away in the tree")
			return false
		case n.file == nil || n.file.IsDir() && len(n.children) > 0:
		case shown >= maxFiles || lines >= maxLines:
			beyond++
		default:
			shown++
			for _, p := range readParts(store, n.file, &budget) {
				lines += len(p.lines)
				doc.add(p)
			}
		}
		return true
	})
	if beyond > 0 {
		doc.omitted = append(doc.omitted, words.Count(beyond, "more file")+": select one in the tree")
	}
	return doc
}

func (doc *document) add(p part) {
	doc.parts = append(doc.parts, p)
	if p.hunk != nil {
		doc.digits = max(doc.digits, len(fmt.Sprint(max(p.hunk.OldStart, p.hunk.NewStart)+len(p.lines))))
	}
}

func readParts(store *checkpoint.Store, f *file, budget *int) []part {
	head := &heading{notes: []string{f.reason}}
	if f.verb == verbLeave || f.verb == verbLost || f.reason != "" && f.IsDir() {
		return []part{{file: f, heading: head}}
	}
	d, err := store.Compare(f.FileChange)
	if err != nil {
		d.Summary = err.Error()
	}
	head.added, head.removed = d.Added, d.Removed
	head.notes = append(head.notes, strings.Split(d.Summary, "\n")...)
	if len(d.Hunks) == 0 {
		return []part{{file: f, heading: head}}
	}
	head.notes = append(head.notes, besidesContent(f.Before, f.After))
	before, after := newSource(f.Path, d.Before, f.Before), newSource(f.Path, d.After, f.After)
	parts := make([]part, len(d.Hunks))
	for i := range d.Hunks {
		parts[i] = part{file: f, hunk: &d.Hunks[i], lines: hunkLines(d.Hunks[i], before, after)}
		markWords(parts[i].lines, budget)
	}
	parts[0].heading = head
	return parts
}

// besidesContent is what a diff's lines would not tell.
func besidesContent(before, after checkpoint.State) string {
	switch both := before.Exists() && after.Exists(); {
	case both && before.Type() != after.Type():
		return typeName(before) + " to " + typeName(after)
	case before.IsSymlink() || after.IsSymlink():
		return "symlink: the line is its target"
	case both && before.Perm() != after.Perm():
		return fmt.Sprintf("mode %04o to %04o", before.Perm(), after.Perm())
	}
	return ""
}

func typeName(s checkpoint.State) string {
	switch {
	case s.IsFile():
		return "file"
	case s.IsDir():
		return "folder"
	case s.IsSymlink():
		return "symlink"
	}
	return "special file"
}

// source is the classes of a whole file, line by line, since a hunk may start inside a comment.
type source struct {
	lines [][]syntax.Class
	// isFile is not set for a symlink's target, which lacks no newline.
	isFile bool
}

func newSource(path string, data []byte, state checkpoint.State) source {
	var lines [][]syntax.Class
	text := string(data)
	classes := syntax.Classify(path, text)
	for each := range strings.Lines(text) {
		lines, classes = append(lines, classes[:len(each)]), classes[len(each):]
	}
	return source{lines, state.IsFile()}
}

func hunkLines(h checkpoint.Hunk, before, after source) []line {
	lines := make([]line, len(h.Lines))
	old, now := h.OldStart, h.NewStart
	for i, each := range h.Lines {
		l := &lines[i]
		if l.op = each.Op; l.op != textdiff.Added {
			l.old, old = old, old+1
		}
		if l.op == textdiff.Removed {
			l.fill(each.Text, before, l.old)
			continue
		}
		l.now, now = now, now+1
		l.fill(each.Text, after, l.now)
	}
	return lines
}

// fill makes the line's text of the file's: tabs become spaces, and all that a terminal would obey an escape.
func (l *line) fill(raw string, from source, number int) {
	var text strings.Builder
	classes := from.lines[number-1]
	add := func(s string, t tone) {
		text.WriteString(s)
		for range len(s) {
			l.tones = append(l.tones, t)
		}
	}
	raw, ended := strings.CutSuffix(raw, "\n")
	at, column := 0, 0
	for at < min(len(raw), maxLineBytes) {
		_, size := utf8.DecodeRuneInString(raw[at:])
		char, t := raw[at:at+size], tone(classes[at])
		if char == "\t" {
			char = strings.Repeat(" ", tabWidth-column%tabWidth)
		} else if char[0] < ' ' || char[0] > '~' {
			if safe := event.Printable(char); safe != char {
				char, t = safe, foreign
			}
		}
		add(char, t)
		at, column = at+size, column+utf8.RuneCountInString(char)
	}
	if at < len(raw) {
		add(" … "+words.Count(len(raw)-at, "more byte"), foreign)
	}
	if !ended && from.isFile {
		add(" (no newline)", foreign)
	}
	l.text = text.String()
}
