//go:build !linux

package repo

import (
	"io/fs"
	"os"
	"syscall"

	"belay/internal/posix"
)

// stat follows no symlink anywhere in the path. With no openat2 it looks before it
// acts, which will do where nothing is enforced.
func stat(path string) (status, error) {
	dir := posix.Dir(path)
	if resolved, err := posix.EvalSymlinks(dir); err != nil {
		return status{}, err
	} else if resolved != dir {
		return status{}, syscall.ELOOP
	}
	info, err := posix.Lstat(path)
	if err != nil {
		return status{}, err
	}
	inode, uid, changed := posix.Identity(info)
	return status{stamp{inode, info.Size(), changed.UnixNano()}, info.Mode().Type(), uid}, nil
}

func openFile(path string) (*os.File, int64, error) { return openKind(path, 0) }

func openFolder(path string) (*os.File, error) {
	dir, _, err := openKind(path, fs.ModeDir)
	return dir, err
}

func openKind(path string, kind fs.FileMode) (*os.File, int64, error) {
	s, err := stat(path)
	if err != nil {
		return nil, 0, err
	}
	if s.kind != kind {
		return nil, 0, errDamaged
	}
	file, err := posix.OpenFile(path, os.O_RDONLY|syscall.O_NONBLOCK|posix.NoFollow, 0)
	return file, s.size, err
}
