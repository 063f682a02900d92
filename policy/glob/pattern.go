// Package glob matches absolute paths against many patterns at once, and tells
// how far a pattern has got at a folder, which is what judging a move needs.
// Start with Compile and NewIndex.
package glob

import (
	"errors"
	"fmt"
	"math/bits"
	"path"
	"slices"
	"strings"

	"belay/internal/posix"
)

const (
	// maxSegments lets a set of positions fit one word.
	maxSegments = 62
	maxChoices  = 1024
	wildcards   = `*?[`
)

// Pattern is a literal folder or file, and what must follow it.
type Pattern struct {
	// Root is the part before the first wildcard.
	Root string
	// start is Root as it is compared: in lower case if the pattern folds.
	start string
	rest  []segment
	// deep has a bit for each position that is **.
	deep uint64
	fold bool
}

type segment struct {
	text string
	wild bool
}

// Escape makes text stand for itself in a pattern.
func Escape(text string) string {
	const special = `*?[]{},$\`
	if !strings.ContainsAny(text, special) {
		return text
	}
	var out strings.Builder
	for i := range len(text) {
		if strings.IndexByte(special, text[i]) >= 0 {
			out.WriteByte('\\')
		}
		out.WriteByte(text[i])
	}
	return out.String()
}

// Choices expands the {a,b} groups of a pattern.
func Choices(text string) ([]string, error) {
	var out []string
	err := choose(text, &out)
	return out, err
}

func choose(text string, out *[]string) error {
	var cuts []int
	depth := 0
	for i := 0; i < len(text); i++ {
		switch c := text[i]; {
		case c == '\\':
			i++
		case c == '{' && depth == 0, c == ',' && depth == 1:
			cuts, depth = append(cuts, i), 1
		case c == '{':
			depth++
		case c == '}' && depth > 1:
			depth--
		case c == '}' && depth == 1:
			cuts = append(cuts, i)
			for n := range len(cuts) - 1 {
				if err := choose(text[:cuts[0]]+text[cuts[n]+1:cuts[n+1]]+text[i+1:], out); err != nil {
					return err
				}
			}
			return nil
		}
	}
	if depth > 0 {
		return errors.New("a { is not closed")
	}
	if len(*out) == maxChoices {
		return fmt.Errorf("its braces give more than %d paths", maxChoices)
	}
	*out = append(*out, text)
	return nil
}

// Compile reads an absolute pattern without braces. With fold it matches in any letter case.
func Compile(text string, fold bool) (Pattern, error) {
	p := Pattern{fold: fold}
	split := len(text)
	for i := 0; i < len(text); i++ {
		if text[i] == '\\' {
			i++
		} else if c := text[i]; c == '*' || c == '?' || c == '[' {
			split = strings.LastIndexByte(text[:i], '/') + 1
			break
		}
	}
	for name := range strings.SplitSeq(text[split:], "/") {
		if err := p.add(name); err != nil {
			return p, err
		}
	}
	return p.At(path.Clean(unescape(text[:split]))), nil
}

func (p *Pattern) add(name string) error {
	switch {
	case name == "" || name == ".":
		return nil
	case name == "..":
		return errors.New(".. cannot follow a wildcard")
	case len(p.rest) == maxSegments:
		return fmt.Errorf("it has more than %d parts", maxSegments)
	case name == "**":
		p.deep |= 1 << len(p.rest)
	case strings.Contains(name, "**"):
		return errors.New("** must stand alone between slashes, as in **/*.pem")
	}
	if p.fold {
		name = Lower(name, nil)
	}
	s := segment{text: strings.ReplaceAll(name, "[!", "[^"), wild: strings.ContainsAny(name, wildcards+`\`)}
	if _, err := path.Match(s.text, ""); err != nil {
		return errors.New("a [ is not closed, or a \\ escapes nothing")
	}
	p.rest = append(p.rest, s)
	return nil
}

func unescape(text string) string {
	if !strings.Contains(text, `\`) {
		return text
	}
	out := make([]byte, 0, len(text))
	for i := 0; i < len(text); i++ {
		if text[i] == '\\' && i+1 < len(text) {
			i++
		}
		out = append(out, text[i])
	}
	return string(out)
}

// Exact matches one path and no other.
func Exact(path string) Pattern { return Pattern{}.At(path) }

// At is the same pattern beneath another root.
func (p Pattern) At(root string) Pattern {
	p.Root, p.start = root, root
	if p.fold {
		p.start = Lower(root, nil)
	}
	return p
}

// Anchored is a pattern of the form /**/name... with dir in place of its /**.
func (p Pattern) Anchored(dir string) (Pattern, bool) {
	if p.Root != "/" || p.deep&1 == 0 || len(p.rest) < 2 || p.rest[1].wild {
		return p, false
	}
	for p.rest, p.deep = p.rest[1:], p.deep>>1; len(p.rest) > 0 && !p.rest[0].wild; p.rest, p.deep = p.rest[1:], p.deep>>1 {
		dir += "/" + p.rest[0].text
	}
	return p.At(dir), true
}

// Beneath matches the root and everything in it.
func (p Pattern) Beneath() Pattern {
	p.rest, p.deep = []segment{{text: "**", wild: true}}, 1
	return p
}

// Literal reports whether the pattern has no wildcard.
func (p *Pattern) Literal() bool { return len(p.rest) == 0 }

// Tree reports whether the pattern is its root and everything in it.
func (p *Pattern) Tree() bool { return len(p.rest) == 1 && p.deep == 1 }

func (p *Pattern) String() string {
	names := []string{Escape(p.Root)}
	for _, s := range p.rest {
		names = append(names, s.text)
	}
	return path.Join(names...)
}

// Match reports whether the pattern covers the path.
func (p *Pattern) Match(at Path) bool { return p.positions(at)>>len(p.rest)&1 != 0 }

// positions is the set of segments that could come next after the path.
func (p *Pattern) positions(at Path) uint64 {
	text := at.in(p)
	if !posix.Within(text, p.start) {
		return 0
	}
	set := p.skipDeep(1)
	if p.Tree() {
		return set
	}
	for text = strings.TrimPrefix(text[len(p.start):], "/"); text != "" && set != 0; {
		var name string
		name, text, _ = strings.Cut(text, "/")
		next := set & p.deep
		for open := set &^ p.deep & (1<<len(p.rest) - 1); open != 0; open &= open - 1 {
			if i := bits.TrailingZeros64(open); p.rest[i].match(name) {
				next |= 2 << i
			}
		}
		set = p.skipDeep(next)
	}
	return set
}

// skipDeep adds the positions that follow a ** which stands for nothing.
func (p *Pattern) skipDeep(set uint64) uint64 {
	for {
		more := set | (set&p.deep)<<1
		if more == set {
			return set
		}
		set = more
	}
}

// match also takes a segment at its word, since folders such as [id] are common.
func (s segment) match(name string) bool {
	if s.text == name || !s.wild {
		return s.text == name
	}
	ok, _ := path.Match(s.text, name)
	return ok
}

// Above reports whether dir is a proper ancestor of the pattern's root.
func (p *Pattern) Above(dir Path) bool {
	text := dir.in(p)
	return len(text) < len(p.start) && posix.Within(p.start, text)
}

// Touches reports whether the pattern can match dir or anything in it.
func (p *Pattern) Touches(dir Path) bool { return p.Above(dir) || p.positions(dir) != 0 }

// Covers reports whether the pattern matches dir and everything in it.
func (p *Pattern) Covers(dir Path) bool {
	return len(p.rest) > 0 && p.positions(dir)&p.deep>>(len(p.rest)-1) != 0
}

// Differs reports whether some name beneath the two folders could match under
// one of them and not under the other.
func (p *Pattern) Differs(a, b Path) bool {
	names := uint64(1)<<len(p.rest) - 1
	return p.Above(a) || p.Above(b) || (p.positions(a)^p.positions(b))&names != 0
}

// Awaits lists examples of relative paths that would match beneath dir because
// of dir's own name, and not as they would anywhere.
func (p *Pattern) Awaits(dir Path) []string {
	if p.Above(dir) {
		parts := strings.Split(p.Sample("x", 1), "/")
		return []string{path.Join(parts[strings.Count(dir.Text, "/")+1:]...)}
	}
	set := p.positions(dir)
	if p.deep&1 != 0 && !p.Tree() {
		set &^= p.skipDeep(1)
	}
	var examples []string
	for i := range p.rest {
		if set>>i&1 != 0 {
			examples = append(examples, sample(p.rest[i:], "x", 1))
		}
	}
	return examples
}

// Sample is a path that matches, with fill for each * and depth names for each **.
func (p *Pattern) Sample(fill string, depth int) string {
	return path.Join(p.Root, sample(p.rest, fill, depth))
}

func sample(rest []segment, fill string, depth int) string {
	var names []string
	for _, s := range rest {
		if s.text == "**" {
			names = append(names, slices.Repeat([]string{fill}, depth)...)
		} else {
			names = append(names, unescape(strings.NewReplacer("*", fill, "?", fill[:1]).Replace(s.text)))
		}
	}
	return path.Join(names...)
}
