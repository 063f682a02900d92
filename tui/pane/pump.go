package pane

import (
	"fmt"
	"io"
	"runtime/debug"
	"slices"
	"sync"
	"time"

	tea "charm.land/bubbletea/v2"

	"belay/tui/term"
)

const (
	// parseSlice is the output parsed under one hold of the lock.
	parseSlice = 2 << 10
	// A program that does not read its input has this much kept for it, of the
	// user's input and of answers to its own queries. The rest is dropped.
	maxQueuedInput   = 64 << 20
	maxQueuedReplies = 64 << 10
	// updateTimeout ends a synchronized update that the program has left open.
	updateTimeout = time.Second

	frameGap   = time.Second / 60
	floodGap   = time.Second / 30
	floodBytes = 64 << 10 // between two frames
	echoGap    = time.Millisecond
	echoWindow = 100 * time.Millisecond
	// The kernel hands a long write over in pieces. After a piece this long, a
	// frame waits for a short quiet, so as not to show half of what was written.
	pieceBytes = 1 << 10
	pieceQuiet = 2 * time.Millisecond
	pieceWait  = 16 * time.Millisecond
)

// frameMsg says that the terminal has changed.
type frameMsg struct {
	last  bool
	crash string
}

// pump moves bytes between the PTY and the terminal on goroutines of its own,
// so that the program never waits for drawing, nor the screen for the program.
type pump struct {
	master  io.ReadWriter
	changed chan struct{}
	queued  chan struct{}
	ended   chan struct{}
	stopped chan struct{}
	stop    func()

	mu       sync.Mutex
	terminal *term.Terminal
	outbox   []byte
	replies  int // bytes of the outbox
	update   int // the synchronized update that watchdog is set for
	watchdog *time.Timer
	crash    string

	lastInput, lastFrame, lastPiece time.Time
	fresh                           int // bytes read since the last frame
}

func newPump(master io.ReadWriter, terminal *term.Terminal) *pump {
	p := &pump{
		master: master, terminal: terminal,
		changed: make(chan struct{}, 1), queued: make(chan struct{}, 1),
		ended: make(chan struct{}), stopped: make(chan struct{}),
	}
	p.stop = sync.OnceFunc(func() { close(p.stopped) })
	return p
}

func (p *pump) start() {
	go p.read()
	go p.write()
}

func signal(c chan<- struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}

// with runs f on the terminal under the lock, and queues the replies that result.
func (p *pump) with(f func(*term.Terminal)) {
	p.mu.Lock()
	defer p.mu.Unlock()
	f(p.terminal)
	if replies := p.terminal.Replies(); len(replies) > 0 && p.replies < maxQueuedReplies {
		p.outbox = append(p.outbox, replies...)
		p.replies += len(replies)
		signal(p.queued)
	}
}

// send queues input for the program, and says whether there was any.
func (p *pump) send(encode func(*term.Terminal) []byte) (sent bool) {
	p.with(func(t *term.Terminal) {
		input := encode(t)
		if sent = len(input) > 0; sent && len(p.outbox) < maxQueuedInput {
			p.outbox = append(p.outbox, input...)
			p.lastInput = time.Now()
			signal(p.queued)
		}
	})
	return sent
}

func (p *pump) write() {
	for {
		select {
		case <-p.stopped:
			return
		case <-p.queued:
		}
		p.mu.Lock()
		input := p.outbox
		p.outbox, p.replies = nil, 0
		p.mu.Unlock()
		if _, err := p.master.Write(input); err != nil {
			return
		}
	}
}

func (p *pump) read() {
	defer close(p.ended)
	defer func() {
		r := recover()
		p.with(func(t *term.Terminal) {
			t.EndUpdate()
			if r != nil {
				p.crash = fmt.Sprintf("%v\n\n%s", r, debug.Stack())
			}
		})
	}()
	buf := make([]byte, 32<<10)
	for {
		n, err := p.master.Read(buf)
		for out := range slices.Chunk(buf[:n], parseSlice) {
			p.with(func(t *term.Terminal) { p.parse(t, out, n) })
		}
		signal(p.changed)
		select {
		case <-p.stopped:
			return
		default:
		}
		if err != nil { // EIO once the last process has closed the other side
			return
		}
	}
}

// parse takes a part of one read of the given size.
func (p *pump) parse(t *term.Terminal, out []byte, read int) {
	_, _ = t.Write(out) // it never fails
	p.fresh += len(out)
	p.lastPiece = time.Time{}
	if read >= pieceBytes {
		p.lastPiece = time.Now()
	}
	update := t.Update()
	if update == p.update {
		return
	}
	if p.watchdog != nil {
		p.watchdog.Stop()
	}
	if p.update = update; update != 0 {
		p.watchdog = time.AfterFunc(updateTimeout, func() { p.abandon(update) })
	}
}

func (p *pump) abandon(update int) {
	p.with(func(t *term.Terminal) {
		if t.Update() == update {
			t.EndUpdate()
		}
	})
	signal(p.changed)
}

// nextFrame is a command that waits until there is something new to draw, and it is time to.
func (p *pump) nextFrame() tea.Msg {
	select {
	case <-p.stopped:
		return nil
	case <-p.ended:
		return frameMsg{last: true, crash: p.crash}
	case <-p.changed:
	}
	for since := time.Now(); ; {
		wait, flood := p.untilFrame(since)
		if wait <= 0 {
			return frameMsg{}
		}
		if flood {
			time.Sleep(wait)
			continue
		}
		select {
		case <-time.After(wait):
		case <-p.changed: // it may be a keystroke's echo, which does not wait
		}
	}
}

// untilFrame says how long a change that has been waiting since a time has yet to wait.
func (p *pump) untilFrame(since time.Time) (wait time.Duration, flood bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	now, gap := time.Now(), frameGap
	if flood = p.fresh > floodBytes; flood {
		gap = floodGap
	} else if now.Sub(p.lastInput) < echoWindow {
		gap = echoGap
	}
	wait = gap - now.Sub(p.lastFrame)
	if p.watchdog == nil && !p.lastPiece.IsZero() { // a program that synchronizes marks its own frames
		wait = max(wait, min(pieceQuiet-now.Sub(p.lastPiece), pieceWait-now.Sub(since)))
	}
	if wait <= 0 {
		p.lastFrame, p.fresh = now, 0
	}
	return wait, flood
}
