package workfs

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"belay/checkpoint"
	"belay/policy"
)

// acts are all the ways to use the file "a" and the folder "d", with the one
// request and the changes that each comes to.
var acts = []struct {
	request, changes string
	do               func(*fixture) error
}{
	{"read a", "", func(f *fixture) error { return tryOpen(f.in("a"), unix.O_RDONLY) }},
	{"list d", "", func(f *fixture) error { _, err := os.ReadDir(f.in("d")); return err }},
	{"write a", "write a;write a", func(f *fixture) error { return f.write("a", "new") }},
	{"write a", "write a", func(f *fixture) error { return unix.Truncate(f.in("a"), 1) }},
	{"create b", "create b;write b", func(f *fixture) error { return f.write("b", "new") }},
	{"create b", "create b", func(f *fixture) error { return unix.Mkdir(f.in("b"), 0o755) }},
	{"create b", "create b", func(f *fixture) error { return unix.Symlink("a", f.in("b")) }},
	{"create b", "create b", func(f *fixture) error { return unix.Mkfifo(f.in("b"), 0o644) }},
	{"delete a", "remove a", func(f *fixture) error { return unix.Unlink(f.in("a")) }},
	{"delete d", "remove d", func(f *fixture) error { return unix.Rmdir(f.in("d")) }},
	{"rename a d/b", "rename a d/b", func(f *fixture) error { return unix.Rename(f.in("a"), f.in("d/b")) }},
	{"rename d e", "rename d e", func(f *fixture) error { return unix.Rename(f.in("d"), f.in("e")) }},
	{"link a b", "link a b", func(f *fixture) error { return unix.Link(f.in("a"), f.in("b")) }},
	{"chmod a", "attr a", func(f *fixture) error { return unix.Chmod(f.in("a"), 0o600) }},
	{"chmod a", "attr a", func(f *fixture) error { return os.Chtimes(f.in("a"), time.Unix(5, 0), time.Unix(6, 0)) }},
}

// state describes the backing folder closely enough to show any act.
func (f *fixture) state() string {
	var all strings.Builder
	f.ok(filepath.WalkDir(f.backing, func(path string, _ os.DirEntry, err error) error {
		st := f.stat(path)
		fmt.Fprintln(&all, path, st.Mode, st.Size, st.Mtim, st.Nlink)
		return err
	}))
	return all.String()
}

func TestEachActIsJudgedOnceAndRecordedFirst(t *testing.T) {
	for _, act := range acts {
		t.Run(act.request, func(t *testing.T) {
			f := newFixture(t)
			f.put("a", "content")
			f.ok(os.Mkdir(f.out("d"), 0o755))
			f.eventually("the caches are warm", func() bool { return text(f.in("a"))+names(f.in("d")) == "content" })
			f.take(&f.requests)
			before := f.state()

			f.permit(func(context.Context, policy.Request) bool { return false })
			f.fails("denied", act.do(f), unix.EACCES)
			f.logged(&f.requests, act.request)
			f.logged(&f.changes)

			f.permit(nil)
			f.recordWith(func(checkpoint.Change, func() error) error { return fmt.Errorf("store: %w", unix.ENOSPC) })
			if act.changes != "" {
				f.fails("not recorded", act.do(f), unix.ENOSPC)
			}
			if after := f.state(); after != before {
				t.Errorf("refused acts changed\n%s\nto\n%s", before, after)
			}

			f.recordWith(nil)
			f.take(&f.requests)
			f.take(&f.changes)
			f.ok(act.do(f))
			f.logged(&f.requests, act.request)
			if got := strings.Join(f.take(&f.changes), ";"); got != act.changes || got != "" && f.state() == before {
				t.Errorf("recorded %q, want %q and an effect", got, act.changes)
			}
		})
	}
}

func TestWhatIsNotJudged(t *testing.T) {
	f := newFixture(t)
	f.put(".env", "secret")
	f.ok(os.Symlink(".env", f.out("link")))
	f.deny(".env")
	st := f.stat(f.in(".env"))
	f.holds(f.in("missing"), absent)
	f.ok(unix.Chmod(f.in(".env"), st.Mode))
	f.ok(unix.Chown(f.in(".env"), os.Getuid(), os.Getgid()))
	f.ok(unix.UtimesNano(f.in(".env"), []unix.Timespec{st.Atim, st.Mtim}))
	if target, err := os.Readlink(f.in("link")); target != ".env" || st.Size != 6 {
		t.Errorf("the link is %q, %v, and the size %d", target, err, st.Size)
	}
	f.logged(&f.requests)
	f.logged(&f.changes)
	if got := names(f.in("")); got != ".env link" {
		t.Errorf("the folder lists %q", got)
	}
}

