//go:build linux

package main

import (
	"errors"
	"fmt"
	"os"
	"os/signal"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"belay/checkpoint"
	"belay/checkpoint/tree"
	"belay/settings"
	"belay/tui/browser"
)

func checkpointCommand() *cobra.Command {
	t := &timeline{}
	cmd := t.verb("checkpoint", "Browse the workspace's checkpoints, and take changes back", cobra.NoArgs, t.browse)
	cmd.Long = cmd.Short + ".\n\nAn ID is a number from the list, or \"last\" for the start of the latest run."
	workspaceFlag(cmd, &t.workspace)
	cmd.AddCommand(createCommand(t), t.withJSON(t.verb("list", "List the checkpoints, oldest first", cobra.NoArgs, func([]string) error { return t.list() })),
		showCommand(t), diffCommand(t), rollbackCommand(t), verifyCommand(t), purgeCommand(t),
		pinCommand(t, "pin", "Keep a checkpoint from retention and purge", true),
		pinCommand(t, "unpin", "Let a pinned checkpoint expire again", false))
	return cmd
}

func createCommand(t *timeline) *cobra.Command {
	return t.withJSON(t.verb("create [LABEL]", "Make a checkpoint; outside a run, a snapshot of the whole workspace", cobra.ArbitraryArgs, func(args []string) error {
		label := "made by hand"
		if len(args) > 0 {
			label = strings.Join(args, " ")
		}
		ctx, stop := signal.NotifyContext(t.cmd.Context(), os.Interrupt, syscall.SIGTERM)
		defer stop()
		bar := newProgressBar()
		mark, err := t.store.Create(ctx, label, bar.show)
		if bar.clear(); ctx.Err() != nil && err != nil {
			return errors.New("interrupted, so no checkpoint was made")
		}
		if err != nil {
			return err
		}
		if t.json {
			return t.printJSON(mark)
		}
		t.printf("checkpoint %d: %s (%s)\n", mark.ID, mark.Label, sizeText(mark))
		return nil
	}))
}

func (t *timeline) browse([]string) error {
	if !onTerminal() {
		return t.list()
	}
	return browser.Run(t.store, t.place)
}

func (t *timeline) list() error {
	marks, err := t.store.Marks()
	switch {
	case err != nil:
		return err
	case t.json:
		return t.printJSON(marks)
	case len(marks) == 0:
		t.printf("%s has no checkpoints yet: each run makes them, and so does belay checkpoint create\n", t.store.Workspace())
		return nil
	}
	t.printMarks(marks)
	limit := ""
	if most := t.store.Limits().MaxSize; most > 0 {
		limit = " of " + checkpoint.Bytes(most)
	}
	t.printf("\n%s, %s%s, in %s\n", checkpoint.Count(len(marks), "checkpoint"), checkpoint.Bytes(t.store.Size()), limit, t.store.Dir())
	return nil
}

func showCommand(t *timeline) *cobra.Command {
	var all bool
	cmd := t.withJSON(t.verb("show ID", "Show what one step changed", idFirst(1), func(args []string) error {
		mark, err := t.mark(args[0])
		if err != nil {
			return err
		}
		changes, err := t.store.Changes(mark.ID, checkpoint.OneStep)
		if err != nil {
			return err
		}
		return t.printStep(mark, changes, all)
	}))
	cmd.Flags().BoolVar(&all, "all", false, "list .git and ignored files too")
	return cmd
}

