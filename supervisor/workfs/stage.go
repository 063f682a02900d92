package workfs

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"os"
	"path/filepath"
	"slices"

	"golang.org/x/sys/unix"

	"belay/checkpoint"
	"belay/policy"
)

// Staged content is held in memory: maxStaged bytes for each of maxStages files.
const (
	maxStaged = 64 << 20
	maxStages = 16
)

// stage is a file's content as written inside, which has yet to be judged.
// Processes inside read it; the real file is untouched.
type stage struct {
	content []byte
	// edits counts the changes, and dirty says that one was more than emptying the file.
	edits int
	dirty bool
}

func (st *stage) written() bool { return st.dirty }

func (st *stage) resize(size int64) error {
	if size > maxStaged {
		return unix.EFBIG
	}
	if grow := int(size) - len(st.content); grow > 0 {
		st.content = append(st.content, make([]byte, grow)...)
	}
	st.content, st.dirty = st.content[:size], st.dirty || size > 0
	return nil
}

func (st *stage) write(data []byte, offset int64) error {
	if err := st.resize(max(offset+int64(len(data)), int64(len(st.content)))); err != nil {
		return err
	}
	copy(st.content[offset:], data)
	return nil
}

// complete reports whether the content is a whole JSON object, to which no
// writer has more to add. Judging it then fails the write and not only the
// close, whose error a shell ignores.
func (st *stage) complete() bool {
	return bytes.HasSuffix(bytes.TrimSpace(st.content), []byte("}")) && json.Valid(st.content)
}

func (n *node) stagedSize() (int64, bool) {
	if n.stage.Load() == nil {
		return 0, false
	}
	n.io.Lock()
	defer n.io.Unlock()
	if st := n.stage.Load(); st != nil {
		return int64(len(st.content)), true
	}
	return 0, false
}

func (n *node) readStaged(buf []byte, offset int64) (int, bool) {
	if n.stage.Load() == nil {
		return 0, false
	}
	n.io.Lock()
	defer n.io.Unlock()
	if st := n.stage.Load(); st != nil {
		return copy(buf, st.content[min(offset, int64(len(st.content))):]), true
	}
	return 0, false
}

// editStage makes a change to the stage, and commits it if no better moment will come.
func (s *server) editStage(c *call, h *handle, e edit) error {
	if err := s.withStage(h, e.staged); err != nil {
		return err
	}
	if e.whole || !h.flushes {
		return s.commit(c, h, nil)
	}
	return s.commit(c, h, (*stage).complete)
}

func (s *server) withStage(h *handle, do func(*stage) error) error {
	n := h.node
	n.io.Lock()
	defer n.io.Unlock()
	st := n.stage.Load()
	if st == nil {
		content, err := readFile(h.fd)
		if err != nil {
			return err
		}
		if s.stages.Add(1) > maxStages {
			s.stages.Add(-1)
			return unix.ENFILE
		}
		st = &stage{content: content}
		n.stage.Store(st)
	}
	st.edits++
	return do(st)
}

// unstage drops n's stage. It needs n.io held.
func (s *server) unstage(n *node) {
	if n.stage.Swap(nil) != nil {
		s.stages.Add(-1)
	}
}

// abandonStage drops a stage that no handle is left to commit.
func (s *server) abandonStage(n *node) {
	n.io.Lock()
	defer n.io.Unlock()
	if !s.isOpen(n) {
		s.unstage(n)
	}
}

// commit has what is staged judged, and writes it to the real file or drops it.
// It does nothing unless the stage is ready; nil is always.
func (s *server) commit(c *call, h *handle, ready func(*stage) bool) error {
	n := h.node
	if h.refused.Load() {
		return unix.EACCES
	}
	if n.stage.Load() == nil || !h.writable() && !h.flushes {
		return nil
	}
	n.io.Lock()
	st := n.stage.Load()
	if st == nil || ready != nil && !ready(st) {
		n.io.Unlock()
		return nil
	}
	after, edits := slices.Clone(st.content), st.edits
	n.io.Unlock()

	err := attempt(func() error { return s.publish(c, h, after) })
	n.io.Lock()
	if n.stage.Load() == st && (err != nil || st.edits == edits) {
		s.unstage(n)
	}
	n.io.Unlock()
	if err != nil {
		s.refuse(c, h)
	}
	return err
}

// publish judges after by the keys that it changes, and makes it the file's content.
func (s *server) publish(c *call, h *handle, after []byte) error {
	at := s.locate(h.node)
	if at.gone {
		return unix.ESTALE
	}
	before, err := readFile(h.fd)
	if err != nil {
		return err
	}
	r := policy.Request{Op: policy.OpWrite, Path: at.path, Staged: true, Keys: policy.ChangedKeys(at.path, before, after)}
	r.Returns = s.removals.held(at.path, after)
	// With no keys changed, this is the request that was allowed at open.
	if len(r.Keys) > 0 || !h.flushes {
		if err := s.judge(c, r); err != nil {
			return err
		}
	}
	return s.change(c, checkpoint.Change{Op: checkpoint.Write, Path: at.path, Busy: true}, func() error {
		return s.own(h.node, h.fd, new(unix.Stat_t), func() error {
			if now, err := readFile(h.fd); err != nil || !bytes.Equal(now, before) {
				return errors.Join(err, errMoved)
			}
			if err := overwrite(h.fd, after); err != nil {
				return errors.Join(err, overwrite(h.fd, before))
			}
			return nil
		})
	}, at)
}

// refuse ends a staged write that did not reach the file. Later writes through
// the open descriptors would land on content other than their writer thinks.
func (s *server) refuse(c *call, h *handle) {
	n := h.node
	s.mu.Lock()
	for _, o := range n.handles {
		o.refused.Store(o.writable())
	}
	n.cached = 0
	s.mu.Unlock()
	s.expirePages(n)

	var st unix.Stat_t
	if at := s.locate(n); h.created && !at.gone && unix.Fstat(h.fd, &st) == nil && st.Size == 0 {
		// The watcher takes this for a removal outside, and tells the kernel.
		_ = s.change(c, checkpoint.Change{Op: checkpoint.Remove, Path: at.path, Busy: true}, func() error {
			return s.host.inFolder(filepath.Dir(at.path), func(dir int) error {
				return unix.Unlinkat(dir, filepath.Base(at.path), 0)
			})
		}, at)
	}
}

func overwrite(fd int, content []byte) error {
	for done := 0; done < len(content); {
		n, err := unix.Pwrite(fd, content[done:], int64(done))
		if err != nil {
			return err
		}
		done += n
	}
	return unix.Ftruncate(fd, int64(len(content)))
}

// readFile returns the content of the regular file at fd, however that is open.
func readFile(fd int) ([]byte, error) {
	f, err := os.Open(procPath(fd))
	if err != nil {
		return nil, err
	}
	defer f.Close()
	content, err := io.ReadAll(io.LimitReader(f, maxStaged+1))
	if len(content) > maxStaged {
		return nil, unix.EFBIG
	}
	return content, err
}

func (s *server) readPath(path string, st *unix.Stat_t) ([]byte, error) {
	fd, err := s.host.openStat(path, unix.O_PATH, st)
	if err != nil {
		return nil, err
	}
	defer closeFD(fd)
	if kindOf(st) != unix.S_IFREG {
		return nil, unix.EINVAL
	}
	return readFile(fd)
}
