package browser

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"belay/checkpoint"
	"belay/supervisor/event"
	"belay/tui/keys"
	"belay/tui/theme"
	"belay/tui/words"
)

// preview is a rollback that has been asked for and not yet confirmed.
type preview struct {
	view
	request checkpoint.Request
	// question is safe to print.
	question string
	plan     *checkpoint.Plan
	// round rises with each choice, so that the plan is made again.
	round   int
	running bool
}

func (m *Model) rollingBack() bool { return m.preview != nil && m.preview.running }

// propose opens the preview of what a key would roll back.
func (m *Model) propose(action keys.Action) {
	mark, ok := m.timeline.selected()
	why := "There is no step to roll back."
	switch from := mark; action {
	case undo:
		mark, ok = m.latestRollback()
		why = "There is no rollback to undo."
	case rollBackRun:
		mark, ok = m.timeline.find(func(each checkpoint.Mark) bool {
			return each.Kind == checkpoint.KindRun && each.ID <= from.ID && (from.Run == "" || each.Run == from.Run)
		})
		why = "The start of this step's run is not on the timeline."
	default:
	}
	if !ok {
		m.notice = notice{text: why}
		return
	}
	p := &preview{request: checkpoint.Request{Mark: mark.ID, Choices: map[string]checkpoint.Choice{}}}
	switch action {
	case undo:
		p.request.Span, p.question = checkpoint.OneStep, fmt.Sprintf("Undo rollback %d?", mark.ID)
	case rollBackRun:
		p.question = "Roll back everything since the run began?"
	case rollBackSince:
		p.question = fmt.Sprintf("Roll back step %d and all after it?", mark.ID)
	default:
		if p.request.Span = m.spanOf(mark); !m.narrow(p) {
			m.notice = notice{text: "Nothing has changed here."}
			return
		}
	}
	m.preview = p
}

// narrow limits a preview to what is selected, and reports whether anything is.
func (m *Model) narrow(p *preview) bool {
	v, r := &m.browsing, &p.request
	what := "everything"
	switch part, n := v.diff.selected(), v.files.selected(); {
	case n == nil, v.focus == onDiff && part == nil:
		return false
	case v.focus == onDiff:
		r.Paths, what = []string{part.file.Path}, briefly(part.file.Path)
		// The one hunk of a file that came or went is the file.
		if part.hunk != nil && part.file.Before.IsFile() && part.file.After.IsFile() {
			r.Hunk, p.question = part.hunk, "Roll back one hunk of "+what+"?"
			return true
		}
	case v.focus == onFiles:
		if r.Paths, what = n.paths(v.files.changes), briefly(n.path); n.path == "" {
			what = words.Count(n.count, "file")
		}
	case m.filter.text != "":
		r.Paths, what = v.files.root.paths(v.files.changes), words.Count(v.files.root.count, "matching file")
	}
	switch {
	case r.Span == checkpoint.ToNow:
		p.question = fmt.Sprintf("Roll %s back to mark %d?", what, r.Mark)
	case r.Paths == nil:
		p.question = fmt.Sprintf("Roll back step %d alone?", r.Mark)
	default:
		p.question = fmt.Sprintf("Roll back what step %d did to %s?", r.Mark, what)
	}
	return true
}

// briefly names a path within a question, which has to fit a small box.
func briefly(path string) string { return theme.Tail(event.Printable(path), 36) }

// asked is the request as it stands, for another goroutine.
func (p *preview) asked() checkpoint.Request {
	r := p.request
	r.Choices = maps.Clone(r.Choices)
	return r
}

func (m *Model) loadPlan() {
	p := m.preview
	request := p.asked()
	p.files.want(m, filesKey{round: p.round + 1}, 0, func() func() {
		plan, err := m.store.Plan(request)
		if err != nil {
			return func() {
				if m.report(err); m.preview == p {
					m.preview = nil
				}
			}
		}
		root := planTree(plan)
		return func() {
			p.plan = plan
			p.files.show(root, "")
			p.seekConflict()
		}
	})
}

// seekConflict puts the cursor on the first conflict that is still open.
func (p *preview) seekConflict() {
	if i := slices.IndexFunc(p.files.rows, func(r fileRow) bool { return r.file != nil && r.file.verb == verbChoose }); i >= 0 {
		p.files.At = i
		p.goTo(onFiles)
	}
}

