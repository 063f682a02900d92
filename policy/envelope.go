package policy

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"belay/internal/posix"
	"belay/internal/yamlfile"
	"belay/policy/glob"
)

// envelope is where writes must stay, whatever the rules allow.
type envelope struct {
	globs    []string
	patterns []glob.Pattern
	index    *glob.Index
	verdict  Verdict
}

func (p *Policy) compileEnvelope(s *scope) error {
	e := &envelope{verdict: Verdict{
		Decision: Deny, Rule: "envelope", Reason: "it lies outside the envelope, the paths that this run may change",
		Instead: "keep to the envelope, or ask the user to widen it",
	}}
	o, flags := p.options, &layer{file: "--envelope"}
	set := len(o.Envelope) > 0 || o.EnvelopeFile != ""
	if err := p.addToEnvelope(s, e, flags, slices.Concat(o.Envelope, o.widened), o.EnvelopeFile); err != nil {
		return fmt.Errorf("the envelope: %w", err)
	}
	for _, l := range p.layers {
		if l.Envelope == nil && l.EnvelopeFile == "" {
			continue
		}
		line := max(l.lineOf("envelope"), l.lineOf("envelope_file"))
		set, e.verdict.Source = true, l.source(line)
		list, err := s.expand(l.EnvelopeFile)
		if list != "" {
			list = s.beside(l, list)
		}
		if err == nil {
			err = p.addToEnvelope(s, e, l, l.Envelope, list)
		}
		if err != nil {
			return l.blame(line, err)
		}
	}
	if set {
		e.index, p.envelope = glob.NewIndex(e.patterns), e
	}
	return nil
}

func (p *Policy) addToEnvelope(s *scope, e *envelope, l *layer, globs []string, list string) error {
	if list != "" {
		list, err := posix.Abs(list)
		if err != nil {
			return err
		}
		p.sources = append(p.sources, sourceAt(list))
		listed, err := readList(list)
		if err != nil {
			return err
		}
		globs = append(slices.Clone(globs), listed...)
	}
	patterns, err := s.patterns(l, globs, false)
	for _, pattern := range patterns {
		if pattern.Literal() {
			pattern = pattern.Beneath()
		}
		if found := s.disk.look(pattern.Root); !s.forgeable(found) {
			pattern = pattern.At(found.real)
		}
		e.patterns = append(e.patterns, pattern)
	}
	e.globs = append(e.globs, globs...)
	return err
}

// readList reads one glob a line, with # for comments.
func readList(path string) ([]string, error) {
	data, err := yamlfile.Read(path)
	if err != nil {
		return nil, fmt.Errorf("%w\nhint: name a file that lists one glob a line", err)
	}
	text, err := yamlfile.Text(data)
	if fault, ok := errors.AsType[*yamlfile.Error](err); ok {
		fault.File = path
		return nil, fault
	}
	var globs []string
	for line := range strings.Lines(text) {
		if line = strings.TrimSpace(line); line != "" && line[0] != '#' {
			globs = append(globs, line)
		}
	}
	return globs, nil
}

// holds also lets the folders be made that lead into the envelope.
func (e *envelope) holds(at glob.Path, mkdir bool) bool {
	var room [16]int32
	if len(e.index.Matches(at, room[:0])) > 0 {
		return true
	}
	for i := 0; mkdir && i < len(e.patterns); i++ {
		if e.patterns[i].Touches(at) {
			return true
		}
	}
	return false
}

// Envelope lists the globs that every write must match. It is nil if there is no envelope.
func (p *Policy) Envelope() []string {
	if p.envelope == nil {
		return nil
	}
	return append([]string{}, p.envelope.globs...)
}

// Widened is the policy with one more glob in its envelope. Reload keeps the glob.
func (p *Policy) Widened(text string) (*Policy, error) {
	if p.envelope == nil {
		return nil, errors.New("this run has no envelope to widen\nhint: start it with --envelope")
	}
	wider, e := *p, *p.envelope
	e.globs, e.patterns = slices.Clone(e.globs), slices.Clone(e.patterns)
	if err := wider.addToEnvelope(newScope(p.options), &e, &layer{}, []string{text}, ""); err != nil {
		return nil, err
	}
	e.index, wider.envelope = glob.NewIndex(e.patterns), &e
	wider.options.widened = append(slices.Clone(p.options.widened), text)
	return &wider, nil
}
