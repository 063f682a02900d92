package event

import (
	"strings"

	"belay/policy"
)

// IsNotice reports whether the event is belay's own news rather than a verdict.
func (e Event) IsNotice() bool {
	switch e.Kind {
	case KindRun, KindEnv, KindPolicy, KindCheckpoint, KindLimit, KindDLP, KindInjection:
		return true
	default:
		return e.Op == OpFail
	}
}

// Sentence tells the event in one printable line, with what to do about a denial.
func (e Event) Sentence() string {
	var s strings.Builder
	add := func(before, text string) {
		if text != "" {
			s.WriteString(before + strings.TrimSuffix(text, "."))
		}
	}
	if e.Subagent != "" {
		s.WriteString("[" + e.Subagent + "] ")
	}
	if e.IsNotice() {
		if e.Kind == KindEnv {
			s.WriteString("dropped from the environment: ")
		}
		s.WriteString(e.Target)
	} else {
		outcome := "allowed"
		if e.Decision == policy.Deny {
			outcome = "denied"
		}
		add("", outcome)
		if e.Kind != policy.KindCommand {
			add(" ", string(e.Op))
		}
		s.WriteString(" `" + Shorten(e.Target, 300) + "`")
		if e.Rule != "" {
			s.WriteString(` by rule "` + e.Rule + `"`)
		}
		if e.Approval != "" {
			s.WriteString(" (" + e.Approval + ")")
		}
	}
	add(": ", e.Reason)
	add("; ", e.Detail)
	if e.Decision == policy.Deny || e.IsNotice() {
		add(". hint: ", e.Instead)
	}
	return Printable(s.String())
}

// Shorten cuts text to about limit bytes, and shows that it did.
func Shorten(text string, limit int) string {
	if len(text) <= limit {
		return text
	}
	return strings.ToValidUTF8(text[:limit], "") + "…"
}
