//go:build linux

package main

import (
	"github.com/spf13/cobra"

	"belay/settings"
	"belay/supervisor/audit/summary"
	"belay/supervisor/control"
	"belay/supervisor/model/usage"
)

func reportCommand() *cobra.Command {
	var workspace string
	cmd := &cobra.Command{
		Use:     "report [RUN]",
		Short:   "Print a run's summary as Markdown, for a pull request",
		Example: "  belay report | gh pr comment --body-file -",
		Args:    cobra.MaximumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			path, err := chosenLog(cmd, workspace, args)
			if err != nil {
				return err
			}
			run, err := summary.Read(path)
			if err != nil {
				return err
			}
			dirs, err := settings.FindDirs()
			if err != nil {
				return err
			}
			from := summary.Sources{Home: dirs.Home}
			if from.Prices, err = usage.LoadPrices(dirs.Config); err != nil {
				return err
			}
			// The workspace may be gone, and its run still of interest.
			if place, err := settings.Find(run.Workspace); err == nil {
				if from.Store, err = control.OpenStore(place, warn); err != nil {
					return err
				}
				defer from.Store.Close()
			}
			return summary.Write(cmd.OutOrStdout(), run, from)
		},
	}
	workspaceFlag(cmd, &workspace)
	return cmd
}
