package checkpoint

import (
	"context"
	"errors"
	"fmt"
	"hash/crc32"
	"io/fs"
	"slices"
	"time"

	"belay/checkpoint/journal"
	"belay/checkpoint/objects"
	"belay/checkpoint/tree"
)

// Progress is how far the scanner has come with the files that it must read.
type Progress struct {
	Files, TotalFiles int
	Bytes, TotalBytes int64
}

// listing is the whole workspace, as After records in the order of a walk.
type listing []journal.Record

func (l listing) byPath() map[string]journal.Record {
	m := make(map[string]journal.Record, len(l))
	for _, r := range l {
		m[r.Path] = r
	}
	return m
}

// Create makes a mark by hand. Outside a run it is a snapshot of the whole
// workspace. progress may be nil.
func (s *Store) Create(ctx context.Context, label string, progress func(Progress)) (Mark, error) {
	var id uint64
	err := s.stilled(func(live bool) (err error) {
		if live {
			err = s.mark(journal.Mark{Kind: string(KindManual), Label: label, Ran: true}, nil)
		} else {
			err = s.snapshot(ctx, label, progress)
		}
		if id = s.head.last; err != nil {
			return err
		}
		return errors.Join(s.flush(append(s.takeUnsynced(), id)), s.tidyIfDue())
	})
	if err != nil {
		return Mark{}, withRoomHint(err)
	}
	return s.Mark(id)
}

func (s *Store) snapshot(ctx context.Context, label string, progress func(Progress)) error {
	started := time.Now()
	all, err := s.scan(ctx, s.lastListing(), progress)
	var parts []byte
	if err == nil {
		parts, err = s.storeListing(all)
	}
	if err == nil {
		err = s.mark(journal.Mark{Kind: string(KindSnapshot), Label: label, Time: started.UnixNano(), Files: uint64(len(all))}, Size{}.Append(parts))
	}
	if err != nil {
		return errors.Join(err, s.collect())
	}
	if !s.fits(0) {
		if err := s.makeRoom(0, true); !errors.Is(err, errFull) {
			return err
		}
	}
	return nil
}

// storeListing returns the records that name a listing's parts. A part ends where
// a path's checksum says, so most are those of the last snapshot.
func (s *Store) storeListing(all listing) ([]byte, error) {
	var parts, part []byte
	for i, r := range all {
		if part = r.Append(part); i == len(all)-1 || crc32.ChecksumIEEE([]byte(r.Path))%256 == 0 {
			h, err := s.objects.PutBytes(part)
			if err != nil {
				return nil, err
			}
			parts, part = journal.ManifestRecord(h).Append(parts), part[:0]
		}
	}
	return parts, nil
}

// lastListing is the scanner's stat cache: the newest listing that can be read.
func (s *Store) lastListing() map[string]journal.Record {
	ids, _ := s.steps.IDs()
	for _, id := range slices.Backward(ids) {
		// A run's first step has a listing if the run was scanned.
		if m, _, _, err := s.steps.Peek(id); err != nil || m.Kind != string(KindSnapshot) && m.Kind != string(KindRun) {
			continue
		}
		if step, err := s.steps.Read(id); err == nil && len(step.Manifest) > 0 {
			if all, err := s.readListing(step); err == nil {
				return all.byPath()
			}
		}
	}
	return nil
}

func (s *Store) readListing(step *journal.Step) (listing, error) {
	var all listing
	for _, h := range step.Manifest {
		data, err := s.objects.Bytes(h)
		if err != nil {
			return nil, err
		}
		records, ok := journal.Records(data)
		if !ok {
			return nil, &objects.DamageError{Hash: h, Reason: "is not a listing"}
		}
		all = append(all, records...)
	}
	// A rollback would take the paths that are missing for new ones.
	if step.Kind == string(KindSnapshot) && uint64(len(all)) != step.Files {
		return nil, &journal.DamageError{ID: step.ID}
	}
	for i, r := range all {
		all[i].State.Dropped = step.Dropped && r.Flags&journal.Output != 0 && r.State.IsFile()
	}
	return all, nil
}

// survey lists the workspace. It reads no file: a hash is there only if the cache vouches for it.
func (s *Store) survey(cache map[string]journal.Record, closed func(string)) (listing, error) {
	var all listing
	add := func(p string, state State) error {
		r := journal.Record{Type: journal.TypeAfter, Path: p, State: state}
		if cached := cache[p]; cached.State.Vouches(state) {
			r.State, r.Flags = cached.State, cached.Flags
		} else {
			r.Flags = s.classify(p, state.IsDir())
		}
		all = append(all, r)
		return nil
	}
	for _, root := range s.tree.Roots() {
		if err := s.tree.WalkPast(root, closed, add); err != nil {
			return nil, err
		}
	}
	return all, nil
}

