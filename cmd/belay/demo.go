//go:build linux

package main

import (
	"errors"
	"fmt"
	"os"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"

	"belay/assets/demo"
	"belay/settings"
)

func demoCommand() *cobra.Command {
	flags := defaultRunFlags()
	cmd := &cobra.Command{
		Use:   "demo",
		Short: "Try belay on a scripted agent in a scratch project; needs no key and no network",
		Args:  cobra.NoArgs,
		RunE:  func(*cobra.Command, []string) error { return runDemo(flags) },
	}
	cmd.Flags().BoolVar(&flags.headless, "headless", false, "use no screen, ask nothing, and roll back at the end")
	return cmd
}

func runDemo(flags runFlags) (err error) {
	// The run ends on these by itself. Outside it they must not cut the clean-up short.
	signal.Notify(make(chan os.Signal, 1), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP, syscall.SIGPIPE)
	place, err := settings.Find(".")
	if err != nil {
		return failed(err)
	}
	home, err := os.MkdirTemp("", "belay-demo-")
	if err != nil {
		return failed(fmt.Errorf("make the demo's scratch folder: %w\nhint: set TMPDIR to a folder that you can write", err))
	}
	defer func() { err = errors.Join(err, os.RemoveAll(home)) }()
	screen := place.Settings.Screen
	if flags.Workspace, err = demo.MoveInto(home, string(screen.Prefix), string(screen.Theme)); err != nil {
		return failed(err)
	}
	if !flags.headless && onTerminal() {
		if err := os.Setenv(demo.PrefixVariable, string(screen.Prefix)); err != nil {
			return failed(err)
		}
		defer fmt.Println("The demo has ended, and its scratch project and checkpoints are deleted.")
		return flags.run([]string{"sh", demo.Agent})
	}
	ended := flags.run([]string{"sh", demo.Agent})
	if exit, ok := errors.AsType[exitError](ended); !ok || exit.status != 0 {
		return ended
	}
	return rollDemoBack(flags.Workspace)
}

func rollDemoBack(project string) error {
	fmt.Println("$ belay checkpoint rollback last --yes")
	root := rootCommand()
	root.SetArgs([]string{"checkpoint", "rollback", "last", "--yes", "--workspace", project})
	if err := root.Execute(); err != nil {
		return err
	}
	if !demo.Intact(project) {
		return errors.New("the rollback did not bring the demo's files back\nhint: this is a bug in belay; please report it")
	}
	fmt.Println("\nEvery file is back. Run `belay demo` on a terminal to answer the prompt and browse the changes.")
	return nil
}
