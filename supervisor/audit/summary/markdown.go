package summary

import (
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
	"time"

	"belay/checkpoint"
	"belay/policy"
	"belay/supervisor/audit"
	"belay/supervisor/event"
	"belay/supervisor/model/dlp"
	"belay/supervisor/model/usage"
)

// These bound the lines, and the text within one, for a page that a person will read.
const (
	maxLines = 30
	maxText  = 160
)

// The sections, in their order.
const (
	files     = "Files changed"
	approvals = "Approvals"
	denials   = "Denied"
	changes   = "Grants, policy changes and rollbacks"
	findings  = "Findings and limits"
	hosts     = "Hosts reached"
	commands  = "Commands"
)

// Sources are what a report draws on beside the run's events.
type Sources struct {
	Home   string
	Prices usage.Prices
	// Store may be nil, or no longer hold the run's checkpoints.
	Store *checkpoint.Store
}

// section counts each distinct line, in the order in which they came.
type section struct {
	lines []string
	times map[string]uint64
}

type page struct {
	Sources
	run      Run
	sections map[string]*section
	usage    usage.Total
}

// Write writes a run's summary as Markdown.
func Write(w io.Writer, run Run, from Sources) error {
	p := page{Sources: from, run: run, sections: map[string]*section{}}
	for e, err := range audit.Around(run.Path) {
		if err != nil {
			return err
		}
		p.take(e)
	}
	changed, err := p.listFiles()
	if err != nil {
		return err
	}
	var out strings.Builder
	fmt.Fprintf(&out, "## belay run %s\n\n", p.code(run.ID))
	fmt.Fprintf(&out, "- Command: %s\n- Started %s, took %v, %s\n", p.code(run.Command), run.Started.UTC().Format("2006-01-02 15:04 MST"), run.Took(), run.Outcome())
	fmt.Fprintf(&out, "- %s; %d approved, %d denied\n", changed, run.Approved, run.Denied)
	if p.usage.Requests > 0 {
		fmt.Fprintf(&out, "- Model: %s, %v\n", checkpoint.Count(p.usage.Requests, "request"), p.usage)
	}
	for _, title := range []string{files, approvals, denials, changes, findings, hosts, commands} {
		if s := p.sections[title]; s != nil {
			s.write(&out, title)
		}
	}
	_, err = io.WriteString(w, out.String())
	return err
}

func (s *section) write(out *strings.Builder, title string) {
	fmt.Fprintf(out, "\n### %s\n\n", title)
	for _, line := range s.lines[:min(len(s.lines), maxLines)] {
		if times := s.times[line]; times > 1 {
			line += fmt.Sprintf(" (%d times)", times)
		}
		out.WriteString("- " + line + "\n")
	}
	if more := len(s.lines) - maxLines; more > 0 {
		fmt.Fprintf(out, "- and %d more\n", more)
	}
}

func (p *page) add(title, line string, times uint64) {
	s := p.sections[title]
	if s == nil {
		s = &section{times: map[string]uint64{}}
		p.sections[title] = s
	}
	if s.times[line] == 0 {
		s.lines = append(s.lines, line)
	}
	s.times[line] += times
}

func (p *page) take(e event.Event) {
	if e.Exchange != nil {
		p.usage.Add(e.Exchange.Use, p.Prices)
	}
	switch {
	case isDenial(e):
		p.add(denials, p.act(e)+p.clause(", by rule ", e.Rule)+p.clause(": ", e.Approval), e.Times())
	case isApproval(e):
		waited := (time.Duration(e.WaitedMS) * time.Millisecond).Round(time.Second / 10)
		p.add(approvals, fmt.Sprintf("%s%s%s, after %v", p.act(e), p.clause(", by ", e.Approver), p.clause(" with ", string(e.Factor)), waited)+
			p.clause(", scope ", e.Scope), e.Times())
	case e.Kind == event.KindPolicy && e.Op != "warn" && e.Op != "untrusted", e.Kind == event.KindCheckpoint && e.Op == "rollback":
		p.add(changes, p.code(e.Target)+p.clause(", by ", e.Approver), e.Times())
	case e.Kind == event.KindDLP, e.Kind == event.KindInjection, e.Kind == event.KindLimit && e.Decision == policy.Deny:
		p.add(findings, p.code(string(e.Kind)+": "+e.Target), e.Times())
	case e.Decision == policy.Deny || e.IsNotice():
	case e.Kind == policy.KindNetwork && e.Op == policy.OpConnect:
		p.add(hosts, p.code(e.Target), e.Times())
	case e.Kind == policy.KindCommand:
		p.add(commands, p.code(e.Target), e.Times())
	}
}

func (p *page) act(e event.Event) string {
	act := p.code(string(e.Op) + " " + e.Target)
	if e.Kind == policy.KindCommand {
		act = p.code(e.Target)
	}
	if e.LastTarget != "" {
		act += " and others"
	}
	return act
}

func (p *page) clause(before, text string) string {
	if text == "" {
		return ""
	}
	return before + p.code(text)
}

// code makes a span in which no text is markup, a link or a mention. It leaves out where the user's folders are.
func (p *page) code(text string) string {
	var folders []string
	for _, folder := range [][2]string{{p.run.Workspace, ""}, {p.Home, "~/"}} {
		if len(folder[0]) > 1 {
			folders = append(folders, folder[0]+"/", folder[1])
		}
	}
	text = event.Printable(event.Shorten(strings.NewReplacer(folders...).Replace(dlp.Mask(text)), maxText))
	fence := "`"
	for strings.Contains(text, fence) {
		fence += "`"
	}
	if len(fence) > 1 || text == "" {
		text = " " + text + " "
	}
	return fence + text + fence
}

// listFiles lists the run's changes but for git's own and what it ignores, and sums them up.
func (p *page) listFiles() (string, error) {
	byPath, kept, err := p.changedFiles()
	if err != nil || !kept {
		return "Its checkpoints are not kept, so its changes are unknown", err
	}
	count := 0
	for _, path := range slices.Sorted(maps.Keys(byPath)) {
		c := byPath[path]
		if c.Git || c.Ignored || c.Before.SameContent(c.After) && c.Before.Mode == c.After.Mode || c.Before.IsDir() || c.After.IsDir() {
			continue
		}
		line := c.Status() + " " + p.code(path)
		if count++; count <= maxLines {
			if diff, err := p.Store.Compare(c); err == nil && diff.Added+diff.Removed > 0 {
				line += fmt.Sprintf(" +%d -%d", diff.Added, diff.Removed)
			}
		}
		p.add(files, line, 1)
	}
	return checkpoint.Count(count, "file") + " changed", nil
}

func (p *page) changedFiles() (byPath map[string]checkpoint.FileChange, kept bool, err error) {
	if p.Store == nil {
		return nil, false, nil
	}
	marks, err := p.Store.Marks()
	if err != nil {
		return nil, false, err
	}
	byPath = map[string]checkpoint.FileChange{}
	for _, mark := range marks {
		if mark.Run != p.run.ID {
			continue
		}
		kept = kept || mark.Kind == checkpoint.KindRun
		step, err := p.Store.Changes(mark.ID, checkpoint.OneStep)
		if err != nil {
			return nil, false, err
		}
		for _, c := range step {
			if earlier, ok := byPath[c.Path]; ok {
				c.Before = earlier.Before
			}
			byPath[c.Path] = c
		}
	}
	return byPath, kept, nil
}
