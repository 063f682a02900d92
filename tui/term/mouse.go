package term

import (
	"bytes"
	"fmt"
	"unicode/utf8"

	uv "github.com/charmbracelet/ultraviolet"
)

// WheelLines is how far one notch of the wheel scrolls.
const WheelLines = 3

// Mouse encodes a mouse event, in the screen's own coordinates, if the program
// has asked for its kind. On the alternate screen, a program that has not gets
// the wheel as arrow keys.
func (t *Terminal) Mouse(event uv.MouseEvent) []byte {
	m, mode := event.Mouse(), t.Modes().Mouse
	code, needs, release := buttonCode(m.Button), MousePress, false
	switch event.(type) {
	case uv.MouseWheelEvent:
		if mode == MouseOff {
			return t.wheelKeys(m.Button)
		}
	case uv.MouseReleaseEvent:
		needs, release = MouseClick, true
	case uv.MouseMotionEvent:
		code, needs = code+32, MouseDrag
		if m.Button == uv.MouseNone {
			needs = MouseMotion
		}
	}
	if mode < needs {
		return nil
	}
	if mode != MousePress {
		code |= int(m.Mod&(uv.ModShift|uv.ModAlt|uv.ModCtrl)) << 2
	}
	return t.mouseReport(code, clamp(m.X, 0, t.cols-1)+1, clamp(m.Y, 0, t.rows-1)+1, release)
}

const noButton = 3

func buttonCode(button uv.MouseButton) int {
	switch {
	case button == uv.MouseNone:
		return noButton
	case button >= uv.MouseBackward:
		return 128 + int(button-uv.MouseBackward)
	case button >= uv.MouseWheelUp:
		return 64 + int(button-uv.MouseWheelUp)
	}
	return int(button - uv.MouseLeft)
}

func (t *Terminal) mouseReport(code, x, y int, release bool) []byte {
	if t.modes&modeMouseSGR != 0 {
		final := 'M'
		if release {
			final = 'm'
		}
		return fmt.Appendf(nil, "\x1b[<%d;%d;%d%c", code, x, y, final)
	}
	if release { // the older forms do not say which button
		code = code&^(64|128) | noButton
	}
	if t.modes&modeMouseURXVT != 0 {
		return fmt.Appendf(nil, "\x1b[%d;%d;%dM", code+32, x, y)
	}
	report := []byte("\x1b[M")
	for _, n := range [...]int{code + 32, x + 32, y + 32} {
		switch {
		case t.modes&modeMouseUTF8 != 0:
			report = utf8.AppendRune(report, rune(n))
		case n > 0xff:
			return nil
		default:
			report = append(report, byte(n))
		}
	}
	return report
}

func (t *Terminal) wheelKeys(button uv.MouseButton) []byte {
	if t.screen != &t.alt || t.modes&modeWheelKeys == 0 || button > uv.MouseWheelDown {
		return nil
	}
	key := uv.Key{Code: uv.KeyDown}
	if button == uv.MouseWheelUp {
		key.Code = uv.KeyUp
	}
	return bytes.Repeat(t.Key(key), WheelLines)
}
