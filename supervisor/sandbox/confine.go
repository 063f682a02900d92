package sandbox

import (
	"errors"
	"fmt"
	"slices"
	"unsafe"

	"golang.org/x/sys/unix"
	"kernel.org/pub/linux/libs/security/libcap/psx"
)

// confine gives up every privilege, then puts the calling thread under Landlock
// and seccomp. It returns the Landlock ABI in force, and the listener if there is one.
func (p *pid1) confine() (abi int, listener []int, err error) {
	if slices.ContainsFunc(p.streams[:], isFolder) {
		return 0, nil, errors.New("a standard stream is a folder, which would lead out of the sandbox\nhint: redirect it from a file or /dev/null")
	}
	if err := dropPrivileges(); err != nil {
		return 0, nil, fmt.Errorf("drop capabilities: %w", err)
	}
	if !p.tier.Shared {
		if err := closeMemory(); err != nil {
			return 0, nil, err
		}
	}
	if !p.tier.NoLandlock {
		if abi, err = p.landlock(); err != nil {
			return 0, nil, err
		}
	}
	table := refusals(p.tier, p.spec.NestedNamespaces)
	if p.tier.Ptrace {
		if _, err := installFilter(compile(table, p.spec.Traps, unix.SECCOMP_RET_TRACE), 0); err != nil {
			return 0, nil, fmt.Errorf("cannot use seccomp at all: %w\nhint: it takes a kernel built with CONFIG_SECCOMP_FILTER", err)
		}
		return abi, nil, nil
	}
	filter := compile(table, p.spec.Traps, unix.SECCOMP_RET_USER_NOTIF)
	fd, err := installFilter(filter, ListenerFlags())
	if err != nil {
		return 0, nil, layerError{Listener, err}
	}
	return abi, []int{fd}, nil
}

func dropPrivileges() error {
	// The bounding set is what uid 0 would get back at its next exec. One who may
	// not change it has no_new_privs to the same end.
	for capability := uintptr(0); ; capability++ {
		err := unix.Prctl(unix.PR_CAPBSET_DROP, capability, 0, 0, 0)
		if errors.Is(err, unix.EINVAL) || errors.Is(err, unix.EPERM) {
			break
		}
		if err != nil {
			return err
		}
	}
	header := unix.CapUserHeader{Version: unix.LINUX_CAPABILITY_VERSION_3}
	var none [2]unix.CapUserData
	// Capabilities belong to threads, and Go has several by now.
	if _, _, errno := psx.Syscall3(unix.SYS_CAPSET, uintptr(unsafe.Pointer(&header)), uintptr(unsafe.Pointer(&none)), 0); errno != 0 {
		return errno
	}
	return unix.Prctl(unix.PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0)
}

// closeMemory shuts PID 1, which has the agent's uid, to /proc and ptrace.
func closeMemory() error { return unix.Prctl(unix.PR_SET_DUMPABLE, 0, 0, 0, 0) }
