// Package dlp finds secrets and personal data in text, and replaces them with
// markers. Start with New for what goes to a model, and Mask for belay's own output.
package dlp

import (
	"bytes"
	"cmp"
	"slices"
	"sync"

	"belay/assets"
	"belay/policy"
	"belay/supervisor/model/jsontree"
)

const markerStart = "[REDACTED:"

var secretTable = sync.OnceValue(func() *table { return newTable(assets.SecretPatterns) })

// Finding is one value in a text.
type Finding struct {
	Type string
	// Service is whose key it is, where that is known.
	Service string
	Action  policy.Action
	// Value is never to be shown or stored.
	Value []byte
	start int
}

func (f Finding) end() int { return f.start + len(f.Value) }

// Hides reports whether the value is replaced.
func (f Finding) Hides() bool {
	return f.Action == policy.ActionRedact || f.Action == policy.ActionBlock
}

// Scanner is safe for concurrent use. The same text always gives the same bytes.
type Scanner struct {
	rules    policy.DLP
	withheld [][]byte
	masks    bool
}

// New returns a scanner that also knows the values that Withhold has been given so far.
func New(rules policy.DLP) Scanner { return Scanner{rules: rules, withheld: withheldValues()} }

// Scan returns the findings in order. Where two overlap, the stricter action takes both.
func (s Scanner) Scan(text []byte) []Finding {
	var all []Finding
	add := func(dataType, service string, start, end int) {
		if action := s.rules.Action(dataType); action != policy.ActionOff && start < end {
			all = append(all, Finding{Type: dataType, Service: service, Action: action, Value: text[start:end], start: start})
		}
	}
	as := func(dataType string) func(start, end int) {
		return func(start, end int) { add(dataType, "", start, end) }
	}
	for _, p := range s.rules.Patterns {
		for _, bounds := range p.Regexp.FindAllIndex(text, -1) {
			add(p.Name, "", bounds[0], bounds[1])
		}
	}
	secretTable().find(text, func(service string, start, end int) { add(policy.DataAPIKey, service, start, end) })
	findPrivateKeys(text, as(policy.DataPrivateKey))
	findURLPasswords(text, as(policy.DataURLPassword))
	findEmails(text, as(policy.DataEmail))
	findNumbers(text, func(dataType string, start, end int) { add(dataType, "", start, end) })
	for _, value := range s.withheld {
		for at := range occurrences(text, value) {
			add(policy.DataWithheld, "", at, at+len(value))
		}
	}
	if s.masks {
		maskTable().find(text, func(_ string, start, end int) { add("secret", "", start, end) })
	}
	return settle(text, all)
}

// settle merges the hidden values that overlap, so that no part of either is
// left, and drops an audited one that lies in a hidden one.
func settle(text []byte, all []Finding) []Finding {
	slices.SortStableFunc(all, func(a, b Finding) int { return cmp.Or(a.start-b.start, len(b.Value)-len(a.Value)) })
	kept, hidden := all[:0], -1
	for _, f := range all {
		if hidden < 0 || f.start >= kept[hidden].end() {
			if kept = append(kept, f); f.Hides() {
				hidden = len(kept) - 1
			}
		} else if last := &kept[hidden]; f.Hides() {
			last.Value = text[last.start:max(last.end(), f.end())]
			if f.Action == policy.ActionBlock {
				last.Type, last.Service, last.Action = f.Type, f.Service, f.Action
			}
		}
	}
	return kept
}

// Redact replaces the values that are not just audited, and returns text itself
// if there are none. JSON stays valid.
func (s Scanner) Redact(text []byte) ([]byte, []Finding) {
	findings := s.Scan(text)
	if !slices.ContainsFunc(findings, Finding.Hides) {
		return text, findings
	}
	out := replace(text, findings)
	if jsontree.Valid(text) && !jsontree.Valid(out) {
		if root, err := jsontree.Parse(text); err == nil {
			return s.RedactJSON(text, root, nil, func(*jsontree.Node, Finding) {}), findings
		}
	}
	return out, findings
}

func replace(text []byte, findings []Finding) []byte {
	out, from := make([]byte, 0, len(text)), 0
	for _, f := range findings {
		if !f.Hides() {
			continue
		}
		marker := markerStart + f.Type + "]"
		// A member's number, in JSON that is seen only in part.
		if before := bytes.TrimRight(text[from:f.start], " "); bytes.HasSuffix(before, []byte(`":`)) && isDigit(f.Value[0]) {
			marker = `"` + marker + `"`
		}
		out = append(append(out, text[from:f.start]...), marker...)
		from = f.end()
	}
	return append(out, text[from:]...)
}

// RedactJSON redacts each name and value of a document but those in skip, and
// keeps every other byte. It calls found with the value that each finding is in.
func (s Scanner) RedactJSON(data []byte, root *jsontree.Node, skip map[*jsontree.Node]bool, found func(*jsontree.Node, Finding)) []byte {
	var out []byte
	from := 0
	for leaf, owner := range root.Leaves(skip) {
		text := leaf.Raw
		if leaf.IsString() {
			text = leaf.Text()
		}
		if len(text) < len("a@b.co") && len(s.rules.Patterns) == 0 {
			continue
		}
		redacted, findings := s.Redact(text)
		for _, f := range findings {
			found(owner, f)
		}
		if slices.ContainsFunc(findings, Finding.Hides) {
			out = append(append(out, data[from:leaf.Start]...), jsontree.Quote(redacted)...)
			from = leaf.Start + len(leaf.Raw)
		}
	}
	if from == 0 {
		return data
	}
	return append(out, data[from:]...)
}

// Markers counts the markers in a text.
func Markers(text []byte) int { return bytes.Count(text, []byte(markerStart)) }
