package term

import (
	"fmt"
	"strings"
	"testing"
)

// show returns a terminal that has been sent out. "^" stands for CSI.
func show(cols, rows int, out string) *Terminal {
	t := New(cols, rows)
	t.send(out)
	return t
}

func (t *Terminal) send(out string) { _, _ = t.Write([]byte(strings.ReplaceAll(out, "^", "\x1b["))) }

// picture is the screen's rows joined by "|", then the cursor.
func (t *Terminal) picture() string {
	return fmt.Sprintf("%s @%d,%d", strings.ReplaceAll(t.Text(), "\n", "|"), t.Cursor().X, t.Cursor().Y)
}

func equal[T comparable](t *testing.T, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("%s:\n got %#v\nwant %#v", what, got, want)
	}
}

const grid = "abcdef\r\nghijkl\r\nmnopqr\r\nstuvwx"

var screenCases = []struct{ name, out, want string }{
	{"wrap is deferred", "abcdef", "abcdef||| @5,0"},
	{"wrap", "abcdefg", "abcdef|g|| @1,1"},
	{"no wrap", "^?7labcdefgh", "abcdeh||| @5,0"},
	{"backspace from the deferred wrap", "abcdef\bX", "abcdXf||| @5,0"},
	{"erase keeps a full row's last character", "abcdef^Kg", "abcdef|g|| @1,1"},
	{"reverse wrap", "^?45habcdefg\b\bX", "abcdeX|g|| @5,0"},
	{"scroll", grid + "\r\nyz", "ghijkl|mnopqr|stuvwx|yz @2,3"},
	{"region", grid + "^2;3r^3H\nX", "abcdef|mnopqr|X|stuvwx @1,2"},
	{"region taller than the screen", grid + "^2;99r^4H\nX", "abcdef|mnopqr|stuvwx|X @1,3"},
	{"reverse index", grid + "^2;3r^2H\x1bMX", "abcdef|X|ghijkl|stuvwx @1,1"},
	{"line feed below the region", grid + "^1;2r^4H\nX", "abcdef|ghijkl|mnopqr|Xtuvwx @1,3"},
	{"origin", "^2;3r^?6hA^9;9HB", "|A|     B| @5,2"},
	{"side margins scroll", grid + "^?69h^2;4s^S", "ahijef|gnopkl|mtuvqr|s   wx @0,0"},
	{"side margins scroll down", grid + "^?69h^2;4s^2T", "a   ef|g   kl|mbcdqr|shijwx @0,0"},
	{"side margins wrap", "^?69h^2;4s^1;2H12345", " 123| 45|| @3,1"},
	{"side margins delete", grid + "^?69h^2;4s^1;2H^P", "acd ef|ghijkl|mnopqr|stuvwx @1,0"},
	{"insert and delete cells", "abcdef^2G^2@\r\nabcdef^2G^2P", "a  bcd|adef|| @1,1"},
	{"insert lines", grid + "^2;3H^2L", "abcdef|||ghijkl @0,1"},
	{"delete lines", grid + "^2;3H^2M", "abcdef|stuvwx|| @0,1"},
	{"insert mode", "abc\r^4hXY", "XYabc||| @2,0"},
	{"columns", grid + "^1;2H^'}^1;5H^'~", "a bce|g hik|m noq|s tuw @4,0"},
	{"scroll left", grid + "^2 @", "cdef|ijkl|opqr|uvwx @5,3"},
	{"back index", "abc\r\x1b6", " abc||| @0,0"},
	{"erase below", grid + "^2;3H^J", "abcdef|gh|| @2,1"},
	{"erase above", grid + "^2;3H^1J", "|   jkl|mnopqr|stuvwx @2,1"},
	{"erase cells", "abcdef^2G^2X", "a  def||| @1,0"},
	{"selective erase", "a^1\"qb^m^0\"qc^?2K", " b||| @3,0"},
	{"rectangles", grid + "^1;1;2;2;1;3;5$v^42;1;1;1;3$x^2;2;3;3$z", "***def|g  jkl|m  pab|stuvgh @5,3"},
	{"tabs", "^3g^3G\x1bH^5G\x1bH\r\tA\tB^2ZC", "  C B||| @3,0"},
	{"repeat", "a^3b", "aaaa||| @4,0"},
	{"saved cursor", "^2;2H\x1b(0\x1b7\x1b(B^Hq\x1b8q", "q| ─|| @2,1"},
	{"shifts", "\x1b)0\x1b*0l\x0eq\x0fk\x1bNxx", "l─k│x||| @5,0"},
	{"alternate screen", "main^?1049h^Halt", "alt||| @3,0"},
	{"back from the alternate screen", "main^?1049h^Halt^?1049l!", "main!||| @5,0"},
	{"alignment", "\x1b#8", "EEEEEE|EEEEEE|EEEEEE|EEEEEE @0,0"},
	{"reset", grid + "^2;3r^?7l\x1bcabcdefg", "abcdef|g|| @1,1"},
	{"newline mode", "^20ha\nb", "a|b|| @1,1"},
	{"wide wraps whole", "abcde世", "abcde|世|| @2,1"},
	{"half of a wide is overwritten", "世界^2GX", " X界||| @2,0"},
	{"half of a wide is pushed out", "abcd世\r^@", " abcd||| @0,0"},
	{"combining", "e\u0301x", "e\u0301x||| @2,0"},
	{"combining in the last column", "abcdee\u0301", "abcdee\u0301||| @5,0"},
	{"family", "👨\u200d👩\u200d👧x", "👨\u200d👩\u200d👧x||| @3,0"},
	{"flags pair up", "🇩🇪🇫🇷x", "🇩🇪🇫🇷x||| @5,0"},
	{"a selector widens", "❤\ufe0fx", "❤\ufe0fx||| @3,0"},
	{"a selector widens past the edge", "abcde❤\ufe0f", "abcde|❤\ufe0f|| @2,1"},
	{"direction overrides are dropped", "a\u202eb\u2066c\u009bd", "abcd||| @4,0"},
	{"bad UTF-8", "a\xe2\x9cb\xffc", "a��b�c||| @5,0"},
	{"a title with 0x9c in it", "\x1b]0;✳ Claude Code\aok", "ok||| @2,0"},
	{"strings are swallowed", "\x1b_Gabc\x1b\\\x1bPq#0\x1b\\ok", "ok||| @2,0"},
	{"cancel", "^3\x18ok", "ok||| @2,0"},
	{"a control inside a sequence", "abc^\r2CX", "abX||| @3,0"},
	{"huge numbers", "^99999999999999999999;99999999999HX", "|||     X @5,3"},
}

