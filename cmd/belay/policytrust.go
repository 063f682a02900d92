package main

import (
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"belay/policy"
	"belay/supervisor/event"
	"belay/supervisor/offline"
)

// shownLines is how much of an item is listed before the question.
const shownLines = 40

func policyTrustCommand() *cobra.Command {
	var choice policyChoice
	var yes, list, revoke bool
	cmd := &cobra.Command{
		Use:   "trust",
		Short: "List and trust the project's policy, skills, hooks and MCP servers",
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			options, err := choice.loading()
			if err != nil {
				return err
			}
			if revoke {
				if err := offline.LogPolicyChange(options, "distrust", "forgot all that was trusted in the project"); err != nil {
					return err
				}
				return policy.Revoke(options)
			}
			items, err := policy.Items(options)
			if err != nil {
				return err
			}
			if _, err := io.WriteString(cmd.OutOrStdout(), describeItems(items)); err != nil || list {
				return err
			}
			return trustItems(options, items, yes)
		},
	}
	workspaceFlag(cmd, &choice.Workspace)
	cmd.Flags().BoolVar(&yes, "yes", false, "trust them without asking")
	cmd.Flags().BoolVar(&list, "list", false, "only list them")
	cmd.Flags().BoolVar(&revoke, "revoke", false, "forget all that is trusted in this project")
	cmd.MarkFlagsMutuallyExclusive("yes", "list", "revoke")
	return cmd
}

func trustItems(options policy.Options, items []policy.Item, yes bool) error {
	items = slices.DeleteFunc(items, func(item policy.Item) bool { return item.Trusted })
	var faults []error
	for _, item := range items {
		if item.Fault != nil {
			faults = append(faults, fmt.Errorf("%s cannot be trusted: %w", item.Path, item.Fault))
		}
	}
	switch {
	case len(items) == len(faults):
		return errors.Join(faults...)
	case !yes && !onTerminal():
		return errors.New("there is no terminal to ask on\nhint: read the list, then add --yes")
	case !yes && !confirmTrust():
		return errors.New("nothing was trusted")
	default:
		return errors.Join(append(faults, offline.Trust(options, items))...)
	}
}

func describeItems(items []policy.Item) string {
	if len(items) == 0 {
		return "this project brings nothing that needs trust\n"
	}
	var out strings.Builder
	for _, item := range items {
		state := "new"
		if item.Trusted {
			state, item.Holds = "trusted", nil
		} else if item.Changed {
			state = "changed since you trusted it"
		}
		fmt.Fprintf(&out, "%s (%s, %s)\n", item.Path, item.Kind, state)
		for _, line := range item.Holds[:min(len(item.Holds), shownLines)] {
			fmt.Fprintf(&out, "  | %s\n", event.Printable(event.Shorten(line, 2000)))
		}
		if more := len(item.Holds) - shownLines; more > 0 {
			fmt.Fprintf(&out, "  and %d more lines: read them before you answer\n", more)
		}
	}
	return out.String()
}

// askTrust asks before a run starts.
func askTrust(items []policy.Item) bool {
	fmt.Fprint(os.Stdout, "This project brings things that change the rules or run programs:\n\n", describeItems(items),
		"\nWhat you do not trust is left out of the run.\n")
	return confirmTrust()
}

func confirmTrust() bool {
	// What was typed ahead was not meant for this question.
	dropTypedAhead()
	fmt.Fprint(os.Stdout, "Trust them as they are now? [y/N] ")
	line := make([]byte, 256)
	n, _ := os.Stdin.Read(line)
	answer := strings.ToLower(strings.TrimSpace(string(line[:n])))
	return answer == "y" || answer == "yes"
}
