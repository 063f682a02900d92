package tui

import (
	"strconv"
	"time"

	"charm.land/bubbles/v2/key"
	"github.com/charmbracelet/x/ansi"

	"belay/supervisor/event"
	"belay/tui/feed"
	"belay/tui/keys"
	"belay/tui/theme"
	"belay/tui/words"
)

// minEntry is the room that a prompt's answer gets before anything else on the line.
const minEntry = 20

// statusLine draws the last row, and gives the cursor's column if it belongs
// there. The agent can draw nothing on this row, so prompts take their answers on it.
func (a *app) statusLine() (line string, cursor int) {
	th, width := a.theme, a.layout.cols
	badge := th.AccentBadge.Render(" belay ")
	switch {
	case a.asking.Open():
		badge = th.WarnBadge.Render(" belay asks ")
	case a.paused:
		badge = th.BadBadge.Render(" paused ")
	}
	left, right := badge+" ", th.Muted.Render(event.Printable(a.info.Tier)+" sandbox")+" "
	if a.asking.Open() && a.asking.aside {
		right = words.Join(a.asking.Countdown(th, time.Now()), right)
	}
	if a.prompting() && width-ansi.StringWidth(left+right) < minEntry {
		right = ""
	}
	room := width - ansi.StringWidth(left+right) - 2

	text, hints, typing := a.statusText(room)
	left += text
	if typing {
		cursor = ansi.StringWidth(left)
	}
	if text != "" {
		left += "   "
	}
	left += th.Hints(hints, width-ansi.StringWidth(left+right)-2)
	if a.agentHasKeys() && !a.asking.Open() {
		if more := th.Accent.Render(string(a.settings.Prefix)) + th.Muted.Render(" menu · "); ansi.StringWidth(text+more) <= room {
			right = more + right
		}
	}
	return theme.Fill(th.Bar, theme.Spread(left, right, width)), cursor
}

func (a *app) statusText(room int) (text string, hints []key.Binding, typing bool) {
	th := a.theme
	switch {
	case a.prompting() && a.asking.Armed():
		text, hints = a.asking.Entry(th, room)
		return text, hints, text != ""
	case a.prompting() && a.asking.Offered():
		return "", []key.Binding{keys.Prompt.HintAs(keys.Back, "cancel")}, false
	case a.prompting():
		if a.atAgent() {
			text = "Keys still go to " + a.agent + ". "
		}
		return th.Muted.Render(text + "Pause to answer."), nil, false
	case a.menu:
		again := key.NewBinding(key.WithKeys(""), key.WithHelp(string(a.settings.Prefix), "send it to "+a.agent))
		return "", []key.Binding{keys.Field.Hint(keys.Back), again}, false
	case a.entry != nil:
		text = th.Strong.Render(a.entry.label) + a.entry.Line(room-ansi.StringWidth(a.entry.label))
		return text, []key.Binding{keys.Field.Hint(keys.Submit), keys.Field.Hint(keys.Back)}, true
	case a.notices.toast != "" && !a.pane.Scrolling():
		return a.notices.toast, nil, false
	case a.sheet != nil:
		return "", a.sheetHints(), false
	case a.focus == onBrowser:
		return "", a.browser.Keys(), false
	case a.focus == onPanel:
		return "", a.panelHints(), false
	case a.pane.Scrolling():
		return a.pane.Hint(), nil, false
	case a.paused:
		return a.agent + " and all its processes stand still   " + a.prefixed(keys.Pause, "resume"), nil, false
	}
	return a.vitals(), nil, false
}

// vitals is the status line at rest.
func (a *app) vitals() string {
	th := a.theme
	var denied, tokens, folder, profile string
	if n := a.feed.Denials(); n > 0 {
		denied = th.Bad.Render(strconv.Itoa(n) + " denied")
	}
	if usage := a.run.Usage(); usage.Requests > 0 {
		tokens = usage.String()
	}
	if a.layout.cols >= paneCols+minSideCols {
		folder = th.Muted.Render(theme.Tail(a.places.Folder(a.info.Workspace), 40))
	}
	if a.info.Profile != "" && a.info.Profile != "default" {
		profile = th.Muted.Render(event.Printable(a.info.Profile) + " profile")
	}
	return words.Join(th.Strong.Render(a.agent), folder, profile, denied, tokens)
}

// prefixed is the hint for a key of the menu, as it is reached from the agent.
func (a *app) prefixed(action keys.Action, words string) string {
	stroke := string(a.settings.Prefix) + " " + keys.Menu.Hint(action).Help().Key
	return a.theme.Accent.Render(stroke) + " " + a.theme.Muted.Render(words)
}

func (a *app) sheetHints() []key.Binding {
	hints := append([]key.Binding{keys.List.Hint(keys.Back)}, a.entryHints(a.sheet.about)...)
	if a.sheet.page.Overflows() {
		hints = append(hints, keys.List.HintAs(keys.Down, "scroll"), keys.List.Hint(keys.PageDown))
	}
	return hints
}

// entryHints are the keys that act on an entry of the feed.
func (a *app) entryHints(e *feed.Entry) []key.Binding {
	switch {
	case e == nil:
		return nil
	case outsideEnvelope(e):
		return []key.Binding{keys.Menu.HintAs(keys.Widen, "widen")}
	case a.canAllow(e):
		return []key.Binding{keys.Menu.Hint(keys.Allow)}
	case serverPort(e.Event) != 0:
		return []key.Binding{keys.Menu.HintAs(keys.Publish, "publish")}
	}
	return nil
}

func (a *app) panelHints() []key.Binding {
	back := keys.List.Hint(keys.Back)
	if a.asking.Open() {
		back = keys.List.HintAs(keys.Back, "back to the prompt")
	}
	hints := []key.Binding{back, keys.List.Hint(keys.Open)}
	switch a.tab {
	case feedTab:
		hints = append(append(hints, a.entryHints(a.feed.Selected())...), keys.Menu.Hint(keys.Help))
		for _, k := range []keys.Action{keys.Search, keys.FilterDecision, keys.FilterKind, keys.Follow} {
			hints = append(hints, keys.Feed.Hint(k))
		}
		return append(hints, keys.List.Hint(keys.Next))
	case changesTab:
		hints = []key.Binding{back, keys.List.HintAs(keys.Open, "diff"), keys.Menu.Hint(keys.ShowCheckpoints)}
	case processesTab:
		pause := keys.Menu.Hint(keys.Pause)
		if a.paused {
			pause = keys.Menu.HintAs(keys.Pause, "resume")
		}
		hints = append(hints, pause, keys.Menu.Hint(keys.End))
	default:
		if row, _ := a.network.Selected(); row.Server.Port != 0 {
			hints = append(hints, keys.Menu.HintAs(keys.Publish, "publish"))
		} else if row.Host.Denied > 0 {
			hints = append(hints, keys.Menu.Hint(keys.Allow))
		}
	}
	return append(hints, keys.Menu.Hint(keys.Help), keys.List.Hint(keys.Next))
}
