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
