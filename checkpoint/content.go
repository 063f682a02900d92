package checkpoint

import (
	"bytes"
	"crypto/sha256"
	"errors"
	"io"
	"slices"

	"belay/checkpoint/journal"
	"belay/checkpoint/objects"
	"belay/checkpoint/tree"
)

// State is what a path holds at one moment. The zero value is "nothing there".
type State = tree.State

// errNotKept says that content is known only by its size and times.
var errNotKept = errors.New("its content was not kept")

// editsOf strings the steps' edits together, and fills in what any of them
// found out about files that others did not read.
func editsOf(steps []*journal.Step) []journal.Edit {
	each := make([][]journal.Edit, len(steps))
	for i, step := range steps {
		each[i] = step.Edits
	}
	edits := slices.Concat(each...)
	if !slices.ContainsFunc(edits, func(e journal.Edit) bool { return unread(e.Before) || unread(e.After) }) {
		return edits
	}
	// Versions between which only the time was set have one content, and so one entry.
	contents := map[version]*State{}
	for _, e := range edits {
		if e.Flags&journal.AttrOnly == 0 || !e.Before.IsFile() || !e.After.IsFile() {
			continue
		}
		if contents[versionOf(e.Before)] == nil {
			contents[versionOf(e.Before)] = &State{}
		}
		content := contents[versionOf(e.Before)]
		content.Modified, contents[versionOf(e.After)] = e.After.Modified, content
	}
	eachState(edits, func(s *State) {
		switch content := contents[versionOf(*s)]; {
		case !s.Hashed():
		case content == nil:
			contents[versionOf(*s)] = new(*s)
		case !content.Hashed() || content.Dropped:
			content.Hash, content.Dropped = s.Hash, s.Dropped
		}
	})
	eachState(edits, func(s *State) {
		if content := contents[versionOf(*s)]; content != nil && unread(*s) {
			s.Hash, s.Modified, s.Dropped = content.Hash, content.Modified, content.Dropped || s.Dropped && !content.Hashed()
		}
	})
	return edits
}

func unread(s State) bool { return s.IsFile() && !s.Hashed() }

// version is State.Version without the hashing.
type version struct {
	inode                 uint64
	birth, size, modified int64
}

func versionOf(s State) version { return version{s.Inode, s.Birth, s.Size, s.Modified} }

func eachState(edits []journal.Edit, visit func(*State)) {
	for i := range edits {
		visit(&edits[i].Before)
		visit(&edits[i].After)
	}
}

// now returns what is at p, with its hash if that is needed to compare it with
// any of the known states.
func (s *Store) now(p string, known ...State) (State, error) {
	state, err := s.tree.Stat(p)
	if err != nil || !state.IsFile() {
		return state, err
	}
	for _, k := range known {
		if k.Vouches(state) {
			state.Hash = k.Hash
			return state, nil
		}
	}
	if !slices.ContainsFunc(known, func(k State) bool { return k.Hashed() && k.Size == state.Size }) {
		return state, nil
	}
	f, state, err := s.tree.Read(p)
	if tree.Gone(err) {
		return s.tree.Stat(p)
	}
	if err != nil {
		return state, err
	}
	defer f.Close()
	sum := sha256.New()
	_, err = io.Copy(sum, f)
	state.Hash = objects.Hash(sum.Sum(nil))
	return state, err
}

// copyLive writes the file at p to w, if it is still the version that state describes.
func (s *Store) copyLive(w io.Writer, p string, state State) error {
	f, now, err := s.tree.Read(p)
	if err != nil {
		return errNotKept
	}
	defer f.Close()
	if !now.SameVersion(state) {
		return errNotKept
	}
	_, err = io.Copy(w, f)
	return err
}

// copyKept writes a file's content from the store to w, and checks it on the way.
func (s *Store) copyKept(w io.Writer, state State) error {
	switch {
	case state.Size == 0:
		return nil
	case !s.isKept(state):
		return errNotKept
	case state.Hashed():
		return s.objects.Copy(w, state.Hash)
	}
	f, err := s.objects.OpenLoose(state.Version())
	if err != nil {
		sum, _ := s.objects.Alias(state.Version())
		return s.objects.Copy(w, sum)
	}
	defer f.Close()
	if now, err := tree.StatOpen(f); err != nil || now.Size != state.Size || now.Inode == state.Inode && now.Modified != state.Modified {
		return &objects.DamageError{Hash: state.Version(), Reason: "has been changed"}
	}
	_, err = io.Copy(w, f)
	return err
}

// isKept reports whether the store ought to have a file's content.
func (s *Store) isKept(state State) bool {
	if state.Size == 0 {
		return true
	}
	if state.Hashed() {
		return !state.Dropped || s.objects.Has(state.Hash)
	}
	if f, err := s.objects.OpenLoose(state.Version()); err == nil {
		return f.Close() == nil
	}
	_, ok := s.objects.Alias(state.Version())
	return ok
}

// drafts holds content that a plan has made up, such as a merge, until it is stored.
type drafts map[objects.Hash][]byte

// read returns a small file's content, or a symlink's target, from wherever it is.
func (s *Store) read(p string, state State, made drafts) ([]byte, error) {
	if !state.IsFile() {
		return []byte(state.Target), nil
	}
	if data, ok := made[state.Hash]; ok {
		return data, nil
	}
	var data bytes.Buffer
	if s.copyLive(&data, p, state) == nil && (!state.Hashed() || objects.Sum(data.Bytes()) == state.Hash) {
		return data.Bytes(), nil
	}
	data.Reset()
	err := s.copyKept(&data, state)
	return data.Bytes(), err
}
