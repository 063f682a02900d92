package workfs

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"iter"
	"slices"
	"time"

	"golang.org/x/sys/unix"
)

const (
	nameEvents = unix.IN_CREATE | unix.IN_DELETE | unix.IN_MOVED_FROM | unix.IN_MOVED_TO
	// A write through mmap raises no event but the one at close.
	watchMask = nameEvents | unix.IN_MODIFY | unix.IN_ATTRIB | unix.IN_CLOSE_WRITE | unix.IN_EXCL_UNLINK | unix.IN_ONLYDIR

	// batchPause lets the events of the sandbox's own changes pile up, so that a
	// build does not wake the watcher for each.
	batchPause = 4 * time.Millisecond
	// overflowPause is how long answers get short lives after events were lost.
	overflowPause = 5 * time.Second
)

// watcher follows, through inotify, every folder that the kernel knows.
// tree.mu guards its fields.
type watcher struct {
	s *server
	// fd is -1 without inotify. alarm ends the wait for events.
	fd, alarm int
	// folders holds the nodes of each watch: a folder can be mounted twice.
	folders map[int32][]*node
	// behind means that events were lost a moment ago.
	behind bool
	ended  chan struct{}
}

// nameIn is a name in a folder. The empty name is the folder itself.
type nameIn struct {
	dir  *node
	name string
}

func newWatcher(s *server) *watcher {
	w := &watcher{s: s, fd: -1, folders: map[int32][]*node{}, ended: make(chan struct{})}
	var err error
	if w.alarm, err = unix.Eventfd(0, unix.EFD_CLOEXEC); err == nil {
		w.fd, err = unix.InotifyInit1(unix.IN_CLOEXEC | unix.IN_NONBLOCK)
	}
	if err != nil {
		s.tell(fmt.Sprintf("cannot watch for changes made outside (%v), so files are slower\nhint: raise fs.inotify.max_user_instances", err))
	}
	return w
}

// covers reports whether changes in dir will be heard of. It needs mu held.
func (w *watcher) covers(dir *node) bool { return dir.dir.watch != 0 && !w.behind }

// add watches a folder that is not watched yet, and then reads st again: only
// what is read after the watch has begun may be cached. It needs naming held.
func (w *watcher) add(n *node, path string, st *unix.Stat_t) {
	s := w.s
	s.mu.Lock()
	needed := n.dir.watch == 0 && w.fd >= 0
	s.mu.Unlock()
	if !needed || s.bounds.passedThrough(path) {
		return
	}
	var now unix.Stat_t
	fd, err := s.host.openStat(path, unix.O_PATH|unix.O_DIRECTORY, &now)
	if err != nil {
		return
	}
	defer closeFD(fd)
	if v, err := s.host.volumeAt(now.Dev, path); err != nil || v.remote {
		return
	}
	if errors.Is(w.register(n, fd, idOf(&now)), unix.ENOSPC) {
		s.tell("out of inotify watches, so files in further folders are slower and watchers inside miss saves there\n" +
			"hint: raise fs.inotify.max_user_watches")
	}
	if unix.Fstat(fd, &now) == nil && idOf(&now) == idOf(st) {
		*st = now
	}
}

func (w *watcher) register(n *node, fd int, file fileID) error {
	w.s.mu.Lock()
	defer w.s.mu.Unlock()
	if n.dir.watch != 0 || n.file != file || n.gone {
		return nil
	}
	if len(w.folders) >= w.s.limits.watches {
		return unix.ENOSPC
	}
	id, err := unix.InotifyAddWatch(w.fd, procPath(fd), watchMask)
	if err == nil {
		n.dir.watch = int32(id)
		w.folders[n.dir.watch] = append(w.folders[n.dir.watch], n)
	}
	return err
}

// drop ends n's watch. It needs mu held.
func (w *watcher) drop(n *node) {
	id := n.dir.watch
	if n.dir.watch = 0; id == 0 {
		return
	}
	if removeFrom(w.folders, id, n); w.folders[id] == nil {
		_, _ = unix.InotifyRmWatch(w.fd, uint32(id))
	}
	n.dir.expected = nil
}

// expect announces one event for each entry. inotify merges only equal events
// in a row, which changes of a name never are, so the count is exact.
func (w *watcher) expect(entries []entry) {
	w.s.mu.Lock()
	defer w.s.mu.Unlock()
	for _, e := range entries {
		if dir := e.dir.node.dir; dir.watch != 0 {
			if dir.expected == nil {
				dir.expected = map[string]int{}
			}
			dir.expected[e.name]++
		}
	}
}

// retract takes back what expect announced. If the event has come all the same,
// it was another's, and is handled now. It needs naming held.
func (w *watcher) retract(entries []entry) {
	for _, e := range entries {
		w.s.mu.Lock()
		taken := !e.dir.node.dir.consume(e.name)
		w.s.mu.Unlock()
		if taken {
			w.s.reconcile(nameIn{e.dir.node, e.name}, nameEvents)
		}
	}
}

// consume reports whether an event for name was expected. It needs mu held.
func (f *folder) consume(name string) bool {
	count := f.expected[name]
	if count > 1 {
		f.expected[name]--
	} else if delete(f.expected, name); len(f.expected) == 0 {
		f.expected = nil
	}
	return count > 0
}

