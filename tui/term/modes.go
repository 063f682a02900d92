package term

type modeSet uint32

const (
	modeInsert modeSet = 1 << iota
	modeNewline
	modeCursorKeys
	modeReverseVideo
	modeWrap
	modeCursorVisible
	modeReverseWrap
	modeKeypad
	modeBackspaceKey
	modeSideMargins
	modeMousePress
	modeMouseClick
	modeMouseDrag
	modeMouseMotion
	modeMouseUTF8
	modeMouseSGR
	modeMouseURXVT
	modeFocus
	modeWheelKeys
	modePaste
	modeSync

	mouseTracking = modeMousePress | modeMouseClick | modeMouseDrag | modeMouseMotion
	defaultModes  = modeWrap | modeCursorVisible | modeWheelKeys
)

func (m *modeSet) set(modes modeSet, on bool) {
	*m &^= modes
	if on {
		*m |= modes
	}
}

func ansiMode(number int) modeSet {
	switch number {
	case 4:
		return modeInsert
	case 20:
		return modeNewline
	}
	return 0
}

// privateModes are the DEC private modes that are kept as a bit.
var privateModes = [...]struct {
	number int
	mode   modeSet
}{
	{1, modeCursorKeys}, {5, modeReverseVideo}, {7, modeWrap}, {9, modeMousePress},
	{25, modeCursorVisible}, {45, modeReverseWrap}, {66, modeKeypad}, {67, modeBackspaceKey},
	{69, modeSideMargins}, {1000, modeMouseClick}, {1002, modeMouseDrag}, {1003, modeMouseMotion},
	{1004, modeFocus}, {1005, modeMouseUTF8}, {1006, modeMouseSGR}, {1007, modeWheelKeys},
	{1015, modeMouseURXVT}, {2004, modePaste}, {2026, modeSync},
}

func privateMode(number int) modeSet {
	for _, m := range privateModes {
		if m.number == number {
			return m.mode
		}
	}
	return 0
}

// changePrivateMode sets (h), resets (l), saves (s) or restores (r) a mode.
func (t *Terminal) changePrivateMode(number int, verb byte) {
	mode := privateMode(number)
	switch {
	case verb == 'h' || verb == 'l':
		t.setPrivateMode(number, verb == 'h')
	case verb == 's':
		t.savedModes.set(mode, t.modes&mode != 0)
	case mode != 0:
		t.setPrivateMode(number, t.savedModes&mode != 0)
	}
}

func (t *Terminal) setPrivateMode(number int, on bool) {
	mode := privateMode(number)
	switch {
	case number == 6:
		t.cur.origin = on
		t.moveTo(0, 0)
	case number == 47 || number >= 1047 && number <= 1049:
		t.switchScreen(number, on)
	case mode&mouseTracking != 0:
		t.modes &^= mouseTracking
	case mode == modeSideMargins && !on:
		t.margins.left, t.margins.right = 0, t.cols-1
	case mode == modeSync && on && t.modes&modeSync == 0:
		t.freeze()
	}
	t.modes.set(mode, on)
}

// switchScreen handles 47 (switch), 1047 (and clear on leaving), 1048 (save the
// cursor) and 1049 (save, switch and clear on entering).
func (t *Terminal) switchScreen(number int, on bool) {
	saves, inAlt := number >= 1048, t.screen == &t.alt
	if on && saves {
		t.saveCursor()
	}
	if number != 1048 && on != inAlt {
		t.screen = &t.main
		if on {
			t.screen = &t.alt
		}
		if on && number == 1049 || !on && number == 1047 {
			for _, l := range t.alt.lines {
				l.fill(0, t.cols, t.blank())
			}
		}
	}
	if !on && saves {
		t.restoreCursor()
	}
}

// MouseMode says which mouse events a program wants.
type MouseMode int

// The mouse modes. Each includes those before it.
const (
	MouseOff MouseMode = iota
	MousePress
	MouseClick
	MouseDrag
	MouseMotion
)

// Modes are the modes that matter to whoever shows the terminal and feeds it input.
type Modes struct {
	AltScreen bool
	Mouse     MouseMode
	Paste     bool // bracketed
	Focus     bool
	Kitty     int  // the kitty keyboard flags
	OtherKeys int  // xterm's modifyOtherKeys level
	Sync      bool // a synchronized update is under way
}

// Modes returns the modes that the program has set.
func (t *Terminal) Modes() Modes {
	m := Modes{
		AltScreen: t.screen == &t.alt,
		Paste:     t.modes&modePaste != 0,
		Focus:     t.modes&modeFocus != 0,
		Kitty:     t.screen.kittyFlags(),
		OtherKeys: t.otherKeys,
		Sync:      t.modes&modeSync != 0,
	}
	for bit := t.modes & mouseTracking; bit >= modeMousePress; bit >>= 1 {
		m.Mouse++
	}
	return m
}
