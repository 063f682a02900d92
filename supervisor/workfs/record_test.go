package workfs

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"belay/checkpoint"
	"belay/internal/sandtest"
)

func TestWritesAreRecordedUnderTheNameOfTheMoment(t *testing.T) {
	f := newFixture(t)
	f.put("dir/a", "")
	fd := f.keep("dir/a", unix.O_WRONLY)
	f.ok(write(fd, "1"))
	f.ok(os.Rename(f.in("dir"), f.in("moved")))
	f.ok(unix.Fallocate(fd, 0, 0, 10))
	f.ok(os.Link(f.in("moved/a"), f.in("b")))
	f.ok(os.Remove(f.in("moved/a")))
	f.ok(unix.Ftruncate(fd, 1))
	f.ok(os.Rename(f.out("b"), f.out("c")))
	f.logged(&f.changes, "write dir/a", "rename dir moved", "write moved/a", "link moved/a b", "remove moved/a", "write b")
	f.fails("a write to a name that cannot be found", write(fd, "2"), unix.ESTALE)
	f.holds(f.out("c"), "1")
}

func TestAFileMovedOutsideIsJudgedWhereItIsNow(t *testing.T) {
	f := newFixture(t)
	fd := f.keep("log", unix.O_CREAT|unix.O_WRONLY)
	f.ok(os.Rename(f.out("log"), f.out("log.1")))
	f.quiet()
	f.take(&f.changes)
	f.deny("log.1")
	f.fails("write", write(fd, "refused"), unix.EACCES)
	f.permit(nil)
	f.ok(write(fd, "allowed"))
	f.logged(&f.changes, "write log.1")
	f.holds(f.out("log.1"), "allowed")
}

func TestWritesThroughMmapAreRecorded(t *testing.T) {
	f := newFixture(t)
	python := sandtest.NeedProgram(t, "python3")
	f.put("a", "before")
	var kept []string
	f.recordWith(func(c checkpoint.Change, do func() error) error {
		f.log(&kept, text(f.out(c.Path)))
		return do()
	})
	f.run(python + ` -I -c 'import mmap, os; fd = os.open("a", os.O_RDWR); m = mmap.mmap(fd, 0); os.close(fd); m[:] = b"mapped"'`)
	f.holds(f.out("a"), "mapped")
	f.logged(&kept, "before")
}

func TestSyncBringsDirtyPagesBack(t *testing.T) {
	f := newFixture(t)
	f.put("a", "before")
	cmd := f.shell(`exec ` + sandtest.NeedProgram(t, "python3") + ` -I -c 'import mmap, os, sys
m = mmap.mmap(os.open("a", os.O_RDWR), 0)
for line in sys.stdin: m[:] = line.strip().encode(); print(flush=True)'`)
	in, err := cmd.StdinPipe()
	f.ok(err)
	out, err := cmd.StdoutPipe()
	f.ok(errors.Join(err, cmd.Start()))
	f.recordWith(func(_ checkpoint.Change, do func() error) error {
		time.Sleep(20 * time.Millisecond) // so that not waiting would show
		return do()
	})
	for _, content := range []string{"mapped", "second"} {
		_, err = fmt.Fprintln(in, content)
		f.ok(err)
		_, err = out.Read(make([]byte, 1))
		f.ok(errors.Join(err, f.fs.Sync()))
		f.holds(f.out("a"), content)
	}
	f.ok(errors.Join(in.Close(), cmd.Wait()))
}

func TestBusySaysThatTheLosingFileIsOpen(t *testing.T) {
	f := newFixture(t)
	var busy []bool
	f.recordWith(func(c checkpoint.Change, do func() error) error {
		f.mu.Lock()
		busy = append(busy, c.Busy)
		f.mu.Unlock()
		return do()
	})
	for _, name := range []string{"open", "closed", "target", "source"} {
		f.put(name, "")
	}
	f.keep("open", unix.O_RDONLY)
	f.keep("target", unix.O_RDONLY)
	f.ok(errors.Join(os.Remove(f.in("open")), os.Remove(f.in("closed")), os.Rename(f.in("source"), f.in("target"))))
	f.mu.Lock()
	defer f.mu.Unlock()
	if !slices.Equal(busy, []bool{true, false, true}) {
		t.Errorf("got %v", busy)
	}
}

func TestALinkThatTheRecorderBreaksIsFollowed(t *testing.T) {
	for name, change := range map[string]func(*fixture) error{
		"write":    func(f *fixture) error { return f.write("a", "changed") },
		"truncate": func(f *fixture) error { return unix.Truncate(f.in("a"), 2) },
		"chmod":    func(f *fixture) error { return unix.Chmod(f.in("a"), 0o700) },
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t)
			store := t.TempDir() + "/package"
			f.put("a", "shared")
			f.ok(os.Link(f.out("a"), store))
			f.recordWith(func(c checkpoint.Change, do func() error) error {
				if !c.Busy && f.stat(f.out("a")).Nlink > 1 {
					f.put("copy", "shared")
					return errors.Join(os.Rename(f.out("copy"), f.out("a")), do())
				}
				return do()
			})
			reader := f.keep("a", unix.O_RDONLY)
			f.ok(change(f))
			after := f.stat(f.out("a"))
			if text(store) != "shared" || f.stat(store).Mode&0o777 != 0o644 || after.Size == 6 && after.Mode&0o777 == 0o644 {
				t.Errorf("the store holds %q and the file %q", text(store), text(f.out("a")))
			}
			if got := pread(reader); got != text(f.out("a")) {
				t.Errorf("an earlier reader gets %q", got)
			}
		})
	}
}
