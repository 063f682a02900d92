package supervisor

import (
	"context"

	"belay/checkpoint"
)

func (r *Run) openStore() error { return nil }

func (r *Run) record() error { return nil }

// beginStep is called while the exec that begins a step is held.
func (r *Run) beginStep() {}

func (r *Run) created(string) bool { return false }

func (r *Run) apply(ctx context.Context, pid int, change checkpoint.Change, do func() error) error {
	if change.Op == checkpoint.Remove {
		if err := r.weighDeletion(ctx, pid, change.Path); err != nil {
			return err
		}
	}
	change.Step = r.stepOf(pid, change.Path)
	return do()
}