func TestNoRouteLeadsRoundAVerdict(t *testing.T) {
	f := newFixture(t)
	f.put("secret", "#!/bin/sh\necho ran\n")
	f.ok(os.Chmod(f.out("secret"), 0o755))
	f.ok(os.Symlink("secret", f.out("symlink")))
	f.run("./secret")
	f.deny("secret", policy.OpRead)
	if got := f.run("./secret 2>&1; true"); !strings.Contains(got, "Permission denied") {
		t.Errorf("exec gave %q", got)
	}
	handle, writer := f.keep("secret", unix.O_PATH), f.keep("secret", unix.O_WRONLY)
	routes := map[string]func() error{
		"cached pages": func() error { return tryOpen(f.in("secret"), unix.O_RDONLY) },
		"O_RDWR":       func() error { return tryOpen(f.in("secret"), unix.O_RDWR) },
		"a symlink":    func() error { return tryOpen(f.in("symlink"), unix.O_RDONLY) },
		"O_PATH":       func() error { return tryOpen(procPath(handle), unix.O_RDONLY) },
		"a writer":     func() error { return tryOpen(procPath(writer), unix.O_RDONLY) },
	}
	for name, route := range routes {
		f.permit(nil)
		f.ok(route())
		f.deny("secret", policy.OpRead)
		f.fails(name, route(), unix.EACCES)
	}

	f.deny("secret", policy.OpWrite)
	f.fails("O_TRUNC on a reader", tryOpen(f.in("secret"), unix.O_RDONLY|unix.O_TRUNC), unix.EACCES)
	f.fails("truncate by O_PATH", unix.Truncate(procPath(handle), 0), unix.EACCES)
	reader := f.open("secret", unix.O_RDONLY)
	f.fails("fallocate on a reader", unix.Fallocate(reader, 0, 0, 99), unix.EBADF)
	f.ok(unix.Close(reader))
	f.eventually("only the writer is open", func() bool { return len(f.fs.s.allHandles()) == 1 })
	f.holds(f.out("secret"), "#!/bin/sh\necho ran\n")

	// The old name now holds something harmless, which a policy may allow.
	f.permit(nil)
	f.ok(unix.Unlink(f.in("secret")))
	f.put("secret", "harmless")
	f.fails("an unlinked writer", tryOpen(procPath(writer), unix.O_RDONLY), unix.ENOENT)
	f.fails("a new link to it", unix.Linkat(cwd, procPath(writer), cwd, f.in("again"), unix.AT_SYMLINK_FOLLOW), unix.ENOENT)
}

func TestAFileCreatedInsideIsClosedOnceTheUserFillsIt(t *testing.T) {
	f := newFixture(t)
	f.deny(".env", policy.OpRead)
	closed, open := f.keep(".env", unix.O_CREAT|unix.O_RDWR), f.keep("notes", unix.O_CREAT|unix.O_RDWR)
	f.put(".env", "secret")
	f.put("notes", "plain")
	f.quiet()
	if got := pread(closed) + pread(open); got != denied+"plain" {
		t.Errorf("read %q", got)
	}
}

func TestAKnownOtherNameIsJudgedToo(t *testing.T) {
	f := newFixture(t)
	f.put("hook", "old")
	f.ok(os.Link(f.out("hook"), f.out("alias")))
	f.stat(f.in("hook"))
	f.deny("hook", policy.OpWrite)
	f.fails("through the alias", f.write("alias", "new"), unix.EACCES)
	f.holds(f.out("hook"), "old")
	f.permit(nil)
	f.ok(f.write("alias", "new"))
	f.holds(f.in("hook"), "new")
}

