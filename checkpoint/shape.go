package checkpoint

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path"
	"slices"

	"golang.org/x/sys/unix"

	"belay/checkpoint/journal"
	"belay/checkpoint/objects"
	"belay/checkpoint/tree"
)

// The stages in this file make the paths of a plan fit together as a tree.

// findContent finds each file's content, and leaves out those that have none
// or that would replace something which cannot be kept.
func (p *planner) findContent() error {
	// A file that was only renamed is still in the workspace, under the new name.
	holders := map[uint64][]string{}
	for _, e := range p.edits {
		if e.After.IsFile() && !e.After.Hashed() {
			holders[e.After.Inode] = append(holders[e.After.Inode], e.Path)
		}
	}
	moving := map[string]bool{}
	for _, it := range p.sorted() {
		if kind := it.want.Type(); it.changes() && (kind == unix.S_IFCHR || kind == unix.S_IFBLK) {
			p.lose(it, "it was a device")
		}
		if _, drafted := p.drafts[it.want.Hash]; drafted || !it.needsContent() {
			continue
		}
		p.findHolder(it, holders[it.want.Inode], moving)
		switch {
		case it.source != "" || p.isKept(it.want):
		case it.want.Dropped:
			p.lose(it, "it was build output, which the full store dropped")
		default:
			p.lose(it, fmt.Sprintf("its %s were not kept", Bytes(it.want.Size)))
		}
	}
	for _, it := range p.sorted() {
		replaced := it.now.IsFile() && !it.now.SameContent(it.want) && !moving[it.path]
		if replaced && it.now.Size > p.fileLimit() && !p.canMove(it) &&
			!p.choose(p.change(it, it.now, it.want), "it is too large to keep, so this could not be undone", Undecided) {
			it.want, it.source, it.via = it.now, "", 0
		}
	}
	return nil
}

// findHolder looks for an unread file under its later names, and prefers one that goes.
func (p *planner) findHolder(it *item, names []string, moving map[string]bool) {
	for _, name := range slices.Backward(names) {
		if now, _ := p.tree.Stat(name); !now.IsFile() || !now.SameVersion(it.want) || it.want.Hashed() {
			continue
		}
		it.source = name
		if holder := p.items[name]; holder != nil && !holder.want.SameContent(holder.now) && !moving[name] {
			it.via, moving[name] = journal.Move, true
			return
		}
	}
}

// canMove reports whether the store can take a file over without copying it.
func (p *planner) canMove(it *item) bool {
	f, now, err := p.tree.Read(it.path)
	if err != nil {
		return false
	}
	defer f.Close()
	var file, store unix.Stat_t
	return now.Links == 1 && tree.Quiet(f) && unix.Fstat(int(f.Fd()), &file) == nil && unix.Stat(p.Dir(), &store) == nil && file.Dev == store.Dev
}

// keepFolders spares each folder that would go while something in it stays.
func (p *planner) keepFolders() error {
	needed := map[string]bool{}
	for _, it := range slices.Backward(p.sorted()) {
		if it.now.IsDir() && !it.want.IsDir() {
			if err := p.emptyFolder(it, needed[it.path]); err != nil {
				return err
			}
		}
		if it.want.Exists() {
			for dir := path.Dir(it.path); !p.tree.IsRoot(dir) && !needed[dir]; dir = path.Dir(dir) {
				needed[dir] = true
			}
		}
	}
	return nil
}

func (p *planner) emptyFolder(folder *item, needed bool) error {
	err := p.tree.Walk(folder.path, func(name string, _ State) error {
		needed = needed || p.items[name] == nil
		return fs.SkipDir
	})
	switch {
	case err != nil || !needed:
		return err
	case !folder.want.Exists():
		folder.want = folder.now
		return nil
	case !p.choose(p.change(folder, folder.now, folder.want), "it is now a folder that holds other files", Undecided):
		folder.want, folder.source, folder.via = folder.now, "", 0
		return nil
	}
	for _, it := range p.items {
		if it != folder && tree.Within(it.path, folder.path) {
			it.want, it.source, it.via = State{}, "", 0
		}
	}
	return p.tree.Walk(folder.path, func(name string, now State) error {
		if p.items[name] == nil {
			p.items[name] = &item{path: name, now: now}
		}
		return nil
	})
}

// addParents makes the folders that restored paths need, and leaves out the
// paths whose folder is now something else, such as a symlink.
func (p *planner) addParents() error {
	lastMode := map[string]State{}
	for _, e := range p.edits {
		if e.Before.IsDir() {
			lastMode[e.Path] = e.Before
		}
	}
	for _, it := range p.sorted() {
		if !it.want.Exists() || !it.changes() {
			continue
		}
		var missing []*item
		for dir := tree.Parent(it.path); !p.tree.IsRoot(dir); dir = tree.Parent(dir) {
			parent, err := p.itemAt(dir)
			if err != nil {
				return err
			}
			if !parent.want.Exists() {
				missing = append(missing, parent)
				continue
			}
			if !parent.want.IsDir() {
				p.lose(it, dir+" is no longer a folder")
				missing = nil
				break
			}
			if parent.now.IsDir() && parent.now.Same(parent.want) {
				break
			}
		}
		if _, covered := p.tree.Name(p.tree.Abs(it.path)); !covered {
			p.lose(it, "its repository is gone")
			continue
		}
		for _, parent := range missing {
			if parent.want = lastMode[parent.path]; !parent.want.Exists() {
				parent.want = State{Mode: unix.S_IFDIR | 0o755}
			}
		}
	}
	return nil
}

