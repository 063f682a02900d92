package main

import (
	"os"
	"os/exec"
	"runtime"
	"strings"
	"unsafe"

	"golang.org/x/sys/unix"
)

// lack is a system call that fails when an argument has one of some bits, or always if they are 0.
type lack struct {
	call, arg, bits uint32
	errno           unix.Errno
	// onward takes in every later call too, and exact wants the argument to equal the bits.
	onward, exact bool
}

var lacks = map[string]lack{
	"landlock": {call: unix.SYS_LANDLOCK_CREATE_RULESET, errno: unix.ENOSYS},
	"seccomp":  {call: unix.SYS_SECCOMP, errno: unix.ENOSYS},
	"ptrace":   {call: unix.SYS_PTRACE, errno: unix.EPERM},
	// As under Docker's default profile.
	"userns": {call: unix.SYS_CLONE, bits: unix.CLONE_NEWUSER, errno: unix.EPERM},
	// As under Ubuntu's AppArmor rule: the namespace is made, and has no capability.
	"mounts": {call: unix.SYS_MOUNT, errno: unix.EACCES},
	// As when an outer supervisor holds the one listener.
	"listener": {call: unix.SYS_SECCOMP, arg: 1, bits: unix.SECCOMP_FILTER_FLAG_NEW_LISTENER, errno: unix.EBUSY},
	// What came after Linux 5.15.
	"newer-calls": {call: unix.SYS_FUTEX_WAITV, onward: true, errno: unix.ENOSYS},
	"killable":    {call: unix.SYS_SECCOMP, arg: 1, bits: unix.SECCOMP_FILTER_FLAG_WAIT_KILLABLE_RECV, errno: unix.EINVAL},
	"sync-wake":   {call: unix.SYS_IOCTL, arg: 1, bits: unix.SECCOMP_IOCTL_NOTIF_SET_FLAGS, exact: true, errno: unix.EINVAL},
	"pidfd-flags": {call: unix.SYS_PIDFD_OPEN, arg: 1, bits: ^uint32(unix.PIDFD_NONBLOCK), errno: unix.EINVAL},
	"pidfd-scope": {call: unix.SYS_PIDFD_SEND_SIGNAL, arg: 3, bits: ^uint32(0), errno: unix.EINVAL},
	"memfd-seals": {call: unix.SYS_MEMFD_CREATE, arg: 1, bits: unix.MFD_NOEXEC_SEAL | unix.MFD_EXEC, errno: unix.EINVAL},
}

// without runs args[1:] as on a machine that lacks the features listed in args[0].
func without(args []string) error {
	const load, jump, give = unix.BPF_LD | unix.BPF_W | unix.BPF_ABS, unix.BPF_JMP | unix.BPF_K, unix.BPF_RET | unix.BPF_K
	var filter []unix.SockFilter
	for name := range strings.SplitSeq(args[0], ",") {
		l := lacks[name]
		test := unix.SockFilter{Code: jump | unix.BPF_JSET, K: l.bits, Jf: 1}
		if l.bits == 0 {
			test.Jf = 0
		}
		if l.exact {
			test.Code = jump | unix.BPF_JEQ
		}
		which := unix.SockFilter{Code: jump | unix.BPF_JEQ, K: l.call, Jf: 3}
		if l.onward {
			which.Code = jump | unix.BPF_JGE
		}
		filter = append(filter,
			unix.SockFilter{Code: load}, which,
			unix.SockFilter{Code: load, K: 16 + 8*l.arg}, test, unix.SockFilter{Code: give, K: unix.SECCOMP_RET_ERRNO | uint32(l.errno)})
	}
	filter = append(filter, unix.SockFilter{Code: give, K: unix.SECCOMP_RET_ALLOW})
	program := unix.SockFprog{Len: uint16(len(filter)), Filter: &filter[0]}
	runtime.LockOSThread()
	if err := unix.Prctl(unix.PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0); err != nil {
		return err
	}
	if _, _, errno := unix.Syscall(unix.SYS_SECCOMP, unix.SECCOMP_SET_MODE_FILTER, 0, uintptr(unsafe.Pointer(&program))); errno != 0 {
		return errno
	}
	path, err := exec.LookPath(args[1])
	if err != nil {
		return err
	}
	return unix.Exec(path, args[1:], os.Environ())
}
