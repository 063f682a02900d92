package workfs

import (
	"path/filepath"
	"slices"

	"belay/internal/posix"
)

// bounds are the paths that are special whatever the policy says.
type bounds struct {
	hiddenRoots []string
	served      []string
	// covers are the other mount points.
	covers []string
	// pinned holds the mount points and their ancestors.
	pinned map[string]bool
	// anchors holds the ancestors of what is hidden. Moving one away would
	// uncover it, and putting a folder or a symlink in one's place would forge it.
	anchors map[string]bool
}

func newBounds(c Config) *bounds {
	b := &bounds{served: c.Served, covers: c.Pinned, pinned: map[string]bool{"/": true}, anchors: map[string]bool{}}
	for _, path := range slices.Concat(c.Served, c.Pinned) {
		markUp(b.pinned, filepath.Clean(path))
	}
	for _, path := range c.Hidden {
		b.hide(filepath.Clean(path), 0)
	}
	return b
}

// maxSymlinks is the kernel's limit for one path.
const maxSymlinks = 40

// hide hides path under each spelling that it has on the way through symlinks,
// since the kernel follows those inside and asks only for the last.
func (b *bounds) hide(path string, depth int) {
	b.hiddenRoots = append(b.hiddenRoots, path)
	markUp(b.anchors, path)
	if next, ok := throughFirstSymlink(path); ok && depth < maxSymlinks {
		b.hide(next, depth+1)
	}
}

func throughFirstSymlink(path string) (string, bool) {
	for end := 2; end <= len(path); end++ {
		if end < len(path) && path[end] != '/' {
			continue
		}
		target, err := readlink(cwd, path[:end])
		if err != nil {
			continue
		}
		if !filepath.IsAbs(target) {
			target = filepath.Join(filepath.Dir(path[:end]), target)
		}
		return filepath.Join(target, path[end:]), true
	}
	return "", false
}

func markUp(set map[string]bool, path string) {
	for ; !set[path]; path = filepath.Dir(path) {
		set[path] = true
	}
}

func (b *bounds) hidden(path string) bool {
	return posix.WithinAny(path, b.hiddenRoots) || !posix.WithinAny(path, b.served) && !b.pinned[path]
}

// fixed reports whether a name must stay what it is.
func (b *bounds) fixed(path string) bool { return b.anchors[path] || b.pinned[path] }

// passedThrough reports whether no process can see path: it only lies on the way
// to the served trees, or another mount covers it. A touch of a covered path would
// reach the real file, raise an event, and so call for the next touch.
func (b *bounds) passedThrough(path string) bool {
	served := innermost(path, b.served)
	return served < 0 || served < innermost(path, b.covers)
}

// innermost is the length of the longest root that holds path, or -1.
func innermost(path string, roots []string) int {
	longest := -1
	for i, root := range roots {
		if posix.WithinAny(path, roots[i:i+1]) {
			longest = max(longest, len(root))
		}
	}
	return longest
}

func join(dir, name string) string {
	if dir == "/" {
		return dir + name
	}
	return dir + "/" + name
}

// mountOf returns the innermost served tree that holds path.
func (b *bounds) mountOf(path string) string {
	for path != "/" && !slices.Contains(b.served, path) {
		path = filepath.Dir(path)
	}
	return path
}
