package checkpoint

import (
	"context"
	"io"

	"belay/checkpoint/journal"
	"belay/checkpoint/objects"
)

// Damage is something in the store that is not as it was written.
type Damage struct {
	Mark uint64 `json:"id,string"`
	// Path is the file that can no longer be restored, if it is one file.
	Path    string `json:"path,omitempty"`
	Problem string `json:"problem"`
}

// Verified is what Verify found.
type Verified struct {
	Marks   int      `json:"marks"`
	Objects int      `json:"objects"`
	Damage  []Damage `json:"damage"`
}

// Verify reads every record and every object that a mark needs, and checks
// their sums. It first packs any large files that were only moved in.
func (s *Store) Verify(ctx context.Context) (Verified, error) {
	found := Verified{Damage: []Damage{}}
	if err := s.digest(ctx); err != nil {
		s.notice("some large files could not be packed, and are checked by size and time alone: %v", err)
	}
	steps, err := s.readSteps(0)
	checked := map[objects.Hash]error{}
	for _, step := range steps {
		var damage []Damage
		report := func(path string, err error) {
			if err != nil {
				damage = append(damage, Damage{step.ID, path, err.Error()})
			}
		}
		if step.Damaged {
			report("", &journal.DamageError{ID: step.ID})
		}
		report("", s.eachFile(step, func(path string, state State) {
			key := state.Hash
			if !state.Hashed() {
				key = state.Version()
			}
			if _, done := checked[key]; !done && ctx.Err() == nil && s.isKept(state) {
				checked[key] = s.copyKept(io.Discard, state)
			}
			report(path, checked[key])
		}))
		// A purge beside this check may have taken the step, and rightly its content.
		if _, _, _, err := s.steps.Peek(step.ID); err == nil {
			found.Marks, found.Damage = found.Marks+1, append(found.Damage, damage...)
		}
	}
	found.Objects = len(checked)
	if err == nil {
		err = ctx.Err()
	}
	return found, err
}
