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
func init() {
	if len(os.Args) == 1 && os.Args[0] == pid1Name && os.Getpid() == 1 {
		runtime.LockOSThread()
		os.Exit(runPID1())
	}
}

type pid1 struct {
	wire *wire
	spec Spec
	// streams are the command's standard input, output and error.
	streams [3]int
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
	p := &pid1{wire: w, spec: *first.Spec, streams: [3]int{0, 1, 2}}
	if err := p.setUp(); err != nil {
		_ = p.say(message{Verb: verbFailed, Text: err.Error()})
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
	if err := p.buildRoot(); err != nil {
		return err
	}
	if err := raiseLoopback(); err != nil {
		return fmt.Errorf("bring up the loopback interface: %w", err)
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
	}
	abi, listener, err := p.confine()
	if err != nil {
		return err
	}
	fds = append([]int{listener}, fds...)
	err = p.say(message{Verb: verbReady, Number: abi, fds: fds})
	closeAll(fds)
	return err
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
	master, err = unix.Open("/dev/pts/ptmx", unix.O_RDWR|unix.O_NOCTTY|unix.O_CLOEXEC|unix.O_NONBLOCK, 0)
	if err != nil {
		return 0, 0, err
	}
	if err := unix.IoctlSetPointerInt(master, unix.TIOCSPTLCK, 0); err != nil {
		return 0, 0, err
	}
	if slave, err = unix.Open("/dev/pts/0", unix.O_RDWR|unix.O_CLOEXEC, 0); err != nil {
		return 0, 0, err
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
	pid, err := p.spawn(p.spec.Program, p.spec.Argv)
	if errors.Is(err, unix.ENOEXEC) {
		// As execvp does with a script that has no #! line.
		pid, err = p.spawn("/bin/sh", append([]string{"sh", p.spec.Program}, p.spec.Argv[1:]...))
	}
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

func (p *pid1) spawn(program string, argv []string) (int, error) {
	attr := &syscall.ProcAttr{
		Dir:   p.spec.Dir,
		Env:   p.spec.Env,
		Files: []uintptr{uintptr(p.streams[0]), uintptr(p.streams[1]), uintptr(p.streams[2])},
		Sys:   &syscall.SysProcAttr{Setpgid: true},
	}
	if p.spec.Terminal != nil {
		attr.Sys.Foreground, attr.Sys.Ctty = true, p.streams[0]
	}
	return syscall.ForkExec(program, argv, attr)
}

// endTheRest ends what outlived the command, gently first so that locks and
// temporary files get cleared. The signals go from a thread with no filter.
func endTheRest() {
	go func() {
		for _, sig := range []unix.Signal{unix.SIGTERM, unix.SIGHUP, unix.SIGCONT} {
			_ = unix.Kill(-1, sig)
		}
		time.Sleep(grace)
		for {
			_ = unix.Kill(-1, unix.SIGKILL)
			time.Sleep(grace / 10)
		}
	}()
	for {
		if _, err := unix.Wait4(-1, nil, unix.WALL, nil); errors.Is(err, unix.ECHILD) {
			return
		}
	}
}
