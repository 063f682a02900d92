package command

import (
	"fmt"
	"strings"
)

// Marks stand in a word or a stream for what is not known before it runs.
// They are Unicode noncharacters, so they pass through nested shell text.
const (
	unknownValue  = "\ufdd0" // a variable that the text does not set
	unknownOutput = "\ufdd1" // what a command prints
	downloaded    = "\ufdd2" // what a server sends
	decoded       = "\ufdd3" // what a decoder makes of its input
	markPrefix    = "\xef\xb7"
)

func isUnknown(s string) bool {
	return strings.Contains(s, markPrefix) && strings.ContainsAny(s, unknownValue+unknownOutput+downloaded+decoded)
}

// wildcard matches text against a glob in which * is any text, slashes included, and ? any byte.
func wildcard(glob, text string) bool {
	g, t, star, resume := 0, 0, -1, 0
	for t < len(text) {
		switch {
		case g < len(glob) && glob[g] == '*':
			if g == len(glob)-1 {
				return true
			}
			star, resume = g, t
			g++
		case g < len(glob) && (glob[g] == '?' || glob[g] == text[t]):
			g++
			t++
		case star >= 0:
			resume++
			g, t = star+1, resume
		default:
			return false
		}
	}
	return strings.TrimLeft(glob[g:], "*") == ""
}

// maxBraced is the longest word whose braces are expanded.
const maxBraced = 4096

// expandBraces turns a{b,c} into ab and ac. It stops once it has more than maxAlternatives.
func expandBraces(word string) []string {
	if len(word) > maxBraced || !strings.Contains(word, "{") {
		return []string{word}
	}
	var done []string
	for pending := []string{word}; len(pending) > 0 && len(done) <= maxAlternatives; {
		next := pending[len(pending)-1]
		pending = pending[:len(pending)-1]
		cuts := firstBraces(next)
		if cuts == nil {
			done = append(done, next)
		}
		for i := len(cuts) - 1; i > 0; i-- {
			pending = append(pending, next[:cuts[0]]+next[cuts[i-1]+1:cuts[i]]+next[cuts[len(cuts)-1]+1:])
		}
	}
	return done
}

// firstBraces finds the first group with a comma to close, as the offsets of its braces and commas.
func firstBraces(word string) []int {
	var open [][]int
	for i := 0; i < len(word); i++ {
		last := len(open) - 1
		switch c := word[i]; {
		case c == '\\':
			i++
		case c == '{':
			open = append(open, []int{i})
		case c == ',' && last >= 0:
			open[last] = append(open[last], i)
		case c == '}' && last >= 0:
			if len(open[last]) > 1 {
				return append(open[last], i)
			}
			open = open[:last]
		}
	}
	return nil
}

// splitWords splits at blanks outside quotes, and reports whether every quote was closed.
func splitWords(text string) ([]string, bool) {
	var words []string
	var word []byte
	var quote byte
	started := false
	for i := range len(text) {
		switch c := text[i]; {
		case quote != 0 && c == quote:
			quote = 0
		case quote == 0 && (c == '\'' || c == '"'):
			quote, started = c, true
		case quote == 0 && (c == ' ' || c == '\t' || c == '\n' || c == '\r'):
			if started {
				words = append(words, string(word))
			}
			word, started = word[:0], false
		default:
			word, started = append(word, c), true
		}
	}
	if started {
		words = append(words, string(word))
	}
	return words, quote == 0
}

// lines returns the lines of text that are not blank, trimmed.
func lines(text string) []string {
	var kept []string
	for line := range strings.Lines(text) {
		if line = strings.TrimSpace(line); line != "" {
			kept = append(kept, line)
		}
	}
	return kept
}

func plural(n int, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}
