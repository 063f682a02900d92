package audit

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"iter"
	"os"
	"path/filepath"
	"syscall"
	"time"

	"belay/supervisor/event"
)

// followPoll is how often Follow looks for more.
const followPoll = 100 * time.Millisecond

// snapshot is the files of a chain at one moment, which a rotation does not disturb.
type snapshot struct {
	path  string
	parts []string
	// current is nil if the file is missing.
	current *os.File
}

func takeSnapshot(path string) (*snapshot, error) {
	if locks, err := os.Open(headPath(path)); err == nil {
		defer locks.Close()
		release, err := filesLock.take(locks, shared)
		if err != nil {
			return nil, err
		}
		defer release()
	}
	return snapshotLocked(path)
}

func snapshotLocked(path string) (s *snapshot, err error) {
	s = &snapshot{path: path}
	// A folder may hold thousands of runs, and few have parts. Only the index loses its first.
	if RunID(path) == indexName || sizeOf(partPath(path, 1), partPath(path, 2)) > 0 {
		s.parts = partsOf(path)
	}
	if s.current, err = os.Open(path); errors.Is(err, fs.ErrNotExist) {
		return s, nil
	}
	return s, err
}

func (s *snapshot) close() { _ = s.current.Close() }

func (s *snapshot) isEmpty() bool { return s.current == nil && len(s.parts) == 0 }

// position is a place in a chain: a file, counted from 0, and the lines and bytes before it there.
type position struct {
	file, line int
	offset     int64
}

// line is a line of a chain, without its end.
type line struct {
	text []byte
	path string
	// after is the place just past it.
	after position
	// torn says that the file ends before the line does.
	torn bool
}

func (s *snapshot) lines(from position) iter.Seq2[line, error] {
	return func(yield func(line, error) bool) {
		at := from
		for ; at.file < len(s.parts); at = (position{file: at.file + 1}) {
			part, err := os.Open(s.parts[at.file])
			if err != nil {
				yield(line{}, err)
				return
			}
			more := readLines(part, at, yield)
			if _ = part.Close(); !more {
				return
			}
		}
		if s.current != nil {
			readLines(s.current, at, yield)
		}
	}
}

func readLines(file *os.File, at position, yield func(line, error) bool) (more bool) {
	// Only Follow starts in the middle, so that all else can read a pipe.
	if at.offset > 0 {
		if _, err := file.Seek(at.offset, io.SeekStart); err != nil {
			yield(line{}, err)
			return false
		}
	}
	reader := bufio.NewReader(file)
	for {
		text, err := reader.ReadBytes('\n')
		if err != nil && !errors.Is(err, io.EOF) {
			yield(line{}, err)
			return false
		}
		at.line, at.offset = at.line+1, at.offset+int64(len(text))
		if len(text) > 0 && !yield(line{bytes.TrimSuffix(text, []byte("\n")), file.Name(), at, err != nil}, nil) {
			return false
		}
		if err != nil {
			return true
		}
	}
}

// events yields the events from a position on, and moves it. It reports whether it came to the end.
func events(path string, at *position, yield func(event.Event, error) bool) bool {
	s, err := takeSnapshot(path)
	if err == nil && s.isEmpty() {
		err = &fs.PathError{Op: "open", Path: path, Err: syscall.ENOENT}
	}
	if err != nil {
		yield(event.Event{}, err)
		return false
	}
	defer s.close()
	for l, err := range s.lines(*at) {
		if err == nil && (l.torn || len(bytes.TrimSpace(l.text)) == 0) {
			continue
		}
		var e event.Event
		if err == nil {
			if e, err = event.Parse(l.text); err != nil {
				err = fmt.Errorf("%s: line %d: %w", l.path, l.after.line, err)
			}
		}
		if *at = l.after; !yield(e, err) || err != nil {
			return false
		}
	}
	return true
}

// Events yields the events of a run's log, in all its parts, or of a plain file
// of events. It passes over a line that a crash cut short, and checks no HMAC.
func Events(path string) iter.Seq2[event.Event, error] {
	return func(yield func(event.Event, error) bool) { events(path, &position{}, yield) }
}

// Follow is Events, and goes on until the run or the context ends.
func Follow(ctx context.Context, path string) iter.Seq2[event.Event, error] {
	return func(yield func(event.Event, error) bool) {
		var at position
		for live := Live(path); events(path, &at, yield) && live; live = Live(path) {
			select {
			case <-ctx.Done():
				return
			case <-time.After(followPoll):
			}
		}
	}
}

// Outside lists what Record logged for a workspace, or for none, oldest first.
func Outside(dir, workspace string) (found []event.Event, err error) {
	for e, err := range Events(logPath(dir, indexName)) {
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return found, err
		}
		if err == nil && e.Kind != kindAudit && (e.Dir == workspace || e.Dir == "") {
			found = append(found, e)
		}
	}
	return found, nil
}

// Story yields the events of these runs, one run after another, with those from outside among them by their time.
func Story(paths []string, outside []event.Event) iter.Seq2[event.Event, error] {
	return func(yield func(event.Event, error) bool) {
		rest := outside
		for _, path := range paths {
			for e, err := range Events(path) {
				for ; len(rest) > 0 && rest[0].Time.Before(e.Time); rest = rest[1:] {
					if !yield(rest[0], nil) {
						return
					}
				}
				if !yield(e, err) || err != nil {
					return
				}
			}
		}
		for _, e := range rest {
			if !yield(e, nil) {
				return
			}
		}
	}
}

// Around is the Story of one run: with what was done to its workspace from
// outside, from its start until that of the next run there.
func Around(path string) iter.Seq2[event.Event, error] {
	var workspace string
	var outside []event.Event
	for e, err := range Events(logPath(filepath.Dir(filepath.Dir(path)), indexName)) {
		// A fault of the index is for Verify to tell, and hides none of the run's own events.
		if err != nil {
			continue
		}
		if workspace != "" && e.Kind == kindAudit && e.Op == opOpen && e.Dir == workspace {
			break
		}
		if e.Kind == kindAudit && e.Run == RunID(path) {
			workspace = e.Dir
		} else if e.Kind != kindAudit && workspace != "" && e.Dir == workspace {
			outside = append(outside, e)
		}
	}
	return Story([]string{path}, outside)
}
