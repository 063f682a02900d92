package e2e

import (
	"math/rand/v2"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	uv "github.com/charmbracelet/ultraviolet"
	"github.com/creack/pty"
	"golang.org/x/sys/unix"

	"belay/internal/sandtest"
	"belay/tui/term"
)

// outerRestored reports whether the terminal is as a shell expects it.
func outerRestored(s *screen, t *term.Terminal) bool {
	modes, err := unix.IoctlGetTermios(int(s.Master.Fd()), unix.TCGETS)
	const cooked = unix.ICANON | unix.ECHO | unix.ISIG
	return err == nil && modes.Lflag&cooked == cooked && t.Modes() == term.New(1, 1).Modes() && t.Cursor().Visible
}

func TestOuterTerminalIsRestoredOnEveryExit(t *testing.T) {
	t.Parallel()
	// SIGABRT takes the runtime's own way down, as a panic on any goroutine does.
	for _, signal := range []syscall.Signal{0, syscall.SIGTERM, syscall.SIGHUP, syscall.SIGINT, syscall.SIGABRT, syscall.SIGKILL} {
		t.Run(unix.SignalName(signal), func(t *testing.T) {
			t.Parallel()
			p := newProject(t)
			p.Write("agent", "#!/bin/sh\nprintf '\\033[?1003h\\033[>7u\\033[?25lready'; read _\n")
			// The outer shell outlives belay, as the user's does.
			s := p.ScreenOf(p.Command("sh", "-c", `sh -c 'echo $$ >../pid; exec belay run -- ./agent'; echo over; read _`), 80, 24)
			s.See("ready")
			s.Until("the screen's modes", func(t *term.Terminal) bool { return t.Modes().AltScreen && !outerRestored(s, t) })
			if signal == 0 {
				s.Type("\r")
			} else {
				p.Sh("kill -" + strings.TrimPrefix(unix.SignalName(signal), "SIG") + " $(cat ../pid)")
			}
			s.Until("the terminal to be restored", func(t *term.Terminal) bool { return outerRestored(s, t) })
			if signal == syscall.SIGABRT {
				s.Until("the crash report", func(t *term.Terminal) bool { return strings.Contains(t.History()+t.Text(), "SIGABRT") })
			}
		})
	}
}

func TestSuspendingGivesTheShellBack(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	sandtest.NeedProgram(t, "bash")
	p.Env = append(p.Env, "PS1=outer> ")
	s := p.ScreenOf(p.Command("bash", "--norc", "-i"), 80, 24)
	s.See("outer>")
	s.Enter("belay run -- sed s/^/got:/")
	s.See("full sandbox")
	s.Enter("one")
	s.See("got:one")
	s.Press("ctrl+z")
	s.See("Stopped")
	s.Until("the main screen", func(t *term.Terminal) bool { return !t.Modes().AltScreen && t.Modes().Mouse == 0 })
	s.Enter("fg")
	s.See("got:one", "full sandbox")
	s.Enter("two")
	s.See("got:two")
}

func TestSuspendingWithNoShellToReturnToGoesOn(t *testing.T) {
	t.Parallel()
	newProject(t).Screen("run", "--", "sh", "-c", "kill -TSTP $$; echo went on").Wait().Want(0).Says("went on")
}

func TestTitleAndBellReachTheTerminal(t *testing.T) {
	t.Parallel()
	s := newProject(t).Screen("run", "--", "sh", "-c", `printf '\033]0;✳ Working\a\a'; read _`)
	rang := false
	s.Until("the title and the bell", func(t *term.Terminal) bool {
		for _, e := range t.Events() {
			_, bell := e.(term.Bell)
			rang = rang || bell
		}
		return rang && t.Title() == "✳ Working"
	})
}

