package e2e

import (
	"strings"
	"unicode"
	"unicode/utf8"

	uv "github.com/charmbracelet/ultraviolet"

	"belay/tui/term"
)

// prefix is belay's prefix key, for Press.
const prefix = `ctrl+\`

var (
	modifiers = map[string]uv.KeyMod{"ctrl": uv.ModCtrl, "alt": uv.ModAlt, "shift": uv.ModShift}
	namedKeys = map[string]rune{
		"enter": uv.KeyEnter, "esc": uv.KeyEscape, "tab": uv.KeyTab, "backspace": uv.KeyBackspace, "space": uv.KeySpace,
		"up": uv.KeyUp, "down": uv.KeyDown, "left": uv.KeyLeft, "right": uv.KeyRight,
		"home": uv.KeyHome, "end": uv.KeyEnd, "pgup": uv.KeyPgUp, "pgdown": uv.KeyPgDown, "delete": uv.KeyDelete,
	}
)

// Type sends bytes as they are.
func (s *screen) Type(text string) {
	s.t.Helper()
	_, err := s.Master.WriteString(text)
	must(s.t, err)
}

// Enter types a line and presses Enter.
func (s *screen) Enter(line string) {
	s.t.Helper()
	s.Type(line)
	s.Press("enter")
}

// Press sends keys such as "j", "R", "esc" or "ctrl+c", encoded for the modes that the program has set.
func (s *screen) Press(keys ...string) {
	s.t.Helper()
	for _, name := range keys {
		key, ok := parseKey(name)
		if !ok {
			s.t.Fatalf("no key is named %q", name)
		}
		s.send(func(t *term.Terminal) []byte { return t.Key(key) })
	}
}

func (s *screen) Paste(text string) {
	s.t.Helper()
	s.send(func(t *term.Terminal) []byte { return t.Paste(text) })
}

// Click presses and releases a mouse button on a cell, counted from 0. A wheel is only pressed.
func (s *screen) Click(button uv.MouseButton, x, y int) {
	s.t.Helper()
	at := uv.Mouse{X: x, Y: y, Button: button}
	s.send(func(t *term.Terminal) []byte {
		if button == uv.MouseWheelUp || button == uv.MouseWheelDown {
			return t.Mouse(uv.MouseWheelEvent(at))
		}
		return append(t.Mouse(uv.MouseClickEvent(at)), t.Mouse(uv.MouseReleaseEvent(at))...)
	})
}

func (s *screen) send(encode func(*term.Terminal) []byte) {
	s.t.Helper()
	var input string
	s.Look(func(t *term.Terminal) { input = string(encode(t)) })
	s.Type(input)
}

func parseKey(name string) (key uv.Key, ok bool) {
	for {
		modifier, rest, _ := strings.Cut(name, "+")
		if modifiers[modifier] == 0 {
			break
		}
		key.Mod, name = key.Mod|modifiers[modifier], rest
	}
	if key.Code, ok = namedKeys[name]; !ok {
		r, size := utf8.DecodeRuneInString(name)
		key.Code, ok = r, size > 0 && size == len(name)
	}
	if key.Mod == 0 && unicode.IsPrint(key.Code) {
		key.Text = string(key.Code)
		if unicode.IsUpper(key.Code) {
			key.Code, key.ShiftedCode, key.Mod = unicode.ToLower(key.Code), key.Code, uv.ModShift
		}
	}
	return key, ok
}
