package checkpoint

import (
	"errors"
	"fmt"
	"syscall"
	"time"

	"belay/checkpoint/journal"
	"belay/checkpoint/tree"
)

// Apply keeps what a change is about to destroy, then calls do to make it. If
// that cannot be kept, do is not called and the error is an *UnkeptError. do
// runs with the store locked, and its error is returned as it is.
func (r *Recorder) Apply(c Change, do func() error) error {
	s := r.store
	p, covered := s.tree.Name(c.Path)
	to, toCovered := "", covered
	if c.Op == Rename || c.Op == Link {
		to, toCovered = s.tree.Name(c.To)
	}
	switch {
	case covered != toCovered:
		// mv answers this by copying, which is recorded like any other write.
		return syscall.EXDEV
	case (c.Op == Rename || c.Op == Remove) && (s.holdsRoot(c.Path) || s.holdsRoot(c.To)):
		return syscall.EBUSY
	case !covered:
		return do()
	}
	var done bool
	op := operation{Recorder: r, Change: c, path: p, to: to}
	err := s.locked(func() error {
		err := r.enter(c.Step, time.Now())
		if err == nil {
			err = op.prepare()
		}
		if err == nil {
			r.heartbeat()
			err, done = do(), true
		}
		op.finish(done && err == nil)
		return err
	})
	if err != nil && !done {
		return &UnkeptError{Path: c.Path, Err: withRoomHint(err)}
	}
	return err
}

// UnkeptError says that a change was refused because it could not be recorded.
type UnkeptError struct {
	Path string
	Err  error
}

func (e *UnkeptError) Error() string {
	if large := new(TooLargeError); errors.As(e.Err, &large) {
		return large.Error()
	}
	return fmt.Sprintf("cannot keep %s as it is, so it may not be changed: %v", e.Path, e.Err)
}

func (e *UnkeptError) Unwrap() error { return e.Err }

func (s *Store) holdsRoot(abs string) bool {
	return abs != "" && (tree.Within(s.options.Workspace, abs) || s.options.Common != "" && tree.Within(s.options.Common, abs))
}

// operation is one change on its way through the recorder.
type operation struct {
	*Recorder
	Change
	path, to string
	// touched are the paths that the change may alter.
	touched []touch
	linked  []tree.State
}

type touch struct {
	path string
	*trace
}

func (o *operation) add(p string, now tree.State, fate fate) error {
	t, err := o.store.prepare(p, now, o.run, keeping{fate: fate, unkept: o.Unkept, linked: &o.linked})
	if err == nil {
		t.changing = true
		o.touched = append(o.touched, touch{p, t})
	}
	return err
}

func (o *operation) look(p string, fate fate) error {
	now, err := o.store.tree.Glance(p)
	if err != nil {
		return err
	}
	return o.add(p, now, fate)
}

func (o *operation) nameLoss() fate {
	if o.Busy {
		return overwritten
	}
	return unlinked
}

func (o *operation) prepare() error {
	switch o.Op {
	case Write:
		return o.prepareInode(overwritten)
	case Attr:
		return o.prepareInode(survives)
	case Create:
		return o.look(o.path, overwritten)
	case Link:
		return o.look(o.to, overwritten)
	case Remove:
		return o.look(o.path, o.nameLoss())
	case Rename:
		return o.prepareRename()
	default:
		return fmt.Errorf("unknown change %d", o.Op)
	}
}

// prepareInode records every name through which a change to a file will show.
func (o *operation) prepareInode(fate fate) error {
	s := o.store
	now, err := s.tree.Glance(o.path)
	if err != nil {
		return err
	}
	names := []string{o.path}
	if now.Shared() {
		if names, err = s.namesOf(o.path, now); err != nil {
			return err
		}
	}
	outside := now.IsFile() && len(names) > 0 && len(names) < int(now.Links) && (!o.Busy || o.Op == Attr)
	if outside {
		fate = overwritten
	}
	for _, name := range names {
		// Only an edit of its own can say that a file's new time came with no new content.
		if t := s.left[name]; o.Op == Attr && t != nil && !t.secured {
			t.step = 0
		}
		if err := o.add(name, now, fate); err != nil {
			return err
		}
	}
	if outside {
		return s.detach(names)
	}
	return nil
}

