package event

import (
	"strings"
	"testing"
	"unicode"
	"unicode/utf8"
)

func FuzzPrintable(f *testing.F) {
	f.Add("plain é 日本 \x1b[2J\r\n\u202e\u009b\xff\u2028")
	f.Fuzz(func(t *testing.T, text string) {
		got := Printable(text)
		if !utf8.ValidString(got) || strings.ContainsFunc(got, func(r rune) bool { return !unicode.IsGraphic(r) }) || Printable(got) != got {
			t.Errorf("%q gave %q", text, got)
		}
	})
}

func TestPrintableShowsWhatWasThere(t *testing.T) {
	if got, want := Printable("é\x1b\n\u202e\xff"), `é\x1b\n\u{202e}\xff`; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestAReaderThatFallsBehindGetsTheLatest(t *testing.T) {
	var feed Feed
	_, changed := feed.Since(0)
	for range FeedSize + 5 {
		feed.Add(Event{})
	}
	<-changed
	events, _ := feed.Since(0)
	if len(events) != FeedSize || events[0].Seq != 6 || events[FeedSize-1].Seq != FeedSize+5 {
		t.Errorf("%d events, from %d", len(events), events[0].Seq)
	}
	if events, _ = feed.Since(FeedSize + 3); len(events) != 2 || events[0].Seq != FeedSize+4 {
		t.Errorf("%+v", events)
	}
}

func TestRead(t *testing.T) {
	const line = `{"v":1,"seq":1,"time":"2026-01-02T03:04:05Z","run":"r","kind":"file","op":"read","target":"/p/.env","decision":"deny","rule":"secrets","pid":7}` + "\n"
	for text, want := range map[string]string{
		line + line[:40]:  "denied read `/p/.env` by rule \"secrets\"",
		line + "damage\n": "line 2",
		`{"v":99}` + "\n": "upgrade belay",
	} {
		var last string
		for e, err := range Read(strings.NewReader(text)) {
			if last = e.Sentence(); err != nil {
				last = err.Error()
			}
		}
		if !strings.Contains(last, want) {
			t.Errorf("got %q, want %q", last, want)
		}
	}
}
