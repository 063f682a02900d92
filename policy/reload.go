package policy

import (
	"bytes"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"slices"
	"strings"

	"belay/internal/posix"
)

// source is a file whose change would change the policy, as it was just before it was read.
type source struct{ path, stamp string }

func sourceAt(path string) source {
	info, err := posix.Stat(path)
	if err != nil || !info.Mode().IsRegular() {
		return source{path: path}
	}
	inode, _, changed := posix.Identity(info)
	return source{path, fmt.Sprint(inode, info.Size(), info.ModTime().UnixNano(), changed.UnixNano())}
}

// Edits describes the policy's files that have changed since it was loaded. It is
// "" if none has, and stays the same until one changes again.
func (p *Policy) Edits() string {
	var edits strings.Builder
	for _, was := range p.sources {
		if now := sourceAt(was.path); now != was {
			fmt.Fprintln(&edits, now)
		}
	}
	return edits.String()
}

// Digest names the policy by what its files say, and its built-in profiles by their names.
func (p *Policy) Digest() string {
	sum := sha256.New()
	for _, l := range p.layers {
		if l.builtin {
			fmt.Fprintln(sum, l.file)
		} else {
			fmt.Fprintf(sum, "%d %s", len(l.data), l.data)
		}
	}
	return hex.EncodeToString(sum.Sum(nil)[:8])
}

// Reloaded is the outcome of reading a policy's files again.
type Reloaded struct {
	// Policy judges by the new rules, within the mounts that the run has.
	Policy *Policy
	// Changed is false if the files say what they said before.
	Changed bool
	// Pending names what the files now ask for that is not in force until a restart.
	Pending []string
}

// Reload reads the files again for a run that goes on. After an error the old policy stands.
func (p *Policy) Reload() (Reloaded, error) {
	next, err := load(p.options, p)
	if err != nil {
		return Reloaded{}, err
	}
	r := Reloaded{Policy: next, Pending: p.mountsPending(next)}
	r.Changed = !slices.EqualFunc(p.layers, next.layers, func(a, b *layer) bool { return a.file == b.file && bytes.Equal(a.data, b.data) }) ||
		!slices.Equal(slices.Sorted(slices.Values(p.Envelope())), slices.Sorted(slices.Values(next.Envelope()))) || len(p.untrusted) != len(next.untrusted)
	if p.limits != next.limits {
		r.Pending = append(r.Pending, "the limits")
	}
	if p.run.NestedNamespaces != next.run.NestedNamespaces {
		r.Pending = append(r.Pending, "nested_namespaces")
	}
	was, _ := p.Environment(p.options.Environ, nil)
	if now, _ := next.Environment(p.options.Environ, nil); !slices.Equal(was, now) {
		r.Pending = append(r.Pending, "the environment")
	}
	next.mounts, next.limits, next.variables = p.mounts, p.limits, p.variables
	next.run.NestedNamespaces, next.run.Path = p.run.NestedNamespaces, p.run.Path
	return r, nil
}

// succeed keeps a reload from dropping rules merely because their file is in
// the middle of being saved, or awaits trust.
func (p *Policy) succeed(current *Policy) error {
	for _, l := range current.layers {
		if l.builtin || slices.ContainsFunc(p.layers, func(now *layer) bool { return now.file == l.file }) {
			continue
		}
		if len(p.untrusted) > 0 && p.untrusted[0].Kind == ItemPolicy && l.file == p.options.Workspace+"/"+ProjectFile {
			return fmt.Errorf("%s is no longer as you trusted it\nhint: run belay policy trust in another terminal", ProjectFile)
		}
		if _, err := posix.Stat(l.file); err != nil && l == current.layers[0] || err != nil && l.file == p.options.ConfigDir+"/"+UserFile {
			return fmt.Errorf("%s is gone\nhint: put it back, or restart to do without it", l.file)
		}
	}
	// What the agent could read at the start it has read, and its own changes were asked about.
	p.untrusted = slices.DeleteFunc(p.untrusted, func(item Item) bool {
		return item.Kind != ItemPolicy && !slices.ContainsFunc(current.untrusted, func(was Item) bool { return was.Path == item.Path })
	})
	return nil
}

// mountsPending names the places that the next policy would mount otherwise. A
// served tree can hold any rule, so it never needs to change.
func (p *Policy) mountsPending(next *Policy) []string {
	var paths []string
	for _, m := range slices.Concat(next.mounts, p.mounts) {
		if was := p.mountOf(m.path).kind; was != served && was != next.mountOf(m.path).kind {
			paths = append(paths, m.path)
		}
	}
	slices.Sort(paths)
	if paths = slices.Compact(paths); len(paths) == 0 {
		return nil
	}
	return []string{"the rules for " + strings.Join(paths, ", ") + ", denials included"}
}