// scan lists the workspace and keeps every file that the cache does not vouch for.
func (s *Store) scan(ctx context.Context, cache map[string]journal.Record, progress func(Progress)) (listing, error) {
	closed := func(p string) { s.notice("%s is not kept: you may not read it", p) }
	all, err := s.survey(cache, closed)
	if err != nil {
		return nil, err
	}
	var unread []*journal.Record
	var done Progress
	for i := range all {
		switch r := &all[i]; {
		case !r.State.IsFile(), r.State.Hashed() && !r.State.Dropped:
		case r.State.Size > s.fileLimit():
			s.notice("%s is not kept: it is %s, and checkpoints.max_file is %s", r.Path, Bytes(r.State.Size), Bytes(s.fileLimit()))
		default:
			unread = append(unread, r)
			done.TotalFiles, done.TotalBytes = done.TotalFiles+1, done.TotalBytes+r.State.Size
		}
	}
	start := s.used()
	for _, r := range unread {
		size := r.State.Size
		kept, err := s.storeFile(r.Path)
		switch limit := s.options.Limits.MaxSize; {
		case tree.Gone(err):
			r.State = State{}
		case errors.Is(err, fs.ErrPermission):
			closed(r.Path)
		case err != nil || ctx.Err() != nil:
			return nil, errors.Join(err, ctx.Err())
		case limit > 0 && s.used()-start > limit:
			return nil, fmt.Errorf("the workspace does not fit in a store of %s\nhint: raise checkpoints.max_size in config.yaml", Bytes(limit))
		default:
			r.State = kept
		}
		if done.Files, done.Bytes = done.Files+1, done.Bytes+size; progress != nil {
			progress(done)
		}
	}
	return slices.DeleteFunc(all, func(r journal.Record) bool { return !r.State.Exists() }), nil
}

// differences turns two listings into one edit for each path that is in either.
func differences(before map[string]journal.Record, after listing) []journal.Edit {
	edits := make([]journal.Edit, 0, len(after))
	seen := make(map[string]bool, len(after))
	for _, r := range after {
		seen[r.Path] = true
		edits = append(edits, journal.Edit{Path: r.Path, Before: before[r.Path].State, After: r.State, Flags: r.Flags})
	}
	for p, r := range before {
		if !seen[p] {
			edits = append(edits, journal.Edit{Path: p, Before: r.State, Flags: r.Flags})
		}
	}
	return edits
}

// snapshotEdits compares a snapshot with a later one, or with the workspace if until is nil.
func (s *Store) snapshotEdits(step, until *journal.Step) ([]journal.Edit, error) {
	then, err := s.readListing(step)
	if err != nil {
		return nil, err
	}
	before := then.byPath()
	if until != nil {
		after, err := s.readListing(until)
		return differences(before, after), err
	}
	after, err := s.survey(before, func(string) {})
	for i, r := range after {
		if known := before[r.Path].State; err == nil && r.State.IsFile() && !r.State.Hashed() && known.Size == r.State.Size {
			after[i].State, err = s.now(r.Path, known)
		}
	}
	return differences(before, after), err
}

// Rescan takes the workspace as it is now for Scan's starting point. It follows
// a rollback, whose changes are on the timeline already.
func (r *Recorder) Rescan(ctx context.Context) error {
	s := r.store
	return s.locked(func() error {
		all, err := s.scan(ctx, r.scanned, nil)
		if err == nil {
			r.scanned = all.byPath()
		}
		return err
	})
}

// Scan records changes where no file system reports them. The first call reads
// the workspace; each later one puts all that has changed since down to step.
func (r *Recorder) Scan(ctx context.Context, step Step) error {
	s := r.store
	return s.locked(func() error {
		cache := r.scanned
		if cache == nil {
			cache = s.lastListing()
		}
		all, err := s.scan(ctx, cache, nil)
		if err != nil {
			return err
		}
		if r.scanned == nil {
			// A step must name the content, or the next purge would take it.
			parts, err := s.storeListing(all)
			if err == nil {
				r.scanned, err = all.byPath(), s.current.Append(parts)
			}
			return err
		}
		var records []journal.Record
		for _, e := range differences(r.scanned, all) {
			if e.Alters() {
				e.Before.Dropped = e.Before.Hashed() && !s.objects.Has(e.Before.Hash)
				records = append(records,
					journal.Record{Type: journal.TypeBefore, Path: e.Path, State: e.Before, Time: time.Now().UnixNano(), Text: r.run},
					journal.Record{Type: journal.TypeAfter, Path: e.Path, State: e.After, Flags: e.Flags})
			}
		}
		if len(records) > 0 {
			if err := r.enter(step, time.Now()); err != nil {
				return err
			}
			if err := s.write(records...); err != nil {
				return err
			}
			wake(r.changed)
		}
		r.scanned = all.byPath()
		return nil
	})
}
