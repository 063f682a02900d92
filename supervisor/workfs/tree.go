package workfs

import (
	"maps"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/hanwen/go-fuse/v2/fuse"
	"golang.org/x/sys/unix"
)

// node is one name that the kernel knows. tree.mu guards what can change.
type node struct {
	id     uint64
	parent *node
	name   string
	file   fileID
	dir    *folder
	was    *symlink
	// lookups is the kernel's count of references.
	lookups uint64
	handles []*handle
	// moved is when the node last changed or lost its name, by tree.clock.
	moved uint64
	// seen is the last state that the kernel was told of or brought about, and
	// cached is the state that its pages hold.
	seen, cached stamp
	// edits counts the changes that came from outside.
	edits uint32
	kind  uint32
	// gone means that the name has been removed or leads elsewhere.
	gone bool
	// opened means that the kernel may hold pages.
	opened bool
	// ours means that the last change came from inside.
	ours bool
	// unsharing counts the calls during which Apply may put a copy in the
	// place of a hard link.
	unsharing uint16
	// busy counts the requests in hand for which the kernel has the node locked.
	busy atomic.Int32

	// io makes a change and the stats around it one step, and guards what is staged.
	io    sync.Mutex
	stage atomic.Pointer[stage]
}

// folder is the part of a node that only folders have.
type folder struct {
	children map[string]*node
	// absent holds the names that the kernel remembers as missing.
	absent map[string]struct{}
	// watch is the inotify watch, or zero.
	watch int32
	// expected counts the events to come from the sandbox's own changes of names.
	expected map[string]int
	// events counts what the watch has reported, so that a lookup can tell
	// that its answer may already be old.
	events uint32
	// carried counts the renames of this folder that are being judged, and
	// filled the names that have appeared beneath it meanwhile.
	carried, filled uint32
}

// tree is the table of nodes and open handles.
type tree struct {
	mu      sync.Mutex
	root    *node
	nodes   map[uint64]*node
	handles map[uint64]*handle
	// links holds the nodes of each file that has several names.
	links  map[fileID][]*node
	absent int
	// clock numbers nodes, handles and moves, so no number is used twice.
	clock uint64
	// dropped is called, with mu held, for each folder that leaves the table.
	dropped func(*node)
}

func newTree(root fileID, dropped func(*node)) *tree {
	n := &node{id: fuse.FUSE_ROOT_ID, file: root, kind: unix.S_IFDIR, dir: &folder{}, lookups: 1}
	return &tree{root: n, nodes: map[uint64]*node{n.id: n}, handles: map[uint64]*handle{},
		links: map[fileID][]*node{}, clock: n.id, dropped: dropped}
}

// spot is where a node was at one moment.
type spot struct {
	node *node
	// path is the last one that the node had, if it is gone.
	path  string
	moved uint64
	gone  bool
}

func (t *tree) node(id uint64) *node {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.nodes[id]
}

func (t *tree) locate(n *node) spot {
	t.mu.Lock()
	defer t.mu.Unlock()
	at := spot{node: n, path: "/"}
	at.moved, at.gone = n.lineage()
	if n != t.root {
		var buf [256]byte
		at.path = string(n.appendPath(buf[:0]))
	}
	return at
}

func (n *node) appendPath(buf []byte) []byte {
	size := 0
	for p := n; p.parent != nil; p = p.parent {
		size += 1 + len(p.name)
	}
	buf = slices.Grow(buf, size)[:size]
	for p := n; p.parent != nil; p = p.parent {
		size -= 1 + len(p.name)
		buf[size] = '/'
		copy(buf[size+1:], p.name)
	}
	return buf
}

func (n *node) lineage() (moved uint64, gone bool) {
	for ; n != nil; n = n.parent {
		moved, gone = max(moved, n.moved), gone || n.gone
	}
	return moved, gone
}

// unmoved reports whether the nodes have stayed at their spots all along. One
// that went away and came back has moved: a verdict given meanwhile may have
// been about another file's content.
func (t *tree) unmoved(spots ...spot) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, at := range spots {
		if moved, _ := at.node.lineage(); moved != at.moved {
			return false
		}
	}
	return true
}

func (t *tree) child(dir *node, name string) *node {
	t.mu.Lock()
	defer t.mu.Unlock()
	return dir.dir.children[name]
}

func (t *tree) isOpen(n *node) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	return n != nil && len(n.handles) > 0
}

