package checkpoint

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"belay/checkpoint/journal"
	"belay/checkpoint/objects"
)

const (
	// tidyEvery is how often the end of a run looks for marks that have expired.
	tidyEvery = 6 * time.Hour
	// retryRoomEvery spares a store that stays full from being swept for each file.
	retryRoomEvery = time.Second
)

var errFull = fullError{}

type fullError struct{}

func (fullError) Error() string {
	return "the checkpoint store is full\nhint: raise checkpoints.max_size in config.yaml, or unpin marks and run belay checkpoint purge"
}

func (fullError) Unwrap() error { return syscall.ENOSPC }

func withRoomHint(err error) error {
	if (errors.Is(err, syscall.ENOSPC) || errors.Is(err, syscall.EDQUOT)) && !strings.Contains(err.Error(), "\nhint: ") {
		return fmt.Errorf("%w\nhint: free some disk space, for one with belay checkpoint purge --keep 10", err)
	}
	return err
}

// Purge says which marks to forget. Pinned marks, and the first mark of a live
// run, always stay. With neither bound set, the store's own limits apply.
type Purge struct {
	// OlderThan, if set, spares the marks that are younger.
	OlderThan *time.Duration
	// Keep, if set, spares that many of the newest.
	Keep   *int
	DryRun bool
}

// Purged is what a purge did.
type Purged struct {
	Marks []Mark `json:"marks"`
	// Freed and Size are bytes on the disk.
	Freed int64 `json:"freed"`
	Size  int64 `json:"size"`
}

// timeline is every step, with what retention must know of them.
type timeline struct {
	steps []*journal.Step
	pins  map[uint64]bool
	// fixed are the marks that cannot be forgotten.
	fixed map[uint64]bool
	live  []string
}

func (s *Store) timeline() (*timeline, error) {
	steps, err := s.readSteps(0)
	if err != nil {
		return nil, err
	}
	live, err := s.Runs()
	t := &timeline{steps: steps, pins: s.pins(), live: live}
	t.fixed = maps.Clone(t.pins)
	for i, step := range steps {
		inUse := len(live) > 0 && i == len(steps)-1 || step.Kind == string(KindRun) && slices.Contains(live, step.Run)
		t.fixed[step.ID] = t.fixed[step.ID] || inUse || step.Pending
	}
	return t, err
}

// shown leaves out the steps that came to nothing.
func (t *timeline) shown() []*journal.Step {
	return slices.DeleteFunc(slices.Clone(t.steps), func(step *journal.Step) bool {
		return Kind(step.Kind).automatic() && !t.pins[step.ID] && step.Size().Files() == 0
	})
}

// expired picks the marks that the limits on age and number no longer allow.
// Beyond the number, the marks of single commands go before those of runs and people.
func (t *timeline) expired(limits Limits) map[uint64]bool {
	gone := map[uint64]bool{}
	for _, step := range t.steps {
		if limits.MaxAge > 0 && time.Since(time.Unix(0, step.Time)) > limits.MaxAge && !t.fixed[step.ID] {
			gone[step.ID] = true
		}
	}
	for _, automatic := range []bool{true, false} {
		for i, step := range t.steps {
			recent := i >= len(t.steps)-max(1, limits.MaxMarks/2)
			if limits.MaxMarks > 0 && len(t.steps)-len(gone) > limits.MaxMarks && !recent &&
				!t.fixed[step.ID] && Kind(step.Kind).automatic() == automatic {
				gone[step.ID] = true
			}
		}
	}
	return gone
}

func (t *timeline) chosen(p Purge) map[uint64]bool {
	spared := ^uint64(0)
	if shown := t.shown(); p.Keep != nil && *p.Keep > 0 && len(shown) > 0 {
		spared = shown[max(0, len(shown)-*p.Keep)].ID
	}
	gone := map[uint64]bool{}
	for _, step := range t.steps {
		if step.ID < spared && !t.fixed[step.ID] && (p.OlderThan == nil || time.Since(time.Unix(0, step.Time)) > *p.OlderThan) {
			gone[step.ID] = true
		}
	}
	return gone
}

