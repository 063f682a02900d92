package checkpoint

// SetLarge has small files treated as large ones are.
func (s *Store) SetLarge(size int64) { s.large = size }

// SameStaging is for fuzzing.
var SameStaging = sameStaging
