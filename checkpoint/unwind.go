package checkpoint

import (
	"errors"
	"slices"

	"belay/checkpoint/journal"
	"belay/checkpoint/textdiff"
)

// unwind takes a path's edits back, newest first, and keeps whatever anybody
// else changed between or after them. At a conflict it stops, and want is the
// version that holds their change.
func (p *planner) unwind(path string, now State, edits []journal.Edit) (want State, merged bool, conflict string, err error) {
	want = now
	for _, e := range slices.Backward(thin(edits, nil)) {
		known := e.Flags&journal.Unknown == 0
		switch {
		case known && want.Same(e.After):
			want = e.Before
		case known && e.Before.Same(e.After), want.Same(e.Before):
		default:
			next, clean, err := p.merge(path, e, want)
			if err != nil {
				return want, false, "", err
			}
			if clean {
				want, merged = next, true
				continue
			}
			if now.Same(edits[0].Before) {
				return now, false, "", nil
			}
			return want, merged, conflictReason(e, want), nil
		}
	}
	return want, merged, "", nil
}

// merge takes one edit back in a version that has been changed since.
func (p *planner) merge(path string, e journal.Edit, mine State) (State, bool, error) {
	base, restored := e.After, e.Before
	switch {
	case mine.IsDir() && restored.IsDir() && !base.IsDir():
		return mine, true, nil
	case mine.IsDir() && base.IsDir() && !restored.IsDir():
		return restored, true, nil // whether it can go depends on what is in it
	case e.Flags&journal.Unknown != 0 || mine.Type() != base.Type() || mine.Type() != restored.Type():
		return mine, false, nil
	}
	mode := mine.Mode
	if mode == base.Mode {
		mode = restored.Mode
	}
	switch {
	case mine.SameContent(base):
		restored.Mode = mode
		return restored, true, nil
	case restored.SameContent(base), restored.SameContent(mine):
		mine.Mode = mode
		return mine, true, nil
	case !mine.IsFile() || max(mine.Size, base.Size, restored.Size) > largeFile:
		return mine, false, nil
	}
	var texts [3][]byte
	for i, state := range []State{base, mine, restored} {
		var err error
		if texts[i], err = p.read(path, state, p.drafts); errors.Is(err, errNotKept) {
			return mine, false, nil
		} else if err != nil {
			return mine, false, damaged(path, err)
		}
	}
	text, clean := textdiff.Merge(texts[0], texts[1], texts[2])
	if !clean {
		return mine, false, nil
	}
	return p.draft(text, mode), true, nil
}

func conflictReason(e journal.Edit, mine State) string {
	switch {
	case !mine.Exists():
		return "it has been deleted since"
	case !e.Before.Exists():
		return "it did not exist then, and has been changed since"
	case !e.After.Exists() && e.Flags&journal.Unknown == 0:
		return "it was deleted, and has been made anew since"
	default:
		return "it has been changed since, and the changes do not merge"
	}
}
