package browser

import (
	"cmp"
	"slices"
	"strings"

	"belay/checkpoint"
)

// file is a change as a row of the tree and a heading of the diff show it.
type file struct {
	checkpoint.FileChange
	// verb says what happened to it, or will. reason is why it is a conflict, or is left alone.
	verb, reason string
}

// The verbs that are neither a change's status nor an action's.
const (
	verbChoose = "conflict"
	verbMine   = "keep mine"
	verbTheirs = "take restored"
	verbLeave  = "leave"
	verbLost   = "lost"
)

// node is a file, a folder or a group. It does not change once its tree is built.
type node struct {
	// id is the same in each tree that holds the node. A group has no path.
	id, name, path string
	file           *file
	children       []*node
	// count is the files beneath it, or 1.
	count int
	// away is set on the groups that start folded, and that a whole step's diff leaves out.
	away bool
}

func changesTree(changes []checkpoint.FileChange, q query) *node {
	var all []file
	for _, c := range changes {
		if q.admits(c.Path) {
			all = append(all, file{FileChange: c, verb: c.Status()})
		}
	}
	// What was searched for is not folded away.
	return group("", "", sections(all, q.text == ""))
}

// sections is the project's own tree, then what git ignores and git's own files.
func sections(all []file, away bool) []*node {
	var own, ignored, git []file
	for _, f := range all {
		switch {
		case f.Git:
			git = append(git, f)
		case f.Ignored:
			ignored = append(ignored, f)
		default:
			own = append(own, f)
		}
	}
	nodes := folders("own", own)
	for _, g := range []*node{group("ignored", "ignored by git", folders("ignored", ignored)), group("git", "git's own files", folders("git", git))} {
		if g.away = away; g.count > 0 {
			nodes = append(nodes, g)
		}
	}
	return nodes
}

func group(id, name string, children []*node) *node {
	g := &node{id: id, name: name, children: children}
	for _, child := range children {
		g.count += child.count
	}
	return g
}

// flat is a group that names each file by its whole path.
func flat(name string, all []file) []*node {
	var children []*node
	for i, f := range all {
		children = append(children, &node{id: name + ":" + f.Path, name: f.Path, path: f.Path, file: &all[i], count: 1})
	}
	if len(children) == 0 {
		return nil
	}
	return []*node{group(name, name, children)}
}

func folders(section string, all []file) []*node {
	top := &node{}
	byPath := map[string]*node{"": top}
	var at func(path string) *node
	at = func(path string) *node {
		if byPath[path] == nil {
			slash := strings.LastIndexByte(path, '/')
			n := &node{id: section + ":" + path, name: path, path: path}
			if slash > 0 {
				n.name = path[slash+1:]
			}
			parent := at(path[:max(slash, 0)])
			byPath[path], parent.children = n, append(parent.children, n)
		}
		return byPath[path]
	}
	for i, f := range all {
		at(f.Path).file = &all[i]
	}
	for _, n := range top.children {
		n.tidy()
	}
	sortNodes(top.children)
	return top.children
}

// tidy counts, sorts, and joins a folder to its only subfolder.
func (n *node) tidy() {
	for len(n.children) == 1 && len(n.children[0].children) > 0 && n.file == nil {
		name := n.name
		*n = *n.children[0]
		n.name = name + "/" + n.name
	}
	for _, child := range n.children {
		child.tidy()
		n.count += child.count
	}
	if len(n.children) == 0 || n.file != nil && !n.file.IsDir() {
		n.count++
	}
	sortNodes(n.children)
}

func sortNodes(nodes []*node) {
	slices.SortFunc(nodes, func(a, b *node) int {
		return cmp.Or(min(len(b.children), 1)-min(len(a.children), 1), strings.Compare(a.name, b.name))
	})
}

// walk visits a node and those beneath it, and goes into each for which visit says so.
func (n *node) walk(depth int, visit func(n *node, depth int) bool) {
	if visit(n, depth) {
		for _, child := range n.children {
			child.walk(depth+1, visit)
		}
	}
}

// paths names the node's files, and none of the other changes, in few paths.
func (n *node) paths(all []checkpoint.FileChange) []string {
	mine := map[string]bool{}
	n.walk(0, func(each *node, _ int) bool {
		if each.file != nil {
			mine[each.path] = true
		}
		return true
	})
	shared := map[string]bool{}
	for _, c := range all {
		for path := c.Path; !mine[c.Path] && path != "" && !shared[path]; path = path[:max(strings.LastIndexByte(path, '/'), 0)] {
			shared[path] = true
		}
	}
	var paths []string
	n.walk(0, func(each *node, _ int) bool {
		whole := each.path != "" && (!shared[each.path] || len(each.children) == 0)
		if whole {
			paths = append(paths, each.path)
		}
		return !whole
	})
	return paths
}