// prepareRename records both names and all beneath them, since the two may be
// exchanged. touched holds them in pairs.
func (o *operation) prepareRename() error {
	s := o.store
	from, err := s.tree.Glance(o.path)
	if err != nil {
		return err
	}
	to, err := s.tree.Glance(o.to)
	if err != nil {
		return err
	}
	if err := errors.Join(o.add(o.path, from, survives), o.add(o.to, to, o.nameLoss())); err != nil {
		return err
	}
	if !from.IsDir() && !to.IsDir() {
		return nil
	}
	seen := map[string]bool{}
	for _, side := range []string{o.path, o.to} {
		err := s.tree.Walk(side, func(p string, _ tree.State) error {
			rest := p[len(side):]
			if seen[rest] {
				return nil
			}
			seen[rest] = true
			return errors.Join(o.lookBeneath(o.path+rest), o.lookBeneath(o.to+rest))
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// lookBeneath is look for a path that may lead through a symlink.
func (o *operation) lookBeneath(p string) error {
	now, err := o.store.tree.Stat(p)
	if err != nil {
		return err
	}
	return o.add(p, now, survives)
}

// finish notes how the change left things.
func (o *operation) finish(succeeded bool) {
	s := o.store
	o.lastChange = o.heartbeat()
	for _, t := range o.touched {
		t.changing = false
	}
	for _, file := range o.linked {
		if s.objects.Settle(file.Version()) {
			continue
		}
		for _, t := range o.touched {
			t.secured = t.secured && !sameInode(t.state, file)
		}
	}
	if o.Op == Rename && succeeded {
		for i := 0; i+1 < len(o.touched); i += 2 {
			o.moved(o.touched[i], o.touched[i+1])
		}
	} else {
		for _, t := range o.touched {
			o.stayed(t, succeeded)
		}
	}
	wake(o.changed)
	if len(o.touched) > 0 && o.touched[0].began != nil && s.isLarge(o.touched[0].began.Size) || len(o.linked) > 0 {
		wake(o.loosened)
	}
}

func (o *operation) stayed(t touch, succeeded bool) {
	s := o.store
	was := t.state
	now, err := s.tree.Glance(t.path)
	if o.Op == Rename || err != nil {
		// If it cannot be seen, the next look takes it for the user's change, which loses nothing.
		now, _ = s.tree.Stat(t.path)
	}
	wrote := o.Op == Write || o.Op == Create
	if wrote && t.began == nil && was.IsFile() && was.Size > 0 {
		t.began = &was
	}
	if !wrote && now.IsFile() && was.SameVersion(now) {
		now.Hash = was.Hash
	}
	t.state, t.changed = now, o.lastChange
	switch {
	case !succeeded:
	case o.Op == Create && !was.Exists():
		t.made = true
	case o.Op == Remove:
		t.made = false
	case o.Op == Link:
		source := s.left[o.path]
		t.made = source != nil && source.made
		s.links.add(now.Inode, o.path, o.to)
	case o.Op == Attr && !t.secured:
		_ = s.seal(t.path, journal.AttrOnly) // if it fails, the edit stays open
		t.step = 0
	}
}

// moved hands what is known of a file on to its new name.
func (o *operation) moved(a, b touch) {
	was := [2]trace{*a.trace, *b.trace}
	for i, t := range []touch{a, b} {
		t.state, _ = o.store.tree.Stat(t.path)
		t.changed = o.lastChange
		own, other := was[i], was[1-i]
		switch {
		case !t.state.Exists():
			t.secured, t.made = true, false
		case !sameInode(t.state, own.state) && sameInode(t.state, other.state):
			// An editor's way of saving does not make the user's file the run's own.
			t.secured, t.made = other.secured, other.made && (own.made || !own.state.Exists())
			if t.state.IsFile() && t.state.SameVersion(other.state) {
				t.state.Hash = other.state.Hash
			}
			if t.began == nil && own.state.IsFile() {
				t.began = &own.state
			}
			if t.state.Shared() {
				o.store.links.add(t.state.Inode, t.path)
			}
		}
	}
}
