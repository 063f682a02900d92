package checkpoint_test

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"belay/checkpoint"
	"belay/internal/sandtest"
)

// noise is content that does not compress.
func noise(seed byte, size int) []byte {
	data := make([]byte, size)
	_, _ = rand.NewChaCha8([32]byte{seed}).Read(data)
	return data
}

func (r *rig) inode(path string) uint64 {
	r.Helper()
	var st syscall.Stat_t
	r.must(syscall.Lstat(path, &st))
	return st.Ino
}

func (r *rig) said(text string) bool { return strings.Contains(strings.Join(r.notices, "\n"), text) }

func TestContentIsDeduplicatedAndCompressed(t *testing.T) {
	r := newRig(t, "text", strings.Repeat("the same line\n", 300_000))
	for i := range 20 {
		r.userWrites(fmt.Sprint("copies/", i), string(noise(1, 200<<10)))
	}
	r.start()
	r.command("rm", func() { r.remove("copies"); r.remove("text") })
	if size := r.store.Size(); size > 400<<10 {
		t.Errorf("8 MiB with 200 KiB of information take %d bytes", size)
	}
}

func TestAFileTooLargeToKeepNeedsConsent(t *testing.T) {
	r := newRig(t, "huge", string(noise(1, 2000)), "small", "old")
	r.limit(checkpoint.Limits{MaxFile: 1000})
	start := r.start()
	err := r.tryWrite("huge", "gone")
	if large, ok := errors.AsType[*checkpoint.TooLargeError](err); !ok || large.Path != r.path("huge") || large.Size != 2000 {
		t.Fatalf("got %v", err)
	}
	r.holds("huge", string(noise(1, 2000)))

	r.must(r.run.Apply(checkpoint.Change{Op: checkpoint.Write, Path: r.path("huge"), Unkept: true}, func() error {
		return os.WriteFile(r.path("huge"), noise(2, 3000), 0)
	}))
	r.write("small", "new")
	want(t, "left", leftOver(r.back(start)), "skipped \"huge\": its 2.0 KiB were not kept\n")
	r.holds("small", "old")

	r.end()
	if r.snapshot("by hand"); !r.said("huge is not kept") {
		t.Errorf("the snapshot said %q", r.notices)
	}
}

func TestLargeFilesAreMovedAndNotCopied(t *testing.T) {
	r := newRig(t, "deleted", string(noise(1, 2000)), "data/renamed", string(noise(2, 2000)), "busy", string(noise(3, 2000)))
	r.limit(checkpoint.Limits{MaxFile: 1000})
	before, start, inode := r.picture(), r.start(), r.inode(r.path("data/renamed"))
	r.command("tidy", func() {
		r.remove("deleted")
		r.rename("data", "moved")
		r.chmod("moved/renamed", 0o600)
		r.write("made", string(noise(4, 2000)))
	})
	// One that some process can still write to is not safe in the store.
	writer, err := os.OpenFile(r.path("busy"), os.O_WRONLY, 0)
	r.must(err)
	err = r.try(checkpoint.Remove, "busy", "", func(path, _ string) error { return os.Remove(path) })
	if r.must(writer.Close()); !errors.Is(err, syscall.EFBIG) {
		t.Errorf("deleting an open file: %v", err)
	}
	after := r.picture()
	r.end()
	r.sound()
	if loose, _ := filepath.Glob(r.options.Dir + "/loose/*"); len(loose) > 0 {
		t.Errorf("%s were never packed", loose)
	}

	plan := r.back(start)
	r.looks(before)
	want(t, "the renamed file's inode", r.inode(r.path("data/renamed")), inode)
	r.back(plan.Undo)
	r.looks(after)
}

func TestAFullStoreDropsOutputThenMarksThenRefuses(t *testing.T) {
	const size = 300 << 10
	r := newRig(t, ".gitignore", "build\n*.db\n", "build/out", string(noise(0, size)), "local.db", string(noise(1, size)))
	for i := range byte(6) {
		r.userWrites(fmt.Sprint(i), string(noise(10+i, size)))
	}
	r.limit(checkpoint.Limits{MaxSize: 7 * size / 2})
	first := r.start()
	r.command("clean", func() { r.remove("build/out"); r.remove("local.db"); r.remove("0") })
	second := r.start()
	want(t, "notices while there is room", len(r.notices), 0)

	r.command("rm 1", func() { r.remove("1") })
	if !r.said("ignored build output") || r.said("oldest") {
		t.Fatalf("notices: %q", r.notices)
	}
	plan, err := r.store.Plan(checkpoint.Request{Mark: first})
	r.must(err)
	want(t, "left", leftOver(plan), "skipped \"build/out\": it was build output, which the full store dropped\n")
	want(t, "restored", len(plan.Actions), 3)

	r.command("rm 2 3", func() { r.remove("2"); r.remove("3") })
	if !r.said("dropped the oldest") || r.labels() != "start, rm 1, rm 2 3" {
		t.Fatalf("notices: %q; marks: %s", r.notices, r.labels())
	}

	// The run's own start is never dropped.
	r.command("rm 4", func() { err = r.try(checkpoint.Remove, "4", "", func(path, _ string) error { return os.Remove(path) }) })
	if wantError(t, err, "store is full", "hint: "); !errors.Is(err, syscall.ENOSPC) {
		t.Errorf("%v is no ENOSPC", err)
	}
	r.back(second)
	for i := byte(1); i < 6; i++ {
		r.holds(fmt.Sprint(i), string(noise(10+i, size)))
	}
	r.sound()
}

