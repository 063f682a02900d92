package widget

import (
	"strings"
	"testing"

	"github.com/charmbracelet/x/ansi"
	"pgregory.net/rapid"
)

func TestWrapDropsNothing(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		text := rapid.StringOfN(rapid.RuneFrom([]rune("ab  漢e\u0301")), 0, 200, -1).Draw(t, "text")
		width := rapid.IntRange(-9, 40).Draw(t, "width")
		lines := Wrap(text, width)
		if strings.Join(lines, "") != text {
			t.Fatalf("got %q", lines)
		}
		for _, line := range lines {
			if ansi.StringWidth(line) > max(width, 2) {
				t.Fatalf("%q is too wide", line)
			}
		}
	})
}
