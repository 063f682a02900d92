package term

import (
	"encoding/hex"
	"fmt"
	"strings"
)

const (
	st = "\x1b\\"
	// deviceAttributes claims a VT220 with selective erase, colour and rectangular editing.
	deviceAttributes = "\x1b[?62;6;22;28c"

	// A program that asks and never reads gets no more answers past these.
	maxReplies  = 1 << 16
	maxDeferred = 1024
)

// Outer is what is known of the terminal that shows this one. A query for
// something that is zero here gets no answer, as it would get none there.
type Outer struct {
	Foreground, Background, Cursor Color
	Palette                        [16]Color
	CellWidth, CellHeight          int // in pixels
}

// AwaitOuter holds back answers that depend on the outer terminal until
// [Terminal.SetOuter], and those behind them: programs take the answer to a
// later query to mean that an earlier one has none.
func (t *Terminal) AwaitOuter() { t.awaiting = true }

// SetOuter tells the terminal about the one that shows it.
func (t *Terminal) SetOuter(outer Outer) {
	deferred := t.deferred
	t.outer, t.awaiting, t.deferred = outer, false, nil
	for _, answer := range deferred {
		t.reply(answer())
	}
}

// Replies takes the answers to the program's queries, to be written to its input.
// No answer repeats text that the program chose.
func (t *Terminal) Replies() []byte {
	replies := t.replies
	t.replies = nil
	return replies
}

func (t *Terminal) reply(answer string) {
	switch {
	case len(t.deferred) > 0:
		t.replyFromOuter(func() string { return answer })
	case len(t.replies) < maxReplies:
		t.replies = append(t.replies, answer...)
	}
}

func (t *Terminal) replyf(format string, numbers ...any) { t.reply(fmt.Sprintf(format, numbers...)) }

func (t *Terminal) replyFromOuter(answer func() string) {
	switch {
	case !t.awaiting:
		t.reply(answer())
	case len(t.deferred) < maxDeferred:
		t.deferred = append(t.deferred, answer)
	}
}

func (t *Terminal) reportStatus(what int) {
	switch x, y := t.position(); what {
	case 5:
		t.reply("\x1b[0n")
	case 6:
		t.replyf("\x1b[%d;%dR", y+1, x+1)
	}
}

// privateQuery takes a name as privateCSI does.
func (t *Terminal) privateQuery(name string) {
	switch arg := t.parser.arg(0, 0); {
	case name == ">\x00c" && arg == 0:
		t.reply("\x1b[>1;10;0c")
	case name == "=\x00c" && arg == 0:
		t.reply("\x1bP!|00000000" + st)
	case name == ">\x00q" && arg == 0:
		t.reply("\x1bP>|belay" + st)
	case name == "?\x00u":
		t.replyf("\x1b[?%du", t.screen.kittyFlags())
	case name == "?\x00m" && arg == 4:
		t.replyf("\x1b[>4;%dm", t.otherKeys)
	case name == "?\x00n" && arg == 6:
		x, y := t.position()
		t.replyf("\x1b[?%d;%d;1R", y+1, x+1)
	case name == "?\x00n" && arg == 996:
		t.replyFromOuter(t.colorScheme)
	case name == "?$p":
		t.replyf("\x1b[?%d;%d$y", arg, t.privateModeState(arg))
	}
}

// The states of DECRPM.
const (
	stateUnknown = iota
	stateSet
	stateReset
	stateAlwaysSet
)

func modeState(known, on bool) int {
	switch {
	case !known:
		return stateUnknown
	case on:
		return stateSet
	}
	return stateReset
}

func (t *Terminal) reportANSIMode(number int) {
	mode := ansiMode(number)
	t.replyf("\x1b[%d;%d$y", number, modeState(mode != 0, t.modes&mode != 0))
}

func (t *Terminal) privateModeState(number int) int {
	switch number {
	case 6:
		return modeState(true, t.cur.origin)
	case 47, 1047, 1049:
		return modeState(true, t.screen == &t.alt)
	case 2027: // grapheme clusters
		return stateAlwaysSet
	}
	mode := privateMode(number)
	return modeState(mode != 0, t.modes&mode != 0)
}

// windowOperation is XTWINOPS. Nothing moves or resizes the window, and the
// title is never reported: that would type the program's text as input.
func (t *Terminal) windowOperation(op int) {
	const maxTitles = 10
	switch op {
	case 14:
		t.reportPixels(4, t.cols, t.rows)
	case 16:
		t.reportPixels(6, 1, 1)
	case 18, 19:
		t.replyf("\x1b[%d;%d;%dt", op-10, t.rows, t.cols)
	case 22:
		t.titles = append(t.titles[max(len(t.titles)+1-maxTitles, 0):], t.title)
	case 23:
		if last := len(t.titles) - 1; last >= 0 {
			t.title, t.titles = t.titles[last], t.titles[:last]
		}
	}
}

func (t *Terminal) reportPixels(code, cols, rows int) {
	t.replyFromOuter(func() string {
		if t.outer.CellWidth == 0 {
			return ""
		}
		return fmt.Sprintf("\x1b[%d;%d;%dt", code, rows*t.outer.CellHeight, cols*t.outer.CellWidth)
	})
}

func (t *Terminal) dcs(data string) {
	if name, ok := strings.CutPrefix(data, "$q"); ok {
		t.reportSetting(name)
	} else if names, ok := strings.CutPrefix(data, "+q"); ok {
		for name := range strings.SplitSeq(names, ";") {
			t.reportCapability(name)
		}
	}
}

// reportSetting is DECRQSS.
func (t *Terminal) reportSetting(name string) {
	var value string
	switch name {
	case "m":
		value = string(t.cur.pen.appendParams(nil))
	case "r":
		value = fmt.Sprintf("%d;%d", t.margins.top+1, t.margins.bottom+1)
	case "s":
		value = fmt.Sprintf("%d;%d", t.margins.left+1, t.margins.right+1)
	case " q":
		value = fmt.Sprint(int(t.shape))
	default:
		t.reply("\x1bP0$r" + st)
		return
	}
	t.reply("\x1bP1$r" + value + name + st)
}

// reportCapability is XTGETTCAP, for what xterm-256color's terminfo entry does not tell.
func (t *Terminal) reportCapability(hexName string) {
	name, err := hex.DecodeString(hexName)
	if err != nil {
		name = nil
	}
	var value string
	switch string(name) {
	case "TN", "name":
		value = "xterm-256color"
	case "Co", "colors":
		value = "256"
	case "RGB":
		value = "8/8/8"
	case "Smulx":
		value = "\x1b[4:%p1%dm"
	case "Ms":
		value = "\x1b]52;%p1%s;%p2%s\a"
	case "Tc":
		t.replyf("\x1bP1+r%X"+st, name)
		return
	default:
		t.reply("\x1bP0+r" + st)
		return
	}
	t.replyf("\x1bP1+r%X=%X"+st, name, value)
}
