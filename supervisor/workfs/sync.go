package workfs

import (
	"errors"
	"time"

	"golang.org/x/sys/unix"
)

// syncWait bounds Sync's wait for a file whose write waits for a person.
const syncWait = 10 * time.Second

// Sync returns when what was written through mmap has reached the backing files.
// It must not be called from Decide or Apply, through which those writes pass.
//
// syncfs(2) does not wait for FUSE's pages. Invalidation does: the kernel writes
// a dirty page back before it drops it.
func (fs *FS) Sync() error {
	var mapped []*node
	for _, h := range fs.s.allHandles() {
		// Only O_RDWR allows a shared mapping to be written, and what is staged
		// reaches no backing file by itself.
		if h.access == unix.O_RDWR && h.node.stage.Load() == nil {
			mapped = append(mapped, h.node)
			fs.s.notify(h.node, notice{})
		}
	}
	if !fs.s.notices.wait(mapped, syncWait) {
		return errors.New("the run is still writing a mapped file\nhint: answer its prompts, and try again")
	}
	return nil
}
