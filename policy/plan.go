package policy

import (
	"slices"
	"strings"

	"belay/internal/posix"
	"belay/policy/glob"
)

// plan chooses the mounts. A tree is bound only if the bind does exactly what
// the rules say of all of it; any other tree that a rule reaches is served.
type plan struct {
	*Policy
	*scope
}

func (p *Policy) compileLayout(s *scope) error {
	pl := plan{p, s}
	for _, dir := range []string{"/tmp", "/var/tmp", "/run"} {
		pl.mount(dir, private, ownCopy)
	}
	pl.mount("/proc", kernel, ownCopy)
	pl.mount("/dev", kernel, ownCopy)
	if s.disk.look(s.home).dir {
		pl.mount(s.home, served, Verdict{})
	}
	if p.run.EmptyWorkspace {
		pl.mount(s.workspace, private, ownCopy)
	} else {
		pl.mount(s.workspace, served, Verdict{})
	}
	var opening []fileEntry
	for _, e := range p.files.entries {
		if e.rule.opens() || !e.rule.layer.builtin {
			opening = append(opening, e)
		}
	}
	// Outer trees come first, so that an inner one is left out where the outer one does its job.
	slices.SortStableFunc(opening, func(a, b fileEntry) int { return len(a.pattern.Root) - len(b.pattern.Root) })
	for _, builtin := range []bool{true, false} {
		for _, e := range opening {
			if e.rule.layer.builtin == builtin {
				pl.place(e)
			}
		}
	}
	if posix.IsAbs(s.env["HOME"]) {
		pl.keepLinks(posix.Clean(s.env["HOME"]), ownCopy)
	}
	p.mounts = slices.DeleteFunc(p.mounts, func(m mount) bool {
		return m.kind == masked && pl.isServed(posix.Dir(m.path))
	})
	pl.warnOfUnheld()
	return nil
}

func (pl plan) isServed(path string) bool { return pl.mountOf(path).kind == served }

func (pl plan) mount(path string, kind mountKind, v Verdict) {
	pl.mounts = slices.DeleteFunc(pl.mounts, func(m mount) bool { return m.path == path })
	at, _ := slices.BinarySearchFunc(pl.mounts, len(path), func(m mount, length int) int { return length - len(m.path) })
	pl.mounts = slices.Insert(pl.mounts, at, mount{path, kind, v})
}

// keepLinks makes the symlinks on the way to a path exist inside, as /lib must.
func (pl plan) keepLinks(path string, v Verdict) {
	for _, link := range pl.disk.look(path).links {
		if m := pl.mountOf(link); m.kind == absent || m.kind == private && m.path != link && m.path != pl.workspace {
			pl.mount(link, symlink, v)
		}
	}
}

// place gives an entry the mount that it needs.
func (pl plan) place(e fileEntry) {
	root := e.pattern.Root
	found := pl.disk.look(root)
	switch {
	case root == "/":
		tops, _ := posix.ReadDir("/")
		for _, top := range tops {
			if dir := "/" + top.Name(); e.rule.opens() && e.pattern.Touches(glob.NewPath(dir, nil)) && pl.mountOf(dir).kind == absent {
				if pl.keepLinks(dir, e.rule.verdict); top.IsDir() {
					pl.open(dir, e)
				}
			}
		}
	case len(found.links) > 0:
		if found.exists && e.rule.opens() && !pl.forgeable(found) {
			pl.keepLinks(root, e.rule.verdict)
		}
	case isKernel(root) || pl.Hidden(root) || pl.own(root):
	case e.rule.wantsBind() && e.pattern.Tree() && pl.placeCache(e, found):
	case pl.isServed(root), !found.exists && (e.rule.layer.builtin || !e.rule.opens()):
	case found.exists && !found.dir && pl.bindable(root, canLook, e) && pl.mountOf(root).kind != system:
		pl.mount(root, system, e.rule.verdict)
	case pl.mountOf(root).kind != system && pl.mountOf(root).kind != direct:
		if tree := pl.treeOf(root); tree != "" {
			pl.open(tree, e)
		}
	}
}

// treeOf is the folder to serve for a rule about a path: the nearest one that
// exists. It is "" where that would be all of / or of a private folder.
func (pl plan) treeOf(path string) string {
	tree := path
	for !pl.disk.look(tree).dir {
		tree = posix.Dir(tree)
	}
	if m := pl.mountOf(tree); tree != "/" && (m.kind != private || m.path != tree) {
		return tree
	}
	if found := pl.disk.look(path); found.exists && !found.dir {
		return path
	}
	return ""
}

// open mounts a tree read-only if that holds its rules, but for the places inside it that need more.
func (pl plan) open(tree string, e fileEntry) {
	inner, ok := pl.exceptions(tree, canLook, e)
	if !ok {
		pl.mount(tree, served, Verdict{})
		return
	}
	pl.mount(tree, system, e.rule.verdict)
	for _, each := range inner {
		if each.rule != nil && each.rule.layer.builtin && each.rule.Decision == Deny {
			pl.mask(each)
		} else if root := each.pattern.Root; pl.mountOf(root).kind == system && len(pl.disk.look(root).links) == 0 {
			pl.mount(pl.treeOf(root), served, Verdict{})
		}
	}
}

