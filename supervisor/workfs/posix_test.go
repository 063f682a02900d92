package workfs

import (
	"errors"
	"maps"
	"os"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/hanwen/go-fuse/v2/posixtest"
	"golang.org/x/sys/unix"

	"belay/internal/sandtest"
)

// notPosixtest names the cases that do not apply, and the test that stands for each.
var notPosixtest = map[string]string{
	"XAttr":      "TestUnsupportedCallsAreRefusedCleanly",
	"XAttrLarge": "TestUnsupportedCallsAreRefusedCleanly",
	"Tmpfile":    "TestUnsupportedCallsAreRefusedCleanly",
	// It wants a process's record lock to block that same process, against POSIX
	// and unlike ext4. SQLite relies on the opposite.
	"FcntlFlockLocksFile": "TestRecordLocksBelongToTheProcess",
}

func TestPosixtest(t *testing.T) {
	f := newFixture(t)
	for _, name := range slices.Sorted(maps.Keys(posixtest.All)) {
		if notPosixtest[name] != "" {
			continue
		}
		t.Run(name, func(t *testing.T) {
			f.ok(os.Mkdir(f.in(name), 0o755))
			defer func() {
				if t.Skipped() {
					t.Error("the case gave up")
				}
			}()
			posixtest.All[name](t, f.in(name))
		})
	}
}

func TestUnsupportedCallsAreRefusedCleanly(t *testing.T) {
	f := newFixture(t)
	f.put("a", "")
	f.fails("O_TMPFILE", tryOpen(f.in(""), unix.O_TMPFILE|unix.O_RDWR), unix.EOPNOTSUPP)
	f.fails("setxattr", unix.Setxattr(f.in("a"), "user.x", []byte("1"), 0), unix.EOPNOTSUPP)
	_, err := unix.Listxattr(f.in("a"), nil)
	f.fails("listxattr", err, unix.EOPNOTSUPP)
	f.fails("a whiteout", unix.Mknod(f.in("dev"), unix.S_IFCHR|0o600, 0), unix.EPERM)
}

func TestRecordLocksBelongToTheProcess(t *testing.T) {
	f := newFixture(t)
	first, second := f.keep("db", unix.O_CREAT|unix.O_RDWR), f.open("db", unix.O_RDWR)
	outside, err := os.OpenFile(f.out("db"), os.O_RDWR, 0)
	f.ok(err)
	defer outside.Close()
	lock := func(fd, command int, kind int16) error {
		return unix.FcntlFlock(uintptr(fd), command, &unix.Flock_t{Type: kind, Start: 10, Len: 5})
	}
	f.ok(lock(first, unix.F_SETLK, unix.F_WRLCK))
	f.ok(lock(second, unix.F_SETLK, unix.F_WRLCK))
	f.fails("a lock from outside", lock(int(outside.Fd()), unix.F_OFD_SETLK, unix.F_RDLCK), unix.EAGAIN)
	f.ok(unix.Close(second))
	f.ok(lock(int(outside.Fd()), unix.F_OFD_SETLK, unix.F_WRLCK))
	f.fails("a lock from inside", lock(first, unix.F_SETLK, unix.F_RDLCK), unix.EAGAIN)

	found := unix.Flock_t{Type: unix.F_WRLCK}
	f.ok(unix.FcntlFlock(uintptr(first), unix.F_GETLK, &found))
	if found.Type != unix.F_WRLCK || found.Start != 10 || found.Len != 5 {
		t.Errorf("F_GETLK found %+v", found)
	}
	got := make(chan error)
	go func() { got <- lock(first, unix.F_SETLKW, unix.F_WRLCK) }()
	f.ok(lock(int(outside.Fd()), unix.F_OFD_SETLK, unix.F_UNLCK))
	f.ok(<-got)
}

func TestFlockMeetsTheOutsideAndEndsAtClose(t *testing.T) {
	f := newFixture(t)
	f.put("lock", "")
	outside, err := os.Open(f.out("lock"))
	f.ok(err)
	defer outside.Close()
	fd := f.open("lock", unix.O_RDONLY)
	f.ok(unix.Flock(fd, unix.LOCK_EX))
	f.fails("outside", unix.Flock(int(outside.Fd()), unix.LOCK_SH|unix.LOCK_NB), unix.EAGAIN)
	f.fails("inside", unix.Flock(f.keep("lock", unix.O_RDONLY), unix.LOCK_SH|unix.LOCK_NB), unix.EAGAIN)
	f.ok(unix.Close(fd))
	f.eventually("the lock is free", func() bool { return unix.Flock(int(outside.Fd()), unix.LOCK_EX|unix.LOCK_NB) == nil })
}

