package audit

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"belay/internal/sandtest"
	"belay/policy"
	"belay/settings"
	"belay/supervisor/event"
)

func TestMain(m *testing.M) { sandtest.Main(m) }

const workspace = "/work"

// tester is what the rig needs of a test or of a property's trial.
type tester interface {
	Helper()
	Fatalf(format string, args ...any)
}

// rig is a log with a clock of its own.
type rig struct {
	*Log
	t     tester
	clock time.Time
}

func newRig(t tester, dir string) *rig {
	r := &rig{t: t, clock: time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)}
	r.Log = &Log{dir: dir, key: []byte("made up"), limits: settings.Defaults().Audit, now: func() time.Time { return r.clock }}
	return r
}

func (r *rig) must(err error) {
	r.t.Helper()
	if err != nil {
		r.t.Fatalf("%v", err)
	}
}

func (r *rig) event(decision policy.Decision, target string) event.Event {
	return event.Event{Version: event.Version, Time: r.clock, Kind: policy.KindFile, Op: policy.OpRead, Decision: decision, Target: target}
}

// begin starts a run with the events "file 1" and so on.
func (r *rig) begin(run string, events int) *Writer {
	r.t.Helper()
	w, err := r.Begin(workspace, run)
	r.must(err)
	for i := range events {
		r.must(w.Append(r.event(policy.Deny, fmt.Sprint("file ", i+1))))
	}
	return w
}

func (r *rig) run(run string, events int) (path string) {
	r.t.Helper()
	w := r.begin(run, events)
	r.must(w.Close())
	return w.Path()
}

// kill leaves what a killed process would.
func (r *rig) kill(w *Writer) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.closed = true
	r.must(w.chain.close())
}

func (r *rig) index() string { return logPath(r.dir, indexName) }

func (r *rig) read(path string) string {
	r.t.Helper()
	text, err := os.ReadFile(path)
	r.must(err)
	return string(text)
}

func (r *rig) write(path, text string) { r.must(os.WriteFile(path, []byte(text), 0o600)) }

// edit rewrites a file's lines, each of which has its end.
func (r *rig) edit(path string, change func(lines []string) []string) {
	r.write(path, strings.Join(change(slices.Collect(strings.Lines(r.read(path)))), ""))
}

func (r *rig) events(path string) (all []event.Event) {
	r.t.Helper()
	for e, err := range Events(path) {
		r.must(err)
		all = append(all, e)
	}
	return all
}

// want verifies the log, and compares its faults and then its notes, each as "code record".
func (r *rig) want(findings ...string) Verified {
	r.t.Helper()
	v, err := Verify(r.dir, r.key)
	r.must(err)
	var got []string
	for _, f := range v.Faults {
		got = append(got, fmt.Sprint(f.Code, " ", f.Record))
	}
	for _, f := range v.Notes {
		got = append(got, "note "+f.Code)
	}
	if !slices.Equal(got, findings) {
		r.t.Fatalf("found %q, want %q: %+v", got, findings, v)
	}
	return v
}
