// Package sandbox starts a command inside namespaces, a built root, Landlock
// and seccomp, under a PID 1 that is belay itself. Start with Launch, then
// Sandbox.Build and Sandbox.Exec. The other side begins in pid1.go.
package sandbox

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"sync"
	"sync/atomic"
	"syscall"

	"golang.org/x/sys/unix"

	"belay/policy"
)

// Size is a terminal's size in cells.
type Size struct{ Cols, Rows int }

// Spec is the sandbox to build and the command to run in it.
type Spec struct {
	Layout policy.Layout
	// Files are read-only files laid over the root, by path.
	Files map[string]File
	// Links are symlinks to make where nothing else stands, by path.
	Links map[string]string
	// FUSEOptions is the data for mount(2), made for the descriptor FUSEDevice.
	FUSEOptions string
	// Traps are the system calls that go to the listener.
	Traps []Match
	// NestedNamespaces lets the command make user namespaces of its own.
	NestedNamespaces bool
	// ScratchSize, if not 0, bounds each private folder, in bytes.
	ScratchSize int64

	// Terminal, if set, gives the command a PTY in place of belay's streams.
	Terminal *Size
	Program  string
	Argv     []string
	Env      []string
	Dir      string
	// DeputyProgram, if set, starts before the command, with the same rights,
	// and with Sandbox.Deputy for its input and output. It excludes Terminal.
	DeputyProgram string
	DeputyArgv    []string
}

// File is a file that exists only inside the sandbox.
type File struct {
	Content string
	Mode    os.FileMode
	// Source, if set, is a file of the host to show in place of Content.
	Source string
}

// Sandbox is the supervisor's handle on PID 1.
type Sandbox struct {
	// Listener receives the trapped system calls. Terminal is the PTY's master.
	// They and Deputy are set by Build, and are the caller's to close.
	Listener *os.File
	Terminal *os.File
	Deputy   *os.File
	// LandlockABI is the version that is in force.
	LandlockABI int
	Tier        Tier

	cmd    *exec.Cmd
	wire   *wire
	mounts mountTable
	// root and proc are the sandbox's / and /proc, and rootPath names the first outside.
	root, proc *os.File
	rootPath   string
	processTree
	// built is set once Build has filled in the rest.
	built atomic.Bool

	mu         sync.Mutex
	lastID     uint64
	replies    map[uint64]chan message
	overseeing bool

	closing sync.Once
	closed  chan struct{}
	stopped chan int
	exited  chan struct{}
	status  int
	failure error
}

// Streams are the command's standard streams, unless it gets a PTY. In and Out may both be nil.
type Streams struct{ In, Out, Err *os.File }

// Launch starts PID 1 in new namespaces, where it waits for Build.
func Launch(tier Tier, streams Streams) (*Sandbox, error) {
	pair, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return nil, fmt.Errorf("make a socket pair: %w", err)
	}
	theirs := os.NewFile(uintptr(pair[1]), "supervisor")
	defer theirs.Close()
	w, err := newWire(pair[0])
	if err != nil {
		return nil, err
	}
	uid, gid := os.Geteuid(), os.Getegid()
	cmd := &exec.Cmd{
		Path: "/proc/self/exe",
		Args: []string{pid1Name},
		// One thread sits in vfork while the first exec is held, so PID 1 needs
		// others, and no collection that would wait for that one.
		Env:        []string{"GOMAXPROCS=4", "GOGC=off", "GOMEMLIMIT=32MiB"},
		ExtraFiles: []*os.File{theirs},
		Stderr:     streams.Err,
		SysProcAttr: &syscall.SysProcAttr{
			Cloneflags: unix.CLONE_NEWUSER | unix.CLONE_NEWNS | unix.CLONE_NEWPID |
				unix.CLONE_NEWNET | unix.CLONE_NEWIPC | unix.CLONE_NEWUTS,
			UidMappings: []syscall.SysProcIDMap{{ContainerID: uid, HostID: uid, Size: 1}},
			GidMappings: []syscall.SysProcIDMap{{ContainerID: gid, HostID: gid, Size: 1}},
			AmbientCaps: []uintptr{unix.CAP_SYS_ADMIN, unix.CAP_NET_ADMIN, unix.CAP_SETPCAP},
			// In a session of its own, no signal to a process group leaves the run.
			Setsid: true,
		},
	}
	if tier.Shared {
		cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	}
	if streams.In != nil {
		cmd.Stdin, cmd.Stdout = streams.In, streams.Out
	}
	closed := make(chan struct{})
	if err := startOnLastingThread(cmd, closed); err != nil {
		if !tier.Shared {
			err = missing(Namespaces, layerError{Namespaces, err}.Error(), err)
		}
		return nil, errors.Join(err, w.close())
	}
	return &Sandbox{
		Tier:    tier,
		cmd:     cmd,
		wire:    w,
		replies: map[uint64]chan message{},
		closed:  closed,
		stopped: make(chan int, 1),
		exited:  make(chan struct{}),
	}, nil
}