func planTree(plan *checkpoint.Plan) *node {
	var conflicts, actions, skipped []file
	contested := map[string]bool{}
	for _, c := range plan.Conflicts {
		verb := map[checkpoint.Choice]string{checkpoint.Undecided: verbChoose, checkpoint.KeepMine: verbMine, checkpoint.TakeRestored: verbTheirs}[c.Choice]
		reason := c.Reason
		if !c.IsDir() {
			reason += "; − is yours, + the restored version"
		}
		conflicts, contested[c.Path] = append(conflicts, file{c.FileChange, verb, reason}), c.Choice == checkpoint.TakeRestored && !c.IsDir()
	}
	for _, a := range plan.Actions {
		if !contested[a.Path] {
			actions = append(actions, file{FileChange: a.FileChange, verb: a.Verb()})
		}
	}
	for _, s := range plan.Skipped {
		verb := verbLeave
		if s.Lost {
			verb = verbLost
		}
		skipped = append(skipped, file{checkpoint.FileChange{Path: s.Path}, verb, s.Reason})
	}
	return group("", "", slices.Concat(flat("you changed these too", conflicts), sections(actions, true), flat("left as they are", skipped)))
}

func (m *Model) previewKey(action keys.Action) {
	switch p := m.preview; action {
	case keys.Back:
		if p.focus == onDiff {
			p.goTo(onFiles)
		} else {
			m.preview = nil
		}
	case keepMine:
		m.choose(checkpoint.KeepMine)
	case takeRestored:
		m.choose(checkpoint.TakeRestored)
	case confirm:
		m.confirm()
	default:
	}
}

// choose settles the conflicts that the diff shows.
func (m *Model) choose(choice checkpoint.Choice) {
	p, found := m.preview, false
	settle := func(f *file) {
		if f != nil && (f.verb == verbChoose || f.verb == verbMine || f.verb == verbTheirs) {
			p.request.Choices[f.Path], found = choice, true
		}
	}
	if part := p.diff.selected(); p.focus == onDiff && part != nil {
		settle(part.file)
	} else if p.diff.doc != nil {
		p.diff.doc.from.walk(0, func(n *node, _ int) bool {
			settle(n.file)
			return true
		})
	}
	if p.round++; !found {
		m.notice = notice{text: "What is selected has no conflict."}
	}
}

func (m *Model) confirm() {
	p := m.preview
	switch {
	case p.plan.Open() > 0:
		p.seekConflict()
		m.notice = notice{text: "Choose first: m keeps your version, t takes the restored one."}
		return
	case len(p.plan.Actions) == 0:
		m.preview, m.notice = nil, notice{text: "Nothing was changed."}
		return
	}
	p.running = true
	request, seen := p.asked(), p.plan
	m.background(func() func() {
		done, err := m.rollBack(request, seen)
		return func() {
			p.running = false
			if errors.Is(err, errOutdated) {
				p.round++
				m.typed, m.notice = nil, notice{text: "The workspace has changed since the preview. This is the new one."}
				return
			}
			if m.preview = nil; err == nil {
				m.notice = notice{text: "✓ Rolled back: " + tally(done, true) + ". u undoes it."}
				if request.Span == checkpoint.ToNow && request.Paths == nil {
					m.seek.Mark = done.Undo // the selected step is no longer what there is to see
				}
			}
			m.report(err)
			m.refresh()
		}
	})
}

var errOutdated = errors.New("the preview is out of date")

// rollBack goes ahead only if it would still touch the paths that the user saw.
func (m *Model) rollBack(request checkpoint.Request, seen *checkpoint.Plan) (*checkpoint.Plan, error) {
	now, err := m.store.Plan(request)
	if err != nil {
		return nil, err
	}
	if now.Open() > 0 || !slices.EqualFunc(now.Actions, seen.Actions, func(a, b checkpoint.Action) bool { return a.Path == b.Path && a.Verb() == b.Verb() }) {
		return nil, errOutdated
	}
	return m.store.Rollback(request)
}

// tally counts a plan's files by what becomes of them. Folders count only where they are all that changes.
func tally(plan *checkpoint.Plan, done bool) string {
	onlyFolders := !slices.ContainsFunc(plan.Actions, func(a checkpoint.Action) bool { return !a.IsDir() })
	counts := map[string]int{}
	for _, a := range plan.Actions {
		if onlyFolders || !a.IsDir() {
			counts[a.Verb()]++
		}
	}
	var parts []string
	for _, verb := range []string{"restore", "merge", "remove"} {
		if n := counts[verb]; n > 0 && done {
			parts = append(parts, fmt.Sprintf("%d %sd", n, verb))
		} else if n > 0 {
			parts = append(parts, fmt.Sprintf("%d to %s", n, verb))
		}
	}
	if len(parts) == 0 {
		parts = append(parts, "nothing to change")
	}
	if lost := len(slices.DeleteFunc(slices.Clone(plan.Skipped), func(s checkpoint.Skip) bool { return !s.Lost })); lost > 0 {
		parts = append(parts, fmt.Sprintf("%d cannot be restored", lost))
	}
	if open := plan.Open(); open > 0 && done {
		parts = append(parts, fmt.Sprintf("%d left as you changed them", open))
	}
	return strings.Join(parts, ", ")
}
