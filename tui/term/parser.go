package term

import "unicode/utf8"

const (
	maxParams = 32
	maxParam  = 65535
	// maxString bounds an OSC or DCS string; a longer one is dropped whole. It
	// has room for a megabyte in base64.
	maxString = 3 << 19

	bel = 0x07
	can = 0x18
	sub = 0x1a
	esc = 0x1b
	del = 0x7f
)

type parserState uint8

const (
	inGround parserState = iota
	inEscape
	inCSI
	inString
	inStringEscape
)

// parser is DEC's state machine for UTF-8 alone: a byte above 0x7f is never a
// control, so the 0x9c inside "✳" does not end a title.
type parser struct {
	state   parserState
	partial []byte // the start of a rune that the last Write cut off

	params  [maxParams]int
	count   int
	subs    uint32 // bit i: params[i] follows a colon
	private byte   // one of <=>?
	inter   byte
	invalid bool

	kind byte // the character that opened the string
	data []byte
}

// arg returns a parameter, or otherwise where it is missing or zero.
func (p *parser) arg(i, otherwise int) int {
	if i >= p.count || p.params[i] == 0 {
		return otherwise
	}
	return p.params[i]
}

// Write interprets a program's output, which may be cut anywhere. It never fails.
func (t *Terminal) Write(out []byte) (int, error) {
	for rest := t.finishRune(out); len(rest) > 0; {
		var n int
		switch t.parser.state {
		case inGround:
			n = t.ground(rest)
		case inEscape:
			n = t.escapeByte(rest[0])
		case inCSI:
			n = t.csiBytes(rest)
		case inString:
			n = t.stringBytes(rest)
		case inStringEscape:
			n = t.stringEscape(rest[0])
		}
		rest = rest[n:]
	}
	return len(out), nil
}

// finishRune completes the rune that the last Write cut off, and returns the rest of out.
func (t *Terminal) finishRune(out []byte) []byte {
	p := &t.parser
	for len(p.partial) > 0 && len(out) > 0 {
		p.partial = append(p.partial, out[0])
		if !utf8.FullRune(p.partial) {
			out = out[1:]
			continue
		}
		r, size := utf8.DecodeRune(p.partial)
		if size > 1 {
			t.printRune(r)
			out = out[1:]
		} else {
			for range len(p.partial) - 1 {
				t.printRune(utf8.RuneError)
			}
		}
		p.partial = p.partial[:0]
	}
	return out
}

// ground takes text and controls up to the next escape, and returns the bytes taken.
func (t *Terminal) ground(out []byte) int {
	for i := 0; i < len(out); {
		switch b := out[i]; {
		case b >= ' ' && b < del:
			end := i + 1
			for end < len(out) && out[end]-' ' < del-' ' {
				end++
			}
			t.printASCII(out[i:end])
			i = end
		case b == esc:
			t.beginEscape()
			return i + 1
		case b < utf8.RuneSelf:
			t.control(b)
			i++
		case !utf8.FullRune(out[i:]):
			t.parser.partial = append(t.parser.partial, out[i:]...)
			return len(out)
		default:
			r, size := utf8.DecodeRune(out[i:])
			t.printRune(r)
			i += size
		}
	}
	return len(out)
}

func (t *Terminal) beginEscape() {
	p := &t.parser
	p.state = inEscape
	p.count, p.subs, p.private, p.inter, p.invalid = 0, 0, 0, 0, false
}

// interrupt handles a control or a byte above ASCII inside a sequence, and returns the bytes taken.
func (t *Terminal) interrupt(b byte) int {
	switch {
	case b == esc:
		t.beginEscape()
	case b == can || b == sub:
		t.parser.state = inGround
	case b > del:
		t.parser.state = inGround
		return 0
	default:
		t.control(b)
	}
	return 1
}

func (p *parser) intermediate(b byte) {
	p.invalid = p.invalid || p.inter != 0
	p.inter = b
}

func (t *Terminal) escapeByte(b byte) int {
	p := &t.parser
	switch {
	case b < ' ' || b >= del:
		return t.interrupt(b)
	case b < '0':
		p.intermediate(b)
	case p.inter == 0 && b == '[':
		p.state = inCSI
	case p.inter == 0 && (b == ']' || b == 'P' || b == '_' || b == '^' || b == 'X'):
		p.state, p.kind, p.data = inString, b, p.data[:0]
	default:
		p.state = inGround
		if !p.invalid {
			t.escape(p.inter, b)
		}
	}
	return 1
}

func (t *Terminal) csiBytes(out []byte) int {
	p := &t.parser
	for i, b := range out {
		switch {
		case b >= '0' && b <= ';':
			p.paramByte(b)
		case b >= '@' && b < del:
			p.state = inGround
			if !p.invalid {
				t.csi(b)
			}
			return i + 1
		case b >= '<' && b <= '?':
			p.invalid = p.invalid || p.count > 0 || p.private != 0
			p.private = b
		case b >= ' ' && b < '0':
			p.intermediate(b)
		default:
			return i + t.interrupt(b)
		}
	}
	return len(out)
}

func (p *parser) paramByte(b byte) {
	if p.count == 0 {
		p.count, p.params[0] = 1, 0
	}
	switch {
	case b <= '9':
		last := &p.params[p.count-1]
		*last = min(*last*10+int(b-'0'), maxParam)
	case p.count == maxParams:
		p.invalid = true
	default:
		if b == ':' {
			p.subs |= 1 << p.count
		}
		p.params[p.count] = 0
		p.count++
	}
}

func (t *Terminal) stringBytes(out []byte) int {
	p := &t.parser
	end := 0
	for end < len(out) && out[end] >= ' ' {
		end++
	}
	if len(p.data)+end > maxString {
		p.invalid = true
	} else {
		p.data = append(p.data, out[:end]...)
	}
	if end == len(out) {
		return end
	}
	switch b := out[end]; {
	case b == esc:
		p.state = inStringEscape
	case b == can || b == sub:
		p.state = inGround
	case b == bel && p.kind == ']':
		t.endString("\a")
	}
	return end + 1
}

// stringEscape ends the string at ST. Any other escape abandons it.
func (t *Terminal) stringEscape(b byte) int {
	if b != '\\' {
		t.beginEscape()
		return 0
	}
	t.endString(st)
	return 1
}

func (t *Terminal) endString(terminator string) {
	p := &t.parser
	p.state = inGround
	switch {
	case p.invalid:
	case p.kind == ']':
		t.osc(string(p.data), terminator)
	case p.kind == 'P':
		t.dcs(string(p.data))
	}
}
