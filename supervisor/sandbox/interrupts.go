package sandbox

import (
	"strconv"
	"sync"

	"golang.org/x/sys/unix"
)

// restartBeforeReceipt is SECCOMP_FILTER_FLAG_RESTART_BEFORE_RECV, from Linux 7.4.
const restartBeforeReceipt = 1 << 6

// ListenerFlags are the filter's flags, with each one that this kernel has for keeping
// a handled signal from failing a trapped call: once belay has read the call, and before.
var ListenerFlags = sync.OnceValue(func() uintptr {
	flags := uintptr(unix.SECCOMP_FILTER_FLAG_NEW_LISTENER)
	for _, flag := range []uintptr{unix.SECCOMP_FILTER_FLAG_WAIT_KILLABLE_RECV, restartBeforeReceipt} {
		// The kernel checks the flags before it misses the filter.
		if _, _, errno := unix.Syscall(unix.SYS_SECCOMP, unix.SECCOMP_SET_MODE_FILTER, flags|flag, 0); errno == unix.EFAULT {
			flags |= flag
		}
	}
	return flags
})

// OnlyUnreadCallsFail reports whether a signal can fail a trapped call with
// EINTR until belay has read it, but not afterwards.
func (t Tier) OnlyUnreadCallsFail() bool {
	return !t.Ptrace && ListenerFlags() == unix.SECCOMP_FILTER_FLAG_NEW_LISTENER|unix.SECCOMP_FILTER_FLAG_WAIT_KILLABLE_RECV
}

// SignalSet has bit n-1 for signal n.
type SignalSet uint64

// Has reports whether the signal is in the set.
func (s SignalSet) Has(sig unix.Signal) bool { return sig > 0 && s>>(sig-1)&1 != 0 }

// Signals is how a thread stands to signals.
type Signals struct {
	Pending, Blocked, Ignored, Caught SignalSet
}

// Default is the signals that would take their default action at once.
func (s Signals) Default() SignalSet { return ^(s.Blocked | s.Ignored | s.Caught) }

// ReadSignals reads them from a status file in /proc.
func ReadSignals(path string) (Signals, error) {
	var buffer [4096]byte
	text, err := ReadProc(path, buffer[:])
	set := func(key string) SignalSet {
		bits, _ := strconv.ParseUint(string(procField(text, key)), 16, 64)
		return SignalSet(bits)
	}
	return Signals{Pending: set("SigPnd") | set("ShdPnd"), Blocked: set("SigBlk"), Ignored: set("SigIgn"), Caught: set("SigCgt")}, err
}

// Signals describes a thread of the run.
func (s processTree) Signals(tid int) (Signals, error) {
	return ReadSignals(s.procFile(tid, "/status"))
}
