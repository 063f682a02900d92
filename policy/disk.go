package policy

import (
	"io/fs"
	"os"
	"slices"
	"strings"

	"belay/internal/posix"
)

const maxLinks = 40

// disk remembers what paths were found to be while a policy loads.
type disk map[string]entry

// entry is a path with its symlinks resolved, as far as it exists.
type entry struct {
	real string
	// links are the symlinks on the way, each by its own real place.
	links       []string
	exists, dir bool
}

func (d disk) look(path string) entry { return d.follow(path, 0) }

func (d disk) follow(path string, depth int) entry {
	if e, ok := d[path]; ok {
		return e
	}
	slash := strings.LastIndexByte(path, '/')
	if path == "/" || slash < 0 {
		return entry{real: "/", exists: true, dir: true}
	}
	parent := d.follow(path[:max(slash, 1)], depth)
	e := entry{real: path, links: parent.links}
	if len(parent.links) > 0 {
		e.real = posix.Join(parent.real, path[slash+1:])
	}
	var mode fs.FileMode
	if parent.dir {
		if info, err := posix.Lstat(e.real); err == nil {
			mode, e.exists, e.dir = info.Mode(), true, info.IsDir()
		}
	}
	if mode&fs.ModeSymlink != 0 && depth < maxLinks {
		if target, err := posix.Readlink(e.real); err == nil {
			links := append(append([]string{}, e.links...), e.real)
			if !posix.IsAbs(target) {
				target = parent.real + "/" + target
			}
			e = d.walk(target, depth+1)
			e.links = append(links, e.links...)
		}
	}
	d[path] = e
	return e
}

// walk resolves a path that may hold "..", which applies to where a link leads.
func (d disk) walk(path string, depth int) entry {
	e := d.follow("/", depth)
	for name := range strings.SplitSeq(path, "/") {
		links := e.links
		e = d.follow(posix.Join(e.real, name), depth)
		e.links = slices.Concat(links, e.links)
	}
	return e
}

// Resolve is an absolute path as a request names it: with every symlink followed,
// also one whose target does not exist yet.
func Resolve(path string) string { return disk{}.walk(path, 0).real }

// linksIn lists the symlinks in a folder and in its subfolders, up to a limit.
func linksIn(dir string, depth int) []string {
	const most = 256
	entries, _ := posix.ReadDir(dir)
	var links []string
	for _, e := range entries[:min(len(entries), most)] {
		if path := posix.Join(dir, e.Name()); e.Type()&os.ModeSymlink != 0 {
			links = append(links, path)
		} else if e.IsDir() && depth > 1 {
			links = append(links, linksIn(path, depth-1)...)
		}
	}
	return links
}
