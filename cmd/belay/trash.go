//go:build linux

package main

import (
	"errors"
	"time"

	"github.com/spf13/cobra"

	"belay/checkpoint"
	"belay/supervisor/event"
)

func trashCommand() *cobra.Command {
	t := &timeline{}
	var all bool
	listing := func(use, short string) *cobra.Command {
		cmd := t.withJSON(t.verb(use, short, cobra.NoArgs, func([]string) error { return t.listTrash(all) }))
		cmd.Flags().BoolVar(&all, "all", false, "list .git and ignored files too")
		return cmd
	}
	restore := t.withJSON(t.verb("restore PATH...", "Bring deleted files back; a folder stands for all that was in it", cobra.ArbitraryArgs, func(args []string) error {
		if len(args) == 0 {
			return errors.New("name what to restore\nhint: belay trash lists the deleted files, and . stands for all of them")
		}
		paths, err := t.paths(args)
		if err != nil {
			return err
		}
		t.yes = true // it replaces nothing
		return t.rollback(checkpoint.Request{Trash: true, Paths: paths}, false)
	}))
	restore.Flags().BoolVar(&t.dryRun, "dry-run", false, "show what would be done, and do nothing")
	cmd := listing("trash", "List the files that runs have deleted, and restore them")
	workspaceFlag(cmd, &t.workspace)
	cmd.AddCommand(listing("list", "List the deleted files, oldest first"), restore)
	return cmd
}

func (t *timeline) listTrash(all bool) error {
	trash, err := t.store.Trash()
	if err != nil {
		return err
	}
	if t.json {
		type entry struct {
			changeJSON
			ID    uint64    `json:"id,string"`
			Time  time.Time `json:"time"`
			Label string    `json:"label"`
		}
		entries := []entry{}
		for _, r := range trash {
			entries = append(entries, entry{jsonOf(r.FileChange, r.Status()), r.Mark.ID, r.Mark.Time, r.Mark.Label})
		}
		return t.printJSON(entries)
	}
	if len(trash) == 0 {
		t.printf("the trash is empty\n")
		return nil
	}
	const row = "%5v  %-19s  %10s  %-40s  %s\n"
	t.printf(row, "ID", "TIME", "SIZE", "PATH", "DELETED BY")
	var rest folded
	for _, r := range trash {
		if all || !rest.takes(r.FileChange) {
			t.printf(row, r.Mark.ID, r.Mark.Time.Format(time.DateTime), checkpoint.Bytes(r.Before.Size), r.Path, event.Shorten(r.Mark.Label, 80))
		}
	}
	t.printFolded(rest)
	return nil
}
