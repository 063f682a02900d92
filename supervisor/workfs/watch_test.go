package workfs

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"golang.org/x/sys/unix"
	"pgregory.net/rapid"
)

// view is what a process sees of some paths, with as few opens as can be.
func view(root string, paths []string) string {
	var all strings.Builder
	for _, path := range paths {
		var st unix.Stat_t
		err := unix.Lstat(root+"/"+path, &st)
		fmt.Fprintln(&all, path, err, st.Ino, st.Mode, st.Size, st.Mtim, st.Nlink)
	}
	for _, path := range paths {
		target, _ := os.Readlink(root + "/" + path)
		fmt.Fprintln(&all, path, target, text(root+"/"+path), names(root+"/"+path))
	}
	return all.String()
}

func (f *fixture) agrees(paths ...string) {
	f.Helper()
	var in, out string
	defer func() {
		if in != out {
			f.Logf("inside:\n%s\noutside:\n%s", in, out)
		}
	}()
	f.eventually("both sides agree", func() bool {
		in, out = view(f.in(""), paths), view(f.out(""), paths)
		return in == out
	})
}

func withoutWatches(_ *fixture, _ *Config, l *limits) { l.watches = 0 }

func TestChangesOutsideAreSeenInside(t *testing.T) {
	steps := []string{
		"echo one >a", "echo two >a", "echo three >>a", "chmod 600 a", "touch -d 2001-01-01 a",
		"echo saved >a.tmp; mv a.tmp a", "cp -p a b; echo SAVED >a; touch -r b a", "rm a", "ln -s b a", "rm a; ln -s d a",
		"mkdir d; echo x >d/f", "chmod 700 d", "rm -r d; mkdir d", "echo y >d/f", "mv d e", "mv e d", "rm -r d; echo file >d",
	}
	for name, options := range map[string][]option{"watched": nil, "unwatched": {withoutWatches}} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			f := newFixture(t, options...)
			for _, step := range steps {
				cmd := f.shell(step)
				cmd.Args[len(cmd.Args)-1] = f.backing
				f.ok(cmd.Run())
				f.agrees(".", "a", "b", "d", "d/f", "e", "e/f")
			}
			if told := len(f.take(&f.notices)) > 0; told != (options != nil) {
				t.Errorf("the user was told: %v", told)
			}
		})
	}
}

func TestBothSidesAgreeAfterAnyMixOfChanges(t *testing.T) {
	f := newFixture(t)
	paths := []string{"a", "b", "d", "e", "d/a", "d/b", "e/a", "d/d", "d/d/a"}
	round := 0
	rapid.Check(t, func(rt *rapid.T) {
		round++
		base := fmt.Sprint("round", round)
		f.ok(os.Mkdir(f.in(base), 0o755))
		var all []string
		for _, path := range append(paths, ".") {
			all = append(all, base+"/"+path)
		}
		for i := range rapid.IntRange(1, 30).Draw(rt, "steps") {
			side := f.in
			if rapid.Bool().Draw(rt, "outside") {
				side = f.out
			}
			pick := rapid.SampledFrom(all[:len(paths)])
			a, b := side(pick.Draw(rt, "a")), side(pick.Draw(rt, "b"))
			// Most of these fail, for want of a file or a folder.
			_ = []func() error{
				func() error { return os.WriteFile(a, fmt.Append(nil, i), 0o644) },
				func() error { return os.Mkdir(a, 0o755) },
				func() error { return os.RemoveAll(a) },
				func() error { return unix.Rename(a, b) },
				func() error { return unix.Renameat2(cwd, a, cwd, b, unix.RENAME_EXCHANGE) },
				func() error { return os.Symlink(fmt.Sprint(i), a) },
				func() error { return os.Truncate(a, 1) },
				func() error { return errors.New(view(f.in(""), all)) },
			}[rapid.IntRange(0, 7).Draw(rt, "op")]()
		}
		f.agrees(all...)
	})
}

