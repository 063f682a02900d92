package e2e

import (
	"strings"
	"testing"

	uv "github.com/charmbracelet/ultraviolet"

	"belay/tui/term"
)

// cellOf waits for text, and returns the place and look of its first cell.
func cellOf(s *screen, text string) (x, y int, style term.Style) {
	s.t.Helper()
	s.Until(text, func(t *term.Terminal) bool {
		before, _, found := strings.Cut(t.Text(), text)
		if y = strings.Count(before, "\n"); found {
			x = len([]rune(before[strings.LastIndexByte(before, '\n')+1:]))
			style = t.Cell(x, y).Style
		}
		return found
	})
	return x, y, style
}

func TestBrowserColoursSyntaxAndWords(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	p.Write("a.go", "func sum(width int)\n")
	p.Write("next", "func sum(height int)\n")
	p.Run("cp next a.go").Want(0)
	s := p.Screen("checkpoint")
	_, _, keyword := cellOf(s, "func sum(height")
	_, _, name := cellOf(s, "sum(height")
	_, _, word := cellOf(s, "height")
	_, _, removed := cellOf(s, "sum(width")
	if keyword.Fg == name.Fg || keyword.Bg != name.Bg || word.Bg == name.Bg || removed.Bg == name.Bg {
		t.Errorf("keyword %+v, name %+v, changed word %+v, removed line %+v", keyword, name, word, removed)
	}
}

func TestBrowserSettlesAConflictWithTheUsersEdit(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	for _, name := range []string{"kept", "taken"} {
		p.Write(name, "original\n")
	}
	p.Run("echo agent >kept; echo agent >taken").Want(0)
	p.Write("kept", "mine\n")
	p.Write("taken", "mine too\n")
	s := p.ScreenOf(p.Command("belay", "checkpoint"), 80, 24)
	s.See("Steps")
	s.Press("A", "y")
	s.See("2 conflicts to settle", "Choose first", "− mine", "+ original")
	x, y, _ := cellOf(s, "! taken")
	s.Click(uv.MouseLeft, x, y)
	s.See("− mine too")
	s.Press("t", "m", "y")
	s.See("Rolled back: 1 restored")
	if kept, taken := p.Read("kept"), p.Read("taken"); kept != "mine\n" || taken != "original\n" {
		t.Errorf("kept holds %q and taken %q", kept, taken)
	}
}

func TestBrowserBesideARunFollowsItAndRollsBack(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	p.Write("f", "before\n")
	s := p.Screen("checkpoint")
	s.See("No checkpoints yet")
	run := p.Start("run", "--", "sh", "-c", "echo after >f; cat f; read go; cat f")
	s.See("+ after")
	s.Press("A", "y")
	s.See("Rolled back")
	run.Send("go\n")
	run.Wait().Want(0).Says("after\nbefore\n")
}
