//go:build linux

package main

import (
	"encoding/json"
	"fmt"
	"io"
	"text/tabwriter"
	"time"

	"github.com/spf13/cobra"

	"belay/settings"
	"belay/supervisor/audit"
	"belay/supervisor/audit/summary"
	"belay/supervisor/event"
)

func runsCommand() *cobra.Command {
	var workspace string
	var asJSON, all bool
	var limit uint
	cmd := &cobra.Command{
		Use:   "runs",
		Short: "List the workspace's past and live runs, oldest first",
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			place, err := settings.Find(workspace)
			if err != nil {
				return err
			}
			if all {
				place.Workspace = ""
			}
			paths := audit.Runs(audit.Dir(place.Dirs), place.Workspace)
			if limit > 0 && uint(len(paths)) > limit {
				paths = paths[uint(len(paths))-limit:]
			}
			runs := []summary.Run{}
			for _, path := range paths {
				run, err := summary.Read(path)
				if runs = append(runs, run); err != nil {
					warn(err.Error())
				}
			}
			if asJSON {
				return json.NewEncoder(cmd.OutOrStdout()).Encode(runs)
			}
			return printRuns(cmd.OutOrStdout(), runs, all)
		},
	}
	workspaceFlag(cmd, &workspace)
	cmd.Flags().BoolVar(&asJSON, "json", false, "print a JSON array")
	cmd.Flags().BoolVar(&all, "all", false, "list the runs of every workspace")
	cmd.Flags().UintVarP(&limit, "limit", "n", 0, "list only the latest `N`")
	return cmd
}

func printRuns(w io.Writer, runs []summary.Run, withWorkspace bool) error {
	if len(runs) == 0 {
		_, err := fmt.Fprintln(w, "nothing has run here yet")
		return err
	}
	table := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	where := func(text string) string {
		if !withWorkspace {
			return ""
		}
		return event.Printable(text) + "\t"
	}
	fmt.Fprintf(table, "RUN\tSTARTED\tTOOK\tOUTCOME\tDENIED\tAPPROVED\t%sCOMMAND\n", where("WORKSPACE"))
	for _, r := range runs {
		fmt.Fprintf(table, "%s\t%s\t%v\t%s\t%d\t%d\t%s%s\n", event.Printable(r.ID), r.Started.Local().Format(time.DateTime), r.Took(),
			r.Outcome(), r.Denied, r.Approved, where(r.Workspace), event.Printable(event.Shorten(r.Command, 60)))
	}
	return table.Flush()
}
