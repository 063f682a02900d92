package browser

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"unicode"

	tea "charm.land/bubbletea/v2"
	"github.com/charmbracelet/colorprofile"
	"github.com/charmbracelet/x/ansi"

	"belay/checkpoint"
	"belay/checkpoint/textdiff"
	"belay/tui/keys"
	"belay/tui/theme"
)

func threeSteps(t *testing.T) *rig {
	r := newRig(t, "a", "a0\n", "src/b", "b0\n", "src/c", "c0\n", ".git/description", "d0\n")
	r.step("first", "a", "a1\n")
	r.step("second", "src/b", "b1\n", "src/c", gone, "src/b.o", "object\n", ".git/description", "d1\n")
	r.step("third", "new", "n\n")
	return r.open()
}

func TestEachScopeRollsBackWhatItSays(t *testing.T) {
	after := []string{"a", "a1\n", "src/b", "b1\n", "src/c", gone, "src/b.o", "object\n", "new", "n\n"}
	for _, c := range []struct {
		keys, question string
		changed        []string
	}{
		{"A", "everything since the run began", []string{"a", "a0\n", "src/b", "b0\n", "src/c", "c0\n", "src/b.o", gone, "new", gone}},
		{"j R", "step 3 and all after it", []string{"src/b", "b0\n", "src/c", "c0\n", "src/b.o", gone, "new", gone}},
		{"j r", "step 3 alone", []string{"src/b", "b0\n", "src/c", "c0\n", "src/b.o", gone}},
		{"j enter g j j r", "step 3 did to src/c", []string{"src/c", "c0\n"}},
		{"j enter g r", "step 3 did to src?", []string{"src/b", "b0\n", "src/c", "c0\n"}},
		{"j enter G k r", "step 3 did to 1 file", []string{"src/b.o", gone}},
		{"j s / n e w enter r", "1 matching file back to mark 4", []string{"new", gone}},
		{"G enter g j r", "src/b back to mark 1", []string{"src/b", "b0\n"}},
	} {
		t.Run(c.keys, func(t *testing.T) {
			r := threeSteps(t)
			r.press(c.keys).shows("Preview", c.question).holds(after...)
			want := slices.Clone(after)
			for i := 0; i < len(c.changed); i += 2 {
				want[slices.Index(want, c.changed[i])+1] = c.changed[i+1]
			}
			r.press("y").shows("Rolled back").holds(want...)
			r.press("u").shows("Undo rollback 5?").press("y").holds(after...)
		})
	}
}

func TestEscBacksOutOneLevelAtATime(t *testing.T) {
	r := threeSteps(t)
	r.press("/ s r c enter enter enter r ?").shows("Checkpoint browser")
	r.press("esc").shows("Preview").press("esc").lacks("Preview").shows("hunk 1 of 1")
	r.press("esc").lacks("hunk 1 of 1").press("esc").lacks("third").press("esc").shows("third")
	if r.closed || !r.press("esc").closed {
		t.Error("want only the last Esc to close it")
	}
	r.holds("src/b", "b1\n")
}

func TestOneHunk(t *testing.T) {
	middle := strings.Repeat("same\n", 10)
	r := newRig(t, "f", "top\n"+middle+"end\n")
	r.step("edit", "f", "TOP\n"+middle+"END\n")
	r.open().press("enter enter n").shows("hunk 2 of 2").press("r").shows("one hunk of f").lacks("TOP")
	r.press("y").holds("f", "TOP\n"+middle+"end\n")
}

func TestConflictsMustBeChosen(t *testing.T) {
	r := threeSteps(t)
	r.write("a", "my a\n")
	r.write("src/b", "my b\n")
	r.press("A").shows("2 conflicts to settle", "− my a", "+ a0")
	r.press("y").shows("Choose first").holds("new", "n\n")
	r.press("m").shows("keep mine", "1 conflict to settle", "− my b")
	r.press("t y").shows("Files of step 5").holds("a", "my a\n", "src/b", "b0\n", "new", gone)
	r.press("u y").holds("src/b", "my b\n")
}

func TestAnOutdatedPreviewIsShownAgain(t *testing.T) {
	r := threeSteps(t).press("A")
	r.write("a", "saved meanwhile\n")
	r.press("y y").shows("changed since the preview", "1 conflict").holds("a", "saved meanwhile\n", "new", "n\n")
}

func TestGitAndIgnoredFilesAreFoldedButThere(t *testing.T) {
	r := threeSteps(t).press("j").shows("▸ ignored by git", "▸ git's own files", "+ b1").lacks("b.o", "description")
	r.press("enter G").shows(".git/description", "+ d1").press("enter").shows("▾ .git/")
}

func TestSearchAndHistory(t *testing.T) {
	r := newRig(t, "log", "0\n", "catalog", "0\n")
	r.step("first", "log", "1\n", "other", "x\n")
	r.step("second", "catalog", "1\n")
	r.step("third", "log", "2\n")
	r.step("fourth", "other", "y\n")
	r.open().press("/ L O G enter").shows("first", "second", "third").lacks("fourth")
	r.press("enter H").shows("History of log", "first", "third", "+ 2").lacks("second")
	r.press("j").shows("+ 1").lacks("other")
	r.press("/ z").shows("No step has changed").press("enter r").shows("no step to roll back")
}

func TestOpensOnAFile(t *testing.T) {
	r := newRig(t, "a", "0\n")
	r.step("first", "a", "1\n", "z.o", "object\n")
	r.step("second", "a", "2\n")
	r.Model = New(r.store, *r.th, Options{Mark: r.recorder.First(), Path: "z.o"})
	r.open().shows("1 to now", "+ object").press("g").shows("− 0", "+ 2")
}