func TestSQLiteInWALModeWithSeveralWriters(t *testing.T) {
	f := newFixture(t)
	sandtest.NeedProgram(t, "sqlite3")
	got := f.run(`sqlite3 db 'pragma journal_mode=wal; create table t(n)' >/dev/null
		for w in 1 2 3; do
			for i in {1..30}; do echo "insert into t values($i);"; done | sqlite3 -cmd '.timeout 20000' -cmd 'pragma synchronous=off' db &
		done; wait
		sqlite3 db 'select count(*), sum(n) from t; pragma integrity_check'`)
	if got != "90|1395\nok" {
		t.Errorf("got %q", got)
	}
}

func TestFilesOutliveTheirNamesAndModes(t *testing.T) {
	f := newFixture(t)
	fd, err := unix.Open(f.in("object"), unix.O_CREAT|unix.O_RDWR|unix.O_CLOEXEC, 0o444)
	f.ok(err)
	defer closeFD(fd)
	f.ok(write(fd, "read-only "))
	f.holds(f.out("object"), "read-only ")
	f.ok(unix.Unlink(f.in("object")))
	f.take(&f.changes)
	f.ok(write(fd, "and unlinked!"))
	f.ok(unix.Ftruncate(fd, 22))
	f.ok(unix.Fchmod(fd, 0o600))
	f.holds(procPath(fd), "read-only and unlinked")
	f.logged(&f.changes)
}

func TestRenameFlags(t *testing.T) {
	f := newFixture(t)
	f.put("a", "file")
	f.put("b/c", "nested")
	f.holds(f.in("b/c"), "nested")
	rename := func(from, to string, flags uint) error { return unix.Renameat2(cwd, f.in(from), cwd, f.in(to), flags) }
	f.fails("RENAME_NOREPLACE", rename("a", "b/c", unix.RENAME_NOREPLACE), unix.EEXIST)
	f.take(&f.requests)
	f.ok(rename("a", "b", unix.RENAME_EXCHANGE))
	f.holds(f.in("a/c"), "nested")
	f.ok(rename("b", "d", unix.RENAME_NOREPLACE))
	f.logged(&f.requests, "rename a b", "rename b a", "read a/c", "rename b d")
	f.holds(f.out("d"), "file")
}

func TestAttributesAreTheBackingFiles(t *testing.T) {
	f := newFixture(t, func(*fixture, *Config, *limits) {
		old := syscall.Umask(0o077)
		t.Cleanup(func() { syscall.Umask(old) })
	})
	f.run(`umask 002; echo x >file; mkdir dir; mkfifo fifo`)
	for name, mode := range map[string]uint32{"file": 0o664, "dir": 0o775, "fifo": 0o664} {
		in, out := f.stat(f.in(name)), f.stat(f.out(name))
		if out.Mode&0o777 != mode || in.Mode != out.Mode || in.Ino != out.Ino || in.Mtim != out.Mtim || in.Ctim != out.Ctim {
			t.Errorf("%s is %+v inside and %+v outside, want mode %o", name, in, out, mode)
		}
	}
}

func TestSparseFilesStaySparse(t *testing.T) {
	f := newFixture(t)
	fd := f.keep("sparse", unix.O_CREAT|unix.O_RDWR)
	_, err := unix.Pwrite(fd, []byte("end"), 1<<30)
	f.ok(err)
	if at, err := unix.Seek(fd, 0, unix.SEEK_DATA); at != 1<<30 {
		t.Errorf("data begins at %d, %v", at, err)
	}
	if blocks := f.stat(f.out("sparse")).Blocks; blocks > 1024 {
		t.Errorf("the file takes %d blocks", blocks)
	}
}

