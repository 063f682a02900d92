package supervisor

import (
	"bytes"
	"context"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"belay/checkpoint"
	"belay/internal/posix"
	"belay/policy"
	"belay/supervisor/event"
	"belay/supervisor/model/dlp"
)

const (
	// markerSettle is how long after its last change a file is looked at again.
	markerSettle = 200 * time.Millisecond
	maxWatched   = 10_000
)

// markerWatch notices a model that has seen [REDACTED:…] and writes it back over the real value.
type markerWatch struct {
	// armed is set by the run's first redaction. Until then no file is read.
	armed atomic.Bool
	mu    sync.Mutex
	files map[string]*watchedFile
}

// watchedFile is what a file held before the agent changed it.
type watchedFile struct {
	values  []dlp.Finding
	markers int
	pid     int
	timer   *time.Timer
}

// applyWatched is apply, with an eye on the files that hold what DLP hides.
func (r *Run) applyWatched(ctx context.Context, pid int, change checkpoint.Change, do func() error) error {
	path := change.Path
	if change.Op == checkpoint.Rename {
		path = change.To
	}
	if r.models.markers.armed.Load() && (change.Op == checkpoint.Write || change.Op == checkpoint.Rename) && posix.Within(path, r.info.Workspace) {
		if file := r.watchFile(path, pid); file != nil {
			defer file.timer.Reset(markerSettle)
		}
	}
	return r.apply(ctx, pid, change, do)
}

func (r *Run) watchFile(path string, pid int) *watchedFile {
	w := &r.models.markers
	w.mu.Lock()
	defer w.mu.Unlock()
	if file := w.files[path]; file != nil || len(w.files) == maxWatched {
		return file
	}
	content := readPlainFile(path)
	file := &watchedFile{markers: dlp.Markers(content), pid: pid, timer: time.AfterFunc(markerSettle, func() { r.checkMarkers(path) })}
	for _, f := range dlp.New(r.policy.Load().DLP()).Scan(content) {
		if f.Hides() {
			f.Value = bytes.Clone(f.Value)
			file.values = append(file.values, f)
		}
	}
	if w.files == nil {
		w.files = map[string]*watchedFile{}
	}
	w.files[path] = file
	return file
}

func (r *Run) checkMarkers(path string) {
	w := &r.models.markers
	w.mu.Lock()
	defer w.mu.Unlock()
	file := w.files[path]
	if file == nil || len(file.values) == 0 {
		delete(w.files, path)
		return
	}
	content := readPlainFile(path)
	lost := slices.IndexFunc(file.values, func(f dlp.Finding) bool { return !bytes.Contains(content, f.Value) })
	if lost < 0 || dlp.Markers(content) <= file.markers {
		return
	}
	delete(w.files, path)
	dataType := file.values[lost].Type
	r.Emit(event.Event{
		Kind: event.KindDLP, Op: "marker", PID: file.pid, Decision: policy.Audit, Rule: "dlp", Category: dataType,
		Target: "a marker was written over a real " + dataType + " in " + path, Instead: "roll the file back to have the value again",
	})
}

func (r *Run) checkAllMarkers() {
	r.models.markers.mu.Lock()
	paths := slices.Sorted(maps.Keys(r.models.markers.files))
	r.models.markers.mu.Unlock()
	for _, path := range paths {
		r.checkMarkers(path)
	}
}
