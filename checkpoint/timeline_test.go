package checkpoint_test

import (
	"bytes"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"belay/checkpoint"
	"belay/checkpoint/objects"
	"belay/internal/sandtest"
)

func summary(changes []checkpoint.FileChange) string {
	var lines []string
	for _, c := range changes {
		line := c.Status() + " " + c.Path
		if c.Git {
			line += " (git)"
		}
		if c.Ignored {
			line += " (ignored)"
		}
		lines = append(lines, line)
	}
	return strings.Join(lines, ", ")
}

func (r *rig) changes(id uint64, span checkpoint.Span) string {
	r.Helper()
	changes, err := r.store.Changes(id, span)
	r.must(err)
	return summary(changes)
}

func want[T comparable](t testing.TB, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("%s: got %v, want %v", what, got, want)
	}
}

func TestMarksFollowSteps(t *testing.T) {
	r := newRig(t, "a", "A", ".gitignore", "*.log\n", ".git/description", "d")
	start := r.start()
	r.command("reads only", func() {})
	r.command("takes a lock", func() { r.write("lock", "x"); r.remove("lock") })
	r.command("writes the same", func() { r.write("a", "A") })
	build := r.command("build", func() { r.write("a", "longer"); r.write("out.log", "x"); r.write(".git/description", "e") })
	r.command("rm a", func() { r.remove("a") })
	r.step = checkpoint.Step{ID: r.step.ID - 1, Label: "build"}
	r.write("late", "joins the current mark")
	want(t, "marks", r.labels(), "start, build, rm a")

	mark, err := r.store.Mark(build)
	r.must(err)
	want(t, "size", mark.Size, checkpoint.Size{Added: 1, Changed: 2, Bytes: 8})
	want(t, "one step", r.changes(build, checkpoint.OneStep), "changed .git/description (git), changed a, added out.log (ignored)")
	want(t, "to now", r.changes(start, checkpoint.ToNow), "changed .git/description (git), removed a, added late, added out.log (ignored)")
	history, err := r.store.History("a")
	if r.must(err); len(history) != 2 || history[0].Mark.Label != "build" || history[1].Status() != "removed" {
		t.Errorf("history: %+v", history)
	}
	found, err := r.store.Search("OUT.")
	if r.must(err); len(found) != 1 || found[0].Mark.ID != build {
		t.Errorf("search: %+v", found)
	}
}

func TestWhatTheRunLeftIsKeptWithoutAnotherStep(t *testing.T) {
	r := newRig(t, "a", poem(nil))
	start := r.start()
	r.write("a", poem(at{1: "agent"}))
	kept := objects.Open(r.options.Dir)
	for deadline := time.Now().Add(time.Minute); !kept.Has(objects.Sum([]byte(poem(at{1: "agent"})))); time.Sleep(time.Millisecond) {
		if kept.Close(); time.Now().After(deadline) {
			t.Fatal("it was never sealed")
		}
	}
	r.userWrites("a", poem(at{1: "agent", 9: "user"}))
	r.back(start)
	r.holds("a", poem(at{9: "user"}))
}

func TestCreatedIsOnlyWhatTheRunMade(t *testing.T) {
	r := newRig(t, "saved", "old", "src/moved", "old", "linked", "old")
	r.start()
	r.command("work", func() {
		r.write("new/file", "x")
		r.write("shared", "x")
		r.write("tmp", "x")
		r.rename("tmp", "saved")
		r.rename("src", "new/src")
		r.link("linked", "alias")
	})
	r.command("more", func() { r.rename("new", "newer"); r.write("newer/file", "again") })
	r.userWrites("shared", "the user's now")
	for name, made := range map[string]bool{
		"newer": true, "newer/file": true,
		"saved": false, "newer/src/moved": false, "alias": false, "shared": false, "new/file": false, "linked": false,
	} {
		want(t, name, r.run.Created(r.path(name)), made)
	}
}

func TestTheTrashHoldsWhatWasDeleted(t *testing.T) {
	r := newRig(t, "dir/a", "first", "dir/b", "b", "moved", "m", "back", "x")
	r.start()
	r.command("edit", func() { r.write("dir/a", "second"); r.rename("moved", "elsewhere") })
	r.command("rm", func() { r.remove("dir"); r.remove("back") })
	r.userWrites("back", "made anew")
	trash, err := r.store.Trash()
	if r.must(err); len(trash) != 2 || trash[0].Path != "dir/a" || trash[1].Mark.Label != "rm" {
		t.Fatalf("%+v", trash)
	}
	r.rollback(checkpoint.Request{Trash: true, Paths: []string{"dir"}})
	r.holds("dir/a", "second")
	_, err = r.store.Rollback(checkpoint.Request{Trash: true, Paths: []string{"back"}})
	wantError(t, err, "not in the trash")
}

