//go:build linux

package main

import (
	"errors"
	"fmt"
	"io"
	"slices"
	"text/tabwriter"

	"github.com/spf13/cobra"

	"belay/approval"
	"belay/settings"
	"belay/supervisor"
	"belay/supervisor/audit"
	"belay/supervisor/control"
	"belay/supervisor/event"
	"belay/supervisor/model/dlp"
)

func grantsCommand() *cobra.Command {
	var workspace string
	cmd := group("grants", "List and revoke the approvals that last",
		listing("List the project's grants, and those of its runs", "there are no grants", func() ([]control.Grant, error) { return listGrants(workspace) }, printGrants),
		&cobra.Command{
			Use: "revoke ID...", Short: "End grants at once, also in runs under way", Args: cobra.MinimumNArgs(1),
			RunE: func(cmd *cobra.Command, ids []string) error {
				for _, id := range ids {
					if err := revokeGrant(workspace, id); err != nil {
						return err
					}
					fmt.Fprintln(cmd.OutOrStdout(), "revoked", id)
				}
				return nil
			},
		})
	workspaceFlag(cmd, &workspace)
	return cmd
}

func openGrants(workspace string) (settings.Place, *approval.Grants, error) {
	place, err := settings.Find(workspace)
	if err != nil {
		return place, nil, err
	}
	grants, err := approval.OpenGrants(supervisor.GrantsFile(place))
	return place, grants, err
}

func listGrants(workspace string) ([]control.Grant, error) {
	place, kept, err := openGrants(workspace)
	if err != nil {
		return nil, err
	}
	all := control.Listed(kept.List())
	for _, run := range control.RunsIn(control.Dir(place)) {
		grants, failure := run.Grants()
		all = append(all, slices.DeleteFunc(grants, func(g control.Grant) bool { return slices.Contains(all, g) })...)
		err = errors.Join(err, failure)
	}
	return all, err
}

func printGrants(w io.Writer, grants []control.Grant) error {
	table := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "ID\tSCOPE\tFACTOR\tRULE\tALLOWS")
	for _, g := range grants {
		fmt.Fprintf(table, "%s\t%s\t%s\t%s\t%s\n", g.ID, g.Scope, g.Factor, event.Printable(g.Overrides), event.Printable(dlp.Mask(string(g.Op)+" "+g.Target)))
	}
	return table.Flush()
}

func revokeGrant(workspace, id string) error {
	place, kept, err := openGrants(workspace)
	if err != nil {
		return err
	}
	found := false
	for _, run := range control.RunsIn(control.Dir(place)) {
		had, failure := run.Revoke(id)
		found, err = found || had, errors.Join(err, failure)
	}
	// A revocation only narrows, so it stands even if it cannot be logged.
	switch held, failure := kept.Revoke(id); {
	case failure == nil:
		return errors.Join(err, audit.Record(place, control.Revocation(held, approval.Local("terminal"))))
	case !errors.Is(failure, approval.ErrNoGrant):
		return errors.Join(err, failure)
	case !found && err == nil:
		return fmt.Errorf("no grant has the id %q\nhint: belay grants list shows them, in the project's folder", id)
	}
	return err
}
