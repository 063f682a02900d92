package main

import (
	"io"

	"github.com/spf13/cobra"

	"belay/supervisor/offline"
)

func policyLearnCommand() *cobra.Command {
	var choice policyChoice
	cmd := &cobra.Command{
		Use:     "learn [EVENTS]",
		Short:   "Print the least policy that covers a past run",
		Long:    "Print the least policy that covers a past run: the project's latest, or the one in a file of events.",
		Example: "  belay run --profile observe -- make test\n  belay policy learn > policy.yaml",
		Args:    cobra.MaximumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			options, err := choice.loading()
			if err != nil {
				return err
			}
			if len(args) == 0 {
				path, err := latestLog(choice.Workspace, false)
				if err != nil {
					return err
				}
				args = []string{path}
			}
			text, observed, err := offline.Learn(options, args[0])
			if err != nil {
				return err
			}
			if !observed {
				cmd.PrintErrln("belay: warning: that run did not log the files it was allowed, so all of the workspace stays open; " +
					"run it with --profile observe for less")
			}
			_, err = io.WriteString(cmd.OutOrStdout(), text)
			return err
		},
	}
	workspaceFlag(cmd, &choice.Workspace)
	return cmd
}
