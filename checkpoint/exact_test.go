package checkpoint_test

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"belay/checkpoint"
	"belay/internal/churn"
)

// Each case must roll back to the start exactly, and forward again by undoing that.
func TestRollbackIsExact(t *testing.T) {
	for name, changes := range map[string]func(r *rig){
		"edit":         func(r *rig) { r.write("a", "changed"); r.write("a", "twice") },
		"same size":    func(r *rig) { r.write("a", "B") },
		"create":       func(r *rig) { r.write("new/deep/file", "x"); r.mkdir("empty") },
		"delete":       func(r *rig) { r.remove("dir"); r.remove("a"); r.remove("hollow") },
		"modes":        func(r *rig) { r.chmod("a", 0o755|os.ModeSetgid); r.chmod("dir", 0o700) },
		"symlinks":     func(r *rig) { r.remove("pointer"); r.symlink("pointer", "elsewhere"); r.symlink("loop", "loop") },
		"renamed tree": func(r *rig) { r.rename("dir", "moved"); r.write("moved/sub/c", "edited") },
		"rename over":  func(r *rig) { r.rename("dir/b", "a"); r.rename("dir", "hollow") },
		"exchange": func(r *rig) {
			r.must(r.try(checkpoint.Rename, "dir", "a", func(a, b string) error {
				return unix.Renameat2(unix.AT_FDCWD, a, unix.AT_FDCWD, b, unix.RENAME_EXCHANGE)
			}))
		},
		"file to folder":    func(r *rig) { r.remove("a"); r.write("a/inner", "x") },
		"folder to file":    func(r *rig) { r.remove("dir"); r.write("dir", "x") },
		"folder to symlink": func(r *rig) { r.remove("dir"); r.symlink("dir", "hollow") },
		"raw names":         func(r *rig) { r.remove("\xff\n\"odd"); r.write("\x01\xfe \\", "x") },
		"write a link":      func(r *rig) { r.write("twin1", "both change") },
		"unlink a link":     func(r *rig) { r.remove("twin1") },
		"unlink both links": func(r *rig) { r.remove("twin1"); r.remove("dir/twin2") },
		"part two links":    func(r *rig) { r.write("tmp", "twin"); r.rename("tmp", "twin1") },
		"join two files":    func(r *rig) { r.remove("same"); r.link("a", "same") },
		"write by new link": func(r *rig) { r.link("a", "alias"); r.write("alias", "through"); r.remove("alias") },
		"fifo":              func(r *rig) { r.remove("fifo") },
		"read-only folder":  func(r *rig) { r.write("ro/file", "x"); r.chmod("ro", 0o555); r.chmod("dir/sub", 0o500) },
		"empty file":        func(r *rig) { r.write("a", ""); r.write("nothing", "") },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			r := newRig(t, "a", "A", "same", "A", "dir/b", "B", "dir/sub/c", "C", "twin1", "twin", "\xff\n\"odd", "raw")
			r.shell("mkdir hollow; ln -s a pointer; ln twin1 dir/twin2; mkfifo -m 640 fifo")
			before, start := r.picture(), r.start()
			r.command(name, func() { changes(r) })
			after := r.picture()
			r.reopen()

			plan := r.back(start)
			r.looks(before)
			if len(plan.Conflicts)+len(plan.Skipped) > 0 {
				t.Errorf("conflicts %+v, skipped %+v", plan.Conflicts, plan.Skipped)
			}
			if again := r.back(start); len(again.Actions) > 0 || again.Undo != 0 {
				t.Errorf("a second rollback did %+v", again.Actions)
			}
			r.back(plan.Undo)
			r.looks(after)
			r.sound()
		})
	}
}

func TestWhatItsOwnerCannotReadIsKeptToo(t *testing.T) {
	r := newRig(t, "shut/inner", "inner", "blind", "blind")
	r.shell("chmod 0 blind")
	start := r.start()
	r.command("lock", func() { r.remove("blind"); r.write("shut/inner", "changed"); r.chmod("shut", 0) })
	r.back(start)
	if modes := r.shell("stat -c %a shut blind; chmod 600 blind"); modes != "755\n0\n" {
		t.Errorf("modes are %q", modes)
	}
	r.holds("blind", "blind")
	r.holds("shut/inner", "inner")
}

