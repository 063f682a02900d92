package posix

import (
	"io/fs"
	"syscall"
	"time"
)

// NoFollow keeps OpenFile from following a symlink.
const NoFollow = syscall.O_NOFOLLOW

// Identity tells a file's inode, its owner, and when it last changed in any way.
func Identity(info fs.FileInfo) (inode uint64, uid int, changed time.Time) {
	stat, _ := info.Sys().(*syscall.Stat_t)
	return stat.Ino, int(stat.Uid), time.Unix(stat.Ctimespec.Unix())
}
