package e2e

import (
	"os"
	"os/exec"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"syscall"

	"github.com/creack/pty"

	"belay/tui/term"
)

// screen is a program in a real PTY, seen through the emulator, which also answers its queries.
type screen struct {
	child
	// Master is the PTY's end that a terminal holds.
	Master  *os.File
	raw     output
	drained chan struct{}

	mu   sync.Mutex
	term *term.Terminal
}

// Screen runs belay on a terminal of 100 by 30.
func (p *project) Screen(args ...string) *screen {
	p.t.Helper()
	return p.ScreenOf(p.Command("belay", args...), 100, 30)
}

// ScreenOf runs any command on a terminal of that size.
func (p *project) ScreenOf(cmd *exec.Cmd, cols, rows int) *screen {
	p.t.Helper()
	master, tty, err := pty.Open()
	must(p.t, err)
	defer tty.Close()
	p.t.Cleanup(func() { _ = master.Close() })
	s := &screen{Master: master, drained: make(chan struct{}), term: term.New(cols, rows)}
	must(p.t, pty.Setsize(master, &pty.Winsize{Cols: uint16(cols), Rows: uint16(rows)}))
	cmd.Stdin, cmd.Stdout, cmd.Stderr = tty, tty, tty
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true, Setctty: true}
	s.child = startChild(p.t, cmd)
	go s.pump()
	return s
}

func (s *screen) pump() {
	defer close(s.drained)
	buffer := make([]byte, 64<<10)
	for {
		n, err := s.Master.Read(buffer)
		if err != nil {
			return
		}
		_, _ = s.raw.Write(buffer[:n])
		var replies []byte
		s.Look(func(t *term.Terminal) {
			_, _ = t.Write(buffer[:n])
			replies = t.Replies()
		})
		if len(replies) > 0 {
			_, _ = s.Master.Write(replies)
		}
	}
}

// Look lends out the emulator, for cells, modes, the cursor and the title.
func (s *screen) Look(at func(*term.Terminal)) {
	s.mu.Lock()
	defer s.mu.Unlock()
	at(s.term)
}

// Text is the screen as it stands.
func (s *screen) Text() (text string) {
	s.Look(func(t *term.Terminal) { text = t.Text() })
	return text
}

// Raw is every byte that the program has written.
func (s *screen) Raw() string { return s.raw.String() }

// Until waits for a condition, which what describes. It gives up at once if the program has ended.
func (s *screen) Until(what string, holds func(*term.Terminal) bool) {
	s.t.Helper()
	held := false
	eventually(func() bool {
		over := closed(s.drained)
		s.Look(func(t *term.Terminal) { held = holds(t) })
		return held || over
	})
	if !held {
		s.t.Fatalf("waited in vain for %s; the screen:\n%s", what, s.Text())
	}
}

// See waits for each text in turn.
func (s *screen) See(texts ...string) {
	s.t.Helper()
	for _, text := range texts {
		s.Until(strconv.Quote(text), func(t *term.Terminal) bool { return strings.Contains(t.Text(), text) })
	}
}

// Gone waits until the text is not on the screen.
func (s *screen) Gone(text string) {
	s.t.Helper()
	s.Until(strconv.Quote(text)+" to go", func(t *term.Terminal) bool { return !strings.Contains(t.Text(), text) })
}

// Match waits for a regular expression, and returns the match and its groups.
func (s *screen) Match(pattern string) (groups []string) {
	s.t.Helper()
	re := regexp.MustCompile("(?m)" + pattern)
	s.Until("a match of "+pattern, func(t *term.Terminal) bool {
		groups = re.FindStringSubmatch(t.Text())
		return groups != nil
	})
	return groups
}

// Solve answers the math prompt once it has the keyboard, which the cursor on its row shows.
func (s *screen) Solve() {
	s.t.Helper()
	re := regexp.MustCompile(`(\d+) \+ (\d+) =`)
	var sum []string
	s.Until("the cursor on a sum", func(t *term.Terminal) bool {
		rows, cursor := strings.Split(t.Text(), "\n"), t.Cursor()
		if cursor.Visible && cursor.Y < len(rows) {
			sum = re.FindStringSubmatch(rows[cursor.Y])
		}
		return sum != nil
	})
	a, _ := strconv.Atoi(sum[1])
	b, _ := strconv.Atoi(sum[2])
	s.Enter(strconv.Itoa(a + b))
}

func (s *screen) Resize(cols, rows int) {
	s.t.Helper()
	s.Look(func(t *term.Terminal) { t.Resize(cols, rows) })
	must(s.t, pty.Setsize(s.Master, &pty.Winsize{Cols: uint16(cols), Rows: uint16(rows)}))
}

// Wait waits for the end. The result's Stdout is what is left on the terminal, history included.
func (s *screen) Wait() result {
	s.t.Helper()
	if !s.ends() || !eventually(func() bool { return closed(s.drained) }) {
		s.t.Fatalf("%s did not end; the screen:\n%s", s.cmd.Args, s.Text())
	}
	r := result{t: s.t, args: s.cmd.Args, Status: s.status()}
	s.Look(func(t *term.Terminal) { r.Stdout = t.History() + "\n" + t.Text() + "\n" })
	return r
}
