package sandbox

import (
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"runtime"

	"golang.org/x/sys/unix"
)

// A killed supervisor may have a thread that waits on its own FUSE mount: it was
// reading a process's memory, or invalidating a cache. No signal ends that wait, and
// the thread keeps every descriptor open, so neither the mount nor the socket pair
// shows the death. The parent-death signal does, and PID 1 then aborts the connection.
const orphaned = unix.SIGPWR

const (
	fuseConnections = "/sys/fs/fuse/connections"
	fusectlMagic    = 0x65735543
)

// startOnLastingThread starts cmd from a thread that stays until released closes,
// since the parent-death signal follows the thread that forked.
func startOnLastingThread(cmd *exec.Cmd, released <-chan struct{}) error {
	started := make(chan error)
	go func() {
		runtime.LockOSThread()
		defer runtime.UnlockOSThread()
		err := cmd.Start()
		if started <- err; err == nil {
			<-released
		}
	}()
	return <-started
}

// endWithSupervisor is for the moment after mounting, while /sys is still in reach.
func endWithSupervisor(mountPoint string) error {
	abort := openAbort(mountPoint)
	died := make(chan os.Signal, 1)
	signal.Notify(died, orphaned)
	go func() {
		<-died
		_, _ = unix.Write(abort, []byte("1"))
		os.Exit(1)
	}()
	return unix.Prctl(unix.PR_SET_PDEATHSIG, uintptr(orphaned), 0, 0, 0)
}

// openAbort opens the file that aborts a mount's connection, or gives -1: most containers have none.
func openAbort(mountPoint string) int {
	var control unix.Statfs_t
	var mount unix.Statx_t
	// This statx asks the server nothing.
	if unix.Statfs(fuseConnections, &control) != nil || control.Type != fusectlMagic ||
		unix.Statx(unix.AT_FDCWD, mountPoint, unix.AT_STATX_DONT_SYNC, 0, &mount) != nil {
		return -1
	}
	fd, err := unix.Open(fmt.Sprintf("%s/%d/abort", fuseConnections, mount.Dev_minor), unix.O_WRONLY|unix.O_CLOEXEC, 0)
	if err != nil {
		return -1
	}
	return fd
}
