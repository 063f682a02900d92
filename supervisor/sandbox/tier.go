package sandbox

import (
	"errors"
	"fmt"
	"os"
	"runtime"
	"strings"

	"golang.org/x/sys/unix"
)

// Layer is one of the kernel's facilities that the full sandbox rests on.
type Layer string

// The layers. Their names are the stable codes of belay doctor.
const (
	Namespaces Layer = "userns"
	FUSE       Layer = "fuse"
	Landlock   Layer = "landlock"
	Listener   Layer = "seccomp-listener"
)

// Tier says which layers a sandbox does without. The zero value is the full one.
type Tier struct {
	// Shared is the tier with no namespaces: the run shares the host's mounts,
	// network and process numbers, under Landlock and seccomp alone.
	Shared bool
	NoFUSE bool
	// Ptrace takes the place of the seccomp listener.
	Ptrace     bool
	NoLandlock bool
	// FirstLandlock is Shared on Linux 5.15 to 5.18, where Landlock knows no move between folders.
	FirstLandlock bool
}

// Full reports whether every layer is in force.
func (t Tier) Full() bool { return t == Tier{} }

func (t Tier) String() string {
	var parts []string
	switch {
	case t.Full():
		return "full"
	case t.Shared:
		parts = append(parts, "no-userns")
	case t.NoFUSE:
		parts = append(parts, "no-fuse")
	}
	if t.NoLandlock {
		parts = append(parts, "no-landlock")
	}
	if t.Ptrace {
		parts = append(parts, "ptrace")
	}
	return strings.Join(parts, "+")
}

// Gaps says what the tier does not hold, whatever the policy.
func (t Tier) Gaps() []string {
	var gaps []string
	if t.NoFUSE {
		gaps = append(gaps,
			"a refused read shows only as an error to the agent, and no file can be opened during the run",
			"checkpoints come from scanning between commands: your own edits meanwhile count as the agent's, and a file too large to keep is not asked about")
	}
	if t.Shared {
		gaps = append(gaps,
			"names, modes and times of files outside the workspace are not protected, and other processes can be seen",
			"/tmp, /dev/shm and new terminals are closed (TMPDIR is private), and a server inside listens on the host's loopback",
			"if belay's helper process is itself killed, the agent's processes outlive it")
	}
	if t.FirstLandlock {
		gaps = append(gaps, "before Linux 5.19 a rename or hard link between folders fails as if between disks; mv copies instead")
	}
	if t.NoLandlock {
		gaps = append(gaps, "only the mounts confine files: a file redirected to the command can be opened again for writing")
	}
	if t.Ptrace {
		gaps = append(gaps, "debuggers and strace do not work inside, and each trapped call is slower")
	}
	return gaps
}

// without is the tier that is left when a layer is missing, if there is one.
func (t Tier) without(layer Layer) (Tier, bool) {
	next := t
	switch layer {
	case Namespaces:
		next.Shared, next.NoFUSE = true, true
	case FUSE:
		next.NoFUSE = true
	case Landlock:
		next.NoLandlock = true
	case Listener:
		next.Ptrace = true
	}
	return next, next != t && (!next.Shared || !next.NoLandlock)
}

// Findings are what this machine can do.
type Findings struct {
	// Tier is the best that can be had, unless Unusable says why none can.
	Tier     Tier
	Unusable error
	Missing  []*MissingError
	// LandlockABI is the version in force in that tier.
	LandlockABI int
}

// Probe builds empty sandboxes, each without the layer that the last one
// lacked, until one stands. It runs nothing in them.
func Probe() Findings {
	var f Findings
	for {
		var err error
		f.LandlockABI, err = try(f.Tier)
		missing, ok := errors.AsType[*MissingError](err)
		if ok {
			f.Missing = append(f.Missing, missing)
			f.Tier, ok = f.Tier.without(missing.Layer)
		}
		if !ok {
			f.Unusable, f.Tier.FirstLandlock = err, f.LandlockABI == 1
			return f
		}
	}
}

func try(tier Tier) (abi int, err error) {
	s, err := Launch(tier, Streams{Err: os.Stderr})
	if err != nil {
		return 0, err
	}
	defer func() { err = errors.Join(err, s.Close()) }()
	if err := s.Build(Spec{FUSEOptions: probeMountOptions(), Dir: "/"}, unix.Close); err != nil {
		return 0, err
	}
	if tier.Ptrace {
		return s.LandlockABI, canTrace(s.HostPID())
	}
	return s.LandlockABI, s.Listener.Close()
}

func probeMountOptions() string {
	return fmt.Sprintf("fd=%d,rootmode=40000,user_id=%d,group_id=%d", FUSEDevice, os.Geteuid(), os.Getegid())
}

// canTrace tries ptrace from a thread that then ends, which detaches it.
func canTrace(pid int) error {
	result := make(chan error)
	go func() {
		runtime.LockOSThread()
		result <- unix.PtraceSeize(pid)
	}()
	if err := <-result; err != nil {
		return fmt.Errorf("with no seccomp listener belay needs ptrace, which is refused too: %w\nhint: allow ptrace in the container, or set kernel.yama.ptrace_scope below 2", err)
	}
	return nil
}