func TestAnOpenFileFollowsWritesOutside(t *testing.T) {
	f := newFixture(t)
	f.put("log", "one\n")
	reader, appender := f.keep("log", unix.O_RDONLY), f.keep("log", unix.O_WRONLY|unix.O_APPEND)
	pread(reader)
	f.put("log", "ONE\ntwo\n")
	f.ok(write(appender, "three\n"))
	f.holds(f.out("log"), "ONE\ntwo\nthree\n")
	f.eventually("the reader sees all", func() bool { return pread(reader) == "ONE\ntwo\nthree\n" })
}

func TestAWatcherInsideHearsOfSavesOutside(t *testing.T) {
	f := newFixture(t)
	f.put("src/a", "one")
	f.put("src/never read", "one")
	f.holds(f.in("src/a"), "one")
	f.quiet()
	watcher, err := unix.InotifyInit1(unix.IN_CLOEXEC | unix.IN_NONBLOCK)
	f.ok(err)
	defer closeFD(watcher)
	watch := func(path string) int32 {
		id, err := unix.InotifyAddWatch(watcher, f.in(path), unix.IN_MODIFY|unix.IN_DELETE_SELF)
		f.ok(err)
		return int32(id)
	}
	hears := func(id int32, name string) {
		t.Helper()
		buf := make([]byte, 4096)
		f.eventually("the watcher hears of "+name, func() bool {
			n, _ := unix.Read(watcher, buf)
			return slices.ContainsFunc(slices.Collect(events(buf[:max(n, 0)])), func(e event) bool { return e.watch == id && e.name == name })
		})
		f.quiet()
		_, _ = unix.Read(watcher, buf)
	}
	dir, file := watch("src"), watch("src/a")
	f.take(&f.requests)
	f.take(&f.changes)

	f.put("src/a", "two")
	hears(dir, "a")
	f.put("a.tmp", "three")
	f.ok(os.Rename(f.out("a.tmp"), f.out("src/a")))
	hears(file, "")
	f.put("src/never read", "two")
	hears(dir, "never read")
	f.put("src/new", "")
	hears(dir, "new")
	f.ok(os.Remove(f.out("src/new")))
	hears(dir, "")
	f.ok(os.Remove(f.out("src/a")))
	hears(file, "")
	for _, line := range append(f.take(&f.requests), f.take(&f.changes)...) {
		if !strings.Contains(line, ".quiet") {
			t.Errorf("a touch came to %q", line)
		}
	}
}

func TestAnOvertakenTouchChangesNothing(t *testing.T) {
	for name, c := range map[string]struct {
		side  func(*fixture, string) string
		shift time.Duration
	}{
		"by a save":                  {(*fixture).out, time.Hour},
		"by an older time":           {(*fixture).out, -time.Hour},
		"by the agent's own setting": {(*fixture).in, -time.Hour},
	} {
		t.Run(name, func(t *testing.T) {
			want := time.Now().Add(c.shift).Truncate(time.Second)
			f := newFixture(t, func(f *fixture, config *Config, _ *limits) {
				config.Touch = func(path string) {
					if old := f.stat(path).Mtim; f.short(path) == "a" && old.Sec != want.Unix() {
						_ = os.Chtimes(c.side(f, "a"), time.Time{}, want)
						f.touchWith(path, old)
						f.log(&f.touched, "a")
					}
				}
			})
			f.ok(unix.Mknod(f.out("a"), unix.S_IFREG|0o644, 0))
			f.eventually("it is touched", func() bool { return f.has(&f.touched, "a") })
			if got := f.stat(f.out("a")).Mtim.Sec; got != want.Unix() {
				t.Errorf("the mtime is off by %d s", got-want.Unix())
			}
		})
	}
}

func TestOwnChangesRaiseNoInvalidation(t *testing.T) {
	f := newFixture(t)
	f.run(`mkdir -p d/e; for i in {1..20}; do echo $i >d/e/t; echo more >>d/e/t; chmod 600 d/e/t; mv d/e/t d/f$i; done
		exec 3<>d/f1; ln -s f1 d/link; touch d/f2; mv d moved; rm moved/f1?; rmdir moved/e`)
	f.quiet()
	if touched := f.take(&f.touched); len(slices.DeleteFunc(slices.Clone(touched), func(p string) bool { return strings.HasPrefix(p, ".quiet") })) > 0 {
		t.Errorf("taken for changes outside: %q", touched)
	}
}

