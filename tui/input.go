package tui

import (
	"time"

	tea "charm.land/bubbletea/v2"

	"belay/tui/keys"
	"belay/tui/widget"
)

// entry is a line being typed on the status line.
type entry struct {
	widget.Field
	label string
	// changed is told of each edit, and done of Enter. Esc tells changed of no text.
	changed, done func(text string)
}

// typed takes a key press or a paste. A prompt in view sees it first.
func (a *app) typed(msg tea.Msg) {
	press, isKey := msg.(tea.KeyPressMsg)
	switch {
	case isKey && keys.IsModifier(press):
		if a.agentHasKeys() {
			a.toAgent(msg)
		}
	case !a.prompting():
		a.deliver(msg)
	case isKey && a.isPrefix(press) && !a.asking.Offered():
		// Half an answer is dropped, and the prompt makes way until the user is back.
		a.asking.Release(time.Now())
		a.asking.aside = true
		a.deliver(msg)
	default:
		a.chrome = nil
		a.carryOut(a.asking.Input(msg, time.Now()))
	}
}

// atAgent reports whether nothing of belay's is open, prompts apart.
func (a *app) atAgent() bool {
	return a.focus == onAgent && !a.menu && a.sheet == nil && a.entry == nil
}

func (a *app) agentHasKeys() bool { return a.atAgent() && (!a.prompting() || !a.asking.Armed()) }

func (a *app) isPrefix(press tea.KeyPressMsg) bool {
	prefix := string(a.settings.Prefix)
	typed := press
	typed.BaseCode = 0 // on another layout, the key's label counts as well as its place
	return keys.Name(press) == prefix || keys.Name(typed) == prefix
}

// deliver gives input to the topmost thing that is not a prompt.
func (a *app) deliver(msg tea.Msg) {
	a.dismissNotices()
	press, isKey := msg.(tea.KeyPressMsg)
	prefix := isKey && a.isPrefix(press)
	if !prefix && a.atAgent() {
		if !a.feed.Following() {
			a.goTo(onAgent) // the wheel had stopped it
		}
		a.toAgent(msg)
		return
	}
	a.chrome, a.notices.toast = nil, ""
	switch {
	case a.menu:
		a.menu = false
		if !isKey || prefix {
			a.toAgent(msg)
		} else {
			a.do(keys.Menu.Find(press))
		}
	case prefix:
		a.menu = true
	case a.entry != nil:
		a.editEntry(msg)
	case a.sheet != nil:
		if isKey {
			a.sheetKey(press)
		}
	case a.focus == onBrowser:
		a.queue(a.browser.Update(msg))
	case isKey:
		a.panelKey(press)
	default:
		a.goTo(onAgent) // a paste is meant for the agent
		a.toAgent(msg)
	}
}

func (a *app) toAgent(msg tea.Msg) {
	if press, ok := msg.(tea.KeyPressMsg); ok {
		a.down[press.Code] = true
	}
	a.queue(a.pane.Input(msg))
}

func (a *app) released(msg tea.KeyReleaseMsg) {
	if a.down[msg.Code] {
		delete(a.down, msg.Code)
		a.queue(a.pane.Input(msg))
	}
}

func (a *app) editEntry(msg tea.Msg) {
	e, action := a.entry, keys.None
	if press, ok := msg.(tea.KeyPressMsg); ok {
		action = keys.Field.Find(press)
	}
	switch action {
	case keys.Submit:
		a.entry, a.sheet = nil, nil
		if e.done != nil {
			e.done(e.Text)
		}
		return
	case keys.Back:
		a.entry, a.sheet, e.Text = nil, nil, ""
	default:
		e.Edit(msg)
	}
	if e.changed != nil {
		e.changed(e.Text)
	}
}

func (a *app) sheetKey(press tea.KeyPressMsg) {
	action := keys.List.Find(press)
	switch {
	case a.sheet.page.Move(action):
	case action == keys.Back, action == keys.Open:
		a.sheet = nil
	default:
		a.do(keys.Menu.Find(press))
	}
}

func (a *app) panelKey(press tea.KeyPressMsg) {
	if action := keys.Feed.Find(press); a.tab == feedTab && action != keys.None {
		if action == keys.Search {
			a.entry = &entry{label: "Search: ", changed: a.feed.Search}
			a.feed.Search("")
		} else {
			a.feed.Do(action)
		}
		return
	}
	switch action := keys.List.Find(press); action {
	case keys.None:
		a.do(keys.Menu.Find(press))
	case keys.Open:
		a.open()
	case keys.Next:
		a.showTab((a.tab + 1) % tabCount)
	case keys.Previous:
		a.showTab((a.tab + tabCount - 1) % tabCount)
	case keys.Back:
		if a.tab != feedTab || !a.feed.Unfilter() {
			a.goTo(onAgent)
		}
	default:
		a.view(a.tab).Do(action)
	}
}
