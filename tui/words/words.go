// Package words turns paths, sizes and counts into the short text that the
// screen shows. All that it returns is safe to print. Start with Places.
package words

import (
	"fmt"
	"strconv"
	"strings"

	"belay/policy"
	"belay/supervisor/event"
)

// Places are the two folders that paths are shortened against.
type Places struct {
	Workspace, Home string
}

// Path is relative inside the workspace, and else as Folder gives it.
func (p Places) Path(path string) string {
	if rest, ok := strings.CutPrefix(path, p.Workspace+"/"); ok && p.Workspace != "" {
		if strings.HasPrefix(rest, "~") {
			rest = "./" + rest // a folder named ~ must not pass for home
		}
		return event.Printable(rest)
	}
	return p.Folder(path)
}

// Folder writes home as ~.
func (p Places) Folder(path string) string {
	if p.Home != "" && (path == p.Home || strings.HasPrefix(path, p.Home+"/")) {
		path = "~" + path[len(p.Home):]
	}
	return event.Printable(path)
}

// Target is the object of a request or an event, with its paths shortened.
func (p Places) Target(kind policy.Kind, op policy.Op, target string) string {
	if kind != policy.KindFile && kind != policy.KindSocket {
		return event.Printable(target)
	}
	if op == policy.OpRename || op == policy.OpLink {
		if paths := strings.Split(target, " -> "); len(paths) == 2 {
			return p.Path(paths[0]) + " → " + p.Path(paths[1])
		}
	}
	return p.Path(target)
}

// Verb is an operation in the words that go before its target.
func Verb(kind policy.Kind, op policy.Op) string {
	switch {
	case op == policy.OpExec:
		return "run"
	case kind == policy.KindCommand && op == policy.OpDelete:
		return "mass deletion by" // the target is the program, not what it deletes
	default:
		return event.Printable(string(op))
	}
}

// Count is a number with its noun, which takes an s in the plural.
func Count(n int, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return strconv.Itoa(n) + " " + noun + "s"
}

// Bytes is a size in at most five cells.
func Bytes(n int64) string {
	if n < 1000 {
		return strconv.FormatInt(n, 10) + "B"
	}
	return scale(float64(n), 1024, "KMGTPE")
}

// Number is a count in at most five cells.
func Number(n int64) string {
	if n < 1000 {
		return strconv.FormatInt(n, 10)
	}
	return scale(float64(n), 1000, "kMGTPE")
}

func scale(n, step float64, units string) string {
	n /= step
	for n >= 999.5 {
		n, units = n/step, units[1:]
	}
	if n < 9.95 {
		return fmt.Sprintf("%.1f%c", n, units[0])
	}
	return fmt.Sprintf("%.0f%c", n, units[0])
}

// Join puts a dot between the parts that are not empty.
func Join(parts ...string) string {
	line := ""
	for _, part := range parts {
		if line != "" && part != "" {
			line += " · "
		}
		line += part
	}
	return line
}
