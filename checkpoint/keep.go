package checkpoint

import (
	"errors"
	"fmt"
	"os"
	"syscall"

	"belay/checkpoint/tree"
)

// largeFile is the size above which content is kept only when it is about to
// be destroyed, and is neither compared nor merged.
const largeFile = 8 << 20

// TooLargeError refuses a change that could not be taken back. Ask the user,
// then try again with Change.Unkept.
type TooLargeError struct {
	// Path is absolute.
	Path        string
	Size, Limit int64
}

func (e *TooLargeError) Error() string {
	return fmt.Sprintf("%s is %s, and checkpoints keep files up to %s\nhint: raise checkpoints.max_file or checkpoints.max_size in config.yaml",
		e.Path, Bytes(e.Size), Bytes(e.Limit))
}

func (e *TooLargeError) Unwrap() error { return syscall.EFBIG }

// Bytes is a size as people read it.
func Bytes(n int64) string {
	if n < 1024 {
		return fmt.Sprintf("%d B", n)
	}
	size, unit := float64(n)/1024, 0
	for size >= 1023.95 && unit < 4 {
		size, unit = size/1024, unit+1
	}
	return fmt.Sprintf("%.1f %ciB", size, "KMGTP"[unit])
}

// Count is a number and its noun: "1 file", "2 files".
func Count(n int, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}

func (s *Store) isLarge(size int64) bool {
	return size > s.large || s.options.Limits.MaxFile > 0 && size > s.options.Limits.MaxFile
}

// fileLimit is the largest file that may be copied to the store.
func (s *Store) fileLimit() int64 {
	limit := int64(1<<63 - 1)
	for _, each := range []int64{s.options.Limits.MaxFile, s.options.Limits.MaxSize} {
		if each > 0 {
			limit = min(limit, each)
		}
	}
	return limit
}

func (s *Store) fits(size int64) bool {
	return s.options.Limits.MaxSize == 0 || s.used()+size <= s.options.Limits.MaxSize
}

// fate is what is about to happen to a file's content.
type fate int

const (
	// survives: the content stays in the workspace, perhaps under another name.
	survives fate = iota
	overwritten
	// unlinked: the file loses its name, and the sandbox has no descriptor on it.
	unlinked
)

// keeping is how a pre-image is to be kept.
type keeping struct {
	fate fate
	// unkept lets a file that is too large go. unbounded lets the store outgrow its limit.
	unkept, unbounded bool
	// linked gains the file's version if the store took a hard link to it.
	// Settle each of them after the change.
	linked *[]tree.State
}

// keep makes sure that what is at p can be brought back, and returns its state.
// secured is false if that rests on the file staying in the workspace.
func (s *Store) keep(p string, now tree.State, how keeping) (state tree.State, secured bool, err error) {
	if !now.IsFile() {
		return now, true, nil
	}
	if t := s.left[p]; t != nil && t.state.Vouches(now) && s.objects.Has(t.state.Hash) {
		now.Hash = t.state.Hash
		return now, true, nil
	}
	if how.fate == survives && (s.isLarge(now.Size) || !s.fits(now.Size) || s.isOutput(p, false)) {
		return now, false, nil
	}
	f, now, err := s.tree.Read(p)
	if err != nil {
		return now, false, err
	}
	defer f.Close()
	tooLarge := now.Size > s.fileLimit()
	if !tooLarge && !how.unbounded && !s.fits(now.Size) {
		output := s.isOutput(p, false)
		if err := s.makeRoom(now.Size, !output); err != nil {
			now.Dropped = output && errors.Is(err, errFull)
			if now.Dropped {
				return now, true, nil
			}
			return now, false, err
		}
	}
	if s.isLarge(now.Size) && (how.unbounded || s.fits(now.Size)) {
		if how.fate == unlinked && now.Links == 1 && tree.Quiet(f) && s.objects.Link(f, now.Version(), now.Size) == nil {
			*how.linked = append(*how.linked, now)
			return now, true, nil
		}
		if !tooLarge && s.objects.Clone(f, now.Version(), now.Size) == nil {
			return now, true, nil
		}
	}
	switch {
	case tooLarge && how.unkept:
		return now, true, nil
	case tooLarge:
		return now, false, &TooLargeError{s.tree.Abs(p), now.Size, s.fileLimit()}
	}
	now, err = s.copyIn(f, now)
	return now, err == nil, err
}

// copyIn stores an open file. If it is written to meanwhile, the state is that
// of what was read, and vouches for nothing.
func (s *Store) copyIn(f *os.File, state tree.State) (tree.State, error) {
	var err error
	if state.Hash, err = s.objects.Put(f, state.Size); err != nil {
		return state, err
	}
	after, err := tree.StatOpen(f)
	state.Racy = state.Racy || !state.SameVersion(after)
	return state, err
}

// storeFile is copyIn for a file that is not open yet.
func (s *Store) storeFile(p string) (tree.State, error) {
	f, state, err := s.tree.Read(p)
	if err != nil {
		return state, err
	}
	defer f.Close()
	return s.copyIn(f, state)
}
