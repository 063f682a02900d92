package prompt

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"charm.land/bubbles/v2/key"
	"github.com/charmbracelet/x/ansi"

	"belay/approval"
	"belay/policy"
	"belay/supervisor/event"
	"belay/tui/keys"
	"belay/tui/theme"
	"belay/tui/widget"
	"belay/tui/words"
)

// queueRows is how many of the other waiting prompts the sheet lists.
const queueRows = 3

// choice is one answer. Those with no scope deny.
type choice struct {
	label   string
	scope   approval.Scope
	message bool
}

var answers = []choice{
	{label: "once", scope: approval.Once},
	{label: "this run", scope: approval.ThisRun},
	{label: "always in this project", scope: approval.Project},
	{label: "deny"},
	{label: "deny with a message", message: true},
}

// span is where a choice was drawn.
type span struct{ y, from, to int }

// body is the request laid out, which is costly for a long one.
type body struct {
	theme           *theme.Theme
	width           int
	what, why, rest []string
}

func (m *Model) choices() []choice {
	if m.Offered() {
		return answers[1:3]
	}
	return answers
}

func (m *Model) chosen() choice {
	choices := m.choices()
	return choices[min(m.choice, len(choices)-1)]
}

// Sheet draws the prompt in a frame of the given width and at most the given height.
func (m *Model) Sheet(th *theme.Theme, width, height int, now time.Time) []string {
	inner := width - 4
	if m.body.width != inner || m.body.theme != th {
		m.body = m.layOut(th, inner)
	}
	foot := m.queueLines(th, inner)
	foot = append(foot, m.remark(th))
	answerLines := m.answerLines(th, inner)
	answerLines = append(answerLines, m.linkLines(inner)...)
	foot = foot[max(0, len(foot)-max(0, height-6-len(answerLines))):]
	room := height - 2 - len(foot) - len(answerLines)

	b := m.body
	lines := slices.Concat(b.what, []string{""}, b.why, b.rest)
	if len(b.what)+len(b.why) >= room {
		lines = slices.Concat(b.why, b.what, b.rest) // a long command must not push the reason out of view
	}
	lines = slices.Concat(m.page.Window(lines, room), foot)
	for i := range m.spans {
		m.spans[i].y += len(lines) + 1
	}
	lines = append(lines, answerLines...)

	loud := *th
	loud.Accent = th.Warn
	title := th.Warn.Bold(true).Render(m.title())
	rows := loud.Box("", theme.Fill(th.Warn, m.page.Position()), widget.Indent(lines), width, len(lines)+2, true)
	rows[0] = theme.Rule(th.Warn, "╭─╮", title, m.Countdown(th, now), width)
	return rows[max(0, len(rows)-height):]
}

// remark is the line above the answers: what went wrong, or what the chosen one commits to.
func (m *Model) remark(th *theme.Theme) string {
	switch scope := m.chosen().scope; {
	case m.note != "":
		return th.Bad.Render(event.Printable(m.note))
	case m.Offered() && scope == approval.ThisRun:
		return th.Muted.Render("The grant will last until the run ends. Nothing is written.")
	case m.Offered():
		return th.Muted.Render("The grant will be written to that file, for every run of this project.")
	case scope == approval.ThisRun:
		return th.Muted.Render("Exactly this will go through unasked until the run ends.")
	case scope == approval.Project:
		return th.Muted.Render("Exactly this will go through unasked in every run of this project.")
	default:
		return ""
	}
}

func (m *Model) title() string {
	if m.Offered() {
		return "Allow this from now on?"
	}
	title := "Allow this?"
	switch m.shown.Request.Kind {
	case policy.KindCommand:
		title = "Allow this command?"
		if m.shown.Request.Op == policy.OpDelete {
			title = "Allow this command to go on deleting?"
		}
	case policy.KindNetwork:
		title = "Allow this connection?"
		if m.shown.Request.Op == policy.OpListen {
			title = "Publish this server on your machine's loopback?"
		}
	case policy.KindModel:
		title = "Allow this use of the model?"
	case policy.KindFile:
		title = "Allow this file access?"
	case policy.KindMCP:
		title = "Allow this call of a tool?"
	case policy.KindSubagent:
		title = "Start this sub-agent?"
	case policy.KindLink:
		title = "Open this link in your browser?"
	case policy.KindClipboard:
		title = "Allow this copy to your clipboard?"
	}
	if len(m.queue) > 1 {
		title += fmt.Sprintf(" %d of %d", m.position()+1, len(m.queue))
	}
	return title
}

// Countdown says when the prompt in view denies by itself.
func (m *Model) Countdown(th *theme.Theme, now time.Time) string {
	left := int(max(0, m.shown.Deadline.Sub(now)+time.Second-1) / time.Second)
	span := fmt.Sprintf("%ds", left)
	if left > 120 {
		span = fmt.Sprintf("%d:%02d", left/60, left%60)
	}
	text, style := "denies in "+span, th.Muted
	if m.Offered() {
		text = "closes in " + span
	}
	if m.shown.Waiting > 1 {
		text = fmt.Sprintf("%d identical requests · %s", m.shown.Waiting, text)
	}
	if left <= 10 {
		style = th.Bad
	}
	return style.Render(text)
}

