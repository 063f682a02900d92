package glob

import (
	"strings"
	"unicode"
	"unicode/utf8"
	"unsafe"
)

// Path is a clean absolute path, ready to be matched.
type Path struct {
	Text  string
	lower string
}

// NewPath prepares a path. If buf has room, the Path uses it and allocates nothing.
func NewPath(text string, buf []byte) Path { return Path{text, Lower(text, buf)} }

func (at Path) in(p *Pattern) string {
	if p.fold {
		return at.lower
	}
	return at.Text
}

// Lower folds letter case as case-insensitive file systems do, for which ſ is s.
// The result may live in buf.
func Lower(text string, buf []byte) string {
	upper := false
	for i := range len(text) {
		c := text[i]
		if c >= utf8.RuneSelf {
			return strings.Map(func(r rune) rune { return unicode.ToLower(unicode.ToUpper(r)) }, text)
		}
		upper = upper || c-'A' < 26
	}
	if !upper {
		return text
	}
	buf = append(buf[:0], text...)
	for i, c := range buf {
		if c-'A' < 26 {
			buf[i] = c + 'a' - 'A'
		}
	}
	return unsafe.String(&buf[0], len(buf))
}

// Name reports whether a name matches a pattern in which * stands for any text.
func Name(pattern, name string) bool {
	first, pattern, wild := strings.Cut(pattern, "*")
	name, ok := strings.CutPrefix(name, first)
	if !ok || !wild {
		return ok && name == ""
	}
	for {
		var part string
		if part, pattern, wild = strings.Cut(pattern, "*"); !wild {
			return strings.HasSuffix(name, part)
		}
		if _, name, ok = strings.Cut(name, part); !ok {
			return false
		}
	}
}
