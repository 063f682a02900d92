package supervisor

import (
	"io/fs"
	"path/filepath"
	"strings"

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
		_ = filepath.WalkDir(top, func(path string, entry fs.DirEntry, err error) error {
			switch {
			case loss.Files+loss.Disposable >= maxWeighed:
				loss.Partial = true
				return filepath.SkipAll
			case err != nil || entry.IsDir():
				// What cannot be read here cannot be deleted there.
			case !f.isWork(path):
				loss.Disposable++
			case loss.Files >= maxCompared:
				loss.Files++
				loss.Partial = true
			default:
				loss.Files++
				if !f.repo.Committed(path) {
					loss.Uncommitted++
				}
			}
			return nil
		})
	}
	return loss
}

// isWork reports whether a file is the user's work: not scratch, not this run's
// own, and not ignored by git.
func (f *facts) isWork(path string) bool {
	if !sandbox.Within(path, f.workspace) {
		return !f.scratch(path)
	}
	if f.created(path) || strings.HasSuffix(path, ".lock") && inGitFolder(path) {
		return false
	}
	return !f.repo.Ignored(path, false) || f.repo.Tracked(path)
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
