package term

import (
	"fmt"
	"strconv"
	"strings"
)

// A slot is a colour that can be asked for and redefined: 0 to 255 are the
// palette, and these follow it in the order of OSC 10, 11 and 12.
const (
	slotForeground = 256 + iota
	slotBackground
	slotCursor
)

// ParseColor reads a colour as X11 writes it: rgb:R/G/B or #RGB, with one to four hex digits a channel.
func ParseColor(spec string) (Color, bool) {
	var parts []string
	if rest, ok := strings.CutPrefix(spec, "rgb:"); ok {
		parts = strings.Split(rest, "/")
	} else if rest, ok := strings.CutPrefix(spec, "#"); ok && len(rest)%3 == 0 {
		n := len(rest) / 3
		parts = []string{rest[:n], rest[n : 2*n], rest[2*n:]}
	}
	if len(parts) != 3 {
		return 0, false
	}
	var c Color
	for _, part := range parts {
		value, err := strconv.ParseUint(part, 16, 16)
		if err != nil || len(part) > 4 {
			return 0, false
		}
		full := Color(1)<<(4*len(part)) - 1
		c = c<<8 | (Color(value)*0xff+full/2)/full
	}
	return colorRGB | c, true
}

// slotColor is the true colour in a slot, or zero if it is not known.
func (t *Terminal) slotColor(slot int) Color {
	switch c, ok := t.overrides[slot]; {
	case ok:
		return c
	case slot < len(t.outer.Palette):
		return t.outer.Palette[slot]
	case slot >= slotForeground:
		return [...]Color{t.outer.Foreground, t.outer.Background, t.outer.Cursor}[slot-slotForeground]
	case slot >= 232: // the greys
		return colorRGB | Color(8+10*(slot-232))*0x010101
	}
	levels, n := [...]uint8{0, 95, 135, 175, 215, 255}, slot-16
	return RGB(levels[n/36], levels[n/6%6], levels[n%6])
}

// setSlot redefines a colour, for this terminal's own cells alone, or reports it if spec is "?".
func (t *Terminal) setSlot(slot int, spec, terminator string) {
	if c, ok := ParseColor(spec); ok {
		if t.overrides == nil {
			t.overrides = map[int]Color{}
		}
		t.overrides[slot] = c
	}
	if spec != "?" {
		return
	}
	t.replyFromOuter(func() string {
		c := t.slotColor(slot)
		if c == 0 {
			return ""
		}
		name := "4;" + strconv.Itoa(slot)
		if slot >= slotForeground {
			name = strconv.Itoa(10 + slot - slotForeground)
		}
		r, g, b := c.Channels()
		return fmt.Sprintf("\x1b]%s;rgb:%04x/%04x/%04x%s", name, r*0x101, g*0x101, b*0x101, terminator)
	})
}

// colorOSC handles OSC 4 and 10 to 12, which set or ask, and 104 and 110 to 112, which reset.
func (t *Terminal) colorOSC(number int, data, terminator string) {
	args := strings.SplitN(data, ";", 2*slotForeground+1)
	switch {
	case number == 4:
		for ; len(args) >= 2; args = args[2:] {
			if slot, err := strconv.ParseUint(args[0], 10, 8); err == nil {
				t.setSlot(int(slot), args[1], terminator)
			}
		}
	case number == 104 && data == "":
		for slot := range slotForeground {
			delete(t.overrides, slot)
		}
	case number == 104:
		for _, arg := range args {
			if slot, err := strconv.ParseUint(arg, 10, 8); err == nil {
				delete(t.overrides, int(slot))
			}
		}
	case number >= 110:
		delete(t.overrides, slotForeground+number-110)
	default:
		for i, spec := range args[:min(len(args), 13-number)] {
			t.setSlot(slotForeground+number-10+i, spec, terminator)
		}
	}
}

// colorScheme answers whether the background is dark (1) or light (2).
func (t *Terminal) colorScheme() string {
	background := t.slotColor(slotBackground)
	if background == 0 {
		return ""
	}
	if r, g, b := background.Channels(); 299*r+587*g+114*b > 128*1000 {
		return "\x1b[?997;2n"
	}
	return "\x1b[?997;1n"
}

// redefined gives a style the colours that the program has put in place of the outer terminal's.
func (t *Terminal) redefined(s Style) Style {
	resolve := func(c Color, slot int) Color {
		if n, ok := c.Index(); ok {
			slot = n
		} else if c != 0 {
			return c
		}
		if override, ok := t.overrides[slot]; ok {
			return override
		}
		return c
	}
	s.Fg, s.Bg = resolve(s.Fg, slotForeground), resolve(s.Bg, slotBackground)
	return s
}
