package pins

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"sync"

	"golang.org/x/sys/unix"
)

const (
	version = 1
	suffix  = ".json"
	maxFile = 16 << 20
)

// Store is the user's pins. Several processes may use it at once.
type Store struct {
	dir  string
	mu   sync.Mutex
	read map[string]snapshot
}

// snapshot is a file's pins, good for as long as it is the same file.
type snapshot struct {
	info fs.FileInfo
	pins map[string]Pin
}

type document struct {
	Version int   `json:"version"`
	Pins    []Pin `json:"pins"`
}

// In returns the store in belay's state folder.
func In(state string) *Store {
	return &Store{dir: filepath.Join(state, "mcp-pins"), read: map[string]snapshot{}}
}

func (s *Store) path(server string) string {
	return filepath.Join(s.dir, url.PathEscape(server)+suffix)
}

// servers lists those that have a file: all, or only one.
func (s *Store) servers(only string) (names []string, err error) {
	entries, err := os.ReadDir(s.dir)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	for _, entry := range entries {
		escaped, ok := strings.CutSuffix(entry.Name(), suffix)
		if name, err := url.PathUnescape(escaped); ok && err == nil && (only == "" || only == name) {
			names = append(names, name)
		}
	}
	return names, err
}

func (s *Store) cached(server string) (map[string]Pin, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	info, err := os.Stat(s.path(server))
	if last := s.read[server]; err == nil && os.SameFile(last.info, info) && last.info.ModTime().Equal(info.ModTime()) && last.info.Size() == info.Size() {
		return last.pins, nil
	}
	pins, _, err := s.load(server)
	if err == nil {
		s.read[server] = snapshot{info, pins}
	}
	return pins, err
}

func (s *Store) load(server string) (map[string]Pin, []byte, error) {
	pins := map[string]Pin{}
	data, err := os.ReadFile(s.path(server))
	if errors.Is(err, fs.ErrNotExist) {
		return pins, nil, nil
	}
	var d document
	if err == nil {
		err = json.Unmarshal(data, &d)
	}
	if err == nil && d.Version != version {
		err = fmt.Errorf("version %d is not one that this belay reads", d.Version)
	}
	if err != nil {
		return nil, nil, fmt.Errorf("read %s: %w\nhint: `belay mcp pins reset --server %s` starts afresh", s.path(server), err, server)
	}
	for _, pin := range d.Pins {
		pins[pin.Tool] = pin
	}
	return pins, data, nil
}

// locked runs do while no other process changes the store.
func (s *Store) locked(do func() error) error {
	if err := os.MkdirAll(s.dir, 0o700); err != nil {
		return err
	}
	dir, err := os.Open(s.dir)
	if err != nil {
		return err
	}
	defer dir.Close()
	for err = unix.EINTR; errors.Is(err, unix.EINTR); {
		err = unix.Flock(int(dir.Fd()), unix.LOCK_EX)
	}
	if err != nil {
		return err
	}
	return do()
}

func (s *Store) remove(server string) error {
	return s.locked(func() error { return os.Remove(s.path(server)) })
}

func (s *Store) update(server string, change func(map[string]Pin) error) error {
	return s.locked(func() error {
		pins, before, err := s.load(server)
		if err == nil {
			err = change(pins)
		}
		if err != nil || before == nil && len(pins) == 0 {
			return err
		}
		after, err := json.Marshal(document{version, choose(pins, "")})
		if err != nil || bytes.Equal(before, after) {
			return err
		}
		if len(after) > maxFile {
			return fmt.Errorf("the definitions of %s's tools come to more than %d MB", server, maxFile>>20)
		}
		file, err := os.OpenFile(filepath.Join(s.dir, "next"), os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
		if err != nil {
			return err
		}
		_, err = file.Write(after)
		if err := errors.Join(err, file.Sync(), file.Close()); err != nil {
			return err
		}
		return os.Rename(file.Name(), s.path(server))
	})
}
