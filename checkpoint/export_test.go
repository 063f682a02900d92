package checkpoint

// SetLarge has small files treated as large ones are.
func (s *Store) SetLarge(size int64) { s.large = size }

// SameStaging is for fuzzing.
var SameStaging = sameStaging

// Remembered counts the names that the store keeps in memory.
func (s *Store) Remembered() int {
	s.mu.Lock()
	defer s.mu.Unlock()
	n := len(s.left)
	for _, names := range s.links.names {
		n += len(names)
	}
	return n
}
