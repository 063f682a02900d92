package gate

import (
	"errors"
	"os"
	"unsafe"

	"golang.org/x/sys/unix"
)

// listener takes calls from seccomp's user-space notifier.
type listener struct {
	file *os.File
	fd   int
	// stop is an eventfd that ends the wait for the next call.
	stop int
}

// response is struct seccomp_notif_resp.
type response struct {
	ID    uint64
	_     int64
	Error int32
	Flags uint32
}

func listen(file *os.File) (*listener, error) {
	stop, err := unix.Eventfd(0, unix.EFD_CLOEXEC)
	if err != nil {
		return nil, os.NewSyscallError("eventfd", err)
	}
	l := &listener{file: file, fd: int(file.Fd()), stop: stop}
	// From Linux 6.6 the two sides can hand one CPU back and forth. Without that it is only slower.
	_ = unix.IoctlSetInt(l.fd, unix.SECCOMP_IOCTL_NOTIF_SET_FLAGS, unix.SECCOMP_USER_NOTIF_FD_SYNC_WAKE_UP)
	return l, nil
}

func (l *listener) next() (notification, bool) {
	for {
		var n notification
		fds := []unix.PollFd{{Fd: int32(l.fd), Events: unix.POLLIN}, {Fd: int32(l.stop), Events: unix.POLLIN}}
		if _, err := unix.Poll(fds, -1); err != nil {
			continue
		}
		if fds[1].Revents != 0 || fds[0].Revents&(unix.POLLHUP|unix.POLLNVAL) != 0 {
			return n, false
		}
		// This fails when the caller was killed or interrupted meanwhile.
		if fds[0].Revents&unix.POLLIN != 0 && l.ioctl(unix.SECCOMP_IOCTL_NOTIF_RECV, unsafe.Pointer(&n)) == 0 {
			return n, true
		}
	}
}

func (l *listener) answer(n notification, a Answer) {
	r := response{ID: n.ID, Error: -int32(a.Errno)}
	if a.Continue {
		r = response{ID: n.ID, Flags: unix.SECCOMP_USER_NOTIF_FLAG_CONTINUE}
	}
	_ = l.ioctl(unix.SECCOMP_IOCTL_NOTIF_SEND, unsafe.Pointer(&r)) // It fails if the caller has gone.
}

func (l *listener) waiting(n notification) bool {
	return l.ioctl(unix.SECCOMP_IOCTL_NOTIF_ID_VALID, unsafe.Pointer(&n.ID)) == 0
}

func (l *listener) interrupt() { _, _ = unix.Write(l.stop, []byte{1, 0, 0, 0, 0, 0, 0, 0}) }

func (l *listener) close() error { return errors.Join(unix.Close(l.stop), l.file.Close()) }

func (l *listener) ioctl(request uintptr, arg unsafe.Pointer) unix.Errno {
	for {
		if _, _, errno := unix.Syscall(unix.SYS_IOCTL, uintptr(l.fd), request, uintptr(arg)); errno != unix.EINTR {
			return errno
		}
	}
}
