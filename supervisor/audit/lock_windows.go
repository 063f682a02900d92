package audit

import (
	"errors"
	"os"

	"golang.org/x/sys/windows"
)

type lockKind uint32

const (
	exclusive lockKind = windows.LOCKFILE_EXCLUSIVE_LOCK
	shared    lockKind = 0
	unlocked           = ^shared
)

const errHeld = windows.ERROR_LOCK_VIOLATION

func (l lock) try(file *os.File, kind lockKind) error {
	// A locked byte cannot be read on Windows, so these lie beyond the file's end.
	at := &windows.Overlapped{Offset: uint32(l), OffsetHigh: 1}
	if kind == unlocked {
		return windows.UnlockFileEx(windows.Handle(file.Fd()), 0, 1, 0, at)
	}
	return windows.LockFileEx(windows.Handle(file.Fd()), uint32(kind)|windows.LOCKFILE_FAIL_IMMEDIATELY, 0, 1, 0, at)
}

// held leaves the lock that it may get to go when the file is closed.
func (l lock) held(file *os.File) bool { return errors.Is(l.try(file, shared), errHeld) }

// unlinked is never so: Windows removes no file that is open.
func unlinked(*os.File) (bool, error) { return false, nil }
