package tui

import (
	"strconv"
	"time"

	"github.com/charmbracelet/x/ansi"

	"belay/tui/keys"
	"belay/tui/theme"
)

// tab is one of the panel's views.
type tab int

const (
	feedTab tab = iota
	changesTab
	processesTab
	networkTab
	tabCount
)

func (t tab) String() string { return [...]string{"Feed", "Changes", "Processes", "Network"}[t] }

// view is what the panel needs of each.
type view interface {
	Lines(th *theme.Theme, width, height int, focused bool) []string
	Note(th *theme.Theme) string
	Do(keys.Action)
	Pick(y int) (again bool)
}

func (a *app) view(t tab) view {
	return [...]view{&a.feed, &a.changes, &a.processes, &a.network}[t]
}

// stacked reports whether the panel shows all its views at once.
func (a *app) stacked() bool { return a.layout.side > 0 && a.layout.rows >= stackRows }

// drawSide fills the panel beside the pane. The view in use gets the most room.
func (a *app) drawSide(c *chrome, area rect) []string {
	small := max(area.height/5, min(5, area.height/int(tabCount)))
	if !a.stacked() || small < 3 {
		return a.drawBox(c, a.tab, area, true)
	}
	var lines []string
	for t := range tabCount {
		box := rect{area.x, len(lines), area.width, small}
		if t == a.tab {
			box.height = area.height - int(tabCount-1)*small
		}
		lines = append(lines, a.drawBox(c, t, box, false)...)
	}
	return lines
}

// drawBox frames a view, under its own name or under all the tabs.
func (a *app) drawBox(c *chrome, t tab, area rect, tabs bool) []string {
	th, v, focused := a.theme, a.view(t), a.focus == onPanel && a.tab == t
	a.addView(c, t, rect{area.x + 1, area.y + 1, area.width - 2, area.height - 2})
	title := a.tabLabel(t, true)
	if tabs {
		title = a.drawTabs(c, area)
	} else {
		c.targets = append(c.targets, target{rect: rect{area.x, area.y, area.width, 1}, click: func(int, int) { a.showTab(t) }})
	}
	return th.Box(title, v.Note(th), v.Lines(th, area.width-2, area.height-2, focused), area.width, area.height, focused && !a.prompting())
}

// drawStrip is the feed under a rule, where rows are too few for a frame.
func (a *app) drawStrip(c *chrome, area rect) []string {
	th := a.theme
	a.addView(c, feedTab, rect{0, area.y + 1, area.width, area.height - 1})
	lines := make([]string, area.height)
	lines[0] = theme.Rule(th.Border, "───", a.drawTabs(c, area), a.feed.Note(th), area.width)
	copy(lines[1:], a.feed.Lines(th, area.width, area.height-1, false))
	return lines
}

func (a *app) addView(c *chrome, t tab, area rect) {
	v := a.view(t)
	enter := func() (was bool) {
		if was = a.focus == onPanel && a.tab == t; !was {
			a.showTab(t)
		}
		return was
	}
	c.targets = append(c.targets, target{
		rect: area,
		click: func(_, y int) {
			if again := v.Pick(y); enter() && again {
				a.open()
			}
		},
		scroll: func(action keys.Action) { v.Do(action) },
	})
}

func (a *app) drawTabs(c *chrome, area rect) string {
	line := ""
	for t := range tabCount {
		if t > 0 {
			line += "  "
		}
		label := a.tabLabel(t, area.width >= 50)
		c.targets = append(c.targets, target{
			rect:  rect{area.x + 3 + ansi.StringWidth(line), area.y, ansi.StringWidth(label), 1},
			click: func(int, int) { a.showTab(t) },
		})
		line += label
	}
	return line
}

func (a *app) tabLabel(t tab, numbered bool) string {
	th := a.theme
	style := th.Muted
	switch {
	case t == a.tab && a.focus == onPanel:
		style = th.Accent.Bold(true)
	case t == a.tab || a.stacked():
		style = th.Strong
	}
	if !numbered {
		return style.Render(t.String())
	}
	return th.Muted.Render(strconv.Itoa(int(t)+1)) + " " + style.Render(t.String())
}

// sampleRest is the time between two looks at what sends no event.
const sampleRest = time.Second

// sampleNow has the next sample taken at once.
func (a *app) sampleNow() {
	a.sampleRound++
	a.sampling, a.sampled = false, time.Time{}
}

// keepSampling refreshes the views in sight, and lets the app sleep when only the feed is.
func (a *app) keepSampling() {
	shows := func(t tab) bool { return a.focus != onBrowser && (a.stacked() || a.tab == t) }
	changes, processes, network := shows(changesTab), shows(processesTab), shows(networkTab)
	if a.sampling || !changes && !processes && !network {
		return
	}
	a.sampling = true
	round, due := a.sampleRound, a.sampled.Add(sampleRest)
	if changes {
		a.sampleChanges()
	}
	a.background(func() finish {
		// A timer's message would cost one more drawing of the screen.
		time.Sleep(time.Until(due))
		var take []finish
		if processes {
			list, now := a.run.Processes(), time.Now()
			take = append(take, func() { a.processes.Set(list, now) })
		}
		if network {
			servers, hosts := a.run.Network().Servers(), a.run.Network().Hosts()
			take = append(take, func() { a.network.Set(servers, hosts) })
		}
		return func() {
			for _, set := range take {
				set()
			}
			if round == a.sampleRound {
				a.sampling, a.sampled = false, time.Now()
			}
		}
	})
}
