package pane

import (
	"bytes"
	"fmt"
	"os"
	"strings"
	"sync"

	tea "charm.land/bubbletea/v2"
	uv "github.com/charmbracelet/ultraviolet"
	"golang.org/x/sys/unix"
)

const (
	pasteStart = "\x1b[200~"
	pasteEnd   = "\x1b[201~"
	// pasteStandIn is pasted in place of the real text.
	pasteStandIn = "\u2060belay\u2060"
	// A longer paste arrives as several.
	maxPaste = 16 << 20
	// escapeMillis is how long the rest of a sequence may take to follow its ESC.
	escapeMillis = 8
	// growth bounds how much longer input gets when it is rewritten.
	growth = 8
)

// keyboard stands between the outer terminal and bubbletea's reader, which
// holds Esc and Alt with a key until 50 ms after the last input, and drops
// whatever in a paste it takes for a sequence. Those keys are rewritten in
// their kitty form, and a paste goes round the reader.
type keyboard struct {
	*os.File
	carry   []byte // the start of a sequence whose rest is ready to be read
	pasting bool
	paste   []byte

	mu     sync.Mutex
	pastes []string
}

// Read is called only when the terminal has input, so it keeps back nothing that is complete.
func (k *keyboard) Read(out []byte) (int, error) {
	in := make([]byte, len(out)/growth)
	n, err := k.File.Read(in)
	return copy(out, k.rewrite(append(k.carry, in[:n]...), k.moreComes)), err
}

func (k *keyboard) moreComes() bool {
	for {
		n, err := unix.Poll([]unix.PollFd{{Fd: int32(k.Fd()), Events: unix.POLLIN}}, escapeMillis)
		if err != unix.EINTR {
			return n > 0
		}
	}
}

func (k *keyboard) rewrite(in []byte, moreComes func() bool) (out []byte) {
	k.carry = nil
	for len(in) > 0 {
		switch {
		case k.pasting:
			var done bool
			if in, done = k.collect(in); done {
				out = append(out, pasteStart+pasteStandIn+pasteEnd...)
			}
		case bytes.HasPrefix(in, []byte(pasteStart)):
			k.pasting, in = true, in[len(pasteStart):]
		case len(in) < len(pasteStart) && strings.HasPrefix(pasteStart, string(in)) && moreComes():
			k.carry = in
			return out
		default:
			key, n := rewriteKey(in)
			out, in = append(out, key...), in[n:]
		}
	}
	return out
}

// rewriteKey takes one byte, or an ESC and the key that it gives Alt to.
func rewriteKey(in []byte) (out []byte, taken int) {
	const esc = 0x1b
	switch {
	case in[0] != esc:
		return in[:1], 1
	case len(in) == 1, in[1] == esc && !bytes.HasPrefix(in[2:], []byte("[")):
		return []byte("\x1b[27u"), 1
	case in[1] >= 0x80, strings.IndexByte("\x1b[]OPX^_\\", in[1]) >= 0:
		return in[:1], 1
	}
	var decoder uv.EventDecoder
	_, event := decoder.Decode(in[:2])
	key, _ := event.(uv.KeyPressEvent)
	return fmt.Appendf(nil, "\x1b[%d;%du", key.Code, key.Mod+1), 2
}

// collect adds to the paste, and returns what follows its end.
func (k *keyboard) collect(in []byte) (rest []byte, done bool) {
	from := max(len(k.paste)-len(pasteEnd), 0)
	k.paste = append(k.paste, in...)
	text := k.paste
	switch end := bytes.Index(text[from:], []byte(pasteEnd)); {
	case end >= 0:
		text, rest = text[:from+end], text[from+end+len(pasteEnd):]
		k.pasting, k.paste = false, nil
	case len(text) > maxPaste:
		text, k.paste = text[:from], bytes.Clone(text[from:])
	default:
		return nil, false
	}
	k.mu.Lock()
	defer k.mu.Unlock()
	k.pastes = append(k.pastes, string(text))
	return rest, true
}

// restorePaste is the filter that puts a paste's text back.
func (k *keyboard) restorePaste(_ tea.Model, msg tea.Msg) tea.Msg {
	paste, ok := msg.(tea.PasteMsg)
	if !ok || paste.Content != pasteStandIn {
		return msg
	}
	k.mu.Lock()
	defer k.mu.Unlock()
	if len(k.pastes) == 0 {
		return msg
	}
	paste.Content, k.pastes[0], k.pastes = k.pastes[0], "", k.pastes[1:]
	return paste
}
