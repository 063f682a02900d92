package term

import (
	"encoding/base64"
	"slices"
	"strings"
	"testing"
)

var testOuter = Outer{Foreground: RGB(1, 2, 3), Background: RGB(0xff, 0xfe, 0xfd), Palette: [16]Color{1: RGB(0xcc, 0, 0)}, CellWidth: 8, CellHeight: 16}

var queryCases = map[string]string{
	"^c":                        "^?62;6;22;28c",
	"^>c":                       "^>1;10;0c",
	"^>q":                       "\x1bP>|belay\x1b\\",
	"^5n":                       "^0n",
	"^3;4H^6n":                  "^3;4R",
	"^2;5r^?6h^2;2H^6n":         "^2;2R",
	"^?u^>5u^?u^=2;2u^?u^<u^?u": "^?0u^?5u^?7u^?0u",
	"^>1u^?1049h^?u^?1049l^?u":  "^?0u^?1u",
	"^>4;2m^?4m^>4m^?4m":        "^>4;2m^>4;0m",
	"^?2026$p^?2004h^?2004$p":   "^?2026;2$y^?2004;1$y",
	"^?2027$p^?1016$p^4$p":      "^?2027;3$y^?1016;0$y^4;2$y",
	"^?7s^?7l^?7r^?7$p":         "^?7;1$y",
	"\x1b]10;?\a":               "\x1b]10;rgb:0101/0202/0303\a",
	"\x1b]11;?\x1b\\":           "\x1b]11;rgb:ffff/fefe/fdfd\x1b\\",
	"\x1b]4;1;?;2;?;196;?\a":    "\x1b]4;1;rgb:cccc/0000/0000\a\x1b]4;196;rgb:ffff/0000/0000\a",
	"\x1b]12;?\a":               "",
	"^?996n":                    "^?997;2n",
	"^14t^16t^18t":              "^4;96;80t^6;16;8t^8;6;10t",
	"^1;4:3m\x1bP$qm\x1b\\":     "\x1bP1$r0;1;4:3m\x1b\\",
	"\x1bP+q436f\x1b\\":         "\x1bP1+r436F=323536\x1b\\",
	"\x1b]7501;?\a":             "\x1b]7501;?\a",
	// None of these may give the program's own text, or the clipboard, back as input.
	"\x1b]2;rm x\a^21t^20t": "",
	"\x1bP$qrm x\x1b\\":     "\x1bP0$r\x1b\\",
	"\x1bP+qrm x\x1b\\":     "\x1bP0+r\x1b\\",
	"\x1b]52;c;?\a":         "",
}

func TestQueries(t *testing.T) {
	for query, want := range queryCases {
		term := New(10, 6)
		term.SetOuter(testOuter)
		term.send(query)
		equal(t, query, string(term.Replies()), strings.ReplaceAll(want, "^", "\x1b["))
	}
}

func TestRepliesWaitForTheOuterTerminalInOrder(t *testing.T) {
	term := New(10, 6)
	term.AwaitOuter()
	term.send("^5n\x1b]10;?\a^6n^3;3H")
	equal(t, "before", string(term.Replies()), "\x1b[0n")
	term.SetOuter(testOuter)
	equal(t, "after", string(term.Replies()), "\x1b]10;rgb:0101/0202/0303\a\x1b[1;1R")
}

func TestUnreadRepliesAreBounded(t *testing.T) {
	if n := len(show(10, 6, strings.Repeat("^c", 100000)).Replies()); n > maxReplies+100 {
		t.Errorf("%d bytes of replies", n)
	}
}

func TestEvents(t *testing.T) {
	big := strings.Repeat("x", 1<<20)
	for name, c := range map[string]struct {
		out  string
		want []Event
	}{
		"bells":          {"\a\a\a", []Event{Bell{}}},
		"OSC 9":          {"\x1b]9;done\u009b\u202e\a", []Event{Notification{Body: "done"}}},
		"OSC 777":        {"\x1b]777;notify;T;a;b\a", []Event{Notification{"T", "a;b"}}},
		"OSC 99":         {"\x1b]99;i=1:d=0;T\a\x1b]99;i=1:p=body:e=1;G1ti\a", []Event{Notification{"T", "[b"}}},
		"progress":       {"\x1b]9;4;1;50\a", nil},
		"clipboard":      {"\x1b]52;c;aGk=\a", []Event{Clipboard{"hi"}}},
		"clipboard read": {"\x1b]52;c;?\a", nil},
		"a megabyte":     {"\x1b]52;c;" + base64.StdEncoding.EncodeToString([]byte(big)) + "\a", []Event{Clipboard{big}}},
		"too much":       {"\x1b]52;c;" + base64.StdEncoding.EncodeToString([]byte(big+big)) + "\a", nil},
	} {
		if got := show(10, 2, c.out).Events(); !slices.Equal(got, c.want) {
			t.Errorf("%s: got %.80q", name, got)
		}
	}
}

func TestTitleStatusAndProgress(t *testing.T) {
	term := show(10, 2, "\x1b]0;✳ Claude Code\a^22t\x1b]2;vim\a\x1b]7501;state=blocked:app=codex\a\x1b]7501;state=done:id=a\a\x1b]9;4;1;500\a")
	equal(t, "title", term.Title(), "vim")
	equal(t, "status", term.Status(), Status{"blocked", "codex"})
	equal(t, "progress", term.Progress(), Progress{1, 100})
	term.send("^23t")
	equal(t, "popped title", term.Title(), "✳ Claude Code")
}
