package term

import (
	"fmt"
	"math/rand/v2"
	"regexp"
	"strings"
	"testing"
	"unicode"

	"github.com/charmbracelet/x/ansi"
)

var allowedSequences = regexp.MustCompile(`\x1b\[[0-9;:]*m|\x1b\]8;[!-~]*\x1b\\`)

// checkContained fails unless every line is well formed and renders as text that is exactly as wide as the screen.
func checkContained(t *testing.T, term *Terminal) {
	t.Helper()
	if c := term.Cursor(); c.X < 0 || c.Y < 0 || c.X >= term.cols || c.Y >= term.rows {
		t.Fatalf("the cursor is at %d,%d", c.X, c.Y)
	}
	oldest, top := term.Span()
	for n := max(oldest, top-20); n < top+term.rows; n++ {
		l := term.numbered(n)
		for x, c := range l.cells {
			afterWide := x > 0 && l.cells[x-1].glyph&glyphWide != 0
			if (c.glyph == glyphTail) != afterWide || x >= l.used && c != (cell{}) {
				t.Fatalf("line %d is malformed at %d: %x", n, x, l.cells)
			}
		}
		for _, method := range []ansi.Method{ansi.GraphemeWidth, ansi.WcWidth} {
			row, width := term.Render(n, RenderOptions{Simplify: method == ansi.WcWidth}), 0
			for _, text := range allowedSequences.Split("│"+row+"│", -1) {
				if strings.ContainsFunc(text, func(r rune) bool { return unicode.In(r, unicode.Cc, unicode.Bidi_Control) }) {
					t.Fatalf("line %d holds a control: %q", n, row)
				}
				width += method.StringWidth(text)
			}
			if width != term.cols+2 {
				t.Fatalf("line %d is %d wide by method %d, not %d: %+q", n, width-2, method, term.cols, row)
			}
		}
	}
	if strings.ContainsFunc(term.Title(), unicode.IsControl) {
		t.Fatalf("the title holds a control: %q", term.Title())
	}
}

// exercise checks that output stays contained, also through a resize, and means the same however it is cut.
func exercise(t *testing.T, out []byte, cols, rows int) {
	t.Helper()
	whole, pieces := New(cols, rows), New(cols, rows)
	_, _ = whole.Write(out)
	for i := range out {
		_, _ = pieces.Write(out[i : i+1])
	}
	if a, b := whole.Transcript()+whole.picture(), pieces.Transcript()+pieces.picture(); a != b {
		t.Fatalf("%q at %dx%d:\n       whole %q\nbyte by byte %q", out, cols, rows, a, b)
	}
	checkContained(t, whole)
	whole.Resize(rows*3, cols/2)
	checkContained(t, whole)
	_, _ = whole.Write(out)
	checkContained(t, whole)
}

func FuzzWrite(f *testing.F) {
	for _, c := range screenCases {
		f.Add([]byte(strings.ReplaceAll(c.out, "^", "\x1b[")), uint8(6), uint8(4))
	}
	for query := range queryCases {
		f.Add([]byte(strings.ReplaceAll(query, "^", "\x1b[")), uint8(10), uint8(6))
	}
	f.Fuzz(func(t *testing.T, out []byte, cols, rows uint8) { exercise(t, out, int(cols%24), int(rows%8)) })
}

// FuzzSequences reaches deep states sooner than mutated bytes do.
func FuzzSequences(f *testing.F) {
	for seed := range uint64(300) {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, seed uint64) {
		random := rand.New(rand.NewPCG(seed, 0))
		var out strings.Builder
		for range 120 {
			out.WriteString(anySequence(random))
		}
		exercise(t, []byte(strings.ReplaceAll(out.String(), "^", "\x1b[")), 2+random.IntN(10), 1+random.IntN(6))
	})
}

func pick(random *rand.Rand, choices string) string {
	all := strings.Split(choices, "|")
	return all[random.IntN(len(all))]
}

func anySequence(random *rand.Rand) string {
	switch random.IntN(8) {
	case 0, 1:
		return pick(random, "a|hello|世|界世|\u0301|\u200d|\ufe0f|\ufe0e|❤|👍|🏽|🇩|🇪|\u0600|ᄀ|ᅡ|ᆨ|가|क|्|ि|\u00ad|\u200b|\u2e3b|\xe2\x9c|\u202e|1\ufe0f\u20e3")
	case 2:
		return string(rune(random.IntN(0x20000)))
	case 3:
		return pick(random, "\r|\n|\b|\t|\x0e|\x0f|\x1b6|\x1b7|\x1b8|\x1b9|\x1bM|\x1bE|\x1bH|\x1b#8|\x1b)0|\x1bN|\x1b]8;;u\a|\x1b]8;;\a|^4h|^4l|^!p|^41m|^m|^1\"q|^?J")
	case 4:
		return "^?" + pick(random, "5|6|7|45|47|69|69|1047|1048|1049|2026") + pick(random, "h|h|l|s|r")
	}
	params := make([]string, random.IntN(8))
	for i := range params {
		params[i] = fmt.Sprint(random.IntN(9))
	}
	return "^" + strings.Join(params, ";") + pick(random, "@|A|B|C|D|E|F|G|H|H|I|J|K|L|M|P|S|T|X|Z|a|b|d|e|g|m|r|s|s|u| @| A|$v|$z|${|'}|'~")
}
