//go:build unix

package audit

import (
	"os"

	"golang.org/x/sys/unix"
)

type lockKind int16

const (
	exclusive lockKind = unix.F_WRLCK
	shared    lockKind = unix.F_RDLCK
	unlocked  lockKind = unix.F_UNLCK
)

const errHeld = unix.EAGAIN

func (l lock) span(kind lockKind) *unix.Flock_t {
	return &unix.Flock_t{Type: int16(kind), Start: int64(l), Len: 1}
}

func (l lock) try(file *os.File, kind lockKind) error {
	return unix.FcntlFlock(file.Fd(), setLock, l.span(kind))
}

func (l lock) held(file *os.File) bool {
	holder := l.span(shared)
	return unix.FcntlFlock(file.Fd(), getLock, holder) == nil && holder.Type != unix.F_UNLCK
}

func unlinked(file *os.File) (bool, error) {
	var stat unix.Stat_t
	err := unix.Fstat(int(file.Fd()), &stat)
	return stat.Nlink == 0, err
}
