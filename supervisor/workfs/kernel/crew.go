package kernel

import (
	"errors"
	"runtime"
	"sync"
	"sync/atomic"
	"time"
	"unsafe"

	"github.com/hanwen/go-fuse/v2/fuse"
	"golang.org/x/sys/unix"
)

// Waking a thread costs several times what most requests do. So one worker takes
// request after request, and looks for the next a moment before it sleeps.
// Others join only while it is held up or falls behind.
const (
	// linger is how long the waiting worker looks before it sleeps.
	linger = 100 * time.Microsecond
	// maxRest bounds the waits that go without lingering, once that has been in vain.
	maxRest = 64
	// patience is how long all workers may be held before another joins.
	patience = 2 * time.Millisecond
	// backlog is how long requests may queue without a break before another joins.
	backlog = 500 * time.Microsecond
	// maxSpare bounds the buffers that are kept for later workers.
	maxSpare = 2
)

// crew is how the workers share the connection.
type crew struct {
	workers sync.WaitGroup
	// count is the running workers, and cores how many of them can make headway.
	count atomic.Int32
	cores int32
	// taken counts the requests.
	taken atomic.Uint64
	// waiting is set by the one worker that waits for a request, and guards misses and rest.
	waiting      atomic.Bool
	misses, rest int
	// dozing says that the standby must be roused.
	dozing      atomic.Bool
	rouse, gone chan struct{}
}

func newCrew() crew {
	return crew{cores: int32(runtime.NumCPU()), rouse: make(chan struct{}, 1), gone: make(chan struct{})}
}

// worker reads and answers one request at a time.
type worker struct {
	*Conn
	// The buffers are mapped, so that the pages which no request reaches cost nothing.
	memory, in, out []byte
	// unique names the request in hand.
	unique atomic.Uint64
	// caughtUp is when it last found no request, and lastThread made the latest.
	caughtUp   time.Time
	lastThread uint32
}

func (c *Conn) hire() (w *worker, err error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if last := len(c.spare) - 1; last >= 0 {
		w, c.spare = c.spare[last], c.spare[:last]
	} else {
		w = &worker{Conn: c}
		if w.memory, err = unix.Mmap(-1, 0, 2*c.bufferSize, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_PRIVATE|unix.MAP_ANONYMOUS); err != nil {
			return nil, err
		}
		_ = unix.Madvise(w.memory, unix.MADV_NOHUGEPAGE)
		w.in, w.out = w.memory[:c.bufferSize], w.memory[c.bufferSize:]
	}
	c.atWork[w] = struct{}{}
	c.count.Add(1)
	return w, nil
}

func (c *Conn) dismiss(w *worker) {
	c.mu.Lock()
	defer c.mu.Unlock()
	delete(c.atWork, w)
	c.count.Add(-1)
	if len(c.spare) < maxSpare {
		c.spare = append(c.spare, w)
	} else {
		w.free()
	}
}

func (w *worker) free() { _ = unix.Munmap(w.memory) }

// reinforce starts a worker. Without memory for one, the standby tries again.
func (c *Conn) reinforce() {
	if w, err := c.hire(); err == nil {
		c.workers.Go(w.work)
	}
}

// standBy sees to it that no request waits long behind one that is held, by a
// person, a lock or a slow disk. It returns when the mount goes.
func (c *Conn) standBy() {
	timer := time.NewTimer(patience)
	defer timer.Stop()
	for seen := uint64(0); ; timer.Reset(patience) {
		select {
		case <-timer.C:
		case <-c.gone:
			return
		}
		if now := c.taken.Load(); now != seen {
			seen = now
			continue
		}
		// The order matters: a worker clears waiting, and then reads dozing.
		if c.dozing.Store(true); !c.waiting.Load() {
			c.dozing.Store(false)
			c.reinforce()
			continue
		}
		select {
		case <-c.rouse:
		case <-c.gone:
			return
		}
	}
}

// work answers requests until there is none and another worker waits for the next.
func (w *worker) work() {
	defer w.dismiss(w)
	for w.caughtUp = time.Now(); ; {
		size, err := w.take()
		if errors.Is(err, unix.EAGAIN) {
			if !w.waiting.CompareAndSwap(false, true) {
				return
			}
			size, err = w.await()
			w.waiting.Store(false)
			w.rouseStandby()
			w.caughtUp = time.Now()
		}
		if err != nil {
			w.end()
			return
		}
		w.taken.Add(1)
		if w.needsHelp(as[fuse.InHeader](w.in)) && !w.waiting.Load() {
			w.reinforce()
			w.caughtUp = time.Now()
		}
		w.answer(size)
	}
}

func (c *Conn) rouseStandby() {
	if c.dozing.Load() && c.dozing.CompareAndSwap(true, false) {
		select {
		case c.rouse <- struct{}{}:
		default:
		}
	}
}

// needsHelp reports whether a request is sure to take a while, or is one of many
// that could be answered side by side. One thread's cannot, but for its read-ahead.
func (w *worker) needsHelp(request *fuse.InHeader) bool {
	switch {
	case request.Opcode == opFsync, request.Opcode == opFsyncDir, request.Opcode == opSetLkw:
		return true
	case request.Opcode != opRead && (request.Pid == 0 || request.Pid == w.lastThread):
		return false
	}
	w.lastThread = request.Pid
	return w.count.Load() < w.cores && time.Since(w.caughtUp) > backlog
}

// take reads a request, or fails with EAGAIN. The call cannot block, so the scheduler is not told of it.
func (w *worker) take() (int, error) {
	size, _, errno := unix.RawSyscall(unix.SYS_READ, uintptr(w.fd), uintptr(unsafe.Pointer(&w.in[0])), uintptr(len(w.in)))
	switch errno {
	case 0:
		return int(size), nil
	case unix.EAGAIN, unix.EINTR, unix.ENOENT, unix.EFAULT, unix.ENOMEM: // With the last three, the kernel has failed one request.
		return 0, unix.EAGAIN
	default:
		return 0, errno
	}
}

// await waits for a request.
func (w *worker) await() (int, error) {
	if size, err := w.linger(); !errors.Is(err, unix.EAGAIN) {
		return size, err
	}
	for {
		_, _ = unix.Poll([]unix.PollFd{{Fd: int32(w.fd), Events: unix.POLLIN}}, -1)
		if size, err := w.take(); !errors.Is(err, unix.EAGAIN) {
			return size, err
		}
	}
}

// linger looks for a request without sleeping. Where requests are sparse, or the
// process needs this very core to make its next, it does so ever more rarely.
func (w *worker) linger() (int, error) {
	if w.rest > 0 || w.cores == 1 {
		w.rest--
		return 0, unix.EAGAIN
	}
	for start := time.Now(); time.Since(start) < linger; {
		if size, err := w.take(); !errors.Is(err, unix.EAGAIN) {
			w.misses /= 2
			return size, err
		}
	}
	w.rest, w.misses = w.misses/2, min(2*w.misses+1, 2*maxRest)
	return 0, unix.EAGAIN
}

func (w *worker) answer(size int) {
	w.unique.Store(as[fuse.InHeader](w.in).Unique)
	if length, _ := w.protocol.HandleRequest([][]byte{w.in[:size]}, [][]byte{w.out}); length > 0 {
		// It fails if the process has died meanwhile, which is routine.
		_, _ = unix.Write(w.fd, w.out[:length])
	}
}
