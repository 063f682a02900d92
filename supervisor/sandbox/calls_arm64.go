package sandbox

import "golang.org/x/sys/unix"

const nativeArch = unix.AUDIT_ARCH_AARCH64

// openCalls gives the argument in which each way to open a file has its flags.
var openCalls = map[uint32]uint32{unix.SYS_OPENAT: 2}
