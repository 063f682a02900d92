package checkpoint

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"belay/checkpoint/journal"
	"belay/checkpoint/objects"
	"belay/checkpoint/textdiff"
	"belay/checkpoint/tree"
)

// Span is a stretch of the timeline that starts at a mark.
type Span int

// The spans.
const (
	// ToNow runs from the mark to the present.
	ToNow Span = iota
	// OneStep runs from the mark to the next.
	OneStep
)

// FileChange is how one path differs between two moments.
type FileChange struct {
	// Path is relative to the workspace, or absolute in a linked worktree's
	// common git folder. It is raw bytes: escape it before it reaches a terminal.
	Path          string
	Before, After State
	// Git is set for a repository's own files, and Ignored for what git ignores.
	Git, Ignored bool

	drafts drafts
}

// Status is "added", "removed" or "changed".
func (c FileChange) Status() string {
	switch {
	case !c.Before.Exists():
		return "added"
	case !c.After.Exists():
		return "removed"
	default:
		return "changed"
	}
}

// IsDir reports whether the change concerns a folder and nothing else.
func (c FileChange) IsDir() bool {
	return (c.Before.IsDir() || !c.Before.Exists()) && (c.After.IsDir() || !c.After.Exists())
}

// SizeOf sums changes up.
func SizeOf(changes []FileChange) Size {
	edits := make([]journal.Edit, len(changes))
	for i, c := range changes {
		edits[i] = journal.Edit{Before: c.Before, After: c.After}
	}
	return journal.SizeOf(edits)
}

func (s *Store) fileChange(e journal.Edit) FileChange {
	git := strings.HasPrefix(e.Path, "/") || strings.Contains("/"+e.Path+"/", "/.git/")
	c := FileChange{Path: e.Path, Before: e.Before, After: e.After, Git: git}
	c.Ignored = !git && (e.Flags&journal.Output != 0 || s.isOutput(c.Path, c.IsDir()) || s.ignored(c.Path, c.IsDir()))
	return c
}

// fileChanges nets edits out. With toNow it compares with the workspace as it
// is, as it does anyway for an edit that is still open.
func (s *Store) fileChanges(edits []journal.Edit, toNow bool) ([]FileChange, error) {
	var changes []FileChange
	for _, e := range journal.Net(edits) {
		if toNow || e.Open || e.Flags&journal.Unknown != 0 {
			var err error
			if e.After, err = s.now(e.Path, e.After, e.Before); err != nil {
				return nil, err
			}
			e.Open, e.Flags = false, e.Flags&journal.Output
		}
		if e.Alters() {
			changes = append(changes, s.fileChange(e))
		}
	}
	slices.SortFunc(changes, func(a, b FileChange) int { return cmp.Compare(a.Path, b.Path) })
	return changes, nil
}

// Changes lists what differs over a span, by path. From a snapshot that is the
// whole workspace; from any other mark, the paths that runs have touched.
func (s *Store) Changes(id uint64, span Span) ([]FileChange, error) {
	step, err := s.readStep(id)
	if err != nil {
		return nil, err
	}
	if span == OneStep && step.Kind != string(KindSnapshot) {
		return s.fileChanges(editsOf([]*journal.Step{step}), false)
	}
	steps, err := s.since(id)
	if err != nil {
		return nil, err
	}
	if step.Kind != string(KindSnapshot) {
		return s.fileChanges(editsOf(steps), true)
	}
	var until *journal.Step
	if span == OneStep && len(steps) > 1 {
		if until = steps[1]; until.Kind != string(KindSnapshot) {
			return s.fileChanges(editsOf(steps[:1]), false)
		}
	}
	edits, err := s.snapshotEdits(step, until)
	if err != nil {
		return nil, err
	}
	return s.fileChanges(edits, false)
}

// Touched lists what this run has changed, from how it found each path to how it is now.
func (r *Recorder) Touched() ([]FileChange, error) {
	steps, err := r.store.readSteps(r.first)
	if err != nil {
		return nil, err
	}
	return r.store.fileChanges(slices.DeleteFunc(editsOf(steps), func(e journal.Edit) bool { return e.Run != r.run }), true)
}

// Hunk is some changed lines and those around them.
type Hunk = textdiff.Hunk

// Diff is the content of a FileChange.
type Diff struct {
	// Before and After are the two texts. A symlink's text is its target.
	Before, After  []byte
	Hunks          []Hunk
	Added, Removed int
	// Summary stands in for hunks where there are none to show: a binary or
	// huge file, a folder, a change of mode, or content that was not kept.
	Summary string
}

