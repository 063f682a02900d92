package enrol

import (
	"crypto/rand"
	"crypto/sha256"
	"crypto/subtle"
	"encoding/hex"
	"fmt"
	"time"
)

// APIKeyPrefix starts every API key, and tells one from an OIDC token.
const APIKeyPrefix = "belay_"

// Role is what a caller of the API may do.
type Role string

// The roles.
const (
	Agent    Role = "agent"
	Approver Role = "approver"
	Admin    Role = "admin"
)

// Check refuses an unknown role.
func (r Role) Check() error {
	if r != Agent && r != Approver && r != Admin {
		return fmt.Errorf("unknown role %q\nhint: use --role agent, approver or admin", r)
	}
	return nil
}

// APIKey is what is kept of a key for the API.
type APIKey struct {
	Name  string    `json:"name"`
	Added time.Time `json:"added"`
	Role  Role      `json:"role"`
	Hash  string    `json:"sha256"`
}

// Hash is how a random secret is kept. It is too long to guess, so the hash need not be slow.
func Hash(secret string) string {
	sum := sha256.Sum256([]byte(secret))
	return hex.EncodeToString(sum[:])
}

// AddAPIKey makes a key and returns it. It cannot be had again.
func (s Store) AddAPIKey(name string, role Role) (string, error) {
	if err := role.Check(); err != nil {
		return "", err
	}
	key := APIKeyPrefix + rand.Text() + rand.Text()
	return key, s.Update(func(e *Enrolments) error {
		err := e.CheckName(name)
		e.APIKeys = append(e.APIKeys, APIKey{Name: name, Added: time.Now(), Role: role, Hash: Hash(key)})
		return err
	})
}

// FindAPIKey looks a key up by its text.
func (e Enrolments) FindAPIKey(key string) (APIKey, bool) {
	hash := []byte(Hash(key))
	for _, each := range e.APIKeys {
		if subtle.ConstantTimeCompare([]byte(each.Hash), hash) == 1 {
			return each, true
		}
	}
	return APIKey{}, false
}
