package gate

import (
	"golang.org/x/sys/unix"

	"belay/policy"
)

// olderChanges are the calls from before the *at family, which libc still uses here.
func olderChanges() []change {
	return []change{
		{unix.SYS_OPEN, policy.OpWrite, noDirfd, 0, 1},
		{unix.SYS_MKDIR, policy.OpCreate, noDirfd, 0, 0},
		{unix.SYS_SYMLINK, policy.OpCreate, noDirfd, 1, 0},
		{unix.SYS_LINK, policy.OpCreate, noDirfd, 1, 0},
		{unix.SYS_UNLINK, policy.OpDelete, noDirfd, 0, 0},
		{unix.SYS_RMDIR, policy.OpDelete, noDirfd, 0, 0},
		{unix.SYS_RENAME, policy.OpRename, noDirfd, 1, 0},
		{unix.SYS_CHMOD, policy.OpChmod, noDirfd, 0, 0},
	}
}
