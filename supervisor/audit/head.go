package audit

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"time"
)

// Version is the format of the chain: of its fields, its heads and its index.
const Version = 1

// headSize is less than a disk's sector, so that a head is written whole or not at all.
const headSize = 384

// head is the signed statement of where a chain ends. No chain shows by itself that its end is gone.
type head struct {
	Version int    `json:"v"`
	Key     string `json:"key"`
	// First is the oldest record that has not expired, Records the newest, and Last its HMAC.
	First   uint64 `json:"first"`
	Records uint64 `json:"records"`
	Last    string `json:"last"`
	// Size is that of the file being written.
	Size int64 `json:"size"`
	// Pending counts the events that have no record yet.
	Pending uint64 `json:"pending"`
	// Swept is when expiry last ran, in Unix seconds.
	Swept int64 `json:"swept"`
}

// The ways in which a head can be of no use.
var (
	errNoHead   = errors.New("its head is missing")
	errBadHead  = errors.New("its head was edited")
	errOtherKey = errors.New("it was signed with another key")
)

// headFile holds a chain's head, and its locks.
type headFile struct {
	*os.File
	sealer sealer
	key    string
}

func openHead(path string, flags int, key []byte, name string) (*headFile, error) {
	file, err := os.OpenFile(headPath(path), flags, 0o600)
	if err != nil {
		return nil, err
	}
	return &headFile{file, newSealer(key, name+headSuffix), keyID(key)}, nil
}

func (f *headFile) write(h head) error {
	line, _ := f.sealer.seal(fmt.Appendf(make([]byte, 0, headSize),
		`{"v":%d,"key":"%s","first":%d,"records":%d,"last":"%s","size":%d,"pending":%d,"swept":%d`,
		Version, f.key, h.First, h.Records, h.Last, h.Size, h.Pending, h.Swept))
	line = append(append(line, bytes.Repeat([]byte{' '}, headSize-1-len(line))...), '\n')
	_, err := f.WriteAt(line, 0)
	return err
}

func (f *headFile) read() (head, error) {
	var text, before []byte
	// A read may meet a live run's write half-way. What is really bad reads the same twice.
	for range 100 {
		text = make([]byte, headSize)
		n, err := f.ReadAt(text, 0)
		if err != nil && !errors.Is(err, io.EOF) {
			return head{}, err
		}
		if text = bytes.TrimSpace(text[:n]); len(text) == 0 {
			return head{}, errNoHead
		}
		if h, ok := open[head](f.sealer, text); ok && h.Version > Version {
			return h, fmt.Errorf("it has version %d, and this belay reads up to %d", h.Version, Version)
		} else if ok {
			return h, nil
		}
		if bytes.Equal(text, before) {
			break
		}
		before = text
		time.Sleep(10 * time.Millisecond)
	}
	var claimed head
	if json.Unmarshal(text, &claimed) == nil && claimed.Key != f.key {
		return head{}, errOtherKey
	}
	return head{}, errBadHead
}

// A lock is a byte of a head file. The kernel frees it when its holder dies.
type lock int64

const (
	// filesLock is held to rename a chain's files, and to append to the index.
	filesLock lock = iota
	// liveLock is held by a run for as long as it lasts.
	liveLock
	// sweepLock keeps expiry and verification apart.
	sweepLock
)

// lockPatience bounds the wait for a holder that may have been stopped.
const lockPatience = 30 * time.Second

func (l lock) take(file *os.File, kind lockKind) (release func(), err error) {
	deadline := time.Now().Add(lockPatience)
	for err = l.try(file, kind); errors.Is(err, errHeld); err = l.try(file, kind) {
		if time.Now().After(deadline) {
			return nil, fmt.Errorf("another belay has kept %s locked for %v", file.Name(), lockPatience)
		}
		time.Sleep(200 * time.Microsecond)
	}
	if err != nil {
		return nil, fmt.Errorf("lock %s: %w", file.Name(), err)
	}
	return func() { _ = l.try(file, unlocked) }, nil
}

// Live reports whether the run with this log is still going on.
func Live(path string) bool {
	file, err := os.Open(headPath(path))
	if err != nil {
		return false
	}
	defer file.Close()
	return liveLock.held(file)
}
