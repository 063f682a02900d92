package audit

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"belay/internal/sandtest"
	"belay/policy"
	"belay/settings"
	"belay/supervisor/event"
)

const day = 24 * time.Hour

func TestRotationKeepsTheChain(t *testing.T) {
	r := newRig(t, t.TempDir())
	r.limits.RotateSize = 1000
	path := r.run("a", 20)
	parts, events := partsOf(path), r.events(path)
	if len(parts) < 3 || len(events) != 20 || events[19].Target != "file 20" {
		t.Fatalf("%d parts, %d events", len(parts), len(events))
	}
	r.want()
	inFirst := strings.Count(r.read(parts[0]), "\n")
	r.must(os.Remove(parts[1]))
	r.want(fmt.Sprint("removed ", inFirst+1))
}

func TestManyRunsWriteWhileOthersRead(t *testing.T) {
	r := newRig(t, t.TempDir())
	r.limits.RotateSize = 2000
	r.run("first", 1)
	var group sync.WaitGroup
	for i := range 8 {
		w := r.begin(fmt.Sprint("run", i), 0)
		group.Go(func() {
			var err error
			for n := range 50 {
				err = errors.Join(err, w.Append(r.event(policy.Deny, fmt.Sprint(n))), r.note(event.Event{Kind: event.KindPolicy}))
			}
			if err = errors.Join(err, w.Close()); err != nil {
				t.Error(err)
			}
		})
		group.Go(func() {
			n := 0
			for e, err := range Follow(t.Context(), w.Path()) {
				if n++; err != nil || e.Target != fmt.Sprint(n-1) {
					t.Errorf("event %d is %q: %v", n, e.Target, err)
				}
			}
			if n != 50 {
				t.Errorf("followed %d events", n)
			}
		})
	}
	for range 5 {
		r.want()
	}
	group.Wait()
	if v := r.want(); v.Runs != 9 || v.Records != 3+8*102 {
		t.Errorf("%+v", v)
	}
}

func TestExpiryIsNoTampering(t *testing.T) {
	r := newRig(t, t.TempDir())
	r.limits.RotateSize, r.limits.MaxAge = 1000, settings.Age(10*day)
	live := r.begin("live", 1)
	for i := range 30 {
		if r.clock = r.clock.Add(day); i == 15 {
			if !slices.Contains(Runs(r.dir, workspace), live.Path()) {
				t.Fatal("a live run has expired")
			}
			r.must(live.Close())
		}
		r.run(fmt.Sprintf("%02d", i), 8)
		r.want()
	}
	kept := Runs(r.dir, workspace)
	old, _ := filepath.Glob(filepath.Join(filepath.Dir(kept[0]), "0*"))
	if len(kept) != 11 || RunID(kept[0]) != "19" || len(old) > 0 || sizeOf(partPath(r.index(), 1)) > 0 {
		t.Fatalf("kept %q, %q and %q", kept, old, partsOf(r.index()))
	}
	r.must(os.Remove(partsOf(r.index())[0]))
	if v, _ := Verify(r.dir, r.key); len(v.Faults) == 0 || v.Faults[0].Code != Removed {
		t.Errorf("the oldest part that is kept was not missed: %+v", v)
	}
}

func TestTheOldestGoWhenTheLogIsTooLarge(t *testing.T) {
	r := newRig(t, t.TempDir())
	var paths []string
	for _, run := range []string{"a", "b", "c", "d"} {
		r.clock = r.clock.Add(day)
		paths = append(paths, r.run(run, 30))
	}
	// Neither an old date on a file nor a want of room excuses a removal.
	r.must(errors.Join(os.Remove(paths[0]), os.Chtimes(paths[3], time.Unix(1, 0), time.Unix(1, 0))))
	r.limits.MaxSize, r.clock = 25_000, r.clock.Add(day)
	paths = append(paths, r.run("e", 30))
	if kept := Runs(r.dir, workspace); !slices.Equal(kept, paths[3:]) {
		t.Errorf("kept %q", kept)
	}
	r.want("removed 1")
}

