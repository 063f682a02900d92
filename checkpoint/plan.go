package checkpoint

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"

	"belay/checkpoint/journal"
	"belay/checkpoint/objects"
	"belay/checkpoint/tree"
)

// Choice settles a conflict.
type Choice string

// The choices. An open conflict is treated as KeepMine.
const (
	Undecided Choice = ""
	// KeepMine keeps the version that has the user's change.
	KeepMine Choice = "mine"
	// TakeRestored takes the version from the mark. What it replaces is kept in the store.
	TakeRestored Choice = "restore"
)

// Request says what to take back.
type Request struct {
	Mark uint64
	// Span is ToNow for all that happened since the mark, or OneStep for its step alone.
	Span Span
	// Paths, if any, narrows it to these and all beneath them.
	Paths []string
	// Hunk narrows it to one hunk, from Compare, of the one file in Paths.
	Hunk *Hunk
	// Trash brings the deleted files in Paths back, each from its last deletion. Mark is not used.
	Trash bool
	// Exact, with a snapshot, also takes back what was changed outside a run.
	// It is implied if no run has been at work since.
	Exact bool
	// Choices settles conflicts by their Path, and Otherwise settles the rest.
	Choices   map[string]Choice
	Otherwise Choice
}

// Action is a change that a rollback makes: Before is how the path is now.
type Action struct {
	FileChange
	// Merged says that the result keeps a later change of the user's.
	Merged bool
}

// Verb is "restore", "remove" or "merge".
func (a Action) Verb() string {
	switch {
	case !a.After.Exists():
		return "remove"
	case a.Merged:
		return "merge"
	default:
		return "restore"
	}
}

// Conflict is a path that someone else has changed too. Before is the version
// that KeepMine gives, and After the one that TakeRestored gives. For a
// repository's refs and index, which go together, Path is its git folder.
type Conflict struct {
	FileChange
	Reason string
	Choice Choice
}

// Skip is a path that a rollback leaves as it is, though it differs from the mark.
type Skip struct {
	Path, Reason string
	// Lost says that the rollback should restore it, and cannot.
	Lost bool
}

// Plan is what a rollback would do, or did. Each list is in order of path.
type Plan struct {
	Mark      Mark
	Actions   []Action
	Conflicts []Conflict
	Skipped   []Skip
	// Undo is the mark that the rollback made, or 0 if it changed nothing.
	// Rolling back to it takes the rollback back.
	Undo uint64

	work   []*item
	drafts drafts
}

// Open counts the conflicts that no choice has settled.
func (p *Plan) Open() (n int) {
	for _, c := range p.Conflicts {
		if c.Choice == Undecided {
			n++
		}
	}
	return n
}

// item is one path in a plan.
type item struct {
	path string
	// edits are those to take back, and all is every edit since the mark.
	edits, all []journal.Edit
	now, want  State
	flags      journal.Flags
	// conflict says why want is not the state at the mark, which is edits[0].Before.
	conflict string
	merged   bool
	// relink has the file replaced although its content is right.
	relink bool
	// unlocked is a read-only folder that the rollback must write in.
	unlocked bool
	// source is a path in the workspace from which want comes, as via says.
	source string
	via    journal.Flags
}

func (it *item) changes() bool { return it.relink || !it.now.Same(it.want) }

// needsContent reports whether a file must be made anew.
func (it *item) needsContent() bool {
	return it.want.IsFile() && (it.relink || !it.now.SameContent(it.want))
}

type planner struct {
	*Store
	Request
	plan   *Plan
	steps  []*journal.Step
	edits  []journal.Edit
	items  map[string]*item
	drafts drafts
	// exact says that the edits lead from a snapshot to the workspace as it is.
	exact bool
}

// Plan works out what Rollback would do now, and checks all the content that
// it would need. It changes nothing in the workspace.
func (s *Store) Plan(request Request) (plan *Plan, err error) {
	err = s.locked(func() error {
		plan, err = s.plan(request)
		return err
	})
	return plan, withRoomHint(err)
}

