package kernel

import (
	"slices"
	"unsafe"

	"github.com/hanwen/go-fuse/v2/fuse"
	"golang.org/x/sys/unix"
)

// InvalidateNode expires a node's attributes and, unless offset is negative,
// drops its pages from there on: length bytes of them, or all for 0. It reports
// whether the kernel lacks the node.
func (c *Conn) InvalidateNode(node uint64, offset, length int64) (unknown bool) {
	return c.notify(fuse.NOTIFY_INVAL_INODE, bytesOf(&fuse.NotifyInvalInodeOut{Ino: node, Off: offset, Length: length}), nil) == unix.ENOENT
}

// InvalidateName makes the kernel look a name up again.
func (c *Conn) InvalidateName(dir uint64, name string) {
	_ = c.notify(fuse.NOTIFY_INVAL_ENTRY, bytesOf(&fuse.NotifyInvalEntryOut{Parent: dir, NameLen: uint32(len(name))}), []byte(name+"\x00"))
}

// Deleted is InvalidateName, and also tells those who watch the node.
func (c *Conn) Deleted(dir, node uint64, name string) {
	_ = c.notify(fuse.NOTIFY_DELETE, bytesOf(&fuse.NotifyInvalDeleteOut{Parent: dir, Child: node, NameLen: uint32(len(name))}), []byte(name+"\x00"))
}

// Store puts the start of a file in the kernel's pages.
func (c *Conn) Store(node uint64, content []byte) {
	_ = c.notify(fuse.NOTIFY_STORE_CACHE, bytesOf(&fuse.NotifyStoreOut{Nodeid: node, Size: uint32(len(content))}), content)
}

// Prunes reports whether the kernel has Prune.
func (c *Conn) Prunes() bool { return c.Settings.SupportsNotify(fuse.NOTIFY_PRUNE) }

// Prune has the kernel forget those of the nodes that are not in use.
func (c *Conn) Prune(nodes []uint64) {
	for some := range slices.Chunk(nodes, 4096) {
		ids := unsafe.Slice((*byte)(unsafe.Pointer(&some[0])), 8*len(some))
		_ = c.notify(fuse.NOTIFY_PRUNE, bytesOf(&fuse.NotifyPruneOut{Count: uint32(len(some))}), ids)
	}
}

func (c *Conn) notify(code int32, body, payload []byte) (errno unix.Errno) {
	header := fuse.OutHeader{Status: -code}
	header.Length = uint32(int(unsafe.Sizeof(header)) + len(body) + len(payload))
	// If the connection is closed, the kernel has nothing cached either.
	_ = c.device.Control(func(fd uintptr) {
		_, err := unix.Writev(int(fd), [][]byte{bytesOf(&header), body, payload})
		errno, _ = err.(unix.Errno) //nolint:errorlint // x/sys wraps nothing
	})
	return errno
}
