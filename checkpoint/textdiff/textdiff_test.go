package textdiff

import (
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

func lines(words string) []byte { return []byte(strings.ReplaceAll(words, " ", "\n")) }

func TestHunksReadAsAPatch(t *testing.T) {
	var got string
	for _, h := range Hunks(lines("1 2 3 4 5 6 7 8 9 10 11 12"), lines("one 2 3 4 5 6 7 8 9 10 11 12 13 ")) {
		got += h.String()
	}
	const want = "@@ -1,4 +1,4 @@\n-1\n+one\n 2\n 3\n 4\n@@ -9,4 +9,5 @@\n 9\n 10\n 11\n-12\n\\ No newline at end of file\n+12\n+13\n"
	if got != want {
		t.Errorf("got\n%swant\n%s", got, want)
	}
}

func TestMerge(t *testing.T) {
	const base = "a b c d e "
	for _, c := range []struct{ ours, theirs, want string }{
		{"A b c d e ", "a b c d E ", "A b c d E "},
		{"a b new c d e ", "a b c d ", "a b new c d "},
		{"a B c d e ", "a B c d E ", "a B c d E "},
		{"a B c d e ", "a X c d e ", ""},
		{"a B c d e ", "a b C d e ", ""},
		{"a b c d e x ", "a b c d e y ", ""},
		{"a e ", "a b C d e ", ""},
		{"A\x00 b c d e ", "a b c d E ", ""},
	} {
		for _, sides := range [][2]string{{c.ours, c.theirs}, {c.theirs, c.ours}} {
			got, clean := Merge(lines(base), lines(sides[0]), lines(sides[1]))
			if clean != (c.want != "") || string(got) != string(lines(c.want)) {
				t.Errorf("%q: got %q, clean %v", sides, got, clean)
			}
		}
	}
}

func checkRoundTrip(t interface{ Fatalf(string, ...any) }, before, after []byte) {
	text := after
	for _, h := range slices.Backward(Hunks(before, after)) {
		var ok bool
		if text, ok = h.Revert(text); !ok {
			t.Fatalf("cannot revert\n%s", h)
		}
	}
	if string(text) != string(before) {
		t.Fatalf("reverting every hunk gave %q, want %q", text, before)
	}
	if merged, clean := Merge(before, before, after); IsText(before) && IsText(after) && (!clean || string(merged) != string(after)) {
		t.Fatalf("merging with no change gave %q, want %q", merged, after)
	}
}

func TestRevertingEveryHunkGivesTheOldText(t *testing.T) {
	text := rapid.StringMatching(`([abc]\n){0,40}a?`)
	rapid.Check(t, func(t *rapid.T) { checkRoundTrip(t, []byte(text.Draw(t, "before")), []byte(text.Draw(t, "after"))) })
}

func FuzzHunks(f *testing.F) {
	f.Add([]byte("a\nb\n"), []byte("\xff\nb"))
	f.Fuzz(func(t *testing.T, before, after []byte) { checkRoundTrip(t, before, after) })
}
