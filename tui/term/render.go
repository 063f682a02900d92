package term

import (
	"strings"
	"unicode/utf8"

	"github.com/charmbracelet/x/ansi"
)

// maxRowLinks bounds the bytes of links in one rendered row; later cells lose theirs.
const maxRowLinks = 4 * maxLink

// Highlight marks the columns from From up to To.
type Highlight struct {
	From, To int
	// Attr is flipped in those cells.
	Attr Attr
}

// RenderOptions adapt a rendered line to where it is shown.
type RenderOptions struct {
	// Simplify is for an outer terminal that may measure a cluster rune by rune.
	// A cluster that it could take for wider or narrower is cut to its first rune and padded.
	Simplify   bool
	Highlights []Highlight
}

// Render draws a numbered line (see [Terminal.Span]) exactly as wide as the
// screen. The result holds text, SGR and OSC 8 and nothing else, and leaves no
// style or link open.
func (t *Terminal) Render(number int, options RenderOptions) string {
	l := t.numbered(number)
	r := renderer{t: t, RenderOptions: options, out: make([]byte, 0, 2*t.cols)}
	r.cells(l.cells[:t.cols])
	return string(r.out)
}

// Transcript draws the history and the screen as running text, to be printed on
// another terminal: wrapped rows are joined, and blank rows at the end left out.
func (t *Terminal) Transcript() string {
	oldest, top := t.Span()
	r := renderer{t: t}
	for n := oldest; n < top+t.rows; n++ {
		l := t.numbered(n)
		r.cells(l.cells[:l.contentEnd()])
		if !l.wrapped {
			r.out = append(r.out, '\n')
		}
	}
	if text := strings.TrimRight(string(r.out), "\n"); text != "" {
		return text + "\n"
	}
	return ""
}

type renderer struct {
	RenderOptions
	t         *Terminal
	out       []byte
	style     Style
	link      textID
	linkBytes int
}

func (r *renderer) cells(cells []cell) {
	r.linkBytes = 0
	// A sequence on each side keeps an unusual glyph from joining its neighbours.
	fence := false
	for x := range cells {
		c := &cells[x]
		if c.glyph == glyphTail {
			continue
		}
		unusual := c.glyph >= utf8.RuneSelf && r.unusual(c.glyph)
		if style := r.styleAt(x, c.pen.Style); style != r.style || unusual || fence {
			r.setStyle(style)
		}
		if c.pen.link != r.link {
			r.setLink(c.pen.link)
		}
		start := len(r.out)
		r.out = r.t.appendGlyph(r.out, c.glyph)
		if unusual && r.Simplify {
			r.simplify(start, c.glyph.width())
		}
		fence = unusual
	}
	if r.style != (Style{}) || fence {
		r.setStyle(Style{})
	}
	r.setLink(0)
}

func (r *renderer) unusual(g glyph) bool {
	return g&glyphCluster != 0 || r.t.runes.class(g.rune())&(classJoins|classOdd) != 0
}

func (r *renderer) styleAt(x int, style Style) Style {
	style.Attr &^= protected
	if len(r.t.overrides) > 0 {
		style = r.t.redefined(style)
	}
	if r.t.modes&modeReverseVideo != 0 {
		style.Attr ^= Reverse
	}
	for _, h := range r.Highlights {
		if x >= h.From && x < h.To {
			style.Attr ^= h.Attr
		}
	}
	return style
}

func (r *renderer) setStyle(style Style) {
	r.style = style
	r.out = append(style.appendParams(append(r.out, "\x1b["...)), 'm')
}

func (r *renderer) setLink(id textID) {
	link := r.t.texts.get(id)
	if r.linkBytes += len(link); id == 0 || r.linkBytes > maxRowLinks {
		id, link = 0, ";"
	}
	if id != r.link {
		r.link = id
		r.out = append(append(append(r.out, "\x1b]8;"...), link...), st...)
	}
}

// simplify rewrites the cluster at out[start:] so that it takes width cells by either measure.
func (r *renderer) simplify(start, width int) {
	text := string(r.out[start:])
	if ansi.WcWidth.StringWidth(text) == width {
		return
	}
	first, _ := utf8.DecodeRuneInString(text)
	class := r.t.runes.class(first)
	taken := int(class & classWidth)
	if class&classOdd != 0 || taken == 0 || taken > width {
		first, taken = utf8.RuneError, 1
	}
	r.out = utf8.AppendRune(r.out[:start], first)
	if taken < width {
		r.setStyle(r.style)
		r.out = append(r.out, ' ')
	}
}
