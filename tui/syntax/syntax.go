// Package syntax tells comments, strings and keywords apart, well enough to
// colour a diff. It takes one pass with no regular expression, since the text
// is the agent's, and does no work at start-up. Start with Classify.
package syntax

import (
	"slices"
	"strings"
)

// Class is what a byte is part of.
type Class byte

// The classes.
const (
	Plain Class = iota
	Comment
	String
	// Constant covers numbers and words such as true.
	Constant
	Keyword
	// Name covers a function that is called or defined, a key, a tag and a heading.
	Name
)

// Classify returns the class of each byte of a file. In a language that it does not know all are Plain.
func Classify(path, text string) []Class {
	classes := make([]Class, len(text))
	l := languageOf(path, text)
	if l == nil {
		return classes
	}
	s := scanner{language: l, text: text, words: map[string]Class{}}
	for word := range strings.FieldsSeq(l.keywords) {
		s.words[word] = Keyword
	}
	for word := range strings.FieldsSeq(l.constants) {
		s.words[word] = Constant
	}
	for s.at < len(text) {
		class, length := s.next()
		for range length {
			classes[s.at] = class
			s.at++
		}
	}
	return classes
}

// span is text between two marks. One with no end runs to the end of its line.
type span struct {
	start, end string
	class      Class
	traits     trait
}

type trait byte

const (
	// multiline spans go on past the end of a line.
	multiline trait = 1 << iota
	// raw spans give the backslash no meaning.
	raw
	// afterSpace spans start a word, so that `$#` is no comment and `it's` no string.
	afterSpace
	// firstInLine spans have nothing before them in their line.
	firstInLine
	// oneCharacter spans are short, which tells 'a' from the lifetime in &'a.
	oneCharacter
	// escape spans take one more byte, which so starts nothing.
	escape
)

type language struct {
	// names are extensions with their dot, whole file names and interpreters.
	names               string
	spans               []span
	keywords, constants string
	// keyEnds are the characters that make a key of the word or string before them.
	keyEnds string
	// inWords are the characters that a word may hold besides letters, digits and _.
	inWords string
	// anyCase languages list their words in lower case. In prose only spans and tags count.
	anyCase, prose, tags bool
}

type scanner struct {
	*language
	text  string
	at    int
	words map[string]Class
}

func (s *scanner) next() (Class, int) {
	rest := s.text[s.at:]
	for _, each := range s.spans {
		if !strings.HasPrefix(rest, each.start) || !s.mayStart(each) {
			continue
		}
		length := each.length(rest)
		if each.class == String && s.isKey(rest[length:]) {
			return Name, length
		}
		return each.class, length
	}
	length := 0
	for length < len(rest) && (isWordByte(rest[length]) || length > 0 && strings.IndexByte(s.inWords, rest[length]) >= 0) {
		length++
	}
	if length == 0 {
		return Plain, 1
	}
	return s.wordClass(rest[:length], rest[length:]), length
}

func (s *scanner) wordClass(word, after string) Class {
	before := s.text[:s.at]
	if s.anyCase {
		word = strings.ToLower(word)
	}
	switch {
	case s.tags && (strings.HasSuffix(before, "<") || strings.HasSuffix(before, "</")):
		return Keyword
	case s.isKey(after):
		return Name
	case s.prose:
		return Plain
	case s.words[word] != Plain && !strings.HasSuffix(before, "."):
		return s.words[word]
	case '0' <= word[0] && word[0] <= '9':
		return Constant
	case strings.HasPrefix(after, "("):
		return Name
	}
	return Plain
}

func (s *scanner) isKey(after string) bool {
	after = strings.TrimPrefix(after, " ")
	return after != "" && strings.IndexByte(s.keyEnds, after[0]) >= 0 && !strings.HasPrefix(after, "://")
}

func (s *scanner) mayStart(sp span) bool {
	previous := byte('\n')
	if s.at > 0 {
		previous = s.text[s.at-1]
	}
	switch {
	case sp.traits&firstInLine != 0:
		return previous == '\n'
	case sp.traits&afterSpace != 0 && sp.class == Comment:
		return previous <= ' '
	case sp.traits&afterSpace != 0:
		return !isWordByte(previous)
	case sp.traits&oneCharacter != 0:
		inside, _, closed := strings.Cut(s.text[s.at+1:min(len(s.text), s.at+12)], sp.end)
		return closed && (strings.HasPrefix(inside, `\`) || len([]rune(inside)) == 1)
	}
	return true
}

// length measures the span that text starts with.
func (sp span) length(text string) int {
	if sp.traits&escape != 0 {
		return min(len(text), len(sp.start)+1)
	}
	for i := len(sp.start); i < len(text); i++ {
		switch {
		case text[i] == '\n' && sp.traits&multiline == 0:
			return i
		case sp.end == "":
		case text[i] == '\\' && sp.class == String && sp.traits&raw == 0:
			i++
		case strings.HasPrefix(text[i:], sp.end):
			return i + len(sp.end)
		}
	}
	return len(text)
}

func isWordByte(c byte) bool {
	return c == '_' || c >= 0x80 || '0' <= c && c <= '9' || 'a' <= c|0x20 && c|0x20 <= 'z'
}

// languageOf goes by the file's name, then its extension, then its #! line.
func languageOf(path, text string) *language {
	base := strings.ToLower(path[strings.LastIndexByte(path, '/')+1:])
	clues := []string{base}
	if dot := strings.LastIndexByte(base, '.'); dot >= 0 {
		clues = append(clues, base[dot:])
	}
	if first, _, _ := strings.Cut(text[:min(len(text), 128)], "\n"); strings.HasPrefix(first, "#!") {
		for word := range strings.FieldsSeq(first) {
			clues = append(clues, strings.TrimRight(word[strings.LastIndexByte(word, '/')+1:], "0123456789."))
		}
	}
	all := languages()
	for _, clue := range clues {
		for i := range all {
			if slices.Contains(strings.Fields(all[i].names), clue) {
				return &all[i]
			}
		}
	}
	return nil
}
