//go:build linux

package main

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"belay/policy"
	"belay/supervisor"
	"belay/supervisor/inner"
	"belay/supervisor/offline"
)

func wasmCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "wasm", Short: "Run an untrusted WebAssembly tool"}
	cmd.AddCommand(wasmRunCommand())
	return cmd
}

// wasmFlags are the module's flags and, outside a run, those of the run that is started for it.
type wasmFlags struct {
	supervisor.Tool
	memory string
	report bool
	run    runFlags
	own    *pflag.FlagSet
}

func wasmRunCommand() *cobra.Command {
	f := wasmFlags{run: runFlags{headless: true, panel: "on"}, own: pflag.NewFlagSet("", pflag.ContinueOnError)}
	cmd := &cobra.Command{
		Use:     "run [flags] MODULE.wasm [ARG...]",
		Short:   "Run a WASI module with the capabilities that you name, and no others",
		Example: "  belay wasm run --read 'src/**' --fuel 500000000 lint.wasm src",
		RunE:    f.start,
	}
	usual := policy.DefaultMeters()
	f.own.StringArrayVar(&f.Wants.Read, "read", nil, "let it read the files that match this `glob`")
	f.own.StringArrayVar(&f.Wants.Write, "write", nil, "let it write, make and delete the files that match this `glob`")
	f.own.StringArrayVar(&f.Wants.Hosts, "host", nil, "let it fetch from `HOST[:PORT]`")
	f.own.StringArrayVar(&f.Wants.Environment, "env", nil, "give it the variable `NAME`")
	f.own.StringArrayVar(&f.Wants.Commands, "command", nil, "let it run this `program`")
	f.own.Int64Var(&f.Meters.Fuel, "fuel", usual.Fuel, "the `instructions` that it may take")
	f.own.DurationVar(&f.Meters.Timeout, "timeout", usual.Timeout, "the `time` that it may take")
	f.own.StringVar(&f.memory, "memory", usual.Memory.String(), "the `size` of its memory")
	f.own.BoolVar(&f.report, "report", false, "print the fuel used to standard error")
	cmd.Flags().AddFlagSet(f.own)
	policyFlags(cmd.Flags(), &f.run.Selection)
	cmd.Flags().StringVar(&f.run.EventsFile, "events", "", "also append each event to this `file`, as a JSON line")
	cmd.Flags().SetInterspersed(false)
	cmd.SetFlagErrorFunc(func(_ *cobra.Command, err error) error { return failed(err) })
	return cmd
}

func (f *wasmFlags) start(cmd *cobra.Command, argv []string) error {
	if f.Argv = argv; len(argv) == 0 {
		return failed(errors.New("no module to run\nhint: name its file, as in `belay wasm run tool.wasm`"))
	}
	if err := f.Meters.Memory.UnmarshalText([]byte(f.memory)); err != nil {
		return failed(err)
	}
	if err := f.Meters.Check(); err != nil {
		return failed(err)
	}
	if !inner.Inside() {
		return f.startRun()
	}
	if err := refuseInside(cmd.Flags(), func(name string) bool { return f.own.Lookup(name) != nil }); err != nil {
		return err
	}
	result, err := supervisor.RunTool(cmd.Context(), f.Tool)
	if f.report && (err == nil || result.Fuel > 0) {
		fmt.Fprintf(os.Stderr, "belay: the module used %d fuel\n", result.Fuel)
	}
	if err != nil {
		return failed(err)
	}
	// A status above 255 would wrap round, perhaps to success.
	return exitError{status: min(result.Status, 255)}
}

// startRun runs this same command in a sandbox of its own.
func (f *wasmFlags) startRun() error {
	self, noSelf := os.Executable()
	module, noModule := filepath.Abs(f.Argv[0])
	if err := errors.Join(noSelf, noModule); err != nil {
		return failed(err)
	}
	module = policy.Resolve(module)
	if _, err := policy.ReadModule(module); err != nil {
		return failed(err)
	}
	argv := []string{self, "wasm", "run"}
	f.own.VisitAll(func(flag *pflag.Flag) {
		values := []string{flag.Value.String()}
		if list, ok := flag.Value.(pflag.SliceValue); ok {
			values = list.GetSlice()
		}
		for _, value := range values {
			argv = append(argv, "--"+flag.Name+"="+value)
		}
	})
	f.run.Readable = []string{module}
	return f.run.run(slices.Concat(argv, []string{"--", module}, f.Argv[1:]))
}

// refuseInside refuses the flags that only a new supervisor could honour.
func refuseInside(flags *pflag.FlagSet, honoured func(name string) bool) (err error) {
	flags.Visit(func(flag *pflag.Flag) {
		if !honoured(flag.Name) {
			err = failed(fmt.Errorf("--%s cannot be used inside a run\nhint: leave it out; that is the run's own to say", flag.Name))
		}
	})
	return err
}

// check is `policy check` where plugins can run.
func check(rules *policy.Policy, o policy.Options, what, target string) (policy.Verdict, error) {
	return offline.Check(rules, o, what, target, supervisor.ConsultDry)
}