func diffCommand(t *timeline) *cobra.Command {
	var step, all bool
	cmd := t.verb("diff ID [PATH...]", "Print the changes from a checkpoint to now, as a patch for git apply", idFirst(-1), func(args []string) error {
		mark, err := t.mark(args[0])
		if err != nil {
			return err
		}
		paths, err := t.knownPaths(mark, args[1:])
		if err != nil {
			return err
		}
		changes, err := t.store.Changes(mark.ID, spanOf(step))
		if err != nil {
			return err
		}
		ignored := 0
		changes = slices.DeleteFunc(changes, func(c checkpoint.FileChange) bool {
			if len(paths) > 0 {
				return !slices.ContainsFunc(paths, func(p string) bool { return tree.Within(c.Path, p) })
			}
			if c.Ignored && !all && !c.IsDir() {
				ignored++
			}
			return c.Ignored && !all
		})
		omitted, err := t.store.WritePatch(t.patchWriter(), changes)
		for _, skip := range omitted {
			warn(skip.Path + " is left out: " + skip.Reason)
		}
		if ignored > 0 {
			warn("left out " + checkpoint.Count(ignored, "ignored file") + "; --all puts them in")
		}
		return err
	})
	cmd.Flags().BoolVar(&step, "step", false, "only the changes up to the next checkpoint")
	cmd.Flags().BoolVar(&all, "all", false, "include the files that git ignores")
	return cmd
}

func verifyCommand(t *timeline) *cobra.Command {
	return t.withJSON(t.verb("verify", "Check every record and every SHA-256 in the store", cobra.NoArgs, func([]string) error {
		found, err := t.store.Verify(t.cmd.Context())
		if err == nil && t.json {
			err = t.printJSON(found)
		}
		if err != nil {
			return err
		}
		if !t.json {
			for _, d := range found.Damage {
				t.printf("checkpoint %d: %s\n", d.Mark, strings.TrimPrefix(d.Path+": "+d.Problem, ": "))
			}
		}
		if len(found.Damage) > 0 {
			return fmt.Errorf("the store is damaged in %s\nhint: a rollback that needs none of these still works", checkpoint.Count(len(found.Damage), "place"))
		}
		if !t.json {
			t.printf("%s checked, and all is sound\n", checkpoint.Count(found.Objects, "object"))
		}
		return nil
	}))
}

func purgeCommand(t *timeline) *cobra.Command {
	var olderThan string
	var keep uint16
	cmd := t.withJSON(t.verb("purge", "Forget old checkpoints and free their space", cobra.NoArgs, func([]string) error {
		var request checkpoint.Purge
		if t.cmd.Flags().Changed("older-than") {
			var age settings.Age
			if err := age.UnmarshalText([]byte(olderThan)); err != nil {
				return fmt.Errorf("--older-than: %w", err)
			}
			request.OlderThan = new(time.Duration(age))
		}
		if t.cmd.Flags().Changed("keep") {
			request.Keep = new(int(keep))
		}
		return t.purge(request)
	}))
	cmd.Long = cmd.Short + ".\n\nWith neither --older-than nor --keep, the limits in config.yaml apply. Pinned checkpoints always stay."
	cmd.Flags().StringVar(&olderThan, "older-than", "", "only those older than this `age`, such as 12h or 7d")
	cmd.Flags().Uint16Var(&keep, "keep", 0, "spare the newest `N`")
	t.withConsent(cmd)
	return cmd
}

func (t *timeline) purge(request checkpoint.Purge) error {
	request.DryRun = true
	done, err := t.store.Purge(request)
	if err != nil {
		return err
	}
	if !t.json && len(done.Marks) > 0 {
		t.printMarks(done.Marks)
	}
	verb := "would forget"
	if !t.dryRun {
		if len(done.Marks) > 0 {
			if err := t.confirm("Forget " + checkpoint.Count(len(done.Marks), "checkpoint") + "? This cannot be undone."); err != nil {
				return err
			}
		}
		request.DryRun, verb = false, "forgot"
		if done, err = t.store.Purge(request); err != nil {
			return err
		}
	}
	if t.json {
		return t.printJSON(done)
	}
	t.printf("%s %s; the store takes %s\n", verb, checkpoint.Count(len(done.Marks), "checkpoint"), checkpoint.Bytes(done.Size))
	return nil
}

func pinCommand(t *timeline, name, short string, pinned bool) *cobra.Command {
	return t.verb(name+" ID", short, idFirst(1), func(args []string) error {
		mark, err := t.mark(args[0])
		if err == nil {
			err = t.store.Pin(mark.ID, pinned)
		}
		if err == nil {
			t.printf("%sned checkpoint %d: %s\n", name, mark.ID, mark.Label)
		}
		return err
	})
}
