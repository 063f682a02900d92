package checkpoint_test

import (
	"context"
	"fmt"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"

	"belay/checkpoint"
)

// poem is nine lines, with those at the given numbers replaced.
func poem(changes map[int]string) string {
	lines := strings.Fields("one two three four five six seven eight nine")
	for n, text := range changes {
		lines[n-1] = text
	}
	return strings.Join(lines, "\n") + "\n"
}

type at = map[int]string

func TestTheUsersOwnEditsSurvive(t *testing.T) {
	r := newRig(t, "theirs", "old", "both", poem(nil), "between", poem(nil), "mode", "old")
	start := r.start()
	r.command("edit", func() {
		r.write("both", poem(at{1: "agent"}))
		r.write("mode", "agent")
		r.write("made/file", "agent")
		r.write("between", poem(at{1: "agent"}))
		r.must(r.run.Seal())
		r.userWrites("between", poem(at{1: "agent", 5: "user"}))
		r.write("between", poem(at{1: "agent", 5: "user", 9: "agent"}))
	})
	r.userWrites("theirs", "during")
	r.end()
	r.userWrites("both", poem(at{1: "agent", 9: "user"}))
	r.userWrites("made/notes", "after")
	r.must(os.Chmod(r.path("mode"), 0o600))
	mixed := r.picture()

	plan := r.back(start)
	if left := leftOver(plan); left != "" || !slices.ContainsFunc(plan.Actions, func(a checkpoint.Action) bool { return a.Verb() == "merge" }) {
		t.Errorf("%s%+v", left, plan.Actions)
	}
	r.holds("theirs", "during")
	r.holds("both", poem(at{9: "user"}))
	r.holds("between", poem(at{5: "user"}))
	r.holds("made/notes", "after")
	r.holds("mode", "old")
	r.lacks("made/file")
	if mode := r.shell("stat -c %a mode"); mode != "600\n" {
		t.Errorf("the user's mode became %s", mode)
	}
	r.back(plan.Undo)
	r.looks(mixed)
}

func TestAConflictKeepsTheUsersSideUntilTheyChoose(t *testing.T) {
	for name, c := range map[string]struct {
		play           func(r *rig)
		mine, restored string
	}{
		"same line":       {func(r *rig) { r.write("f", "agent\n"); r.must(r.run.Seal()); r.userWrites("f", "user\n") }, "user\n", "old\n"},
		"before the seal": {func(r *rig) { r.write("f", "agent\n"); r.userWrites("f", "user's\n") }, "user's\n", "old\n"},
		"binary":          {func(r *rig) { r.write("f", "\x00a"); r.must(r.run.Seal()); r.userWrites("f", "\x00b") }, "\x00b", "old\n"},
		"made anew":       {func(r *rig) { r.remove("f"); r.must(r.run.Seal()); r.userWrites("f", "user\n") }, "user\n", "old\n"},
		"deleted":         {func(r *rig) { r.write("f", "agent\n"); r.must(r.run.Seal()); r.shell("rm f") }, "", "old\n"},
		"deleted by agent": {func(r *rig) {
			r.write("f", "agent\n")
			r.must(r.run.Seal())
			r.userWrites("f", "user\n")
			r.remove("f")
		}, "user\n", "old\n"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			r := newRig(t, "f", "old\n", "other", "old")
			start := r.start()
			r.command("edit", func() { r.write("other", "agent"); c.play(r) })
			plan := r.back(start)
			if plan.Open() != 1 || plan.Conflicts[0].Path != "f" {
				t.Fatalf("conflicts: %s", leftOver(plan))
			}
			r.holds("other", "old")
			if c.mine == "" {
				r.lacks("f")
			} else {
				r.holds("f", c.mine)
			}
			mine := r.picture()
			plan = r.rollback(checkpoint.Request{Mark: start, Choices: map[string]checkpoint.Choice{"f": checkpoint.TakeRestored}})
			r.holds("f", c.restored)
			r.back(plan.Undo)
			r.looks(mine)
		})
	}
}

func TestAFileOfTheAgentsThatTheUserEditedStays(t *testing.T) {
	r := newRig(t, "was-file", "old")
	start := r.start()
	r.command("make", func() { r.write("new/file", "agent"); r.remove("was-file"); r.mkdir("was-file") })
	r.userWrites("new/file", "the user's work")
	r.userWrites("was-file/notes", "the user's too")
	mine := r.picture()
	if plan := r.back(start); plan.Open() != 2 {
		t.Errorf("conflicts: %s", leftOver(plan))
	}
	r.looks(mine)

	plan := r.rollback(checkpoint.Request{Mark: start, Otherwise: checkpoint.TakeRestored})
	r.lacks("new")
	r.holds("was-file", "old")
	r.back(plan.Undo)
	r.looks(mine)
}