func TestHiddenPathsAreAbsentAndCannotBeForged(t *testing.T) {
	f := newFixture(t, func(f *fixture, c *Config, _ *limits) {
		f.put("real/state/belay/key", "secret")
		f.put("real/state/other", "")
		f.ok(os.Symlink("real", f.out("local")))
		c.Hidden = []string{f.out("local/state/belay"), f.out("config/belay")}
	})
	f.holds(f.in("local/state/belay/key"), absent)
	f.holds(f.in("real/state/belay/key"), absent)
	if got := names(f.in("real/state")); got != "other" {
		t.Errorf("the folder lists %q", got)
	}
	f.ok(os.MkdirAll(f.in("forged/belay"), 0o755))
	f.fails("renaming an ancestor", unix.Rename(f.in("real"), f.in("moved")), unix.EBUSY)
	f.fails("exchanging one", unix.Renameat2(cwd, f.in("forged"), cwd, f.in("real"), unix.RENAME_EXCHANGE), unix.EBUSY)
	f.fails("removing a symlink on the way", unix.Unlink(f.in("local")), unix.EBUSY)
	f.fails("renaming onto one", unix.Rename(f.in("forged"), f.in("config")), unix.EBUSY)
	f.fails("a symlink as one", unix.Symlink("forged", f.in("config")), unix.EACCES)
	f.ok(unix.Mkdir(f.in("config"), 0o755))
	f.fails("mkdir", unix.Mkdir(f.in("config/belay"), 0o755), unix.EACCES)
	f.fails("create", f.write("config/belay", ""), unix.EACCES)
	f.fails("rename", unix.Rename(f.in("forged/belay"), f.in("config/belay")), unix.EACCES)
	f.ok(unix.Rename(f.in("forged/belay"), f.in("config/else")))
}

func TestOnlyOrdinaryFilesOfServedTreesAreReached(t *testing.T) {
	f := newFixture(t, func(_ *fixture, c *Config, _ *limits) { c.Served = append(c.Served, "/proc/self", "/dev", "/usr") })
	f.ok(tryOpen(f.mount+"/usr/bin/env", unix.O_RDONLY))
	f.holds(f.mount+"/etc/passwd", absent)
	f.holds(f.mount+"/proc/self/environ", denied)
	f.fails("a device", tryOpen(f.mount+"/dev/null", unix.O_RDONLY), unix.EACCES)
}

func TestSocketsAndFIFOsDoNotCrossTheEdge(t *testing.T) {
	f := newFixture(t)
	in, out := procPath(f.keep("", unix.O_PATH)), f.backing
	t.Chdir(out)
	for name, dir := range map[string]string{"host": ".", "own": in} {
		listener, err := net.Listen("unix", dir+"/"+name)
		f.ok(err)
		defer listener.Close()
		conn, err := net.Dial("unix", in+"/"+name)
		if err == nil {
			defer conn.Close()
		}
		if (err == nil) != (name == "own") {
			t.Errorf("connecting to the %s socket: %v", name, err)
		}
	}

	f.ok(unix.Mkfifo("fifo", 0o644))
	reader, err := unix.Open("fifo", unix.O_RDONLY|unix.O_NONBLOCK, 0)
	f.ok(err)
	defer closeFD(reader)
	f.fails("the host's reader", tryOpen(f.in("fifo"), unix.O_WRONLY|unix.O_NONBLOCK), unix.ENXIO)
	if got := f.run(`mkfifo mine; echo through >mine & cat mine`); got != "through" {
		t.Errorf("got %q", got)
	}
}

// hold makes requests for path wait, as for a person. It returns a channel that
// gets each one's context, and the function that lets them all through.
func (f *fixture) hold(path string) (<-chan context.Context, func()) {
	asked, answer := make(chan context.Context, 16), make(chan struct{})
	f.permit(func(ctx context.Context, r policy.Request) bool {
		if r.Path != path {
			return true
		}
		asked <- ctx
		select {
		case <-answer:
			return true
		case <-ctx.Done():
			return false
		}
	})
	allow := sync.OnceFunc(func() { close(answer) })
	f.Cleanup(allow)
	return asked, allow
}

func TestAHeldRequestHoldsUpNobodyElseAndEndsWithItsProcess(t *testing.T) {
	f := newFixture(t)
	f.put("held/old", "")
	f.put("free/a", "one")
	f.holds(f.in("free/b"), absent)
	f.holds(f.in("held/later"), absent)
	asked, _ := f.hold("held/new")
	cmd := f.shell("echo >held/new")
	f.ok(cmd.Start())
	<-asked

	f.put("held/later", "late")
	f.put("free/b", "two")
	f.eventually("a save elsewhere is seen", func() bool { return text(f.in("free/b")) == "two" })
	f.ok(os.Rename(f.in("free/a"), f.in("free/c")))
	f.ok(f.write("free/c", "three"))

	f.ok(cmd.Process.Kill())
	_ = cmd.Wait()
	f.holds(f.out("held/new"), absent)
	f.eventually("the save in the held folder is seen", func() bool { return text(f.in("held/later")) == "late" })
}

