package pane

import (
	"fmt"
	"image/color"
	"strconv"
	"strings"
	"time"

	tea "charm.land/bubbletea/v2"
	uv "github.com/charmbracelet/ultraviolet"
	"github.com/charmbracelet/x/ansi"

	"belay/tui/term"
)

const (
	// Terminals answer in order, so the answer to a status request ends the
	// others. bubbletea uses the usual one, DA1, for the same purpose itself.
	statusRequest = "\x1b[5n"
	statusReply   = "\x1b[0n"
	outerTimeout  = 500 * time.Millisecond
)

// outer is what the pane has learnt of the user's terminal.
type outer struct {
	term.Outer
	settled  bool
	clusters bool // it measures grapheme clusters as the emulator does
	cols     int
}

type outerTimeoutMsg struct{}

func askOuter() tea.Cmd {
	var queries strings.Builder
	queries.WriteString(ansi.RequestForegroundColor + ansi.RequestBackgroundColor + ansi.RequestCursorColor)
	for n := range len(term.Outer{}.Palette) {
		fmt.Fprintf(&queries, "\x1b]4;%d;?\a", n)
	}
	queries.WriteString("\x1b[16t" + statusRequest)
	return tea.Batch(tea.Raw(queries.String()), tea.Tick(outerTimeout, func(time.Time) tea.Msg { return outerTimeoutMsg{} }))
}

// learn takes a message, and says whether the emulator is to be told.
func (o *outer) learn(msg tea.Msg) bool {
	switch msg := msg.(type) {
	case tea.ForegroundColorMsg:
		o.Foreground = termColor(msg.Color)
	case tea.BackgroundColorMsg:
		o.Background = termColor(msg.Color)
	case tea.CursorColorMsg:
		o.Cursor = termColor(msg.Color)
	case uv.CellSizeEvent:
		o.CellWidth, o.CellHeight = msg.Width, msg.Height
	case uv.UnknownOscEvent:
		o.learnPalette(string(msg))
	case uv.UnknownCsiEvent:
		o.settled = o.settled || msg == statusReply
	case outerTimeoutMsg:
		o.settled = true
	default:
		return false
	}
	return o.settled
}

func (o *outer) learnPalette(reply string) {
	rest, isPalette := strings.CutPrefix(strings.TrimRight(reply, "\a\x1b\\"), "\x1b]4;")
	index, spec, _ := strings.Cut(rest, ";")
	n, err := strconv.Atoi(index)
	if c, ok := term.ParseColor(spec); ok && isPalette && err == nil && n >= 0 && n < len(o.Palette) {
		o.Palette[n] = c
	}
}

func termColor(c color.Color) term.Color {
	if c == nil {
		return 0
	}
	r, g, b, _ := c.RGBA()
	return term.RGB(uint8(r>>8), uint8(g>>8), uint8(b>>8))
}
