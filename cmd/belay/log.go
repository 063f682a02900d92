package main

import (
	"bufio"
	"encoding/json"
	"errors"
	"fmt"
	"iter"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"belay/policy"
	"belay/settings"
	"belay/supervisor/audit"
	"belay/supervisor/event"
)

type logFlags struct {
	audit.Filter
	workspace, since            string
	json, onlyPath, follow, all bool
}

func logCommand() *cobra.Command {
	var f logFlags
	cmd := &cobra.Command{
		Use:     "log [RUN]",
		Short:   "Print the latest run's events, or another's",
		Example: "  belay log --decision deny --kind file,network\n  belay log --follow\n  belay log --all --op rollback --since 2d",
		Args:    cobra.MaximumNArgs(1),
		RunE:    f.run,
	}
	workspaceFlag(cmd, &f.workspace)
	flags := cmd.Flags()
	flags.BoolVar(&f.json, "json", false, "print each event as a JSON line")
	flags.BoolVar(&f.onlyPath, "path", false, "print the path of the run's audit file")
	flags.BoolVarP(&f.follow, "follow", "f", false, "go on until the run ends")
	flags.BoolVar(&f.all, "all", false, "all the workspace's runs, and all that was done outside them")
	flags.StringSliceVar(&f.Kinds, "kind", nil, "only these `kinds`, such as file, command or network")
	flags.StringSliceVar(&f.Ops, "op", nil, "only these `operations`, such as read, connect or rollback")
	flags.StringSliceVar(&f.Decisions, "decision", nil, "only these `outcomes`: allow, audit or deny")
	flags.StringArrayVar(&f.Rules, "rule", nil, "only what the rule of this `name` decided")
	flags.StringVar(&f.Text, "grep", "", "only events with this `text` in their target or their commands")
	flags.StringVar(&f.since, "since", "", "only events since this `time`: an age such as 10m or 2d, or a date")
	cmd.MarkFlagsMutuallyExclusive("path", "follow", "all")
	return cmd
}

func (f *logFlags) run(cmd *cobra.Command, args []string) (err error) {
	for _, decision := range f.Decisions {
		if !slices.Contains([]policy.Decision{policy.Allow, policy.Audit, policy.Deny}, policy.Decision(decision)) {
			return fmt.Errorf("no event ends in %q\nhint: use --decision allow, audit or deny", decision)
		}
	}
	if f.Since, err = parseSince(f.since); err != nil {
		return err
	}
	if f.all {
		if len(args) > 0 {
			return errors.New("both a run and --all are given\nhint: give one of them")
		}
		place, err := settings.Find(f.workspace)
		if err != nil {
			return err
		}
		outside, err := audit.Outside(audit.Dir(place.Dirs), place.Workspace)
		return errors.Join(f.print(cmd, audit.Story(audit.Runs(audit.Dir(place.Dirs), place.Workspace), outside)), err)
	}
	path, err := chosenLog(cmd, f.workspace, args)
	switch {
	case err != nil:
		return err
	case f.onlyPath:
		_, err := fmt.Fprintln(cmd.OutOrStdout(), path)
		return err
	case f.follow:
		return f.print(cmd, audit.Follow(cmd.Context(), path))
	default:
		return f.print(cmd, audit.Around(path))
	}
}

func parseSince(text string) (time.Time, error) {
	if text == "" {
		return time.Time{}, nil
	}
	var age settings.Age
	if age.UnmarshalText([]byte(text)) == nil {
		return time.Now().Add(-time.Duration(age)), nil
	}
	for _, layout := range []string{time.RFC3339, time.DateTime, "2006-01-02 15:04", time.DateOnly} {
		if t, err := time.ParseInLocation(layout, text, time.Local); err == nil {
			return t, nil
		}
	}
	return time.Time{}, fmt.Errorf("%q is neither an age nor a time\nhint: write one such as 10m, 2d or \"2026-01-31 14:00\"", text)
}

// chosenLog finds the run whose id starts or ends with the argument, or else the latest.
func chosenLog(cmd *cobra.Command, workspace string, args []string) (string, error) {
	if len(args) == 0 || args[0] == "last" {
		return latestLog(workspace, !cmd.Flags().Changed("workspace"))
	}
	dirs, err := settings.FindDirs()
	if err != nil {
		return "", err
	}
	found := slices.DeleteFunc(audit.Runs(audit.Dir(dirs), ""), func(path string) bool {
		return !strings.HasPrefix(audit.RunID(path), args[0]) && !strings.HasSuffix(audit.RunID(path), "-"+args[0])
	})
	if len(found) != 1 {
		return "", fmt.Errorf("%d runs go by %q\nhint: `belay runs --all` lists their ids", len(found), args[0])
	}
	return found[0], nil
}

// latestLog finds the workspace's latest run or, if it has none, the latest anywhere.
func latestLog(workspace string, anywhere bool) (string, error) {
	place, err := settings.Find(workspace)
	if err != nil {
		return "", err
	}
	if runs := audit.Runs(audit.Dir(place.Dirs), place.Workspace); len(runs) > 0 {
		return runs[len(runs)-1], nil
	}
	if runs := audit.Runs(audit.Dir(place.Dirs), ""); len(runs) > 0 && anywhere {
		fmt.Fprintln(os.Stderr, "belay: nothing has run in this folder; this is the latest run elsewhere")
		return runs[len(runs)-1], nil
	}
	return "", errors.New("nothing has run here yet\nhint: start with `belay run -- bash`")
}

func (f *logFlags) print(cmd *cobra.Command, events iter.Seq2[event.Event, error]) error {
	out := bufio.NewWriter(cmd.OutOrStdout())
	encoder := json.NewEncoder(out)
	encoder.SetEscapeHTML(false)
	layout := time.TimeOnly
	if f.all {
		layout = time.DateTime
	}
	for e, err := range events {
		switch {
		case err != nil:
			err = fmt.Errorf("%w\nhint: `belay audit verify` tells what happened to the log", err)
		case !f.Picks(e):
		case f.json:
			err = encoder.Encode(e)
		default:
			_, err = fmt.Fprintf(out, "%s  %-10s %-12s %s%s\n", e.Time.Local().Format(layout),
				event.Printable(string(e.Kind)), event.Printable(e.Process), e.Sentence(), event.Printable(footnote(e)))
		}
		if err == nil && f.follow {
			err = out.Flush()
		}
		if err != nil {
			return errors.Join(out.Flush(), err)
		}
	}
	return out.Flush()
}

// footnote is what the log adds to an event's sentence.
func footnote(e event.Event) string {
	switch {
	case e.LastTarget != "":
		return fmt.Sprintf(" [%d like it, up to %s]", e.Count, event.Shorten(e.LastTarget, 300))
	case e.Count > 1:
		return fmt.Sprintf(" [%d times]", e.Count)
	case e.Approver != "" && e.Factor != "":
		return fmt.Sprintf(" [%s, %s, %v]", e.Approver, e.Factor, time.Duration(e.WaitedMS)*time.Millisecond)
	case e.Approver != "":
		return " [" + e.Approver + "]"
	default:
		return ""
	}
}
