package workfs

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"belay/checkpoint"
	"belay/internal/sandtest"
	"belay/policy"
)

func TestMain(m *testing.M) { sandtest.Main(m) }

// fixture is a served folder, seen from both sides. Its methods take paths
// relative to the folder.
type fixture struct {
	testing.TB
	fs             *FS
	backing, mount string
	toucher        atomic.Int64

	mu       sync.Mutex
	rule     func(context.Context, policy.Request) bool
	record   func(checkpoint.Change, func() error) error
	requests []string
	changes  []string
	notices  []string
	touched  []string
}

// option alters the set-up before the folder is served.
type option func(*fixture, *Config, *limits)

func newFixture(tb testing.TB, options ...option) *fixture {
	tb.Helper()
	sandtest.NeedFUSE(tb)
	f := &fixture{TB: tb, backing: tb.TempDir(), mount: tb.TempDir()}
	c := Config{Decide: f.decide, Apply: f.apply, Served: []string{f.backing}, Touch: f.touch,
		Toucher: func(tid int) bool { return int64(tid) == f.toucher.Load() },
		Notice:  func(text string) { f.log(&f.notices, text) }}
	l := defaultLimits()
	for _, o := range options {
		o(f, &c, &l)
	}
	var err error
	if f.fs, err = serve(sandtest.FUSE(tb, f.mount, MountOptions), c, l); err != nil {
		tb.Fatal(err)
	}
	tb.Cleanup(func() { _ = f.fs.Close() })
	// The runtime polls each file that it opens while it holds a processor, which
	// the server may need. After one refusal the kernel stops asking.
	fd := f.open(".poll", unix.O_CREAT|unix.O_WRONLY)
	_, _ = unix.Poll([]unix.PollFd{{Fd: int32(fd), Events: unix.POLLIN}}, 0)
	f.ok(unix.Close(fd))
	f.ok(unix.Unlink(f.in(".poll")))
	f.take(&f.requests)
	f.take(&f.changes)
	return f
}

func (f *fixture) in(name string) string  { return filepath.Join(f.mount, f.backing, name) }
func (f *fixture) out(name string) string { return filepath.Join(f.backing, name) }

func (f *fixture) short(path string) string {
	if path == f.backing {
		return "."
	}
	return strings.TrimPrefix(path, f.backing+"/")
}

func (f *fixture) log(to *[]string, line string) {
	f.mu.Lock()
	defer f.mu.Unlock()
	*to = append(*to, strings.Join(strings.Fields(line), " "))
}

func (f *fixture) take(from *[]string) []string {
	f.mu.Lock()
	defer f.mu.Unlock()
	lines := *from
	*from = nil
	return lines
}

func (f *fixture) has(in *[]string, line string) bool {
	f.mu.Lock()
	defer f.mu.Unlock()
	return slices.Contains(*in, line)
}

// permit sets the policy. The rule sees relative paths.
func (f *fixture) permit(rule func(context.Context, policy.Request) bool) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.rule = rule
}

func (f *fixture) deny(path string, ops ...policy.Op) {
	f.permit(func(_ context.Context, r policy.Request) bool {
		return r.Path != path && r.To != path || len(ops) > 0 && !slices.Contains(ops, r.Op)
	})
}

// recordWith stands in for the recorder. It sees relative paths.
func (f *fixture) recordWith(record func(checkpoint.Change, func() error) error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.record = record
}

func (f *fixture) decide(ctx context.Context, r policy.Request) policy.Verdict {
	r.Path, r.To = f.short(r.Path), f.short(r.To)
	f.log(&f.requests, fmt.Sprint(r.Op, " ", r.Path, " ", r.To, " ", strings.Join(r.Keys, ",")))
	f.mu.Lock()
	rule := f.rule
	f.mu.Unlock()
	if rule != nil && !rule(ctx, r) {
		return policy.Verdict{Decision: policy.Deny}
	}
	return policy.Verdict{Decision: policy.Allow}
}

var changeNames = map[checkpoint.Op]string{checkpoint.Write: "write", checkpoint.Create: "create",
	checkpoint.Remove: "remove", checkpoint.Rename: "rename", checkpoint.Link: "link", checkpoint.Attr: "attr"}

func (f *fixture) apply(_ context.Context, pid int, c checkpoint.Change, do func() error) error {
	if pid == 0 {
		f.Errorf("the change to %s has no process", c.Path)
	}
	c.Path, c.To = f.short(c.Path), f.short(c.To)
	f.log(&f.changes, changeNames[c.Op]+" "+c.Path+" "+c.To)
	f.mu.Lock()
	record := f.record
	f.mu.Unlock()
	if record != nil {
		return record(c, do)
	}
	return do()
}

