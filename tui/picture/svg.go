package main

import (
	"fmt"
	"html"
	"strings"

	"github.com/charmbracelet/x/ansi"

	"belay/tui/term"
)

// A cell's size, the baseline within it and the margin, in pixels.
const (
	cellWidth  = 9
	cellHeight = 20
	baseline   = 15
	margin     = 14
)

// scheme is a terminal's colours.
type scheme struct {
	text, paper term.Color
	// basic holds the first eight of the palette, which stand for the bright eight too.
	basic [8]string
}

var (
	darkColors = scheme{
		term.RGB(0xd8, 0xde, 0xe6), term.RGB(0x15, 0x19, 0x1f),
		[8]string{"#6e7681", "#f47067", "#6bc46d", "#e3b341", "#6cb6ff", "#dcbdfb", "#56d4dd", "#d8dee6"},
	}
	lightColors = scheme{
		term.RGB(0x1f, 0x23, 0x28), term.RGB(0xff, 0xff, 0xff),
		[8]string{"#57606a", "#cf222e", "#1a7f37", "#9a6700", "#0969da", "#8250df", "#1b7c83", "#6e7781"},
	}
)

func (s scheme) hex(c, fallback term.Color) string {
	if c == 0 {
		c = fallback
	}
	r, g, b := c.Channels()
	if n, ok := c.Index(); ok && n < 16 {
		return s.basic[n%8]
	} else if ok {
		red, green, blue, _ := ansi.IndexedColor(n).RGBA()
		r, g, b = int(red>>8), int(green>>8), int(blue>>8)
	}
	return fmt.Sprintf("#%02x%02x%02x", r, g, b)
}

// strokes draws the box characters from a cell's top left, since a font's own leave gaps between rows.
var strokes = map[string]string{
	"─": "m0 10.5h9", "│": "m4.5 0v20", "▌": "m1 0v20m1 0v-20m1 0v20",
	"╭": "m9 10.5q-4.5 0 -4.5 5v4.5", "╮": "m0 10.5q4.5 0 4.5 5v4.5",
	"╰": "m9 10.5q-4.5 0 -4.5 -5v-5.5", "╯": "m0 10.5q4.5 0 4.5 -5v-5.5",
	"├": "m4.5 0v20m0 -9.5h4.5", "└": "m4.5 0v10.5h4.5",
}

func draw(screen *term.Terminal, colors scheme) string {
	cols, rows := screen.Size()
	var back, front strings.Builder
	for y := range rows {
		for x := 0; x < cols; {
			end := x + 1
			for end < cols && screen.Cell(end, y).Style == screen.Cell(x, y).Style {
				end++
			}
			drawRun(&back, &front, screen, colors, x, end, y)
			x = end
		}
	}
	if c := screen.Cursor(); c.Visible {
		fmt.Fprintf(&front, `<rect x="%d" y="%d" width="2" height="%d" fill="%s"/>`+"\n",
			c.X*cellWidth, c.Y*cellHeight+2, cellHeight-4, colors.hex(colors.text, 0))
	}
	width, height := cols*cellWidth+2*margin, rows*cellHeight+2*margin
	return fmt.Sprintf(`<svg xmlns="http://www.w3.org/2000/svg" width="%d" height="%d" viewBox="0 0 %[1]d %[2]d" `+
		`font-family="Menlo,'DejaVu Sans Mono',Consolas,monospace" font-size="15">
<rect width="%[1]d" height="%[2]d" rx="10" fill="%s"/>
<g transform="translate(%d %[4]d)">
<g shape-rendering="crispEdges">
%s</g>
%s</g>
</svg>
`, width, height, colors.hex(colors.paper, 0), margin, back.String(), front.String())
}

// drawRun draws the cells of a row from one column up to another, which share a style.
func drawRun(back, front *strings.Builder, screen *term.Terminal, colors scheme, from, to, y int) {
	style, top := screen.Cell(from, y).Style, y*cellHeight
	ink, paper := colors.hex(style.Fg, colors.text), colors.hex(style.Bg, colors.paper)
	if style.Attr&term.Reverse != 0 {
		ink, paper = paper, ink
	}
	if paper != colors.hex(colors.paper, 0) {
		fmt.Fprintf(back, `<rect x="%d" y="%d" width="%d" height="%d" fill="%s"/>`+"\n", from*cellWidth, top, (to-from)*cellWidth, cellHeight, paper)
	}
	looks := ""
	if style.Attr&term.Bold != 0 {
		looks += ` font-weight="bold"`
	}
	if style.Attr&term.Faint != 0 {
		looks += ` opacity=".6"`
	}

	// Each word is placed by itself, so that no font can drift off the grid.
	var text, path strings.Builder
	inWord := false
	for x := from; x < to; x++ {
		cell := screen.Cell(x, y)
		stroke, isStroke := strokes[cell.Text]
		if isStroke {
			fmt.Fprintf(&path, "M%d %d%s", x*cellWidth, top, stroke)
		}
		if isStroke || cell.Text == " " || cell.Text == "" {
			inWord = false
			continue
		}
		if !inWord {
			fmt.Fprintf(&text, `</tspan><tspan x="%d">`, x*cellWidth)
		}
		text.WriteString(html.EscapeString(cell.Text))
		inWord = true
	}
	if spans, ok := strings.CutPrefix(text.String(), "</tspan>"); ok {
		fmt.Fprintf(front, `<text y="%d" fill="%s"%s>%s</tspan></text>`+"\n", top+baseline, ink, looks, spans)
	}
	if path.Len() > 0 {
		fmt.Fprintf(front, `<path d="%s" fill="none" stroke="%s"%s/>`+"\n", path.String(), ink, looks)
	}
}
