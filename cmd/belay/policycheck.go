package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/spf13/cobra"

	"belay/policy"
	"belay/supervisor/event"
)

// checkable are the things that policy check can be asked about, a flag each.
var checkable = [...]struct{ flag, usage string }{
	{"command", "judge this shell `text`"},
	{"read", "judge reading this `path`"},
	{"write", "judge writing this `path`"},
	{"delete", "judge deleting this `path`"},
	{"connect", "judge a connection to `HOST:PORT`"},
	{"socket", "judge a connection to the host's unix socket at this `path`"},
	{"mcp", "judge a call of `SERVER/TOOL`"},
}

// checked is a verdict as policy check prints it.
type checked struct {
	Decision policy.Decision `json:"decision"`
	Rule     string          `json:"rule"`
	Category string          `json:"category,omitempty"`
	Source   string          `json:"source,omitempty"`
	Reason   string          `json:"reason,omitempty"`
	Detail   string          `json:"detail,omitempty"`
	Instead  string          `json:"instead,omitempty"`
	Factor   policy.Factor   `json:"factor,omitempty"`
}

func policyCheckCommand() *cobra.Command {
	var choice policyChoice
	var asJSON bool
	cmd := &cobra.Command{
		Use:     "check (--command TEXT | --read PATH | --write PATH | --connect HOST:PORT)",
		Short:   "Say what a run would decide, and run nothing",
		Example: "  belay policy check --command 'git push -f'\n  belay policy check --read .env --json",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			flag, value, err := checkedFlag(cmd)
			if err != nil {
				return err
			}
			loaded, options, err := choice.load(cmd)
			if err != nil {
				return err
			}
			v, err := check(loaded, options, flag, value)
			if err != nil {
				return err
			}
			return checked{v.Decision, v.Rule, v.Category, v.Source, v.Reason, v.Detail, v.Instead, v.Factor}.write(cmd.OutOrStdout(), asJSON)
		},
	}
	choice.register(cmd)
	for _, each := range checkable {
		cmd.Flags().String(each.flag, "", each.usage)
	}
	cmd.Flags().BoolVar(&asJSON, "json", false, "print the verdict as JSON")
	return cmd
}

func checkedFlag(cmd *cobra.Command) (flag, value string, err error) {
	given := 0
	for _, each := range checkable {
		if cmd.Flags().Changed(each.flag) {
			given, flag, value = given+1, each.flag, cmd.Flag(each.flag).Value.String()
		}
	}
	if given != 1 || value == "" {
		err = errors.New("name one thing to check\nhint: give one of --command, --read, --write, --delete, --connect, --socket and --mcp")
	}
	return flag, value, err
}

func (c checked) write(w io.Writer, asJSON bool) error {
	if asJSON {
		encoder := json.NewEncoder(w)
		encoder.SetEscapeHTML(false)
		return encoder.Encode(c)
	}
	var out strings.Builder
	fmt.Fprintln(&out, c.Decision)
	for _, row := range [][2]string{
		{"rule", c.Rule}, {"source", c.Source}, {"category", c.Category}, {"reason", c.Reason},
		{"detail", c.Detail}, {"instead", c.Instead}, {"factor", string(c.Factor)},
	} {
		if row[1] != "" {
			fmt.Fprintf(&out, "  %-9s %s\n", row[0], event.Printable(row[1]))
		}
	}
	_, err := io.WriteString(w, out.String())
	return err
}
