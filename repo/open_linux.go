package repo

import (
	"errors"
	"io/fs"
	"os"

	"golang.org/x/sys/unix"
)

// openPath follows no symlink anywhere in the path.
func openPath(path string, flags uint64) (int, error) {
	for {
		fd, err := unix.Openat2(unix.AT_FDCWD, path, &unix.OpenHow{Flags: flags | unix.O_CLOEXEC, Resolve: unix.RESOLVE_NO_SYMLINKS})
		if !errors.Is(err, unix.EINTR) {
			return fd, err
		}
	}
}

func stat(path string) (status, error) {
	fd, err := openPath(path, unix.O_PATH|unix.O_NOFOLLOW)
	if err != nil {
		return status{}, err
	}
	defer unix.Close(fd)
	var info unix.Stat_t
	err = unix.Fstat(fd, &info)
	s := status{stamp: stamp{info.Ino, info.Size, info.Ctim.Nano()}, uid: int(info.Uid)}
	switch info.Mode & unix.S_IFMT {
	case unix.S_IFDIR:
		s.kind = fs.ModeDir
	case unix.S_IFLNK:
		s.kind = fs.ModeSymlink
	}
	return s, err
}

// openFile opens a regular file, without waiting on a FIFO or a lease.
func openFile(path string) (*os.File, int64, error) {
	fd, err := openPath(path, unix.O_RDONLY|unix.O_NONBLOCK|unix.O_NOCTTY)
	if err != nil {
		return nil, 0, err
	}
	var info unix.Stat_t
	if err := unix.Fstat(fd, &info); err != nil || info.Mode&unix.S_IFMT != unix.S_IFREG {
		return nil, 0, errors.Join(errDamaged, unix.Close(fd))
	}
	return os.NewFile(uintptr(fd), path), info.Size, nil
}

func openFolder(path string) (*os.File, error) {
	fd, err := openPath(path, unix.O_RDONLY|unix.O_DIRECTORY)
	if err != nil {
		return nil, err
	}
	return os.NewFile(uintptr(fd), path), nil
}
