package policy

import (
	"fmt"
	"io/fs"
	"maps"
	"os"
	"slices"
	"strings"

	"belay/internal/posix"
	"belay/policy/glob"
)

// Outline is the nearest that whole trees come to the rules of the served ones,
// for a sandbox with no FUSE. It describes what exists now, and errs on the closed side.
type Outline struct {
	// Each path is given where its access differs from that of the place around it.
	Write, Read, Closed []string
	// Links are the symlinks on the way to those places, with their targets.
	Links map[string]string
}

type level uint8

const (
	levelClosed level = iota
	levelRead
	levelWrite
)

// Outline walks the workspace and the places that the rules name. It makes the
// agent's state folders, which could not be made later.
func (p *Policy) Outline(f Facts) Outline {
	o := Outline{Links: map[string]string{}}
	places := p.namedPlaces(o.Links)
	for _, top := range []string{p.options.Workspace, p.options.CommonDir} {
		_ = posix.WalkDir(top, func(path string, entry fs.DirEntry, err error) error {
			if err == nil && entry.Type() != fs.ModeSymlink {
				places[path] = entry.IsDir()
			}
			return nil
		})
	}
	lists := map[level]*[]string{levelClosed: &o.Closed, levelRead: &o.Read, levelWrite: &o.Write}
	kept := map[string]level{}
	for _, path := range slices.Sorted(maps.Keys(places)) {
		if p.mountOf(path).kind != served {
			continue
		}
		around, covered := levelClosed, false
		for dir := path; dir != "/" && !covered; {
			dir = posix.Dir(dir)
			around, covered = kept[dir]
		}
		// Nothing can be opened again beneath a cover.
		if own := p.levelAt(path, places[path], f); own != around && (!covered || around != levelClosed) {
			kept[path] = own
			*lists[own] = append(*lists[own], path)
		}
	}
	return o
}

// namedPlaces finds where the rules begin, and says which of those are folders.
func (p *Policy) namedPlaces(links map[string]string) map[string]bool {
	places := map[string]bool{}
	add := func(path string) {
		resolved, err := posix.EvalSymlinks(path)
		if err != nil {
			return
		}
		if info, err := posix.Stat(resolved); err == nil && (info.IsDir() || info.Mode().IsRegular()) {
			places[resolved] = info.IsDir()
		}
		if resolved != path && !posix.Within(path, p.options.Workspace) {
			links[path] = resolved
		}
	}
	for _, m := range p.mounts {
		add(m.path)
	}
	for _, path := range p.hidden {
		add(path)
	}
	for _, e := range p.files.entries {
		root := e.pattern.Root
		if e.rule.layer.agent && e.pattern.Tree() && e.rule.ops&canCreate != 0 && e.rule.verdict.Permits() {
			_ = os.MkdirAll(root, 0o700) // If it cannot be made, it stays closed.
		}
		if add(root); !e.floats && !e.pattern.Literal() && !e.pattern.Tree() {
			entries, _ := posix.ReadDir(root)
			for _, entry := range entries {
				if path := posix.Join(root, entry.Name()); e.pattern.Match(glob.NewPath(path, nil)) {
					add(path)
				}
			}
		}
	}
	return places
}

func (p *Policy) levelAt(path string, isDir bool, f Facts) level {
	// An agent must be able to rewrite its own settings, though their keys cannot be judged.
	t := thing{facts: f, staged: !posix.Within(path, p.options.Workspace)}
	if isDir {
		path += "/any-file"
	}
	switch {
	case !p.access(path, canRead, t).Permits():
		return levelClosed
	case p.access(path, canWrite|canCreate|canDelete, t).Permits():
		return levelWrite
	default:
		return levelRead
	}
}

// Unheld names the file rules that an outline cannot hold, a line each. With
// covers, the files that exist can be covered by mounts; without, a writable
// tree is open throughout.
func (p *Policy) Unheld(o Outline, covers bool) []string {
	reaches := func(rule *fileRule, trees []string) bool {
		return slices.ContainsFunc(trees, func(tree string) bool {
			at := glob.NewPath(tree, nil)
			return slices.ContainsFunc(rule.patterns, func(pattern glob.Pattern) bool { return pattern.Touches(at) || pattern.Match(at) })
		})
	}
	var unheld []string
	names := map[string][]string{}
	for _, rule := range p.files.rules {
		var how string
		switch {
		case rule.Decision == Allow || rule.Quiet:
			continue
		case rule.Decision == Audit:
			how = "let through with nothing logged"
		case !reaches(rule, o.Write):
			continue
		case !covers:
			how = "not held in the workspace or any other writable folder"
		case len(rule.keys) > 0:
			how = "held by making the workspace's existing files read-only, and not held for new files or the agent's own settings"
		default:
			how = "held only for the files that exist at the start, and never asked about"
		}
		if names[how] == nil {
			unheld = append(unheld, how)
		}
		if name := fmt.Sprintf("%q", rule.verdict.Rule); !slices.Contains(names[how], name) {
			names[how] = append(names[how], name)
		}
	}
	for i, how := range unheld {
		unheld[i] = fmt.Sprintf("file rules %s: %s", strings.Join(names[how], ", "), how)
	}
	if p.envelope != nil {
		unheld = append(unheld, "the envelope: held by whole folders only, and it cannot be widened")
	}
	if p.run.MassDelete > 0 {
		unheld = append(unheld, "mass_delete: not held")
	}
	return unheld
}
