package term

import (
	"fmt"
	"strings"
	"unicode"

	uv "github.com/charmbracelet/ultraviolet"
)

const lockMods = uv.ModCapsLock | uv.ModNumLock | uv.ModScrollLock

// Key encodes a key press as the program has asked for it: in the kitty
// protocol, with modifyOtherKeys, or as a plain xterm does. It is empty for a
// key that the program would not be sent.
func (t *Terminal) Key(k uv.Key) []byte {
	k = normalize(k)
	if flags := t.screen.kittyFlags(); flags&(kittyDisambiguate|kittyAllKeys) != 0 {
		return []byte(kittyKey(k, flags, false))
	}
	return []byte(t.legacyKey(k))
}

// KeyRelease encodes the release of a key, which only the kitty protocol reports.
func (t *Terminal) KeyRelease(k uv.Key) []byte {
	flags := t.screen.kittyFlags()
	if flags&kittyEvents == 0 {
		return nil
	}
	return []byte(kittyKey(normalize(k), flags, true))
}

// normalize gives a key one form, whichever protocol it came in: Code is the
// unshifted key where that is known, and ShiftedCode what Shift makes of it.
func normalize(k uv.Key) uv.Key {
	if k.BaseCode != 0 && k.ShiftedCode == k.BaseCode {
		// The decoder overwrites the shifted key with the base layout's, and derives text from that.
		if k.Text == string(k.BaseCode) {
			k.Text = string(unicode.ToUpper(k.Code))
		}
		k.ShiftedCode = 0
	}
	if k.Mod&uv.ModShift == 0 {
		k.ShiftedCode = 0
		return k
	}
	if upper := unicode.ToUpper(k.Code); k.ShiftedCode == 0 && upper != unicode.ToLower(k.Code) {
		k.Code, k.ShiftedCode = unicode.ToLower(k.Code), upper
	}
	return k
}

// functionKey gives the number and the final byte of a key's CSI sequence, or zeros.
func functionKey(code rune) (number int, final byte) {
	for _, k := range [...]struct {
		code   rune
		number int
		final  byte
	}{
		{uv.KeyUp, 1, 'A'}, {uv.KeyDown, 1, 'B'}, {uv.KeyRight, 1, 'C'}, {uv.KeyLeft, 1, 'D'},
		{uv.KeyBegin, 1, 'E'}, {uv.KeyEnd, 1, 'F'}, {uv.KeyHome, 1, 'H'},
		{uv.KeyFind, 1, 'H'}, {uv.KeySelect, 1, 'F'},
		{uv.KeyInsert, 2, '~'}, {uv.KeyDelete, 3, '~'}, {uv.KeyPgUp, 5, '~'}, {uv.KeyPgDown, 6, '~'},
		{uv.KeyF1, 1, 'P'}, {uv.KeyF2, 1, 'Q'}, {uv.KeyF3, 1, 'R'}, {uv.KeyF4, 1, 'S'}, {uv.KeyMenu, 29, '~'},
	} {
		if k.code == code {
			return k.number, k.final
		}
	}
	if code >= uv.KeyF5 && code <= uv.KeyF20 {
		return [...]int{15, 17, 18, 19, 20, 21, 23, 24, 25, 26, 28, 29, 31, 32, 33, 34}[code-uv.KeyF5], '~'
	}
	return 0, 0
}

// keypad lists the keypad in the order of its kitty codes, each key with its twin on the main block.
var keypad = [...][2]rune{
	{uv.KeyKp0, '0'}, {uv.KeyKp1, '1'}, {uv.KeyKp2, '2'}, {uv.KeyKp3, '3'}, {uv.KeyKp4, '4'},
	{uv.KeyKp5, '5'}, {uv.KeyKp6, '6'}, {uv.KeyKp7, '7'}, {uv.KeyKp8, '8'}, {uv.KeyKp9, '9'},
	{uv.KeyKpDecimal, '.'}, {uv.KeyKpDivide, '/'}, {uv.KeyKpMultiply, '*'}, {uv.KeyKpMinus, '-'},
	{uv.KeyKpPlus, '+'}, {uv.KeyKpEnter, uv.KeyEnter}, {uv.KeyKpEqual, '='}, {uv.KeyKpSep, ','},
	{uv.KeyKpLeft, uv.KeyLeft}, {uv.KeyKpRight, uv.KeyRight}, {uv.KeyKpUp, uv.KeyUp}, {uv.KeyKpDown, uv.KeyDown},
	{uv.KeyKpPgUp, uv.KeyPgUp}, {uv.KeyKpPgDown, uv.KeyPgDown}, {uv.KeyKpHome, uv.KeyHome}, {uv.KeyKpEnd, uv.KeyEnd},
	{uv.KeyKpInsert, uv.KeyInsert}, {uv.KeyKpDelete, uv.KeyDelete}, {uv.KeyKpBegin, uv.KeyBegin},
}

