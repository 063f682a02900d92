// Package tui is the screen of a run: the agent's pane, the panel beside it,
// prompts and the status line. Start with Run. Input is routed in input.go, and
// the screen is put together in view.go.
package tui

import (
	"errors"
	"fmt"
	"os"
	"strings"
	"time"

	tea "charm.land/bubbletea/v2"
	"github.com/charmbracelet/colorprofile"
	"golang.org/x/term"

	"belay/supervisor"
	"belay/tui/pane"
	"belay/tui/rescue"
)

// drainTimeout bounds the wait for the agent's last output.
const drainTimeout = time.Second

// Options are the user's choices for the screen.
type Options struct {
	// Panel off leaves the agent the whole terminal but for the status line.
	Panel bool
}

// PaneSize is the size of the agent's terminal within this one.
func PaneSize(o Options) *supervisor.Size {
	cols, rows := arrangeTerminal(o).paneSize()
	return &supervisor.Size{Cols: cols, Rows: rows}
}

func arrangeTerminal(o Options) layout {
	cols, rows, err := term.GetSize(int(os.Stdout.Fd()))
	if err != nil || cols == 0 || rows == 0 {
		cols, rows = 80, 24
	}
	return arrange(cols, rows, o.Panel)
}

// Run shows the run until it is done, and then leaves its output and a summary
// in the terminal. If the screen fails or its terminal goes, it ends the run.
func Run(run *supervisor.Run, o Options) error {
	signals := run.Signals()
	go func() {
		select {
		case <-signals:
			run.End()
		case <-run.Done():
		}
	}()

	a := newApp(run, o, colorprofile.Detect(os.Stdout, os.Environ()))
	defer a.pane.Close()
	err := show(a)
	run.End()
	<-run.Done()
	if !term.IsTerminal(int(os.Stdout.Fd())) {
		return nil // it has hung up, which is no failure of belay's
	}
	if err != nil {
		return err
	}

	a.pane.Drain(drainTimeout)
	events, _ := run.Events().Since(a.lastSeq)
	a.feed.Add(events)
	out := colorprofile.NewWriter(os.Stdout, os.Environ())
	if transcript := strings.TrimRight(a.pane.Transcript(), "\n"); transcript != "" {
		_, err = fmt.Fprintln(out, transcript)
	}
	_, failed := fmt.Fprintln(out, strings.Join(a.summary(), "\n"))
	return errors.Join(err, failed)
}

func show(a *app) error {
	disarm, err := rescue.Arm()
	if err != nil {
		return err
	}
	if _, err = pane.NewProgram(a, tea.WithoutSignalHandler()).Run(); err != nil {
		err = fmt.Errorf("the screen failed, so the agent was ended: %w\nhint: belay checkpoint shows what it had changed", err)
	}
	return errors.Join(err, disarm())
}
