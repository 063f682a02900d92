package sandbox

import (
	"errors"
	"fmt"
	"os"
	"os/signal"
	"runtime"
	"sync/atomic"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// pid1Name is the argv[0] under which belay becomes a sandbox's PID 1.
const pid1Name = "belay-init"

// wireFD is where PID 1 finds its end of the socket pair.
const wireFD = 3

// grace is how long the processes that outlive the command get after SIGTERM.
const grace = time.Second

// PID 1 takes over during package initialisation, which runs on the main
// thread. That thread is the one confined, and the command inherits from it.
func init() { //nolint:gochecknoinits // Nothing later is sure to be on the main thread.
	if len(os.Args) == 1 && os.Args[0] == pid1Name {
		runtime.LockOSThread()
		os.Exit(runPID1())
	}
}

type pid1 struct {
	wire *wire
	spec Spec
	tier Tier
	// streams are the command's standard input, output and error.
	streams [3]int
	// deputy is that end of its socket, if there is to be one.
	deputy int
	// command is its pid, once it runs.
	command atomic.Int64
}

func runPID1() int {
	w, err := newWire(wireFD)
	if err != nil {
		fmt.Fprintln(os.Stderr, "belay:", err)
		return 1
	}
	// Taken rather than ignored, since the command would inherit "ignored".
	signal.Notify(make(chan os.Signal, 1), unix.SIGHUP, unix.SIGINT, unix.SIGQUIT, unix.SIGTERM, unix.SIGPIPE, unix.SIGABRT)
	first, err := w.receive()
	if err != nil {
		return 1
	}
	p := &pid1{wire: w, spec: *first.Spec, tier: first.Tier, streams: [3]int{0, 1, 2}}
	if err := p.setUp(); err != nil {
		failed, _ := errors.AsType[layerError](err)
		errno, _ := errors.AsType[unix.Errno](err)
		_ = p.say(message{Verb: verbFailed, Text: err.Error(), Layer: failed.layer, Number: int(errno)})
		return 1
	}
	start := make(chan struct{})
	go p.serve(start)
	<-start
	status := p.run()
	endTheRest()
	_ = p.say(message{Verb: verbExited, Number: status})
	return 0
}

// say sends from another thread: the filter on this one traps sendmsg, and the
// first message carries the very listener that would have to answer.
func (p *pid1) say(m message) error {
	sent := make(chan error)
	go func() { sent <- p.wire.send(m) }()
	return <-sent
}

func (p *pid1) setUp() error {
	// Whatever belay inherited must not reach the command.
	if err := unix.CloseRange(wireFD, ^uint(0), unix.CLOSE_RANGE_CLOEXEC); err != nil {
		return fmt.Errorf("close inherited descriptors: %w", err)
	}
	if err := p.isolate(); err != nil {
		return err
	}
	var fds []int
	for _, dir := range []string{"/", "/proc"} {
		fd, err := unix.Open(dir, unix.O_PATH|unix.O_CLOEXEC, 0)
		if err != nil {
			return fmt.Errorf("open %s: %w", dir, err)
		}
		fds = append(fds, fd)
	}
	if p.spec.Terminal != nil {
		master, slave, err := openTerminal(*p.spec.Terminal)
		if err != nil {
			return fmt.Errorf("open a terminal: %w", err)
		}
		p.streams = [3]int{slave, slave, slave}
		fds = append(fds, master)
		// The user's own terminal has no place inside.
		if err := unix.Dup3(slave, 2, 0); err != nil {
			return err
		}
	} else if p.spec.DeputyProgram != "" {
		pair, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_STREAM|unix.SOCK_CLOEXEC|unix.SOCK_NONBLOCK, 0)
		if err != nil {
			return fmt.Errorf("make a socket pair: %w", err)
		}
		p.deputy, fds = pair[0], append(fds, pair[1])
	}
	abi, listener, err := p.confine()
	if err != nil {
		return err
	}
	fds = append(fds, listener...)
	err = p.say(message{Verb: verbReady, Number: abi, fds: fds})
	closeAll(fds)
	return err
}

func (p *pid1) isolate() error {
	if p.tier.Shared {
		return adoptOrphans()
	}
	if err := p.buildRoot(); err != nil {
		return err
	}
	if err := raiseLoopback(); err != nil {
		return fmt.Errorf("bring up the loopback interface: %w", err)
	}
	return nil
}

func closeAll(fds []int) {
	for _, fd := range fds {
		unix.Close(fd)
	}
}

func raiseLoopback() error {
	fd, err := unix.Socket(unix.AF_INET, unix.SOCK_DGRAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return err
	}
	defer unix.Close(fd)
	request, err := unix.NewIfreq("lo")
	if err != nil {
		return err
	}
	request.SetUint16(unix.IFF_UP | unix.IFF_LOOPBACK | unix.IFF_RUNNING)
	return unix.IoctlIfreq(fd, unix.SIOCSIFFLAGS, request)
}

