package pane

import (
	"os"
	"strings"
	"sync"
	"testing"
	"time"

	tea "charm.land/bubbletea/v2"
	"github.com/creack/pty"
	xterm "golang.org/x/term"

	"belay/tui/term"
)

const (
	patience   = 30 * time.Second
	cols, rows = 30, 6
)

// app is the least that an app does: the pane, a border to its right and a line for the hint.
type app struct {
	pane *Pane
	rig  *rig
}

func (a app) Init() tea.Cmd { return a.pane.Init() }

func (a app) Update(msg tea.Msg) (tea.Model, tea.Cmd) {
	switch msg := msg.(type) {
	case tea.KeyPressMsg:
		switch msg.String() {
		case `ctrl+\`:
			a.pane.Scroll()
		case "ctrl+]":
			a.pane.Resize(cols/2, rows-2)
		default:
			return a, a.pane.Input(msg)
		}
	case tea.KeyReleaseMsg, tea.PasteMsg, tea.MouseMsg, tea.FocusMsg, tea.BlurMsg:
		return a, a.pane.Input(msg)
	case BellMsg, NotifyMsg, ClipboardMsg, ClosedMsg:
		a.rig.locked(func() { a.rig.messages[msg] = true })
	}
	return a, a.pane.Update(msg)
}

func (a app) View() tea.View {
	view := tea.NewView(strings.Join(a.pane.Lines(), "|\n") + "|\n>" + a.pane.Hint())
	view.AltScreen = true
	a.pane.Dress(&view, true)
	return view
}

// rig runs the app between two real PTYs. The test is the user at the outer one and the program at the inner.
type rig struct {
	t             *testing.T
	user, program *os.File
	done          chan error

	mu       sync.Mutex
	screen   *term.Terminal
	seen     strings.Builder // every state of the screen's first row
	messages map[tea.Msg]bool
	copied   string
}

func openPTY(t *testing.T) (master, slave *os.File) {
	t.Helper()
	master, slave, err := pty.Open()
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _, _ = slave.Close(), master.Close() })
	if _, err := xterm.MakeRaw(int(slave.Fd())); err != nil {
		t.Fatal(err)
	}
	return master, slave
}

func start(t *testing.T) *rig {
	t.Helper()
	t.Parallel()
	user, tty := openPTY(t)
	master, program := openPTY(t)
	if err := pty.Setsize(user, &pty.Winsize{Cols: 70, Rows: rows + 1}); err != nil {
		t.Fatal(err)
	}
	r := &rig{t: t, user: user, program: program, screen: term.New(70, rows+1), messages: map[tea.Msg]bool{}, done: make(chan error, 1)}
	r.screen.SetOuter(term.Outer{Background: term.RGB(1, 2, 3), Palette: [16]term.Color{2: term.RGB(4, 5, 6)}, CellWidth: 8, CellHeight: 16})
	go r.watch()

	p := New(master, cols, rows)
	tui := NewProgramOn(tty, app{p, r}, tea.WithOutput(tty), tea.WithoutSignalHandler(),
		tea.WithEnvironment([]string{"TERM=xterm-256color", "COLORTERM=truecolor"}))
	go func() {
		_, err := tui.Run()
		r.done <- err
	}()
	t.Cleanup(func() {
		tui.Quit()
		if err := <-r.done; err != nil {
			t.Error(err)
		}
		p.Close()
	})
	r.see(">")
	return r
}

func (r *rig) locked(f func()) {
	r.mu.Lock()
	defer r.mu.Unlock()
	f()
}

func (r *rig) watch() {
	buf := make([]byte, 4096)
	for {
		n, err := r.user.Read(buf)
		if err != nil {
			return
		}
		r.locked(func() {
			_, _ = r.screen.Write(buf[:n])
			_, _ = r.user.Write(r.screen.Replies())
			first, _, _ := strings.Cut(r.screen.Text(), "\n")
			r.seen.WriteString(first + "\n")
			for _, event := range r.screen.Events() {
				if clipboard, ok := event.(term.Clipboard); ok {
					r.copied = clipboard.Text
				}
			}
		})
	}
}

func csi(text string) string { return strings.ReplaceAll(text, "^", "\x1b[") }

func (r *rig) write(to *os.File, text string) {
	r.t.Helper()
	if _, err := to.WriteString(csi(text)); err != nil {
		r.t.Fatal(err)
	}
}

func (r *rig) print(out string) { r.write(r.program, out) }

func (r *rig) press(keys string) { r.write(r.user, keys) }

func (r *rig) until(what string, holds func() bool) {
	r.t.Helper()
	for deadline := time.Now().Add(patience); ; time.Sleep(time.Millisecond) {
		var ok bool
		var text string
		r.locked(func() { ok, text = holds(), r.screen.Text() })
		if ok {
			return
		}
		if time.Now().After(deadline) {
			r.t.Fatalf("never: %s\n%s", what, text)
		}
	}
}

func (r *rig) see(text string) {
	r.t.Helper()
	r.until(text, func() bool { return strings.Contains(r.screen.Text(), text) })
}

// receive requires that the program's next input is want.
func (r *rig) receive(want string) {
	r.t.Helper()
	want = csi(want)
	stuck := time.AfterFunc(patience, func() { _, _ = r.user.WriteString("gave up") })
	defer stuck.Stop()
	for got := 0; got < len(want); {
		buf := make([]byte, min(len(want)-got, 4096))
		n, err := r.program.Read(buf)
		if err != nil || string(buf[:n]) != want[got:got+n] {
			r.t.Fatalf("at byte %d the program got %.80q (%v), want %.80q", got, buf[:n], err, want[got:])
		}
		got += n
	}
}
