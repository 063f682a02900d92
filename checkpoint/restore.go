package checkpoint

import (
	"fmt"
	"io"
	"iter"
	"path"
	"slices"
	"strings"

	"belay/checkpoint/journal"
	"belay/checkpoint/tree"
)

// holdingName is the folder where renamed files wait between their two names.
const holdingName = ".belay-restore"

// UnfinishedError lists the paths that a rollback could not restore. It has
// restored the others, and running it again tries these once more.
type UnfinishedError struct{ Failures []error }

func (e *UnfinishedError) Error() string {
	lines := []string{Count(len(e.Failures), "path") + " could not be restored, and nothing is lost"}
	for _, err := range e.Failures[:min(10, len(e.Failures))] {
		lines = append(lines, "  "+err.Error())
	}
	return strings.Join(append(lines, "hint: mend the cause, and roll back again"), "\n")
}

func (e *UnfinishedError) Unwrap() []error { return e.Failures }

// task is one path of a rollback that has begun.
type task struct {
	journal.Record
	before State
	// now is what is there. due says that it is still to be changed.
	now          State
	due, reached bool
	// held is where the file to move in is waiting.
	held string
}

// restoration carries out a rollback's tasks, which are in order of path. Each
// stage looks at the workspace first, so the whole can be run again after a kill.
type restoration struct {
	*Store
	tasks    []*task
	linked   []State
	resumed  bool
	failures []error
}

func (r *restoration) settle() {
	for _, file := range r.linked {
		r.objects.Settle(file.Version())
	}
}

func (r *restoration) fail(t *task, err error) {
	if err != nil {
		r.failures, t.due = append(r.failures, err), false
	}
}

func (r *restoration) run() error {
	byPath := make(map[string]*task, len(r.tasks))
	for _, t := range r.tasks {
		byPath[t.Path] = t
		r.fail(t, r.inspect(t))
	}
	for i, t := range r.tasks {
		if t.Flags&journal.Move != 0 {
			r.hold(t, i, byPath[t.Text])
		}
	}
	r.each(slices.Backward, func(t *task) error { return r.clear(t, !r.goesLast(t, byPath)) })
	r.each(slices.All, r.make)
	r.each(slices.All, r.link)
	safe := len(r.failures) == 0
	r.each(slices.Backward, func(t *task) error { return r.clear(t, safe || !r.isObject(t.Path)) })
	r.each(slices.Backward, r.lock)
	r.release()
	r.settle()
	return r.end()
}

func (r *restoration) isObject(p string) bool {
	dir, ok := r.gitDir(p)
	return ok && partOf(dir, p) == gitObject
}

// goesLast puts off removing git's objects, and so folders, until no ref leads
// to them, unless they are in the way of something else.
func (r *restoration) goesLast(t *task, byPath map[string]*task) bool {
	if t.State.Exists() || !t.now.IsDir() && !r.isObject(t.Path) {
		return false
	}
	for dir := tree.Parent(t.Path); !r.tree.IsRoot(dir); dir = tree.Parent(dir) {
		if above := byPath[dir]; above != nil && above.State.Exists() && !above.State.IsDir() {
			return false
		}
	}
	return true
}

func (r *restoration) each(order func([]*task) iter.Seq2[int, *task], stage func(*task) error) {
	for _, t := range order(r.tasks) {
		if t.due {
			r.fail(t, stage(t))
		}
	}
}

// inspect decides whether a path is as the rollback found it, or half changed,
// or done. Anything else is a newer change of the user's, and stays.
func (r *restoration) inspect(t *task) (err error) {
	if r.resumed {
		r.tree.Tidy(t.Path)
	}
	if t.now, err = r.tree.Stat(t.Path); err != nil {
		return err
	}
	want := t.State
	switch {
	case t.now.IsDir() && (want.IsDir() || t.before.IsDir()), asLeft(t.before, t.now, false) && (t.now.Inode == t.before.Inode || !r.resumed):
		t.due = true
	case !t.now.Exists():
		t.due = r.resumed && t.before.Type() != want.Type() || !want.Exists()
	case r.resumed:
		if t.now, err = r.now(t.Path, want); err != nil {
			return err
		}
		// A copy of content that has no hash is known by its size and time.
		t.reached = t.now.SameContent(want) || !want.Hashed() && t.now.IsFile() && t.now.Size == want.Size && t.now.Modified == t.Time
		t.due = t.reached
	}
	if !t.due {
		return changedMeanwhile(t.Path)
	}
	return nil
}

