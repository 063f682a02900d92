package workfs

import (
	"crypto/sha256"
	"slices"
	"sync"

	"golang.org/x/sys/unix"
)

// The removals that are remembered: so many paths, and versions of each.
// Past that, putting a file back is judged like any other write.
const (
	maxRemovedPaths    = 4096
	maxRemovedVersions = 16
)

// removals remembers what the run has deleted from returnable paths. git deletes
// a file and writes it anew at each checkout, stash and rebase, and what only
// comes back is nothing new to ask about.
type removals struct {
	mu   sync.Mutex
	sums map[string][][sha256.Size]byte
}

// noteRemoval is called just before the file at path is deleted.
func (s *server) noteRemoval(path string) {
	if s.Returnable == nil || !s.Returnable(path) {
		return
	}
	if content, err := s.readPath(path, new(unix.Stat_t)); err == nil {
		s.removals.add(path, sha256.Sum256(content))
	}
}

func (r *removals) add(path string, sum [sha256.Size]byte) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.sums == nil {
		r.sums = map[string][][sha256.Size]byte{}
	}
	known := r.sums[path]
	if len(r.sums) < maxRemovedPaths && len(known) < maxRemovedVersions && !slices.Contains(known, sum) {
		r.sums[path] = append(known, sum)
	}
}

// awaits reports whether something was deleted from path.
func (r *removals) awaits(path string) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	return len(r.sums[path]) > 0
}

// held reports whether this very content was deleted from path.
func (r *removals) held(path string, content []byte) bool {
	if !r.awaits(path) {
		return false
	}
	sum := sha256.Sum256(content)
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.Contains(r.sums[path], sum)
}
