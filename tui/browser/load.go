package browser

import (
	"slices"
	"strings"
	"time"

	tea "charm.land/bubbletea/v2"

	"belay/checkpoint"
	"belay/checkpoint/tree"
)

// pollEvery is how often the timeline is read, since any run may add to it.
const pollEvery = time.Second

// finished carries the result of background work to the model that asked for it.
type finished struct {
	owner *Model
	apply func()
}

// background runs work on a goroutine of its own. Only what it returns may touch the model.
func (m *Model) background(work func() (apply func())) {
	m.cmds = append(m.cmds, func() tea.Msg { return finished{m, work()} })
}

// loader fetches one thing at a time, so that a held key starts no pile of reads.
type loader[K comparable] struct {
	have    K
	version int
	busy    bool
	// behind is set while it holds something other than what is selected.
	behind bool
}

// want starts work, if none is under way, for another key or another version. An
// older version does not count as behind, or a busy agent would hold up every key.
func (l *loader[K]) want(m *Model, key K, version int, work func() (apply func())) {
	if l.behind = l.have != key; l.busy || !l.behind && l.version == version {
		return
	}
	l.busy = true
	m.background(func() func() {
		apply := work()
		return func() {
			apply()
			l.have, l.version, l.busy = key, version, false
		}
	})
}

func (m *Model) loading() bool {
	v := m.view()
	return !m.timeline.read || m.timeline.stale || m.preview == nil && m.filter.behind || v.files.behind || v.diff.behind || m.rollingBack()
}

// load asks for whatever the selection needs next.
func (m *Model) load() {
	if !m.timeline.read || m.timeline.stale {
		return
	}
	if m.preview != nil {
		m.loadPlan()
	} else if m.loadMatches(); !m.filter.behind {
		m.loadChanges()
	}
	if v := m.view(); !v.files.behind {
		m.loadDiff(v)
	}
}

func (m *Model) poll() {
	m.readMarks(func() {
		m.cmds = append(m.cmds, tea.Tick(pollEvery, func(time.Time) tea.Msg { return finished{m, m.poll} }))
	})
}

// refresh reads everything again, also what the marks' sizes would not give away.
func (m *Model) refresh() {
	m.round++
	m.timeline.stale = true
	round := m.round
	m.readMarks(func() { m.timeline.stale = m.timeline.stale && round != m.round })
}

func (m *Model) readMarks(then func()) {
	known, bytes, round := m.timeline.all, m.timeline.bytes, m.round
	m.background(func() func() {
		marks, err := m.store.Marks()
		slices.Reverse(marks)
		changed := !slices.Equal(marks, known)
		if changed {
			bytes = m.store.Size()
		}
		return func() {
			defer then()
			t := &m.timeline
			// A read that began before a later one was asked for may be the older.
			if t.err = err; changed && err == nil && round == m.round {
				t.all, t.bytes = marks, bytes
				t.show(m.filter.marks)
				t.version++
			}
			if t.read = true; m.seek.Mark != 0 && round == m.round {
				t.seek(m.seek.Mark)
				m.seek.Mark = 0
			}
		}
	})
}

// query narrows the browser to some paths.
type query struct {
	text string
	// history takes text for one path and all beneath it, not for part of a path.
	history bool
}

func (q query) admits(path string) bool {
	if q.history {
		return tree.Within(path, q.text)
	}
	return q.text == "" || strings.Contains(strings.ToLower(path), strings.ToLower(q.text))
}

// filter is a query and the marks whose steps it finds.
type filter struct {
	query
	loader[filterKey]
	marks map[uint64]bool
}

type filterKey struct {
	query
	round int
}

func (m *Model) loadMatches() {
	f, q := &m.filter, m.filter.query
	if q.text == "" {
		if f.behind = false; f.marks != nil {
			f.marks, f.have = nil, filterKey{}
			m.timeline.show(nil)
		}
		return
	}
	f.want(m, filterKey{q, m.round}, m.timeline.version, func() func() {
		find := m.store.Search
		if q.history {
			find = m.store.History
		}
		revisions, err := find(q.text)
		marks := map[uint64]bool{}
		for _, r := range revisions {
			marks[r.Mark.ID] = true
		}
		return func() {
			f.marks = marks
			m.timeline.show(marks)
			m.report(err)
		}
	})
}

// filesKey says what a tree of files shows.
type filesKey struct {
	mark  uint64
	span  checkpoint.Span
	query query
	round int
}

func (m *Model) loadChanges() {
	f := &m.browsing.files
	mark, ok := m.timeline.selected()
	key, version := filesKey{mark.ID, m.spanOf(mark), m.filter.query, m.round}, m.timeline.version
	if ok && key.span == checkpoint.OneStep && mark.ID != m.timeline.all[0].ID {
		version = 0 // a step that has ended stays as it is
	}
	f.want(m, key, version, func() func() {
		var changes []checkpoint.FileChange
		var err error
		if ok {
			changes, err = m.store.Changes(mark.ID, key.span)
		}
		root := changesTree(changes, key.query)
		return func() {
			f.mark, f.changes, f.err = mark, changes, err
			f.show(root, m.seek.Path)
			m.seek.Path = ""
		}
	})
}

func (m *Model) loadDiff(v *view) {
	from := v.files.root
	if selected := v.files.selected(); v.picked && selected != nil {
		from = selected
	}
	if from == nil {
		return
	}
	key := diffKey{v.files.have, from.id}
	v.diff.want(m, key, v.files.trees, func() func() {
		doc := readDocument(m.store, from)
		return func() { v.diff.show(doc, key) }
	})
}

// diffKey says what a diff shows: a node of a tree.
type diffKey struct {
	filesKey
	node string
}

func (m *Model) report(err error) {
	if err != nil {
		m.notice = notice{err.Error(), true}
	}
}
