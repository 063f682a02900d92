package gate

import (
	"context"
	"strconv"

	"golang.org/x/sys/unix"

	"belay/supervisor/sandbox"
)

// Signal is one attempt to send a signal.
type Signal struct {
	Number unix.Signal
	// Target is as kill(2) takes it: a process or thread, 0 for the caller's
	// group, -1 for every process, or another group's number negated.
	Target int
	// ByDescriptor says that a pidfd names the target, and could name another by now.
	ByDescriptor bool
	// ByKill says that the call is kill(2), which names no thread and carries no value.
	ByKill bool
}

// The two real-time signals that libc keeps for its threads.
const (
	sigCancel = 32
	sigSetXID = 33
)

func signalRoutes(tier sandbox.Tier) []route {
	// 0 sends nothing, and Go preempts with SIGURG thousands of times a second.
	untrapped := []uint32{0, uint32(unix.SIGURG)}
	if !tier.Shared {
		untrapped = append(untrapped, sigCancel, sigSetXID)
	}
	trap := func(number, signalArg uint32, target func(*call) (int, error)) route {
		var when []sandbox.Condition
		for _, free := range untrapped {
			when = append(when, sandbox.Unequal(signalArg, free))
		}
		return route{Match: sandbox.Match{Call: number, When: when}, handle: func(c *call) Answer {
			to, err := target(c)
			if err != nil {
				return fail(err)
			}
			s := Signal{
				Number: unix.Signal(c.intArg(int(signalArg))), Target: to,
				ByDescriptor: number == unix.SYS_PIDFD_SEND_SIGNAL, ByKill: number == unix.SYS_KILL,
			}
			return c.decide(func(ctx context.Context) Answer { return c.gate.handlers.Signal(ctx, c.pid, s) })
		}}
	}
	process := func(c *call) (int, error) {
		if c.intArg(0) <= 0 {
			return 0, unix.EINVAL
		}
		return c.intArg(0), nil
	}
	return []route{
		trap(unix.SYS_KILL, 1, func(c *call) (int, error) { return c.intArg(0), nil }),
		trap(unix.SYS_TKILL, 1, process),
		trap(unix.SYS_TGKILL, 2, process),
		trap(unix.SYS_RT_SIGQUEUEINFO, 1, process),
		trap(unix.SYS_RT_TGSIGQUEUEINFO, 2, process),
		trap(unix.SYS_PIDFD_SEND_SIGNAL, 1, (*call).pidfdTarget),
	}
}

// pidfdTarget finds whom a pidfd stands for. A /proc folder used as one is
// refused, since it does not say.
func (c *call) pidfdTarget() (int, error) {
	var buffer [512]byte
	info, err := sandbox.ReadProc(c.procFile("fdinfo/"+strconv.Itoa(c.intArg(0))), buffer[:])
	if err != nil || sandbox.ProcNumber(info, "Pid", 0) == 0 {
		return 0, unix.EBADF
	}
	pid := sandbox.ProcNumber(info, "NSpid", c.depth())
	if pid <= 0 {
		return 0, unix.ESRCH
	}
	if c.Args[3]&unix.PIDFD_SIGNAL_PROCESS_GROUP != 0 {
		return -pid, nil
	}
	return pid, nil
}