func (f *fixture) touch(path string) {
	var st unix.Stat_t
	if unix.Lstat(f.mount+path, &st) == nil {
		f.touchWith(path, st.Mtim)
	}
	f.log(&f.touched, f.short(path))
}

func (f *fixture) touchWith(path string, mtime unix.Timespec) {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	f.toucher.Store(int64(unix.Gettid()))
	defer f.toucher.Store(-1)
	_ = unix.UtimesNanoAt(cwd, f.mount+path, []unix.Timespec{omitted, mtime}, unix.AT_SYMLINK_NOFOLLOW)
}

func (f *fixture) ok(err error) {
	f.Helper()
	if err != nil {
		f.Fatal(err)
	}
}

func (f *fixture) fails(what string, err, want error) {
	f.Helper()
	if !errors.Is(err, want) {
		f.Errorf("%s: got %v, want %v", what, err, want)
	}
}

func (f *fixture) logged(from *[]string, want ...string) {
	f.Helper()
	if got := f.take(from); !slices.Equal(got, want) {
		f.Errorf("got %q, want %q", got, want)
	}
}

// put writes a file from outside.
func (f *fixture) put(name, content string) {
	f.Helper()
	f.ok(os.MkdirAll(filepath.Dir(f.out(name)), 0o755))
	f.ok(os.WriteFile(f.out(name), []byte(content), 0o644))
}

func (f *fixture) write(name, content string) error {
	return os.WriteFile(f.in(name), []byte(content), 0o644)
}

func (f *fixture) open(name string, flags int) int {
	f.Helper()
	fd, err := unix.Open(f.in(name), flags|unix.O_CLOEXEC, 0o644)
	f.ok(err)
	return fd
}

// keep opens a file until the test ends.
func (f *fixture) keep(name string, flags int) int {
	f.Helper()
	fd := f.open(name, flags)
	f.Cleanup(func() { closeFD(fd) })
	return fd
}

// text is a file's content, or the error in brackets.
func text(path string) string {
	content, err := os.ReadFile(path)
	if err != nil {
		return "[" + errors.Unwrap(err).Error() + "]"
	}
	return string(content)
}

const (
	denied = "[permission denied]"
	absent = "[no such file or directory]"
)

func names(dir string) string {
	entries, err := os.ReadDir(dir)
	if err != nil {
		return "[" + errors.Unwrap(err).Error() + "]"
	}
	var all []string
	for _, e := range entries {
		all = append(all, e.Name())
	}
	return strings.Join(all, " ")
}

func (f *fixture) holds(path, want string) {
	f.Helper()
	if got := text(path); got != want {
		f.Errorf("%s holds %q, want %q", path, got, want)
	}
}

func (f *fixture) stat(path string) unix.Stat_t {
	f.Helper()
	var st unix.Stat_t
	f.ok(unix.Lstat(path, &st))
	return st
}

func (f *fixture) eventually(what string, done func() bool) {
	f.Helper()
	for end := time.Now().Add(20 * time.Second); !done(); time.Sleep(time.Millisecond) {
		if time.Now().After(end) {
			f.Fatalf("gave up waiting until %s", what)
		}
	}
}

// quiet returns when the watcher has handled every event so far.
func (f *fixture) quiet() {
	f.Helper()
	name := fmt.Sprint(".quiet", time.Now().UnixNano())
	f.put(name, "")
	f.eventually("the watcher is idle", func() bool { return f.has(&f.touched, name) })
	f.ok(unix.Unlink(f.in(name)))
}

// shell is a script that runs in the folder, inside. The child changes folder
// itself: until its exec the runtime could not answer it.
func (f *fixture) shell(script string) *exec.Cmd {
	return exec.Command(sandtest.NeedProgram(f, "bash"), "-c", `cd "$0" && `+script, f.in(""))
}

func (f *fixture) run(script string) string {
	f.Helper()
	out, err := f.shell(script).CombinedOutput()
	if err != nil {
		f.Fatalf("%s: %v\n%s", script, err, out)
	}
	return strings.TrimSpace(string(out))
}

func write(fd int, content string) error {
	_, err := unix.Write(fd, []byte(content))
	return err
}

func pread(fd int) string {
	buf := make([]byte, 4096)
	n, err := unix.Pread(fd, buf, 0)
	if err != nil {
		return "[" + err.Error() + "]"
	}
	return string(buf[:n])
}

func tryOpen(path string, flags int) error {
	fd, err := unix.Open(path, flags|unix.O_CLOEXEC, 0o644)
	if err == nil {
		closeFD(fd)
	}
	return err
}
