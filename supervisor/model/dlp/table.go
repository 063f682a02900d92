package dlp

import (
	"bytes"
	"regexp"
	"strings"
	"sync"
)

const (
	// window is how far from its anchor a pattern may reach.
	window = 16 << 10
	// quickWindow is tried first: Go's regexp pays for the length of its input.
	quickWindow = 512
	slotBits    = 14
)

// pattern is one row of a table. Most never meet their anchor, so each is compiled at first need.
type pattern struct {
	name     string
	random   bool
	inWord   bool
	compiled func() *regexp.Regexp
}

type anchor struct {
	text    []byte
	pattern *pattern
}

// table finds many patterns in one pass, by a hash of each three bytes.
type table struct {
	slots   [1 << slotBits]uint8
	anchors [][]anchor
}

func slot(three uint32) uint32 { return ((three | 0x202020) << 8) * 0x9e3779b1 >> (32 - slotBits) }

func newTable(text string) *table {
	t := &table{anchors: make([][]anchor, 1)}
	for line := range strings.Lines(text) {
		if line = strings.TrimSpace(line); line == "" || line[0] == '#' {
			continue
		}
		var fields [3]string
		for i := range fields {
			fields[i], line, _ = strings.Cut(line, " ")
			line = strings.TrimSpace(line)
		}
		p := &pattern{
			name: fields[0], random: strings.Contains(fields[2], "r"), inWord: strings.Contains(fields[2], "i"),
			compiled: sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`^(?:` + line + `)`) }),
		}
		for word := range strings.SplitSeq(fields[1], ",") {
			i := slot(uint32(word[0])<<16 | uint32(word[1])<<8 | uint32(word[2]))
			if t.slots[i] == 0 {
				t.slots[i] = uint8(len(t.anchors))
				t.anchors = append(t.anchors, nil)
			}
			t.anchors[t.slots[i]] = append(t.anchors[t.slots[i]], anchor{[]byte(word), p})
		}
	}
	return t
}

// find calls found with each value's pattern and bounds, from left to right.
func (t *table) find(text []byte, found func(name string, start, end int)) {
	var three uint32
	resume := 2
	for i, c := range text {
		three = three<<8 | uint32(c)
		if n := t.slots[slot(three)]; n != 0 && i >= resume {
			for _, a := range t.anchors[n] {
				start, end, ok := a.match(text, i-2)
				// Looking again inside a long match would make the pass quadratic.
				if ok && start == i-2 || end-start > quickWindow {
					resume = end + 2
				}
				if ok {
					found(a.pattern.name, start, end)
					break
				}
			}
		}
	}
}

func (a anchor) match(text []byte, at int) (start, end int, ok bool) {
	rest := text[at:]
	if len(rest) < len(a.text) || !a.pattern.inWord && !startsWord(text, at) || !bytes.EqualFold(rest[:len(a.text)], a.text) {
		return 0, 0, false
	}
	bounds := a.pattern.compiled().FindSubmatchIndex(rest[:min(len(rest), quickWindow)])
	// A JWT's parts may each be longer than the quick window.
	if bounds != nil && bounds[1] == quickWindow || bounds == nil && a.pattern.name == "jwt" && bytes.Contains(rest[:min(len(rest), window)], []byte(".eyJ")) {
		bounds = a.pattern.compiled().FindSubmatchIndex(rest[:min(len(rest), window)])
	}
	if bounds == nil {
		return 0, 0, false
	}
	start, end = at+bounds[len(bounds)-2], at+bounds[len(bounds)-1]
	return start, end, !a.pattern.random || looksRandom(text[start:end])
}

func isDigit(c byte) bool  { return c-'0' < 10 }
func isLetter(c byte) bool { return c|0x20-'a' < 26 }
func isAlnum(c byte) bool  { return isDigit(c) || isLetter(c) }

// startsWord also holds after an escape such as \n or %20, or a terminal's colour code.
func startsWord(text []byte, at int) bool {
	switch {
	case at == 0 || !isAlnum(text[at-1]):
		return true
	case at >= 2 && text[at-2] == '\\', at >= 3 && text[at-3] == '%':
		return true
	case text[at-1] == 'm':
		return bytes.HasSuffix(bytes.TrimRight(text[max(0, at-24):at-1], "0123456789;"), []byte("\x1b["))
	default:
		return at >= 6 && string(text[at-6:at-2]) == `\u00`
	}
}