func TestHardLinksShareContent(t *testing.T) {
	f := newFixture(t)
	f.ok(f.write("a", "one"))
	f.ok(os.Link(f.in("a"), f.in("b")))
	reader := f.keep("b", unix.O_RDONLY)
	f.holds(f.in("b"), "one")
	f.ok(f.write("a", "second"))
	if got, links := pread(reader), f.stat(f.in("a")).Nlink; got != "second" || links != 2 {
		t.Errorf("the other name reads %q, and there are %d links", got, links)
	}
	f.ok(os.Rename(f.in("a"), f.in("b")))
	f.ok(os.Remove(f.in("a")))
	if links := f.stat(f.in("b")).Nlink; links != 1 {
		t.Errorf("%d links are left", links)
	}
	if got := f.run("mkfifo -m 644 p; ln p q; stat q >/dev/null; chmod 600 p; stat -c %a q"); got != "600" {
		t.Errorf("a FIFO's other name has mode %s", got)
	}
}

func TestAReaderSeesEachWriteOfAnEarlierWriter(t *testing.T) {
	f := newFixture(t)
	writer := f.keep("a", unix.O_CREAT|unix.O_WRONLY)
	for _, content := range []string{"one", "two"} {
		_, err := unix.Pwrite(writer, []byte(content), 0)
		f.ok(err)
		f.holds(f.in("a"), content)
	}
	reader := f.keep("a", unix.O_RDONLY)
	for _, content := range []string{"six", "ten", "longer"} {
		_, err := unix.Pwrite(writer, []byte(content), 0)
		f.ok(err)
		if got := pread(reader); got != content {
			t.Errorf("read %q after %q was written", got, content)
		}
	}
}

func TestTheBackingFilesPermissionsHold(t *testing.T) {
	f := newFixture(t)
	f.put("dir/a", "content")
	f.holds(f.in("dir/a"), "content")
	f.ok(unix.Chmod(f.in("dir/a"), 0o444))
	f.fails("access", unix.Access(f.in("dir/a"), unix.W_OK), unix.EACCES)
	f.fails("write", f.write("dir/a", ""), unix.EACCES)
	f.ok(unix.Access(f.in("dir/a"), unix.R_OK))
	f.ok(unix.Chmod(f.in("dir"), 0))
	f.holds(f.in("dir/a"), denied)
	f.eventually("stat is refused", func() bool { return unix.Lstat(f.in("dir/a"), new(unix.Stat_t)) != nil })
	f.ok(unix.Chmod(f.in("dir"), 0o755))
	f.holds(f.in("dir/a"), "content")
}

func TestAnotherOwnersFolderIsWritableIfItsModeSaysSo(t *testing.T) {
	f := newFixture(t, func(_ *fixture, c *Config, _ *limits) { c.Served = append(c.Served, "/tmp", "/usr") })
	if st := f.stat(f.mount + "/usr"); int(st.Uid) != os.Getuid() || int(st.Gid) != os.Getgid() {
		t.Errorf("the owner is %d:%d, which a user namespace may not map", st.Uid, st.Gid)
	}
	// It is EACCES, or EROFS where /usr is mounted read-only.
	if got, want := unix.Access(f.mount+"/usr", unix.W_OK), unix.Access("/usr", unix.W_OK); got == nil || !errors.Is(got, want) {
		t.Errorf("a closed folder: got %v, want %v", got, want)
	}
	dir, err := os.MkdirTemp(f.mount+"/tmp", "")
	f.ok(err)
	f.ok(os.Remove(dir))
}

func TestNamesAreBytesAndPathsHaveALimit(t *testing.T) {
	f := newFixture(t)
	const odd = "a\xff\n\x1b[2J *"
	f.ok(f.write(odd, "content"))
	if got := names(f.in("")) + text(f.out(odd)); got != odd+"content" {
		t.Errorf("got %q", got)
	}
	dir, name := f.keep("", unix.O_PATH), strings.Repeat("d", 255)
	for range (unix.PathMax - 1 - len(f.backing)) / 256 {
		f.ok(unix.Mkdirat(dir, name, 0o755))
		next, err := unix.Openat(dir, name, unix.O_PATH|unix.O_CLOEXEC, 0)
		f.ok(err)
		defer closeFD(next)
		dir = next
	}
	f.fails("one level more", unix.Mkdirat(dir, name, 0o755), unix.ENAMETOOLONG)
}
