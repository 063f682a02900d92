package tui

import (
	"path/filepath"
	"time"

	tea "charm.land/bubbletea/v2"
	"github.com/charmbracelet/colorprofile"

	"belay/settings"
	"belay/supervisor"
	"belay/supervisor/event"
	"belay/tui/browser"
	"belay/tui/feed"
	"belay/tui/pane"
	"belay/tui/prompt"
	"belay/tui/theme"
	"belay/tui/views"
	"belay/tui/words"
)

// focus is what has the keyboard, beneath any sheet or prompt.
type focus int

const (
	onAgent focus = iota
	onPanel
	onBrowser
)

// app is the bubbletea model.
type app struct {
	run      *supervisor.Run
	info     supervisor.Info
	options  Options
	settings settings.Screen
	// agent is what the command is called on the screen.
	agent  string
	places words.Places
	theme  *theme.Theme
	layout layout

	pane      *pane.Pane
	feed      feed.Model
	changes   views.Changes
	processes views.Processes
	network   views.Network
	browser   *browser.Model
	asking    asking

	focus focus
	tab   tab
	// menu is set from the prefix key until the key that follows it.
	menu    bool
	sheet   *sheet
	entry   *entry
	notices notices
	// down holds the keys whose press the agent got, since it is owed their release.
	down map[rune]bool

	paused bool
	// toggles counts the presses of the pause key that are still to take effect.
	toggles     int
	sampling    bool
	sampled     time.Time
	sampleRound int
	tallying    tallying
	clipboard   clipboard
	lastSeq     uint64

	// chrome is all of the screen but the pane and the status line. It is nil
	// when stale, so the agent's output costs no drawing of the rest.
	chrome *chrome
	// cmds collects the commands of one Update.
	cmds []tea.Cmd
}

// finish is the part of some background work that touches the app. As a
// message, it is called on bubbletea's goroutine.
type finish func()

func newApp(run *supervisor.Run, o Options, profile colorprofile.Profile) *app {
	info := run.Info()
	a := &app{
		run: run, info: info, options: o, settings: run.Settings().Screen, layout: arrangeTerminal(o), down: map[rune]bool{},
		agent:  event.Printable(filepath.Base(info.Argv[0])),
		places: words.Places{Workspace: info.Workspace, Home: info.Home},
	}
	a.setTheme(a.settings.Theme != settings.ThemeLight, profile)
	a.feed.Places = a.places
	a.asking.Model = prompt.Model{Places: a.places, GrantsFile: info.GrantsFile, KeyLink: a.keyLink}
	cols, rows := a.layout.paneSize()
	a.pane = pane.New(run.Terminal(), cols, rows)
	return a
}

func (a *app) setTheme(dark bool, profile colorprofile.Profile) {
	th := theme.New(dark, profile)
	a.theme, a.chrome = &th, nil
	if a.browser != nil {
		a.browser.SetTheme(th)
	}
}

func (a *app) Init() tea.Cmd {
	a.queue(a.pane.Init())
	a.watchRun()
	a.watchEvents(0)
	a.watchPrompts()
	a.watchSuspension()
	return a.flush()
}

func (a *app) Update(msg tea.Msg) (tea.Model, tea.Cmd) {
	switch msg := msg.(type) {
	case finish:
		a.chrome = nil
		msg()
	case tea.KeyPressMsg, tea.PasteMsg:
		a.typed(msg)
	case tea.KeyReleaseMsg:
		a.released(msg)
	case tea.MouseMsg:
		a.mouse(msg)
	case tea.FocusMsg, tea.BlurMsg:
		a.queue(a.pane.Input(msg))
	default:
		a.observe(msg)
		// A message that the pane answers is its own, and costs the browser no drawing.
		if cmd := a.pane.Update(msg); cmd != nil {
			a.queue(cmd)
		} else {
			a.updateBrowser(msg)
		}
	}
	a.keepPromptsTicking()
	a.keepSampling()
	return a, a.flush()
}

// observe takes what the two terminals have to tell.
func (a *app) observe(msg tea.Msg) {
	switch msg := msg.(type) {
	case tea.WindowSizeMsg:
		a.resize(msg.Width, msg.Height)
	case tea.ColorProfileMsg:
		a.setTheme(a.theme.Dark, msg.Profile)
	case tea.BackgroundColorMsg:
		if a.settings.Theme == settings.ThemeAuto {
			a.setTheme(msg.IsDark(), a.theme.Profile)
		}
	case pane.BellMsg:
		a.queue(tea.Raw("\a"))
	case pane.NotifyMsg:
		a.notify(a.agent, words.Join(msg.Title, msg.Body))
	case pane.ClipboardMsg:
		a.offerClipboard(msg.Text)
	case pane.CopiedMsg:
		a.toast(a.theme.Good.Render("✓") + " copied " + words.Count(len([]rune(msg.Text)), "character"))
	}
}

func (a *app) resize(cols, rows int) {
	a.layout, a.chrome = arrange(cols, rows, a.options.Panel), nil
	cols, rows = a.layout.paneSize()
	a.pane.Resize(cols, rows)
	if a.browser != nil {
		a.browser.SetSize(a.layout.cols, a.layout.rows-1)
	}
	a.report(a.run.Resize(cols, rows))
}

func (a *app) queue(cmd tea.Cmd) {
	if cmd != nil {
		a.cmds = append(a.cmds, cmd)
	}
}

func (a *app) flush() tea.Cmd {
	cmds := a.cmds
	a.cmds = nil
	return tea.Batch(cmds...)
}

// background runs work that may block on a goroutine of its own, and then what
// it returns. Only that second part may touch the app.
func (a *app) background(work func() finish) {
	a.queue(func() tea.Msg { return work() })
}

func (a *app) after(d time.Duration, then finish) {
	a.queue(tea.Tick(d, func(time.Time) tea.Msg { return then }))
}

func (a *app) watchRun() {
	a.queue(func() tea.Msg {
		<-a.run.Done()
		return tea.Quit()
	})
}

// eventRest is the least time between two batches of events, so that a flood of
// them leaves the screen to the prompts and the pane.
const eventRest = 50 * time.Millisecond

func (a *app) watchEvents(rest time.Duration) {
	seq := a.lastSeq
	a.background(func() finish {
		time.Sleep(rest)
		events, more := a.run.Events().Since(seq)
		if len(events) == 0 {
			<-more
			events, _ = a.run.Events().Since(seq)
		}
		return func() {
			a.lastSeq = events[len(events)-1].Seq
			a.feed.Add(events)
			a.announce(events)
			a.watchEvents(eventRest)
		}
	})
}