// HostPID is PID 1's number outside the sandbox.
func (s *Sandbox) HostPID() int { return s.cmd.Process.Pid }

// Build has PID 1 make the root and confine itself. It calls serve with the
// mounted FUSE device, which serve owns and must begin to answer.
func (s *Sandbox) Build(spec Spec, serve func(fd int) error) error {
	s.mounts = newMountTable(spec.Layout, s.Tier)
	if err := s.wire.send(message{Verb: verbBuild, Spec: &spec, Tier: s.Tier}); err != nil {
		return err
	}
	if !s.Tier.NoFUSE {
		mounted, err := s.expect(verbMounted)
		if err != nil {
			return err
		}
		if err := serve(mounted.fds[0]); err != nil {
			return err
		}
	}
	ready, err := s.expect(verbReady)
	if err != nil {
		return err
	}
	next := func(name string) *os.File {
		fd := ready.fds[0]
		ready.fds = ready.fds[1:]
		return os.NewFile(uintptr(fd), name)
	}
	s.LandlockABI, s.root, s.proc = ready.Number, next("root"), next("proc")
	s.rootPath, s.processTree = fdPath(s.root), processTree{path: fdPath(s.proc), first: 1}
	if s.Tier.Shared {
		s.first = s.HostPID()
	}
	if spec.Terminal != nil {
		s.Terminal = next("ptmx")
	} else if spec.DeputyProgram != "" {
		s.Deputy = next("deputy")
	}
	if !s.Tier.Ptrace {
		s.Listener = next("seccomp")
	}
	s.built.Store(true)
	go s.listen()
	return nil
}

func (s *Sandbox) expect(want verb) (message, error) {
	m, err := s.wire.receive()
	switch {
	case err != nil:
		return m, fmt.Errorf("the sandbox's first process ended during set-up: %w", err)
	case m.Layer != "":
		return m, missing(m.Layer, m.Text, unix.Errno(m.Number))
	case m.Verb != want:
		return m, errors.New(m.Text)
	default:
		return m, nil
	}
}

// listen takes PID 1's messages until the run is over.
func (s *Sandbox) listen() {
	defer close(s.exited)
	for {
		m, err := s.wire.receive()
		if err != nil {
			s.failure = errors.New("the sandbox's first process was killed, and the run with it")
			return
		}
		switch m.Verb {
		case verbExited:
			s.status = m.Number
			return
		case verbStopped:
			select {
			case s.stopped <- m.Number:
			default:
			}
		default:
			s.mu.Lock()
			reply := s.replies[m.ID]
			delete(s.replies, m.ID)
			s.mu.Unlock()
			if reply != nil {
				reply <- m
			}
		}
	}
}

// Stopped yields the command's pid each time it stops, as a job does on Ctrl+Z.
func (s *Sandbox) Stopped() <-chan int { return s.stopped }

// Wait returns the command's status, as a shell gives it, once it and every
// other process of the run have ended.
func (s *Sandbox) Wait() (int, error) {
	<-s.exited
	return s.status, s.failure
}

// Kill ends every process of the run.
func (s *Sandbox) Kill() {
	if s.Tier.Shared {
		// With no namespace to go down with it, the first process must do the killing.
		_ = s.wire.conn.CloseWrite()
		return
	}
	_ = s.cmd.Process.Kill()
}

// Close kills what still runs and waits until it has gone.
func (s *Sandbox) Close() error {
	var err error
	s.closing.Do(func() {
		s.Kill()
		_ = s.cmd.Wait() // Its status only says that it was killed.
		close(s.closed)
		if s.root != nil {
			err = errors.Join(s.root.Close(), s.proc.Close())
		}
		err = errors.Join(err, s.wire.close())
	})
	return err
}
