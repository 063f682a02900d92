//go:build linux

package main

import (
	"cmp"
	"errors"
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"belay/settings"
	"belay/supervisor/audit"
	"belay/supervisor/event"
	"belay/supervisor/inner"
	"belay/supervisor/mcp"
	"belay/supervisor/mcp/pins"
)

// pinChoice is the pins that a command is about.
type pinChoice struct{ server, tool string }

func pinsCommand() *cobra.Command {
	var c pinChoice
	var hash string
	var all bool
	list := listing("List the pinned tools, and how each has changed", "no tool is pinned", c.list, showPins)
	trust := &cobra.Command{Use: "trust --server NAME [--tool NAME [--hash HASH]]", Short: "Accept changed definitions", Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error { return c.trust(cmd.OutOrStdout(), hash) }}
	trust.Flags().StringVar(&hash, "hash", "", "accept only the definition with this `hash`")
	reset := &cobra.Command{Use: "reset (--server NAME [--tool NAME] | --all)", Short: "Forget pins, and trust what is listed next", Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error { return c.reset(cmd.OutOrStdout(), all) }}
	reset.Flags().BoolVar(&all, "all", false, "forget those of every server")
	cmd := group("pins", "List, trust and reset the pinned definitions of tools", list, trust, reset)
	cmd.PersistentFlags().StringVar(&c.server, "server", "", "only the server of this `name`")
	cmd.PersistentFlags().StringVar(&c.tool, "tool", "", "only the tool of this `name`")
	return cmd
}

// open returns the store, once the change to be made, if any, is in the audit log.
func (c *pinChoice) open(change string) (*pins.Store, error) {
	if inner.Inside() {
		return nil, errors.New("pins cannot be reached from inside a run\nhint: the user can run this in another terminal")
	}
	place, err := settings.Find(".")
	if err == nil && change != "" {
		place.Workspace = ""
		target := fmt.Sprintf("%s for the pins of %s/%s", change, cmp.Or(c.server, "*"), cmp.Or(c.tool, "*"))
		err = audit.Record(place, event.Event{Kind: event.KindPolicy, Op: "pin", Target: target})
	}
	return pins.In(place.State), err
}

func (c *pinChoice) list() ([]pins.Pin, error) {
	store, err := c.open("")
	if err != nil {
		return nil, err
	}
	return store.List(c.server, c.tool)
}

func showPins(out io.Writer, all []pins.Pin) error {
	for _, pin := range all {
		line := pin.Short() + "  " + pin.Server + "/" + pin.Tool
		if pin.Changed != nil {
			line += "  changed to " + pin.Changed.Short()
		}
		fmt.Fprintln(out, event.Printable(line))
		for _, line := range pin.Diff() {
			fmt.Fprintln(out, "    "+event.Printable(line))
		}
	}
	return nil
}

func (c *pinChoice) trust(out io.Writer, hash string) error {
	if err := mcp.CheckName(c.server); err != nil {
		return err
	}
	if hash != "" && c.tool == "" {
		return errors.New("a hash is that of one tool\nhint: add --tool NAME")
	}
	store, err := c.open("trust of " + cmp.Or(hash, "the latest definitions"))
	if err != nil {
		return err
	}
	if hash != "" {
		pin, err := store.TrustHash(c.server, c.tool, hash)
		if err != nil {
			return err
		}
		return showPins(out, []pins.Pin{pin})
	}
	moved, err := store.Trust(c.server, c.tool)
	if err != nil {
		return err
	}
	if len(moved) == 0 {
		return errors.New("no such tool has changed\nhint: `belay mcp pins list` shows them all")
	}
	fmt.Fprintln(out, "now trusted:")
	return showPins(out, moved)
}

func (c *pinChoice) reset(out io.Writer, all bool) error {
	if all == (c.server != "") {
		return errors.New("say which pins to forget\nhint: give either --server NAME or --all")
	}
	store, err := c.open("reset")
	if err != nil {
		return err
	}
	forgotten, err := store.Reset(c.server, c.tool)
	fmt.Fprintln(out, "pins forgotten:", forgotten)
	return err
}
