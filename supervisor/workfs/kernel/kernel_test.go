package kernel

import (
	"errors"
	"fmt"
	"io"
	"log"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/hanwen/go-fuse/v2/fuse"
	"golang.org/x/sys/unix"

	"belay/internal/sandtest"
)

func TestMain(m *testing.M) { sandtest.Main(m) }

// empty has no files, and holds the lookup of each name that starts with "held".
type empty struct {
	fuse.RawFileSystem
	held               atomic.Int32
	release, unmounted chan struct{}
}

func (e *empty) Lookup(cancel <-chan struct{}, _ *fuse.InHeader, name string, _ *fuse.EntryOut) fuse.Status {
	if strings.HasPrefix(name, "held") {
		e.held.Add(1)
		select {
		case <-e.release:
		case <-cancel:
		}
	}
	return fuse.ENOENT
}

func (e *empty) OnUnmount() { close(e.unmounted) }

func mount(t *testing.T) (fs *empty, c *Conn, dir string) {
	sandtest.NeedFUSE(t)
	fs = &empty{RawFileSystem: fuse.NewDefaultRawFileSystem(), release: make(chan struct{}), unmounted: make(chan struct{})}
	dir = t.TempDir()
	t.Cleanup(func() {
		until(t, "the connection has ended", func() bool {
			select {
			case <-fs.unmounted:
				return true
			default:
				return false
			}
		})
	})
	c, err := Open(sandtest.FUSE(t, dir, nil), fs, &fuse.MountOptions{MaxWrite: 1 << 16, Logger: log.New(io.Discard, "", 0)})
	if err != nil {
		t.Fatal(err)
	}
	go c.Serve()
	return fs, c, dir
}

func until(t *testing.T, what string, holds func() bool) {
	t.Helper()
	for end := time.Now().Add(time.Minute); !holds(); time.Sleep(time.Millisecond) {
		if time.Now().After(end) {
			t.Fatalf("gave up waiting until %s", what)
		}
	}
}

func wantMissing(t *testing.T, path string) {
	if err := unix.Lstat(path, new(unix.Stat_t)); !errors.Is(err, unix.ENOENT) {
		t.Errorf("%s: %v", path, err)
	}
}

func TestWorkersComeForHeldRequestsAndGoAfterwards(t *testing.T) {
	const many = 40
	fs, c, dir := mount(t)
	release := sync.OnceFunc(func() { close(fs.release) })
	defer release()
	until(t, "the standby dozes", c.dozing.Load)
	var callers sync.WaitGroup
	for i := range many {
		callers.Go(func() { wantMissing(t, fmt.Sprint(dir, "/held", i)) })
	}
	until(t, "all are held", func() bool { return fs.held.Load() == many })
	wantMissing(t, dir+"/free")

	release()
	callers.Wait()
	until(t, "one worker is left, and nothing ticks", func() bool { return c.count.Load() == 1 && c.dozing.Load() })
}

func TestNoRequestIsLostAsWorkersComeAndGo(t *testing.T) {
	_, _, dir := mount(t)
	var callers sync.WaitGroup
	for caller := range 8 {
		callers.Go(func() {
			for i := range 200 {
				wantMissing(t, fmt.Sprint(dir, "/", caller, "-", i))
				if i%40 == caller {
					time.Sleep(2 * patience)
				}
			}
		})
	}
	callers.Wait()
}

func TestTheEndOfTheConnectionInterruptsWhatIsHeld(t *testing.T) {
	fs, c, dir := mount(t)
	var caller sync.WaitGroup
	caller.Go(func() { wantMissing(t, dir+"/held") })
	until(t, "it is held", func() bool { return fs.held.Load() == 1 })
	c.end()
	caller.Wait()
}
