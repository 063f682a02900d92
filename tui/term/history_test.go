package term

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

func TestHistory(t *testing.T) {
	equal(t, "a region at the top", show(6, 4, grid+"^1;2r^2H\n\n").History(), "abcdef\nghijkl")
	equal(t, "a region lower down", show(6, 4, grid+"^2;3r^3H\n\n").History(), "")
	equal(t, "the alternate screen", show(6, 4, "^?1049h"+grid+"\n\n^?1049l").History(), "")
	equal(t, "cleared", show(6, 4, grid+"\n\n^3J").History(), "")
}

func TestHistoryShrinksWithItsLines(t *testing.T) {
	term := New(200, 2)
	term.send(strings.Repeat(strings.Repeat("x", 200)+"\r\n", HistoryLines+2))
	term.send(strings.Repeat("x\r\n", HistoryLines+2))
	if term.history.bytes > 32*HistoryLines {
		t.Errorf("lines of one letter take %d bytes", term.history.bytes)
	}
}

func TestHistoryIsBoundedAndCompact(t *testing.T) {
	term := New(200, 2)
	for i := range HistoryLines + 501 {
		term.send(fmt.Sprintf("^32m%06d^m %s\r\n", i, strings.Repeat("x", 70)))
	}
	oldest, top := term.Span()
	equal(t, "span", [2]int{oldest, top}, [2]int{500, HistoryLines + 500})
	cells, _ := term.Line(oldest)
	equal(t, "the oldest line", cells[3], Cell{Text: "5", Width: 1, Style: Style{Fg: colorBasic | 2}})
	if term.history.bytes > 2<<20 {
		t.Errorf("the history takes %d bytes", term.history.bytes)
	}

	link := "\x1b]8;;" + strings.Repeat("u", 4000) + "\ax\x1b]8;;\ay"
	for range 200 {
		term.send(strings.Repeat(link, 100))
	}
	if term.history.bytes > maxHistoryBytes+1<<20 {
		t.Errorf("with long links, the history takes %d bytes", term.history.bytes)
	}
}

func TestReflow(t *testing.T) {
	for _, c := range []struct {
		name, out  string
		cols, rows int
		want       string
	}{
		{"wider", "abcdefgh\r\nij", 10, 4, "abcdefgh|ij|| @2,1"},
		{"narrower", "abcdef\r\nij", 4, 4, "abcd|ef|ij| @2,2"},
		{"the cursor stays on its character", "abcdefgh^1;6H", 4, 4, "abcd|efgh|| @1,1"},
		{"a wide character moves whole", "abcde世", 8, 4, "abcde世||| @7,0"},
		{"shorter", grid, 6, 2, "mnopqr|stuvwx @5,1"},
		{"shorter with room below", "ab", 6, 2, "ab| @2,0"},
		{"taller takes history back", grid + "\r\nyz", 6, 5, "abcdef|ghijkl|mnopqr|stuvwx|yz @2,4"},
		{"a cleared screen stays clear", grid + "\r\nyz^H^2J$", 8, 5, "$|||| @1,0"},
		{"the alternate screen is cropped", "^?1049h" + grid, 3, 2, "abc|ghi @2,1"},
	} {
		term := show(6, 4, c.out)
		term.Resize(c.cols, c.rows)
		equal(t, c.name, term.picture(), c.want)
	}
	term := show(6, 4, "abcdefgh^?1049h")
	term.Resize(10, 4)
	term.send("^?1049l!")
	equal(t, "behind the alternate screen", term.picture(), "abcdefgh!||| @9,0")
}

func TestPlacesFollowTheirTextThroughResizes(t *testing.T) {
	for seed := range uint64(200) {
		random := rand.New(rand.NewPCG(seed, 0))
		terminal := New(20, 5)
		for range 30 {
			_, _ = terminal.Write([]byte(strings.Repeat("世a", random.IntN(15)) + "\r\n"))
		}
		_, _ = terminal.Write([]byte(strings.Repeat("b", random.IntN(19))))
		_, top := terminal.Span()
		at := Place{top + terminal.Cursor().Y, terminal.Cursor().X}
		_, _ = terminal.Write([]byte("@" + strings.Repeat("c\r\n", random.IntN(20))))
		for range 5 {
			terminal.Resize(2+random.IntN(40), 1+random.IntN(10), &at)
			if cells, _ := terminal.Line(at.Line); at.X >= len(cells) || cells[at.X].Text != "@" {
				t.Fatalf("seed %d: the mark is not at %v", seed, at)
			}
		}
	}
}

// Resizing at any point in a stream of text must leave what a terminal that never changed size has.
func TestResizingLosesNothing(t *testing.T) {
	word := rapid.SampledFrom([]string{"a", "bcd", " ", "世界", "e\u0301", "🇩🇪", "\r\n", "^31m", "^m", "0123456789"})
	rapid.Check(t, func(rt *rapid.T) {
		resized, steady := New(9, 4), New(9, 4)
		for range rapid.IntRange(1, 8).Draw(rt, "steps") {
			text := strings.Join(rapid.SliceOfN(word, 0, 20).Draw(rt, "text"), "")
			resized.send(text)
			steady.send(text)
			resized.Resize(rapid.IntRange(2, 20).Draw(rt, "cols"), rapid.IntRange(1, 8).Draw(rt, "rows"))
		}
		resized.Resize(9, 4)
		if got, want := resized.Transcript(), steady.Transcript(); got != want {
			rt.Fatalf("got %q, want %q", got, want)
		}
	})
}

func TestNarrowingAFullHistoryLosesNothing(t *testing.T) {
	term := show(40, 2, strings.Repeat(strings.Repeat("x", 39)+"\r\n", HistoryLines))
	before := term.History()
	term.Resize(10, 2)
	term.Resize(40, 2)
	equal(t, "the history is as it was", term.History() == before, true)
}
