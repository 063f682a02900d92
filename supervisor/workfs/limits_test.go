package workfs

import (
	"context"
	"fmt"
	"os"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"belay/checkpoint"
	"belay/policy"
)

// unjudged allows all, and records and logs nothing.
func unjudged(_ *fixture, c *Config, _ *limits) {
	c.Decide = func(context.Context, policy.Request) policy.Verdict { return policy.Verdict{Decision: policy.Allow} }
	c.Apply = func(_ context.Context, _ int, _ checkpoint.Change, do func() error) error { return do() }
}

func untouched(_ *fixture, c *Config, _ *limits) { c.Touch = nil }

func TestTablesAndDescriptorsStayBounded(t *testing.T) {
	const limit = 200
	for _, prunes := range []bool{true, false} {
		t.Run(fmt.Sprint("prunes=", prunes), func(t *testing.T) {
			f := newFixture(t, unjudged, untouched, func(_ *fixture, _ *Config, l *limits) {
				l.nodes, l.absent, l.prunes = limit, limit, prunes
			})
			s, perFolder := f.fs.s, limit
			if prunes && s.kernel.Prunes() {
				perFolder = 4
			}
			descriptors := func() int { return len(strings.Fields(names("/proc/self/fd"))) }
			before := descriptors()
			for i := range 5 * limit {
				f.put(fmt.Sprint("tree/d", i/perFolder, "/f", i), "x")
			}
			for i := range 5 * limit {
				f.holds(f.in(fmt.Sprint("tree/d", i/perFolder, "/f", i)), "x")
				f.holds(f.in(fmt.Sprint("tree/d", i/perFolder, "/missing", i)), absent)
			}
			f.eventually("the tables have shrunk", func() bool {
				s.mu.Lock()
				defer s.mu.Unlock()
				return len(s.nodes) <= limit && s.absent <= limit && len(s.watcher.folders) <= limit && len(s.handles) == 0
			})
			f.eventually("the descriptors are closed", func() bool { return descriptors() <= before })
		})
	}
}

func TestAFolderLargerThanTheTableIsListedWhole(t *testing.T) {
	f := newFixture(t, unjudged, func(_ *fixture, _ *Config, l *limits) { l.nodes = 100 })
	f.ok(os.Mkdir(f.out("d"), 0o755))
	for i := range 1500 {
		f.ok(unix.Mknod(f.out(fmt.Sprint("d/a rather long name ", i)), unix.S_IFREG|0o644, 0))
	}
	for range 2 {
		if in, out := names(f.in("d")), names(f.out("d")); in != out {
			t.Errorf("the listing has %d bytes inside and %d outside", len(in), len(out))
		}
	}
}

func TestOpenFilesHaveALimit(t *testing.T) {
	f := newFixture(t, func(_ *fixture, _ *Config, l *limits) { l.handles = 8 })
	f.eventually("nothing is open", func() bool { return len(f.fs.s.allHandles()) == 0 })
	for i := range 8 {
		lock := unix.Flock(f.keep(fmt.Sprint(i), unix.O_CREAT|unix.O_RDWR), unix.LOCK_EX)
		if i < 2 {
			f.ok(lock)
		} else {
			f.fails("a lock too many", lock, unix.ENOLCK)
		}
	}
	f.fails("a file too many", tryOpen(f.in("0"), unix.O_RDONLY), unix.ENFILE)
}
