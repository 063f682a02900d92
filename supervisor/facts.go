package supervisor

import (
	"io/fs"
	"path/filepath"
	"strings"
	"sync"

	"belay/policy"
	"belay/repo"
	"belay/supervisor/sandbox"
)

// The limits on weighing one deletion: the files counted, and those of them
// compared with their committed versions.
const (
	maxWeighed  = 100_000
	maxCompared = 2_000
)

// facts answers the policy's questions about a workspace.
type facts struct {
	workspace string
	repo      *repo.Repo
	// created reports whether this run made a path in the workspace.
	created func(path string) bool
	// scratch reports whether a path outside it holds nothing of the user's.
	scratch func(path string) bool
	// shelved holds the paths from which git has taken a file that the run did not make.
	shelved sync.Map
}

// Facts are a workspace's facts outside a run, for judging without running.
func Facts(workspace string) policy.Facts {
	return &facts{
		workspace: workspace,
		repo:      repo.Open(workspace),
		created:   func(string) bool { return false },
		scratch: func(path string) bool {
			return withinAny(path, sandbox.Private(policy.Layout{})) && !sandbox.Within(workspace, path)
		},
	}
}

func withinAny(path string, dirs []string) bool {
	for _, dir := range dirs {
		if sandbox.Within(path, dir) {
			return true
		}
	}
	return false
}

func (f *facts) Committed(path string) bool { return f.repo.Committed(path) }

func (f *facts) Loss(paths []string) policy.Loss {
	var loss policy.Loss
	for _, top := range paths {
		if !sandbox.Within(top, f.workspace) && f.scratch(top) {
			loss.Disposable++
			continue
		}
		_ = filepath.WalkDir(top, func(path string, entry fs.DirEntry, _ error) error {
			switch {
			case loss.Files >= maxWeighed:
				loss.Partial = true
				return filepath.SkipAll
			case entry == nil:
				// What cannot be read here cannot be deleted there.
			case !entry.IsDir():
				f.count(path, &loss)
			case path != top && entry.Name() == ".git":
				// A repository's own files are not changes that it lacks.
				return filepath.SkipDir
			case f.disposable(path, true):
				loss.Disposable += countFiles(path, maxWeighed-loss.Disposable)
				return filepath.SkipDir
			}
			return nil
		})
	}
	return loss
}

func (f *facts) count(path string, loss *policy.Loss) {
	if !f.isWork(path) {
		loss.Disposable++
		if isLocalData(filepath.Base(path)) && !f.created(path) {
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
	_ = filepath.WalkDir(dir, func(_ string, entry fs.DirEntry, err error) error {
		if files >= limit {
			return filepath.SkipAll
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
func (f *facts) disposable(path string, isDir bool) bool {
	return path != f.workspace && sandbox.Within(path, f.workspace) && !inGitFolder(path) &&
		!f.repo.Tracked(path) && (f.repo.Ignored(path, isDir) || isOutput(f.workspace, path, isDir))
}

// isWork reports whether a file is the user's work: not scratch, not this run's
// own, and not a build's.
func (f *facts) isWork(path string) bool {
	if !sandbox.Within(path, f.workspace) {
		return !f.scratch(path)
	}
	if f.isOwn(path) || strings.HasSuffix(path, ".lock") && inGitFolder(path) {
		return false
	}
	return !f.disposable(path, false)
}

// isOwn reports whether a file is this run's own. git writes the user's files
// anew at a checkout or a stash, which does not make them so.
func (f *facts) isOwn(path string) bool {
	if _, shelved := f.shelved.Load(path); shelved || !f.created(path) {
		return false
	}
	if !f.repo.Tracked(path) {
		return true
	}
	for dir := filepath.Dir(path); sandbox.Within(dir, f.workspace); dir = filepath.Dir(dir) {
		if f.created(filepath.Join(dir, ".git")) {
			return true
		}
	}
	return false
}

// shelve notes that git is about to delete a file, which it may bring back.
func (f *facts) shelve(path string) {
	if !inGitFolder(path) && !f.created(path) {
		f.shelved.Store(path, true)
	}
}

func inGitFolder(path string) bool { return strings.Contains(path, "/.git/") }

// isScratch reports whether a path outside the workspace is private to the run,
// a cache, or in one of the dot-folders of home that the agent keeps its state in.
func (r *Run) isScratch(path string) bool {
	if sandbox.Within(r.info.Workspace, path) {
		return false
	}
	switch r.box.MountOf(path) {
	case sandbox.Scratch, sandbox.Direct:
		return true
	case sandbox.Served:
		return strings.HasPrefix(path, r.place.Home+"/.") &&
			r.policy.Load().Judge(policy.Request{Kind: policy.KindFile, Op: policy.OpDelete, Path: path}, nil).Permits()
	default:
		return false
	}
}
