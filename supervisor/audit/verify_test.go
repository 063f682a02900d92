package audit

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"belay/supervisor/event"
)

func TestTamperingIsNamed(t *testing.T) {
	for name, c := range map[string]struct {
		change func([]string) []string
		want   string
	}{
		"a decision":    {func(l []string) []string { l[2] = strings.Replace(l[2], "deny", "allow", 1); return l }, "edited 3"},
		"a number":      {func(l []string) []string { l[2] = strings.Replace(l[2], `"record":3`, `"record":4`, 1); return l }, "edited 3"},
		"a later field": {func(l []string) []string { l[0] = strings.Replace(l[0], "}\n", `,"op":"x"}`+"\n", 1); return l }, "edited 1"},
		"the first":     {func(l []string) []string { return l[1:] }, "removed 1"},
		"the middle":    {func(l []string) []string { return slices.Delete(l, 1, 3) }, "removed 2"},
		"a swap":        {func(l []string) []string { l[1], l[3] = l[3], l[1]; return l }, "moved 2"},
		"a copy":        {func(l []string) []string { return slices.Insert(l, 3, l[0]) }, "inserted 4"},
		"a new line":    {func(l []string) []string { return slices.Insert(l, 1, "{}\n") }, "inserted 2"},
		"the last":      {func(l []string) []string { return l[:4] }, "cut-off 5"},
		"half the last": {func(l []string) []string { l[4] = l[4][:50]; return l }, "cut-off 5"},
		"everything":    {func([]string) []string { return nil }, "cut-off 1"},
	} {
		for _, end := range []string{"closed", "killed", "live"} {
			t.Run(name+" "+end, func(t *testing.T) {
				r := newRig(t, t.TempDir())
				w := r.begin("a", 5)
				switch end {
				case "closed":
					r.must(w.Close())
				case "killed":
					r.kill(w)
				default:
					defer r.kill(w)
				}
				r.want()
				r.edit(w.Path(), c.change)
				if f := r.want(c.want).Faults[0]; f.File != w.Path() || uint64(f.Line) != f.Record || !strings.Contains(f.Text, fmt.Sprint("record ", f.Record)) {
					t.Errorf("%+v", f)
				}
			})
		}
	}
}

func TestWholeFilesAreMissed(t *testing.T) {
	for name, c := range map[string]struct {
		change func(r *rig, a, b string)
		want   []string
	}{
		"a run":              {func(r *rig, a, _ string) { r.must(removeAll([]string{a})) }, []string{"removed 1"}},
		"a run and its head": {func(r *rig, _, b string) { r.must(removeAll([]string{b, headPath(b)})) }, []string{"removed 1"}},
		"a head":             {func(r *rig, a, _ string) { r.must(os.Remove(headPath(a))) }, []string{"bad-head 0"}},
		"an edited head": {func(r *rig, a, _ string) {
			r.write(headPath(a), strings.Replace(r.read(headPath(a)), `"records":3`, `"records":2`, 1))
		}, []string{"bad-head 0"}},
		"one run for another": {func(r *rig, a, b string) { r.write(a, r.read(b)); r.write(headPath(a), r.read(headPath(b))) }, []string{"edited 1"}},
		"a run made up":       {func(r *rig, a, _ string) { r.write(strings.Replace(a, "a.jsonl", "c.jsonl", 1), r.read(a)) }, []string{"unlisted 0"}},
		"the index":           {func(r *rig, _, _ string) { r.must(removeAll([]string{r.index(), headPath(r.index())})) }, []string{"removed 1"}},
		"the index, and then a run begins": {func(r *rig, _, _ string) {
			r.must(removeAll([]string{r.index(), headPath(r.index())}))
			r.run("c", 1)
		}, []string{"unlisted 0", "unlisted 0"}},
		"a run and its entries, and then a run begins": {func(r *rig, _, b string) {
			r.must(removeAll([]string{b, headPath(b)}))
			r.edit(r.index(), func(l []string) []string { return l[:2] })
			r.want("cut-off 3")
			r.run("c", 1)
		}, []string{"removed 3"}},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, t.TempDir())
			a, b := r.run("a", 3), r.run("b", 3)
			r.want()
			c.change(r, a, b)
			r.want(c.want...)
		})
	}
}

