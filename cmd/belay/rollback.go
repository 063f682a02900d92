//go:build linux

package main

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/spf13/cobra"

	"belay/checkpoint"
)

func rollbackCommand(t *timeline) *cobra.Command {
	var request checkpoint.Request
	var step, all bool
	var conflicts string
	cmd := t.withJSON(t.verb("rollback ID [PATH...]", "Return the workspace to a checkpoint, and keep your own edits", idFirst(-1), func(args []string) error {
		request.Span, request.Otherwise = spanOf(step), checkpoint.Choice(conflicts)
		if !slices.Contains([]checkpoint.Choice{checkpoint.Undecided, checkpoint.KeepMine, checkpoint.TakeRestored}, request.Otherwise) {
			return fmt.Errorf("--conflicts cannot be %q\nhint: write mine or restore", conflicts)
		}
		mark, err := t.mark(args[0])
		if err != nil {
			return err
		}
		request.Mark = mark.ID
		if request.Paths, err = t.knownPaths(mark, args[1:]); err != nil {
			return err
		}
		return t.rollback(request, all)
	}))
	cmd.Long = cmd.Short + ".\n\nIt exits 1 if a conflict is left open or a path could not be restored."
	cmd.Flags().BoolVar(&step, "step", false, "take back that one step, and keep the later ones")
	cmd.Flags().BoolVar(&request.Exact, "exact", false, "with a snapshot, also take back what was changed outside a run")
	cmd.Flags().StringVar(&conflicts, "conflicts", "", "settle every conflict for one `side`: mine or restore")
	cmd.Flags().BoolVar(&all, "all", false, "list .git and ignored files too")
	t.withConsent(cmd)
	return cmd
}

func (t *timeline) rollback(request checkpoint.Request, all bool) error {
	if t.dryRun || !t.yes {
		plan, err := t.preview(&request)
		if err != nil {
			return err
		}
		if err := t.printPlan(plan, all); err != nil || t.dryRun {
			return err
		}
		if len(plan.Actions) == 0 {
			return shortfall(plan)
		}
		if err := t.confirm("Change " + checkpoint.Count(len(plan.Actions), "path") + "?"); err != nil {
			return err
		}
	}
	plan, err := t.store.Rollback(request)
	if plan == nil || plan.Undo == 0 && err != nil {
		return err
	}
	if t.yes {
		err = errors.Join(err, t.printPlan(plan, all))
	}
	if plan.Undo != 0 && !t.json {
		t.printf("to undo this: belay checkpoint rollback %d\n", plan.Undo)
	}
	return errors.Join(err, shortfall(plan))
}

// preview plans, and has a person at the terminal settle each conflict.
func (t *timeline) preview(request *checkpoint.Request) (*checkpoint.Plan, error) {
	request.Choices = map[string]checkpoint.Choice{}
	for {
		plan, err := t.store.Plan(*request)
		if err != nil || t.dryRun || !t.canAsk() || plan.Open() == 0 {
			return plan, err
		}
		for _, c := range plan.Conflicts {
			if c.Choice != checkpoint.Undecided {
				continue
			}
			t.printf("conflict in %s: %s\n", shownPath(c.FileChange), c.Reason)
			if _, err := t.store.WritePatch(t.patchWriter(), []checkpoint.FileChange{c.FileChange}); err != nil {
				return nil, err
			}
			request.Choices[c.Path] = checkpoint.KeepMine
			if t.ask("Keep [m]ine (-), or [r]estore the checkpoint's (+)? [M/r]") == 'r' {
				request.Choices[c.Path] = checkpoint.TakeRestored
			}
		}
	}
}

// shortfall says why the workspace is not all that was asked for.
func shortfall(plan *checkpoint.Plan) error {
	lost := slices.DeleteFunc(slices.Clone(plan.Skipped), func(s checkpoint.Skip) bool { return !s.Lost })
	switch {
	case plan.Open() > 0:
		return fmt.Errorf("kept your side of %s\nhint: choose with --conflicts mine or --conflicts restore, or run it on a terminal without --yes",
			checkpoint.Count(plan.Open(), "conflict"))
	case len(lost) > 0:
		return fmt.Errorf("%s could not be restored", checkpoint.Count(len(lost), "path"))
	default:
		return nil
	}
}

func (t *timeline) printPlan(plan *checkpoint.Plan, all bool) error {
	if t.json {
		return t.printJSON(planJSONOf(plan))
	}
	t.printf("checkpoint %d: %s\n", plan.Mark.ID, plan.Mark.Label)
	var rest folded
	for _, a := range plan.Actions {
		if all || !rest.takes(a.FileChange) {
			t.printf("  %-8s %s\n", a.Verb(), shownPath(a.FileChange))
		}
	}
	for _, c := range plan.Conflicts {
		if c.Choice != checkpoint.TakeRestored && (all || c.Choice == checkpoint.Undecided || !c.Ignored || !rest.takes(c.FileChange)) {
			t.printf("  %-8s %s: %s; your side stays\n", "conflict", shownPath(c.FileChange), c.Reason)
		}
	}
	t.printFolded(rest)
	for _, s := range plan.Skipped {
		t.printf("  %-8s %s: %s\n", "leave", s.Path, s.Reason)
	}
	if len(plan.Actions) == 0 {
		t.printf("nothing to change\n")
	}
	return nil
}

type planJSON struct {
	ID        uint64         `json:"id,string"`
	Changes   []changeJSON   `json:"changes"`
	Conflicts []conflictJSON `json:"conflicts"`
	Skipped   []skipJSON     `json:"skipped"`
	Undo      uint64         `json:"undo,string,omitempty"`
}

type conflictJSON struct {
	Path   string `json:"path"`
	Reason string `json:"reason"`
	Choice string `json:"choice"`
}

type skipJSON struct {
	Path   string `json:"path"`
	Reason string `json:"reason"`
	Lost   bool   `json:"lost"`
}

func planJSONOf(plan *checkpoint.Plan) planJSON {
	out := planJSON{plan.Mark.ID, []changeJSON{}, []conflictJSON{}, []skipJSON{}, plan.Undo}
	for _, a := range plan.Actions {
		out.Changes = append(out.Changes, jsonOf(a.FileChange, a.Verb()))
	}
	for _, c := range plan.Conflicts {
		out.Conflicts = append(out.Conflicts, conflictJSON{c.Path, c.Reason, cmp.Or(string(c.Choice), "open")})
	}
	for _, s := range plan.Skipped {
		out.Skipped = append(out.Skipped, skipJSON(s))
	}
	return out
}
