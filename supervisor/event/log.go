package event

import (
	"encoding/json"
	"fmt"
	"os"
)

// Log appends events to a plain file, one JSON line and one write each, so that a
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

// Parse reads one line of events.
func Parse(line []byte) (e Event, err error) {
	if err = json.Unmarshal(line, &e); err == nil && e.Version > Version {
		err = fmt.Errorf("it has version %d, and this belay reads up to %d\nhint: upgrade belay", e.Version, Version)
	}
	return e, err
}
