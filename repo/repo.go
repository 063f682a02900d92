// Package repo answers what git would say of a path: tracked, ignored or equal
// to its committed version. It reads git's files and never runs git, because
// they are the agent's to write. Start with Open.
//
// It follows no symlink and no alternates, and leaves the workspace only for an
// enclosing repository or a folder that points back at it. Where it cannot
// tell, it gives the careful answer: tracked, not ignored, not committed.
package repo

import (
	"bytes"
	"os"
	"slices"
	"strings"
	"sync"

	"belay/internal/posix"
)

// maxDepth is how many folders deep a path may be before it gets the careful answer.
const maxDepth = 128

// Repo is the repositories in and around one workspace. It notices changes to
// their files, and is safe for concurrent use.
type Repo struct {
	workspace string
	// outer is the root of the repository that the workspace lies in, or the workspace.
	outer    func() string
	excludes func() string

	indexes cache[index]
	ignores cache[[]rule]
	configs cache[config]
}

// Open reads nothing yet. The workspace, like every path given later, is
// absolute and free of symlinks. It need not be a repository.
func Open(workspace string) *Repo {
	r := &Repo{workspace: posix.Clean(workspace)}
	r.outer = sync.OnceValue(r.findOuter)
	r.excludes = sync.OnceValue(userExcludes)
	return r
}

// Top is the root of the repository that the workspace lies in, or else the workspace.
func (r *Repo) Top() string { return r.outer() }

// Tracked reports whether the index holds the path or anything beneath it. Each
// repository around the path counts, so a nested `git init` hides nothing.
func (r *Repo) Tracked(path string) bool {
	path = posix.Clean(path)
	trees, ok := r.treesOf(path)
	return !ok || r.trackedIn(trees, path)
}

// Ignored reports whether the ignore rules cover an untracked path. Without a
// repository, the workspace's .gitignore files still count.
func (r *Repo) Ignored(path string, isDir bool) bool {
	path = posix.Clean(path)
	trees, ok := r.treesOf(path)
	if !ok || !posix.Within(path, r.workspace) {
		return false
	}
	nearest := worktree{root: r.workspace}
	if i := slices.IndexFunc(trees, func(t worktree) bool { return t.root != path }); i >= 0 {
		nearest = trees[i]
	}
	return r.excluded(nearest, relative(nearest.root, path), isDir) && !r.trackedIn(trees, path)
}

// Committed reports whether a regular file has exactly the content that HEAD
// gives it. It compares content, not hashes: true means that whoever can read
// the repository already has those bytes.
func (r *Repo) Committed(path string) bool {
	path = posix.Clean(path)
	trees, _ := r.treesOf(path)
	if len(trees) == 0 || trees[0].opaque() {
		return false
	}
	objects := r.objectsOf(trees[0])
	defer objects.close()
	entry, err := objects.atHead(trees[0], relative(trees[0].root, path))
	if err != nil || !entry.regular {
		return false
	}
	committed, err := objects.read(entry.id, kindBlob)
	if err != nil {
		return false
	}
	current, err := readFile(path, int64(len(committed)))
	return err == nil && bytes.Equal(current, committed)
}

func (r *Repo) trackedIn(trees []worktree, path string) bool {
	return slices.ContainsFunc(trees, func(t worktree) bool { return r.tracks(t, relative(t.root, path)) })
}

// treesOf lists the work trees around a path, nearest first. It is not ok if
// the path is too deep to search.
func (r *Repo) treesOf(path string) (trees []worktree, ok bool) {
	if !posix.Within(path, r.workspace) {
		return nil, true
	}
	if strings.Count(path[len(r.workspace):], "/") > maxDepth {
		return nil, false
	}
	for dir := path; ; dir = posix.Dir(dir) {
		if t, found := r.treeAt(dir); found {
			trees = append(trees, t)
		}
		if dir == r.workspace {
			break
		}
	}
	if outer := r.outer(); outer != r.workspace {
		if t, found := r.treeAt(outer); found {
			trees = append(trees, t)
		}
	}
	return trees, true
}

// findOuter passes over another user's repository, as git does, and one that
// ignores the workspace whole, as a repository of dotfiles in home does.
func (r *Repo) findOuter() string {
	for dir := r.workspace; ; dir = posix.Dir(dir) {
		if t, found := r.treeAt(dir); found {
			info, err := stat(posix.Join(dir, ".git"))
			name := relative(dir, r.workspace)
			if err != nil || info.uid != os.Getuid() || r.excluded(t, name, true) && !r.tracks(t, name) {
				return r.workspace
			}
			return dir
		}
		if dir == posix.Dir(dir) {
			return r.workspace
		}
	}
}

// relative is a path's name within a folder that holds it; "" for the folder itself.
func relative(dir, path string) string { return strings.TrimPrefix(path[len(dir):], "/") }
