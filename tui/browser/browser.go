// Package browser is the checkpoint browser: steps, their files and diffs, and
// previewed rollback. Start with New to embed it, or Run to show it alone.
// Keys only change what is selected; load.go then fetches what that needs.
package browser

import (
	"slices"
	"time"

	tea "charm.land/bubbletea/v2"

	"belay/checkpoint"
	"belay/tui/theme"
	"belay/tui/widget"
)

// Options say where the browser opens. With none, that is the latest step.
type Options struct {
	// Mark opens it on all that has changed since that mark.
	Mark uint64
	// Path selects a file, named as in a FileChange.
	Path string
}

// ClosedMsg says that the user has backed out of the browser.
type ClosedMsg struct{}

// area is one of the three boxes, from the widest choice to the finest.
type area int

const (
	onSteps area = iota
	onFiles
	onDiff
	areaCount
)

// Model is the browser. It draws no footer: its owner shows Keys.
type Model struct {
	store         *checkpoint.Store
	th            *theme.Theme
	width, height int

	timeline timeline
	filter   filter
	// toNow shows each mark's changes up to now, not its step alone.
	toNow bool
	// split is the user's choice of side-by-side diffs; until they make one, the width decides.
	split *bool

	browsing view
	preview  *preview
	search   *widget.Field
	help     *widget.Page
	notice   notice

	// seek is where to put the cursors once there is something to put them on.
	seek Options
	// round counts the times that all had to be read again.
	round int
	// typed holds keys that came while what they would act on was loading.
	typed []tea.Msg
	since time.Time
	cmds  []tea.Cmd
}

// view is a tree of files with the diff of the selected ones.
type view struct {
	focus area
	// picked narrows the diff to the tree's cursor.
	picked bool
	files  files
	diff   diff
}

// notice is a message beneath the boxes, which stays until the next key.
type notice struct {
	text string
	bad  bool
}

// New returns a browser that has read nothing yet.
func New(store *checkpoint.Store, th theme.Theme, o Options) *Model {
	m := &Model{store: store, th: &th, seek: o, toNow: o.Mark != 0}
	if o.Path != "" {
		m.browsing.goTo(onFiles)
	}
	return m
}

// Init starts reading the timeline, and keeps it up to date.
func (m *Model) Init() tea.Cmd {
	m.poll()
	return m.flush()
}

// SetSize sets the room that View fills.
func (m *Model) SetSize(width, height int) { m.width, m.height = width, height }

// SetTheme changes the colours.
func (m *Model) SetTheme(th theme.Theme) { m.th = &th }

// Update takes input, with mouse positions counted from the browser's corner,
// and every message that is not input. It returns nil for one that is not its own.
func (m *Model) Update(msg tea.Msg) tea.Cmd {
	switch msg := msg.(type) {
	case finished:
		if msg.owner != m {
			return nil
		}
		msg.apply()
	case tea.KeyPressMsg, tea.PasteMsg:
		m.accept(msg)
	case tea.MouseClickMsg:
		m.mouse(msg.Mouse())
	case tea.MouseWheelMsg:
		m.mouse(msg.Mouse())
	default:
		return nil
	}
	for m.load(); len(m.typed) > 0 && !m.loading(); m.load() {
		next := m.typed[0]
		m.typed = m.typed[1:]
		m.input(next)
	}
	return m.flush()
}

func (m *Model) flush() tea.Cmd {
	cmds := m.cmds
	m.cmds = nil
	return tea.Batch(cmds...)
}

func (m *Model) view() *view {
	if m.preview != nil {
		return &m.preview.view
	}
	return &m.browsing
}

func (v *view) goTo(focus area) {
	v.focus = focus
	if focus != onDiff {
		v.picked = focus == onFiles
	}
}

// timeline is the marks, newest first.
type timeline struct {
	widget.List
	all []checkpoint.Mark
	// shown are those that pass the filter.
	shown []checkpoint.Mark
	read  bool
	// version rises whenever the marks change.
	version int
	// stale is set from a change of the browser's own until the marks are read again.
	stale bool
	bytes int64
	err   error
}

func (t *timeline) selected() (checkpoint.Mark, bool) {
	if len(t.shown) == 0 {
		return checkpoint.Mark{}, false
	}
	return t.shown[t.At], true
}

// show filters the marks, and keeps the cursor on its mark if that stays. A nil set lets all through.
func (t *timeline) show(only map[uint64]bool) {
	before, _ := t.selected()
	t.shown = slices.DeleteFunc(slices.Clone(t.all), func(mark checkpoint.Mark) bool { return only != nil && !only[mark.ID] })
	t.seek(before.ID)
}

// seek goes to a mark, or else to the latest one that changed something.
func (t *timeline) seek(id uint64) {
	if t.At = slices.IndexFunc(t.shown, func(mark checkpoint.Mark) bool { return mark.ID == id }); t.At < 0 {
		t.At = max(0, slices.IndexFunc(t.shown, func(mark checkpoint.Mark) bool { return mark.Size.Files() > 0 }))
	}
}

// find returns the newest mark that fits.
func (t *timeline) find(fits func(checkpoint.Mark) bool) (checkpoint.Mark, bool) {
	if i := slices.IndexFunc(t.all, fits); i >= 0 {
		return t.all[i], true
	}
	return checkpoint.Mark{}, false
}

// spanOf is what the browser shows of a mark. One with no step of its own, such
// as a run's start, stands for all that followed it.
func (m *Model) spanOf(mark checkpoint.Mark) checkpoint.Span {
	if m.toNow || mark.Size.Files() == 0 && mark.Kind != checkpoint.KindSnapshot {
		return checkpoint.ToNow
	}
	return checkpoint.OneStep
}
