package repo

import (
	"crypto/sha1"
	"crypto/sha256"
	"io/fs"
	"strings"

	"belay/internal/posix"
)

// worktree is a folder with a .git. The index and HEAD are in gitDir; objects,
// refs and config in commonDir, which differs only for a linked worktree.
type worktree struct{ root, gitDir, commonDir string }

// opaque reports whether the .git leads where this package will not follow.
func (t worktree) opaque() bool { return t.gitDir == "" }

// CommonDir returns the main repository's git folder if the workspace is a
// linked worktree. The workspace's .git file is the agent's to write, so it
// counts only if a folder outside the workspace points back at it.
func CommonDir(workspace string) (dir string, ok bool) {
	workspace = posix.Clean(workspace)
	gitDir, ok := readPointer(posix.Join(workspace, ".git"), "gitdir: ")
	if !ok || posix.Within(gitDir, workspace) {
		return "", false
	}
	return linkedFrom(gitDir, workspace)
}

func (r *Repo) treeAt(root string) (worktree, bool) {
	dotGit := posix.Join(root, ".git")
	info, err := stat(dotGit)
	if err != nil {
		return worktree{}, false
	}
	switch info.kind {
	case fs.ModeDir:
		return worktree{root, dotGit, dotGit}, exists(dotGit, "HEAD") || exists(dotGit, "index")
	case fs.ModeSymlink:
		return worktree{root: root}, true
	}
	gitDir, ok := readPointer(dotGit, "gitdir: ")
	if !ok {
		return worktree{}, false
	}
	if common, linked := linkedFrom(gitDir, root); linked {
		return worktree{root, gitDir, common}, true
	}
	t := worktree{root, gitDir, gitDir}
	// A submodule's folder points back through core.worktree.
	if back := r.configOf(t).worktree; posix.Within(gitDir, r.workspace) || back != "" && resolve(gitDir, back) == root {
		return t, true
	}
	return worktree{root: root}, true
}

// linkedFrom checks that gitDir is COMMON/worktrees/NAME of a repository, and belongs to root.
func linkedFrom(gitDir, root string) (common string, ok bool) {
	back, _ := readPointer(posix.Join(gitDir, "gitdir"), "")
	common, _ = readPointer(posix.Join(gitDir, "commondir"), "")
	if back != posix.Join(root, ".git") || posix.Dir(gitDir) != posix.Join(common, "worktrees") ||
		!exists(common, "HEAD") || !exists(common, "objects") || !exists(common, "refs") {
		return "", false
	}
	return common, true
}

// readPointer reads a file that holds one path after a prefix.
func readPointer(file, prefix string) (string, bool) {
	data, err := readFile(file, pathMax)
	path, ok := strings.CutPrefix(strings.TrimRight(string(data), "\r\n"), prefix)
	if err != nil || !ok || path == "" {
		return "", false
	}
	return resolve(posix.Dir(file), path), true
}

func resolve(dir, path string) string {
	if path = posix.From(path); posix.IsAbs(path) {
		return posix.Clean(path)
	}
	return posix.Join(dir, path)
}

func exists(dir, name string) bool {
	_, err := stat(posix.Join(dir, name))
	return err == nil
}

func (r *Repo) hashSize(t worktree) int {
	if r.configOf(t).objectFormat == "sha256" {
		return sha256.Size
	}
	return sha1.Size
}
