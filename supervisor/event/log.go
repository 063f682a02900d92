package event

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"iter"
	"os"
	"path/filepath"
	"strings"
)

// Log appends events to a file, one JSON line and one write each, so that a
// killed run leaves all that it saw.
type Log struct {
	file    *os.File
	encoder *json.Encoder
}

// OpenLog opens a log for appending. A new one is for its owner alone.
func OpenLog(path string) (*Log, error) {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		return nil, err
	}
	encoder := json.NewEncoder(file)
	encoder.SetEscapeHTML(false)
	return &Log{file, encoder}, nil
}

// Append writes one event.
func (l *Log) Append(e Event) error { return l.encoder.Encode(e) }

// Close closes the file.
func (l *Log) Close() error { return l.file.Close() }

// LogPath is where a project's state folder keeps a run's log.
func LogPath(project, run string) string { return filepath.Join(project, "runs", run+".jsonl") }

// LatestLog finds the newest run's log among project folders, or "" if there is none.
func LatestLog(projects ...string) string {
	var latest string
	for _, project := range projects {
		entries, _ := os.ReadDir(filepath.Dir(LogPath(project, "")))
		for _, entry := range entries {
			// A run's name starts with its time.
			if run, ok := strings.CutSuffix(entry.Name(), ".jsonl"); ok && (latest == "" || entry.Name() > filepath.Base(latest)) {
				latest = LogPath(project, run)
			}
		}
	}
	return latest
}

// Read yields a log's events. It passes over a last line that a crash cut short.
func Read(r io.Reader) iter.Seq2[Event, error] {
	return func(yield func(Event, error) bool) {
		lines := bufio.NewReader(r)
		for number := 1; ; number++ {
			line, err := lines.ReadBytes('\n')
			if errors.Is(err, io.EOF) {
				return
			}
			if err == nil && len(bytes.TrimSpace(line)) == 0 {
				continue
			}
			var e Event
			if err == nil {
				err = json.Unmarshal(line, &e)
			}
			if err == nil && e.Version > Version {
				err = fmt.Errorf("it has version %d, and this belay reads up to %d\nhint: upgrade belay", e.Version, Version)
			}
			if err != nil {
				yield(Event{}, fmt.Errorf("line %d: %w", number, err))
				return
			}
			if !yield(e, nil) {
				return
			}
		}
	}
}
