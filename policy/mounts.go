package policy

import (
	"slices"
	"strings"

	"belay/internal/posix"
)

type mountKind uint8

const (
	absent mountKind = iota
	served
	system
	masked
	direct
	private
	kernel
	// symlink is a link on the way to another mount, made anew inside.
	symlink
)

// mount is how one tree appears in the sandbox.
type mount struct {
	path string
	kind mountKind
	// verdict is that of the rule which the mount stands for.
	verdict Verdict
}

var (
	hidden   = Verdict{Decision: Deny, Rule: "hidden", Fixed: true, Reason: "belay's own folders are absent from every run"}
	outside  = Verdict{Decision: Deny, Rule: "absent", Fixed: true, Reason: "no rule opens this place, so it is absent from the sandbox"}
	readOnly = Verdict{
		Decision: Deny, Rule: "system-read-only", Fixed: true,
		Reason: "system folders are read-only", Instead: "install into the project or /tmp",
	}
	ownCopy = Verdict{Decision: Allow, Rule: "private", Detail: "the run has its own empty copy of this place, which vanishes with it"}
	nowhere mount
)

func isKernel(path string) bool { return posix.Within(path, "/proc") || posix.Within(path, "/dev") }

// Layout is what the policy needs mounted.
func (p *Policy) Layout() Layout {
	var l Layout
	lists := map[mountKind]*[]string{
		served: &l.Served, system: &l.System, symlink: &l.System, masked: &l.Masked, direct: &l.Direct, private: &l.Private,
	}
	for _, m := range slices.Backward(p.mounts) {
		if list := lists[m.kind]; list != nil {
			*list = append(*list, m.path)
		}
	}
	return l
}

// mountOf is the innermost mount that holds the path. Mounts are kept longest first.
func (p *Policy) mountOf(path string) *mount {
	for i := range p.mounts {
		if m := &p.mounts[i]; posix.Within(path, m.path) {
			return m
		}
	}
	return &nowhere
}

// SameOutside reports whether the run sees at a real path what the supervisor does.
func (p *Policy) SameOutside(path string) bool {
	kind := p.mountOf(path).kind
	return !p.Hidden(path) && (kind == served || kind == system || kind == direct)
}

// judgeUnserved says what the kernel does at a path that no request reaches.
func (p *Policy) judgeUnserved(m *mount, path string, ops opSet) Verdict {
	looks := ops&canModify == 0
	switch m.kind {
	case system, symlink:
		if looks {
			return m.verdict
		}
		// Python tries to cache each module that it imports, under a new name every time.
		v := readOnly
		v.Quiet = strings.Contains(path+"/", "/__pycache__/")
		return v
	case masked, direct:
		return m.verdict
	case private:
		if _, err := posix.Lstat(path); looks && err == nil && path != m.path {
			return Verdict{Decision: Deny, Rule: ownCopy.Rule, Fixed: true, Reason: ownCopy.Detail}
		}
		return ownCopy
	case kernel:
		return judgeKernel(path, looks)
	default:
		return outside
	}
}

func judgeKernel(path string, looks bool) Verdict {
	own := Verdict{Decision: Allow, Rule: ownCopy.Rule, Detail: "the run has a /proc and a /dev of its own"}
	if posix.Within(path, "/proc") || path == "/dev" {
		if looks {
			return own
		}
		return readOnly
	}
	for _, name := range []string{"null", "zero", "full", "random", "urandom", "tty", "ptmx", "pts", "shm", "fd", "stdin", "stdout", "stderr"} {
		if posix.Within(path, posix.Join("/dev", name)) {
			return own
		}
	}
	return outside
}
