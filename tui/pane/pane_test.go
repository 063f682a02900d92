package pane

import (
	"fmt"
	"io"
	"strings"
	"testing"

	tea "charm.land/bubbletea/v2"

	"belay/tui/term"
)

func TestOutputStaysInThePane(t *testing.T) {
	r := start(t)
	r.print("^?1049l^999;999H^2J^8;99;99t\x1bc^1;4:3;38;2;1;2;3m\x1b]8;;https://example.com\aA\x1b]8;;\a^m" +
		"世👨\u200d👩\u200d👧❤\ufe0f🇩^1m🇪\u0600\r\n" + strings.Repeat("x", cols+1) + "^999;1Hend")
	r.see("end")
	r.locked(func() {
		for y := range rows {
			if got := r.screen.Cell(cols, y); got != (term.Cell{Text: "|", Width: 1}) {
				t.Errorf("the border of row %d is %+v:\n%s", y, got, r.screen.Text())
			}
		}
		want := term.Cell{Text: "A", Width: 1, Link: "https://example.com", Style: term.Style{Fg: term.RGB(1, 2, 3), Attr: term.Bold | term.CurlyUnderline}}
		if got := r.screen.Cell(0, 0); got != want {
			t.Errorf("the first cell is %+v", got)
		}
	})
}

func TestCursorTitleAndModesReachTheOuterTerminal(t *testing.T) {
	r := start(t)
	r.print("ab")
	r.until("the user's own cursor", func() bool { return r.screen.Cursor() == term.Cursor{X: 2, Visible: true} })
	r.print("^3;5H^6 q\x1b]2;✳ work\a^>3u^?1003h\x1b]7501;state=working\a\x1b]9;4;1;40\a")
	r.until("a bar, a title and modes", func() bool {
		modes := r.screen.Modes()
		return r.screen.Cursor() == term.Cursor{X: 4, Y: 2, Visible: true, Shape: term.SteadyBar} && r.screen.Title() == "✳ work" &&
			modes.Kitty == 7 && modes.Mouse == term.MouseMotion && r.screen.Status().State == "working" && r.screen.Progress().Percent == 40
	})
	r.print("^?25l")
	r.until("no cursor", func() bool { return !r.screen.Cursor().Visible })
}

func TestQueriesGetTheOuterTerminalsAnswers(t *testing.T) {
	r := start(t)
	r.print("\x1b]11;?\a\x1b]10;?\a\x1b]4;2;?\a^14t\x1b]52;c;?\a^5n")
	r.receive("\x1b]11;rgb:0101/0202/0303\a\x1b]4;2;rgb:0404/0505/0606\a^4;96;240t^0n")
}

func TestEventsReachTheAppAlone(t *testing.T) {
	r := start(t)
	r.print("\a\x1b]777;notify;T;B\a\x1b]52;c;aGk=\a")
	if err := r.program.Close(); err != nil {
		t.Fatal(err)
	}
	r.until("all four", func() bool {
		return r.messages[BellMsg{}] && r.messages[NotifyMsg{"T", "B"}] && r.messages[ClipboardMsg{"hi"}] && r.messages[ClosedMsg{}]
	})
	r.locked(func() {
		if r.copied != "" {
			t.Errorf("the clipboard got %q", r.copied)
		}
	})
}

func TestInput(t *testing.T) {
	r := start(t)
	for _, key := range []string{"a", "\x03", "\x1a", "\x1b", "\x1bb", "\x1b\r", "\x1b\x1b", "^A", "世"} {
		r.press(key)
		r.receive(key)
	}
	r.print("^>1u^?1004h^?1002;1006hready")
	r.see("ready")
	for _, key := range []string{"^13;2u", "^99;5u", "^O", "^I", "^<0;3;2M", "^<32;4;2M", "^<0;4;2m", "^<64;1;1M"} {
		r.press(key)
		r.receive(key)
	}
}

func TestAMegabytePasteToAProgramThatIsNotReading(t *testing.T) {
	r := start(t)
	r.print("^?2004hready")
	r.see("ready")
	paste := "^200~" + strings.Repeat("line ^31m世界\t\ufffd\xff\x03\x1b\r", 1<<20/21) + "^201~"
	r.press(paste + "!")
	r.print(" and live")
	r.see("ready and live")
	r.receive(paste + "!")
}

func TestNoTornFrames(t *testing.T) {
	r := start(t)
	for i := range 10 {
		// Each write ends one update and begins the next, so the live screen is always half drawn.
		r.print(fmt.Sprintf("\r^Kwhole %d^?2026l^?2026h\r^Ktorn", i))
		r.see(fmt.Sprint("whole ", i))
	}
	r.print("\r^Kleft open")
	r.see("left open")
	r.locked(func() {
		if strings.Contains(r.seen.String(), "torn") {
			t.Errorf("the screen showed:\n%s", r.seen.String())
		}
	})
}

func TestAFloodOfUnreadQueriesBlocksNothing(t *testing.T) {
	r := start(t)
	r.print(strings.Repeat("^c", 200000) + "still here")
	r.see("still here")
}

type panicky struct{ io.Writer }

func (panicky) Read([]byte) (int, error) { panic("broken") }

func TestAPanicInThePumpReachesUpdate(t *testing.T) {
	p := New(panicky{io.Discard}, cols, rows)
	p.Init()
	defer p.Close()
	p.Drain(patience)
	defer func() {
		if r := fmt.Sprint(recover()); !strings.HasPrefix(r, "broken") {
			t.Errorf("recovered %q", r)
		}
	}()
	for range 2 {
		p.Update(p.pump.nextFrame())
	}
}

func TestFrameRateIsRaised(t *testing.T) {
	if !raiseFrameRate(tea.NewProgram(nil)) {
		t.Error("bubbletea's frame rate is no longer where raiseFrameRate sets it")
	}
}

func FuzzKeyboardCutAnywhere(f *testing.F) {
	f.Add(csi("a^200~x\x1b^Ay^201~\x1bb^1;5A^200~^201~z"))
	f.Fuzz(func(t *testing.T, in string) {
		if strings.Contains(in, "\x1b\x1b") {
			return // whether that is two keys depends on timing
		}
		var whole keyboard
		want := whole.rewrite([]byte(in), func() bool { return false })
		if len(want) > growth*len(in) {
			t.Fatalf("%q grew to %q", in, want)
		}
		for cut := range len(in) {
			var k keyboard
			got := k.rewrite([]byte(in[:cut]), func() bool { return true })
			got = append(got, k.rewrite(append(k.carry, in[cut:]...), func() bool { return false })...)
			if string(got) != string(want) || fmt.Sprint(k.pastes) != fmt.Sprint(whole.pastes) {
				t.Fatalf("%q cut at %d gives %q, not %q", in, cut, got, want)
			}
		}
	})
}
