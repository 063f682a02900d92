//go:build linux

package main

import (
	"encoding/json"
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"belay/supervisor/doctor"
	"belay/supervisor/event"
)

func doctorCommand() *cobra.Command {
	var asJSON, apparmor bool
	cmd := &cobra.Command{
		Use:   "doctor",
		Short: "Try each layer of the sandbox, and say what is enforced here",
		Long:  "Try each layer of the sandbox, and say what is enforced here.\nIt exits 1 only if no run can start at all.",
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) (err error) {
			out := cmd.OutOrStdout()
			if apparmor {
				profile, err := doctor.AppArmorProfile()
				if err == nil {
					_, err = io.WriteString(out, profile)
				}
				return err
			}
			report := doctor.Examine()
			if asJSON {
				encoder := json.NewEncoder(out)
				encoder.SetEscapeHTML(false)
				encoder.SetIndent("", "  ")
				err = encoder.Encode(report)
			} else {
				printReport(out, report)
			}
			if err == nil && report.Tier == doctor.NoTier {
				return exitError{status: 1}
			}
			return err
		},
	}
	cmd.Flags().BoolVar(&asJSON, "json", false, "print the findings as JSON, with stable codes")
	cmd.Flags().BoolVar(&apparmor, "apparmor", false, "print the AppArmor profile that lets this binary have a user namespace")
	return cmd
}

func printReport(out io.Writer, report doctor.Report) {
	fmt.Fprintf(out, "%s\n\n", event.Printable(report.System))
	for _, check := range report.Checks {
		fmt.Fprintf(out, "%-8s %-17s %s\n", check.Status, check.Code, event.Printable(check.Detail))
		if check.Fix != "" {
			fmt.Fprintf(out, "%26s fix: %s\n", "", check.Fix)
		}
	}
	fmt.Fprintf(out, "\ntier: %s\n", report.Tier)
	if len(report.Gaps) > 0 {
		fmt.Fprintln(out, "not enforced:")
	}
	for _, gap := range report.Gaps {
		fmt.Fprintln(out, "  -", gap)
	}
}