// openTerminal makes a PTY on the sandbox's own devpts, as PID 1's controlling
// terminal. The command is then a job in that session, as it is under a shell.
func openTerminal(size Size) (master, slave int, err error) {
	master, err = unix.Open("/dev/ptmx", unix.O_RDWR|unix.O_NOCTTY|unix.O_CLOEXEC|unix.O_NONBLOCK, 0)
	if err != nil {
		return 0, 0, err
	}
	if err := unix.IoctlSetPointerInt(master, unix.TIOCSPTLCK, 0); err != nil {
		return 0, 0, err
	}
	peer, _, errno := unix.Syscall(unix.SYS_IOCTL, uintptr(master), unix.TIOCGPTPEER, unix.O_RDWR|unix.O_NOCTTY|unix.O_CLOEXEC)
	if slave = int(peer); errno != 0 {
		return 0, 0, errno
	}
	modes, err := unix.IoctlGetTermios(slave, unix.TCGETS)
	if err != nil {
		return 0, 0, err
	}
	modes.Iflag |= unix.IUTF8
	return master, slave, errors.Join(
		unix.IoctlSetTermios(slave, unix.TCSETS, modes),
		unix.IoctlSetWinsize(slave, unix.TIOCSWINSZ, &unix.Winsize{Col: uint16(size.Cols), Row: uint16(size.Rows)}),
		unix.IoctlSetInt(slave, unix.TIOCSCTTY, 0),
	)
}

// run starts the command and reaps until it ends.
func (p *pid1) run() int {
	if err := p.spawnDeputy(); err != nil {
		_, _ = unix.Write(p.streams[2], fmt.Appendf(nil, "belay: cannot run %q in the sandbox: %v\n", p.spec.DeputyProgram, err))
		return 125
	}
	pid, err := p.spawn()
	if err != nil {
		// On EPERM the supervisor has already named the rule.
		if !errors.Is(err, unix.EPERM) {
			_, _ = unix.Write(p.streams[2], fmt.Appendf(nil, "belay: cannot run %q: %v\n", p.spec.Program, err))
		}
		if errors.Is(err, unix.ENOENT) {
			return 127
		}
		return 126
	}
	p.command.Store(int64(pid))
	if p.spec.Terminal == nil {
		// The far end of a pipe must see it close when the command closes it.
		if null, err := unix.Open("/dev/null", unix.O_RDONLY|unix.O_CLOEXEC, 0); err == nil {
			_, _ = unix.Dup3(null, 0, 0), unix.Dup3(null, 1, 0)
		}
	}
	for {
		var status unix.WaitStatus
		reaped, err := unix.Wait4(-1, &status, unix.WUNTRACED|unix.WALL, nil)
		switch {
		case errors.Is(err, unix.ECHILD):
			return 125
		case err != nil || reaped != pid:
		case status.Stopped():
			_ = p.say(message{Verb: verbStopped, Number: pid})
		case status.Signaled():
			return 128 + int(status.Signal())
		default:
			return status.ExitStatus()
		}
	}
}

func (p *pid1) spawn() (int, error) {
	attr := &syscall.ProcAttr{
		Dir:   p.spec.Dir,
		Env:   p.spec.Env,
		Files: []uintptr{uintptr(p.streams[0]), uintptr(p.streams[1]), uintptr(p.streams[2])},
		Sys:   &syscall.SysProcAttr{Setpgid: true},
	}
	if p.spec.Terminal != nil {
		attr.Sys.Foreground, attr.Sys.Ctty = true, p.streams[0]
	}
	return syscall.ForkExec(p.spec.Program, p.spec.Argv, attr)
}

func (p *pid1) spawnDeputy() error {
	if p.deputy == 0 {
		return nil
	}
	defer unix.Close(p.deputy)
	_, err := syscall.ForkExec(p.spec.DeputyProgram, p.spec.DeputyArgv, &syscall.ProcAttr{
		Dir:   p.spec.Dir,
		Env:   p.spec.Env,
		Files: []uintptr{uintptr(p.deputy), uintptr(p.deputy), uintptr(p.streams[2])},
		Sys:   &syscall.SysProcAttr{Setpgid: true},
	})
	return err
}

// endTheRest ends what outlived the command, gently first so that locks and
// temporary files get cleared. The signals go from a thread with no filter.
func endTheRest() {
	go func() {
		for _, sig := range []unix.Signal{unix.SIGTERM, unix.SIGHUP, unix.SIGCONT} {
			signalAll(sig)
		}
		time.Sleep(grace)
		killUntilExit()
	}()
	reapAll()
}

func killUntilExit() {
	for {
		signalAll(unix.SIGKILL)
		time.Sleep(grace / 100)
	}
}

func reapAll() {
	for {
		if _, err := unix.Wait4(-1, nil, unix.WALL, nil); errors.Is(err, unix.ECHILD) {
			return
		}
	}
}
