package tui

import (
	"cmp"
	"fmt"
	"path/filepath"
	"slices"
	"strconv"
	"time"

	"github.com/charmbracelet/x/ansi"

	"belay/policy"
	"belay/settings"
	"belay/supervisor/event"
	"belay/tui/feed"
	"belay/tui/theme"
	"belay/tui/views"
	"belay/tui/words"
)

// summaryRows is how many files, and how many denials, the summary names.
const summaryRows = 5

// summary is what stays in the terminal after the run.
func (a *app) summary() []string {
	th := a.theme
	var usage string
	if total := a.run.Usage(); total.Requests > 0 {
		usage = total.String()
	}
	ended := fmt.Sprintf("%s ended after %s", th.Strong.Render(a.agent), time.Since(a.info.Started).Round(time.Second))
	if status := a.run.Status(); status != 0 {
		ended += " with status " + strconv.Itoa(status)
	}
	lines := []string{"", th.AccentBadge.Render(" belay ") + " " + words.Join(ended, usage)}
	section := func(label string, values ...string) {
		for _, value := range values {
			lines = append(lines, " "+th.Muted.Render(theme.Fit(label, 9))+value)
			label = ""
		}
	}

	changes, err := a.run.Touched()
	tally := views.Count(a.run.Checkpoints(), changes, a.changes.Tally)
	switch {
	case err != nil:
		section("Changed", th.Bad.Render("unknown: "+event.Printable(err.Error())))
	case tally.Empty():
		section("Changed", "nothing")
	default:
		section("Changed", tally.Totals(th))
		section("", firstFew(th, tally.Rows, func(row views.ChangeRow) string {
			return row.Sign(th) + " " + theme.Tail(row.Name(), max(20, a.layout.cols-28)) + " " + row.Lines(th)
		})...)
	}

	if denials := a.feed.Matching((*feed.Entry).Denial); len(denials) == 0 {
		section("Denied", "nothing")
	} else {
		slices.SortStableFunc(denials, func(a, b *feed.Entry) int { return cmp.Compare(b.Count, a.Count) })
		section("Denied", words.Count(a.feed.Denials(), "request")+th.Muted.Render(" · belay log has them all"))
		section("", firstFew(th, denials, a.denialLine)...)
	}
	if err != nil || !tally.Empty() {
		section("Undo", th.Accent.Render(a.undoCommand()))
	}
	return lines
}

func firstFew[T any](th *theme.Theme, all []T, draw func(T) string) []string {
	var lines []string
	for i, each := range all {
		if i == summaryRows-1 && len(all) > summaryRows {
			return append(lines, th.Muted.Render(fmt.Sprintf("and %d more", len(all)-i)))
		}
		lines = append(lines, draw(each))
	}
	return lines
}

func (a *app) denialLine(e *feed.Entry) string {
	th := a.theme
	tail := "  " + th.Muted.Render(event.Printable(words.Join(e.Rule, e.Approval)))
	if e.Count > 1 {
		tail = " ×" + strconv.Itoa(e.Count) + tail
	}
	room := max(20, a.layout.cols-13-ansi.StringWidth(tail))
	return th.Bad.Render("✗") + " " + ansi.Truncate(words.Verb(e.Kind, e.Op)+" "+a.places.Target(e.Kind, e.Op, e.Target), room, "…") + tail
}

func (a *app) undoCommand() string {
	argv := []string{"belay", "checkpoint", "rollback", strconv.FormatUint(a.info.FirstMark, 10)}
	if here, err := filepath.Abs("."); err != nil || settings.RealPath(here) != a.info.Workspace {
		argv = append(argv, "--workspace", a.info.Workspace)
	}
	return event.Printable(policy.Command{Argv: argv}.String())
}
