package supervisor

import (
	"context"
	"slices"
	"time"

	"golang.org/x/sys/unix"

	"belay/supervisor/gate"
)

// Before Linux 7.4, a handled signal fails a trapped call that belay has yet to
// read, unless the handler has SA_RESTART. dash's for SIGCHLD has not, and in
// `kill $a $b` the news of a comes just as the call for b is trapped. A call
// that has been read is safe, so belay holds the first until that news is in.

// newsworthy are the signals that scripts send, and whose default action a parent hears of.
var newsworthy = []unix.Signal{
	unix.SIGHUP, unix.SIGINT, unix.SIGQUIT, unix.SIGKILL, unix.SIGTERM, unix.SIGUSR1, unix.SIGUSR2, unix.SIGSTOP, unix.SIGCONT,
}

// bringsNews reports whether a signal would at once raise SIGCHLD in a sender
// that is open to that fault. belay can hold the call only by sending the signal
// itself, which hides the sender's number, so one for a handler is left alone.
func (r *Run) bringsNews(sender, receiver int, s gate.Signal) bool {
	if !s.ByKill || s.Target != receiver || !slices.Contains(newsworthy, s.Number) || !r.tier.OnlyUnreadCallsFail() {
		return false
	}
	child, err := r.box.Status(receiver)
	if err != nil || child.Parent != sender || child.State == 'Z' || r.box.Nested(receiver) {
		return false
	}
	if s.Number != unix.SIGKILL && child.Stopped() != (s.Number == unix.SIGCONT) {
		return false
	}
	parent, _ := r.box.Status(sender)
	hears, _ := r.box.Signals(sender)
	takes, err := r.box.Signals(receiver)
	return err == nil && takes.Default().Has(s.Number) && parent.Threads == 1 && (hears.Caught &^ hears.Blocked).Has(unix.SIGCHLD)
}

// signalChild sends a signal, and waits for at most stopPatience until it has had its effect.
func (r *Run) signalChild(ctx context.Context, sender, child int, sig unix.Signal) {
	if r.box.Signal(child, sig) != nil {
		return
	}
	settled := func() bool {
		hears, _ := r.box.Signals(sender)
		takes, _ := r.box.Signals(child)
		status, err := r.box.Status(child)
		livesOn := (status.State == 'S' || status.Stopped()) && !takes.Pending.Has(sig)
		// SIGCHLD wakes the held sender for a moment, and some kernels lose an answer that comes then.
		parent, _ := r.box.Status(sender)
		return (err != nil || livesOn || hears.Pending.Has(unix.SIGCHLD)) && parent.State != 'R'
	}
	awaitEffect(time.Now().Add(stopPatience), func() bool { return ctx.Err() != nil || settled() })
}
