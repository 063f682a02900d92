package main

import (
	"os"

	"github.com/spf13/cobra"

	"belay/policy"
	"belay/settings"
	"belay/supervisor/model/dlp"
	"belay/supervisor/offline"
)

func redactCommand() *cobra.Command {
	var workspace, file string
	cmd := &cobra.Command{
		Use:   "redact",
		Short: "Copy standard input to standard output, with secrets replaced",
		Long:  "Copy standard input to standard output through the scanner that guards requests to a model.\nIt stops with status 1 at a type of data that the policy blocks.",
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			place, err := settings.Find(workspace)
			if err != nil {
				return err
			}
			if place.Workspace == "/" {
				// No policy loads for the root folder, where scripts often run.
				place.Workspace = place.Home
			}
			rules, err := policy.Load(offline.Selection{PolicyFile: file}.Loading(place))
			if err != nil {
				return err
			}
			_, dropped := rules.Environment(os.Environ(), nil)
			dlp.WithholdVariables(dropped)
			return dlp.New(rules.DLP()).Copy(cmd.OutOrStdout(), cmd.InOrStdin())
		},
	}
	workspaceFlag(cmd, &workspace)
	cmd.Flags().StringVar(&file, "policy", "", "take the DLP settings from this policy `file`")
	return cmd
}