func TestGitAppliesThePatch(t *testing.T) {
	sandtest.NeedProgram(t, "git")
	r := newRig(t, "text", poem(nil), "no newline", "a\nb", "crlf", "a\r\nb\r\n", "bin", "\x00\x01", "gone", "x\n", "empty", "",
		"run", "#!/bin/sh\n", "d/f", "x\n", "to-link", "x\n", "\xff\t\"é", "x\n", "gone-bin", "\x00")
	r.shell("ln -s text pointer; cp -a . ../copy")
	start := r.start()
	r.command("all sorts", func() {
		r.write("text", poem(at{1: "first", 9: "last"}))
		r.write("no newline", "a\nb\nc")
		r.write("crlf", "a\r\nc\r\n")
		r.write("bin", string(noise(1, 1000))+"\x00")
		r.write("\xff\t\"é", "y\n")
		r.write("new/empty", "")
		r.chmod("run", 0o755)
		for _, name := range []string{"gone", "empty", "pointer", "d", "to-link", "gone-bin"} {
			r.remove(name)
		}
		r.write("d", "a file now\n")
		r.symlink("pointer", "run")
		r.symlink("to-link", "text")
	})
	changes, err := r.store.Changes(start, checkpoint.ToNow)
	r.must(err)
	var patch bytes.Buffer
	omitted, err := r.store.WritePatch(&patch, changes)
	r.must(err)
	want(t, "omitted", len(omitted), 0)
	r.userWrites("../patch", patch.String())
	r.shell("cd ../copy; git apply ../patch; diff -r --no-dereference . ../work; test -x run")
}

func (r *rig) snapshot(label string) (id uint64, read int) {
	r.Helper()
	mark, err := r.store.Create(r.Context(), label, func(p checkpoint.Progress) { read = p.Files })
	r.must(err)
	return mark.ID, read
}

// settle waits until the files' times are old enough to vouch for their content.
func (r *rig) settle() {
	r.Helper()
	for range 1000 {
		if _, read := r.snapshot("settling"); read == 0 {
			return
		}
	}
	r.Fatal("the stat cache is never used")
}

func TestSnapshots(t *testing.T) {
	r := newRig(t, "a", "A", "dir/b", "B", ".gitignore", "build\n", "build/out", "O")
	r.shell("ln a twin; ln -s a pointer; mkdir empty")
	before := r.picture()
	first, read := r.snapshot("first")
	want(t, "files read at first", read, 5)
	r.settle()

	r.shell("echo changed > dir/b; rm -r twin build empty; echo new > new")
	after := r.picture()
	second, read := r.snapshot("second")
	want(t, "files read again", read, 3) // a has lost a link, and so has a new ctime
	want(t, "to now", r.changes(first, checkpoint.ToNow), "removed build (ignored), removed build/out (ignored), changed dir/b, removed empty, added new, removed twin")
	r.back(first)
	r.looks(before)
	r.back(second)
	r.looks(after)

	// Once a run has been at work, what was changed outside is the user's own.
	r.start()
	r.command("edit", func() { r.write("a", "agent") })
	r.end()
	r.userWrites("new", "user")
	want(t, "left", leftOver(r.back(second)), "skipped \"new\": only you changed it; --exact takes that back too\n")
	r.holds("a", "A")
	r.holds("new", "user")
	r.rollback(checkpoint.Request{Mark: second, Exact: true})
	r.looks(after)
}

func TestTheScannerRecordsARunWithNoFileSystem(t *testing.T) {
	r := newRig(t, "a", "A", "dir/b", "B")
	before, start := r.picture(), r.start()
	r.must(r.run.Scan(t.Context(), checkpoint.Step{}))
	_, err := r.store.Purge(checkpoint.Purge{Keep: new(0)})
	r.must(err)
	r.must(r.run.Scan(t.Context(), checkpoint.Step{ID: 1, Label: "idle"}))
	r.shell("echo changed > a; rm -r dir; echo new > new")
	r.must(r.run.Scan(t.Context(), checkpoint.Step{ID: 2, Label: "wreck"}))
	r.back(start)
	r.looks(before)
	r.must(r.run.Rescan(t.Context()))
	r.must(r.run.Scan(t.Context(), checkpoint.Step{ID: 3, Label: "idle"}))
	want(t, "marks", r.labels(), "start, wreck, roll back to 1")
}

