package tui

import (
	"context"
	"io"
	"os"
	"os/signal"
	"strings"
	"syscall"
	"time"

	tea "charm.land/bubbletea/v2"
	"github.com/charmbracelet/x/ansi"

	"belay/policy"
	"belay/supervisor/event"
	"belay/supervisor/model/dlp"
)

// maxNotification is the most bytes of text that a notification carries.
const maxNotification = 200

// ring calls the user to the terminal.
func (a *app) ring(text string) {
	a.queue(tea.Raw("\a"))
	a.notify("belay", dlp.Mask(text))
}

// notify sends the terminal's notification. It begins with who speaks, so the
// agent's cannot pass for belay's.
func (a *app) notify(from, text string) {
	text = event.Printable(event.Shorten(text, maxNotification))
	name, sequence := os.Getenv("TERM"), ansi.Notify(from+": "+text)
	if os.Getenv("VTE_VERSION") != "" || strings.HasPrefix(name, "rxvt") || strings.HasPrefix(name, "foot") {
		sequence = "\x1b]777;notify;" + from + ";" + text + "\a"
	}
	if os.Getenv("TMUX") != "" {
		sequence = ansi.TmuxPassthrough(sequence)
	}
	a.queue(tea.Raw(sequence))
}

// clipboard holds the agent's copies while the policy decides, one at a time,
// so that an answer is about the text that its prompt showed.
type clipboard struct {
	deciding bool
	// next is the latest of those that came meanwhile.
	next *string
}

func (a *app) offerClipboard(text string) {
	if a.clipboard.deciding {
		a.clipboard.next = &text
		return
	}
	a.clipboard, a.asking.Clipboard = clipboard{deciding: true}, text
	a.background(func() finish {
		request := policy.Request{Kind: policy.KindClipboard, Op: policy.OpWrite, Name: "clipboard"}
		verdict := a.run.Decide(context.Background(), request)
		return func() {
			if verdict.Permits() {
				a.queue(tea.SetClipboard(text))
			}
			a.clipboard.deciding = false
			if next := a.clipboard.next; next != nil {
				a.offerClipboard(*next)
			}
		}
	})
}

// watchSuspension stops belay when the agent stops itself, so that the user
// gets their shell back as they would outside.
func (a *app) watchSuspension() {
	a.background(func() finish {
		<-a.run.Suspended()
		return func() {
			a.queue(tea.Exec(suspension{}, func(error) tea.Msg {
				return finish(func() {
					a.run.Continue()
					a.watchSuspension()
				})
			}))
		}
	})
}

// stopPatience is how long a stop may take to come. It never does where no
// shell has job control, and there tea.Suspend would wait for good.
const stopPatience = 400 * time.Millisecond

// suspension is a tea.ExecCommand, and so runs with the terminal restored.
type suspension struct{}

func (suspension) Run() error {
	continued := make(chan os.Signal, 1)
	signal.Notify(continued, syscall.SIGCONT)
	defer signal.Stop(continued)
	if err := syscall.Kill(0, syscall.SIGTSTP); err != nil {
		return err
	}
	select {
	case <-continued:
	case <-time.After(stopPatience):
	}
	return nil
}

func (suspension) SetStdin(io.Reader)  {}
func (suspension) SetStdout(io.Writer) {}
func (suspension) SetStderr(io.Writer) {}
