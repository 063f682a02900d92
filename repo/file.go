package repo

import (
	"errors"
	"io"
	"io/fs"
	"sync"
	"syscall"
	"time"
)

var (
	errDamaged  = errors.New("not in git's format")
	errTooLarge = errors.New("too large")
)

// pathMax is Linux's PATH_MAX.
const pathMax = 4096

// status is what stat tells of a file. Of its type, only folders and symlinks are told apart.
type status struct {
	stamp
	kind fs.FileMode
	uid  int
}

func absent(err error) bool { return errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR) }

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
	changed int64
}

func (c *cache[T]) load(path string, limit int64, parse func([]byte) (T, error)) (T, error) {
	var value T
	info, err := stat(path)
	if err != nil {
		return value, err
	}
	now := info.stamp
	c.mu.Lock()
	defer c.mu.Unlock()
	if entry, ok := c.entries[path]; ok && entry.stamp == now {
		return entry.value, entry.err
	}
	settled := time.Since(time.Unix(0, now.changed)).Abs() > clockTick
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