// Purge forgets marks and gives back the space that only they needed. It works
// on a full disk, and deletes nothing outside the store.
func (s *Store) Purge(p Purge) (Purged, error) {
	done := Purged{Marks: []Mark{}}
	err := s.withLock(unix.LOCK_EX, func(error) error {
		t, err := s.timeline()
		if err != nil {
			return err
		}
		gone := t.chosen(p)
		if p.OlderThan == nil && p.Keep == nil {
			gone = t.expired(s.options.Limits)
		}
		for _, step := range t.shown() {
			if gone[step.ID] {
				done.Marks = append(done.Marks, describe(step.Mark, step.Size(), nil))
			}
		}
		if done.Size = s.Size(); p.DryRun {
			return nil
		}
		clear(s.triedRoom)
		err = s.forget(t, gone)
		if err == nil && p.OlderThan == nil && p.Keep == nil && !s.fits(0) {
			err = s.makeRoom(0, true)
		}
		done.Freed, done.Size = max(0, done.Size-s.head.used), s.head.used
		return err
	})
	return done, withRoomHint(err)
}

func (s *Store) tidyIfDue() error {
	limits := s.options.Limits
	ids, err := s.steps.IDs()
	crowded := limits.MaxMarks > 0 && len(ids) > limits.MaxMarks+limits.MaxMarks/10
	if wait := time.Since(time.Unix(0, s.head.tidied)); err != nil || !crowded && wait >= 0 && wait < min(tidyEvery, cmp.Or(limits.MaxAge, tidyEvery)) {
		return err
	}
	s.head.tidied = time.Now().UnixNano()
	expired := slices.ContainsFunc(ids, func(id uint64) bool {
		m, _, _, err := s.steps.Peek(id)
		return err == nil && limits.MaxAge > 0 && time.Since(time.Unix(0, m.Time)) > limits.MaxAge
	})
	if !crowded && !expired {
		return s.writeHead()
	}
	t, err := s.timeline()
	if err != nil {
		return err
	}
	t.fixed[s.head.last] = true
	if gone := t.expired(limits); len(gone) > 0 {
		return s.forget(t, gone)
	}
	return s.writeHead()
}

// forget removes marks, and then the content that nothing names. The steps of
// those that follow a kept mark are merged into it, since it needs them.
func (s *Store) forget(t *timeline, gone map[uint64]bool) (err error) {
	defer func() {
		if s.current != nil && (gone[s.current.ID] || len(t.live) == 0) {
			s.token = 0 // the current step may be gone: read it afresh next time
		}
		err = errors.Join(err, s.collect())
	}()
	steps := t.steps
	for len(steps) > 0 && gone[steps[0].ID] {
		steps = steps[1:]
	}
	// Oldest first, so that a kill leaves every mark with all the steps after it.
	last := s.head.last + 1
	if len(steps) > 0 {
		last = steps[0].ID
	}
	if err := s.removeSteps(0, last-1); err != nil {
		return err
	}
	unread := unreadBefores(steps)
	for len(steps) > 0 {
		kept, n := steps[0], 1
		for ; n < len(steps) && gone[steps[n].ID] && !kept.Damaged && !steps[n].Damaged; n++ {
			kept.Edits = append(kept.Edits, steps[n].Edits...)
			kept.Through, kept.Ran = max(steps[n].ID, steps[n].Through), kept.Ran || steps[n].Ran
		}
		if steps = steps[n:]; n > 1 {
			kept.Edits = thin(kept.Edits, unread)
			if err := s.steps.Replace(kept); err != nil {
				return err
			}
		}
		if kept.Through > kept.ID {
			if err := s.removeSteps(kept.ID+1, kept.Through); err != nil {
				return err
			}
		}
	}
	return nil
}

func (s *Store) removeSteps(from, to uint64) error {
	ids, err := s.steps.IDs()
	for _, id := range ids {
		if err == nil && id >= from && id <= to {
			err = s.steps.Remove(id)
		}
	}
	return err
}

// unreadBefores are the inodes whose old content only a later edit can supply.
func unreadBefores(steps []*journal.Step) map[uint64]bool {
	inodes := map[uint64]bool{}
	for _, step := range steps {
		for _, e := range step.Edits {
			if e.Before.IsFile() && !e.Before.Hashed() {
				inodes[e.Before.Inode] = true
			}
		}
	}
	return inodes
}

// thin joins each path's edits wherever one starts as the last ended. An edit
// of the user's in between keeps them apart.
func thin(edits []journal.Edit, unread map[uint64]bool) []journal.Edit {
	var thinned []journal.Edit
	last := map[string]int{}
	for _, e := range edits {
		if i, ok := last[e.Path]; ok && continues(thinned[i], e) && (!e.Before.IsFile() || !unread[e.Before.Inode]) {
			thinned[i].After, thinned[i].Open, thinned[i].Flags = e.After, e.Open, e.Flags&^journal.AttrOnly
			continue
		}
		last[e.Path] = len(thinned)
		thinned = append(thinned, e)
	}
	return slices.DeleteFunc(thinned, func(e journal.Edit) bool { return !e.Alters() && !e.Before.Exists() })
}