func TestAFloodIsFoldedWithCounts(t *testing.T) {
	r := newRig(t, t.TempDir())
	w := r.begin("a", 0)
	const each = denialBurst + 1000
	for i := range each {
		r.must(errors.Join(w.Append(r.event(policy.Allow, "same")), w.Append(r.event(policy.Deny, fmt.Sprint(i))), w.Append(r.event(policy.Audit, fmt.Sprint(i)))))
	}
	r.must(w.Close())
	records, times := map[policy.Decision]int{}, map[policy.Decision]uint64{}
	var last string
	for _, e := range r.events(w.Path()) {
		records[e.Decision]++
		if times[e.Decision] += e.Times(); e.Decision == policy.Deny {
			last = e.LastTarget
		}
	}
	if times[policy.Allow] != each || times[policy.Deny] != each || records[policy.Audit] != each || last != fmt.Sprint(each-1) ||
		records[policy.Allow] > 2*maxRepeats || records[policy.Deny] > denialBurst+100 {
		t.Errorf("%v records stand for %v, up to %q", records, times, last)
	}
	r.want()
}

func TestFoldedEventsAreWrittenSoonOrCounted(t *testing.T) {
	r := newRig(t, t.TempDir())
	w := r.begin("a", 0)
	for range maxRepeats + 1 {
		r.must(w.Append(r.event(policy.Deny, "same")))
	}
	for e, err := range Follow(t.Context(), w.Path()) {
		if r.must(err); e.Count == 1 {
			break
		}
	}
	r.must(w.Append(r.event(policy.Deny, "same")))
	r.kill(w)
	if note := r.want("note unwritten").Notes[0]; !strings.Contains(note.Text, " 1 of") {
		t.Error(note)
	}
}

func TestAFullDiskLosesNothingInSilence(t *testing.T) {
	dir := sandtest.Tmpfs(t, 64<<10)
	r := newRig(t, dir)
	w := r.begin("a", 0)
	var err error
	written := 0
	for ; err == nil; written++ {
		err = w.Try(r.event(policy.Allow, fmt.Sprint(written)))
	}
	if !errors.Is(err, unix.ENOSPC) {
		t.Fatal(err)
	}
	for i := range maxHeld + 7 {
		if w.Append(r.event(policy.Deny, fmt.Sprint("held ", i))) == nil {
			t.Fatal("a full disk took a record")
		}
	}
	r.want()
	sandtest.Resize(t, dir, 1<<20)
	r.must(errors.Join(w.Try(r.event(policy.Allow, "again")), w.Close()))
	r.want()
	after := r.events(w.Path())[written-1:]
	if len(after) != maxHeld+2 || after[0].Target != "held 0" || !strings.HasPrefix(after[maxHeld].Target, "7 events were lost") {
		t.Errorf("%d events follow, from %+v", len(after), after[0])
	}
}

func TestAPlainFileOfEventsIsRead(t *testing.T) {
	const line = `{"v":1,"seq":1,"time":"2026-01-02T03:04:05Z","run":"r","kind":"file","op":"read","target":"/p/.env","decision":"deny","rule":"secrets","pid":7}` + "\n"
	r := newRig(t, t.TempDir())
	for text, want := range map[string]string{
		line + "\n" + line[:40]: "denied read `/p/.env` by rule \"secrets\"",
		line + "damage\n":       "line 2",
		`{"v":99}` + "\n":       "upgrade belay",
	} {
		r.write(r.dir+"/events", text)
		var last string
		for e, err := range Events(r.dir + "/events") {
			if last = e.Sentence(); err != nil {
				last = err.Error()
			}
		}
		if !strings.Contains(last, want) {
			t.Errorf("got %q, want %q", last, want)
		}
	}
}

// BenchmarkRun is all that the log adds to a run with a local key, from its start to its end.
func BenchmarkRun(b *testing.B) {
	place := settings.Place{Dirs: settings.Dirs{State: b.TempDir()}, Settings: settings.Defaults()}
	r := newRig(b, "")
	for i := 0; b.Loop(); i++ {
		var err error
		r.Log, err = Open(place)
		r.must(err)
		r.run(fmt.Sprint(i), 3)
	}
}

func BenchmarkAppend(b *testing.B) {
	r := newRig(b, b.TempDir())
	w := r.begin("a", 0)
	for i := 0; b.Loop(); i++ {
		r.clock = r.clock.Add(time.Millisecond)
		r.must(w.Append(r.event(policy.Audit, fmt.Sprint(i))))
	}
	r.must(w.Close())
}