// otherNames returns the nodes that share n's content.
func (t *tree) otherNames(n *node) []*node {
	t.mu.Lock()
	defer t.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(t.links[n.file]), func(o *node) bool { return o == n || o.gone })
}

func (t *tree) allHandles() []*handle {
	t.mu.Lock()
	defer t.mu.Unlock()
	return slices.Collect(maps.Values(t.handles))
}

// Forget drops references that the kernel has given up.
func (s *server) Forget(id, count uint64) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if n := s.nodes[id]; n != nil && n != s.root {
		n.lookups -= min(count, n.lookups)
		s.collect(n)
	}
}

// The methods below need mu held.

// collect removes n, and then its ancestors, if nothing refers to them.
func (t *tree) collect(n *node) {
	for ; n.lookups == 0 && (n.dir == nil || len(n.dir.children) == 0) && t.nodes[n.id] == n; n = n.parent {
		delete(t.nodes, n.id)
		t.unlink(n)
		t.detach(n)
		if n.dir != nil {
			t.absent -= len(n.dir.absent)
			n.dir.absent = nil
			t.dropped(n)
		}
	}
}

// fits reports whether n can stand for the file st, and makes it do so. A
// regular file that nobody has open follows its name to a new inode, as when an
// editor saves; that spares the kernel an ESTALE and keeps watches on it alive.
func (t *tree) fits(n *node, st *unix.Stat_t, pinned bool) bool {
	switch {
	case n.kind != kindOf(st):
		return false
	case n.kind == unix.S_IFLNK && !pinned:
		// The kernel caches the target, and inode numbers are reused.
		return n.seen == stampOf(st)
	case n.file != idOf(st) && n.unsharing > 0:
		return true
	case n.file != idOf(st) && !pinned && (n.kind != unix.S_IFREG || len(n.handles) > 0):
		return false
	}
	t.identify(n, st)
	return true
}

func (t *tree) identify(n *node, st *unix.Stat_t) {
	if n.file != idOf(st) {
		t.unlink(n)
		n.file = idOf(st)
	}
	if linked(st) && !slices.Contains(t.links[n.file], n) {
		t.links[n.file] = append(t.links[n.file], n)
	}
}

func (t *tree) unlink(n *node) { removeFrom(t.links, n.file, n) }

func removeFrom[K comparable](table map[K][]*node, key K, n *node) {
	if rest := slices.DeleteFunc(table[key], func(o *node) bool { return o == n }); len(rest) > 0 {
		table[key] = rest
	} else {
		delete(table, key)
	}
}

// adopt returns the node for a name that leads to st, with one more reference.
func (t *tree) adopt(dir *node, name string, st *unix.Stat_t, pinned bool) *node {
	n := dir.dir.children[name]
	if n == nil || !t.fits(n, st, pinned) {
		t.clock++
		n = &node{id: t.clock, kind: kindOf(st), seen: stampOf(st)}
		if n.kind == unix.S_IFDIR {
			n.dir = &folder{}
		}
		t.nodes[n.id] = n
		t.identify(n, st)
		t.attach(n, dir, name)
	}
	n.lookups++
	return n
}

func (t *tree) attach(n, dir *node, name string) {
	t.detach(dir.dir.children[name])
	t.present(dir, name)
	if dir.dir.children == nil {
		dir.dir.children = map[string]*node{}
	}
	n.parent, n.name, n.gone = dir, name, false
	dir.dir.children[name] = n
}

func (t *tree) detach(n *node) {
	if n == nil || n.gone {
		return
	}
	delete(n.parent.dir.children, n.name)
	t.clock++
	n.gone, n.moved = true, t.clock
}

// present notes that a name is not missing, and reports whether the kernel
// thought it was.
func (t *tree) present(dir *node, name string) bool {
	_, was := dir.dir.absent[name]
	if was {
		delete(dir.dir.absent, name)
		t.absent--
	}
	return was
}

// fill notes a new name in dir for the renames of folders above it.
func (t *tree) fill(dir *node) {
	for ; dir != nil; dir = dir.parent {
		if dir.dir.carried > 0 {
			dir.dir.filled++
		}
	}
}

// advance notes a change from inside. If the file was not as expected before
// it, a change from outside is still on its way, and must not be taken for this one.
func (n *node) advance(before, after stamp) {
	n.ours = true
	if n.seen == before {
		n.seen = after
	}
	if n.cached == before {
		n.cached = after
	}
}
