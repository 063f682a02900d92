package repo

import "strings"

// matcher matches git's patterns byte by byte, and fails once its budget of steps is spent.
type matcher struct{ budget int }

func (m *matcher) match(pattern, text string) bool { return m.matchFrom(pattern, text, true) }

// matchFrom is told whether the pattern starts a path's part, where alone "**" crosses slashes.
func (m *matcher) matchFrom(pattern, text string, atPart bool) bool {
	for pattern != "" {
		if pattern[0] == '*' {
			return m.matchStars(pattern, text, atPart)
		}
		if m.budget--; text == "" || m.budget <= 0 {
			return false
		}
		var ok bool
		c, used := text[0], 1
		switch pattern[0] {
		case '?':
			ok = c != '/'
		case '[':
			ok, used = matchSet(pattern, c)
			ok, m.budget = ok && c != '/', m.budget-used
		case '\\':
			ok, used = len(pattern) > 1 && pattern[1] == c, 2
		default:
			ok = pattern[0] == c
		}
		if !ok {
			return false
		}
		pattern, text, atPart = pattern[used:], text[1:], c == '/'
	}
	return text == ""
}

func (m *matcher) matchStars(pattern, text string, atPart bool) bool {
	rest := strings.TrimLeft(pattern, "*")
	stars := len(pattern) - len(rest)
	m.budget -= stars
	crosses := stars > 1 && atPart && (rest == "" || rest[0] == '/' || strings.HasPrefix(rest, `\/`))
	if crosses && strings.HasPrefix(rest, "/") && m.budget > 0 && m.matchFrom(rest[1:], text, true) {
		return true
	}
	for i := 0; m.budget > 0; i++ {
		m.budget--
		if m.matchFrom(rest, text[i:], false) {
			return true
		}
		if i == len(text) || text[i] == '/' && !crosses {
			break
		}
	}
	return false
}

// matchSet matches one byte against a leading [set], and says how much of the pattern it read.
func matchSet(pattern string, c byte) (ok bool, used int) {
	i := 1
	negated := i < len(pattern) && (pattern[i] == '!' || pattern[i] == '^')
	if negated {
		i++
	}
	low := -1
	for first := i; i < len(pattern); i++ {
		if pattern[i] == ']' && i > first {
			return ok != negated, i + 1
		}
		if name, isClass := cutClass(pattern[i:]); isClass {
			ranges := classRanges(name)
			if ranges == "" {
				return false, i
			}
			for ; ranges != ""; ranges = ranges[2:] {
				ok = ok || ranges[0] <= c && c <= ranges[1]
			}
			i, low = i+len(name)+3, -1
			continue
		}
		isRange := pattern[i] == '-' && low >= 0 && i+1 < len(pattern) && pattern[i+1] != ']'
		if isRange {
			i++
		}
		if pattern[i] == '\\' && i+1 < len(pattern) {
			i++
		}
		if isRange {
			ok, low = ok || low <= int(c) && c <= pattern[i], -1
		} else {
			ok, low = ok || c == pattern[i], int(pattern[i])
		}
	}
	return false, i
}

// cutClass returns the name of a leading [:class:].
func cutClass(pattern string) (name string, ok bool) {
	if rest, found := strings.CutPrefix(pattern, "[:"); found {
		if inside, _, closed := strings.Cut(rest[:min(len(rest), 64)], "]"); closed {
			return strings.CutSuffix(inside, ":")
		}
	}
	return "", false
}

// classRanges gives a POSIX class as pairs of first and last byte.
func classRanges(name string) string {
	for _, class := range [...][2]string{
		{"alnum", "09AZaz"}, {"alpha", "AZaz"}, {"blank", "  \t\t"}, {"cntrl", "\x00\x1f\x7f\x7f"},
		{"digit", "09"}, {"graph", "!~"}, {"lower", "az"}, {"print", " ~"},
		{"punct", "!/:@[`{~"}, {"space", "  \t\n\r\r"}, {"upper", "AZ"}, {"xdigit", "09AFaf"},
	} {
		if class[0] == name {
			return class[1]
		}
	}
	return ""
}
