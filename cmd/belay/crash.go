//go:build linux

package main

import (
	"os"
	"path/filepath"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"belay/settings"
	"belay/tui/rescue"
)

// crashContext says where a crash report goes, and what it may show of the arguments.
func crashContext() rescue.Context {
	dirs, err := settings.FindDirs()
	// Inside a sandbox there is no state folder.
	if err != nil || os.Getenv("BELAY_RUN") != "" {
		return rescue.Context{}
	}
	own := map[string]bool{}
	addWords(own, rootCommand())
	return rescue.Context{Dir: filepath.Join(dirs.State, "crashes"), Args: rescue.MaskArgs(os.Args[1:], func(word string) bool { return own[word] })}
}

func addWords(own map[string]bool, cmd *cobra.Command) {
	own[cmd.Name()] = true
	cmd.LocalFlags().VisitAll(func(flag *pflag.Flag) { own["--"+flag.Name], own["-"+flag.Shorthand] = true, true })
	for _, sub := range cmd.Commands() {
		addWords(own, sub)
	}
}
