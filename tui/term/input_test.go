package term

import (
	"strings"
	"testing"

	uv "github.com/charmbracelet/ultraviolet"
)

// relay decodes what an outer terminal sent, as bubbletea does, and encodes it for a program that sent modes.
func relay(t *testing.T, modes, typed string) string {
	t.Helper()
	var decoder uv.EventDecoder
	typed = strings.ReplaceAll(typed, "^", "\x1b[")
	n, event := decoder.Decode([]byte(typed))
	if n != len(typed) {
		t.Fatalf("%q is not one event", typed)
	}
	term := show(300, 30, modes)
	var out []byte
	switch event := event.(type) {
	case uv.KeyPressEvent:
		out = term.Key(uv.Key(event))
	case uv.KeyReleaseEvent:
		out = term.KeyRelease(uv.Key(event))
	case uv.MouseEvent:
		out = term.Mouse(event)
	default:
		t.Fatalf("%q is a %T", typed, event)
	}
	return strings.ReplaceAll(string(out), "\x1b[", "^")
}

func TestInputInTheProgramsOwnProtocolIsUnchanged(t *testing.T) {
	legacy := strings.Fields("é 世 👍🏽 ^A ^1;5C ^H ^F ^2~ ^3;3~ ^5~ ^Z \x1bOP ^1;2Q ^15~ ^24;5~ \x1bb \x1bB \x1b. \x1b\x7f \x1b\x01 \x1bé")
	for b := range 0x80 {
		if b != '^' {
			legacy = append(legacy, string(rune(b)))
		}
	}
	for modes, keys := range map[string][]string{
		"":               append(legacy, "\x1b\r"),
		"^>4;2m":         strings.Fields("a A ^27;2;13~ ^27;5;99~ ^27;6;65~ ^27;3;120~ ^27;5;9~ ^27;2;32~ ^27;5;127~ ^Z ^1;5A"),
		"^>1u":           strings.Fields("a A \x7f ^27u ^13;2u ^99;5u ^92;5u ^9;2u ^127;3u ^97;9u ^97;133u ^A ^1;2P ^13~ ^57414u ^57376u"),
		"^>7u":           strings.Fields("a ^97;1:3u ^97:65;6u ^1089::99;5u ^99;5:2u ^1;1:3A ^3;5:3~ ^27;1:3u"),
		"^>31u":          strings.Fields("^97;;97u ^97:65;2;65u ^13u ^13;1:3u ^57441;2u ^57448;5u ^57358u ^57399;129;48u ^57439u"),
		"^?1003h^?1006h": strings.Fields("^<0;1;1M ^<2;300;30m ^<35;5;6M ^<32;5;6M ^<64;2;2M ^<67;2;2M ^<28;2;2M ^<128;2;2M"),
	} {
		for _, key := range keys {
			equal(t, modes, relay(t, modes, key), key)
		}
	}
}

func TestInputIsTranslated(t *testing.T) {
	for _, c := range []struct{ name, modes, typed, want string }{
		{"Shift+Enter, plain", "", "^13;2u", "\r"},
		{"Shift+Enter, modifyOtherKeys", "^>4;1m", "^13;2u", "^27;2;13~"},
		{"Shift+Enter from xterm, kitty", "^>1u", "^27;2;13~", "^13;2u"},
		{"Ctrl+C", "", "^99;5u", "\x03"},
		{"Ctrl+C from xterm", "", "^27;5;99~", "\x03"},
		{"Ctrl+C with the locks on", "", "^99;197u", "\x03"},
		{"Ctrl+C on a Cyrillic layout", "", "^1089::99;5u", "\x03"},
		{"Ctrl+C at level 1", "^>4;1m", "^99;5u", "\x03"},
		{"Ctrl+C, kitty", "^>1u", "\x03", "^99;5u"},
		{"Ctrl+Shift+A from xterm, kitty", "^>5u", "^27;6;65~", "^97:65;6u"},
		{"Ctrl+_", "", "^45:95;6u", "\x1f"},
		{"Ctrl+Backspace", "", "^127;5u", "\b"},
		{"Alt+!", "", "^49:33;4u", "\x1b!"},
		{"Esc", "", "^27u", "\x1b"},
		{"Shift+Tab", "", "^9;2u", "^Z"},
		{"Super+A types nothing", "", "^97;9u", ""},
		{"the keypad", "", "^57414u", "\r"},
		{"cursor keys", "^?1h", "^A", "\x1bOA"},
		{"a release nobody asked for", "^>1u", "^97;1:3u", ""},
		{"Enter's release", "^>3u", "^13;1:3u", ""},
		{"Shift alone", "^>3u", "^57441;2u", ""},
		{"popped flags", "^>1u^<u", "^13;2u", "\r"},
		{"no mouse", "", "^<0;1;1M", ""},
		{"X10 mouse", "^?9h", "^<16;2;3M", "^M \"#"},
		{"an old release", "^?1000h", "^<2;2;3m", "^M#\"#"},
		{"beyond the old form", "^?1000h", "^<0;250;3M", ""},
		{"UTF-8 mouse", "^?1000;1005h", "^<0;250;3M", "^M Ě#"},
		{"urxvt mouse", "^?1000;1015h", "^<0;250;3M", "^32;250;3M"},
		{"a drag nobody asked for", "^?1000;1006h", "^<32;2;3M", ""},
		{"a move nobody asked for", "^?1002;1006h", "^<35;2;3M", ""},
		{"the wheel in a pager", "^?1049h^?1h", "^<65;2;3M", "\x1bOB\x1bOB\x1bOB"},
	} {
		equal(t, c.name, relay(t, c.modes, c.typed), c.want)
	}
}

func TestPasteAndFocus(t *testing.T) {
	plain, asked := New(2, 1), show(2, 1, "^?2004;1004h")
	equal(t, "plain paste", string(plain.Paste("a\rb")), "a\rb")
	equal(t, "bracketed", string(asked.Paste("a\rb")), "\x1b[200~a\rb\x1b[201~")
	equal(t, "brackets closed", strings.Count(string(asked.Paste("\x1b\x1b[201~\x1b[201~x")), "\x1b[201~"), 1)
	equal(t, "focus unasked", string(plain.Focus(true)), "")
	equal(t, "focus", string(asked.Focus(true))+string(asked.Focus(false)), "\x1b[I\x1b[O")
}
