package gate

import (
	"errors"
	"os"
	"strings"
	"unsafe"

	"golang.org/x/sys/unix"
)

// Ends are what is read from and written to one side of a program's standard streams.
type Ends struct{ From, To *os.File }

// Close closes both.
func (e Ends) Close() {
	_, _ = e.From.Close(), e.To.Close()
}

// addFD is struct seccomp_notif_addfd.
type addFD struct {
	ID                             uint64
	Flags, Source, Target, FDFlags uint32
}

// Environ is the environment that the program will have, or nil if that cannot be read.
func (e Exec) Environ() []string {
	environ, _ := e.call.memory().argv(e.environ)
	return environ
}

// Piped reports whether standard input and output are pipes or sockets.
func (e Exec) Piped() bool {
	piped := func(fd string) bool {
		target, _ := os.Readlink(e.call.procFile("fd/" + fd))
		return strings.HasPrefix(target, "pipe:") || strings.HasPrefix(target, "socket:")
	}
	return piped("0") && piped("1")
}

// Interpose gives the program new standard input and output, and returns their
// other ends along with the old ones, which lead to its parent. The exec must be
// Piped and still held, and is to be refused if this fails.
func (e Exec) Interpose() (parent, program Ends, err error) {
	l, ok := e.call.gate.source.(*listener)
	if !ok {
		return parent, program, errors.New("without seccomp's notifier, a program's streams cannot be replaced")
	}
	var errs [4]error
	var theirs Ends
	parent.From, errs[0] = e.call.takeFile(0)
	parent.To, errs[1] = e.call.takeFile(1)
	theirs.From, program.To, errs[2] = os.Pipe()
	program.From, theirs.To, errs[3] = os.Pipe()
	defer theirs.Close()
	err = errors.Join(errs[:]...)
	for target, file := range []*os.File{theirs.From, theirs.To} {
		if err != nil {
			break
		}
		fd := int(file.Fd())
		add := addFD{ID: e.call.ID, Flags: unix.SECCOMP_ADDFD_FLAG_SETFD, Source: uint32(fd), Target: uint32(target)}
		err = unix.SetNonblock(fd, false)
		if errno := l.ioctl(unix.SECCOMP_IOCTL_NOTIF_ADDFD, unsafe.Pointer(&add)); errno != 0 {
			err = errno
		}
	}
	if err != nil {
		parent.Close()
		program.Close()
	}
	return parent, program, err
}

// takeFile duplicates a descriptor as a file whose reads end when it is closed.
func (c *call) takeFile(number int) (*os.File, error) {
	fd, err := c.take(number)
	if err != nil {
		return nil, err
	}
	err = unix.SetNonblock(fd, true)
	return os.NewFile(uintptr(fd), "stream"), err
}
