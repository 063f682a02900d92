package theme

import (
	"regexp"
	"strings"
	"testing"

	"charm.land/lipgloss/v2"
	"github.com/charmbracelet/colorprofile"
	"github.com/charmbracelet/x/ansi"
	"pgregory.net/rapid"
)

func TestTextTakesExactlyItsRoom(t *testing.T) {
	th := New(true, colorprofile.TrueColor)
	text := rapid.StringOfN(rapid.RuneFrom([]rune("ab /漢é")), 0, 40, -1)
	rapid.Check(t, func(t *rapid.T) {
		a, b := th.Bad.Render(text.Draw(t, "a")), text.Draw(t, "b")
		width, height := rapid.IntRange(0, 50).Draw(t, "width"), rapid.IntRange(0, 5).Draw(t, "height")
		box := th.Box(a, b, []string{a, b}, width, height, false)
		if len(box) != height {
			t.Fatalf("the box has %d rows", len(box))
		}
		for _, line := range append(box, Fit(a, width), Spread(a, b, width), Fill(th.Selected, Fit(a, width))) {
			if got := ansi.StringWidth(line); got != width {
				t.Fatalf("%q is %d wide", line, got)
			}
		}
		if line := Tail(a, width); ansi.StringWidth(line) > width {
			t.Fatalf("%q is too wide", line)
		}
	})
}

func TestStylesKeepToTheProfile(t *testing.T) {
	for profile, forbidden := range map[colorprofile.Profile]string{
		colorprofile.ASCII:   `[\[;](3|4|9|10)\d`,
		colorprofile.ANSI:    `[\[;][34]8;`,
		colorprofile.ANSI256: `[\[;][34]8;2;`,
	} {
		th := New(false, profile)
		var all strings.Builder
		for _, style := range []lipgloss.Style{
			th.Muted, th.Accent, th.Good, th.Warn, th.Bad, th.Border, th.Selected, th.Bar, th.WarnBadge,
			th.AddedLine, th.RemovedWord, th.Text.Foreground(th.Color(lipgloss.Color("#123456"))),
		} {
			all.WriteString(style.Render("x"))
		}
		if found := regexp.MustCompile(forbidden).FindString(all.String()); found != "" {
			t.Errorf("%v: %q holds %q", profile, all.String(), found)
		}
	}
}
