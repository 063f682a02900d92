package term

import (
	"math/bits"
	"strconv"
)

// sgrAttrs gives each attribute's codes. The underlines have sub-parameters instead.
var sgrAttrs = [...]struct {
	attr    Attr
	on, off int
}{
	{Bold, 1, 22}, {Faint, 2, 22}, {Italic, 3, 23}, {Blink, 5, 25},
	{Reverse, 7, 27}, {Conceal, 8, 28}, {Strike, 9, 29}, {Overline, 53, 55},
}

// apply is SGR.
func (s *Style) apply(p *parser) {
	if p.count == 0 {
		s.applyCode(0)
	}
	for i := 0; i < p.count; i++ {
		code := p.params[i]
		subs := p.params[i+1 : i+1+bits.TrailingZeros32(^(p.subs>>(i+1)))]
		i += len(subs)
		switch {
		case code == 4 && len(subs) > 0:
			s.underline(subs[0])
		case code == 38 || code == 48 || code == 58:
			if len(subs) == 0 {
				var taken int
				subs, taken = colorArgs(p.params[i+1 : p.count])
				i += taken
			}
			s.extendedColor(code, subs)
		default:
			s.applyCode(code)
		}
	}
}

// colorArgs takes the parameters of an extended colour that is written with semicolons.
func colorArgs(rest []int) (args []int, n int) {
	n = 2
	if len(rest) > 0 && rest[0] == 2 {
		n = 4
	}
	n = min(n, len(rest))
	return rest[:n], n
}

func (s *Style) extendedColor(code int, args []int) {
	var c Color
	switch {
	case len(args) >= 2 && args[0] == 5 && args[1] <= 0xff:
		c = colorIndexed | Color(args[1])
	case len(args) >= 4 && args[0] == 2:
		rgb := args[min(len(args), 5)-3:] // the colon form may name a colour space first
		if rgb[0]|rgb[1]|rgb[2] > 0xff {
			return
		}
		c = colorRGB | Color(rgb[0]<<16|rgb[1]<<8|rgb[2])
	default:
		return
	}
	switch code {
	case 38:
		s.Fg = c
	case 48:
		s.Bg = c
	default:
		s.UnderlineColor = c
	}
}

func (s *Style) underline(kind int) {
	if kind <= 5 {
		s.Attr = s.Attr&^anyUnderline | Underline<<kind>>1&anyUnderline
	}
}

func (s *Style) applyCode(code int) {
	switch {
	case code == 0:
		*s = Style{Attr: s.Attr & protected}
	case code >= 30 && code <= 37:
		s.Fg = colorBasic | Color(code-30)
	case code >= 40 && code <= 47:
		s.Bg = colorBasic | Color(code-40)
	case code >= 90 && code <= 97:
		s.Fg = colorBasic | Color(code-90+8)
	case code >= 100 && code <= 107:
		s.Bg = colorBasic | Color(code-100+8)
	default:
		s.applySwitch(code)
	}
}

func (s *Style) applySwitch(code int) {
	switch code {
	case 39:
		s.Fg = 0
	case 49:
		s.Bg = 0
	case 59:
		s.UnderlineColor = 0
	case 4:
		s.underline(1)
	case 21:
		s.underline(2)
	case 24:
		s.underline(0)
	case 6:
		s.Attr |= Blink
	default:
		for _, a := range sgrAttrs {
			switch code {
			case a.on:
				s.Attr |= a.attr
			case a.off:
				s.Attr &^= a.attr
			}
		}
	}
}

// appendParams writes the SGR parameters that give this style from any other.
func (s *Style) appendParams(out []byte) []byte {
	out = append(out, '0')
	for _, a := range sgrAttrs {
		if s.Attr&a.attr != 0 {
			out = appendParam(out, a.on)
		}
	}
	if under := s.Attr & anyUnderline; under != 0 {
		out = appendParam(out, 4)
		if under != Underline {
			out = strconv.AppendInt(append(out, ':'), int64(bits.Len32(uint32(under/Underline))), 10)
		}
	}
	return appendColor(appendColor(appendColor(out, 38, s.Fg), 48, s.Bg), 58, s.UnderlineColor)
}

func appendParam(out []byte, n int) []byte { return strconv.AppendInt(append(out, ';'), int64(n), 10) }

func appendColor(out []byte, code int, c Color) []byte {
	n, _ := c.Index()
	switch c & colorKind {
	case colorBasic:
		return appendParam(out, code-8+n%8+n/8*60)
	case colorIndexed:
		return appendParam(appendParam(appendParam(out, code), 5), n)
	case colorRGB:
		r, g, b := c.Channels()
		return appendParam(appendParam(appendParam(appendParam(appendParam(out, code), 2), r), g), b)
	}
	return out
}
