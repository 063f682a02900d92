// Package kernel is the supervisor's end of a FUSE connection. go-fuse decodes
// the requests; this package decides which thread waits for them and how, which
// is most of what a round trip costs. Start with Open, then Conn.Serve.
package kernel

import (
	"encoding/binary"
	"errors"
	"fmt"
	"os"
	"sync"
	"sync/atomic"
	"syscall"
	"unsafe"

	"github.com/hanwen/go-fuse/v2/fuse"
	"golang.org/x/sys/unix"
)

// The opcodes that are looked at here, which go-fuse does not export.
const (
	opRead      = 15
	opFsync     = 20
	opInit      = 26
	opFsyncDir  = 30
	opSetLkw    = 33
	opInterrupt = 36
)

// Conn is one mounted connection.
type Conn struct {
	fs       fuse.RawFileSystem
	protocol *fuse.ProtocolServer
	// Settings is what the kernel said of itself.
	Settings fuse.InitIn

	// Workers use fd, which outlives them. Notices go through device, which knows when it is closed.
	fd     int
	file   *os.File
	device syscall.RawConn
	// bufferSize holds the largest request or reply.
	bufferSize int

	crew
	ended atomic.Bool

	mu sync.Mutex
	// atWork holds the running workers, and spare those kept for their buffers.
	atWork map[*worker]struct{}
	spare  []*worker
}

// Open takes over fd, which is already mounted, and answers the kernel's first request.
func Open(fd int, fs fuse.RawFileSystem, options *fuse.MountOptions) (*Conn, error) {
	// While fd still blocks, the runtime's poller leaves it alone. It would wake a thread at each request.
	file := os.NewFile(uintptr(fd), "/dev/fuse")
	c := &Conn{
		fs: fs, protocol: fuse.NewProtocolServer(fs, options), fd: fd, file: file,
		bufferSize: options.MaxWrite + os.Getpagesize(), crew: newCrew(), atWork: map[*worker]struct{}{},
	}
	if err := c.greet(); err != nil {
		return nil, errors.Join(err, c.close())
	}
	return c, nil
}

func (c *Conn) greet() (err error) {
	if c.device, err = c.file.SyscallConn(); err != nil {
		return err
	}
	w, err := c.hire()
	if err != nil {
		return err
	}
	defer c.dismiss(w)
	if err := unix.SetNonblock(c.fd, true); err != nil {
		return err
	}
	size, err := w.await()
	if err != nil {
		return err
	}
	// An older kernel sends less than the whole, and the buffer is zero beyond that.
	if c.Settings = *as[fuse.InitIn](w.in); c.Settings.Opcode != opInit {
		return fmt.Errorf("the kernel began with request %d", c.Settings.Opcode)
	}
	w.answer(size)
	if status := as[fuse.OutHeader](w.out).Status; status != 0 {
		return fmt.Errorf("FUSE %d.%d: %w", c.Settings.Major, c.Settings.Minor, unix.Errno(-status))
	}
	return nil
}

// Serve answers requests until the mount goes, and then calls the file system's OnUnmount.
func (c *Conn) Serve() {
	c.reinforce()
	c.standBy()
	c.workers.Wait()
	_ = c.close() // Nothing is buffered in it.
	c.fs.OnUnmount()
}

func (c *Conn) close() error {
	for _, w := range c.spare {
		w.free()
	}
	c.spare = nil
	return c.file.Close()
}

// end interrupts the requests in hand, as the kernel no longer can.
func (c *Conn) end() {
	if c.ended.Swap(true) {
		return
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	for w := range c.atWork {
		in := fuse.InterruptIn{InHeader: fuse.InHeader{Opcode: opInterrupt}, Unique: w.unique.Load()}
		c.protocol.HandleRequest([][]byte{bytesOf(&in)}, [][]byte{make([]byte, binary.Size(fuse.OutHeader{}))})
	}
	close(c.gone)
}

// as reads a message in place. Buffers are aligned to pages.
func as[T any](message []byte) *T { return (*T)(unsafe.Pointer(&message[0])) }

func bytesOf[T any](message *T) []byte {
	return unsafe.Slice((*byte)(unsafe.Pointer(message)), unsafe.Sizeof(*message))
}
