package tui

import (
	"time"

	tea "charm.land/bubbletea/v2"

	"belay/tui/browser"
	"belay/tui/views"
)

// tallying is the state of the work behind the changes view.
type tallying struct {
	// busy lasts through a tally and the rest after it.
	busy bool
	// revision is the run's when the last whole tally began.
	revision uint64
	failed   bool
}

// sampleChanges tallies the run's changes anew if there are new ones. It rests
// four times as long as it worked, so a huge install costs a fifth of a core.
func (a *app) sampleChanges() {
	t, revision, last := &a.tallying, a.run.Revision(), a.changes.Tally
	if t.busy || revision == t.revision && !last.Partial {
		return
	}
	t.busy = true
	a.background(func() finish {
		start := time.Now()
		changes, err := a.run.Touched()
		tally := views.Count(a.run.Checkpoints(), changes, last)
		took := time.Since(start)
		return func() {
			if err == nil {
				t.revision = revision
				a.changes.Set(tally)
			} else if t.failed {
				a.report(err) // once may be a race with the agent
				t.revision = revision
			}
			t.failed = err != nil
			a.after(4*took, func() { t.busy = false })
		}
	})
}

// openBrowser shows the checkpoints, at this run's change to a path if one is given.
func (a *app) openBrowser(path string) {
	a.goTo(onBrowser)
	at := browser.Options{Path: path}
	if path != "" {
		at.Mark = a.info.FirstMark
	}
	a.browser = browser.New(a.run.Checkpoints(), *a.theme, at)
	a.browser.SetSize(a.layout.cols, a.layout.rows-1)
	a.queue(a.browser.Init())
}

// updateBrowser takes a message that is neither input nor the app's own.
func (a *app) updateBrowser(msg tea.Msg) {
	if a.browser == nil {
		return
	}
	a.chrome = nil
	if _, closed := msg.(browser.ClosedMsg); closed {
		a.goTo(onAgent)
		return
	}
	a.queue(a.browser.Update(msg))
}
