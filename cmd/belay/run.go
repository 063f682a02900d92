//go:build linux

package main

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"belay/supervisor"
	"belay/supervisor/inner"
	"belay/tui"
	"belay/tui/rescue"
)

// runFlags are the flags of every command that starts a run.
type runFlags struct {
	supervisor.Options
	headless bool
	panel    string
	name     string
	// set tells which were given. It is nil for a command that takes none.
	set *pflag.FlagSet
}

func (f *runFlags) register(flags *pflag.FlagSet) {
	f.registerCommon(flags)
	flags.StringVar(&f.name, "name", "", "inside a run: the sub-agent's `name` in the feed")
	flags.BoolVar(&f.headless, "headless", false, "use no screen, and deny what would ask unless --approval is set")
	flags.StringVar(&f.panel, "panel", "on", "the feed beside the agent: `on|off`")
}

// registerCommon leaves out what an editor's run has no use for.
func (f *runFlags) registerCommon(flags *pflag.FlagSet) {
	f.set = flags
	policyFlags(flags, &f.Selection)
	flags.StringArrayVar(&f.KeepEnv, "env", nil, "keep the variable `NAME`, which the policy would drop")
	flags.StringVar(&f.EventsFile, "events", "", "also append each event to this `file`, as a JSON line")
	flags.StringVar(&f.Approval, "approval", "", "the least `factor` for every prompt: confirm, math, totp or webauthn; api serves the API; deny asks nothing")
	flags.BoolVar(&f.Reduced, "reduced", false, "accept a weaker sandbox where the full one cannot be had")
}

func runCommand() *cobra.Command {
	var flags runFlags
	cmd := &cobra.Command{
		Use:     "run [flags] -- CMD [ARG...]",
		Short:   "Run any command in the sandbox",
		Example: "  belay run -- bash\n  belay run --profile strict -- claude\n  belay run --headless --events events.jsonl -- make test",
		RunE:    func(_ *cobra.Command, argv []string) error { return flags.run(argv) },
	}
	flags.register(cmd.Flags())
	cmd.Flags().SetInterspersed(false)
	cmd.SetFlagErrorFunc(func(_ *cobra.Command, err error) error {
		return failed(fmt.Errorf("%w\nhint: `belay run --help` lists the flags; the command's own go after --", err))
	})
	return cmd
}

// failed gives an error the status that tells it from the command's own.
func failed(err error) error {
	if unstartable, ok := errors.AsType[*supervisor.CommandError](err); ok {
		return exitError{status: unstartable.Status, err: err}
	}
	return exitError{status: supervisor.StatusFailed, err: err}
}

func (f runFlags) checkEnv() error {
	for _, entry := range f.KeepEnv {
		if name, _, hasValue := strings.Cut(entry, "="); hasValue {
			return failed(fmt.Errorf("--env takes a name, and no value\nhint: set it first, as in %s=... belay run --env %[1]s", name))
		}
	}
	return nil
}

// run runs a command to its end, on the screen if there is a terminal.
func (f runFlags) run(argv []string) error {
	if len(argv) == 0 {
		return failed(errors.New("no command to run\nhint: name one after --, as in `belay run -- bash`"))
	}
	if f.panel != "on" && f.panel != "off" {
		return failed(fmt.Errorf("unknown panel %q\nhint: use --panel on or --panel off", f.panel))
	}
	if err := f.checkEnv(); err != nil {
		return err
	}
	f.Argv, f.AskTrust, f.CatchSignals = argv, askTrust, true
	if inner.Inside() {
		return f.runSubagent()
	} else if f.name != "" {
		return failed(errors.New("--name is for a sub-agent, and this is no run\nhint: leave it out"))
	}
	screen := tui.Options{Panel: f.panel == "on"}
	if !f.headless && onTerminal() {
		f.Terminal, f.AskTier = tui.PaneSize(screen), askTier
	}
	// To divide its cgroup, belay must be alone in it.
	rescue.Unwatch()
	run, err := supervisor.Start(f.Options)
	rescue.Watch()
	if err != nil {
		return failed(err)
	}
	if f.Terminal == nil {
		supervisor.Headless(run, os.Stderr)
	} else {
		err = tui.Run(run, screen)
	}
	if err := errors.Join(err, run.Close()); err != nil {
		return failed(err)
	}
	return exitError{status: run.Status()}
}

// runSubagent asks the supervisor of the run that this process is in for a child run.
func (f runFlags) runSubagent() error {
	honoured := func(name string) bool {
		return slices.Contains([]string{"policy", "profile", "name", "headless"}, name)
	}
	if f.set != nil {
		if err := refuseInside(f.set, honoured); err != nil {
			return err
		}
	}
	status, err := supervisor.RunSubagent(f.name, f.Options)
	if err != nil {
		return failed(err)
	}
	return exitError{status: status}
}
