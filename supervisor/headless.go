package supervisor

import (
	"fmt"
	"io"
	"os"
	"os/signal"

	"golang.org/x/sys/unix"

	"belay/policy"
	"belay/supervisor/control"
	"belay/supervisor/event"
	"belay/supervisor/model/dlp"
)

// maxHeadlessLines bounds the denials that a headless run prints; its log has them all.
const maxHeadlessLines = 50

// Headless follows a run to its end with no screen. It prints each distinct
// denial and notice once, and passes belay's signals on to the command.
func Headless(r *Run, stderr io.Writer) {
	signals := r.Signals()
	printer := headlessPrinter{out: stderr, said: map[string]bool{}}
	for {
		more := printer.catchUp(r.Events())
		asked := printer.announce(r.desk)
		select {
		case <-more:
		case <-asked:
		case <-r.Done():
			printer.catchUp(r.Events())
			return
		case <-r.Suspended():
			// A command that stops is a job for the user's shell to continue.
			if hasTerminal() {
				_ = unix.Kill(os.Getpid(), unix.SIGSTOP)
			}
			r.Continue()
		case received := <-signals:
			if sig, ok := received.(unix.Signal); ok && sig != unix.SIGPIPE {
				r.forward(sig)
			}
		}
	}
}

// Signals catches belay's own signals until Close: those that end a program,
// and in a headless run all that the command would get outside.
func (r *Run) Signals() <-chan os.Signal {
	if r.caught == nil {
		r.caught = make(chan os.Signal, 8)
		signal.Notify(r.caught, unix.SIGINT, unix.SIGQUIT, unix.SIGTERM, unix.SIGHUP)
		if r.options.Terminal == nil {
			signal.Notify(r.caught, unix.SIGUSR1, unix.SIGUSR2, unix.SIGWINCH, unix.SIGTSTP, unix.SIGCONT, unix.SIGPIPE)
		}
	}
	return r.caught
}

func hasTerminal() bool {
	tty, err := os.Open("/dev/tty")
	return err == nil && tty.Close() == nil
}

func (r *Run) forward(sig unix.Signal) {
	err := r.box.SignalCommand(sig)
	// Before the command has started there is nobody to pass it to.
	if err != nil && (sig == unix.SIGINT || sig == unix.SIGTERM || sig == unix.SIGHUP) {
		r.End()
	}
}

type headlessPrinter struct {
	out  io.Writer
	seq  uint64
	said map[string]bool
	// announced holds the IDs of the waiting requests that have had their line.
	announced map[string]bool
}

func (p *headlessPrinter) catchUp(feed *event.Feed) <-chan struct{} {
	events, more := feed.Since(p.seq)
	for _, e := range events {
		p.seq = e.Seq
		// These have had their line, on their own standard error.
		told := e.Kind == policy.KindCommand || e.Kind == policy.KindSubagent || e.Kind == policy.KindPlugin
		if e.Quiet || told || e.Decision != policy.Deny && !e.IsNotice() {
			continue
		}
		line := e.Sentence()
		if p.said[line] || len(p.said) > maxHeadlessLines {
			continue
		}
		if p.said[line] = true; len(p.said) > maxHeadlessLines {
			line = "there are more denials; `belay log` lists them all"
		}
		fmt.Fprintln(p.out, "belay:", line)
	}
	return more
}

// announce says what has begun to wait. The agent may read this stream, so it gets no sum and no link.
func (p *headlessPrinter) announce(desk *control.Desk) <-chan struct{} {
	requests, changed := desk.Requests()
	waiting := map[string]bool{}
	for _, request := range requests[:min(len(requests), maxHeadlessLines)] {
		if waiting[request.ID] = true; !p.announced[request.ID] {
			request.Target = event.Shorten(dlp.Mask(request.Target), 300)
			fmt.Fprintf(p.out, "belay: waiting for `belay approvals approve %s`: %s\n", request.ID, request.Subject())
		}
	}
	p.announced = waiting
	return changed
}
