package main

import (
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"strings"

	"github.com/spf13/cobra"

	"belay/settings"
	"belay/supervisor/audit"
	"belay/supervisor/audit/keys"
	"belay/supervisor/event"
	"belay/tui/words"
)

func auditCommand() *cobra.Command {
	var dir string
	var asJSON bool
	verify := &cobra.Command{
		Use:   "verify",
		Short: "Check that no record of any run was edited, removed, moved or cut off",
		Long:  "Check that no record of any run was edited, removed, moved or cut off.\n\nIt exits 1 if one was, or if the log or its key cannot be had.",
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			place, err := settings.Find(".")
			if err != nil {
				return err
			}
			dir = cmp.Or(dir, audit.Dir(place.Dirs))
			if !audit.Exists(dir) && len(audit.Runs(dir, "")) == 0 {
				return fmt.Errorf("there is no audit log in %s\nhint: the first run begins one; if there has been a run, its log was removed", dir)
			}
			key, err := keys.Load(cmd.Context(), keys.Options{Source: place.Settings.Audit.Key, StateDir: place.State, LogDir: dir})
			if err != nil {
				return err
			}
			verified, err := audit.Verify(dir, key)
			if err != nil {
				return err
			}
			if asJSON {
				err = json.NewEncoder(cmd.OutOrStdout()).Encode(verified)
			} else {
				err = printVerified(cmd.OutOrStdout(), verified)
			}
			if err == nil && len(verified.Faults) > 0 {
				err = exitError{status: 1}
			}
			return err
		},
	}
	verify.Flags().StringVar(&dir, "dir", "", "check the copy of a log in this `folder`")
	verify.Flags().BoolVar(&asJSON, "json", false, "print one JSON object")
	// With no RunE, cobra would take a misspelt verb for a call for help, and exit 0.
	cmd := &cobra.Command{Use: "audit", Short: "Check the audit log", Args: cobra.NoArgs, RunE: func(cmd *cobra.Command, _ []string) error { return cmd.Help() }}
	cmd.AddCommand(verify)
	return cmd
}

func printVerified(w io.Writer, v audit.Verified) error {
	var out strings.Builder
	for _, note := range v.Notes {
		fmt.Fprintln(&out, "note:", event.Printable(note.String()))
	}
	for _, fault := range v.Faults {
		fmt.Fprintln(&out, "tampered:", event.Printable(fault.String()))
	}
	if len(v.Faults) == 0 {
		fmt.Fprintf(&out, "the log is intact: %s, %s\n", words.Count(int(v.Records), "record"), words.Count(v.Runs, "run"))
	}
	_, err := io.WriteString(w, out.String())
	return err
}
