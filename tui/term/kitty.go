package term

import (
	"strconv"
	"strings"
	"unicode"

	uv "github.com/charmbracelet/ultraviolet"
)

// The flags of the kitty keyboard protocol.
const (
	kittyDisambiguate = 1 << iota
	kittyEvents
	kittyAlternates
	kittyAllKeys
	kittyText
	kittyEveryFlag = 1<<iota - 1
)

func (s *screen) kittyFlags() int {
	if len(s.kitty) == 0 {
		return 0
	}
	return s.kitty[len(s.kitty)-1]
}

// changeKitty pushes (>), pops (<) or sets (=) keyboard flags.
func (s *screen) changeKitty(p *parser) {
	const depth = 16
	flags := p.arg(0, 0) & kittyEveryFlag
	switch p.private {
	case '>':
		s.kitty = append(s.kitty[max(len(s.kitty)+1-depth, 0):], flags)
	case '<':
		s.kitty = s.kitty[:max(len(s.kitty)-p.arg(0, 1), 0)]
	default:
		switch p.arg(1, 1) {
		case 2:
			flags |= s.kittyFlags()
		case 3:
			flags = s.kittyFlags() &^ flags
		}
		s.kitty = append(s.kitty[:max(len(s.kitty)-1, 0)], flags)
	}
}

// kittyCode gives the number and the final byte of a key's sequence; the final byte is zero if it has none.
func kittyCode(code rune) (number int, final byte) {
	switch {
	case code <= unicode.MaxRune:
		return int(code), 'u'
	case code == uv.KeyF3: // CSI R is a cursor report
		return 13, '~'
	case code >= uv.KeyCapsLock && code <= uv.KeyMenu:
		return 57358 + int(code-uv.KeyCapsLock), 'u'
	case code >= uv.KeyF13 && code <= uv.KeyF35:
		return 57376 + int(code-uv.KeyF13), 'u'
	case code >= uv.KeyMediaPlay && code <= uv.KeyMute:
		return 57428 + int(code-uv.KeyMediaPlay), 'u'
	}
	for i, pair := range keypad {
		if code == pair[0] {
			return 57399 + i, 'u'
		}
	}
	for i, modifier := range [...]rune{
		uv.KeyLeftShift, uv.KeyLeftCtrl, uv.KeyLeftAlt, uv.KeyLeftSuper, uv.KeyLeftHyper, uv.KeyLeftMeta,
		uv.KeyRightShift, uv.KeyRightCtrl, uv.KeyRightAlt, uv.KeyRightSuper, uv.KeyRightHyper, uv.KeyRightMeta,
		uv.KeyIsoLevel3Shift, uv.KeyIsoLevel5Shift,
	} {
		if code == modifier {
			return 57441 + i, 'u'
		}
	}
	return functionKey(code)
}

// IsModifier says whether a key is a modifier or a lock, pressed by itself.
func IsModifier(k uv.Key) bool {
	return k.Code >= uv.KeyLeftShift && k.Code <= uv.KeyIsoLevel5Shift || k.Code >= uv.KeyCapsLock && k.Code <= uv.KeyNumLock
}

func kittyKey(k uv.Key, flags int, release bool) string {
	if flags&kittyAllKeys == 0 {
		mods := k.Mod &^ lockMods
		// These three stay as they are, so that "reset" can be typed after a crash.
		basic := mods == 0 && (k.Code == uv.KeyEnter || k.Code == uv.KeyTab || k.Code == uv.KeyBackspace)
		switch {
		case IsModifier(k), basic && release:
			return ""
		case basic:
			return string(k.Code)
		case k.Text != "" && mods&^uv.ModShift == 0 && !release:
			return k.Text
		}
	}
	number, final := kittyCode(k.Code)
	if final == 0 {
		return k.Text
	}
	fields := []string{strconv.Itoa(number), kittyMods(k, flags, release), ""}
	if flags&kittyAlternates != 0 && final == 'u' {
		fields[0] = strings.TrimRight(fields[0]+":"+codePoints(k.ShiftedCode)+":"+codePoints(k.BaseCode), ":")
	}
	if flags&kittyText != 0 && !release {
		fields[2] = codePoints([]rune(k.Text)...)
	}
	params := strings.TrimRight(strings.Join(fields, ";"), ";")
	if params == "1" && final != 'u' {
		params = ""
	}
	return "\x1b[" + params + string(final)
}

// kittyMods is the second field: the modifiers and the kind of event, or nothing if both are the default.
func kittyMods(k uv.Key, flags int, release bool) string {
	bits := 0
	for i, mod := range [...]uv.KeyMod{
		uv.ModShift, uv.ModAlt, uv.ModCtrl, uv.ModSuper, uv.ModHyper, uv.ModMeta, uv.ModCapsLock, uv.ModNumLock,
	} {
		if k.Mod&mod != 0 {
			bits |= 1 << i
		}
	}
	switch mods := strconv.Itoa(bits + 1); {
	case release:
		return mods + ":3"
	case k.IsRepeat && flags&kittyEvents != 0:
		return mods + ":2"
	case bits != 0:
		return mods
	}
	return ""
}

// codePoints joins runes as numbers, and leaves out a zero.
func codePoints(runes ...rune) string {
	var numbers []string
	for _, r := range runes {
		if r != 0 {
			numbers = append(numbers, strconv.Itoa(int(r)))
		}
	}
	return strings.Join(numbers, ":")
}
