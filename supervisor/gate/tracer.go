package gate

import (
	"fmt"
	"os"
	"os/signal"
	"runtime"
	"sync"
	"unsafe"

	"golang.org/x/sys/unix"

	"belay/supervisor/sandbox"
)

// tracer takes calls by ptrace, where no seccomp listener is to be had. The
// filter still picks them, so other calls cost nothing. A process that somehow
// had no tracer would see each trapped call fail.
type tracer struct {
	calls   chan notification
	answers chan tracedAnswer
	// interrupted ends next, and closed the tracing.
	interrupted, closed chan struct{}

	mu     sync.Mutex
	lastID uint64
	// held has the call at which each thread is stopped.
	held map[uint32]uint64
}

type tracedAnswer struct {
	notification
	Answer
}

// syscallInfo is struct ptrace_syscall_info at a seccomp stop.
type syscallInfo struct {
	_      [3]uint64
	Number uint64
	Args   [6]uint64
	_      uint64
}

// trace attaches to the thread that will start the command, and so to all its descendants.
func trace(pid int) (*tracer, error) {
	t := &tracer{
		calls: make(chan notification), answers: make(chan tracedAnswer),
		interrupted: make(chan struct{}), closed: make(chan struct{}), held: map[uint32]uint64{},
	}
	attached := make(chan error)
	go func() {
		// Only the thread that attached may trace. It ends with this goroutine, and EXITKILL then kills what is left.
		runtime.LockOSThread()
		stops := make(chan os.Signal, 1)
		signal.Notify(stops, unix.SIGCHLD)
		defer signal.Stop(stops)
		const options = unix.PTRACE_O_TRACESECCOMP | unix.PTRACE_O_TRACEFORK | unix.PTRACE_O_TRACEVFORK | unix.PTRACE_O_TRACECLONE | unix.PTRACE_O_EXITKILL
		if _, _, errno := unix.Syscall6(unix.SYS_PTRACE, unix.PTRACE_SEIZE, uintptr(pid), 0, options, 0, 0); errno != 0 {
			attached <- fmt.Errorf("trace the sandbox: %w", errno)
			return
		}
		attached <- nil
		t.run(stops)
	}()
	return t, <-attached
}

func (t *tracer) run(stops <-chan os.Signal) {
	for {
		select {
		case <-t.closed:
			return
		case a := <-t.answers:
			t.resume(a)
		case <-stops:
			for {
				var status unix.WaitStatus
				tid, err := unix.Wait4(-1, &status, unix.WALL|unix.WNOHANG|unix.WNOTHREAD, nil)
				if err != nil || tid == 0 {
					break
				}
				t.stopped(tid, status)
			}
		}
	}
}

// stopped deals with one change of state. A ptrace call fails only when its
// thread has been killed, and the next change then says so.
func (t *tracer) stopped(tid int, status unix.WaitStatus) {
	t.mu.Lock()
	defer t.mu.Unlock()
	delete(t.held, uint32(tid))
	switch event := int(status >> 16); {
	case !status.Stopped():
	case event == unix.PTRACE_EVENT_SECCOMP:
		var info syscallInfo
		_, _, _ = unix.Syscall6(unix.SYS_PTRACE, unix.PTRACE_GET_SYSCALL_INFO, uintptr(tid), unsafe.Sizeof(info), uintptr(unsafe.Pointer(&info)), 0, 0)
		t.lastID++
		t.held[uint32(tid)] = t.lastID
		n := notification{ID: t.lastID, Thread: uint32(tid), Number: int32(info.Number), Args: info.Args}
		go func() {
			select {
			case t.calls <- n:
			case <-t.interrupted:
			}
		}()
	case event == unix.PTRACE_EVENT_STOP && status.StopSignal() != unix.SIGTRAP:
		// Job control: it stays stopped until SIGCONT.
		_, _, _ = unix.Syscall(unix.SYS_PTRACE, unix.PTRACE_LISTEN, uintptr(tid), 0)
	case event != 0:
		_ = unix.PtraceCont(tid, 0)
	default:
		_ = unix.PtraceCont(tid, int(status.StopSignal()))
	}
}

func (t *tracer) resume(a tracedAnswer) {
	if !t.holds(a.notification) {
		return
	}
	tid := int(a.Thread)
	if !a.Continue && skipCall(tid, a.Errno) != nil {
		_ = unix.Kill(tid, unix.SIGKILL)
	}
	_ = unix.PtraceCont(tid, 0)
}

func (t *tracer) holds(n notification) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.held[n.Thread] == n.ID
}

func (t *tracer) next() (notification, bool) {
	select {
	case n := <-t.calls:
		return n, true
	case <-t.interrupted:
		return notification{}, false
	}
}

func (t *tracer) answer(n notification, a Answer) { t.answers <- tracedAnswer{n, a} }

// waiting is false too for a caller that Ctrl+C or the like is waiting to kill:
// a thread that is stopped under ptrace gets no signal but SIGKILL.
func (t *tracer) waiting(n notification) bool {
	signals, err := sandbox.ReadSignals(fmt.Sprintf("/proc/%d/status", n.Thread))
	const enders = 1<<(unix.SIGHUP-1) | 1<<(unix.SIGINT-1) | 1<<(unix.SIGQUIT-1) | 1<<(unix.SIGTERM-1)
	doomed := signals.Pending & signals.Default() & enders
	return err == nil && doomed == 0 && t.holds(n)
}

func (t *tracer) interrupt() { close(t.interrupted) }

func (t *tracer) close() error {
	close(t.closed)
	return nil
}