// shareInodes makes the names that were one file one file again, and parts those that were not.
func (p *planner) shareInodes() error {
	groups := map[version][]*item{}
	var inodes []version
	for _, it := range p.sorted() {
		if !it.want.Exists() || it.want.IsDir() || it.want.Inode == 0 {
			continue
		}
		// A name that has been linked to another file must let go of it.
		if it.now.Shared() && !sameInode(it.now, it.want) && it.now.SameContent(it.want) && (!it.want.IsFile() || p.isKept(it.want)) {
			it.relink = true
		}
		inode := version{inode: it.want.Inode, birth: it.want.Birth}
		if groups[inode] == nil {
			inodes = append(inodes, inode)
		}
		groups[inode] = append(groups[inode], it)
	}
	var shared linkIndex
	for _, inode := range inodes {
		first := groups[inode][0].want
		group := slices.DeleteFunc(groups[inode], func(it *item) bool { return !it.want.Same(first) })
		links := 0
		for _, it := range group {
			links = max(links, int(it.want.Links))
		}
		if links < 2 || !slices.ContainsFunc(group, func(it *item) bool { return it.changes() || !sameInode(it.now, it.want) }) {
			continue
		}
		if links > len(group) && shared.names == nil {
			var err error
			// A file's last name bears no sign of those that it has lost.
			if shared, err = p.indexFiles(State.Exists); err != nil {
				return err
			}
		}
		p.link(group, shared.names[group[0].want.Inode])
	}
	return nil
}

// link has a group share one inode: that of a name outside the plan, of a member
// that is right already, or else of the first member.
func (p *planner) link(group []*item, others []string) {
	want := group[0].want
	var anchor string
	var held State
	for _, name := range others {
		if now, _ := p.tree.Stat(name); p.items[name] == nil && sameInode(now, want) && now.SameVersion(want) && now.Mode == want.Mode {
			anchor, held = name, now
		}
	}
	for _, it := range group {
		own := 0
		for _, other := range group {
			if sameInode(other.now, it.now) {
				own++
			}
		}
		if anchor == "" && it.now.SameContent(want) && (!it.relink || own == int(it.now.Links)) {
			anchor, held = it.path, it.now
		}
	}
	if anchor == "" {
		first := max(0, slices.IndexFunc(group, func(it *item) bool { return it.via == journal.Move }))
		anchor = group[first].path
	}
	for _, it := range group {
		switch {
		case held.Exists() && sameInode(it.now, held):
			it.relink = false
		case it.path != anchor:
			it.relink, it.source, it.via = true, anchor, journal.Link
		}
	}
}

// noteLocked puts the read-only folders that will be written in on the plan, so
// that they are locked again even after a kill.
func (p *planner) noteLocked() error {
	for _, it := range p.sorted() {
		if !it.changes() || p.tree.IsRoot(it.path) {
			continue
		}
		parent, err := p.itemAt(path.Dir(it.path))
		if err != nil {
			return err
		}
		parent.unlocked = parent.now.IsDir() && parent.now.Perm()&0o300 != 0o300
	}
	return nil
}

// itemAt returns a path's item, or a new one that leaves it as it is.
func (p *planner) itemAt(path string) (*item, error) {
	if p.items[path] == nil {
		now, err := p.tree.Stat(path)
		if err != nil {
			return nil, err
		}
		p.items[path] = &item{path: path, now: now, want: now}
	}
	return p.items[path], nil
}

// verify reads all the content that the plan needs, and checks its SHA-256.
func (p *planner) verify() error {
	checked := map[objects.Hash]bool{}
	for _, it := range p.sorted() {
		if _, drafted := p.drafts[it.want.Hash]; drafted || !it.needsContent() || it.source != "" || checked[it.want.Hash] {
			continue
		}
		if err := p.copyKept(io.Discard, it.want); err != nil {
			return damaged(it.path, err)
		}
		checked[it.want.Hash] = it.want.Hashed()
	}
	return nil
}

func damaged(path string, err error) error {
	if damage := new(objects.DamageError); errors.As(err, &damage) {
		return fmt.Errorf("cannot restore %s: %w, so nothing was changed\nhint: belay checkpoint verify lists the damage; name other paths to restore those", path, err)
	}
	return fmt.Errorf("cannot restore %s: %w", path, err)
}
