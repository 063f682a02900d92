package browser

import (
	"strings"
	"unicode"

	"github.com/sergi/go-diff/diffmatchpatch"

	"belay/checkpoint/textdiff"
)

const (
	// maxPairs bounds the pairs of lines that one document compares.
	maxPairs = 4000
	// lookAhead is how many added lines are tried for a removed one.
	lookAhead = 8
	maxWords  = 400
)

// markWords pairs each removed line with the added line that it became, and marks the words in which they differ.
func markWords(lines []line, budget *int) {
	next := 0
	for i := range lines {
		if lines[i].op != textdiff.Removed {
			continue
		}
		if i == 0 || lines[i-1].op != textdiff.Removed {
			for next = i; next < len(lines) && lines[next].op == textdiff.Removed; {
				next++
			}
		}
		for j := next; j < min(next+lookAhead, len(lines)) && lines[j].op == textdiff.Added && *budget > 0; j++ {
			if *budget--; pair(&lines[i], &lines[j]) {
				next = j + 1
				break
			}
		}
	}
}

// pair reports whether two lines have enough in common to be one line, edited.
func pair(removed, added *line) bool {
	old, now := splitWords(removed.text), splitWords(added.text)
	if len(old) > maxWords || len(now) > maxWords || !alike(old, now) {
		return false
	}
	// The library compares runes, so each distinct word becomes one.
	codes := map[string]rune{}
	encode := func(words []string) (runes []rune) {
		for _, word := range words {
			if codes[word] == 0 {
				codes[word] = rune(len(codes) + 1)
			}
			runes = append(runes, codes[word])
		}
		return runes
	}
	left, right := marker{line: removed, words: old}, marker{line: added, words: now}
	for _, d := range diffmatchpatch.New().DiffMainRunes(encode(old), encode(now), false) {
		n := len([]rune(d.Text))
		if d.Type != diffmatchpatch.DiffInsert {
			left.pass(n, d.Type == diffmatchpatch.DiffDelete)
		}
		if d.Type != diffmatchpatch.DiffDelete {
			right.pass(n, d.Type == diffmatchpatch.DiffInsert)
		}
	}
	removed.paired, added.paired = true, true
	return true
}

// alike wants a third of the text to be shared, spaces aside, or all of a blank line.
func alike(old, now []string) bool {
	unused := map[string]int{}
	total, shared := 0, 0
	for _, word := range old {
		unused[word]++
		total += len(strings.TrimSpace(word))
	}
	for _, word := range now {
		size := len(strings.TrimSpace(word))
		if total += size; unused[word] > 0 {
			unused[word]--
			shared += 2 * size
		}
	}
	return 3*shared >= total
}

// marker walks along a line's words.
type marker struct {
	*line
	words []string
	// at is the next word's offset, and end where the last mark ended.
	at, end int
}

func (m *marker) pass(n int, changed bool) {
	from := m.at
	for _, word := range m.words[:n] {
		m.at += len(word)
	}
	if m.words = m.words[n:]; !changed {
		return
	}
	// One mark reads better than two with a space between them.
	if m.end > 0 && m.text[m.end:from] == " " {
		from = m.end
	}
	for i := from; i < m.at; i++ {
		m.tones[i] |= marked
	}
	m.end = m.at
}

// splitWords cuts text into runs of letters and digits, runs of spaces, and single other characters.
func splitWords(text string) (words []string) {
	const other, space, letter = 0, 1, 2
	start, last := 0, other
	for at, r := range text {
		kind := other
		if r == ' ' {
			kind = space
		} else if r == '_' || unicode.IsLetter(r) || unicode.IsDigit(r) {
			kind = letter
		}
		if unicode.IsMark(r) {
			continue
		}
		if at > 0 && (kind != last || kind == other) {
			words, start = append(words, text[start:at]), at
		}
		last = kind
	}
	return append(words, text[start:])
}
