package term

import (
	"encoding/base64"
	"slices"
	"strconv"
	"strings"
	"unicode"
)

const (
	maxLink   = 4096
	maxLabel  = 512 // bytes of a title or a notification
	maxEvents = 16
)

// Event is a [Bell], a [Notification] or a [Clipboard].
type Event interface{ event() }

// Bell is a BEL.
type Bell struct{}

// Notification is a desktop notification (OSC 9, 99 or 777), free of control characters.
type Notification struct{ Title, Body string }

// Clipboard is a request to put text on the clipboard (OSC 52). A request to read it is never answered.
type Clipboard struct{ Text string }

func (Bell) event()         {}
func (Notification) event() {}
func (Clipboard) event()    {}

// Events takes what has happened since the last call: the latest few, without repeats.
func (t *Terminal) Events() []Event {
	events := t.events
	t.events = nil
	return events
}

func (t *Terminal) emit(e Event) {
	t.events = slices.DeleteFunc(t.events, func(old Event) bool { return old == e })
	t.events = append(t.events[max(len(t.events)+1-maxEvents, 0):], e)
}

// Status is what a program says of itself in OSC 7501.
type Status struct {
	// State is idle, working, blocked, done or error, and empty if it has said nothing.
	State string
	App   string
}

// Status returns the program's latest report.
func (t *Terminal) Status() Status { return t.status }

// Progress is a progress bar (OSC 9;4).
type Progress struct {
	// State is 0 for none, then normal, error, indeterminate and paused.
	State   int
	Percent int
}

// Progress returns the program's progress bar.
func (t *Terminal) Progress() Progress { return t.progress }

func (t *Terminal) osc(text, terminator string) {
	name, data, _ := strings.Cut(text, ";")
	number, err := strconv.Atoi(name)
	if err != nil {
		return
	}
	switch number {
	case 0, 2:
		t.title = label(data)
	case 4, 10, 11, 12, 104, 110, 111, 112:
		t.colorOSC(number, data, terminator)
	case 8:
		t.setLink(data)
	case 9:
		t.notifyOrProgress(data)
	case 52:
		_, encoded, _ := strings.Cut(data, ";")
		if text := decodeBase64(encoded); text != "" {
			t.emit(Clipboard{text})
		}
	case 99:
		t.kittyNotification(data)
	case 777:
		if rest, ok := strings.CutPrefix(data, "notify;"); ok {
			title, body, _ := strings.Cut(rest, ";")
			t.emit(Notification{label(title), label(body)})
		}
	case 7501:
		t.setStatus(data, terminator)
	}
}

// label makes text safe to show, or to put into a sequence for the outer terminal.
func label(text string) string {
	return strings.Map(func(r rune) rune {
		switch {
		case unicode.IsGraphic(r), unicode.Is(unicode.Co, r):
			return r
		case unicode.IsSpace(r):
			return ' '
		}
		return -1
	}, strings.ToValidUTF8(text[:min(len(text), maxLabel)], ""))
}

func decodeBase64(text string) string {
	decoded, err := base64.RawStdEncoding.DecodeString(strings.TrimRight(text, "="))
	if err != nil {
		return ""
	}
	return string(decoded)
}

// setLink is OSC 8. Only printable ASCII is kept, since links are passed on to the outer terminal.
func (t *Terminal) setLink(data string) {
	t.cur.pen.link = 0
	if linkAddress(data) == "" || len(data) > maxLink {
		return
	}
	const digits = "0123456789ABCDEF"
	link := make([]byte, 0, len(data))
	for _, b := range []byte(data) {
		if b > ' ' && b < del {
			link = append(link, b)
		} else {
			link = append(link, '%', digits[b>>4], digits[b&15])
		}
	}
	t.tidyTexts()
	t.cur.pen.link = t.texts.intern(link)
}

func linkAddress(link string) string {
	_, address, _ := strings.Cut(link, ";")
	return address
}

// notifyOrProgress is OSC 9: iTerm2's notification, or one of ConEmu's numbered commands.
func (t *Terminal) notifyOrProgress(data string) {
	command, rest, _ := strings.Cut(data, ";")
	switch number, err := strconv.Atoi(command); {
	case err != nil && data != "":
		t.emit(Notification{Body: label(data)})
	case number == 4:
		first, second, _ := strings.Cut(rest, ";")
		state, _ := strconv.Atoi(first)    // anything else removes the bar
		percent, _ := strconv.Atoi(second) // optional
		t.progress = Progress{clamp(state, 0, 4), clamp(percent, 0, 100)}
	}
}

// field finds a key's value in a list like "a=1:b=2".
func field(list, key string) string {
	for pair := range strings.SplitSeq(list, ":") {
		if k, value, _ := strings.Cut(pair, "="); k == key {
			return value
		}
	}
	return ""
}

// kittyNotification is OSC 99, which sends the title and the body in parts.
func (t *Terminal) kittyNotification(data string) {
	keys, text, _ := strings.Cut(data, ";")
	if field(keys, "e") == "1" {
		text = decodeBase64(text)
	}
	switch field(keys, "p") {
	case "", "title":
		t.notice.Title = label(t.notice.Title + text)
	case "body":
		t.notice.Body = label(t.notice.Body + text)
	}
	if field(keys, "d") != "0" && t.notice != (Notification{}) {
		t.emit(t.notice)
		t.notice = Notification{}
	}
}

// setStatus is OSC 7501. Records with an id describe parts of the program, and are passed over.
func (t *Terminal) setStatus(data, terminator string) {
	if data == "?" {
		t.reply("\x1b]7501;?" + terminator)
	}
	if field(data, "id") != "" {
		return
	}
	switch state := field(data, "state"); state {
	case "idle", "working", "blocked", "done", "error":
		t.status = Status{State: state, App: label(field(data, "app"))}
	case "clear":
		t.status = Status{}
	}
}