func TestOneStepOneFileOneHunk(t *testing.T) {
	long := func(first, last string) string { return first + "\n" + poem(nil) + last + "\n" }
	r := newRig(t, "a", poem(nil), "dir/sub/b", "b", "dir/c", "c", "h", long("top", "bottom"))
	start := r.start()
	first := r.command("first", func() { r.write("a", poem(at{1: "first"})); r.write("made", "x") })
	r.command("second", func() { r.write("a", poem(at{1: "first", 9: "second"})); r.remove("dir") })
	third := r.command("third", func() { r.write("h", long("TOP", "BOTTOM")) })

	r.rollback(checkpoint.Request{Mark: first, Span: checkpoint.OneStep})
	r.holds("a", poem(at{9: "second"}))
	r.lacks("made")
	r.lacks("dir")

	r.rollback(checkpoint.Request{Mark: start, Paths: []string{"dir/sub/b"}})
	r.holds("dir/sub/b", "b")
	r.lacks("dir/c")

	changes, err := r.store.Changes(third, checkpoint.OneStep)
	r.must(err)
	diff, err := r.store.Compare(changes[0])
	if r.must(err); len(diff.Hunks) != 2 || diff.Added != 2 || diff.Removed != 2 {
		t.Fatalf("%+v", diff)
	}
	hunk := checkpoint.Request{Mark: third, Paths: []string{"h"}, Hunk: &diff.Hunks[1]}
	r.rollback(hunk)
	r.holds("h", long("TOP", "bottom"))
	_, err = r.store.Rollback(hunk)
	wantError(t, err, "have changed since")

	r.back(start)
	r.holds("h", long("top", "bottom"))
	r.holds("a", poem(nil))
	r.holds("dir/c", "c")
}

func TestTwoRunsShareATimeline(t *testing.T) {
	a := newRig(t, "shared", poem(nil))
	b := rigAt(t, a.dir, a.options.Dir)
	before, start := a.picture(), a.start()
	a.step = checkpoint.Step{ID: 1, Label: "a works"}
	a.write("shared", poem(at{1: "a"}))
	middle, second := a.picture(), b.start()
	b.step = checkpoint.Step{ID: 1, Label: "b works"}
	for _, text := range []string{"x", "yy", "zzz"} {
		b.write("shared", poem(at{1: "a", 5: text}))
		a.write("shared", poem(at{1: "a", 5: text, 9: text}))
		a.write("of-a", text)
	}
	b.write("of-b", "b")
	if got := a.labels(); !strings.HasPrefix(got, "start, a works, start, b works, a works") {
		t.Errorf("marks: %s", got)
	}
	touched, err := b.run.Touched()
	if b.must(err); len(touched) != 2 || touched[0].Path != "of-b" || touched[1].Path != "shared" {
		t.Errorf("b touched %+v", touched)
	}

	var held []string
	c := rigAt(t, a.dir, a.options.Dir)
	c.options.Hold = func(run string) (func() error, error) {
		held = append(held, run)
		return func() error { held = append(held, "released"); return nil }, nil
	}
	c.reopen()
	if left := leftOver(c.back(second)); left != "" || len(held) != 4 {
		t.Errorf("%s held %q", left, held)
	}
	c.looks(middle)
	a.write("shared", "after the rollback")
	c.back(start)
	c.looks(before)

	c.options.Hold = nil
	c.reopen()
	_, err = c.store.Rollback(checkpoint.Request{Mark: second})
	wantError(t, err, "is at work in this workspace")
}

func TestWritersReadersAndPurgesAtOnce(t *testing.T) {
	a := newModelRig(t, 2)
	b, outside := rigAt(t, a.dir, a.options.Dir), rigAt(t, a.dir, a.options.Dir)
	before, start := a.picture(), a.start()
	b.start()
	var writers, others sync.WaitGroup
	for i, r := range []*rig{a, a, b, b} {
		// Each has a folder of its own, as it looks at the tree outside the store's lock.
		own := *r
		own.mkdir(fmt.Sprint(i))
		own.dir = r.path(fmt.Sprint(i))
		writers.Go(func() {
			changes := own.churner(uint64(i))
			for step := range uint64(15) {
				own.step = checkpoint.Step{ID: step + 1}
				changes.Do(20)
			}
		})
	}
	ctx, stop := context.WithCancel(t.Context())
	others.Go(func() {
		for ctx.Err() == nil {
			_, err := outside.store.Purge(checkpoint.Purge{Keep: new(3)})
			_, listErr := a.store.Marks()
			// What is being changed may be gone by the time that it is read.
			_, _ = a.run.Touched()
			a.run.Created(a.path("0/a"))
			if err != nil || listErr != nil {
				t.Error(err, listErr)
			}
		}
	})
	writers.Wait()
	stop()
	others.Wait()
	want(t, "left", leftOver(outside.back(start)), "")
	a.looks(before)
	a.sound()
}
