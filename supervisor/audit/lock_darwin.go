package audit

import "golang.org/x/sys/unix"

// These locks belong to the process, which will do where no run writes the log.
const setLock, getLock = unix.F_SETLK, unix.F_GETLK
