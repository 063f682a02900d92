// Package secret keeps the API keys that the user has handed to belay: in the OS
// keyring, or else in a file for its owner alone. Start with Open.
package secret

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	"github.com/zalando/go-keyring"
)

const (
	version = 1
	service = "belay"
	// MaxSize is the longest key that is kept.
	MaxSize = 16 << 10
)

// entry is a key's value, or says that the keyring has it. With the names at
// hand, a run asks the keyring nothing until a key is used.
type entry struct {
	Keyring bool   `json:"keyring,omitempty"`
	Value   string `json:"value,omitempty"`
}

type file struct {
	Version int              `json:"version"`
	Secrets map[string]entry `json:"secrets"`
}

// Store is the user's stored keys, by the names of their variables.
type Store struct {
	path string
	file file
}

// Open reads the list in belay's state folder, which need not exist.
func Open(stateDir string) (*Store, error) {
	s := &Store{path: filepath.Join(stateDir, "secrets.json"), file: file{Version: version}}
	data, err := os.ReadFile(s.path)
	if errors.Is(err, fs.ErrNotExist) {
		return s, nil
	}
	if err != nil {
		return nil, err
	}
	if json.Unmarshal(data, &s.file) != nil {
		return nil, fmt.Errorf("%s is damaged\nhint: delete it, and store your keys again with belay secret set", s.path)
	}
	if s.file.Version != version {
		return nil, fmt.Errorf("%s has version %d, and this belay reads version %d\nhint: upgrade belay", s.path, s.file.Version, version)
	}
	return s, nil
}

// Variable is the variable that a name stands for: itself, or a provider's usual one.
func Variable(name string) (string, error) {
	switch lower := strings.ToLower(name); lower {
	case "anthropic", "openai", "gemini":
		return strings.ToUpper(lower) + "_API_KEY", nil
	}
	if name == "" || len(name) > 100 || strings.Trim(name, "ABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_") != "" {
		// It may be the key itself, in the wrong place, so it is not repeated.
		return "", errors.New("that is not a key's name\nhint: use anthropic, openai, gemini, or a variable's name in capitals; the key itself goes to standard input")
	}
	return name, nil
}

// Names lists the stored keys.
func (s *Store) Names() []string { return slices.Sorted(maps.Keys(s.file.Secrets)) }

// Has reports whether a key is stored.
func (s *Store) Has(name string) bool { return s.file.Secrets[name] != entry{} }

func (s *Store) inKeyring(name string) bool { return s.file.Secrets[name].Keyring }

// Place says where a stored key is.
func (s *Store) Place(name string) string {
	if s.inKeyring(name) {
		return "the keyring"
	}
	return s.path
}

// Get returns a stored key. It may wait for the user to unlock the keyring.
func (s *Store) Get(name string) (value string, err error) {
	if !s.inKeyring(name) {
		return s.file.Secrets[name].Value, nil
	}
	if err = keyringPresent(); err == nil {
		value, err = keyring.Get(service, name)
	}
	if err != nil {
		return "", fmt.Errorf("the keyring did not give %s: %w\nhint: unlock it, or store the key again with belay secret set %[1]s", name, err)
	}
	return value, nil
}

// Set stores a key. If the file had to take it, fallback says why the keyring did not.
func (s *Store) Set(name, value string) (fallback, err error) {
	if value == "" || len(value) > MaxSize || strings.ContainsFunc(value, func(r rune) bool { return r <= ' ' || r > '~' }) {
		return nil, fmt.Errorf("a key is one word of 1 to %d ASCII characters\nhint: give the key alone, with no spaces", MaxSize)
	}
	if fallback = keyringPresent(); fallback == nil {
		fallback = keyring.Set(service, name, value)
	}
	if s.file.Secrets == nil {
		s.file.Secrets = map[string]entry{}
	}
	s.file.Secrets[name] = entry{Keyring: true}
	if fallback != nil {
		s.file.Secrets[name] = entry{Value: value}
	}
	return fallback, s.save()
}

// Remove forgets a key.
func (s *Store) Remove(name string) error {
	if !s.Has(name) {
		return fmt.Errorf("no key is stored as %s\nhint: belay secret list names those that are", name)
	}
	if s.inKeyring(name) {
		err := keyringPresent()
		if err == nil {
			err = keyring.Delete(service, name)
		}
		if err != nil && !errors.Is(err, keyring.ErrNotFound) {
			return fmt.Errorf("the keyring did not remove %s: %w\nhint: try again where the keyring is unlocked", name, err)
		}
	}
	delete(s.file.Secrets, name)
	return s.save()
}

func (s *Store) save() error {
	data, err := json.MarshalIndent(s.file, "", "  ")
	if err != nil {
		return err
	}
	if err := os.MkdirAll(filepath.Dir(s.path), 0o700); err != nil {
		return err
	}
	temp, err := os.CreateTemp(filepath.Dir(s.path), ".secrets-*")
	if err != nil {
		return err
	}
	_, err = temp.Write(append(data, '\n'))
	if err = errors.Join(err, temp.Sync(), temp.Close()); err != nil {
		return errors.Join(err, os.Remove(temp.Name()))
	}
	return os.Rename(temp.Name(), s.path)
}

// keyringPresent keeps the D-Bus library from starting a bus of its own, whose keyring would not last.
func keyringPresent() error {
	if runtime.GOOS != "linux" || os.Getenv("DBUS_SESSION_BUS_ADDRESS") != "" {
		return nil
	}
	if _, err := os.Stat(fmt.Sprintf("/run/user/%d/bus", os.Getuid())); err != nil {
		return errors.New("there is no session bus")
	}
	return nil
}

// ReachKeyring says why the OS keyring cannot be used, if it cannot. It stores nothing.
func ReachKeyring() error {
	if _, err := keyring.Get(service, "no such key"); !errors.Is(err, keyring.ErrNotFound) {
		return err
	}
	return nil
}
