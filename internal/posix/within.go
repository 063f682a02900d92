package posix

import (
	"slices"
	"strings"
)

// Within reports whether name is dir or lies beneath it. Both must be clean.
func Within(name, dir string) bool {
	rest, ok := strings.CutPrefix(name, dir)
	return ok && (rest == "" || rest[0] == '/' || dir == "/")
}

// WithinAny reports whether name is within one of the folders.
func WithinAny(name string, dirs []string) bool {
	return slices.ContainsFunc(dirs, func(dir string) bool { return Within(name, dir) })
}