func TestWhatMovesWhileItIsJudgedIsJudgedAgain(t *testing.T) {
	f := newFixture(t)
	f.put("a/file", "first")
	f.put("b/file", "second")
	asked, allow := f.hold("a/file")
	got := make(chan string)
	go func() { got <- text(f.in("a/file")) }()
	<-asked
	f.ok(unix.Renameat2(cwd, f.in("a"), cwd, f.in("b"), unix.RENAME_EXCHANGE))
	allow()
	if content := <-got; content != "first" {
		t.Errorf("read %q", content)
	}
	f.logged(&f.requests, "read a/file", "rename a b", "rename b a", "read b/file")
}

func TestAFolderThatGainsANameIsJudgedAgainBeforeItMoves(t *testing.T) {
	f := newFixture(t)
	f.put("x/hooks/old", "")
	hooks := f.keep("x/hooks", unix.O_PATH)
	asked, allow := f.hold("x")
	done := make(chan error)
	go func() { done <- unix.Rename(f.in("x"), f.in("git")) }()
	<-asked
	f.ok(unix.Mknodat(hooks, "new", unix.S_IFREG|0o755, 0))
	allow()
	f.ok(<-done)
	f.logged(&f.requests, "rename x git", "create x/hooks/new", "rename x git")
}

func TestRacingSwapsNeverReachAClosedFile(t *testing.T) {
	for side, at := range map[string]func(*fixture, string) string{"inside": (*fixture).in, "outside": (*fixture).out} {
		t.Run(side, func(t *testing.T) {
			f := newFixture(t)
			f.put("closed/file", "secret")
			f.put("work/dir/file", "plain")
			f.put("work/file", "plain")
			f.ok(os.Symlink("../closed", f.out("work/dir.other")))
			f.ok(os.Symlink("../closed/file", f.out("work/file.other")))
			f.permit(func(_ context.Context, r policy.Request) bool { return !strings.HasPrefix(r.Path, "closed") })
			var stop atomic.Bool
			var opened, refused atomic.Int32
			var all sync.WaitGroup
			for name, file := range map[string]string{"work/dir": "work/dir/file", "work/file": "work/file"} {
				all.Go(func() {
					for !stop.Load() {
						_ = unix.Renameat2(cwd, at(f, name), cwd, at(f, name+".other"), unix.RENAME_EXCHANGE)
						time.Sleep(20 * time.Microsecond)
					}
				})
				all.Go(func() {
					for !stop.Load() {
						switch text(f.in(file)) {
						case "secret":
							t.Errorf("read the secret through %s", file)
						case denied:
							refused.Add(1)
						case "plain":
							opened.Add(1)
						}
						_ = f.write(file, "plain")
						_ = unix.Chmod(f.in(file), 0o600)
						_ = unix.Mkdir(f.in(name+"/made"), 0o755)
					}
				})
			}
			f.eventually("both ends were met often", func() bool { return opened.Load() > 200 && refused.Load() > 200 })
			stop.Store(true)
			all.Wait()
			if got := fmt.Sprintf("%s %s %o", names(f.out("closed")), text(f.out("closed/file")), f.stat(f.out("closed/file")).Mode); got != "file secret 100644" {
				t.Errorf("the closed folder holds %q", got)
			}
		})
	}
}

func TestReplacingAFileIsOneStepForReaders(t *testing.T) {
	f := newFixture(t)
	f.put("file", "content")
	done := make(chan error, 1)
	go func() {
		var err error
		for i := 0; i < 500 && err == nil; i++ {
			err = errors.Join(f.write("next", "content"), os.Rename(f.in("next"), f.in("file")))
		}
		done <- err
	}()
	for len(done) == 0 && !t.Failed() {
		f.holds(f.in("file"), "content")
		f.stat(f.in("file"))
	}
	f.ok(<-done)
}

func TestNothingChangesAfterClose(t *testing.T) {
	f := newFixture(t)
	fd := f.keep("a", unix.O_CREAT|unix.O_WRONLY)
	f.ok(write(fd, "before"))
	f.ok(f.fs.Close())
	f.fails("write", write(fd, "after"), unix.ENOTCONN)
	f.holds(f.out("a"), "before")
}

func TestENOSYSNeverReachesTheKernel(t *testing.T) {
	f := newFixture(t)
	f.put("a", "")
	f.recordWith(func(checkpoint.Change, func() error) error { return unix.ENOSYS })
	f.fails("open", f.write("a", ""), unix.EIO)
	f.deny("a")
	f.holds(f.in("a"), denied)
}
