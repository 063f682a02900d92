// Package pins remembers each MCP tool's definition as it was first seen, in a
// file for each server. Start with In.
package pins

import (
	"bytes"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"belay/checkpoint/textdiff"
)

const (
	hashPrefix = "sha256:"
	// shortHash is the least of a hash that names it.
	shortHash = 12
)

// Definition is all that a server says of a tool.
type Definition struct {
	Hash string `json:"hash"`
	// JSON is absent if the user gave the hash, until a server lists that definition.
	JSON json.RawMessage `json:"definition,omitempty"`
}

// Define hashes a tool's JSON. Spacing, escapes and the order of members do not count.
func Define(tool []byte) (Definition, error) {
	value := jsontext.Value(bytes.Clone(tool))
	if err := value.Format(jsontext.ReorderRawObjects(true)); err != nil {
		return Definition{}, errors.New("its definition is not valid Unicode")
	}
	sum := sha256.Sum256(value)
	return Definition{hashPrefix + hex.EncodeToString(sum[:]), json.RawMessage(value)}, nil
}

// Short is the start of the hash, which is enough to name it.
func (d Definition) Short() string {
	digits := strings.TrimPrefix(d.Hash, hashPrefix)
	return digits[:min(len(digits), shortHash)]
}

func (d Definition) lines() []byte {
	value := jsontext.Value(bytes.Clone(d.JSON))
	if value.Format(jsontext.WithIndent("  ")) != nil {
		return nil
	}
	return append(value, '\n')
}

// Pin is the definition of a tool that is trusted.
type Pin struct {
	Server string `json:"server"`
	Tool   string `json:"tool"`
	Definition
	// Changed is what the server listed last, if that was something else.
	Changed *Definition `json:"changed,omitempty"`
}

// Diff lists the lines of the definition that have changed, each after - or +.
func (p Pin) Diff() (lines []string) {
	if p.Changed == nil {
		return nil
	}
	for _, hunk := range textdiff.Hunks(p.lines(), p.Changed.lines()) {
		for _, line := range hunk.Lines {
			if line.Op != textdiff.Kept {
				lines = append(lines, string(line.Op)+" "+strings.TrimSpace(line.Text))
			}
		}
	}
	return lines
}

// Listed is a tool as a server has just listed it.
type Listed struct {
	Tool string
	Definition
}

// See pins the tools that are new, and returns the pin of each that differs, by
// its place in the listing. With follow, such a pin then moves to the new definition.
func (s *Store) See(server string, listing []Listed, follow bool) (map[int]Pin, error) {
	changed := map[int]Pin{}
	return changed, s.update(server, func(pins map[string]Pin) error {
		for i, listed := range listing {
			fresh := Pin{Server: server, Tool: listed.Tool, Definition: listed.Definition}
			if pin, known := pins[listed.Tool]; known && pin.Hash != listed.Hash {
				pin.Changed = &listed.Definition
				if changed[i] = pin; !follow {
					fresh = pin
				}
			}
			pins[listed.Tool] = fresh
		}
		return nil
	})
}

// Get returns a tool's pin, which is the zero Pin if it has none.
func (s *Store) Get(server, tool string) (Pin, error) {
	pins, err := s.cached(server)
	return pins[tool], err
}

// List returns pins in order. An empty server or tool stands for all.
func (s *Store) List(server, tool string) ([]Pin, error) {
	servers, err := s.servers(server)
	list := []Pin{}
	for _, name := range servers {
		pins, failure := s.cached(name)
		err = errors.Join(err, failure)
		list = append(list, choose(pins, tool)...)
	}
	return list, err
}

func choose(pins map[string]Pin, tool string) (chosen []Pin) {
	for _, name := range slices.Sorted(maps.Keys(pins)) {
		if tool == "" || tool == name {
			chosen = append(chosen, pins[name])
		}
	}
	return chosen
}

// Trust moves pins to what the server listed last, and returns them as they were.
func (s *Store) Trust(server, tool string) (moved []Pin, err error) {
	err = s.update(server, func(pins map[string]Pin) error {
		for _, pin := range choose(pins, tool) {
			if pin.Changed != nil {
				moved, pins[pin.Tool] = append(moved, pin), Pin{Server: server, Tool: pin.Tool, Definition: *pin.Changed}
			}
		}
		return nil
	})
	return moved, err
}

// TrustHash pins one hash, even before the tool has been seen. The start of a hash will do for one that has.
func (s *Store) TrustHash(server, tool, hash string) (pin Pin, err error) {
	digits := strings.TrimPrefix(strings.ToLower(strings.TrimSpace(hash)), hashPrefix)
	names := func(d Definition) bool {
		return len(digits) >= shortHash && strings.HasPrefix(d.Hash, hashPrefix+digits)
	}
	err = s.update(server, func(pins map[string]Pin) error {
		pin = pins[tool]
		sum, err := hex.DecodeString(digits)
		switch {
		case names(pin.Definition):
		case pin.Changed != nil && names(*pin.Changed):
			pin.Definition, pin.Changed = *pin.Changed, nil
		case err != nil || len(sum) != sha256.Size:
			return fmt.Errorf("%q is no hash that %s/%s has had, and no whole one\nhint: `belay mcp pins list` shows them", hash, server, tool)
		default:
			if last := pin.Definition; pin.Changed == nil && last.JSON != nil {
				pin.Changed = &last
			}
			pin.Server, pin.Tool, pin.Definition = server, tool, Definition{Hash: hashPrefix + digits}
		}
		pins[tool] = pin
		return nil
	})
	return pin, err
}

// Reset forgets pins, so that what is listed next is trusted. An empty server or tool stands for all.
func (s *Store) Reset(server, tool string) (forgotten int, err error) {
	servers, err := s.servers(server)
	for _, name := range servers {
		if tool == "" {
			// A damaged file goes too.
			pins, _ := s.cached(name)
			forgotten, err = forgotten+len(pins), errors.Join(err, s.remove(name))
			continue
		}
		err = errors.Join(err, s.update(name, func(pins map[string]Pin) error {
			forgotten += len(choose(pins, tool))
			delete(pins, tool)
			return nil
		}))
	}
	return forgotten, err
}