func TestAPromptsNotificationGetsThroughTmux(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	tmux := sandtest.NeedProgram(t, "tmux")
	p.Write("~/tmux.conf", "set -g allow-passthrough on\n")
	p.Write("~/ask.yaml", "version: 1\nextends: default\ncommands: [{match: [date], decision: ask}]\n")
	server := []string{"-u", "-f", p.Path("~/tmux.conf"), "-S", p.Path("~/tmux")}
	t.Cleanup(func() { _ = p.Command(tmux, append(server, "kill-server")...).Run() })
	s := p.ScreenOf(p.Command(tmux, append(server, "new-session", "belay run --policy ~/ask.yaml -- sh -c 'echo ready; read _; date; :'")...), 100, 30)
	s.See("ready")
	s.Type("\r")
	s.Until("belay's notification", func(t *term.Terminal) bool {
		return slices.ContainsFunc(t.Events(), func(e term.Event) bool {
			notice, _ := e.(term.Notification)
			return strings.HasPrefix(notice.Body, "belay: ") && strings.Contains(notice.Body, "date")
		})
	})
}

func TestAnIdleScreenIsNotRedrawn(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	s := shellScreen(p, 200, 50)
	s.Match(`sh +0%`)
	// The quiet outlasts two of the panel's samples.
	last, since := "", time.Now()
	p.Until("a quiet terminal", func() bool {
		if now := s.Raw(); now != last {
			last, since = now, time.Now()
		}
		return time.Since(since) > 2500*time.Millisecond
	})
}

func TestResizingReachesTheAgentAndTinyTerminalsWork(t *testing.T) {
	t.Parallel()
	s := shellScreen(newProject(t), 80, 24)
	s.Press(prefix, "?")
	for _, size := range [][2]int{{1, 1}, {10, 3}, {30, 8}, {130, 40}} {
		s.Resize(size[0], size[1])
	}
	s.Press("esc")
	s.See("No connection yet")
	s.Enter("stty size")
	s.See("39 84")
	s.Press(prefix, "b")
	s.Enter("stty size")
	s.See("39 130")
}

func TestClosingTheTerminalEndsTheRun(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	master, tty, err := pty.Open()
	must(t, err)
	cmd := p.Command("belay", "run", "--", "sh", "-c", ": >started; exec sleep 600")
	cmd.Stdin, cmd.Stdout, cmd.Stderr = tty, tty, tty
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true, Setctty: true}
	belay := startChild(t, cmd)
	must(t, tty.Close())
	p.Until("the agent", func() bool { return p.Exists("started") })
	must(t, master.Close())
	if !belay.ends() {
		t.Fatal("belay outlives its terminal")
	}
	if status := belay.status(); status != 128+int(syscall.SIGTERM) {
		t.Errorf("belay exited with %d", status)
	}
}

func TestTheScreenOutlastsRandomInput(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	p.Write(".env", "A=1\n")
	s := askingScreen(p, `stty raw -echo; cat .env; echo x >a; (sleep 1; touch b) & echo ready; exec cat >/dev/null`, "--envelope", "*")
	s.See("ready")
	names := strings.Fields(`f d t n c a o e p [ / b ? v i space enter esc tab shift+tab up down pgup pgdown g G r A j 1 backspace`)
	buttons := []uv.MouseButton{uv.MouseLeft, uv.MouseWheelUp, uv.MouseWheelDown}
	random, cols, rows := rand.New(rand.NewPCG(1, 2)), 80, 24
	for range 1500 {
		switch n := random.IntN(20); {
		case n == 0:
			cols, rows = 1+random.IntN(180), 1+random.IntN(50)
			s.Resize(cols, rows)
		case n < 4:
			s.Click(buttons[random.IntN(len(buttons))], random.IntN(cols), random.IntN(rows))
		case n < 9:
			s.Press(prefix, names[random.IntN(len(names))])
		default:
			s.Press(names[random.IntN(len(names))])
		}
		// Pacing lets resizes and background work fall between the keys.
		time.Sleep(time.Millisecond)
	}
	s.Signal(syscall.SIGTERM)
	s.Wait().Want(128 + int(syscall.SIGTERM))
}
