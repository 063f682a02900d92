// Command belay runs a coding agent in a sandbox, with live denials, approvals
// and rollback. Each subcommand has a file of its own here, and no logic.
//
// A file is for Linux alone, and says so, unless its command works on every system.
package main

import (
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"belay/supervisor/event"
	"belay/supervisor/model/dlp"
)

func bareRoot() *cobra.Command {
	root := &cobra.Command{
		Use:           "belay",
		Short:         "Run a coding agent in a sandbox, with live denials, approvals and rollback",
		Version:       version(),
		SilenceErrors: true,
		SilenceUsage:  true,
	}
	root.AddCommand(manpageCommand())
	return root
}

var knownAgents = []struct{ name, title string }{
	{"claude", "Claude Code"}, {"codex", "Codex"}, {"gemini", "Gemini CLI"}, {"opencode", "opencode"},
}

// exitError ends belay with a status of its own, and a message if it has one.
type exitError struct {
	status int
	err    error
}

func (e exitError) Error() string {
	if e.err == nil {
		return fmt.Sprintf("exit status %d", e.status)
	}
	return e.err.Error()
}

func (e exitError) Unwrap() error { return e.err }

// report prints err as one line and its hints, and returns the exit status.
func report(err error) int {
	if err == nil {
		return 0
	}
	exit := exitError{status: 1, err: err}
	if errors.As(err, &exit) && exit.err == nil {
		return exit.status
	}
	prefix := "belay: "
	for line := range strings.SplitSeq(dlp.Mask(err.Error()), "\n") {
		fmt.Fprintln(os.Stderr, prefix+event.Printable(line))
		prefix = ""
	}
	return exit.status
}
