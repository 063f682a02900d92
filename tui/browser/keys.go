package browser

import (
	"charm.land/bubbles/v2/key"

	"belay/checkpoint"
	"belay/tui/keys"
)

// The browser's own actions. They are negative, and so apart from those of package keys.
const (
	rollBack keys.Action = -1 - iota
	rollBackSince
	rollBackRun
	undo
	toggleSpan
	toggleSplit
	fold
	nextHunk
	previousHunk
	history
	pin
	reload
	confirm
	keepMine
	takeRestored
)

var (
	browsingKeys = keys.Group{
		Title: "Checkpoint browser",
		When:  "In the browser, which `belay checkpoint` also opens. Every rollback is previewed first, and can be undone.",
		Keys: []keys.Key{
			{Action: keys.Open, Names: []string{"enter"}, Hint: "open", Help: "Go from a step to its files, and from a file to its diff"},
			{Action: fold, Names: []string{"space"}, Hint: "fold", Help: "Fold or unfold a folder"},
			{Action: nextHunk, Names: []string{"n", "]"}, Hint: "next hunk", Help: "Go to the next hunk"},
			{Action: previousHunk, Names: []string{"N", "["}, Hint: "previous hunk", Help: "Go to the previous hunk"},
			{Action: rollBack, Names: []string{"r"}, Hint: "roll back", Help: "Roll back what is selected: a step, a file, a folder or a hunk"},
			{Action: rollBackSince, Names: []string{"R"}, Hint: "back to here", Help: "Roll back the selected step and all after it"},
			{Action: rollBackRun, Names: []string{"A"}, Hint: "whole run", Help: "Roll back to the start of the selected step's run"},
			{Action: undo, Names: []string{"u"}, Hint: "undo", Help: "Undo the latest rollback"},
			{Action: toggleSpan, Names: []string{"s"}, Hint: "since", Help: "Show one step, or all since its mark"},
			{Action: toggleSplit, Names: []string{"v"}, Hint: "side by side", Help: "Show diffs unified or side by side"},
			{Action: keys.Search, Names: []string{"/"}, Hint: "search", Help: "Search by path"},
			{Action: history, Names: []string{"H"}, Hint: "history", Help: "Show the history of the selected file or folder"},
			{Action: pin, Names: []string{"p"}, Hint: "pin", Help: "Pin the selected mark, so that it is never purged, or unpin it"},
			{Action: reload, Names: []string{"ctrl+r"}, Hint: "reload", Help: "Read the workspace again, after an edit of your own"},
			{Action: keys.Help, Names: []string{"?"}, Hint: "keys", Help: "List the keys"},
		},
	}
	previewKeys = keys.Group{
		Title: "Rollback preview",
		When:  "Nothing has changed yet. Where you have edited a file too and a merge is not clean, choose a side.",
		Keys: []keys.Key{
			{Action: confirm, Names: []string{"y"}, Hint: "roll back", Help: "Roll back"},
			{Action: keepMine, Names: []string{"m"}, Hint: "keep mine", Help: "Keep your version of the selected conflicts"},
			{Action: takeRestored, Names: []string{"t"}, Hint: "take restored", Help: "Take the restored version; yours is kept in the store"},
			{Action: keys.Back, Names: []string{"esc", "q"}, Hint: "cancel", Help: "Cancel"},
		},
	}
)

// Groups are the browser's keys, besides keys.List, for the help page and the manual.
func Groups() []keys.Group { return []keys.Group{browsingKeys, previewKeys} }

// Keys are the hints for a footer, the most useful first.
func (m *Model) Keys() []key.Binding {
	back, help := keys.List.Hint(keys.Back), browsingKeys.Hint(keys.Help)
	hint, as := browsingKeys.Hint, browsingKeys.HintAs
	switch {
	case m.help != nil:
		return []key.Binding{back, keys.List.HintAs(keys.Down, "scroll")}
	case m.search != nil:
		return []key.Binding{keys.Field.Hint(keys.Submit), keys.Field.Hint(keys.Back)}
	case m.preview != nil:
		return m.previewHints()
	case len(m.timeline.shown) == 0:
		return []key.Binding{back, help}
	}
	hints := []key.Binding{back, help}
	switch m.browsing.focus {
	case onSteps:
		hints = append(hints, as(rollBack, "roll back"), hint(rollBackRun), hint(rollBackSince), as(keys.Open, "files"))
	case onFiles:
		if n := m.browsing.files.selected(); n != nil && len(n.children) > 0 {
			hints = append(hints, as(rollBack, "roll back these"), hint(fold), hint(history))
		} else {
			hints = append(hints, as(rollBack, "roll back file"), as(keys.Open, "diff"), hint(history))
		}
	default:
		hints = append(hints, as(rollBack, "roll back hunk"), hint(nextHunk), m.splitHint())
	}
	span := as(toggleSpan, "up to now")
	if m.toNow {
		span = as(toggleSpan, "one step")
	}
	hints = append(hints, span, hint(keys.Search))
	if m.browsing.focus != onDiff {
		hints = append(hints, m.splitHint())
	}
	if _, ok := m.latestRollback(); ok {
		hints = append(hints, as(undo, "undo rollback"))
	}
	return hints
}

func (m *Model) splitHint() key.Binding {
	if m.browsing.diff.split {
		return browsingKeys.HintAs(toggleSplit, "unified")
	}
	return browsingKeys.Hint(toggleSplit)
}

func (m *Model) previewHints() []key.Binding {
	var hints []key.Binding
	plan := m.preview.plan
	if plan != nil && plan.Open() == 0 && len(plan.Actions) > 0 {
		hints = append(hints, previewKeys.Hint(confirm))
	}
	if plan != nil && len(plan.Conflicts) > 0 {
		hints = append(hints, previewKeys.Hint(keepMine), previewKeys.Hint(takeRestored))
	}
	back := previewKeys.Hint(keys.Back)
	if m.preview.focus == onDiff {
		back = keys.List.Hint(keys.Back)
	}
	return append(hints, back, keys.List.HintAs(keys.Next, "next box"), browsingKeys.Hint(keys.Help))
}

func (m *Model) latestRollback() (checkpoint.Mark, bool) {
	return m.timeline.find(func(mark checkpoint.Mark) bool { return mark.Kind == checkpoint.KindRollback })
}
