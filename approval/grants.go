package approval

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"strconv"
	"strings"
	"sync"
	"unicode/utf8"

	"github.com/goccy/go-yaml"

	"belay/internal/lockedfile"
	"belay/policy"
)

// grantsVersion is the format of the grants file.
const grantsVersion = 1

// Grant lets one exact thing past one rule. It covers no other target, and
// lapses when a different rule comes to decide.
type Grant struct {
	Kind      policy.Kind `yaml:"kind" json:"kind"`
	Op        policy.Op   `yaml:"op" json:"op"`
	Target    string      `yaml:"target" json:"target"`
	Overrides string      `yaml:"overrides" json:"overrides"`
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

// ID is a short name for the grant, by which it is revoked.
func (g Grant) ID() string {
	sum := sha256.Sum256([]byte(g.String()))
	return hex.EncodeToString(sum[:5])
}

// Held is a grant in force.
type Held struct {
	Grant `yaml:",inline"`
	// Factor is what was proved to make it. It covers no rule that needs more.
	Factor policy.Factor `yaml:"factor" json:"factor"`
	Scope  Scope         `yaml:"-" json:"scope"`
}

// String is the entry in the grants file.
func (h Held) String() string { return fmt.Sprintf("%s  factor: %s\n", h.Grant, h.Factor) }

// ErrNoGrant says that there was nothing to revoke.
var ErrNoGrant = errors.New("no grant has that id")

// Grants holds those of this run and those kept for its project. It follows the
// file, so what another process grants or revokes counts at once.
type Grants struct {
	path string

	mu           sync.Mutex
	run, project map[Grant]policy.Factor
	// read is the file as it was when project was read from it.
	read fs.FileInfo
}

// OpenGrants reads a project's grants file, which need not exist.
func OpenGrants(path string) (*Grants, error) {
	g := &Grants{path: path, run: map[Grant]policy.Factor{}}
	return g, g.refresh()
}

// refresh leaves no grant of the project in force if the file cannot be read.
func (g *Grants) refresh() error {
	now, err := os.Stat(g.path)
	if err == nil && g.read != nil && os.SameFile(now, g.read) && now.ModTime().Equal(g.read.ModTime()) && now.Size() == g.read.Size() {
		return nil
	}
	kept, err := readGrants(g.path)
	g.project, g.read = map[Grant]policy.Factor{}, now
	for _, held := range kept {
		g.project[held.Grant] = held.Factor
	}
	return err
}

// Covers reports whether the grant is held with at least that factor, and how.
func (g *Grants) Covers(grant Grant, need policy.Factor) (Held, bool) {
	g.mu.Lock()
	defer g.mu.Unlock()
	_ = g.refresh() // a broken file grants nothing, and the next answer of "always" says why
	for _, held := range []Held{{grant, g.project[grant], Project}, {grant, g.run[grant], ThisRun}} {
		if held.Factor != "" && held.Factor.Strength() >= need.Strength() {
			return held, true
		}
	}
	return Held{}, false
}

// List returns every grant in force, the project's first.
func (g *Grants) List() []Held {
	g.mu.Lock()
	defer g.mu.Unlock()
	_ = g.refresh() // as in Covers
	var all []Held
	for scope, set := range map[Scope]map[Grant]policy.Factor{Project: g.project, ThisRun: g.run} {
		for grant, factor := range set {
			all = append(all, Held{grant, factor, scope})
		}
	}
	slices.SortFunc(all, func(a, b Held) int {
		return cmp.Or(cmp.Compare(a.Scope, b.Scope), cmp.Compare(a.Target, b.Target), cmp.Compare(a.String(), b.String()))
	})
	return all
}

// Add holds a grant for its scope. If it cannot be saved, it is not held.
func (g *Grants) Add(held Held) error {
	g.mu.Lock()
	defer g.mu.Unlock()
	held.Factor = cmp.Or(held.Factor, policy.FactorConfirm)
	switch {
	case held.Scope == Project:
		if err := g.save(held.Grant, &held); err != nil {
			return fmt.Errorf("save the grant: %w", err)
		}
	case held.Scope == ThisRun && held.Factor.Strength() > g.run[held.Grant].Strength():
		g.run[held.Grant] = held.Factor
	}
	return nil
}

// Revoke ends the grant with that ID in both scopes, and returns it.
func (g *Grants) Revoke(id string) (Held, error) {
	all := g.List()
	i := slices.IndexFunc(all, func(h Held) bool { return h.ID() == id })
	if i < 0 {
		return Held{}, ErrNoGrant
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	delete(g.run, all[i].Grant)
	if all[i].Scope == Project {
		return all[i], g.save(all[i].Grant, nil)
	}
	return all[i], nil
}

// save takes a grant out of the file, and puts next in its place if there is one.
func (g *Grants) save(grant Grant, next *Held) error {
	g.read = nil
	return lockedfile.Update(g.path, func() ([]byte, error) {
		kept, err := readGrants(g.path)
		kept = slices.DeleteFunc(kept, func(h Held) bool { return h.Grant == grant })
		if next != nil {
			kept = append(kept, *next)
		}
		var text strings.Builder
		fmt.Fprintf(&text, "version: %d\ngrants:\n", grantsVersion)
		for _, each := range kept {
			text.WriteString(each.String())
		}
		return []byte(text.String()), err
	})
}

func readGrants(path string) ([]Held, error) {
	data, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	var file struct {
		Version int    `yaml:"version"`
		Grants  []Held `yaml:"grants"`
	}
	if err := yaml.UnmarshalWithOptions(data, &file, yaml.Strict()); err != nil {
		return nil, fmt.Errorf("%s: %s\nhint: mend the file, or delete it to forget its grants", path, yaml.FormatError(err, false, false))
	}
	if file.Version != grantsVersion {
		return nil, fmt.Errorf("%s has version %d, and this belay reads version %d\nhint: upgrade belay", path, file.Version, grantsVersion)
	}
	for i, held := range file.Grants {
		// An entry that names no factor has proved the least.
		if file.Grants[i].Factor = cmp.Or(held.Factor, policy.FactorConfirm); file.Grants[i].Factor.Strength() == 0 {
			return nil, fmt.Errorf("%s: unknown factor %q\nhint: write confirm, math, totp or webauthn", path, held.Factor)
		}
	}
	return file.Grants, nil
}
