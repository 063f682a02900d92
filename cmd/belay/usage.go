//go:build linux

package main

import (
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"text/tabwriter"

	"github.com/spf13/cobra"

	"belay/assets"
	"belay/settings"
	"belay/supervisor/audit"
	"belay/supervisor/event"
	"belay/supervisor/model/usage"
)

// usageReport is what `belay usage --json` prints.
type usageReport struct {
	Runs   int                    `json:"runs"`
	Total  usage.Total            `json:"total"`
	Models map[string]usage.Total `json:"models"`
}

func usageCommand() *cobra.Command {
	var workspace string
	var asJSON, all bool
	cmd := &cobra.Command{
		Use:   "usage",
		Short: "Print the tokens that the latest run used, and their cost",
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			latest, err := latestLog(workspace, !all && !cmd.Flags().Changed("workspace"))
			if err != nil {
				return err
			}
			report, err := readUsage(latest, all)
			if err != nil {
				return err
			}
			if asJSON {
				return json.NewEncoder(cmd.OutOrStdout()).Encode(report)
			}
			return report.print(cmd.OutOrStdout())
		},
	}
	workspaceFlag(cmd, &workspace)
	cmd.Flags().BoolVar(&asJSON, "json", false, "print one JSON object")
	cmd.Flags().BoolVar(&all, "all", false, "add up all the workspace's runs")
	cmd.AddCommand(&cobra.Command{
		Use:   "prices",
		Short: "Print the built-in price table, as a start for your own " + usage.PricesFile,
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			_, err := cmd.OutOrStdout().Write(assets.Prices)
			return err
		},
	})
	return cmd
}

// readUsage prices one run, or all that are kept beside it, by the table as it is now.
func readUsage(latest string, all bool) (usageReport, error) {
	report := usageReport{Models: map[string]usage.Total{}}
	dirs, err := settings.FindDirs()
	if err != nil {
		return report, err
	}
	prices, err := usage.LoadPrices(dirs.Config)
	if err != nil {
		return report, err
	}
	entries, err := os.ReadDir(filepath.Dir(latest))
	for _, entry := range entries {
		if path := filepath.Join(filepath.Dir(latest), entry.Name()); err == nil && (path == latest || all && strings.HasSuffix(path, ".jsonl")) {
			err = report.add(path, prices)
		}
	}
	return report, err
}

func (r *usageReport) add(path string, prices usage.Prices) error {
	r.Runs++
	for e, err := range audit.Events(path) {
		if err != nil {
			return err
		}
		if e.Exchange != nil && e.Exchange.Tokens.Sum() > 0 {
			total := r.Models[e.Exchange.Model]
			total.Add(e.Exchange.Use, prices)
			r.Models[e.Exchange.Model] = total
			r.Total.Add(e.Exchange.Use, prices)
		}
	}
	return nil
}

func (r *usageReport) print(w io.Writer) error {
	if r.Total.Requests == 0 {
		_, err := fmt.Fprintln(w, "no tokens were used through the model proxy")
		return err
	}
	table := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	row := func(name string, t usage.Total) {
		fmt.Fprintf(table, "%s\t%d\t%d\t%d\t%d\t%d\t%s\n", event.Printable(name), t.Requests, t.Input, t.CacheRead, t.CacheWrite, t.Output, t.Dollars())
	}
	fmt.Fprintln(table, "MODEL\tREQUESTS\tINPUT\tCACHE READ\tCACHE WRITE\tOUTPUT\tCOST")
	for _, model := range slices.Sorted(maps.Keys(r.Models)) {
		row(model, r.Models[model])
	}
	row("total", r.Total)
	if r.Total.Unpriced > 0 {
		fmt.Fprintf(table, "\n? has no price: add it to %s in belay's config folder (see belay usage prices)\n", usage.PricesFile)
	}
	if r.Total.Estimated > 0 {
		fmt.Fprintf(table, "\n%d of the responses gave no count, and are estimated from their size\n", r.Total.Estimated)
	}
	return table.Flush()
}