// stall keeps the watcher from reading events until the returned function is called.
func (f *fixture) stall() func() {
	f.ok(os.Mkdir(f.in("stall"), 0o755))
	f.ok(f.write("stall/file", ""))
	n := f.fs.s.root
	for name := range strings.SplitSeq(f.out("stall/file")[1:], "/") {
		n = f.fs.s.child(n, name)
	}
	f.quiet()
	n.io.Lock()
	f.put("stall/file", "x")
	f.eventually("the watcher has taken the event", func() bool {
		if f.fs.s.naming.TryLock() {
			f.fs.s.naming.Unlock()
			return false
		}
		return true
	})
	return n.io.Unlock
}

func TestLostEventsLeaveNothingStale(t *testing.T) {
	f := newFixture(t)
	f.put("d/old", "old")
	f.put("d/doomed", "")
	f.put("noise1", "")
	f.put("noise2", "")
	paths := []string{"d", "d/old", "d/new", "d/doomed"}
	f.agrees(paths...)
	var queue int
	_, err := fmt.Sscan(text("/proc/sys/fs/inotify/max_queued_events"), &queue)
	f.ok(err)
	resume := f.stall()
	for i := range queue + 1 {
		f.ok(unix.Chmod(f.out(fmt.Sprint("noise", i%2+1)), 0o644))
	}
	f.put("d/old", "changed")
	f.put("d/new", "")
	f.ok(os.Remove(f.out("d/doomed")))
	resume()
	f.agrees(paths...)
	f.eventually("the user is told", func() bool { return len(f.take(&f.notices)) > 0 })
}

func TestInvalidateDoesNotWaitForTheWatcher(t *testing.T) {
	f := newFixture(t)
	f.put("d/old", "old")
	f.put("gone/file", "")
	paths := []string{"d", "d/old", "d/new", "gone", "gone/file"}
	f.agrees(paths...)
	defer f.stall()()
	f.put("d/old", "changed")
	f.put("d/new", "")
	f.ok(os.RemoveAll(f.out("gone")))
	f.fs.Invalidate([]string{f.out("d/old"), f.out("d/new"), f.out("gone/file")})
	if in, out := view(f.in(""), paths), view(f.out(""), paths); in != out {
		t.Errorf("inside:\n%s\noutside:\n%s", in, out)
	}
}

func TestMountPointsAreNeverInvalidated(t *testing.T) {
	f := newFixture(t, func(f *fixture, c *Config, _ *limits) {
		f.put("cache/go/lower", "")
		c.Pinned = append(c.Pinned, f.out("cache/go"))
	})
	f.put("cache/plain/lower", "")
	pinned, plain := f.keep("cache/go", unix.O_PATH), f.keep("cache/plain", unix.O_PATH)
	f.ok(os.RemoveAll(f.out("cache")))
	f.fs.Invalidate([]string{f.out("cache")})
	invalidated := func(fd int) bool {
		path, err := os.Readlink(procPath(fd))
		f.ok(err)
		return strings.HasSuffix(path, " (deleted)")
	}
	f.eventually("the plain folder is invalidated", func() bool { return invalidated(plain) })
	f.quiet()
	if invalidated(pinned) {
		t.Error("the mount point was invalidated")
	}
}

func TestWhatAnotherMountCoversIsNeverTouched(t *testing.T) {
	f := newFixture(t, func(f *fixture, c *Config, _ *limits) {
		f.put("cache/project/old", "")
		c.Pinned, c.Served = []string{f.out("cache")}, append(c.Served, f.out("cache/project"))
	})
	f.stat(f.in("cache/project/old"))
	f.put("cache/new", "built")
	f.put("cache/project/new", "saved")
	f.quiet()
	if covered, served := f.has(&f.touched, "cache/new"), f.has(&f.touched, "cache/project/new"); covered || !served {
		t.Errorf("touched the covered file: %v; the one served beneath it: %v", covered, served)
	}
}