func (w *watcher) wake() {
	w.s.mu.Lock()
	defer w.s.mu.Unlock()
	_, _ = unix.Write(w.alarm, binary.NativeEndian.AppendUint64(nil, 1))
}

func (w *watcher) close() {
	w.s.mu.Lock()
	fd, alarm := w.fd, w.alarm
	w.fd, w.alarm = -1, -1
	w.s.mu.Unlock()
	abandon(fd)
	closeFD(alarm)
	close(w.ended)
}

// abandon closes fd without waiting. The last close of an inotify instance takes
// a grace period of 5 to 20 ms, also at exit. Here the last reference is left in
// a socket that holds only itself, for the kernel's collector to find.
func abandon(fd int) {
	pair, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0)
	if err == nil {
		_ = unix.Sendmsg(pair[0], []byte{0}, unix.UnixRights(fd, pair[1]), nil, 0)
		// The close of a socket starts the collector, so that one comes last.
		defer closeFD(pair[0])
		defer closeFD(pair[1])
	}
	closeFD(fd)
}

// run handles events until the file system closes. It waits in poll(2), as the
// runtime's poller would be woken by each event even during a pause.
func (w *watcher) run() {
	defer w.close()
	buf := make([]byte, 64<<10)
	for w.fd >= 0 && !w.s.closed() {
		n, err := unix.Read(w.fd, buf)
		if err != nil {
			_, _ = unix.Poll([]unix.PollFd{{Fd: int32(w.fd), Events: unix.POLLIN}, {Fd: int32(w.alarm), Events: unix.POLLIN}}, -1)
			continue
		}
		if foreign := w.handle(w.sort(buf[:n])); !foreign && n < len(buf)/2 {
			select {
			case <-time.After(batchPause):
			case <-w.s.done:
			}
		}
	}
}

// event is one report from inotify.
type event struct {
	watch int32
	mask  uint32
	name  string
}

func events(buf []byte) iter.Seq[event] {
	return func(yield func(event) bool) {
		for len(buf) >= unix.SizeofInotifyEvent {
			end := unix.SizeofInotifyEvent + binary.NativeEndian.Uint32(buf[12:])
			e := event{int32(binary.NativeEndian.Uint32(buf)), binary.NativeEndian.Uint32(buf[4:]),
				string(bytes.TrimRight(buf[unix.SizeofInotifyEvent:end], "\x00"))}
			if buf = buf[end:]; !yield(e) {
				return
			}
		}
	}
}

// batch is what one read of events comes to.
type batch struct {
	names []nameIn
	masks map[nameIn]uint32
	// unwatched holds the folders whose watch the kernel has ended.
	unwatched []*node
	overflow  bool
}

// sort merges the events for each name, and leaves out the expected ones.
func (w *watcher) sort(buf []byte) batch {
	b := batch{masks: map[nameIn]uint32{}}
	w.s.mu.Lock()
	defer w.s.mu.Unlock()
	for e := range events(buf) {
		id, mask, name := e.watch, e.mask, e.name
		b.overflow = b.overflow || mask&unix.IN_Q_OVERFLOW != 0
		if mask&unix.IN_IGNORED != 0 {
			for _, dir := range slices.Clone(w.folders[id]) {
				w.drop(dir)
				b.unwatched = append(b.unwatched, dir)
			}
		}
		for _, dir := range w.folders[id] {
			if mask&nameEvents != 0 && dir.dir.consume(name) {
				continue
			}
			key := nameIn{dir, name}
			if b.masks[key] == 0 {
				b.names = append(b.names, key)
			}
			b.masks[key] |= mask
		}
	}
	return b
}

// handle reports whether anything in the batch came from outside.
func (w *watcher) handle(b batch) (foreign bool) {
	s := w.s
	for _, key := range b.names {
		foreign = s.check(key, b.masks[key]) || foreign
	}
	for _, dir := range b.unwatched {
		w.rewatch(dir)
	}
	if b.overflow {
		w.catchUp()
	}
	return foreign
}

// rewatch handles the end of a watch. The folder was removed, but another may
// have taken both its name and its inode number.
func (w *watcher) rewatch(dir *node) {
	s := w.s
	if s.locate(dir).gone {
		return
	}
	_ = s.settled(func() error {
		w.add(dir, s.locate(dir).path, new(unix.Stat_t))
		return nil
	})
	s.mu.Lock()
	watched := dir.dir.watch != 0
	s.mu.Unlock()
	if s.review(dir); !watched {
		s.evictChildren(dir)
	}
}

// catchUp compares all that the kernel knows with the backing files.
func (w *watcher) catchUp() {
	s := w.s
	s.tell("more changed at once than inotify could report, so files are slower for a few seconds")
	var dirs []*node
	s.mu.Lock()
	w.behind = true
	for _, n := range s.nodes {
		if n.dir != nil && n.dir.watch != 0 {
			// A watch's end may be among the lost events, so each is asked for again.
			// Removing them first would raise enough events to overflow once more.
			n.dir.watch, n.dir.expected = 0, nil
			dirs = append(dirs, n)
		}
	}
	clear(w.folders)
	s.mu.Unlock()
	for _, dir := range dirs {
		w.rewatch(dir)
	}
	time.AfterFunc(overflowPause, func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		w.behind = false
	})
}
