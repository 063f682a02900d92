//go:build darwin || windows

package main

import (
	"errors"
	"fmt"
	"os"
	"runtime"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"belay/policy"
	"belay/settings"
	"belay/supervisor/audit"
	"belay/supervisor/handover"
	"belay/supervisor/offline"
)

// statusFailed tells belay's own failure from the command's.
const statusFailed = 125

func main() { os.Exit(report(dispatch(os.Args[1:]))) }

func guest() (g handover.Guest, name string) {
	if runtime.GOOS == "windows" {
		return handover.WSL{}, "WSL2"
	}
	return handover.Lima{}, "a Lima VM"
}

// dispatch carries out the commands that need no sandbox, and hands the rest over.
func dispatch(args []string) error {
	g, name := guest()
	root := bareRoot()
	root.Long = root.Short + ".\n\nbelay enforces nothing on this system itself. The commands below work here; run, claude, codex,\n" +
		"gemini, opencode, checkpoint and all others are handed over to the belay in " + name + "."
	root.AddCommand(auditCommand(), logCommand(), policyCommand(), redactCommand())
	root.InitDefaultHelpCmd()
	root.InitDefaultCompletionCmd()
	root.SetArgs(args)
	cmd, _, _ := root.Find(args)
	own := len(args) > 0 && (cmd != root || strings.HasPrefix(args[0], "-") || strings.HasPrefix(args[0], cobra.ShellCompRequestCmd))
	if !own || readsRuns(cmd, args) && g.Exists() {
		return handOver(g, args)
	}
	// Each side keeps its own record of what is trusted.
	if err := root.Execute(); err != nil || cmd.Name() != "trust" || cmd.Flags().Changed("help") || !g.Exists() {
		return err
	}
	fmt.Fprintf(os.Stderr, "belay: and in %s, where runs take place:\n", name)
	return handOver(g, args)
}

// readsRuns reports whether a command is after the logs of runs, and there are none on this system.
func readsRuns(cmd *cobra.Command, args []string) bool {
	if !slices.Contains([]string{"log", "verify", "learn"}, cmd.Name()) || cmd.Name() == "learn" && len(args) > 2 ||
		slices.ContainsFunc(args, func(arg string) bool { return strings.HasPrefix(arg, "--dir") || arg == "--help" || arg == "-h" }) {
		return false
	}
	dirs, err := settings.FindDirs()
	return err == nil && len(audit.Runs(audit.Dir(dirs), "")) == 0
}

func handOver(g handover.Guest, args []string) error {
	dirs, err := settings.FindDirs()
	dir, unknown := os.Getwd()
	if err = errors.Join(err, unknown); err != nil {
		return exitError{statusFailed, err}
	}
	call := handover.Call{
		Args: args, Dir: settings.RealPath(dir), Home: dirs.Home, Config: dirs.Config,
		Stdin: os.Stdin, Stdout: os.Stdout, Stderr: os.Stderr,
	}
	for _, agent := range knownAgents {
		call.Opaque = call.Opaque || len(args) > 0 && args[0] == agent.name
	}
	call.Runs = len(args) == 0 || call.Opaque || args[0] == "run"
	call.Makes = call.Runs || args[0] == "doctor" || args[0] == "demo"
	status, err := handover.Run(g, call)
	if err != nil {
		status = statusFailed
	}
	return exitError{status, err}
}

// check is `policy check` where no plugin can run. It gives no verdict that one might change.
func check(rules *policy.Policy, o policy.Options, what, target string) (policy.Verdict, error) {
	referred := false
	v, err := offline.Check(rules, o, what, target, func(_ *policy.Policy, _ policy.Options, _ policy.Request, v policy.Verdict) policy.Verdict {
		referred = referred || v.Referral != nil
		return v
	})
	if _, name := guest(); referred {
		err = fmt.Errorf("a plugin judges that, and plugins run only on Linux\nhint: give the same command in %s", name)
	}
	return v, err
}
