package browser

import (
	"cmp"
	"time"

	tea "charm.land/bubbletea/v2"

	"belay/tui/keys"
	"belay/tui/widget"
)

const (
	maxTyped = 64
	// slowLoad is how long keys wait before Esc may overtake them.
	slowLoad = time.Second
	// wheelRows is how far one notch scrolls a diff.
	wheelRows = 3
)

// accept holds a key back while what it would act on is loading, so that fast
// typing does what slow typing does.
func (m *Model) accept(msg tea.Msg) {
	press, _ := msg.(tea.KeyPressMsg)
	action := keys.List.Find(press)
	inSteps := m.timeline.read && m.preview == nil && m.browsing.focus == onSteps && (action == keys.Up || action == keys.Down)
	switch waiting := len(m.typed) > 0; {
	case m.rollingBack() && len(m.typed) < maxTyped:
		m.typed = append(m.typed, msg)
	case m.rollingBack():
	case !waiting && (!m.loading() || inSteps || m.search != nil || action == keys.Back):
		m.input(msg)
	case action == keys.Back && time.Since(m.since) > slowLoad:
		m.typed = nil
		m.input(msg)
	case len(m.typed) < maxTyped:
		if !waiting {
			m.since = time.Now()
		}
		m.typed = append(m.typed, msg)
	}
}

func (m *Model) input(msg tea.Msg) {
	press, isKey := msg.(tea.KeyPressMsg)
	if isKey && keys.IsModifier(press) {
		return
	}
	m.notice = notice{}
	action := cmp.Or(browsingKeys.Find(press), keys.List.Find(press))
	switch {
	case m.search != nil:
		m.editSearch(msg, keys.Field.Find(press))
	case !isKey:
	case m.help != nil:
		if !m.help.Move(action) {
			m.help = nil
		}
	case m.preview != nil:
		if action = cmp.Or(previewKeys.Find(press), action); !m.navigate(action) {
			m.previewKey(action)
		}
	case !m.navigate(action):
		m.browsingKey(action)
	}
}

// navigate applies the keys that work alike with and without a preview.
func (m *Model) navigate(action keys.Action) bool {
	v := m.view()
	switch action {
	case keys.Next:
		v.goTo((v.focus + 1) % areaCount)
	case keys.Previous:
		v.goTo((v.focus + areaCount - 1) % areaCount)
	case keys.Open:
		if v.focus != onFiles || !v.files.unfold() {
			v.goTo(min(v.focus+1, onDiff))
		}
	case fold:
		if v.focus == onFiles {
			v.files.toggle()
		}
	case nextHunk, previousHunk:
		if v.focus == onDiff {
			v.diff.step(action == nextHunk)
		}
		v.goTo(onDiff)
	case toggleSplit:
		m.split = new(!v.diff.split)
	case keys.Help:
		m.help = &widget.Page{}
	case keys.Up, keys.Down, keys.PageUp, keys.PageDown, keys.First, keys.Last:
		m.move(v.focus, action)
	default:
		return false
	}
	return true
}

func (m *Model) move(in area, action keys.Action) {
	switch v := m.view(); {
	case in == onDiff:
		v.diff.move(action)
	case in == onFiles:
		v.files.Move(action, len(v.files.rows))
	case m.preview != nil:
		v.goTo(onFiles)
	default:
		m.timeline.Move(action, len(m.timeline.shown))
	}
}

func (m *Model) browsingKey(action keys.Action) {
	switch action {
	case keys.Back:
		m.back()
	case keys.Search:
		m.search, m.filter.query = &widget.Field{}, query{}
		m.browsing.goTo(onSteps)
	case history:
		m.showHistory()
	case toggleSpan:
		m.toNow = !m.toNow
	case pin:
		m.togglePin()
	case reload:
		m.refresh()
	case rollBack, rollBackSince, rollBackRun, undo:
		m.propose(action)
	default:
	}
}

func (m *Model) back() {
	switch v := &m.browsing; {
	case v.focus == onDiff && v.picked:
		v.goTo(onFiles)
	case v.focus != onSteps:
		v.goTo(onSteps)
	case m.filter.text != "":
		m.filter.query = query{}
	default:
		m.cmds = append(m.cmds, func() tea.Msg { return ClosedMsg{} })
	}
}

func (m *Model) editSearch(msg tea.Msg, action keys.Action) {
	switch action {
	case keys.Submit:
		m.search = nil
	case keys.Back:
		m.search, m.filter.query = nil, query{}
	default:
		m.search.Edit(msg)
		m.filter.query = query{text: m.search.Text}
	}
}

func (m *Model) showHistory() {
	v, path := &m.browsing, ""
	if part := v.diff.selected(); v.focus == onDiff && part != nil {
		path = part.file.Path
	} else if n := v.files.selected(); n != nil {
		path = n.path
	}
	if path == "" {
		m.notice = notice{text: "Select a file or a folder to see its history."}
		return
	}
	m.filter.query, m.toNow = query{path, true}, false
	v.goTo(onSteps)
}

func (m *Model) togglePin() {
	mark, ok := m.timeline.selected()
	if !ok {
		return
	}
	m.timeline.stale = true
	m.background(func() func() {
		err := m.store.Pin(mark.ID, !mark.Pinned)
		return func() {
			m.report(err)
			m.refresh()
		}
	})
}

func (m *Model) mouse(at tea.Mouse) {
	wheel := map[tea.MouseButton]keys.Action{tea.MouseWheelUp: keys.Up, tea.MouseWheelDown: keys.Down}[at.Button]
	if m.help != nil {
		m.help.Move(wheel)
		return
	}
	for i, box := range m.arrange(len(m.footLines())) {
		switch in := area(i); {
		case !box.holds(at.X, at.Y) || m.search != nil:
		case at.Button == tea.MouseLeft:
			m.click(in, at.Y-box.y-1)
		case wheel != keys.None && in == onDiff:
			for range wheelRows {
				m.move(in, wheel)
			}
		case wheel != keys.None:
			m.view().goTo(in)
			m.move(in, wheel)
		}
	}
}

func (m *Model) click(in area, y int) {
	v := m.view()
	before, again := v.files.At, v.focus == in
	v.goTo(in)
	switch {
	case in == onDiff:
		v.diff.pick(y)
	case in == onSteps && m.preview == nil:
		m.timeline.Pick(y, len(m.timeline.shown))
	case in == onFiles && v.files.Pick(y, len(v.files.rows)):
		if !v.files.unfold() && again && v.files.At == before {
			v.files.toggle()
		}
	}
}
