package gate

import (
	"context"
	"errors"
	"os"
	"strconv"
	"time"

	"golang.org/x/sys/unix"

	"belay/supervisor/sandbox"
)

// notification is struct seccomp_notif.
type notification struct {
	ID uint64
	// Thread is the caller as numbered outside the sandbox.
	Thread uint32
	_      uint32
	Number int32
	_      uint32
	_      uint64
	Args   [6]uint64
}

// call is one trapped system call, whose caller waits.
type call struct {
	notification
	gate *Gate
	// pid and hostPID are the caller's process, inside and outside, once identified.
	pid, hostPID int
}

// livenessPoll is how often a held call is checked for a caller that has died.
const livenessPoll = 100 * time.Millisecond

func (c *call) waiting() bool { return c.gate.source.waiting(c.notification) }

// fail refuses a call that could not be read, with the error that reading it gave.
func fail(err error) Answer {
	errno := unix.EPERM
	errors.As(err, &errno)
	return Answer{Errno: errno}
}

// decide runs a handler, once it is sure that what was read came from the
// caller and not from a later process with its number.
func (c *call) decide(handler func(ctx context.Context) Answer) Answer {
	if err := c.identify(); err != nil {
		return fail(err)
	}
	if !c.waiting() {
		return Answer{Errno: unix.ESRCH}
	}
	ctx, cancel := context.WithCancel(c.gate.ctx)
	defer cancel()
	// The kernel has no way to say that a held caller died, so keep asking.
	watch := time.AfterFunc(livenessPoll, func() {
		for ctx.Err() == nil && c.waiting() {
			time.Sleep(livenessPoll)
		}
		cancel()
	})
	defer watch.Stop()
	return handler(ctx)
}

func (c *call) procFile(name string) string {
	return "/proc/" + strconv.Itoa(int(c.Thread)) + "/" + name
}

func (c *call) identify() error {
	if c.pid != 0 {
		return nil
	}
	var buffer [4096]byte
	status, err := sandbox.ReadProc(c.procFile("status"), buffer[:])
	if err != nil {
		return err
	}
	c.hostPID, c.pid = sandbox.ProcNumber(status, "NStgid", 0), sandbox.ProcNumber(status, "NStgid", c.depth())
	if c.pid == 0 {
		return unix.ESRCH
	}
	return nil
}

// depth is the column of /proc's NS lines that has the sandbox's own numbers.
func (c *call) depth() int {
	if c.gate.box.Tier.Shared {
		return 0
	}
	return 1
}

func (c *call) intArg(i int) int { return int(int32(c.Args[i])) }

// cwd is the caller's working directory.
func (c *call) cwd() (string, error) {
	return os.Readlink(c.procFile("cwd"))
}

// absolute joins a path to the folder that dirfd stands for, without cleaning
// it: what ".." means depends on the symlinks before it.
func (c *call) absolute(dirfd int, path string) (string, error) {
	if path != "" && path[0] == '/' {
		return path, nil
	}
	if dirfd == unix.AT_FDCWD {
		dir, err := c.cwd()
		return dir + "/" + path, err
	}
	dir, err := os.Readlink(c.procFile("fd/" + strconv.Itoa(dirfd)))
	if err != nil {
		return "", unix.EBADF
	}
	return dir + "/" + path, nil
}

// take duplicates one of the caller's descriptors.
func (c *call) take(fd int) (int, error) {
	if err := c.identify(); err != nil {
		return 0, err
	}
	pidfd, err := unix.PidfdOpen(c.hostPID, 0)
	if err != nil {
		return 0, err
	}
	defer unix.Close(pidfd)
	return unix.PidfdGetfd(pidfd, fd, 0)
}