func TestScreen(t *testing.T) {
	for _, c := range screenCases {
		equal(t, c.name, show(6, 4, c.out).picture(), c.want)
	}
}

func TestStyles(t *testing.T) {
	for sgr, want := range map[string]Style{
		"1;3;31;102":             {Fg: colorBasic | 1, Bg: colorBasic | 10, Attr: Bold | Italic},
		"38;5;200;48;2;1;2;3;9":  {Fg: colorIndexed | 200, Bg: RGB(1, 2, 3), Attr: Strike},
		"38:2::1:2:3;48:2:4:5:6": {Fg: RGB(1, 2, 3), Bg: RGB(4, 5, 6)},
		"4:3;58:5:9":             {UnderlineColor: colorIndexed | 9, Attr: CurlyUnderline},
		"4;3":                    {Attr: Underline | Italic},
		"4:5;21":                 {Attr: DoubleUnderline},
		"4;4:0":                  {},
		"1;2;7;22":               {Attr: Reverse},
		"1;;3":                   {Attr: Italic},
		"38;5":                   {},
		"38;2;256;0;0;1":         {Attr: Bold},
	} {
		term := show(4, 1, "^"+sgr+"mx")
		equal(t, sgr, term.Cell(0, 0).Style, want)
		equal(t, sgr+" rendered", show(4, 1, term.Render(0, RenderOptions{})).Cell(0, 0).Style, want)
	}
	equal(t, "erasing keeps the background alone", show(4, 1, "^1;31;44m^K").Cell(2, 0).Style, Style{Bg: colorBasic | 4})
}

func TestLinks(t *testing.T) {
	term := show(8, 1, "\x1b]8;id=1;https://example.com/é;x\x1b\\a^mb\x1b]8;;\ac")
	equal(t, "link", term.Cell(1, 0).Link, "https://example.com/%C3%A9;x")
	equal(t, "after it", term.Cell(2, 0).Link, "")
	term.send("\n")
	equal(t, "from the history", term.Render(0, RenderOptions{}), "\x1b]8;id=1;https://example.com/%C3%A9;x\x1b\\ab\x1b]8;;\x1b\\c     ")
}

func TestLinksAndClustersAreForgotten(t *testing.T) {
	term := show(8, 2, "\x1b]8;;first\ae\u0301\n")
	for i := range 20000 {
		term.send(fmt.Sprintf("\r\x1b]8;;%0200d\ax", i))
	}
	if term.texts.size > 2*textSlack {
		t.Errorf("the text table holds %d bytes", term.texts.size)
	}
	equal(t, "the first cell", term.Cell(0, 0), Cell{Text: "e\u0301", Width: 1, Link: "first"})
}

func TestSynchronizedUpdate(t *testing.T) {
	term := show(6, 2, "one^?2026h^2J^Htw^6n")
	equal(t, "during", term.picture(), "one| @3,0")
	equal(t, "a query inside", string(term.Replies()), "\x1b[1;3R")
	term.send("o!^?2026l^?2026h^2J\n\n\n")
	equal(t, "the next has begun", term.picture(), "two!| @4,0")
	term.EndUpdate()
	equal(t, "abandoned", term.picture(), "| @4,1")
}

func TestRedefinedColoursStayInside(t *testing.T) {
	term := show(2, 1, "\x1b]4;1;#102030\a\x1b]11;rgb:ff/00/00\a^31mx")
	equal(t, "redefined", term.Render(0, RenderOptions{}), "\x1b[0;38;2;16;32;48;48;2;255;0;0mx\x1b[0;48;2;255;0;0m \x1b[0m")
	term.send("\x1b]104\a\x1b]111\a")
	equal(t, "reset", term.Render(0, RenderOptions{}), "\x1b[0;31mx\x1b[0m ")
}

func TestTranscript(t *testing.T) {
	equal(t, "transcript", show(4, 3, "^1mab^mcdef\r\n\r\ng\r\n").Transcript(), "\x1b[0;1mab\x1b[0mcdef\n\ng\n")
	equal(t, "of nothing", New(4, 3).Transcript(), "")
}