func (s *Store) plan(request Request) (*Plan, error) {
	p := &planner{Store: s, Request: request, plan: &Plan{}, items: map[string]*item{}, drafts: drafts{}}
	gather := p.gather
	switch {
	case request.Trash:
		gather = p.gatherTrash
	case request.Hunk != nil:
		gather = p.gatherHunk
	}
	for _, stage := range []func() error{s.sealAll, gather, p.findContent, p.keepFolders, p.addParents, p.shareInodes, p.noteLocked, p.verify} {
		if err := stage(); err != nil {
			return nil, err
		}
	}
	p.plan.drafts = p.drafts
	for _, it := range p.sorted() {
		if it.changes() || it.unlocked {
			p.plan.work = append(p.plan.work, it)
		}
		if it.changes() {
			p.plan.Actions = append(p.plan.Actions, Action{p.change(it, it.now, it.want), it.merged})
		}
	}
	slices.SortFunc(p.plan.Conflicts, func(a, b Conflict) int { return cmp.Compare(a.Path, b.Path) })
	slices.SortStableFunc(p.plan.Skipped, func(a, b Skip) int { return cmp.Compare(a.Path, b.Path) })
	return p.plan, nil
}

func (p *planner) sorted() []*item {
	return slices.SortedFunc(maps.Values(p.items), func(a, b *item) int { return cmp.Compare(a.path, b.path) })
}

func (p *planner) change(it *item, before, after State) FileChange {
	c := p.fileChange(journal.Edit{Path: it.path, Before: before, After: after, Flags: it.flags})
	c.drafts = p.drafts
	return c
}

// lose leaves out a path that cannot be restored.
func (p *planner) lose(it *item, reason string) {
	it.want, it.relink = it.now, false
	p.plan.Skipped = append(p.plan.Skipped, Skip{it.path, reason, true})
}

// choose enters a conflict in the plan, and reports whether to take the restored side.
func (p *planner) choose(c FileChange, reason string, fallback Choice) bool {
	choice := cmp.Or(p.Choices[c.Path], p.Otherwise, fallback)
	p.plan.Conflicts = append(p.plan.Conflicts, Conflict{c, reason, choice})
	return choice == TakeRestored
}

func (p *planner) selects(path string) bool {
	dir, inGit := p.gitDir(path)
	return len(p.Paths) == 0 || slices.ContainsFunc(p.Paths, func(selected string) bool {
		// A repository's refs, index and objects go back together or not at all.
		together := inGit && tree.Within(selected, dir) && inUnit(dir, selected) && inUnit(dir, path)
		return together || tree.Within(path, selected)
	})
}

// load reads the steps from the mark on, and returns the edits to take back.
func (p *planner) load() (undo []journal.Edit, err error) {
	if p.steps, err = p.since(p.Request.Mark); err != nil {
		return nil, err
	}
	first := p.steps[0]
	p.plan.Mark = describe(first.Mark, first.Size(), p.pins())
	snapshot := first.Kind == string(KindSnapshot)
	ran := slices.ContainsFunc(p.steps, func(step *journal.Step) bool { return step.Ran })
	if p.Exact && !snapshot {
		return nil, fmt.Errorf("checkpoint %d is not a snapshot, so it knows only what runs have changed\nhint: leave out --exact", p.Request.Mark)
	}
	p.exact = snapshot && p.Span == ToNow && (p.Exact || !ran)
	for i, step := range p.steps {
		if step.Damaged && (i == 0 || !p.exact) {
			return nil, fmt.Errorf("%w, so nothing was changed\nhint: later checkpoints can still be rolled back to", &journal.DamageError{ID: step.ID})
		}
	}
	switch p.edits = editsOf(p.steps); {
	case p.exact:
		p.edits, err = p.snapshotEdits(first, nil)
		return p.edits, err
	case p.Span == ToNow:
		return p.edits, nil
	case snapshot && len(p.steps) == 1:
		return p.snapshotEdits(first, nil)
	case snapshot && p.steps[1].Kind == string(KindSnapshot):
		return p.snapshotEdits(first, p.steps[1])
	default:
		return p.edits[:len(first.Edits)], nil
	}
}

