// Package enrol keeps what the user has enrolled: an authenticator app, security
// keys and API keys. Start with Store. Each use reads the file afresh, so a
// removal or a used code counts at once in every run.
package enrol

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"belay/internal/lockedfile"
	"belay/policy"
)

const (
	version = 1
	// maxName bounds a name, and maxKeys the keys of each sort.
	maxName = 40
	maxKeys = 100

	nameLetters = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789._-"
)

// Enrolments are the content of the file.
type Enrolments struct {
	Version int   `json:"version"`
	TOTP    *TOTP `json:"totp,omitempty"`
	// User is the handle under which security keys know the user.
	User    []byte   `json:"user,omitempty"`
	Keys    []Key    `json:"keys,omitempty"`
	APIKeys []APIKey `json:"api_keys,omitempty"`
}

// TOTP is an authenticator app's state.
type TOTP struct {
	// Secret is the name under which the secret is kept elsewhere.
	Secret string    `json:"secret"`
	Added  time.Time `json:"added"`
	// LastStep is the time step of the newest code that was used.
	LastStep int64 `json:"last_step"`
	// Misses counts the wrong codes since the last right one.
	Misses      int       `json:"misses,omitempty"`
	LockedUntil time.Time `json:"locked_until,omitzero"`
	// Recovery holds the hashes of the recovery codes that are left.
	Recovery []string `json:"recovery"`
}

// Key is a security key.
type Key struct {
	Name      string    `json:"name"`
	Added     time.Time `json:"added"`
	ID        []byte    `json:"id"`
	PublicKey []byte    `json:"public_key"`
	Counter   uint32    `json:"counter"`
	// Syncs is the key's "backup eligible" flag, which may never change.
	Syncs      bool     `json:"syncs,omitempty"`
	Transports []string `json:"transports,omitempty"`
}

// Has reports whether the factor can be proved. Confirm and math always can.
func (e Enrolments) Has(factor policy.Factor) bool {
	switch factor {
	case policy.FactorTOTP:
		return e.TOTP != nil
	case policy.FactorWebAuthn:
		return len(e.Keys) > 0
	default:
		return true
	}
}

// Strongest is the strongest factor that is enrolled, or "".
func (e Enrolments) Strongest() policy.Factor {
	for _, factor := range []policy.Factor{policy.FactorWebAuthn, policy.FactorTOTP} {
		if e.Has(factor) {
			return factor
		}
	}
	return ""
}

// Names lists the name of each enrolment. The app's is "totp".
func (e Enrolments) Names() (names []string) {
	if e.TOTP != nil {
		names = append(names, string(policy.FactorTOTP))
	}
	for _, key := range e.Keys {
		names = append(names, key.Name)
	}
	for _, key := range e.APIKeys {
		names = append(names, key.Name)
	}
	return names
}

// CheckName refuses a name that a new key cannot have.
func (e Enrolments) CheckName(name string) error {
	switch {
	case name == "" || len(name) > maxName || name[0] == '-' || strings.Trim(name, nameLetters) != "":
		return fmt.Errorf("%q cannot name a key\nhint: use up to %d letters, digits, dots, hyphens and underscores", name, maxName)
	case name == string(policy.FactorTOTP) || slices.Contains(e.Names(), name):
		return fmt.Errorf("the name %q is taken\nhint: choose another with --name", name)
	case len(e.Keys)+len(e.APIKeys) >= maxKeys:
		return fmt.Errorf("%d keys are enrolled, which is the limit\nhint: make room with belay auth remove", maxKeys)
	}
	return nil
}

// Store is the folder that holds the enrolments.
type Store struct{ Dir string }

// In is the store in belay's state folder.
func In(stateDir string) Store { return Store{filepath.Join(stateDir, "auth")} }

func (s Store) path() string { return filepath.Join(s.Dir, "enrolments.json") }

// Read returns the enrolments as they are now.
func (s Store) Read() (Enrolments, error) {
	data, err := os.ReadFile(s.path())
	if errors.Is(err, fs.ErrNotExist) {
		return Enrolments{Version: version}, nil
	}
	if err != nil {
		return Enrolments{}, err
	}
	var e Enrolments
	if json.Unmarshal(data, &e) != nil || e.Version < 1 {
		return Enrolments{}, fmt.Errorf("%s is damaged\nhint: restore it, or delete its folder and enrol again", s.path())
	}
	if e.Version != version {
		return Enrolments{}, fmt.Errorf("%s has version %d, and this belay reads version %d\nhint: upgrade belay", s.path(), e.Version, version)
	}
	return e, nil
}

// Update changes the enrolments, with every other process kept out. After an error nothing has changed.
func (s Store) Update(change func(*Enrolments) error) error {
	return lockedfile.Update(s.path(), func() ([]byte, error) {
		e, err := s.Read()
		if err == nil {
			err = change(&e)
		}
		if err != nil {
			return nil, err
		}
		data, err := json.MarshalIndent(e, "", "  ")
		return append(data, '\n'), err
	})
}

// RemoveKey forgets the security key or the API key of that name.
func (s Store) RemoveKey(name string) error {
	return s.Update(func(e *Enrolments) error {
		e.Keys = slices.DeleteFunc(e.Keys, func(k Key) bool { return k.Name == name })
		e.APIKeys = slices.DeleteFunc(e.APIKeys, func(k APIKey) bool { return k.Name == name })
		return nil
	})
}
