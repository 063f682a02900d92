package tui

import (
	"net/netip"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"belay/policy"
	"belay/supervisor/event"
	"belay/tui/feed"
	"belay/tui/keys"
	"belay/tui/theme"
	"belay/tui/widget"
)

// do carries out one of the menu's actions.
func (a *app) do(action keys.Action) {
	if action == keys.None {
		return
	}
	a.menu, a.sheet, a.entry = false, nil, nil
	switch action {
	case keys.ShowFeed, keys.ShowChanges, keys.ShowProcesses, keys.ShowNetwork:
		a.showTab(tab(action - keys.ShowFeed))
	case keys.ShowCheckpoints:
		a.openBrowser("")
	case keys.Allow:
		a.offer(a.denialAtHand())
	case keys.Publish:
		a.publish()
	case keys.Widen:
		a.askToWiden()
	case keys.Pause:
		a.togglePause()
	case keys.End:
		a.askToEnd()
	case keys.Scroll:
		a.goTo(onAgent)
		a.pane.Scroll()
	case keys.Search:
		a.goTo(onAgent)
		a.pane.Search()
	case keys.TogglePanel:
		a.options.Panel = !a.options.Panel
		a.goTo(onAgent)
		a.resize(a.layout.cols, a.layout.rows)
	case keys.Help:
		a.sheet = &sheet{draw: a.helpPage}
	default:
	}
}

// goTo moves the keyboard, and closes whatever lay on top.
func (a *app) goTo(f focus) {
	a.focus, a.menu, a.sheet, a.entry, a.chrome = f, false, nil, nil, nil
	if f != onBrowser {
		a.browser = nil
	}
	if f == onAgent {
		// No denial may go unseen behind a filter that the user has left.
		a.tab = feedTab
		a.feed.Unfilter()
		a.feed.Follow()
	}
}

func (a *app) showTab(t tab) {
	a.goTo(onPanel)
	a.tab = t
	a.sampleNow()
}

// open explains the panel's selected row.
func (a *app) open() {
	switch a.tab {
	case feedTab:
		if selected := a.feed.Selected(); selected != nil {
			a.sheet = &sheet{about: selected, draw: func(th *theme.Theme, width int) (string, []string) {
				return a.feed.Explain(th, *selected, width)
			}}
		}
	case changesTab:
		if row, ok := a.changes.Selected(); ok {
			a.openBrowser(row.Path)
		}
	case processesTab:
		if row, ok := a.processes.Selected(); ok {
			a.sheet = titled("Process", row.Explain)
		}
	case networkTab:
		if row, ok := a.network.Selected(); ok {
			a.sheet = titled("Network", row.Explain)
		}
	default:
	}
}

// atHand is the entry that a key is about: the one that the user has picked in
// the feed, or else the latest of those that it suits.
func (a *app) atHand(suits func(*feed.Entry) bool) *feed.Entry {
	if a.focus == onPanel && a.tab == feedTab {
		if selected := a.feed.Selected(); selected != nil && (!a.feed.Following() || suits(selected)) {
			return selected
		}
	}
	if all := a.feed.Matching(suits); len(all) > 0 {
		return all[len(all)-1]
	}
	return nil
}

func (a *app) denialAtHand() *feed.Entry {
	if row, ok := a.network.Selected(); ok && a.focus == onPanel && a.tab == networkTab {
		return a.atHand(func(e *feed.Entry) bool { return e.Decision == policy.Deny && e.Target == row.Host.Target })
	}
	return a.atHand(func(e *feed.Entry) bool { return !e.Quiet && a.canAllow(e) })
}

func (a *app) canAllow(e *feed.Entry) bool {
	_, ok := a.run.GrantFor(e.Event)
	return ok && !e.Lifted
}