// gather works out, for each path by itself, what it should become.
func (p *planner) gather() error {
	undo, err := p.load()
	if err != nil {
		return err
	}
	for _, e := range undo {
		if !p.selects(e.Path) {
			continue
		}
		if p.items[e.Path] == nil {
			p.items[e.Path] = &item{path: e.Path}
		}
		it := p.items[e.Path]
		it.edits, it.flags = append(it.edits, e), e.Flags&journal.Output
	}
	for _, e := range p.edits {
		if it := p.items[e.Path]; it != nil {
			it.all = append(it.all, e)
		}
	}
	for _, it := range p.items {
		if err := p.look(it); err != nil {
			return err
		}
		if it.want, it.merged, it.conflict, err = p.unwind(it.path, it.now, it.edits); err != nil {
			return err
		}
	}
	if err := p.settleRepositories(); err != nil {
		return err
	}
	for _, it := range p.items {
		if it.conflict == "" {
			continue
		}
		// A build made since is the user's, but nothing to ask about.
		fallback := Undecided
		if it.flags&journal.Output != 0 {
			fallback = KeepMine
		}
		if restored := it.edits[0].Before; p.choose(p.change(it, it.want, restored), it.conflict, fallback) {
			it.want, it.merged = restored, false
		}
	}
	return p.noteOutside()
}

func (p *planner) look(it *item) (err error) {
	if p.exact {
		it.now = it.edits[0].After
		return nil
	}
	var known []State
	for _, e := range slices.Backward(slices.Concat(it.edits, it.all)) {
		known = append(known, e.After, e.Before)
	}
	it.now, err = p.now(it.path, known...)
	return err
}

// noteOutside lists what differs from a snapshot and was not changed by any run.
func (p *planner) noteOutside() error {
	if p.exact || p.Span != ToNow || p.steps[0].Kind != string(KindSnapshot) {
		return nil
	}
	edits, err := p.snapshotEdits(p.steps[0], nil)
	for _, e := range edits {
		it := p.items[e.Path]
		if _, git := p.gitDir(e.Path); (it == nil || !it.changes() && it.conflict == "") && !git && e.Alters() && p.selects(e.Path) {
			p.plan.Skipped = append(p.plan.Skipped, Skip{Path: e.Path, Reason: "only you changed it; --exact takes that back too"})
		}
	}
	return err
}

func (p *planner) gatherTrash() error {
	trash, err := p.Store.Trash()
	if err != nil {
		return err
	}
	if p.steps, err = p.readSteps(0); err != nil {
		return err
	}
	p.edits = editsOf(p.steps)
	for _, selected := range p.Paths {
		found := false
		for _, r := range trash {
			if tree.Within(r.Path, selected) {
				found, p.plan.Mark = true, r.Mark
				p.items[r.Path] = &item{path: r.Path, want: r.Before, flags: p.classify(r.Path, false)}
			}
		}
		if !found {
			return fmt.Errorf("%s is not in the trash\nhint: belay trash lists what is", selected)
		}
	}
	return nil
}

func (p *planner) gatherHunk() (err error) {
	if len(p.Paths) != 1 {
		return errors.New("a hunk belongs to exactly one file")
	}
	if p.plan.Mark, err = p.Store.Mark(p.Request.Mark); err != nil {
		return err
	}
	it := &item{path: p.Paths[0]}
	if it.now, err = p.tree.Stat(it.path); err != nil {
		return err
	}
	if !it.now.IsFile() || it.now.Size > largeFile {
		return fmt.Errorf("%s is no text file now\nhint: roll the whole file back", it.path)
	}
	text, err := p.read(it.path, it.now, nil)
	if err != nil {
		return err
	}
	reverted, ok := p.Hunk.Revert(text)
	if !ok {
		return fmt.Errorf("those lines of %s have changed since\nhint: roll the whole file back, or take the hunk from the changes up to now", it.path)
	}
	it.now.Hash, it.want = objects.Sum(text), p.draft(reverted, it.now.Mode)
	p.items[it.path] = it
	return nil
}

func (p *planner) draft(data []byte, mode uint32) State {
	h := objects.Sum(data)
	p.drafts[h] = data
	return State{Mode: mode, Size: int64(len(data)), Hash: h, Links: 1}
}