func (pl plan) mask(e fileEntry) {
	paths := []string{e.pattern.Root}
	if !e.pattern.Tree() {
		paths, _ = posix.Glob(e.pattern.String())
	}
	v := e.rule.verdict
	v.Fixed = true
	for _, path := range paths {
		if found := pl.disk.look(path); found.exists && len(found.links) == 0 && pl.mountOf(path).kind == system {
			pl.mount(path, masked, v)
		}
	}
}

// placeCache binds a build cache, or gives the run an empty one, if the rules allow all of it.
func (pl plan) placeCache(e fileEntry, found entry) bool {
	root := e.pattern.Root
	swapped := pl.run.PrivateCaches && !e.rule.Shared
	if !found.dir && (found.exists || !e.rule.Shared && !slices.ContainsFunc(e.rule.CacheOf, pl.installed)) {
		return false
	}
	if m := pl.mountOf(root); m.kind == direct || m.kind == private && (m.path == root || !found.exists || swapped) {
		return true
	}
	switch {
	case posix.Within(pl.workspace, root) || !pl.bindable(root, canAll, e):
		return false
	case swapped:
		pl.mount(root, private, ownCopy)
	case (pl.envelope != nil || pl.ring == RingRestricted) && !e.rule.layer.builtin:
		return false
	default:
		pl.mount(root, direct, e.rule.verdict)
	}
	return true
}

func (pl plan) bindable(tree string, allowed opSet, by fileEntry) bool {
	inner, ok := pl.exceptions(tree, allowed, by)
	return ok && len(inner) == 0
}

// exceptions compares the rules with a bind that allows some operations in all
// of a tree and denies the rest. It lists the entries that differ from that in a
// part of the tree, and fails if one does so at its top.
func (pl plan) exceptions(tree string, allowed opSet, by fileEntry) (inner []fileEntry, ok bool) {
	at := glob.NewPath(tree, nil)
	isFile := !pl.disk.look(tree).dir && allowed == canLook
	open := canAll
	for _, e := range pl.files.entries {
		if !e.pattern.Touches(at) || isFile && !e.pattern.Match(at) || e.rule.Name == parentFolders {
			continue
		}
		// Guards on names are for the user's own files, not for the system, toolchains or caches.
		if e.floats && (by.rule.layer.builtin || by.rule.wantsBind()) || e.rule.guard&by.lifts != 0 {
			continue
		}
		ops, differs := e.rule.ops&open, canAll
		if e.rule.Guard {
			// A guard holds after an allow too, and cannot loosen a denial.
			ops = e.rule.ops & allowed
		}
		switch e.rule.Decision {
		case Allow:
			differs = ^allowed
		case Deny:
			differs = allowed
		case Audit, Ask:
		}
		switch {
		case ops&differs == 0:
			if !e.rule.conditional() && (isFile || e.pattern.Covers(at)) {
				open &^= ops
			}
		case !e.pattern.Above(at):
			return nil, false
		default:
			inner = append(inner, e)
		}
	}
	for _, dir := range pl.hidden {
		if parent := glob.Exact(posix.Dir(dir)); posix.Within(dir, tree) {
			inner = append(inner, fileEntry{pattern: &parent})
		}
	}
	return inner, open&allowed == 0
}

// warnOfUnheld names the user's rules about places where nothing is judged.
func (pl plan) warnOfUnheld() {
	for _, e := range pl.files.entries {
		root, source := e.pattern.Root, e.rule.verdict.Source
		if e.rule.layer.builtin || len(pl.disk.look(root).links) > 0 {
			continue
		}
		switch m := pl.mountOf(root); {
		case root == "/":
			if e.rule.Decision != Allow && (e.pattern.Touches(glob.NewPath("/tmp", nil)) || e.pattern.Touches(glob.NewPath("/proc", nil))) {
				pl.warn(source, "%s is not enforced in /tmp, /var/tmp, /run, /dev and /proc, which are the run's own", e.pattern)
			}
		case m.kind == kernel || m.kind == private:
			if e.rule.Decision != Allow || root != m.path && m.path != pl.workspace && !judgeKernel(root, true).Permits() {
				pl.warn(source, "%s is not enforced: the run has its own %s, where nothing is judged", e.pattern, m.path)
			}
		case m.kind == absent && e.rule.opens() && e.rule.ops&canModify != 0:
			pl.warn(source, "%s opens nothing: the folder /%s does not exist", e.pattern, strings.Split(root, "/")[1])
		}
	}
	if len(pl.layers) > 0 && pl.mountOf("/usr/bin").kind == absent && pl.mountOf("/nix/store").kind == absent {
		pl.warn(pl.layers[0].file, "no rule opens /usr, so hardly any program can start; add extends: default, or extends: system")
	}
}
