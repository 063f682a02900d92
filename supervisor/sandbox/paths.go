package sandbox

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"belay/internal/posix"
	"belay/policy"
)

// Mount is the kind of mount that a path lies on inside the sandbox.
type Mount int

// The kinds of mount. Frame is the read-only root on which the others stand.
const (
	Frame Mount = iota
	System
	Served
	Direct
	Scratch
	Kernel
)

// maxLinks is the kernel's limit on symlinks in one path.
const maxLinks = 40

var alwaysPrivate = policy.AlwaysPrivate()

// Private lists the folders that start empty: the layout's, and those that
// every sandbox has.
func Private(layout policy.Layout) []string {
	all := slices.Concat(alwaysPrivate, layout.Private)
	slices.Sort(all)
	return slices.Compact(all)
}

// mountTable lists the mount points, innermost first.
type mountTable []mountEntry

type mountEntry struct {
	path string
	kind Mount
}

func newMountTable(layout policy.Layout, tier Tier) mountTable {
	scratch := Private(layout)
	if tier.Shared {
		scratch = nil
	}
	var table mountTable
	// Of two on one path, the one mounted last comes first.
	for _, group := range []struct {
		kind  Mount
		paths []string
	}{
		{Served, layout.Served}, {Scratch, scratch}, {Direct, layout.Direct},
		{System, layout.System}, {Kernel, []string{"/dev", "/proc"}},
	} {
		for _, path := range group.paths {
			table = append(table, mountEntry{path, group.kind})
		}
	}
	slices.SortStableFunc(table, func(a, b mountEntry) int { return len(b.path) - len(a.path) })
	return table
}

// MountOf says what a resolved path lies on.
func (s *Sandbox) MountOf(path string) Mount {
	for _, entry := range s.mounts {
		if posix.Within(path, entry.path) {
			return entry.kind
		}
	}
	return Frame
}

// ReadOnly reports whether a resolved path lies where the kernel refuses every change.
func (s *Sandbox) ReadOnly(path string) bool {
	mount := s.MountOf(path)
	return filepath.IsAbs(path) && (mount == System || mount == Frame)
}

// Outside names a resolved path of the sandbox in a way that the supervisor can
// open. For what is served that is the backing file, never the FUSE mount.
func (s *Sandbox) Outside(path string) string {
	if s.MountOf(path) == Served {
		return path
	}
	return s.rootPath + path
}

// Resolve follows the symlinks in an absolute path as the process would, and
// /proc/self as meaning it. The last name need not exist; if an earlier one is
// missing, the error comes with the path as far as it could be resolved. For a
// file with no name left, such as a memfd, the result is its link in /proc.
func (s *Sandbox) Resolve(path string, pid func() int) (string, error) {
	done, links := "/", 0
	buffer := make([]byte, unix.PathMax)
	for rest := path; rest != ""; {
		var name string
		name, rest, _ = strings.Cut(rest, "/")
		if done == "/proc" && (name == "self" || name == "thread-self") {
			name = strconv.Itoa(pid())
		}
		next := filepath.Join(done, name)
		if name == "" || name == "." || name == ".." {
			done = next
			continue
		}
		n, err := unix.Readlink(s.Outside(next), buffer)
		if err == unix.EINVAL || err == unix.ENOENT && rest == "" {
			done = next
			continue
		}
		if err != nil {
			return filepath.Join(next, rest), err
		}
		if links++; links > maxLinks {
			return next, unix.ELOOP
		}
		target := string(buffer[:n])
		if posix.Within(done, "/proc") && rest == "" && (strings.HasSuffix(target, " (deleted)") || strings.Contains(target, ":[")) {
			return next, nil
		}
		if filepath.IsAbs(target) {
			done = "/"
		}
		if rest == "" {
			rest = target
		} else {
			rest = target + "/" + rest
		}
	}
	return done, nil
}

func fdPath(f *os.File) string { return fmt.Sprintf("/proc/self/fd/%d", f.Fd()) }