func TestAnEarlierHeadDoesNotPass(t *testing.T) {
	r := newRig(t, t.TempDir())
	w := r.begin("a", 2)
	log, head := r.read(w.Path()), r.read(headPath(w.Path()))
	r.must(errors.Join(w.Append(r.event("deny", "later")), w.Close()))
	r.write(w.Path(), log)
	r.write(headPath(w.Path()), head)
	r.want("cut-off 3")
}

// A crash can come after any byte of a record, and before its head.
func TestACrashIsNoTampering(t *testing.T) {
	for _, short := range []int{0, 1, 30, 200} {
		r := newRig(t, t.TempDir())
		w := r.begin("a", 2)
		heads := map[string]string{w.Path(): r.read(headPath(w.Path())), r.index(): r.read(headPath(r.index()))}
		r.must(errors.Join(w.Append(r.event("deny", "last")), r.note(event.Event{Kind: event.KindPolicy})))
		r.kill(w)
		for path, head := range heads {
			text := r.read(path)
			r.write(path, text[:len(text)-short])
			r.write(headPath(path), head)
		}
		notes, events := []string{"note torn", "note torn"}, 2
		if short == 0 {
			notes, events = nil, 3
		}
		r.want(notes...)
		r.run("b", 1)
		r.want(notes...)
		if got := len(r.events(w.Path())); got != events {
			t.Errorf("%d bytes short: read %d events, want %d", short, got, events)
		}
	}
}

func TestAnotherKeyNeitherVerifiesNorWrites(t *testing.T) {
	r := newRig(t, t.TempDir())
	r.run("a", 1)
	own := r.key
	r.key = []byte("another")
	_, unverified := Verify(r.dir, r.key)
	_, unwritten := r.Begin(workspace, "b")
	if !errors.Is(unverified, errOtherKey) || !errors.Is(unwritten, errOtherKey) {
		t.Errorf("%v; %v", unverified, unwritten)
	}
	r.key = own
	r.want()
}

func TestAnyChangedByteIsFound(t *testing.T) {
	r := newRig(t, t.TempDir())
	r.limits.RotateSize = 1000
	path := r.run("a", 10)
	files := append(partsOf(path), path, r.index())
	rapid.Check(t, func(t *rapid.T) {
		file := rapid.SampledFrom(files).Draw(t, "file")
		text := r.read(file)
		defer r.write(file, text)
		from := rapid.IntRange(0, len(text)-1).Draw(t, "from")
		to := rapid.IntRange(from+1, len(text)).Draw(t, "to")
		changed := text[:from] + rapid.StringN(0, 3, -1).Draw(t, "in its place") + text[to:]
		r.write(file, changed)
		// What merely follows the last record is reported as torn.
		if v, err := Verify(r.dir, r.key); err != nil || len(v.Faults) == 0 && !strings.HasPrefix(changed, text) {
			t.Fatalf("%+v, %v", v, err)
		}
	})
}

func FuzzVerify(f *testing.F) {
	r := newRig(f, f.TempDir())
	path := r.run("a", 2)
	log, head := r.read(path), r.read(headPath(path))
	f.Add(log, head)
	f.Add(log[:100], "{}")
	f.Fuzz(func(t *testing.T, otherLog, otherHead string) {
		r.t = t
		r.write(path, otherLog)
		r.write(headPath(path), otherHead)
		if v, err := Verify(r.dir, r.key); err != nil || len(v.Faults) == 0 && !strings.HasPrefix(otherLog, log) {
			t.Errorf("%+v, %v", v, err)
		}
	})
}
