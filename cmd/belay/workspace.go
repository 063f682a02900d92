package main

import "github.com/spf13/cobra"

// workspaceFlag adds --workspace to a command and those beneath it.
func workspaceFlag(cmd *cobra.Command, dir *string) {
	cmd.PersistentFlags().StringVar(dir, "workspace", ".", "the project's `folder`")
}
