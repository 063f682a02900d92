package pane

import (
	"fmt"
	"strings"
	"testing"

	"belay/tui/term"
)

// startWithHistory leaves "line 96" to "line 100" and a prompt on the screen.
func startWithHistory(t *testing.T) *rig {
	t.Helper()
	r := start(t)
	for i := 1; i <= 100; i++ {
		r.print(fmt.Sprintf("line %d\r\n", i))
		if i == 20 {
			r.print("see this long 世界 /path/that/Wraps/over the edge\r\n")
		}
	}
	r.print("$ ")
	r.see("$ ")
	return r
}

func (r *rig) topRow(text string) {
	r.t.Helper()
	r.until(text+" at the top", func() bool { return strings.HasPrefix(r.screen.Text(), text+" ") })
}

func (r *rig) clipboard(want string) {
	r.t.Helper()
	r.until(fmt.Sprintf("%q copied", want), func() bool { return r.copied == want })
}

func TestAGlanceHoldsItsPlaceAndLosesNoKey(t *testing.T) {
	r := startWithHistory(t)
	r.press("^<64;1;1M")
	r.topRow("line 93")
	r.print("\r\nmore\r\n")
	r.see("history 5/99")
	r.topRow("line 93")
	r.press("^5;2~")
	r.topRow("line 88")
	r.press("q")
	r.receive("q")
	r.see("more")
}

func TestTheWheelReturnsAtTheBottom(t *testing.T) {
	r := startWithHistory(t)
	r.press("^<64;1;1M")
	r.see("history")
	r.press("^<65;1;1M")
	r.until("no hint", func() bool { return strings.HasSuffix(r.screen.Text(), ">") })
}

func TestKeysScrollSelectAndCopy(t *testing.T) {
	r := startWithHistory(t)
	r.press("\x1c^5~")
	r.topRow("line 91")
	r.press("g")
	r.topRow("line 1")
	r.press("jlvj$y")
	r.clipboard("ine 2\nline 3")
	r.topRow("line 96")
	r.press("!")
	r.receive("!")
}

func TestSearch(t *testing.T) {
	r := startWithHistory(t)
	r.press("\x1c/line 5\r")
	r.see("line 59")
	r.press("nnNy")
	r.clipboard("line 58")

	r.press("\x1c/that/wraps")
	r.until("a match across rows, marked", func() bool {
		return r.screen.Cell(25, 3).Style.Attr == term.Reverse && r.screen.Cell(4, 4).Style.Attr == term.Reverse && r.screen.Cell(5, 4).Style.Attr == 0
	})
	r.press("X")
	r.see("not found")
	r.press("\x7f\rVjy")
	r.clipboard("see this long 世界 /path/that/Wraps/over the edge")
}

func TestAResizeKeepsThePlaceInTheHistory(t *testing.T) {
	const resize = "\x1d"
	for name, c := range map[string]struct{ keys, copied string }{
		"a match above wrapped text": {"/line 17\r" + resize, "line 17"},
		"a match below wrapped text": {"/line 37\r" + resize, "line 37"},
		"the start of a search":      {"/line 37\r/" + resize + "line\r", "line 36"},
	} {
		t.Run(name, func(t *testing.T) {
			r := startWithHistory(t)
			r.press("\x1c" + c.keys + "y")
			r.clipboard(c.copied)
		})
	}
}

func TestMouseSelects(t *testing.T) {
	r := startWithHistory(t)
	r.press("^<0;6;2M^<32;4;3M^<0;4;3m")
	r.clipboard("97\nline")
	r.print("^H^2J" + strings.Repeat(" ", 20) + "(/a/path/that/wraps) end")
	r.see("end")
	const click = "^<0;2;2M^<0;2;2m"
	r.press(click + click)
	r.clipboard("/a/path/that/wraps")
}
