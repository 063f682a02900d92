package e2e

import (
	"strings"
	"syscall"
	"testing"
	"time"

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
