package checkpoint

import (
	"time"

	"belay/checkpoint/journal"
	"belay/checkpoint/objects"
	"belay/checkpoint/tree"
)

// trace is what a writer remembers of a path that it has changed.
type trace struct {
	// state is how the path was left, and step where that was recorded.
	state tree.State
	step  uint64
	// secured says that what is there may be destroyed in this step without being kept again.
	secured bool
	// changing says that a change to it has been prepared and not yet made.
	changing bool
	// made says that this run brought the file into being.
	made bool
	// began is the state at the edit's start, if its content has been written to since.
	began *tree.State
	// changed is the time of the last change, and reopened how often this step came back to it.
	changed  time.Time
	reopened int
	// A foreign trace stands for an open edit of another process. Only its run is known.
	foreign bool
	run     string
}

// asLeft reports whether nobody else has touched a path since it was left. A
// link made or removed elsewhere changes its ctime too, so that counts only if strict.
func asLeft(left, now tree.State, strict bool) bool {
	switch {
	case left.Mode != now.Mode:
		return false
	case now.IsFile():
		return left.SameVersion(now) && (!strict || left.Changed == now.Changed)
	default:
		return left.Target == now.Target
	}
}

// prepare records p's state, unless this step has it already.
func (s *Store) prepare(p string, now tree.State, run string, how keeping) (*trace, error) {
	t, open := s.left[p], s.open[p]
	untouched := t != nil && asLeft(t.state, now, open != t)
	if untouched && t.step == s.current.ID && (t.secured || how.fate == survives) {
		if open == t {
			return t, nil
		}
		if err := s.write(journal.Record{Type: journal.TypeAgain, Path: p, Text: run}); err != nil {
			return nil, err
		}
		t.reopened++
		s.open[p] = t
		return t, nil
	}
	if open != nil {
		if err := s.seal(p, 0); err != nil {
			return nil, err
		}
	}
	before, secured, err := s.keep(p, now, how)
	if err != nil {
		return nil, err
	}
	err = s.write(journal.Record{Type: journal.TypeBefore, Path: p, State: before, Time: time.Now().UnixNano(), Text: run})
	if err != nil {
		return nil, err
	}
	made := t != nil && t.made && asLeft(t.state, now, false)
	t = &trace{state: before, step: s.current.ID, secured: secured, made: made}
	s.left[p], s.open[p] = t, t
	return t, nil
}

// seal ends p's open edit with what it left, and keeps that content too:
// without it, a later edit of the user's could not be merged.
func (s *Store) seal(p string, flags journal.Flags) error {
	t := s.open[p]
	after := t.state
	if t.foreign {
		var err error
		if after, err = s.tree.Stat(p); err != nil || after.Exists() && !after.IsDir() && !s.couldHaveMade(t.run, after.Changed) {
			after, flags = tree.State{}, flags|journal.Unknown
		}
	}
	flags |= s.classify(p, after.IsDir())
	if after.Hashed() && !s.objects.Has(after.Hash) {
		after.Hash = objects.Hash{}
	}
	// A write that restored the size and time is told from none only by its content.
	disguised := t.began != nil && t.began.SameVersion(after) && after.Size <= s.fileLimit()
	cheap := flags&journal.Output == 0 && !s.isLarge(after.Size)
	if after.IsFile() && !after.Hashed() && (cheap || disguised) && s.fits(after.Size) {
		if kept, err := s.storeFile(p); err == nil && asLeft(after, kept, false) {
			after = kept
		}
	}
	if err := s.write(journal.Record{Type: journal.TypeAfter, Path: p, State: after, Flags: flags}); err != nil {
		return err
	}
	t.state, t.began = after, nil
	delete(s.open, p)
	if !after.Exists() {
		delete(s.left, p)
	}
	return nil
}

func (s *Store) sealAll() error {
	for p, t := range s.open {
		if t.changing {
			continue
		}
		if err := s.seal(p, 0); err != nil {
			return err
		}
	}
	return nil
}
