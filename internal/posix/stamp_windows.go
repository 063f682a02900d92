package posix

import (
	"io/fs"
	"os"
	"time"
)

// NoFollow has no counterpart on Windows.
const NoFollow = 0

// Identity has only the time of the last write to go by on Windows.
func Identity(info fs.FileInfo) (inode uint64, uid int, changed time.Time) {
	return 0, os.Getuid(), info.ModTime()
}
