package widget

import (
	"strings"
	"unicode/utf8"

	tea "charm.land/bubbletea/v2"

	"belay/supervisor/event"
	"belay/tui/keys"
	"belay/tui/theme"
)

// MaxField is how many bytes a field holds. What would not fit is not taken.
const MaxField = 2000

// Field is one line of text that is edited at its end.
type Field struct {
	Text string
}

// Edit applies a key or a paste, and reports whether the field took it.
func (f *Field) Edit(msg tea.Msg) bool {
	switch msg := msg.(type) {
	case tea.PasteMsg:
		return f.add(strings.Join(strings.Fields(msg.Content), " "))
	case tea.KeyPressMsg:
		switch keys.Field.Find(msg) {
		case keys.DeleteLeft:
			_, size := utf8.DecodeLastRuneInString(f.Text)
			f.Text = f.Text[:len(f.Text)-size]
		case keys.DeleteWord:
			f.Text = f.Text[:strings.LastIndexAny(strings.TrimRight(f.Text, " /"), " /")+1]
		case keys.Clear:
			f.Text = ""
		default:
			return msg.Text != "" && f.add(msg.Text)
		}
		return true
	}
	return false
}

func (f *Field) add(text string) bool {
	if len(f.Text)+len(text) > MaxField {
		return false
	}
	f.Text += text
	return true
}

// Line is as much of the text's end as fits.
func (f *Field) Line(width int) string { return theme.Tail(event.Printable(f.Text), width) }
