package checkpoint

import (
	"io/fs"
	"maps"
	"math"
	"path"
	"slices"
	"strings"

	"belay/checkpoint/journal"
	"belay/checkpoint/tree"
)

// A repository's refs, index and objects refer to each other, so they cannot be
// merged path by path. The rule that keeps it whole: once anybody else has used
// it, no object is removed, and refs and index are chosen together.

// gitDir returns the git folder that a path lies in, or is.
func (s *Store) gitDir(p string) (string, bool) {
	if path.IsAbs(p) {
		return s.options.Common, tree.Within(p, s.options.Common)
	}
	if i := strings.Index(p+"/", ".git/"); i >= 0 {
		dir := p[:i+len(".git")]
		return dir, dir != p || path.Base(p) == ".git"
	}
	return "", false
}

// gitPart is the job of a path in a git folder.
type gitPart int

const (
	gitSetting gitPart = iota // config, hooks and info, which stand alone
	gitObject
	gitRef
	gitRemoteRef
	gitIndex
	gitState // MERGE_HEAD and the like, and folders
)

func partOf(dir, p string) gitPart {
	names := strings.Split(strings.TrimPrefix(p[len(dir):], "/"), "/")
	for i, name := range names {
		switch name {
		case "objects", "lfs":
			return gitObject
		case "refs", "logs", "reftable", "HEAD", "packed-refs":
			if slices.Contains(names[i:], "remotes") {
				return gitRemoteRef
			}
			return gitRef
		case "index":
			return gitIndex
		case "config", "config.worktree", "hooks", "info":
			return gitSetting
		}
	}
	return gitState
}

func inUnit(dir, p string) bool { return partOf(dir, p) != gitSetting }

// use is what others have done in a repository since the mark.
type use struct {
	// last is the time of the latest, or 0 if there is none.
	last int64
	// refs is set for a commit, a checkout or the like; packs and packedRefs together mean a gc.
	refs, packs, packedRefs bool
	paths                   map[string]bool
}

func (u *use) add(dir, p string, at int64) {
	part := partOf(dir, p)
	switch {
	case part == gitObject:
		u.packs = u.packs || path.Ext(p) == ".pack"
	case part == gitRef:
		u.refs, u.packedRefs = true, u.packedRefs || path.Base(p) == "packed-refs"
	case part != gitIndex && part != gitRemoteRef:
		return
	}
	u.last, u.paths[p] = max(u.last, at), true
}

func (p *planner) settleRepositories() error {
	units := map[string][]*item{}
	for _, it := range p.sorted() {
		if dir, ok := p.gitDir(it.path); ok {
			units[dir] = append(units[dir], it)
		}
	}
	for _, dir := range slices.Sorted(maps.Keys(units)) {
		settle := p.settleRepository
		if p.exact {
			settle = p.settleSnapshotRepository
		}
		if slices.ContainsFunc(units[dir], func(it *item) bool { return it.path != dir && inUnit(dir, it.path) }) {
			if err := settle(dir, units[dir]); err != nil {
				return err
			}
		}
	}
	return nil
}

// sameIndex reports whether two indexes stage the same. A mere git status rewrites the rest.
func (p *planner) sameIndex(name string, a, b State) bool {
	if a.Same(b) {
		return true
	}
	if !a.IsFile() || !b.IsFile() || max(a.Size, b.Size) > 32*largeFile {
		return false
	}
	x, errX := p.read(name, a, nil)
	y, errY := p.read(name, b, nil)
	return errX == nil && errY == nil && sameStaging(x, y)
}

// othersUse finds the changes to a repository that the rollback does not take back.
func (p *planner) othersUse(dir string) (*use, error) {
	u := &use{paths: map[string]bool{}}
	since, now := p.steps[0].Time, int64(math.MaxInt64)
	last := map[string]journal.Edit{}
	for i, e := range p.edits {
		if !tree.Within(e.Path, dir) || e.Before.IsDir() || e.After.IsDir() {
			continue
		}
		same := e.Before.Same
		if partOf(dir, e.Path) == gitIndex {
			same = func(o State) bool { return p.sameIndex(e.Path, e.Before, o) }
		}
		earlier, seen := last[e.Path]
		switch {
		case p.Span == OneStep && i >= len(p.steps[0].Edits) && !same(e.After):
			u.add(dir, e.Path, now)
		case partOf(dir, e.Path) == gitObject && path.Ext(e.Path) != ".pack":
		case seen && !same(earlier.After), !seen && e.Before.Changed > since:
			// The ctime says when, but a path that is gone has none.
			u.add(dir, e.Path, min(e.Time, max(e.Before.Changed, earlier.Time+1)))
		}
		last[e.Path] = e
	}
	err := p.tree.Walk(dir, func(name string, state State) error {
		if _, seen := last[name]; !seen && !state.IsDir() && state.Changed > since && path.Ext(name) != ".lock" {
			u.add(dir, name, state.Changed)
		}
		if state.IsDir() && partOf(dir, name) == gitObject && path.Base(name) != "objects" && path.Base(name) != "pack" {
			return fs.SkipDir
		}
		return nil
	})
	for name, e := range last {
		if part := partOf(dir, name); err == nil && part != gitObject {
			var state State
			if state, err = p.now(name, e.After); !state.Same(e.After) && (part != gitIndex || !p.sameIndex(name, state, e.After)) {
				u.add(dir, name, now)
			}
		}
	}
	return u, err
}