// xtermMods is the modifier parameter. Its first three bits are uv's too.
func xtermMods(mod uv.KeyMod) int {
	n := int(mod & (uv.ModShift | uv.ModAlt | uv.ModCtrl))
	if mod&(uv.ModMeta|uv.ModSuper) != 0 {
		n |= 8
	}
	return n + 1
}

func (t *Terminal) legacyKey(k uv.Key) string {
	for _, pair := range keypad {
		if k.Code == pair[0] {
			k.Code = pair[1]
		}
	}
	k.Mod &^= lockMods
	if number, final := functionKey(k.Code); number != 0 {
		return t.legacyFunctionKey(number, final, xtermMods(k.Mod))
	}
	if k.Code > unicode.MaxRune {
		return k.Text
	}
	char := k.Code
	if k.ShiftedCode != 0 {
		char = k.ShiftedCode
	}
	if t.wantsOtherKey(k, char) {
		return fmt.Sprintf("\x1b[27;%d;%d~", xtermMods(k.Mod), char)
	}
	if k.Mod&(uv.ModSuper|uv.ModHyper) != 0 {
		return "" // a shortcut that the outer terminal did not take; it types nothing
	}
	if k.Mod&(uv.ModAlt|uv.ModMeta) != 0 {
		return "\x1b" + t.legacyText(k, char)
	}
	return t.legacyText(k, char)
}

func (t *Terminal) legacyFunctionKey(number int, final byte, mods int) string {
	switch {
	case mods > 1:
		return fmt.Sprintf("\x1b[%d;%d%c", number, mods, final)
	case final == '~':
		return fmt.Sprintf("\x1b[%d~", number)
	case final >= 'P' || t.modes&modeCursorKeys != 0:
		return "\x1bO" + string(final)
	}
	return "\x1b[" + string(final)
}

// wantsOtherKey says whether modifyOtherKeys covers a key. Level 1 leaves out
// the combinations that have a well-known meaning.
func (t *Terminal) wantsOtherKey(k uv.Key, char rune) bool {
	switch {
	case t.otherKeys == 0 || k.Mod == 0:
		return false
	case k.Mod == uv.ModShift:
		return k.Code == uv.KeyEnter || t.otherKeys == 2 && k.Code != uv.KeyTab && (k.Code <= ' ' || k.Code == del)
	case t.otherKeys == 2:
		return true
	}
	_, known := controlCode(char)
	return k.Mod&uv.ModCtrl != 0 && !known && k.Code != uv.KeyBackspace
}

func (t *Terminal) legacyText(k uv.Key, char rune) string {
	ctrl := k.Mod&uv.ModCtrl != 0
	switch {
	case k.Code == uv.KeyTab && k.Mod&uv.ModShift != 0:
		return "\x1b[Z"
	case k.Code == uv.KeyEnter && t.modes&modeNewline != 0:
		return "\r\n"
	case k.Code == uv.KeyBackspace && ctrl != (t.modes&modeBackspaceKey != 0):
		return "\b"
	case ctrl:
		if char > del && k.BaseCode != 0 { // Ctrl+С on a Cyrillic layout is Ctrl+C
			char = k.BaseCode
		}
		if code, ok := controlCode(char); ok {
			return string(code)
		}
	case k.Text != "":
		return k.Text
	}
	return string(char)
}

// controlCode is what a character becomes with Ctrl, by X11's rules.
func controlCode(char rune) (rune, bool) {
	switch {
	case char >= '@' && char < del, char == ' ':
		return char & 0x1f, true
	case char == '2':
		return 0, true
	case char >= '3' && char <= '7':
		return esc + char - '3', true
	case char == '8', char == '?':
		return del, true
	case char == '/', char == '-':
		return 0x1f, true
	}
	return 0, false
}

// Paste encodes pasted text, in brackets if the program has asked for them.
func (t *Terminal) Paste(text string) []byte {
	if t.modes&modePaste == 0 {
		return []byte(text)
	}
	const start, end = "\x1b[200~", "\x1b[201~"
	// Were the text to close the bracket, its rest would count as typed.
	return []byte(start + strings.ReplaceAll(text, end, "␛"+end[1:]) + end)
}

// Focus encodes the gain or loss of focus, if the program has asked for it.
func (t *Terminal) Focus(focused bool) []byte {
	switch {
	case t.modes&modeFocus == 0:
		return nil
	case focused:
		return []byte("\x1b[I")
	}
	return []byte("\x1b[O")
}