// serverPort is the port of an event that tells of a server inside, or 0.
func serverPort(e event.Event) uint16 {
	if e.Kind != policy.KindNetwork || e.Op != policy.OpListen || e.Decision == policy.Deny {
		return 0
	}
	address, _ := netip.ParseAddrPort(strings.Replace(e.Target, "localhost", "127.0.0.1", 1))
	return address.Port()
}

func (a *app) publish() {
	var port uint16
	if row, ok := a.network.Selected(); ok && a.focus == onPanel && a.tab == networkTab {
		port = row.Server.Port
	} else if e := a.atHand(func(e *feed.Entry) bool { return !e.Quiet && serverPort(e.Event) != 0 }); e != nil {
		port = serverPort(e.Event)
	}
	if port == 0 {
		a.toast("no server to publish")
		return
	}
	if hostPort, err := a.run.Network().Publish(port); a.report(err) {
		a.toast(a.theme.Good.Render("✓") + " published at http://localhost:" + strconv.Itoa(int(hostPort)))
		a.sampleNow()
	}
}

func outsideEnvelope(e *feed.Entry) bool {
	return e.Kind == policy.KindFile && e.Decision == policy.Deny && e.Rule == "envelope"
}

func (a *app) askToWiden() {
	globs := a.run.Envelope()
	if len(globs) == 0 {
		a.toast("this run has no envelope to widen")
		return
	}
	a.entry = &entry{label: "Also write to: ", done: func(glob string) {
		if glob = strings.TrimSpace(glob); glob != "" && a.report(a.run.Widen(glob)) {
			a.toast(a.theme.Good.Render("✓") + " the envelope now includes " + event.Printable(glob))
		}
	}}
	if e := a.atHand(outsideEnvelope); e != nil && outsideEnvelope(e) {
		a.entry.Text = globFor(e.Event, a.info.Workspace)
	}
	a.sheet = titled("Widen the envelope", func(th *theme.Theme, width int) []string {
		shown := make([]string, len(globs))
		for i, glob := range globs {
			shown[i] = a.places.Path(glob)
		}
		return slices.Concat(
			widget.Wrap("Every write must match one of these globs. One that you add lasts for this run.", width),
			widget.Fact(th, "Envelope", width, shown...),
		)
	})
}

// globFor suggests the narrowest glob that lets a refused write through.
func globFor(e event.Event, workspace string) string {
	path := e.Target
	if _, to, ok := strings.Cut(path, " -> "); ok && (e.Op == policy.OpRename || e.Op == policy.OpLink) {
		path = to
	}
	if relative, err := filepath.Rel(workspace, path); err == nil && filepath.IsLocal(relative) && relative[0] != '~' {
		path = relative
	}
	// The name is the agent's: it must not bring wildcards of its own.
	var glob strings.Builder
	for _, r := range path {
		if strings.ContainsRune(`*?[]{}\`, r) {
			glob.WriteByte('\\')
		}
		glob.WriteRune(r)
	}
	return glob.String()
}

func (a *app) togglePause() {
	if a.toggles++; a.toggles == 1 {
		a.nextToggle()
	}
}

func (a *app) nextToggle() {
	change := a.run.Pause
	if a.paused {
		change = a.run.Resume
	}
	a.background(func() finish {
		err := change()
		return func() {
			a.paused = a.run.Paused()
			a.report(err)
			a.sampleNow()
			// Of the presses that came meanwhile, each pair undoes itself.
			if a.toggles = (a.toggles - 1) % 2; a.toggles == 1 {
				a.nextToggle()
			}
		}
	})
}

// askToEnd takes y and Enter, as a prompt does, since a word typed into a panel by mistake can hold "xy".
func (a *app) askToEnd() {
	yes := func(text string) bool { return strings.EqualFold(text, "y") }
	a.entry = &entry{
		label: "End " + a.agent + "? y/n ",
		changed: func(text string) {
			if !yes(text) {
				a.entry = nil
			}
		},
		done: func(text string) {
			if yes(text) {
				a.toast("ending " + a.agent)
				a.run.End()
			}
		},
	}
}