func TestRetention(t *testing.T) {
	r := newRig(t, "a", "0")
	m := model{}
	for run := range 3 {
		m[r.start()] = r.picture()
		for step := range 6 {
			before := r.picture()
			m[r.command(fmt.Sprint(run, ".", step), func() { r.write("a", string(noise(byte(run*6+step), 100<<10))) })] = before
		}
	}
	r.end()
	full := r.store.Size()

	// By number: single commands go first, merged into the mark before them.
	r.must(r.store.Pin(3, true))
	r.limit(checkpoint.Limits{MaxMarks: 8})
	r.start()
	r.end()
	want(t, "thinned", r.labels(), "start, 0.1, start, start, 2.3, 2.4, 2.5, start")
	if size := r.store.Size(); size > full/2 {
		t.Errorf("thinning left %d of %d bytes", size, full)
	}
	for _, id := range m.prune(r) {
		m.check(r, id)
	}

	// By age.
	r.limit(checkpoint.Limits{MaxAge: time.Nanosecond})
	done, err := r.store.Purge(checkpoint.Purge{DryRun: true})
	if r.must(err); len(done.Marks) < 7 || !strings.HasPrefix(r.labels(), "start, 0.1, start") {
		t.Errorf("a dry run listed %d, and left %s", len(done.Marks), r.labels())
	}
	r.start()
	r.end()
	want(t, "expired", r.labels(), "0.1, start")
	m.check(r, 3)

	r.must(r.store.Pin(3, false))
	last, err := r.store.Latest()
	r.must(err)
	done, err = r.store.Purge(checkpoint.Purge{Keep: new(0)})
	if r.must(err); r.labels() != "" || done.Size > 32<<10 {
		t.Errorf("left %q in %d bytes", r.labels(), done.Size)
	}
	want(t, "the next mark", r.start(), last+1)
}

func TestPurgeDeletesOnlyInsideTheStore(t *testing.T) {
	r := newRig(t, "a", "A", "../outside/0000001", "precious")
	r.start()
	r.command("edit", func() { r.write("a", "B") })
	r.end()
	r.shell("cd ../store; ln -s ../../outside/0000001 packs/0000001; ln -s ../../outside loose/" + strings.Repeat("0", 64) + "; ln -s ../../work steps/work")
	_, err := r.store.Purge(checkpoint.Purge{Keep: new(0)})
	r.must(err)
	r.holds("a", "B")
	r.holds("../outside/0000001", "precious")
}

// fill takes all but some of a file system's free space, and returns what gives it back.
func (r *rig) fill(dir string, spare int64) (free func()) {
	r.Helper()
	var fs syscall.Statfs_t
	r.must(syscall.Statfs(dir, &fs))
	r.must(os.WriteFile(dir+"/filler", make([]byte, max(0, int64(fs.Bavail)*fs.Bsize-spare)), 0o600))
	return func() { r.must(os.Remove(dir + "/filler")) }
}

// Each amount of spare room makes another write the one that fails.
func TestAFullDiskLosesNothing(t *testing.T) {
	for spare := int64(0); spare < 160<<10; spare += 4 << 10 {
		disk := sandtest.Tmpfs(t, 1<<20)
		r := rigAt(t, disk+"/work", disk+"/store")
		for i := range byte(8) {
			r.userWrites(fmt.Sprint("dir/", i), string(noise(i, 10_000)))
		}
		before, start := r.picture(), r.start()

		free, refused := r.fill(disk, spare), 0
		for i := range byte(8) {
			r.step = checkpoint.Step{ID: uint64(i/2 + 1)}
			name := fmt.Sprint("dir/", i)
			if err := r.tryWrite(name, string(noise(100+i, 12_000))); errors.As(err, new(*checkpoint.UnkeptError)) {
				wantError(t, err, "no space left", "hint: free some disk space")
				r.holds(name, string(noise(i, 10_000)))
				refused++
			}
		}
		if spare == 0 && refused != 8 {
			t.Errorf("a full disk refused %d of 8 changes", refused)
		}
		_, r.run = r.run.Close(), nil
		free()
		r.reopen()
		wrecked := r.picture()

		free = r.fill(disk, spare)
		plan, err := r.store.Rollback(checkpoint.Request{Mark: start})
		if err != nil && (plan == nil || plan.Undo == 0) {
			r.looks(wrecked)
		}
		free()
		r.reopen()
		want(t, "left", leftOver(r.back(start)), "")
		r.looks(before)
		r.sound()

		r.fill(disk, 0)
		done, err := r.store.Purge(checkpoint.Purge{Keep: new(0)})
		if r.must(err); refused < 8 && done.Freed < 10_000 {
			t.Errorf("a purge on a full disk freed %d bytes", done.Freed)
		}
		r.close()
	}
}

func TestAChangeIsRecordedWhenItTookTheLastDescriptor(t *testing.T) {
	r := newRig(t, "dir/old", "the user's")
	mark := r.start()
	var feed func()
	err := r.try(checkpoint.Rename, "dir/old", "dir/new", func(from, to string) error {
		feed = sandtest.Starve(t)
		return os.Rename(from, to)
	})
	feed()
	r.must(err)
	r.end()
	_, err = r.store.Rollback(checkpoint.Request{Mark: mark})
	r.must(err)
	if entries, _ := os.ReadDir(r.path("dir")); len(entries) != 1 || entries[0].Name() != "old" {
		t.Errorf("the folder holds %v", entries)
	}
}
