package audit

import "golang.org/x/sys/unix"

// These locks belong to the open file, so goroutines keep each other out too.
const setLock, getLock = unix.F_OFD_SETLK, unix.F_OFD_GETLK
