// Package pane is the bubbletea component that shows a program in a PTY.
//
// Start at [New]. The app gives [Pane.Input] what the user means for the
// program and [Pane.Update] every other message, and draws [Pane.Lines].
package pane

import (
	"io"
	"time"

	tea "charm.land/bubbletea/v2"
	uv "github.com/charmbracelet/ultraviolet"
	"github.com/charmbracelet/x/ansi"
	"golang.org/x/time/rate"

	"belay/tui/term"
)

// BellMsg says that the program rang the bell.
type BellMsg struct{}

// NotifyMsg is the program's desktop notification, free of control characters.
type NotifyMsg struct{ Title, Body string }

// ClipboardMsg is the program's request to put text on the clipboard. The pane does nothing about it.
type ClipboardMsg struct{ Text string }

// CopiedMsg says that the user copied text, which is on its way to the clipboard.
type CopiedMsg struct{ Text string }

// ClosedMsg says that the program's output has ended.
type ClosedMsg struct{}

// Pane shows one program. Its methods belong to bubbletea's goroutine.
type Pane struct {
	pump  *pump
	outer outer

	x, y       int
	cols, rows int
	frame      frame
	back       scrollback
	selection  selection

	bells, notices *rate.Limiter
}

// frame is what was last taken from the terminal, so that a View needs no lock.
type frame struct {
	lines       []string
	oldest, top int
	bottom      int
	cursor      term.Cursor
	modes       term.Modes
	title       string
	status      term.Status
	progress    term.Progress
}

// New returns a pane for a PTY's master, which it reads from [Pane.Init] on and never closes.
func New(master io.ReadWriter, cols, rows int) *Pane {
	p := &Pane{
		pump:    newPump(master, term.New(cols, rows)),
		bells:   rate.NewLimiter(5, 3),
		notices: rate.NewLimiter(1, 3),
	}
	p.Resize(cols, rows)
	return p
}

// Init starts to read the program's output, and asks the outer terminal what the program may ask.
func (p *Pane) Init() tea.Cmd {
	p.pump.with((*term.Terminal).AwaitOuter)
	p.pump.start()
	return tea.Batch(p.pump.nextFrame, askOuter())
}

// Update takes every message that is not input from the user.
func (p *Pane) Update(msg tea.Msg) tea.Cmd {
	switch msg := msg.(type) {
	case frameMsg:
		return p.takeFrame(msg)
	case tea.WindowSizeMsg:
		p.outer.cols = msg.Width
		p.redraw()
	case tea.ModeReportMsg:
		if msg.Mode == ansi.ModeUnicodeCore {
			p.outer.clusters = msg.Value.IsSet() || msg.Value == ansi.ModeReset
			p.redraw()
		}
	default:
		if p.outer.learn(msg) {
			p.pump.with(func(t *term.Terminal) { t.SetOuter(p.outer.Outer) })
		}
	}
	return nil
}

func (p *Pane) takeFrame(msg frameMsg) tea.Cmd {
	if msg.crash != "" {
		panic(msg.crash) // here bubbletea catches it, and restores the terminal
	}
	p.redraw()
	cmds := []tea.Cmd{p.pump.nextFrame}
	if msg.last {
		cmds[0] = deliver(ClosedMsg{})
	}
	var events []term.Event
	p.pump.with(func(t *term.Terminal) { events = t.Events() })
	var clipboard tea.Cmd
	for _, event := range events {
		switch event := event.(type) {
		case term.Bell:
			if p.bells.Allow() {
				cmds = append(cmds, deliver(BellMsg{}))
			}
		case term.Notification:
			if p.notices.Allow() {
				cmds = append(cmds, deliver(NotifyMsg(event)))
			}
		case term.Clipboard:
			clipboard = deliver(ClipboardMsg(event))
		}
	}
	return tea.Batch(append(cmds, clipboard)...)
}

func deliver(msg tea.Msg) tea.Cmd { return func() tea.Msg { return msg } }

// Input takes a key, a paste, a change of focus or a mouse event that is meant
// for the program or, while scrolled back, for the pane. It never blocks.
func (p *Pane) Input(msg tea.Msg) tea.Cmd {
	switch msg := msg.(type) {
	case tea.KeyPressMsg:
		return p.key(msg)
	case tea.KeyReleaseMsg:
		if !p.back.keyboard {
			p.pump.send(func(t *term.Terminal) []byte { return t.KeyRelease(uv.Key(msg)) })
		}
	case tea.PasteMsg:
		if p.back.search.typing {
			p.typeSearch(msg.Content)
			break
		}
		p.leave()
		p.pump.send(func(t *term.Terminal) []byte { return t.Paste(msg.Content) })
	case tea.FocusMsg:
		p.pump.send(func(t *term.Terminal) []byte { return t.Focus(true) })
	case tea.BlurMsg:
		p.pump.send(func(t *term.Terminal) []byte { return t.Focus(false) })
	case tea.MouseMsg:
		return p.mouse(msg)
	}
	return nil
}

func (p *Pane) key(msg tea.KeyPressMsg) tea.Cmd {
	if p.back.keyboard {
		return p.scrollKey(msg)
	}
	if p.pageKey(msg) {
		return nil
	}
	if !term.IsModifier(uv.Key(msg)) {
		p.leave()
	}
	p.pump.send(func(t *term.Terminal) []byte { return t.Key(uv.Key(msg)) })
	return nil
}

// Place says where on the screen the pane's top left cell is.
func (p *Pane) Place(x, y int) {
	if x != p.x || y != p.y {
		p.x, p.y = x, y
		p.redraw()
	}
}

// Resize changes the pane's size. The PTY's size is the caller's to change, afterwards.
func (p *Pane) Resize(cols, rows int) {
	if cols == p.cols && rows == p.rows {
		return
	}
	b := &p.back
	live := b.top >= p.frame.top
	view := term.Place{Line: b.top}
	p.pump.with(func(t *term.Terminal) {
		t.Resize(cols, rows, &view, &b.cursor, &b.search.from)
		p.cols, p.rows = t.Size()
		if live {
			_, view.Line = t.Span()
		}
	})
	p.selection = selection{}
	b.top = view.Line
	if b.keyboard {
		b.top = clamp(b.top, b.cursor.Line-p.rows+1, b.cursor.Line)
	}
	p.redraw()
}

// Title returns the program's title, free of control characters.
func (p *Pane) Title() string { return p.frame.title }

// State returns what the program says of itself: idle, working, blocked, done, error, or nothing.
func (p *Pane) State() string { return p.frame.status.State }

// Drain waits until the program's output has ended, or for the time-out.
func (p *Pane) Drain(timeout time.Duration) {
	select {
	case <-p.pump.ended:
	case <-time.After(timeout):
	}
}

// Transcript returns the history and the screen as styled running text, to leave in the terminal at exit.
func (p *Pane) Transcript() (text string) {
	p.pump.with(func(t *term.Terminal) {
		t.EndUpdate()
		text = t.Transcript()
	})
	return text
}

// Close stops the pane. A read or write that is under way ends when the master is closed.
func (p *Pane) Close() { p.pump.stop() }
