package supervisor

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync/atomic"

	"golang.org/x/sys/unix"

	"belay/approval"
	"belay/checkpoint"
	"belay/policy"
	"belay/supervisor/control"
	"belay/supervisor/event"
	"belay/supervisor/model/dlp"
)

// The names, in events and grants, of the two ways in which the store stops a change.
const (
	tooLargeRule = "too-large-to-keep"
	unkeptRule   = "checkpoint-store"
)

// timeline is the run's place in the workspace's checkpoints.
type timeline struct {
	store    *checkpoint.Store
	recorder *checkpoint.Recorder
	// announced is the last step whose mark has had its event.
	announced atomic.Uint64
	revision  atomic.Uint64
}

// record makes the run's first mark. It comes before the file system, which so closes first.
func (r *Run) record() (err error) {
	t := &r.timeline
	t.store, err = control.OpenStore(r.place, func(text string) {
		cause, hint, _ := strings.Cut(text, "\nhint: ")
		r.Emit(event.Event{Kind: event.KindCheckpoint, Op: "store", Target: cause, Instead: hint})
	})
	if err != nil {
		return err
	}
	r.onClose(t.store.Close)
	if t.recorder, err = t.store.Record(r.info.ID, "run "+dlp.Mask(policy.Command{Argv: r.options.Argv}.String())); err != nil {
		return err
	}
	r.onClose(t.recorder.Close)
	r.info.FirstMark = t.recorder.First()
	return nil
}

func (r *Run) openControl() error {
	server, err := control.Listen(control.Dir(r.place), r.info.ID, control.Handlers{Hold: r.holdFamily, Desk: r.desk})
	if err == nil {
		r.onClose(server.Close)
	}
	return err
}

// Checkpoints is the workspace's store. A rollback through it pauses this run, and any other.
func (r *Run) Checkpoints() *checkpoint.Store { return r.timeline.store }

// Touched lists what this run has changed in the workspace.
func (r *Run) Touched() ([]checkpoint.FileChange, error) { return r.timeline.recorder.Touched() }

// Revision moves whenever what Touched returns may have changed.
func (r *Run) Revision() uint64 { return r.timeline.revision.Load() }

// beginStep is called while the exec that begins a step is held. Pages dirtied
// through mmap belong before the step's mark, and no FUSE request may wait for them.
func (r *Run) beginStep(by *process) { _ = r.catchUp(by) }

// catchUp has every change so far recorded. Later ones belong to next, if it is given.
func (r *Run) catchUp(next *process) error {
	if r.tier.NoFUSE {
		return r.scan(next)
	}
	return r.files.Sync()
}

// refresh takes note of paths that a rollback has changed.
func (r *Run) refresh(paths []string) error {
	if r.tier.NoFUSE {
		return r.timeline.recorder.Rescan(r.ctx)
	}
	r.files.Invalidate(paths)
	return nil
}

func (r *Run) created(path string) bool { return r.timeline.recorder.Created(path) }

// apply has a change recorded, and then made.
func (r *Run) apply(ctx context.Context, pid int, change checkpoint.Change, do func() error) error {
	if change.Op == checkpoint.Remove {
		if err := r.weighDeletion(ctx, pid, change.Path); err != nil {
			return err
		}
	}
	t := &r.root().timeline
	r.family.changed.Store(true)
	// The agent's own state in home is not recorded, and must not begin a step.
	if _, covered := t.store.Name(change.Path); covered {
		defer t.revision.Add(1)
		change.Step = r.stepOf(pid, change)
	}
	label := change.Step.Label
	if r.family.name != "" && label != "" {
		change.Step.Label = "[" + r.family.name + "] " + label
	}
	err := t.recorder.Apply(change, do)
	if large, ok := errors.AsType[*checkpoint.TooLargeError](err); ok {
		if !r.mayLose(ctx, pid, change, large) {
			return unix.EACCES
		}
		change.Unkept = true
		err = t.recorder.Apply(change, do)
	}
	if unkept, ok := errors.AsType[*checkpoint.UnkeptError](err); ok {
		cause, hint, _ := strings.Cut(unkept.Err.Error(), "\nhint: ")
		r.settle(ctx, fileRequest(pid, change.Op, change.Path), policy.Verdict{
			Decision: policy.Deny, Fixed: true, Rule: unkeptRule, Reason: "the change could not have been taken back", Detail: cause, Instead: hint,
		})
	} else if last := t.announced.Load(); change.Step.ID > last && t.announced.CompareAndSwap(last, change.Step.ID) {
		r.Emit(event.Event{Kind: event.KindCheckpoint, Op: "mark", Target: event.Shorten(label, maxTarget), Decision: policy.Allow, Quiet: true})
	}
	return err
}

func fileRequest(pid int, op checkpoint.Op, path string) policy.Request {
	request := policy.Request{Kind: policy.KindFile, Op: policy.OpWrite, PID: pid, Path: path}
	if op == checkpoint.Remove {
		request.Op = policy.OpDelete
	}
	return request
}

// mayLose asks before a change that no rollback could take back.
func (r *Run) mayLose(ctx context.Context, pid int, change checkpoint.Change, large *checkpoint.TooLargeError) bool {
	verdict, _ := r.settle(ctx, fileRequest(pid, change.Op, large.Path), policy.Verdict{
		Decision: policy.Ask, Rule: tooLargeRule,
		Reason:  "no rollback could bring this file back",
		Detail:  fmt.Sprintf("it is %s, and checkpoints keep files up to %s", checkpoint.Bytes(large.Size), checkpoint.Bytes(large.Limit)),
		Instead: "write to a new file, or raise checkpoints.max_file in config.yaml",
	})
	return verdict.Permits()
}

// holdStill readies the run for a rollback or a mark by hand: no process runs,
// and the backing files hold every write.
func (r *Run) holdStill() (release func() error, err error) {
	resume, restart := r.hold(nil), r.stopClock(nil)
	// A held create or unlink keeps its folder locked in the kernel.
	r.approvals.Withdraw(func(q approval.Question) bool {
		return q.Request.Kind == policy.KindFile || q.Verdict.Rule == massDeletionRule
	})
	var since uint64
	if err = r.catchUp(nil); err == nil {
		since, err = r.timeline.store.Latest()
	}
	if err != nil {
		restart()
		resume()
		return nil, err
	}
	return func() error {
		defer resume()
		defer restart()
		restored, err := r.timeline.store.RestoredSince(since)
		if len(restored) > 0 {
			err = errors.Join(err, r.refresh(restored))
			r.timeline.revision.Add(1)
		}
		if len(restored) > 0 && r.family.parent == nil {
			r.notice(event.KindCheckpoint, "rollback", "a rollback changed "+checkpoint.Count(len(restored), "path"))
		}
		return err
	}, nil
}
