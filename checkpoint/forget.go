package checkpoint

import "maps"

// spareNames is how many names a long run may gather before it looks for dead ones.
const spareNames = 256

// forgetRemoved drops the traces of the files that another process has removed,
// as a rollback does. It looks only when their number has doubled.
func (s *Store) forgetRemoved() {
	if len(s.left) < 2*s.leftAlive+spareNames {
		return
	}
	maps.DeleteFunc(s.left, func(p string, t *trace) bool {
		now, err := s.tree.Stat(p)
		return err == nil && !now.Exists() && !t.changing
	})
	s.leftAlive = len(s.left)
}

// forgetLinks empties an index that has mostly dead names: git links and unlinks each object that it writes.
func (s *Store) forgetLinks() {
	if s.links.added > 2*s.links.found+spareNames {
		s.links = linkIndex{}
	}
}