func TestAStoreInsideTheWorkspaceIsNotPartOfIt(t *testing.T) {
	dir := t.TempDir()
	r := rigAt(t, dir, dir+"/state/store")
	r.userWrites("a", "A")
	id, _ := r.snapshot("first")
	r.userWrites("a", "changed")
	r.snapshot("second")
	want(t, "changes", r.changes(id, checkpoint.ToNow), "changed a")
}

// damage flips one bit in each file of the store's folder that holds the text.
func (r *rig) damage(folder string, text []byte) {
	r.Helper()
	paths, _ := filepath.Glob(filepath.Join(r.options.Dir, folder, "*"))
	for _, path := range paths {
		data, err := os.ReadFile(path)
		if i := bytes.Index(data, text); err == nil && i >= 0 {
			data[i] ^= 1
			r.must(os.WriteFile(path, data, 0o600))
			return
		}
	}
	r.Fatalf("nothing in %s holds %q", folder, text)
}

func TestDamageChangesNothingAndIsNamed(t *testing.T) {
	precious := noise(1, 3000)
	r := newRig(t, "a", "fine", "z", string(precious))
	start := r.start()
	r.command("wreck", func() { r.write("a", "changed"); r.remove("z"); r.write("new", "x") })
	r.reopen()
	r.damage("packs", precious[1000:1016])
	wrecked := r.picture()

	_, err := r.store.Rollback(checkpoint.Request{Mark: start})
	wantError(t, err, "cannot restore z", objects.Sum(precious).String(), "nothing was changed")
	r.looks(wrecked)
	found, err := r.store.Verify(t.Context())
	if r.must(err); len(found.Damage) != 1 || found.Damage[0].Path != "z" {
		t.Errorf("verify found %+v", found.Damage)
	}
	r.rollback(checkpoint.Request{Mark: start, Paths: []string{"a"}})
	r.holds("a", "fine")

	// The same content, kept again, does not rest on the damaged copy, and mends it.
	r.userWrites("copy", string(precious))
	r.start()
	r.command("rm", func() { r.remove("copy") })
	r.back(start)
	r.holds("z", string(precious))
}

func TestADamagedRecordStopsARollbackAcrossIt(t *testing.T) {
	r := newRig(t, "some-file", "old", "other", "old")
	start := r.start()
	damaged := r.command("first", func() { r.write("some-file", "new") })
	later := r.command("second", func() { r.write("other", "new") })
	r.reopen()
	r.damage("steps", []byte("some-file"))
	_, err := r.store.Rollback(checkpoint.Request{Mark: start})
	wantError(t, err, fmt.Sprintf("checkpoint %d is damaged", damaged))
	r.holds("other", "new")
	r.back(later)
	r.holds("other", "old")
}

func TestTheCachesCanBeLost(t *testing.T) {
	r := newRig(t, "a", "A")
	start := r.start()
	r.command("edit", func() { r.write("a", "B") })
	r.close()
	r.must(os.Remove(r.options.Dir + "/index"))
	r.must(os.Remove(r.options.Dir + "/head"))
	r.reopen()
	want(t, "the undo mark", r.back(start).Undo, start+2)
	r.holds("a", "A")
}

func TestTheStoreIsPrivate(t *testing.T) {
	r := newRig(t, ".env", "SECRET=1", "large", string(noise(1, 9<<20)))
	start := r.start()
	r.command("rm", func() { r.remove(".env"); r.remove("large") })
	r.must(r.store.Pin(start, true))
	r.end()
	r.must(filepath.Walk(r.options.Dir, func(path string, info fs.FileInfo, err error) error {
		if err == nil && info.Mode().Perm()&0o077 != 0 {
			t.Errorf("%s is %v", path, info.Mode())
		}
		return err
	}))
}

func TestANewerFormatIsRefused(t *testing.T) {
	r := newRig(t, "../store/format", "belay checkpoints 2\nsomething new\n")
	_, err := checkpoint.Open(r.options)
	wantError(t, err, "format 2", "upgrade belay")
}
