package tui

import (
	"errors"
	"strings"
	"time"

	"belay/approval"
	"belay/policy"
	"belay/supervisor"
	"belay/tui/feed"
	"belay/tui/prompt"
	"belay/tui/words"
)

// ringRest is the least time between two rings for new prompts.
const ringRest = 2 * time.Second

// asking is the prompts, and what the app keeps about them.
type asking struct {
	prompt.Model
	// aside is set while the user looks around before answering.
	aside bool
	// newest is the highest ID seen, and rang the time of the last bell.
	newest uint64
	rang   time.Time
	// wake is when the next tick is due, if one is.
	wake time.Time
}

// prompting reports whether a prompt is in view.
func (a *app) prompting() bool { return a.asking.Open() && !a.asking.aside }

func (a *app) watchPrompts() {
	changed := a.readPrompts()
	a.background(func() finish {
		<-changed
		return a.watchPrompts
	})
}

func (a *app) readPrompts() <-chan struct{} {
	prompts, changed := a.run.Approvals().Pending()
	now, q := time.Now(), &a.asking
	result := q.Set(prompts, now)
	q.aside = q.aside && q.Open() && !q.Offered()
	if n := len(prompts); n > 0 && prompts[n-1].ID > q.newest {
		q.newest = prompts[n-1].ID
		if prompts[n-1].Grant != q.Offer && (n == 1 || now.Sub(q.rang) > ringRest) {
			q.rang = now
			a.ring(a.agent + " waits for your approval: " + q.Summary(prompts[n-1]))
		}
	}
	a.carryOut(result)
	return changed
}

func (a *app) keepPromptsTicking() {
	q := &a.asking
	if !q.Open() {
		return
	}
	now := time.Now()
	if q.aside && a.atAgent() && !a.pane.Scrolling() {
		q.aside, a.chrome = false, nil
		q.Release(now)
	}
	// A tick that is already due by then will do.
	wake := q.Wake(now)
	if !q.wake.IsZero() && !q.wake.After(wake.Add(5*time.Millisecond)) {
		return
	}
	q.wake = wake
	a.after(wake.Sub(now), func() {
		if q.wake.Equal(wake) {
			q.wake = time.Time{}
		}
		if q.aside {
			q.Release(time.Now())
			return
		}
		a.carryOut(q.Tick(time.Now()))
	})
}

// carryOut does what the prompt has decided about some input.
func (a *app) carryOut(r prompt.Result) {
	for _, msg := range r.Pass {
		a.deliver(msg)
	}
	if r.Answer == nil {
		return
	}
	r.Answer.By = approval.Local("screen")
	answer := func() error { return a.run.Approvals().Answer(r.ID, *r.Answer) }
	if !r.Answer.Allow || a.asking.Shown().Factor != policy.FactorTOTP {
		a.answered(r.ID, answer())
		return
	}
	// The keyring may have to be unlocked first.
	a.background(func() finish {
		err := answer()
		return func() { a.answered(r.ID, err) }
	})
}

// keyLink is the link at which a security key allows a prompt for the scope.
func (a *app) keyLink(id uint64, scope approval.Scope) (string, error) {
	return a.run.Approvals().Link(id, scope, approval.Local("screen"))
}

func (a *app) answered(id uint64, err error) {
	touch, needsTouch := errors.AsType[*approval.TouchNeeded](err)
	a.readPrompts()
	switch {
	case needsTouch:
		if supervisor.OpenBrowser(touch.Link, a.run.Info().Workspace, func() {}) != nil {
			a.asking.Refused("Found no browser, so open the link yourself.")
		}
	case errors.Is(err, approval.ErrWrongProof):
		a.asking.Refused("Wrong answer. Here is a new sum.")
	case err != nil && id != a.asking.Shown().ID:
		a.report(err)
	case err != nil:
		text := strings.ReplaceAll(err.Error(), "\nhint:", ";")
		a.asking.Refused(strings.ToUpper(text[:1]) + text[1:] + ".")
	}
}

// offer asks whether a denial is to be allowed from now on. The question goes
// through the run's queue, so that it takes the same proof as any other.
func (a *app) offer(entry *feed.Entry) {
	if entry == nil {
		a.toast("no denial to allow")
		return
	}
	e := entry.Event
	grant, ok := a.run.GrantFor(e)
	switch {
	case a.asking.Offer != approval.Grant{}:
		return
	case e.Decision != policy.Deny:
		a.toast("that was not denied")
		return
	case !ok:
		a.toast("no grant can lift that denial")
		return
	}
	a.asking.Offer = grant
	a.readPrompts()
	a.background(func() finish {
		granted := a.run.Offer(e)
		return func() {
			a.asking.Offer = approval.Grant{}
			if granted {
				entry.Lifted = true
				a.toast(a.theme.Good.Render("✓") + " allowed from now on: " + words.Verb(e.Kind, e.Op) + " " + a.places.Target(e.Kind, e.Op, e.Target))
			}
		}
	})
}
