package sandbox

import "golang.org/x/sys/unix"

// refusal is a system call that fails inside the sandbox.
type refusal struct {
	Match
	errno unix.Errno
}

// lastKnownCall is the newest system call that this table has been read against.
// Newer ones fail with ENOSYS, which programs take for an older kernel.
const lastKnownCall = unix.SYS_RSEQ_SLICE_YIELD

type refusalTable []refusal

func (t *refusalTable) refuse(errno unix.Errno, calls ...uint32) {
	for _, call := range calls {
		t.refuseWhen(errno, call)
	}
}

func (t *refusalTable) refuseWhen(errno unix.Errno, call uint32, when ...Condition) {
	*t = append(*t, refusal{Match{Call: call, When: when}, errno})
}

// refusals closes the side doors.
func refusals(tier Tier, nestedNamespaces bool) refusalTable {
	var t refusalTable
	// io_uring does its work without passing this filter.
	t.refuse(unix.ENOSYS, unix.SYS_IO_URING_SETUP, unix.SYS_IO_URING_ENTER, unix.SYS_IO_URING_REGISTER)
	// Keyrings belong to the uid, so the user's own would be in reach.
	t.refuse(unix.ENOSYS, unix.SYS_ADD_KEY, unix.SYS_REQUEST_KEY, unix.SYS_KEYCTL)
	t.refuse(unix.EPERM,
		unix.SYS_MOUNT, unix.SYS_UMOUNT2, unix.SYS_PIVOT_ROOT, unix.SYS_OPEN_TREE, unix.SYS_OPEN_TREE_ATTR, unix.SYS_MOVE_MOUNT,
		unix.SYS_FSOPEN, unix.SYS_FSCONFIG, unix.SYS_FSMOUNT, unix.SYS_FSPICK, unix.SYS_MOUNT_SETATTR,
		unix.SYS_OPEN_BY_HANDLE_AT, unix.SYS_SETNS, unix.SYS_LISTNS)
	// Wide doors into the kernel that no build needs.
	t.refuse(unix.EPERM,
		unix.SYS_BPF, unix.SYS_PERF_EVENT_OPEN, unix.SYS_USERFAULTFD, unix.SYS_SYSLOG, unix.SYS_ACCT, unix.SYS_QUOTACTL, unix.SYS_QUOTACTL_FD,
		unix.SYS_INIT_MODULE, unix.SYS_FINIT_MODULE, unix.SYS_DELETE_MODULE, unix.SYS_KEXEC_LOAD, unix.SYS_KEXEC_FILE_LOAD,
		unix.SYS_REBOOT, unix.SYS_SWAPON, unix.SYS_SWAPOFF)
	// Each of these types into a terminal, which in a headless run is the user's.
	t.refuseWhen(unix.EPERM, unix.SYS_IOCTL, Equal(1, unix.TIOCSTI))
	t.refuseWhen(unix.EPERM, unix.SYS_IOCTL, Equal(1, unix.TIOCLINUX))
	// Other families, vsock above all, do not stop at a network namespace.
	for _, call := range []uint32{unix.SYS_SOCKET, unix.SYS_SOCKETPAIR} {
		t.refuseWhen(unix.EAFNOSUPPORT, call,
			Unequal(0, unix.AF_UNIX), Unequal(0, unix.AF_INET), Unequal(0, unix.AF_INET6), Unequal(0, unix.AF_NETLINK))
	}
	t.refuseWhen(unix.EPROTONOSUPPORT, unix.SYS_SOCKET, Equal(0, unix.AF_NETLINK), Unequal(2, unix.NETLINK_ROUTE), Unequal(2, unix.NETLINK_SOCK_DIAG))
	if !nestedNamespaces || tier.Shared {
		t.refuseWhen(unix.EPERM, unix.SYS_UNSHARE, AnyOf(0, unix.CLONE_NEWUSER))
		t.refuseWhen(unix.EPERM, unix.SYS_CLONE, AnyOf(0, unix.CLONE_NEWUSER))
	}
	if !nestedNamespaces || tier.Shared || tier.Ptrace {
		// clone3 keeps its flags where a filter cannot read them; libc falls back to clone.
		t.refuse(unix.ENOSYS, unix.SYS_CLONE3)
	}
	if tier.Ptrace {
		// Each would let the agent answer its own trapped calls.
		t.refuseWhen(unix.EPERM, unix.SYS_CLONE, AnyOf(0, unix.CLONE_UNTRACED))
		t.refuseWhen(unix.EBUSY, unix.SYS_SECCOMP, AnyOf(1, unix.SECCOMP_FILTER_FLAG_NEW_LISTENER))
		t.refuse(unix.EPERM, unix.SYS_PTRACE)
	}
	if tier.Shared {
		t = append(t, sharedRefusals()...)
	}
	return t
}
