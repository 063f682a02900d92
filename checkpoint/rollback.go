package checkpoint

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"belay/checkpoint/journal"
	"belay/checkpoint/objects"
)

// Rollback takes changes back. It pauses every live run, plans afresh, checks
// all the content that it needs and keeps what it is about to replace. Only
// then does it touch the workspace, and from there a kill only puts the rest
// off until the store is next opened. With an error, the plan may still tell what was done.
func (s *Store) Rollback(request Request) (plan *Plan, err error) {
	err = s.stilled(func(bool) error {
		if plan, err = s.plan(request); err != nil || len(plan.work) == 0 {
			return err
		}
		label := rollbackLabel(request, plan.Mark)
		if announce := s.options.Announce; announce != nil {
			if err := announce(label, len(plan.Actions)); err != nil {
				return fmt.Errorf("nothing was changed, because %w", err)
			}
		}
		job, err := s.begin(plan, label)
		if err != nil {
			return fmt.Errorf("nothing was changed, because the rollback could not have been undone: %w", err)
		}
		plan.Undo = s.current.ID
		return job.run()
	})
	return plan, withRoomHint(err)
}

func rollbackLabel(r Request, m Mark) string {
	paths := strings.Join(r.Paths, ", ")
	switch {
	case r.Trash:
		return "restore from the trash: " + paths
	case r.Hunk != nil:
		return "roll back a hunk of " + paths
	case r.Span == OneStep && paths == "":
		return fmt.Sprintf("roll back step %d", m.ID)
	case r.Span == OneStep:
		return fmt.Sprintf("roll back step %d in %s", m.ID, paths)
	case paths == "":
		return fmt.Sprintf("roll back to %d", m.ID)
	default:
		return fmt.Sprintf("roll back %s to %d", paths, m.ID)
	}
}

// begin keeps all that a plan replaces, and commits to it on the disk.
func (s *Store) begin(plan *Plan, label string) (job *restoration, err error) {
	job = &restoration{Store: s}
	defer func() {
		if err != nil {
			job.settle()
		}
	}()
	moving := map[string]bool{}
	for _, it := range plan.work {
		if it.via == journal.Move {
			moving[it.source] = true
		}
	}
	var records []byte
	times := s.restoredTimes(plan.work)
	for i, it := range plan.work {
		how := keeping{fate: unlinked, unbounded: true, linked: &job.linked}
		how.unkept = slices.ContainsFunc(plan.Conflicts, func(c Conflict) bool { return c.Path == it.path && c.Choice == TakeRestored })
		if moving[it.path] || !it.relink && it.now.SameContent(it.want) {
			how.fate = survives
		}
		before, err := s.keepReplaced(it, how)
		if err == nil {
			err = s.keepWanted(it, plan.drafts)
		}
		if err != nil {
			return job, err
		}
		want := journal.Record{Type: journal.TypeWant, Path: it.path, State: it.want, Flags: it.flags | it.via, Time: times[i], Text: it.source}
		if it.relink {
			want.Flags |= journal.Anew
		}
		job.tasks = append(job.tasks, &task{Record: want, before: before})
		records = want.Append(records)
		records = journal.Record{Type: journal.TypeBefore, Path: it.path, State: before, Flags: it.flags, Time: time.Now().UnixNano()}.Append(records)
	}
	if err := s.objects.Sync(); err != nil {
		return job, err
	}
	// Nothing has changed until the last of these records is whole, and the
	// space that ends the step is reserved before the restored files take theirs.
	if err := s.mark(journal.Mark{Kind: string(KindRollback), Label: label}, journal.Record{Type: journal.TypeBegin}.Append(records)); err != nil {
		return job, err
	}
	s.current.Reserve(int64(len(records)) + 4096)
	_ = s.flush(append(s.takeUnsynced(), s.current.ID)) // if the disk fails, so does the next write
	return job, nil
}

// keepReplaced keeps what is at an item's path now.
func (s *Store) keepReplaced(it *item, how keeping) (State, error) {
	now := it.now
	// Reading the stored copy back costs no more than reading the file, and shows that it is sound.
	if !now.IsFile() || now.Hashed() && s.copyKept(io.Discard, now) == nil {
		return now, nil
	}
	now.Hash = objects.Hash{}
	delete(s.left, it.path)
	kept, _, err := s.keep(it.path, now, how)
	if err == nil && !asLeft(now, kept, false) {
		err = changedMeanwhile(it.path)
	}
	return kept, err
}

// keepWanted stores content that so far exists only in the plan, or under a name that stays.
func (s *Store) keepWanted(it *item, made drafts) error {
	if data, ok := made[it.want.Hash]; ok {
		_, err := s.objects.PutBytes(data)
		return err
	}
	if it.source == "" || it.via != 0 {
		return nil
	}
	kept, err := s.storeFile(it.source)
	if err == nil && !kept.SameVersion(it.want) {
		err = changedMeanwhile(it.source)
	}
	it.want.Hash, it.source = kept.Hash, ""
	return err
}

func changedMeanwhile(path string) error {
	return fmt.Errorf("%s was changed meanwhile, and is left as it is", path)
}

// restoredTimes picks the modification times. Sources get the present, in their
// old order, so that make and git notice them. What git ignores, and its own
// files, get their old time, so that what was stale is stale again.
func (s *Store) restoredTimes(work []*item) []int64 {
	times := make([]int64, len(work))
	var fresh []int
	for i, it := range work {
		times[i] = it.want.Modified
		if !it.want.IsFile() {
			continue
		}
		if c := s.fileChange(journal.Edit{Path: it.path, After: it.want, Flags: it.flags}); it.want.Inode == 0 || !c.Git && !c.Ignored {
			fresh = append(fresh, i)
		}
	}
	slices.SortStableFunc(fresh, func(a, b int) int { return cmp.Compare(times[a], times[b]) })
	now := time.Now().UnixNano()
	for n, i := range fresh {
		if n > 0 && work[i].want.Modified != work[fresh[n-1]].want.Modified {
			now++
		}
		times[i] = now
	}
	return times
}

// recoverRollback finishes a rollback that had begun, and drops one that had not.
func (s *Store) recoverRollback(step *journal.Step) error {
	job := &restoration{Store: s, resumed: true}
	before := map[string]State{}
	for _, e := range step.Edits {
		before[e.Path] = e.Before
		job.linked = append(job.linked, e.Before)
	}
	job.linked = slices.DeleteFunc(job.linked, func(state State) bool { return !state.IsFile() || state.Hashed() })
	if len(step.Wants) == 0 {
		job.settle()
		if err := s.steps.Remove(step.ID); err != nil {
			return err
		}
		return s.loadCurrent()
	}
	for _, want := range step.Wants {
		job.tasks = append(job.tasks, &task{Record: want, before: before[want.Path]})
	}
	err := job.run()
	if unfinished := new(UnfinishedError); err != nil && !errors.As(err, &unfinished) {
		return fmt.Errorf("finish the interrupted rollback: %w", err)
	}
	if s.notice("finished the interrupted rollback (%s)", step.Label); err != nil {
		s.notice("%v", err)
	}
	return nil
}