// hold gives a renamed file a third name, so that its second can go before its first comes back.
func (r *restoration) hold(t *task, i int, source *task) {
	folder := holdingName
	if path.IsAbs(t.Path) {
		folder = path.Join(r.options.Common, holdingName)
	}
	t.held = path.Join(folder, fmt.Sprintf("%d-%d", r.current.ID, i))
	if waiting, _ := r.tree.Stat(t.held); waiting.Exists() || t.reached {
		return
	}
	_ = r.tree.Mkdir(folder, 0o700)
	now, err := r.tree.Stat(t.Text)
	if err == nil && !now.SameVersion(t.State) {
		err = fmt.Errorf("%s was changed meanwhile, so %s cannot be restored", t.Text, t.Path)
	}
	if err == nil {
		err = r.tree.PutLink(t.held, t.Text)
	}
	if r.fail(t, err); !t.due && source != nil {
		source.due = false
	}
}

// release removes the third names, but never a file's last.
func (r *restoration) release() {
	for _, t := range r.tasks {
		if t.held == "" {
			continue
		}
		if waiting, _ := r.tree.Stat(t.held); waiting.Links == 1 {
			r.failures = append(r.failures, fmt.Errorf("%s is at %s", t.Path, t.held))
			continue
		}
		_ = r.tree.Remove(t.held)
	}
	for _, root := range r.tree.Roots() {
		folder := path.Join(root, holdingName)
		if now, _ := r.tree.Stat(folder); now.IsDir() {
			r.tree.Tidy(folder + "/file")
			_ = r.tree.Remove(folder)
		}
	}
}

// clear removes what cannot simply be renamed over.
func (r *restoration) clear(t *task, allowed bool) error {
	if !allowed || t.reached || !t.now.Exists() || t.State.Exists() && t.State.IsDir() == t.now.IsDir() {
		return nil
	}
	if err := r.unchanged(t); err != nil {
		return err
	}
	if err := r.tree.Remove(t.Path); err != nil {
		return err
	}
	t.now = State{}
	return nil
}

// unchanged looks once more just before a path is replaced: a long rollback gives the user time to save.
func (r *restoration) unchanged(t *task) error {
	now, err := r.tree.Stat(t.Path)
	if now.Mode = t.now.Mode&0o7777 | now.Type(); err == nil && now.Type() != 0 && !asLeft(t.now, now, false) {
		return changedMeanwhile(t.Path)
	}
	return err
}

func (r *restoration) make(t *task) error {
	want := t.State
	switch {
	case !want.Exists(), t.reached, t.Flags&journal.Link != 0:
		return nil
	case want.IsDir() && !t.now.IsDir():
		return r.tree.Mkdir(t.Path, 0o700)
	case want.IsDir(), t.Flags&journal.Anew == 0 && t.before.SameContent(want):
		return nil
	}
	return r.put(t)
}

func (r *restoration) put(t *task) error {
	want := t.State
	switch err := r.unchanged(t); {
	case err != nil:
		return err
	case t.held != "":
		return r.tree.PutLink(t.Path, t.held)
	case !want.IsFile():
		return r.tree.PutNode(t.Path, want)
	}
	stamped := want
	stamped.Modified = t.Time
	return r.tree.PutFile(t.Path, stamped, func(w io.Writer) error { return r.copyKept(w, want) })
}

func (r *restoration) link(t *task) error {
	if t.Flags&journal.Link == 0 {
		return nil
	}
	// If the first name could not be restored, it still has the wrong content.
	i, planned := slices.BinarySearchFunc(r.tasks, t.Text, func(t *task, p string) int { return strings.Compare(t.Path, p) })
	if planned && !r.tasks[i].due {
		return r.put(t)
	}
	if err := r.unchanged(t); err != nil {
		return err
	}
	return r.tree.PutLink(t.Path, t.Text)
}

// lock sets the permissions. Folders get theirs last, since they may forbid writing.
func (r *restoration) lock(t *task) error {
	if !t.State.Exists() || t.State.IsSymlink() {
		return nil
	}
	return r.tree.Chmod(t.Path, t.State.Perm())
}

// end records how each path was left, and closes the step.
func (r *restoration) end() error {
	r.ignores.forget()
	var records []journal.Record
	for _, t := range r.tasks {
		after, err := r.tree.Stat(t.Path)
		switch {
		case err == nil && t.due && t.State.Exists():
			after.Hash, after.Dropped = t.State.Hash, t.State.Dropped
			if after.Hashed() && !r.objects.Has(after.Hash) {
				after.Hash = State{}.Hash
			}
		case err != nil || after.Exists() && (!after.IsDir() || !t.State.IsDir()):
			after = t.before
		}
		delete(r.left, t.Path)
		records = append(records, journal.Record{Type: journal.TypeAfter, Path: t.Path, State: after})
	}
	if err := r.write(append(records, journal.Record{Type: journal.TypeDone})...); err != nil {
		r.token = 0 // the next to take the lock finishes it
		return err
	}
	_ = r.sumUp() // only a shortcut for listing
	if len(r.failures) > 0 {
		return &UnfinishedError{r.failures}
	}
	return nil
}