func TestSparseFilesStaySparse(t *testing.T) {
	r := newRig(t)
	r.shell("echo head > holes; truncate -s 6M holes; echo tail >> holes; truncate -s 7M holes")
	before, start := r.picture(), r.start()
	r.command("clobber", func() { r.write("holes", "gone") })
	r.back(start)
	r.looks(before)
	var st unix.Stat_t
	if r.must(unix.Stat(r.path("holes"), &st)); st.Blocks*512 > 64<<10 {
		t.Errorf("7 MiB with two lines in it take %d bytes", st.Blocks*512)
	}
}

func TestALinkThatLeadsOutsideIsBrokenBeforeAWrite(t *testing.T) {
	r := newRig(t, "../shared/index.js", "original")
	r.shell("ln ../shared/index.js one; ln one two")
	start := r.start()
	r.command("patch", func() { r.write("one", "patched") })
	r.holds("../shared/index.js", "original")
	r.holds("two", "patched")
	r.back(start)
	r.holds("one", "original")
	r.holds("two", "original")
}

func TestAWriteThatHidesItsTimeIsStillSeen(t *testing.T) {
	r := newRig(t, ".gitignore", "build\n", "build/out", "aaaa")
	then := time.Unix(1e9, 0)
	r.must(os.Chtimes(r.path("build/out"), then, then))
	start := r.start()
	r.command("cp -p", func() {
		r.write("build/out", "bbbb")
		r.must(r.try(checkpoint.Attr, "build/out", "", func(path, _ string) error { return os.Chtimes(path, then, then) }))
	})
	r.back(start)
	r.holds("build/out", "aaaa")
}

func TestMakeNoticesARollback(t *testing.T) {
	r := newRig(t, ".gitignore", "out\n", "source", "old", "out", "stale")
	past := time.Now().Add(-time.Hour)
	r.must(errors.Join(os.Chtimes(r.path("out"), past, past), os.Chtimes(r.path("source"), past, past.Add(time.Minute))))
	start := r.start()
	r.command("edit and build", func() { r.write("source", "new"); r.write("out", "fresh") })
	r.userWrites("../built-elsewhere", "from the new source")
	r.back(start)
	r.shell("test source -nt out; test source -nt ../built-elsewhere; test out -ot .gitignore")
}

func TestChangesAcrossTheEdgeAreRefused(t *testing.T) {
	r := newRig(t, "a", "A", "../outside", "O")
	r.start()
	for _, err := range []error{
		r.try(checkpoint.Rename, "a", "../gone", syscall.Rename),
		r.try(checkpoint.Rename, "../outside", "a", syscall.Rename),
		r.try(checkpoint.Link, "a", "../alias", os.Link),
	} {
		if !errors.Is(err, syscall.EXDEV) {
			t.Errorf("got %v, want EXDEV", err)
		}
	}
	r.holds("a", "A")
	r.must(r.tryWrite("../outside", "not recorded"))
	if got := r.labels(); got != "start" {
		t.Errorf("marks: %s", got)
	}
}

func TestRollbackNeverFollowsASymlink(t *testing.T) {
	r := newRig(t, "dir/kept", "kept", "dir/gone", "gone", "../outside/kept", "precious", "../outside/made", "precious")
	start := r.start()
	r.command("change", func() { r.write("dir/kept", "edited"); r.remove("dir/gone"); r.write("dir/made", "precious") })
	r.end()
	r.shell("mv dir elsewhere; ln -s ../outside dir")
	outside, err := churn.Take(r.path("../outside"))
	r.must(err)

	plan := r.rollback(checkpoint.Request{Mark: start, Otherwise: checkpoint.TakeRestored})
	now, err := churn.Take(r.path("../outside"))
	if r.must(err); now.Differences(outside) != "" {
		t.Fatalf("outside: %s", now.Differences(outside))
	}
	if len(plan.Skipped) != 2 || !plan.Skipped[0].Lost || !strings.Contains(plan.Skipped[0].Reason, "no longer a folder") {
		t.Errorf("skipped %+v", plan.Skipped)
	}
}

func TestACommonGitFolderIsRecordedAndRemembered(t *testing.T) {
	r := newRig(t, "../main/.git/HEAD", "ref: a\n", "../main/file", "not covered")
	r.options.Common = filepath.Clean(r.path("../main/.git"))
	r.reopen()
	start := r.start()
	r.command("commit", func() { r.write("../main/.git/HEAD", "ref: b\n"); r.write("../main/file", "changed") })
	r.options.Common = ""
	r.reopen()
	r.back(start)
	r.holds("../main/.git/HEAD", "ref: a\n")
	r.holds("../main/file", "changed")
}
