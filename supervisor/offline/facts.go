package offline

import (
	"errors"
	"io/fs"
	"slices"
	"strings"
	"sync"
	"syscall"

	"belay/internal/posix"
	"belay/policy"
	"belay/repo"
)

// The limits on weighing one deletion: the files counted, and those of them
// compared with their committed versions.
const (
	maxWeighed  = 100_000
	maxCompared = 2_000
)

// Facts answers the policy's questions about a workspace.
type Facts struct {
	workspace string
	repo      *repo.Repo
	// created reports whether this run made a path in the workspace.
	created func(path string) bool
	// scratch reports whether a path outside it holds nothing of the user's.
	scratch func(path string) bool
	// shelved holds the paths from which git has taken a file that the run did not make.
	shelved sync.Map
}

// NewFacts takes from a run what only it knows.
func NewFacts(workspace string, created, scratch func(path string) bool) *Facts {
	return &Facts{workspace: workspace, repo: repo.Open(workspace), created: created, scratch: scratch}
}

// For is the same workspace as another run knows it.
func (f *Facts) For(created, scratch func(path string) bool) *Facts {
	return &Facts{workspace: f.workspace, repo: f.repo, created: created, scratch: scratch}
}

// factsAtRest are a workspace's facts outside a run.
func factsAtRest(workspace string) *Facts {
	return NewFacts(workspace, func(string) bool { return false }, func(path string) bool {
		return slices.ContainsFunc(policy.AlwaysPrivate(), func(dir string) bool { return posix.Within(path, dir) }) && !posix.Within(workspace, path)
	})
}

// Top is the root of the repository that holds the workspace.
func (f *Facts) Top() string { return f.repo.Top() }

// Committed reports whether a file is as HEAD has it.
func (f *Facts) Committed(path string) bool { return f.repo.Committed(path) }

// Loss weighs what deleting the paths would take.
func (f *Facts) Loss(paths []string) policy.Loss {
	var loss policy.Loss
	// Of the folders on the walk, these have nothing tracked beneath them. Asking costs a few system calls a name.
	untracked := map[string]bool{}
	for _, top := range paths {
		if !posix.Within(top, f.workspace) && f.scratch(top) {
			loss.Disposable++
			continue
		}
		_ = posix.WalkDir(top, func(path string, entry fs.DirEntry, err error) error {
			switch {
			case loss.Files >= maxWeighed, errors.Is(err, syscall.EMFILE), errors.Is(err, syscall.ENFILE):
				loss.Partial = true
				return fs.SkipAll
			case entry == nil:
				// What cannot be read here cannot be deleted there.
			case !entry.IsDir() && untracked[posix.Dir(path)] && f.made(path):
				loss.Disposable++
			case !entry.IsDir():
				f.count(path, &loss)
			case path != top && entry.Name() == ".git":
				// A repository's own files are not changes that it lacks.
				return fs.SkipDir
			case f.disposable(path, true):
				loss.Disposable += countFiles(path, maxWeighed-loss.Disposable)
				return fs.SkipDir
			case f.created(path):
				untracked[path] = posix.Within(path, f.workspace) && !f.repo.Tracked(path)
			}
			return nil
		})
	}
	return loss
}

func (f *Facts) count(path string, loss *policy.Loss) {
	if !f.IsWork(path) {
		loss.Disposable++
		if isLocalData(posix.Base(path)) && !f.created(path) {
			loss.Local++
		}
		return
	}
	switch loss.Files++; {
	case !f.repo.Tracked(path):
		loss.Uncommitted++
		loss.Untracked++
	case loss.Files-loss.Untracked > maxCompared:
		loss.Partial = true
	case !f.repo.Committed(path):
		loss.Uncommitted++
	}
}

func countFiles(dir string, limit int) (files int) {
	_ = posix.WalkDir(dir, func(_ string, entry fs.DirEntry, err error) error {
		if files >= limit {
			return fs.SkipAll
		}
		if err == nil && !entry.IsDir() {
			files++
		}
		return nil
	})
	return files
}

// disposable reports whether a path in the workspace is ignored by git or is
// build output, with nothing tracked at or beneath it.
func (f *Facts) disposable(path string, isDir bool) bool {
	return path != f.workspace && posix.Within(path, f.workspace) && !inGitFolder(path) &&
		!f.repo.Tracked(path) && (f.repo.Ignored(path, isDir) || isOutput(f.workspace, path, isDir))
}

// IsWork reports whether a file is the user's work: not scratch, not this run's
// own, and not a build's.
func (f *Facts) IsWork(path string) bool {
	if !posix.Within(path, f.workspace) {
		return !f.scratch(path)
	}
	if f.isOwn(path) || strings.HasSuffix(path, ".lock") && inGitFolder(path) {
		return false
	}
	return !f.disposable(path, false)
}

// isOwn reports whether a file is this run's own. git writes the user's files
// anew at a checkout or a stash, which does not make them so.
func (f *Facts) isOwn(path string) bool {
	if !f.made(path) {
		return false
	}
	if !f.repo.Tracked(path) {
		return true
	}
	for dir := posix.Dir(path); posix.Within(dir, f.workspace); dir = posix.Dir(dir) {
		if f.created(posix.Join(dir, ".git")) {
			return true
		}
	}
	return false
}

func (f *Facts) made(path string) bool {
	_, shelved := f.shelved.Load(path)
	return !shelved && f.created(path)
}

// Shelve notes that git is about to delete a file, which it may bring back.
func (f *Facts) Shelve(path string) {
	if !inGitFolder(path) && !f.created(path) {
		f.shelved.Store(path, true)
	}
}

func inGitFolder(path string) bool { return strings.Contains(path, "/.git/") }
