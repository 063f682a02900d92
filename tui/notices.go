package tui

import (
	"slices"
	"strings"
	"time"

	"belay/policy"
	"belay/supervisor/event"
	"belay/tui/feed"
	"belay/tui/keys"
	"belay/tui/theme"
	"belay/tui/widget"
	"belay/tui/words"
)

const (
	toastTime  = 4 * time.Second
	noticeTime = 12 * time.Second
	// noticeLeast is how long a notice stays however the user types.
	noticeLeast = 2 * time.Second
	maxNotices  = 4
)

// notices are what belay has to say for a while.
type notices struct {
	// toast is a few words on the status line.
	toast  string
	toasts int
	// whole are shown above the status line with nothing cut, until a key or noticeTime.
	whole []notice
	since time.Time
}

type notice struct {
	text  string
	fault bool
}

func (a *app) toast(text string) {
	n := &a.notices
	n.toast = text
	n.toasts++
	this := n.toasts
	a.after(toastTime, func() {
		if n.toasts == this {
			n.toast = ""
		}
	})
}

func (a *app) tell(what notice) {
	n, now := &a.notices, time.Now()
	n.whole = slices.DeleteFunc(n.whole, func(old notice) bool { return old == what })
	n.whole, n.since, a.chrome = append(n.whole[max(0, len(n.whole)+1-maxNotices):], what), now, nil
	a.after(noticeTime, func() {
		if n.since.Equal(now) {
			n.whole = nil
		}
	})
}

// report shows an error, and reports whether all was well.
func (a *app) report(err error) bool {
	if err != nil {
		a.tell(notice{text: err.Error(), fault: true})
	}
	return err == nil
}

func (a *app) dismissNotices() {
	if n := &a.notices; n.whole != nil && time.Since(n.since) > noticeLeast {
		n.whole, a.chrome = nil, nil
	}
}

func (a *app) drawNotices(height int) []string {
	th, width := a.theme, a.layout.cols
	var lines []string
	for _, n := range a.notices.whole {
		edge := th.Accent.Render("▌")
		if n.fault {
			edge = th.Bad.Render("▌")
		}
		for paragraph := range strings.SplitSeq(n.text, "\n") {
			for _, line := range widget.Wrap(event.Printable(paragraph), width-3) {
				lines = append(lines, theme.Fill(th.Bar, theme.Fit(edge+line, width)))
			}
		}
	}
	return lines[:max(0, min(len(lines), height))]
}

// announce brings forward the events that the user must not miss.
func (a *app) announce(events []event.Event) {
	var latest *event.Event
	for i, e := range events {
		switch {
		case e.Quiet:
		case e.Kind == event.KindEnv:
			a.tell(notice{text: "Dropped from the environment (--env NAME keeps one): " + strings.Join(a.info.Dropped, ", ")})
		case e.Op == "rollback", e.Op == "grant", e.Op == "widen": // the user's own doing
		case e.Op == "reload", e.Op == event.OpFail:
			a.toast(e.Sentence())
		case e.Kind == event.KindDLP && e.Op != "marker" && e.Op != "block": // routine, so the feed is enough
		case e.IsNotice():
			a.tell(notice{text: e.Sentence(), fault: e.Decision == policy.Deny || e.Op == "error"})
		case serverPort(e) != 0, e.Decision == policy.Deny && e.Approval == "":
			latest = &events[i]
		}
	}
	feedShows := a.focus != onBrowser && (a.layout.side > 0 || a.layout.below > 0) && (a.tab == feedTab || a.stacked())
	if latest == nil || feedShows && serverPort(*latest) == 0 {
		return
	}
	th := a.theme
	text := th.Bad.Render("✗ denied ") + words.Verb(latest.Kind, latest.Op) + " " + a.places.Target(latest.Kind, latest.Op, event.Shorten(latest.Target, 500))
	if serverPort(*latest) != 0 {
		text = th.Accent.Render("●") + " server on " + event.Printable(latest.Target) + "  " + a.prefixed(keys.Publish, "publish")
	} else if a.canAllow(&feed.Entry{Event: *latest}) {
		text += "  " + a.prefixed(keys.Allow, "allow")
	}
	a.toast(text)
}
