package term

func (t *Terminal) control(b byte) {
	switch b {
	case bel:
		t.emit(Bell{})
	case '\b':
		t.moveLeft(1)
	case '\t':
		t.tabForward(1)
	case '\n', '\v', '\f':
		t.index()
		if t.modes&modeNewline != 0 {
			t.carriageReturn()
		}
	case '\r':
		t.carriageReturn()
	case 0x0e: // SO
		t.cur.shift = 1
	case 0x0f: // SI
		t.cur.shift = 0
	}
}

func (t *Terminal) escape(inter, final byte) {
	switch {
	case inter == 0:
		t.plainEscape(final)
	case inter == '#' && final == '8':
		t.alignmentPattern()
	case inter >= '(' && inter <= '+':
		if final != '0' && final != 'A' {
			final = 0
		}
		t.cur.charsets[inter-'('] = final
	}
}

func (t *Terminal) plainEscape(final byte) {
	switch final {
	case '6':
		t.indexSideways(-1)
	case '7':
		t.saveCursor()
	case '8':
		t.restoreCursor()
	case '9':
		t.indexSideways(1)
	case '=', '>':
		t.modes.set(modeKeypad, final == '=')
	case 'D':
		t.index()
	case 'E':
		t.index()
		t.carriageReturn()
	case 'H':
		t.tabs[t.cur.x] = true
	case 'M':
		t.reverseIndex()
	case 'N', 'O':
		t.cur.singleShift = 2 + final - 'N'
	case 'Z':
		t.reply(deviceAttributes)
	case 'c':
		t.reset()
	case 'n', 'o':
		t.cur.shift = 2 + final - 'n'
	}
}

func (t *Terminal) csi(final byte) {
	p := &t.parser
	switch {
	case p.private != 0:
		t.privateCSI(string([]byte{p.private, p.inter, final}))
	case p.inter != 0:
		t.intermediateCSI(string([]byte{p.inter, final}))
	case final == 'm':
		t.cur.pen.apply(p)
	default:
		if !t.moveCSI(final) && !t.editCSI(final) {
			t.stateCSI(final)
		}
	}
}

func (t *Terminal) moveCSI(final byte) bool {
	n := t.parser.arg(0, 1)
	x, y := t.position()
	switch final {
	case 'A':
		t.moveDown(-n)
	case 'B':
		t.moveDown(n)
	case 'C':
		t.moveRight(n)
	case 'D':
		t.moveLeft(n)
	case 'E':
		t.moveDown(n)
		t.carriageReturn()
	case 'F':
		t.moveDown(-n)
		t.carriageReturn()
	case 'G', '`':
		t.moveTo(n-1, y)
	case 'H', 'f':
		t.moveTo(t.parser.arg(1, 1)-1, n-1)
	case 'I':
		t.tabForward(n)
	case 'Z':
		t.tabBack(n)
	case 'a':
		t.moveTo(x+n, y)
	case 'd':
		t.moveTo(x, n-1)
	case 'e':
		t.moveTo(x, y+n)
	default:
		return false
	}
	return true
}

func (t *Terminal) editCSI(final byte) bool {
	n := t.parser.arg(0, 1)
	switch final {
	case '@':
		t.insertCells(n)
	case 'P':
		t.insertCells(-n)
	case 'J':
		t.eraseDisplay(t.parser.arg(0, 0), false)
	case 'K':
		t.eraseLine(t.parser.arg(0, 0), false)
	case 'L':
		t.deleteLines(-n)
	case 'M':
		t.deleteLines(n)
	case 'S':
		t.scrollUp(n)
	case 'T':
		if t.parser.count <= 1 { // with more, it asks for highlight tracking
			t.scroll(t.margins, -n)
		}
	case 'X':
		t.eraseCells(n)
	case 'b':
		t.repeatLast(n)
	default:
		return false
	}
	return true
}

func (t *Terminal) stateCSI(final byte) {
	p := &t.parser
	switch final {
	case 'c':
		if p.arg(0, 0) == 0 {
			t.reply(deviceAttributes)
		}
	case 'g':
		t.clearTabs(p.arg(0, 0))
	case 'h', 'l':
		for _, number := range p.params[:p.count] {
			t.modes.set(ansiMode(number), final == 'h')
		}
	case 'n':
		t.reportStatus(p.arg(0, 0))
	case 'r':
		t.setMargins(p.arg(0, 1), p.arg(1, t.rows))
	case 's':
		if t.modes&modeSideMargins != 0 {
			t.setSideMargins(p.arg(0, 1), p.arg(1, t.cols))
		} else {
			t.saveCursor()
		}
	case 't':
		t.windowOperation(p.arg(0, 0))
	case 'u':
		t.restoreCursor()
	}
}

func (t *Terminal) intermediateCSI(name string) {
	p := &t.parser
	switch name {
	case " @":
		t.shiftColumns(t.margins.left, -p.arg(0, 1))
	case " A":
		t.shiftColumns(t.margins.left, p.arg(0, 1))
	case " q":
		if shape := CursorShape(p.arg(0, 0)); shape <= SteadyBar {
			t.shape = shape
		}
	case "!p":
		t.softReset()
	case `"q`:
		t.cur.pen.Attr &^= protected
		if p.arg(0, 0) == 1 {
			t.cur.pen.Attr |= protected
		}
	case "$p":
		t.reportANSIMode(p.arg(0, 0))
	case "$v":
		t.copyRect()
	case "$x":
		t.fillRect()
	case "$z", "${":
		t.erase(t.rectArg(0), name == "${")
	case "'}":
		t.insertColumns(p.arg(0, 1))
	case "'~":
		t.insertColumns(-p.arg(0, 1))
	}
}

// privateCSI takes the private marker, the intermediate or a zero, and the final byte.
func (t *Terminal) privateCSI(name string) {
	p := &t.parser
	switch name {
	case "?\x00h", "?\x00l", "?\x00s", "?\x00r":
		for _, number := range p.params[:p.count] {
			t.changePrivateMode(number, name[2])
		}
	case "?\x00J":
		t.eraseDisplay(p.arg(0, 0), true)
	case "?\x00K":
		t.eraseLine(p.arg(0, 0), true)
	case "?\x00W":
		if p.arg(0, 0) == 5 {
			t.tabs = fitTabs(nil, t.cols)
		}
	case ">\x00m", ">\x00n":
		if p.arg(0, 4) == 4 {
			t.otherKeys = min(p.arg(1, 0), 2)
		}
	case ">\x00u", "<\x00u", "=\x00u":
		t.screen.changeKitty(p)
	default:
		t.privateQuery(name)
	}
}
