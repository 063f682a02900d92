package checkpoint

import (
	"path"
	"strings"
	"sync"
	"time"

	"belay/checkpoint/journal"
)

// ignoreMemory is how long an answer about git's ignore rules is believed.
// Asking takes a few system calls for each folder in the path.
const ignoreMemory = 5 * time.Second

type ignoreCache struct {
	mu      sync.Mutex
	since   time.Time
	answers map[ignoreKey]bool
}

type ignoreKey struct {
	path  string
	isDir bool
}

func (c *ignoreCache) forget() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.since = time.Time{}
}

// ignored reports whether git ignores a path now.
func (s *Store) ignored(p string, isDir bool) bool {
	if s.options.Ignored == nil || path.IsAbs(p) {
		return false
	}
	c, key := &s.ignores, ignoreKey{p, isDir}
	c.mu.Lock()
	defer c.mu.Unlock()
	if time.Since(c.since) > ignoreMemory {
		c.since, c.answers = time.Now(), map[ignoreKey]bool{}
	}
	answer, ok := c.answers[key]
	if !ok {
		answer = s.options.Ignored(s.tree.Abs(p), isDir)
		c.answers[key] = answer
	}
	return answer
}

// isOutput tells build output from the other things that git ignores, such as
// .env or a local database, which nothing can make again.
func (s *Store) isOutput(p string, isDir bool) bool {
	end := -1
	for name := range strings.SplitSeq(p, "/") {
		switch end += len(name) + 1; name {
		case "node_modules", "target", "build", "dist", "obj", "_build", "__pycache__", ".venv", "venv", ".tox",
			".next", ".nuxt", ".turbo", ".gradle", ".cache", ".mypy_cache", ".pytest_cache", ".ruff_cache", ".zig-cache":
			return end < len(p) && s.ignored(p[:end], true) || s.ignored(p, isDir)
		}
	}
	switch path.Ext(p) {
	case ".o", ".a", ".so", ".obj", ".pyc", ".class", ".rlib", ".test", ".tsbuildinfo":
		return s.ignored(p, isDir)
	default:
		return false
	}
}

// classify gives the flags that a path is recorded with.
func (s *Store) classify(p string, isDir bool) journal.Flags {
	if path.Base(p) == ".gitignore" {
		s.ignores.forget()
	}
	if s.isOutput(p, isDir) {
		return journal.Output
	}
	return 0
}