// Summary is a prompt's request in one line.
func (m *Model) Summary(p approval.Prompt) string {
	g := p.Grant
	if !m.isOffer(p) {
		g = approval.GrantFor(p.Request, p.Verdict)
	}
	if g.Op == policy.OpExec {
		return "$ " + event.Printable(g.Target)
	}
	return words.Verb(g.Kind, g.Op) + " " + m.Places.Target(g.Kind, g.Op, g.Target)
}

func (m *Model) layOut(th *theme.Theme, width int) body {
	p, v := m.shown, m.shown.Verdict
	fact := func(label string, values ...string) []string {
		for i := range values {
			values[i] = event.Printable(values[i])
		}
		return widget.Fact(th, label, width, values...)
	}
	rule := fact("Rule", words.Join(v.Rule, m.Places.Path(v.Source)))
	b := body{theme: th, width: width, what: widget.Headline(th, m.Summary(p), width), why: fact("Why", v.Reason, v.Detail)}
	if m.Offered() {
		grant := strings.Split(approval.Held{Grant: p.Grant, Factor: p.Factor}.String(), "\n")
		b.rest = slices.Concat(rule, fact("Grant", grant...), fact("File", m.Places.Folder(m.GrantsFile)))
		return b
	}
	if p.Request.Kind == policy.KindClipboard {
		b.what = widget.Headline(th, event.Printable(m.Clipboard), width)
	}
	b.rest = slices.Concat(
		fact("Changes", strings.Join(p.Request.Keys, ", ")),
		fact("Safer", v.Instead),
		fact("Folder", m.Places.Folder(p.Dir)),
		fact("From", strings.Join(p.Chain, " › ")),
		rule,
	)
	return b
}

func (m *Model) queueLines(th *theme.Theme, width int) []string {
	var lines []string
	label, at, others := "Waiting", m.position(), len(m.queue)-1
	for i := 1; i <= min(others, queueRows); i++ {
		text := m.Summary(m.queue[(at+i)%len(m.queue)])
		if i == queueRows && others > queueRows {
			text = fmt.Sprintf("and %d more", others-i+1)
		}
		lines = append(lines, th.Muted.Render(theme.Fit(theme.Fit(label, 10)+text, width)))
		label = ""
	}
	return lines
}

func (m *Model) answerLines(th *theme.Theme, width int) []string {
	lines, x := []string{""}, 0
	m.spans = m.spans[:0]
	for i, c := range m.choices() {
		label := " " + c.label + " "
		if x > 0 && x+len(label) > width {
			lines, x = append(lines, ""), 0
		}
		style := th.Text
		switch {
		case !m.armed:
			style = th.Muted
		case i == m.choice && c.scope == "":
			style = th.BadBadge
		case i == m.choice:
			style = th.WarnBadge
		}
		y := len(lines) - 1
		lines[y] += style.Render(label) + " "
		m.spans = append(m.spans, span{y, x + 2, x + 2 + len(label)})
		x += len(label) + 1
	}
	return lines
}

// linkLines show where a security key gives the chosen answer.
func (m *Model) linkLines(width int) []string {
	if m.shown.Factor != policy.FactorWebAuthn {
		return nil
	}
	if m.chosen().scope == "" {
		return []string{""}
	}
	link, err := m.KeyLink(m.shown.ID, m.chosen().scope)
	if err != nil {
		return widget.Wrap("There is no link: "+event.Printable(err.Error()), width)
	}
	return widget.Wrap("Touch your key at "+link, width)
}

// Entry is the text that ends at the cursor, and the keys to show after it. It
// belongs on the status line, where nothing that the agent prints can reach.
func (m *Model) Entry(th *theme.Theme, width int) (text string, hints []key.Binding) {
	chosen := m.chosen()
	enter, esc := "allow", "deny"
	if m.Offered() {
		esc = "cancel"
	}
	switch {
	case chosen.message:
		text, enter = th.Strong.Render("Tell the agent: ")+m.message.Line(width-18), "send"
	case chosen.scope == "":
		enter = "deny"
	case m.shown.Factor == policy.FactorConfirm:
		text = th.Strong.Render("Allow? y/n " + m.proof)
		if m.proof == "n" {
			enter = esc
		}
	case m.shown.Factor == policy.FactorTOTP:
		text = th.Strong.Render("Code: " + m.proof)
	case m.shown.Factor == policy.FactorWebAuthn:
		text, enter = th.Strong.Render("Touch key"), "open link"
	default:
		text = th.Strong.Render(m.shown.Challenge + " " + m.proof)
	}
	hints = []key.Binding{keys.Prompt.HintAs(keys.Submit, enter), keys.Prompt.Hint(keys.Next), keys.Prompt.HintAs(keys.Back, esc)}
	if m.page.Overflows() {
		hints = slices.Insert(hints, 0, keys.Prompt.Hint(keys.Down))
	}
	if len(m.queue) > 1 && !m.Offered() {
		hints = append(hints, keys.Prompt.Hint(keys.NextPrompt))
	}
	return ansi.Truncate(text, width, ""), hints
}
