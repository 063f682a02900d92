package approval

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"unicode/utf8"

	"github.com/goccy/go-yaml"

	"belay/policy"
)

// grantsVersion is the format of the grants file.
const grantsVersion = 1

// Grant lets one exact thing past one rule. It covers no other target, and
// lapses when a different rule comes to decide.
type Grant struct {
	Kind      policy.Kind `yaml:"kind"`
	Op        policy.Op   `yaml:"op"`
	Target    string      `yaml:"target"`
	Overrides string      `yaml:"overrides"`
}

// GrantFor is the grant that covers a request which got this verdict.
func GrantFor(r policy.Request, v policy.Verdict) Grant {
	return Grant{Kind: r.Kind, Op: r.Op, Target: Spell(r.Target()), Overrides: v.Rule}
}

// Spell writes each byte that is not UTF-8 as its place in a private-use block:
// YAML holds only text, and two targets must not become one.
func Spell(target string) string {
	if utf8.ValidString(target) {
		return target
	}
	var text []rune
	for len(target) > 0 {
		r, size := utf8.DecodeRuneInString(target)
		if r == utf8.RuneError && size == 1 {
			r = 0x10ff00 + rune(target[0])
		}
		text, target = append(text, r), target[size:]
	}
	return string(text)
}

// String is the grant's entry as the grants file holds it.
func (g Grant) String() string {
	return fmt.Sprintf("- kind: %s\n  op: %s\n  target: %s\n  overrides: %s\n",
		g.Kind, g.Op, strconv.Quote(g.Target), strconv.Quote(g.Overrides))
}

// Grants holds those of this run and those kept for its project.
type Grants struct {
	path string
	mu   sync.RWMutex
	held map[Grant]Scope
}

// OpenGrants reads a project's grants file, which need not exist.
func OpenGrants(path string) (*Grants, error) {
	kept, err := readGrants(path)
	if err != nil {
		return nil, err
	}
	g := &Grants{path: path, held: map[Grant]Scope{}}
	for _, grant := range kept {
		g.held[grant] = Project
	}
	return g, nil
}

// Path is the file that holds the project's grants.
func (g *Grants) Path() string { return g.path }

// Covers reports whether the grant is held, and for how long.
func (g *Grants) Covers(grant Grant) (Scope, bool) {
	g.mu.RLock()
	defer g.mu.RUnlock()
	scope, ok := g.held[grant]
	return scope, ok
}

// Add holds a grant for the scope. If it cannot be saved, it is not held.
func (g *Grants) Add(grant Grant, scope Scope) error {
	g.mu.Lock()
	defer g.mu.Unlock()
	switch scope {
	case Project:
		if err := g.save(grant); err != nil {
			return fmt.Errorf("save the grant: %w", err)
		}
		g.held[grant] = Project
	case ThisRun:
		if _, ok := g.held[grant]; !ok {
			g.held[grant] = ThisRun
		}
	case Once:
	}
	return nil
}

// save reads the file afresh, since another run may have added to it.
func (g *Grants) save(grant Grant) error {
	kept, err := readGrants(g.path)
	if err != nil || slices.Contains(kept, grant) {
		return err
	}
	var text strings.Builder
	fmt.Fprintf(&text, "version: %d\ngrants:\n", grantsVersion)
	for _, each := range append(kept, grant) {
		text.WriteString(each.String())
	}
	if err := os.MkdirAll(filepath.Dir(g.path), 0o700); err != nil {
		return err
	}
	temp := fmt.Sprintf("%s.%d", g.path, os.Getpid())
	if err := os.WriteFile(temp, []byte(text.String()), 0o600); err != nil {
		return errors.Join(err, os.Remove(temp))
	}
	return os.Rename(temp, g.path)
}

func readGrants(path string) ([]Grant, error) {
	data, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	var file struct {
		Version int     `yaml:"version"`
		Grants  []Grant `yaml:"grants"`
	}
	if err := yaml.UnmarshalWithOptions(data, &file, yaml.Strict()); err != nil {
		return nil, fmt.Errorf("%s: %s\nhint: mend the file, or delete it to forget its grants", path, yaml.FormatError(err, false, false))
	}
	if file.Version != grantsVersion {
		return nil, fmt.Errorf("%s has version %d, and this belay reads version %d\nhint: upgrade belay", path, file.Version, grantsVersion)
	}
	return file.Grants, nil
}
