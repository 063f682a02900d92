package checkpoint

import (
	"errors"
	"io"
	"slices"
	"time"

	"belay/checkpoint/tree"
)

// linkIndex remembers the names of the files that have several. The kernel
// cannot list them, so a miss costs a walk of the workspace.
type linkIndex struct {
	names map[uint64][]string
	// walked is when the last walk began.
	walked int64
	// added counts the names, and found those of them that the walk gave.
	added, found int
}

func (x *linkIndex) add(inode uint64, names ...string) {
	if x.names == nil {
		x.names = map[uint64][]string{}
	}
	for _, name := range names {
		if !slices.Contains(x.names[inode], name) {
			x.names[inode] = append(x.names[inode], name)
			x.added++
		}
	}
}

func sameInode(a, b tree.State) bool {
	return a.Inode == b.Inode && a.Birth == b.Birth && a.Type() == b.Type()
}

// indexFiles walks the workspace for the names of the files that match.
func (s *Store) indexFiles(match func(State) bool) (linkIndex, error) {
	x := linkIndex{walked: time.Now().UnixNano()}
	var err error
	for _, root := range s.tree.Roots() {
		err = errors.Join(err, s.tree.WalkPast(root, func(string) {}, func(p string, state tree.State) error {
			if match(state) {
				x.add(state.Inode, p)
			}
			return nil
		}))
	}
	x.found = x.added
	return x, err
}

// namesOf lists the names in the workspace of the file at p.
func (s *Store) namesOf(p string, file tree.State) ([]string, error) {
	for fresh := false; ; fresh = true {
		s.links.add(file.Inode, p)
		known := s.links.names[file.Inode]
		names := slices.DeleteFunc(slices.Clone(known), func(name string) bool {
			now, err := s.tree.Stat(name)
			return err != nil || !sameInode(now, file)
		})
		// A new link would have moved the file's ctime past the walk.
		complete := len(names) == len(known) && !file.Racy && file.Changed < s.links.walked-int64(beatEvery)
		if fresh || complete || len(names) >= int(file.Links) {
			return names, nil
		}
		var err error
		if s.links, err = s.indexFiles(State.Shared); err != nil {
			s.links = linkIndex{}
			return nil, err
		}
	}
}

// detach gives the names a file of their own, so that a change through them
// does not reach its other names, outside the workspace.
func (s *Store) detach(names []string) error {
	f, state, err := s.tree.Read(names[0])
	if err != nil {
		return err
	}
	defer f.Close()
	err = s.tree.PutFile(names[0], state, func(w io.Writer) error {
		_, err := io.Copy(w, f)
		return err
	})
	for _, name := range names[1:] {
		if err == nil {
			err = s.tree.PutLink(name, names[0])
		}
	}
	if now, _ := s.tree.Stat(names[0]); now.Shared() {
		s.links.add(now.Inode, names...)
	}
	return err
}