// Compare reads the two sides of a change.
func (s *Store) Compare(c FileChange) (Diff, error) {
	sizes := Bytes(c.Before.Size) + " to " + Bytes(c.After.Size)
	if !c.Before.Exists() || !c.After.Exists() {
		sizes = Bytes(c.Before.Size+c.After.Size) + ", " + c.Status()
	}
	switch {
	case c.Before.Same(c.After):
		return Diff{Summary: "same content, other hard links"}, nil
	case c.Before.SameContent(c.After):
		return Diff{Summary: fmt.Sprintf("mode %04o to %04o", c.Before.Perm(), c.After.Perm())}, nil
	case c.IsDir():
		return Diff{Summary: "folder " + c.Status()}, nil
	case max(c.Before.Size, c.After.Size) > largeFile:
		return Diff{Summary: "large file, " + sizes}, nil
	}
	before, beforeErr := s.read(c.Path, c.Before, c.drafts)
	after, afterErr := s.read(c.Path, c.After, c.drafts)
	switch err := errors.Join(beforeErr, afterErr); {
	case errors.Is(err, errNotKept):
		return Diff{Summary: "content not kept, " + sizes}, nil
	case err != nil:
		return Diff{}, err
	case !textdiff.IsText(before) || !textdiff.IsText(after):
		return Diff{Summary: "binary file, " + sizes}, nil
	}
	d := Diff{Before: before, After: after, Hunks: textdiff.Hunks(before, after)}
	for _, h := range d.Hunks {
		d.Added += h.Count(textdiff.Added)
		d.Removed += h.Count(textdiff.Removed)
	}
	if len(d.Hunks) == 0 {
		d.Summary = "no content, " + c.Status()
	}
	return d, nil
}

// Revision is what one step did to one path.
type Revision struct {
	Mark Mark
	FileChange
}

// revisions lists, oldest first, the changes to the paths that match.
func (s *Store) revisions(match func(path string) bool) ([]Revision, error) {
	steps, err := s.readSteps(0)
	if err != nil {
		return nil, err
	}
	var found []Revision
	pins, edits := s.pins(), editsOf(steps)
	for _, step := range steps {
		var own []journal.Edit
		for _, e := range edits[:len(step.Edits)] {
			if match(e.Path) {
				own = append(own, e)
			}
		}
		edits = edits[len(step.Edits):]
		changes, err := s.fileChanges(own, false)
		if err != nil {
			return nil, err
		}
		if len(changes) > 0 {
			mark := describe(step.Mark, step.Size(), pins)
			for _, c := range changes {
				found = append(found, Revision{mark, c})
			}
		}
	}
	return found, nil
}

// History lists the changes to a path, or to all beneath it, oldest first.
func (s *Store) History(path string) ([]Revision, error) {
	return s.revisions(func(p string) bool { return tree.Within(p, path) })
}

// Search lists the changes to every path that holds the text, in any case, oldest first.
func (s *Store) Search(text string) ([]Revision, error) {
	text = strings.ToLower(text)
	return s.revisions(func(p string) bool { return strings.Contains(strings.ToLower(p), text) })
}

// Trash lists, oldest first, the files that were deleted and are still gone,
// each with its last deletion. A file that was only renamed is not among them.
func (s *Store) Trash() ([]Revision, error) {
	all, err := s.revisions(func(string) bool { return true })
	if err != nil {
		return nil, err
	}
	type arrival struct {
		mark, inode uint64
		birth       int64
		content     objects.Hash
	}
	// A file is known by its content if that was read, since a rollback moves by copying.
	of := func(mark uint64, s State) arrival {
		if s.Hashed() && s.Size > 0 {
			return arrival{mark: mark, content: s.Hash}
		}
		return arrival{mark: mark, inode: s.Inode, birth: s.Birth}
	}
	arrived, last := map[arrival]bool{}, map[string]int{}
	for i, r := range all {
		last[r.Path] = i
		if r.After.Exists() && (r.After.Hashed() || r.After.Birth != 0) {
			arrived[of(r.Mark.ID, r.After)] = true
		}
	}
	var trash []Revision
	for i, r := range all {
		if last[r.Path] != i || r.After.Exists() || r.Before.IsDir() || arrived[of(r.Mark.ID, r.Before)] {
			continue
		}
		if now, err := s.tree.Stat(r.Path); err == nil && !now.Exists() && s.isKept(r.Before) {
			trash = append(trash, r)
		}
	}
	return trash, nil
}
