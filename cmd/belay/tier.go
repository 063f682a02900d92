//go:build linux

package main

import (
	"fmt"
	"os"

	"golang.org/x/term"

	"belay/supervisor"
	"belay/supervisor/event"
)

// askTier offers the fix or the reduced tier, for one key.
func askTier(offer supervisor.Offer) supervisor.Choice {
	out := os.Stderr
	fmt.Fprintln(out, "belay cannot build its full sandbox here.")
	for _, missing := range offer.Missing {
		fmt.Fprintf(out, "\n  %s\n  fix: %s\n", event.Printable(missing.Cause), missing.Fix)
	}
	fmt.Fprintf(out, "\nIt can run in the weaker tier %s, where:\n\n", offer.Tier)
	for _, gap := range offer.Gaps {
		fmt.Fprintln(out, "  -", event.Printable(gap))
	}
	state, err := term.MakeRaw(int(os.Stdin.Fd()))
	if err != nil {
		return supervisor.Decline
	}
	fmt.Fprint(out, "\r\n[r] run reduced this time   [a] always   any other key: stop, to apply the fix ")
	var key [1]byte
	_, _ = os.Stdin.Read(key[:])
	_ = term.Restore(int(os.Stdin.Fd()), state)
	fmt.Fprintln(out)
	return map[byte]supervisor.Choice{'r': supervisor.AcceptOnce, 'a': supervisor.AcceptAlways}[key[0]]
}
