package rescue

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"runtime/debug"
	"slices"
	"strings"
	"time"

	"golang.org/x/sys/unix"
)

// reportVersion is the format of a crash report.
const reportVersion = 1

const (
	// maxTrace bounds what is read of a crash's text, and maxReports the reports that are kept.
	maxTrace   = 4 << 20
	maxReports = 20
	maxArgs    = 64
	hidden     = "***"
	// caught is how bubbletea begins to tell of a panic on one of its goroutines.
	caught = "Caught panic:"
)

// Context is what a report needs to know beside the stack.
type Context struct {
	// Dir is the folder for reports, or "" for none.
	Dir string
	// Args are belay's arguments, as MaskArgs leaves them.
	Args []string
}

type report struct {
	Format   int       `json:"v"`
	Time     time.Time `json:"time"`
	Version  string    `json:"version"`
	Go       string    `json:"go"`
	Platform string    `json:"platform"`
	Kernel   string    `json:"kernel"`
	Args     []string  `json:"args"`
	Cause    string    `json:"cause"`
	// Stack holds each goroutine's heading, and then a line for each of its frames.
	Stack []string `json:"stack"`
}

// MaskArgs keeps only belay's own words, such as its commands and flags. Any other may be a prompt or a key.
func MaskArgs(args []string, isOwn func(word string) bool) []string {
	args = args[:min(len(args), maxArgs)]
	masked := make([]string, len(args))
	for i, arg := range args {
		switch name, _, hasValue := strings.Cut(arg, "="); {
		case arg == "--" || isOwn(arg):
			masked[i] = arg
		case hasValue && isOwn(name):
			masked[i] = name + "=" + hidden
		default:
			masked[i] = hidden
		}
	}
	return masked
}

// readTrace takes from the runtime's text only what belay's own code says. A panic's
// value, a call's arguments and the registers could all hold a file's content or a key.
func readTrace(text string) (cause string, stack []string) {
	lines := strings.Split(strings.ReplaceAll(text, "\r", ""), "\n")
	for i, line := range lines {
		place, isPlace := strings.CutPrefix(line, "\t")
		place, _, _ = strings.Cut(place, " +0x")
		switch {
		case strings.HasPrefix(line, "goroutine ") && strings.HasSuffix(line, "]:"):
			_, state, _ := strings.Cut(line, "[")
			stack = append(stack, "goroutine "+strings.Fields(line)[1]+" ["+strings.TrimSuffix(state, ":"))
		case len(stack) == 0:
			cause = causeIn(line, cause)
		case isPlace && (strings.Contains(place, ".go:") || strings.Contains(place, ".s:")):
			function := lines[i-1]
			if strings.HasSuffix(function, ")") {
				function = function[:max(0, strings.LastIndex(function, "("))]
			}
			place, _, _ = strings.Cut(place, " fp=")
			stack = append(stack, "  "+function+" "+filepath.Base(place))
		}
	}
	return cause, stack
}

func causeIn(line, known string) string {
	fault, isRuntime := strings.CutPrefix(strings.TrimPrefix(line, "panic: "), "runtime error: ")
	switch {
	case isRuntime:
		// What follows its first words is a value.
		if end := strings.IndexAny(fault, "[:\"0123456789"); end >= 0 {
			fault = fault[:end]
		}
		return "runtime error: " + strings.TrimSpace(fault)
	case strings.HasPrefix(line, "fatal error: "), strings.HasPrefix(line, "SIG") && known == "":
		return line
	case strings.HasPrefix(line, "panic: "), line == caught:
		return "panic"
	default:
		return known
	}
}

// tell writes a report if the text is that of a crash, and prints its path.
func (c Context) tell(text string) {
	cause, stack := readTrace(text)
	if len(stack) == 0 || c.Dir == "" {
		return
	}
	// The runtime names a fatal error on standard error alone.
	path, err := c.save(cmp.Or(cause, "fatal error"), stack)
	if err != nil {
		fmt.Fprintln(os.Stderr, "belay: crashed, and could not write a report:", err)
		return
	}
	fmt.Fprintf(os.Stderr, "belay: crashed; the report is in %s\n", path)
}

func (c Context) save(cause string, stack []string) (path string, err error) {
	r := report{
		Format: reportVersion, Time: time.Now().UTC(), Version: "unknown", Go: runtime.Version(),
		Platform: runtime.GOOS + "/" + runtime.GOARCH, Args: c.Args, Cause: cause, Stack: stack,
	}
	if build, ok := debug.ReadBuildInfo(); ok && build.Main.Version != "" {
		r.Version = build.Main.Version
	}
	if name := new(unix.Utsname); unix.Uname(name) == nil {
		r.Kernel = unix.ByteSliceToString(name.Release[:])
	}
	if err := os.MkdirAll(c.Dir, 0o700); err != nil {
		return "", err
	}
	entries, _ := os.ReadDir(c.Dir)
	entries = slices.DeleteFunc(entries, func(entry os.DirEntry) bool { return filepath.Ext(entry.Name()) != ".json" })
	for _, old := range entries[:max(0, len(entries)-maxReports+1)] {
		_ = os.Remove(filepath.Join(c.Dir, old.Name())) // one too many does no harm
	}
	file, err := os.CreateTemp(c.Dir, r.Time.Format("20060102-150405-")+"*.json")
	if err != nil {
		return "", err
	}
	encoder := json.NewEncoder(file)
	encoder.SetIndent("", "  ")
	encoder.SetEscapeHTML(false)
	return file.Name(), errors.Join(encoder.Encode(r), file.Close())
}
