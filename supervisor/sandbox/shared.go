package sandbox

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"golang.org/x/sys/unix"

	"belay/internal/posix"
	"belay/policy"
)

// This file has what stands in for namespaces in the Shared tier.

// sharedRefusals closes what namespaces would have kept apart.
func sharedRefusals() refusalTable {
	var t refusalTable
	// A datagram can carry its own address in memory, where no filter reads it. Only
	// TCP and connected unix sockets remain, and the supervisor makes their connections.
	const notStream, datagramOrRaw = 0xe, 0x2
	for _, family := range []uint32{unix.AF_INET, unix.AF_INET6} {
		t.refuseWhen(unix.EACCES, unix.SYS_SOCKET, Equal(0, family), AnyOf(1, notStream))
		t.refuseWhen(unix.EPROTONOSUPPORT, unix.SYS_SOCKET, Equal(0, family), Unequal(2, 0), Unequal(2, unix.IPPROTO_TCP))
	}
	for _, call := range []uint32{unix.SYS_SOCKET, unix.SYS_SOCKETPAIR} {
		t.refuseWhen(unix.EACCES, call, Equal(0, unix.AF_UNIX), AnyOf(1, datagramOrRaw))
	}
	t.refuseWhen(unix.EOPNOTSUPP, unix.SYS_SENDTO, AnyOf(3, unix.MSG_FASTOPEN))
	t.refuseWhen(unix.EOPNOTSUPP, unix.SYS_SENDMSG, AnyOf(2, unix.MSG_FASTOPEN))
	t.refuseWhen(unix.EOPNOTSUPP, unix.SYS_SENDMMSG, AnyOf(3, unix.MSG_FASTOPEN))

	// Each of these has the kernel signal a process of the caller's choice, or starve it.
	t.refuseWhen(unix.EPERM, unix.SYS_FCNTL, Equal(1, unix.F_SETOWN))
	t.refuseWhen(unix.EPERM, unix.SYS_FCNTL, Equal(1, unix.F_SETOWN_EX))
	const fioSetOwn = 0x8901
	t.refuseWhen(unix.EPERM, unix.SYS_IOCTL, Equal(1, fioSetOwn))
	t.refuseWhen(unix.EPERM, unix.SYS_IOCTL, Equal(1, unix.SIOCSPGRP))
	t.refuseWhen(unix.EPERM, unix.SYS_PRLIMIT64, Unequal(0, 0))
	t.refuse(unix.ENOSYS,
		unix.SYS_SHMGET, unix.SYS_SHMAT, unix.SYS_SHMCTL, unix.SYS_MSGGET, unix.SYS_MSGSND, unix.SYS_MSGRCV, unix.SYS_MSGCTL,
		unix.SYS_SEMGET, unix.SYS_SEMOP, unix.SYS_SEMTIMEDOP, unix.SYS_SEMCTL, unix.SYS_MQ_OPEN, unix.SYS_MQ_UNLINK)

	// Before its third version Landlock lets any file be emptied, by path or by opening it to read.
	t.refuse(unix.EACCES, unix.SYS_TRUNCATE)
	t.refuse(unix.ENOSYS, unix.SYS_OPENAT2)
	for call, flags := range openCalls {
		t.refuseWhen(unix.EACCES, call, AnyOf(flags, unix.O_TRUNC), NoneOf(flags, unix.O_WRONLY|unix.O_RDWR))
		t.refuseWhen(unix.EACCES, call, AnyOf(flags, unix.O_TRUNC), AnyOf(flags, unix.O_WRONLY), AnyOf(flags, unix.O_RDWR))
	}

	// The supervisor could not read the arguments of a process that is not
	// dumpable. Errno 0 lets the call seem to succeed.
	t.refuseWhen(0, unix.SYS_PRCTL, Equal(0, unix.PR_SET_DUMPABLE))
	return t
}

// allowShared opens the layout's places in the host's own tree.
func (r ruleset) allowShared(layout policy.Layout) error {
	var err error
	for _, path := range append([]string{"/proc"}, layout.System...) {
		err = errors.Join(err, r.allowAround(path, landlockRead, layout.Masked))
	}
	for _, path := range layout.Direct {
		err = errors.Join(err, r.allowAround(path, r.changes, layout.Masked))
	}
	for _, name := range devices {
		err = errors.Join(err, r.allowPath("/dev/"+name, r.changes))
	}
	return err
}

// allowAround opens a tree but for the holes in it. A Landlock rule covers all
// beneath it, so the folders that lead to a hole are opened entry by entry.
func (r ruleset) allowAround(path string, access uint64, holes []string) error {
	if slices.Contains(holes, path) {
		return nil
	}
	if !slices.ContainsFunc(holes, func(hole string) bool { return posix.Within(hole, path) }) {
		return r.allowPath(path, access)
	}
	entries, _ := os.ReadDir(path)
	err := r.allowPath(path, unix.LANDLOCK_ACCESS_FS_READ_DIR)
	for _, entry := range entries {
		err = errors.Join(err, r.allowAround(filepath.Join(path, entry.Name()), access, holes))
	}
	return err
}

// adoptOrphans makes this process the parent of every orphan beneath it, as PID 1 is.
func adoptOrphans() error {
	if err := unix.Prctl(unix.PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0); err != nil {
		return fmt.Errorf("become the run's reaper: %w", err)
	}
	return nil
}

// signalAll signals every process of the run but the first.
func signalAll(sig unix.Signal) {
	// Only in a PID namespace does -1 mean the run and nothing else.
	if os.Getpid() == 1 {
		_ = unix.Kill(-1, sig)
		return
	}
	own := processTree{path: "/proc", first: os.Getpid()}
	for _, status := range own.Processes() {
		_ = own.Signal(status.PID, sig)
	}
}
