package repo

import (
	"errors"
	"io"
	"os"
	"sync"
	"time"

	"golang.org/x/sys/unix"
)

var (
	errDamaged  = errors.New("not in git's format")
	errTooLarge = errors.New("too large")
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

func stat(path string) (unix.Stat_t, error) {
	var info unix.Stat_t
	fd, err := openPath(path, unix.O_PATH|unix.O_NOFOLLOW)
	if err != nil {
		return info, err
	}
	defer unix.Close(fd)
	err = unix.Fstat(fd, &info)
	return info, err
}

func absent(err error) bool { return errors.Is(err, unix.ENOENT) || errors.Is(err, unix.ENOTDIR) }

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

func readFile(path string, limit int64) ([]byte, error) {
	file, size, err := openFile(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	if size > limit {
		return nil, errTooLarge
	}
	data := make([]byte, size)
	_, err = io.ReadFull(file, data)
	return data, err
}

const (
	// maxCached bounds the bytes of the files that one cache stands for.
	maxCached = 256 << 20
	// clockTick is the longest that two changes can share one ctime.
	clockTick = 20 * time.Millisecond
)

// cache keeps files in parsed form for as long as they stay the same.
type cache[T any] struct {
	mu      sync.Mutex
	entries map[string]cached[T]
	bytes   int64
}

type cached[T any] struct {
	stamp stamp
	value T
	err   error
}

// stamp changes whenever a file does: no program can set a ctime.
type stamp struct {
	inode   uint64
	size    int64
	changed unix.Timespec
}

func (c *cache[T]) load(path string, limit int64, parse func([]byte) (T, error)) (T, error) {
	var value T
	info, err := stat(path)
	if err != nil {
		return value, err
	}
	now := stamp{info.Ino, info.Size, info.Ctim}
	c.mu.Lock()
	defer c.mu.Unlock()
	if entry, ok := c.entries[path]; ok && entry.stamp == now {
		return entry.value, entry.err
	}
	settled := time.Since(time.Unix(info.Ctim.Unix())).Abs() > clockTick
	data, err := readFile(path, limit)
	if err != nil {
		return value, err
	}
	value, err = parse(data)
	if settled {
		cost := int64(len(data) + len(path) + 256)
		if c.bytes += cost; c.entries == nil || c.bytes > maxCached {
			c.entries, c.bytes = map[string]cached[T]{}, cost
		}
		c.entries[path] = cached[T]{now, value, err}
	}
	return value, err
}