func (p *planner) settleRepository(dir string, items []*item) error {
	u, err := p.othersUse(dir)
	if err != nil {
		return err
	}
	first, created := int64(math.MaxInt64), false
	var unit []*item
	for _, it := range items {
		part, began := partOf(dir, it.path), it.edits[0]
		created = created || it.path == dir+"/HEAD" && !began.Before.Exists()
		if part == gitState {
			it.conflict = "" // the latest FETCH_HEAD or COMMIT_EDITMSG stays, and is nothing to ask about
		}
		if part == gitIndex && !u.paths[it.path] {
			it.want, it.conflict, it.merged = began.Before, "", false
		}
		if part == gitIndex && u.paths[it.path] && !slices.ContainsFunc(it.edits, func(e journal.Edit) bool { return !p.sameIndex(it.path, e.Before, e.After) }) {
			it.want, it.conflict, it.merged = it.now, "", false
			continue
		}
		if part != gitSetting {
			first = min(first, began.Time)
		}
		if part != gitSetting && part != gitObject {
			unit = append(unit, it)
		}
	}
	if u.last == 0 || u.last < first && p.Span == ToNow {
		return nil
	}
	if err := p.keepObjects(dir, items); err != nil {
		return err
	}
	if created {
		unit = slices.DeleteFunc(slices.Clone(items), func(it *item) bool { return partOf(dir, it.path) == gitObject })
	}
	entangled := slices.ContainsFunc(unit, func(it *item) bool { return partOf(dir, it.path) != gitState && (it.conflict != "" || it.merged) })
	if !created && !u.refs && !entangled {
		for _, it := range unit {
			it.conflict = ""
		}
		return nil
	}
	return p.chooseRefs(dir, unit, u, created)
}

// chooseRefs sets a repository either to how others last left it, or to how it was at the mark.
func (p *planner) chooseRefs(dir string, unit []*item, u *use, created bool) (err error) {
	differs := false
	for _, it := range unit {
		later := slices.DeleteFunc(slices.Clone(it.edits), func(e journal.Edit) bool { return e.Time <= u.last })
		if it.want, it.merged, _, err = p.unwind(it.path, it.now, later); err != nil {
			return err
		}
		it.conflict = ""
		differs = differs || partOf(dir, it.path) != gitState && !it.want.IsDir() && !it.want.Same(it.edits[0].Before)
	}
	switch {
	case !differs:
	case created:
		p.plan.Skipped = append(p.plan.Skipped, Skip{Path: dir, Reason: "the repository did not exist then, but has been used since"})
	case u.packs && u.packedRefs:
		p.plan.Skipped = append(p.plan.Skipped, Skip{dir, "the repository has been repacked since, so its old refs may lead nowhere; see git reflog", true})
	case p.chooseRepository(dir, refsChanged):
		for _, it := range unit {
			it.want, it.merged = it.edits[0].Before, false
		}
	}
	return nil
}

const refsChanged = "its refs or index have been changed since; either way, no commit is deleted"

func (p *planner) chooseRepository(dir, reason string) bool {
	folder := State{Mode: 0o040755}
	return p.choose(FileChange{Path: dir, Before: folder, After: folder, Git: true}, reason, Undecided)
}

// keepObjects removes no object, and brings back each that any step since the mark deleted.
func (p *planner) keepObjects(dir string, items []*item) error {
	for _, it := range items {
		if partOf(dir, it.path) == gitObject {
			it.want, it.conflict, it.merged = it.now, "", false
		}
	}
	for _, e := range p.edits {
		if !tree.Within(e.Path, dir) || partOf(dir, e.Path) != gitObject || !e.Before.Exists() {
			continue
		}
		it := p.items[e.Path]
		if it == nil {
			now, err := p.now(e.Path, e.Before)
			if err != nil {
				return err
			}
			it = &item{path: e.Path, now: now, want: now}
			p.items[e.Path] = it
		}
		// These only list what the other files hold, and git does without them.
		derived := strings.Contains(e.Path, "multi-pack-index") || strings.Contains(e.Path, "commit-graph")
		// An object's name is its content, so one that was written over is damaged.
		spoiled := e.Before.IsFile() && e.After.IsFile() && !e.Before.SameContent(e.After) && it.want.Same(e.After)
		if !derived && (spoiled || !it.want.Exists()) {
			it.want = e.Before
		}
	}
	return nil
}

// settleSnapshotRepository asks before a snapshot takes away what was committed after it.
func (p *planner) settleSnapshotRepository(dir string, items []*item) error {
	if !slices.ContainsFunc(items, func(it *item) bool {
		return partOf(dir, it.path) == gitRef && it.now.IsFile() && !it.now.SameContent(it.want)
	}) {
		return nil
	}
	head, reason := p.items[dir+"/HEAD"], refsChanged
	created := head != nil && !head.want.Exists()
	if created {
		reason = "the repository did not exist then"
	}
	restore := p.chooseRepository(dir, reason)
	for _, it := range items {
		if !restore && (created || inUnit(dir, it.path)) {
			it.want = it.now
		}
	}
	if created {
		return nil
	}
	return p.keepObjects(dir, items)
}