// continues reports whether next starts where an earlier edit of its path ended.
func continues(earlier, next journal.Edit) bool {
	return !earlier.Open && earlier.Flags&journal.Unknown == 0 && earlier.After.Same(next.Before)
}

// eachFile visits every file state that a step names.
func (s *Store) eachFile(step *journal.Step, visit func(path string, state State)) error {
	all, err := s.readListing(step)
	for _, e := range step.Edits {
		all = append(all, journal.Record{Path: e.Path, State: e.Before}, journal.Record{Path: e.Path, State: e.After})
	}
	for _, r := range append(all, step.Wants...) {
		if r.State.IsFile() && !r.State.Dropped {
			visit(r.Path, r.State)
		}
	}
	return err
}

// collect gives back the space of all content that no step names.
func (s *Store) collect() error {
	// A step that came back after a power cut would name content that is gone.
	steps, err := s.readSteps(0)
	if err = errors.Join(err, s.flush(s.takeUnsynced()), s.steps.Sync()); err != nil {
		return err
	}
	live := map[objects.Hash]bool{}
	for _, step := range steps {
		for _, h := range step.Manifest {
			live[h] = true
		}
		err := s.eachFile(step, func(_ string, state State) {
			if state.Hashed() {
				live[state.Hash] = true
			} else {
				live[state.Version()] = true
			}
		})
		if err != nil {
			return fmt.Errorf("checkpoint %d: %w\nhint: purge that checkpoint, since nothing can be freed while its content is unknown", step.ID, err)
		}
	}
	err = s.objects.Collect(live)
	s.objects.Grown()
	s.head.used = s.Size()
	return errors.Join(err, s.writeHead())
}

// makeRoom frees the store for size more bytes, and a tenth to spare: first of
// ignored build output, then, if allowed, of old marks.
func (s *Store) makeRoom(size int64, dropMarks bool) error {
	if time.Since(s.triedRoom[dropMarks]) < retryRoomEvery {
		return errFull
	}
	roomy := func() bool { return s.fits(size + s.options.Limits.MaxSize/10) }
	if err := s.dropOutput(); err != nil {
		return err
	}
	var dropped int
	for more := dropMarks && !s.fits(size); more && !roomy(); {
		t, err := s.timeline()
		if err != nil {
			return err
		}
		gone := map[uint64]bool{}
		for _, step := range t.steps[:max(0, len(t.steps)-1)] {
			if !t.fixed[step.ID] && !step.Damaged && len(gone) <= len(t.steps)/8 {
				gone[step.ID] = true
			}
		}
		if more = len(gone) > 0; more {
			if err := s.forget(t, gone); err != nil {
				return err
			}
			left, _ := s.steps.IDs()
			dropped, more = dropped+len(gone), len(left) < len(t.steps)
		}
	}
	if dropped > 0 {
		s.notice("the checkpoint store is full: dropped the oldest %s", Count(dropped, "mark"))
	}
	if !s.fits(size) || !dropMarks && !roomy() {
		s.triedRoom[dropMarks] = time.Now()
	}
	if !s.fits(size) {
		return errFull
	}
	return nil
}

// dropOutput lets go of the content of all ignored build output.
func (s *Store) dropOutput() error {
	// An edit is classed as output when it is sealed.
	if err := s.sealAll(); err != nil {
		return err
	}
	steps, err := s.readSteps(0)
	if err != nil {
		return err
	}
	for _, step := range steps {
		holdsOutput := len(step.Manifest) > 0 && !step.Dropped || slices.ContainsFunc(step.Edits, func(e journal.Edit) bool {
			return e.Flags&journal.Output != 0 && (e.Before.IsFile() && !e.Before.Dropped || e.After.Hashed() && !e.After.Dropped)
		})
		if !holdsOutput || step.Damaged {
			continue
		}
		w, records := s.current, journal.Record{Type: journal.TypeDropped}.Append(nil)
		if w == nil || w.ID != step.ID {
			if w, err = s.steps.Resume(step); err != nil {
				return err
			}
			defer w.Close()
			records = step.Size().Append(records)
		}
		if err := w.Append(records); err != nil {
			return err
		}
		s.unsynced = append(s.unsynced, step.ID)
	}
	before := s.Size()
	err = s.collect()
	if freed := before - s.head.used; freed > 0 {
		s.notice("the checkpoint store is full: dropped %s of ignored build output, which can no longer be rolled back", Bytes(freed))
	}
	return err
}
