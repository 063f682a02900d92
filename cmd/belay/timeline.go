//go:build linux

package main

import (
	"bufio"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"belay/checkpoint"
	"belay/checkpoint/tree"
	"belay/settings"
	"belay/supervisor/control"
	"belay/supervisor/event"
)

// timeline is what the verbs of checkpoint and trash share: their flags and the open store.
type timeline struct {
	workspace         string
	json, dryRun, yes bool

	cmd     *cobra.Command
	place   settings.Place
	store   *checkpoint.Store
	answers *bufio.Reader
}

// verb is a command that runs with the workspace's store open.
func (t *timeline) verb(use, short string, args cobra.PositionalArgs, run func(args []string) error) *cobra.Command {
	return &cobra.Command{Use: use, Short: short, Args: args, RunE: func(cmd *cobra.Command, args []string) error {
		place, err := settings.Find(t.workspace)
		if err != nil {
			return err
		}
		if t.store, err = control.OpenStore(place, warn); err != nil {
			return err
		}
		defer t.store.Close()
		t.cmd, t.place = cmd, place
		t.pointToParent()
		return run(args)
	}}
}

// pointToParent helps whoever looks for a project's checkpoints from one of its subfolders.
func (t *timeline) pointToParent() {
	for at := t.place; at.Workspace != "/"; at.Workspace = filepath.Dir(at.Workspace) {
		if _, err := os.Stat(at.Store()); err == nil {
			if at.Workspace != t.place.Workspace {
				warn(fmt.Sprintf("this folder has no checkpoints, but one above it has\nhint: change to it, or add --workspace %s", at.Workspace))
			}
			return
		}
	}
}

func (t *timeline) withJSON(cmd *cobra.Command) *cobra.Command {
	cmd.Flags().BoolVar(&t.json, "json", false, "print JSON")
	return cmd
}

func (t *timeline) withConsent(cmd *cobra.Command) {
	cmd.Flags().BoolVar(&t.dryRun, "dry-run", false, "show what would be done, and do nothing")
	cmd.Flags().BoolVarP(&t.yes, "yes", "y", false, "do not ask")
}

func warn(text string) { report(errors.New(text)) }

// idFirst wants a checkpoint's ID, and at most most arguments if that is positive.
func idFirst(most int) cobra.PositionalArgs {
	return func(cmd *cobra.Command, args []string) error {
		if len(args) == 0 || most > 0 && len(args) > most {
			return fmt.Errorf("usage: %s\nhint: belay checkpoint list shows the IDs, and \"last\" is the start of the latest run", cmd.UseLine())
		}
		return nil
	}
}

func (t *timeline) mark(text string) (checkpoint.Mark, error) {
	if id, err := strconv.ParseUint(strings.TrimPrefix(text, "#"), 10, 64); err == nil {
		return t.store.Mark(id)
	}
	if text != "last" {
		return checkpoint.Mark{}, fmt.Errorf("%q is not a checkpoint's ID\nhint: belay checkpoint list shows the IDs, and \"last\" is the start of the latest run", text)
	}
	marks, err := t.store.Marks()
	for _, mark := range slices.Backward(marks) {
		if mark.Kind == checkpoint.KindRun {
			return mark, nil
		}
	}
	return checkpoint.Mark{}, errors.Join(err, fmt.Errorf("no run has a checkpoint in %s\nhint: change to the project's folder, or name it with --workspace", t.store.Workspace()))
}

// paths reads arguments from the current folder if that is in the workspace, else from the workspace.
func (t *timeline) paths(args []string) ([]string, error) {
	base := t.store.Workspace()
	if dir, err := os.Getwd(); err == nil {
		if _, inside := t.store.Name(settings.RealPath(dir)); inside {
			base = settings.RealPath(dir)
		}
	}
	var paths []string
	for _, arg := range args {
		abs := filepath.Join(base, arg)
		if filepath.IsAbs(arg) {
			abs = filepath.Join(settings.RealPath(filepath.Dir(filepath.Clean(arg))), filepath.Base(arg))
		}
		path, ok := t.store.Name(abs)
		if !ok {
			return nil, fmt.Errorf("%s is outside the workspace %s\nhint: only the workspace has checkpoints", arg, t.store.Workspace())
		}
		paths = append(paths, path)
	}
	return paths, nil
}

// knownPaths is paths, but refuses what is neither there nor on the timeline:
// a mistyped name would pass for a file that has not changed.
func (t *timeline) knownPaths(mark checkpoint.Mark, args []string) ([]string, error) {
	paths, err := t.paths(args)
	if err != nil {
		return nil, err
	}
	changes := sync.OnceValues(func() ([]checkpoint.FileChange, error) { return t.store.Changes(mark.ID, checkpoint.ToNow) })
	for i, path := range paths {
		if _, err := os.Lstat(filepath.Join(t.store.Workspace(), path)); filepath.IsAbs(path) || !errors.Is(err, fs.ErrNotExist) {
			continue
		}
		// A store that cannot be read is reported by what comes next.
		if history, err := t.store.History(path); err != nil || len(history) > 0 {
			continue
		}
		if since, err := changes(); err == nil && !slices.ContainsFunc(since, func(c checkpoint.FileChange) bool { return tree.Within(c.Path, path) }) {
			return nil, fmt.Errorf("no checkpoint knows of %s, and there is no such file\nhint: belay checkpoint rollback %d --dry-run lists what has changed", args[i], mark.ID)
		}
	}
	return paths, nil
}

func spanOf(oneStep bool) checkpoint.Span {
	if oneStep {
		return checkpoint.OneStep
	}
	return checkpoint.ToNow
}

// canAsk reports whether there is a person at the terminal who has not answered already.
func (t *timeline) canAsk() bool { return !t.yes && !t.json && term.IsTerminal(int(os.Stdin.Fd())) }

// ask returns the first letter of the answer in lower case, or 0 if there is none.
func (t *timeline) ask(question string) byte {
	if t.answers == nil {
		t.answers = bufio.NewReader(t.cmd.InOrStdin())
	}
	fmt.Fprint(t.cmd.ErrOrStderr(), event.Printable(question), " ")
	line, _ := t.answers.ReadString('\n')
	return (strings.ToLower(strings.TrimSpace(line)) + "\x00")[0]
}

func (t *timeline) confirm(question string) error {
	switch {
	case t.yes:
		return nil
	case !t.canAsk():
		return errors.New("nothing was done, because nobody can be asked\nhint: add --yes, or --dry-run to only look")
	case t.ask(question+" [y/N]") != 'y':
		return errors.New("nothing was done")
	default:
		return nil
	}
}