func TestSummariesAndLimits(t *testing.T) {
	r := newRig(t)
	var many []string
	for i := range maxFiles + 5 {
		many = append(many, fmt.Sprint("f", i), "x\n")
	}
	r.step("many", many...)
	r.step("odd", "binary", "\x00\x01", "huge", strings.Repeat("line\n", 4<<20), "minified", strings.Repeat("x", maxLineBytes+7))
	r.open().shows("binary file, 2 B", "large file, 20.0 MiB").press("n G").shows("7 more bytes")
	r.press("esc j n G").shows("5 more files")
}

func TestACrowdedFolderStartsFolded(t *testing.T) {
	r := newRig(t, "big/old", "")
	files := []string{"last", "x\n"}
	for i := range crowded + 1 {
		files = append(files, fmt.Sprintf("big/f%03d", i), "")
	}
	r.step("many", files...)
	r.open().shows("▸ big/", "+ last").press("enter g enter").shows("▾ big/", "+ f000").press("space").lacks("+ f000")
}

func TestPin(t *testing.T) {
	r := threeSteps(t).press("p").shows("⚑")
	if mark, err := r.store.Mark(4); err != nil || !mark.Pinned {
		t.Errorf("mark 4: %+v, %v", mark, err)
	}
	r.press("p").lacks("⚑")
}

func TestNewsFromTheAgentHoldsNoKeyUp(t *testing.T) {
	r := threeSteps(t).press("s")
	r.timeline.version++
	r.send(keyNamed("v"))
	if len(r.pending) == 0 {
		t.Fatal("nothing is being read again")
	}
	if r.send(keyNamed("enter")); r.browsing.focus != onFiles {
		t.Error("the key waits for a read that only brings news")
	}
}

func TestWordMarksAndPairs(t *testing.T) {
	before, after := []byte("keep\ncall(a, old name)\nunrelated\n"), []byte("keep\n// new\ncall(a, fresh word)\n")
	file := checkpoint.State{Mode: 0o100644}
	lines, budget := hunkLines(textdiff.Hunks(before, after)[0], newSource("f", before, file), newSource("f", after, file)), maxPairs
	markWords(lines, &budget)
	var got []string
	for _, both := range sideBySide(lines) {
		text := ""
		for _, l := range both {
			for i := 0; l != nil && i < len(l.text); i++ {
				if l.tones[i]&marked != 0 {
					text += strings.ToUpper(strings.ReplaceAll(l.text[i:i+1], " ", "_"))
				} else {
					text += l.text[i : i+1]
				}
			}
			text += "|"
		}
		got = append(got, text)
	}
	if want := []string{"keep|keep|", "|// new|", "call(a, OLD_NAME)|call(a, FRESH_WORD)|", "unrelated||"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestNoKeyMeansTwoThings(t *testing.T) {
	meaning := map[string]keys.Action{}
	for _, k := range slices.Concat(keys.List.Keys, browsingKeys.Keys, previewKeys.Keys) {
		for _, name := range k.Names {
			if other, taken := meaning[name]; taken && other != k.Action {
				t.Errorf("%s is bound twice", name)
			}
			meaning[name] = k.Action
		}
	}
}

// Whatever is pressed, at whatever size and in whatever order the reads end, the
// view fills its room exactly and none of the agent's text reaches the terminal as a control.
func TestRandomUse(t *testing.T) {
	const evil = "\x1b]0;x\x07\x1b[31m\u202e\xff\r\t漢e\u0301"
	r := newRig(t, "a.go", "var a = 1\n"+strings.Repeat("\n", 50)+"var b\n", evil+"/x", "0\n")
	r.step(evil+"\n"+strings.Repeat("long ", 90), "a.go", "var a = 2 // "+strings.Repeat(evil, 9)+strings.Repeat("\n", 50), evil+"/x", gone)
	r.step("second", evil+"/\n"+evil, evil, "b.o", "\x00")
	r.open()
	r.write("a.go", evil)
	names := strings.Fields("j j k g G pgdown enter enter esc esc esc tab space n N r R A u s v / H p ? y m t")
	random := rand.New(rand.NewPCG(3, 4))
	for range 1500 {
		at := tea.Mouse{X: random.IntN(130), Y: random.IntN(30), Button: tea.MouseLeft}
		switch n := random.IntN(20); {
		case n < 12 && len(r.pending) > 0:
			r.finish(random.IntN(len(r.pending)))
		case n == 16:
			r.SetSize(1+random.IntN(180), 1+random.IntN(32))
			r.SetTheme(theme.New(true, []colorprofile.Profile{colorprofile.ASCII, colorprofile.ANSI, colorprofile.TrueColor}[random.IntN(3)]))
		case n == 17:
			r.send(tea.MouseClickMsg(at))
		case n == 18:
			r.send(tea.PasteMsg{Content: evil})
		default:
			r.send(keyNamed(names[random.IntN(len(names))]))
		}
		r.fillsItsRoom()
	}
	if r.settle(); r.loading() || len(r.typed) > 0 {
		t.Error("it is stuck")
	}
}

func (r *rig) fillsItsRoom() {
	view := r.View()
	lines := strings.Split(ansi.Strip(view), "\n")
	if len(lines) != r.height || strings.Contains(view, "\x1b]") || strings.Contains(view, "\x1b[31m\u202e") {
		r.t.Fatalf("in %d rows: %q", r.height, view)
	}
	for _, line := range lines {
		if ansi.StringWidth(line) != r.width || strings.ContainsFunc(line, func(c rune) bool { return !unicode.IsGraphic(c) || c == unicode.ReplacementChar }) {
			r.t.Fatalf("in %d columns: %q", r.width, line)
		}
	}
}
