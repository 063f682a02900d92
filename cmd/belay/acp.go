//go:build linux

package main

import (
	"errors"
	"fmt"
	"os"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"belay/supervisor"
	"belay/supervisor/acp"
	"belay/supervisor/inner"
	"belay/supervisor/model/dlp"
	"belay/supervisor/rpc"
	"belay/tui/rescue"
)

// declinePatience is how long an editor has to send the request that a failure to start answers.
const declinePatience = 2 * time.Second

func acpCommand() *cobra.Command {
	var flags runFlags
	cmd := &cobra.Command{
		Use:     "acp [flags] -- AGENT [ARG...]",
		Short:   "Run an agent in the sandbox for an editor, over the Agent Client Protocol",
		Example: "  belay acp -- gemini --acp\n  belay acp --profile strict -- opencode acp",
		RunE:    func(_ *cobra.Command, argv []string) error { return flags.serveEditor(argv) },
	}
	flags.registerCommon(cmd.Flags())
	cmd.Flags().SetInterspersed(false)
	cmd.SetFlagErrorFunc(func(_ *cobra.Command, err error) error {
		return failed(fmt.Errorf("%w\nhint: `belay acp --help` lists the flags; the agent's own go after --", err))
	})
	return cmd
}

func (f runFlags) serveEditor(argv []string) error {
	switch {
	case len(argv) == 0:
		return failed(errors.New("no agent to run\nhint: name one after --, as in `belay acp -- gemini --acp`"))
	case inner.Inside():
		return failed(errors.New("an editor cannot be served from inside a run\nhint: start the editor outside"))
	case term.IsTerminal(int(os.Stdin.Fd())):
		return failed(errors.New("belay acp speaks to an editor on its standard streams\nhint: put this command in the editor's settings; in a terminal, use `belay run`"))
	}
	if err := f.checkEnv(); err != nil {
		return err
	}
	f.Argv, f.CatchSignals = argv, true
	editor := rpc.NewStream(os.Stdin, os.Stdout)
	rescue.Unwatch()
	run, err := supervisor.StartForEditor(f.Options)
	rescue.Watch()
	if err != nil {
		// Editors show an error in the protocol, and bury standard error in a log.
		select {
		case <-inBackground(func() { acp.Decline(editor, errors.New(dlp.Mask(err.Error()))) }):
		case <-time.After(declinePatience):
		}
		return failed(err)
	}
	served := inBackground(func() { run.Serve(editor) })
	supervisor.Headless(run.Run, os.Stderr)
	select {
	case <-served:
	case <-run.Signals():
		// The editor may have stopped reading.
	}
	if err := run.Close(); err != nil {
		return failed(err)
	}
	return exitError{status: run.Status()}
}

func inBackground(do func()) (done <-chan struct{}) {
	ended := make(chan struct{})
	go func() { defer close(ended); do() }()
	return ended
}
