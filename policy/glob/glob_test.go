package glob

import (
	"slices"
	"strings"
	"testing"

	"github.com/bmatcuk/doublestar/v4"
	"pgregory.net/rapid"
)

func joined(least int, names ...string) *rapid.Generator[string] {
	return rapid.Map(rapid.SliceOfN(rapid.SampledFrom(names), least, 4), func(parts []string) string { return "/" + strings.Join(parts, "/") })
}

var (
	patternTexts = joined(1, "a", "b", "A", "**", "*", "a*", "*.go", "?", "[ab]", "a*b.go", "*a*")
	pathTexts    = joined(1, "a", "b", "A", "ab", "a.go", "ab.go", "B.GO", "c")
)

func compile(t rapid.TB, text string, fold bool) Pattern {
	p, err := Compile(text, fold)
	if err != nil {
		t.Fatal(err)
	}
	return p
}

func TestIndexAgreesWithDoublestar(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		texts, fold := rapid.SliceOfN(patternTexts, 1, 30).Draw(t, "patterns"), rapid.Bool().Draw(t, "fold")
		var patterns []Pattern
		for _, text := range texts {
			patterns = append(patterns, compile(t, text, fold))
		}
		index := NewIndex(patterns)
		for _, path := range rapid.SliceOfN(pathTexts, 10, 10).Draw(t, "paths") {
			var want []int32
			for i, text := range texts {
				name := path
				if fold {
					text, name = strings.ToLower(text), strings.ToLower(path)
				}
				// doublestar lets a last ** stand for nothing only after a plain name.
				short := text
				for strings.HasSuffix(short, "/**") {
					short = strings.TrimSuffix(short, "/**")
				}
				if doublestar.MatchUnvalidated(text, name) || doublestar.MatchUnvalidated(short, name) {
					want = append(want, int32(i))
				}
			}
			if got := index.Matches(NewPath(path, nil), nil); !slices.Equal(got, want) {
				t.Fatalf("%s: got %v, want %v", path, got, want)
			}
		}
	})
}

func TestWhatIsSaidOfAFolderHoldsForItsContents(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		p := compile(t, patternTexts.Draw(t, "pattern"), false)
		a, b := NewPath(pathTexts.Draw(t, "a"), nil), NewPath(pathTexts.Draw(t, "b"), nil)
		for _, name := range rapid.SliceOfN(pathTexts, 30, 30).Draw(t, "names") {
			inA, inB := p.Match(NewPath(a.Text+name, nil)), p.Match(NewPath(b.Text+name, nil))
			if inA != inB && !p.Differs(a, b) || inA && !p.Touches(a) || !inA && p.Covers(a) {
				t.Fatalf("%s beneath them: %v and %v", name, inA, inB)
			}
		}
	})
}

func TestChoices(t *testing.T) {
	got, err := Choices(`a{,.{b,c}}\{d}{1,2}`)
	if want := `a\{d}1 a\{d}2 a.b\{d}1 a.b\{d}2 a.c\{d}1 a.c\{d}2`; err != nil || strings.Join(got, " ") != want {
		t.Errorf("got %v, %v", got, err)
	}
	if _, err := Choices(strings.Repeat("{a,b}", 40)); err == nil {
		t.Error("no limit on the choices")
	}
}

func TestBracketsAlsoMatchThemselves(t *testing.T) {
	p := compile(t, "/app/[id]/**", false)
	if len(NewIndex([]Pattern{p}).Matches(NewPath("/app/[id]/page.tsx", nil), nil)) != 1 {
		t.Error("no match")
	}
}

func FuzzEscape(f *testing.F) {
	f.Add(`we[i]rd {a,b} \*`)
	f.Fuzz(func(t *testing.T, name string) {
		_, _ = Compile("/"+name, true)
		if name == "" || name == "." || name == ".." || strings.Contains(name, "/") {
			return
		}
		choices, err := Choices("/" + Escape(name))
		if err != nil || len(choices) != 1 {
			t.Fatal(choices, err)
		}
		if p := compile(t, choices[0], false); !p.Literal() || p.Root != "/"+name {
			t.Errorf("got %q", p.Root)
		}
	})
}
