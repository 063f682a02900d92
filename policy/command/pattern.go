package command

import (
	"fmt"
	"path"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/bmatcuk/doublestar/v4"
)

const (
	// gap stands for any number of operands in a pattern, and end for there being no more.
	gap = "..."
	end = "$"
	// maxPatternWords keeps a pattern's states, gaps included, within one machine word.
	maxPatternWords = 30
	maxAlternatives = 256
)

// pattern is a command as a rule spells it: `git push --force`.
type pattern struct {
	program string
	words   []string
	// read is words as the latest tool to be matched reads them. Reading waits
	// for the first match, since it loads that tool's grammar.
	read atomic.Pointer[reading]
}

type reading struct {
	tool  *tool
	flags []flag
	steps []step
}

// step matches one operand.
type step struct {
	globs []string
	// valueOf names the flag whose value this may be, for a tool that does not list it.
	valueOf string
}

func parsePatterns(texts []string) ([]*pattern, error) {
	var patterns []*pattern
	for _, text := range texts {
		words, ok := splitWords(text)
		switch {
		case !ok:
			return nil, fmt.Errorf("the pattern %q has an unclosed quote\nhint: close it", text)
		case len(words) == 0 || words[0] == "" || words[0][0] == '-':
			return nil, fmt.Errorf("the pattern %q names no program\nhint: start it with a program's name or path, or with *", text)
		case len(words) > maxPatternWords:
			return nil, fmt.Errorf("the pattern %q has over %d words\nhint: use regex", text, maxPatternWords)
		case slices.ContainsFunc(words, isShellOperator):
			return nil, fmt.Errorf("the pattern %q holds a shell operator, which no program receives\nhint: a pattern matches one command; for a download piped into a shell use builtin: remote-code-execution", text)
		case !doublestar.ValidatePattern(words[0]):
			return nil, fmt.Errorf("the program %q is not a valid glob\nhint: close each [ and {", words[0])
		}
		spellings := spell(words)
		if len(spellings) > maxAlternatives {
			return nil, fmt.Errorf("the pattern %q has over %d alternatives\nhint: split it", text, maxAlternatives)
		}
		for _, each := range spellings {
			patterns = append(patterns, &pattern{program: each[0], words: each[1:]})
		}
	}
	return patterns, nil
}

func isShellOperator(word string) bool {
	return slices.Contains([]string{"|", "||", "&&", ">", ">>", "<"}, word)
}

// spell writes out the alternatives among programs and flags. Those among
// operands stay in their word, where they cost less to match.
func spell(words []string) [][]string {
	spellings := [][]string{nil}
	for i, word := range words {
		choices := expandBraces(word)
		if i > 0 && !slices.ContainsFunc(choices, func(s string) bool { return strings.HasPrefix(s, "-") }) {
			choices = []string{word}
		}
		var longer [][]string
		for _, start := range spellings[:min(len(spellings), maxAlternatives+1)] {
			for _, choice := range choices {
				longer = append(longer, append(slices.Clip(start), choice))
			}
		}
		spellings = longer
	}
	return spellings
}

// followLinks adds the real place of each program that is named by its path:
// /bin/rm is /usr/bin/rm on most systems. A generous rule follows the last name too.
func followLinks(patterns []*pattern, generous bool) []*pattern {
	for _, p := range patterns {
		if !path.IsAbs(p.program) {
			continue
		}
		dir, glob := doublestar.SplitPattern(p.program)
		target := path.Join(resolve(dir), glob)
		if program := resolve(target); generous && !multiCall(path.Base(program)) && program != target {
			patterns = append(patterns, &pattern{program: program, words: p.words})
		}
		if target != p.program && resolve(dir) != dir {
			patterns = append(patterns, &pattern{program: target, words: p.words})
		}
	}
	return patterns
}

func (p *pattern) byPath() bool     { return strings.Contains(p.program, "/") }
func (p *pattern) byName() bool     { return !strings.ContainsAny(p.program, "/*?[") }
func (p *pattern) everything() bool { return strings.Trim(p.program, "*") == "" && len(p.words) == 0 }

// narrows reports whether p is wider's words and perhaps more.
func (p *pattern) narrows(wider *pattern) bool {
	return p.program == wider.program && len(p.words) >= len(wider.words) && slices.Equal(p.words[:len(wider.words)], wider.words)
}

func (p *pattern) matchesProgram(c *call, config *Config) bool {
	if !p.byPath() {
		return slices.ContainsFunc(c.names, func(name string) bool { return name == p.program || !p.byName() && matchName(p.program, name) })
	}
	base, glob := config.Workspace, path.Clean(p.program)
	if rest, ok := strings.CutPrefix(glob, "~/"); ok {
		base, glob = config.Home, rest
	} else if path.IsAbs(glob) {
		base, glob = "/", glob[1:]
	}
	return slices.ContainsFunc(c.paths, func(file string) bool {
		rest, ok := strings.CutPrefix(file, strings.TrimSuffix(base, "/")+"/")
		return ok && doublestar.MatchUnvalidated(glob, rest)
	})
}

func matchName(glob, name string) bool {
	ok, err := path.Match(glob, name)
	return ok && err == nil
}

func (p *pattern) readAs(t *tool) *reading {
	if r := p.read.Load(); r != nil && r.tool == t {
		return r
	}
	parsed := t.parse(p.words, true)
	r := &reading{tool: t}
	for _, f := range parsed.flags {
		if f.guessed {
			f.value = ""
		}
		r.flags = append(r.flags, f)
	}
	for _, o := range parsed.operands {
		if t.Files && o.text != end {
			r.steps = append(r.steps, step{globs: []string{gap}})
		}
		r.steps = append(r.steps, step{globs: expandBraces(o.text), valueOf: o.after})
	}
	p.read.Store(r)
	return r
}

// matchesArgs takes flags in any order and operands in theirs. A word after a
// flag that the grammar does not list may be its value or an operand: a
// generous match tries both, and an exact one takes it for an operand.
func (p *pattern) matchesArgs(c *call, generous bool) bool {
	if len(p.words) == 0 {
		return true
	}
	r, got := p.readAs(c.tool), c.arguments()
	steps := r.steps
	if slices.ContainsFunc(steps, func(s step) bool { return s.valueOf != "" }) {
		steps, got = withoutValues(steps, got)
	}
	if !matchOperands(steps, got.operands, generous) {
		return false
	}
	for _, want := range r.flags {
		if !slices.ContainsFunc(got.flags, func(f flag) bool { return f.is(want, generous && c.tool.Abbreviates) }) {
			return false
		}
	}
	return true
}

// withoutValues takes out of both sides the words that pair up as the value of the same flag.
func withoutValues(steps []step, got *arguments) ([]step, *arguments) {
	left := &arguments{flags: got.flags, operands: slices.Clone(got.operands)}
	steps = slices.DeleteFunc(slices.Clone(steps), func(s step) bool {
		if !slices.ContainsFunc(got.flags, func(f flag) bool { return f.name == s.valueOf && s.takes(f.value) }) {
			return false
		}
		left.operands = slices.DeleteFunc(left.operands, func(o operand) bool { return o.after == s.valueOf })
		return true
	})
	return steps, left
}

func (s step) takes(text string) bool {
	return slices.ContainsFunc(s.globs, func(glob string) bool { return wildcard(glob, text) })
}

// matchOperands runs all ways of matching at once, bit i standing for "the
// first i steps are met", so that its time is linear in the operands.
func matchOperands(steps []step, operands []operand, generous bool) bool {
	closed := len(steps) > 0 && steps[len(steps)-1].globs[0] == end
	if closed {
		steps = steps[:len(steps)-1]
	}
	states, done := uint64(1), uint64(1)<<len(steps)
	for at := 0; states != 0; at++ {
		for i, s := range steps {
			if states&(1<<i) != 0 && s.globs[0] == gap {
				states |= 2 << i
			}
		}
		if at == len(operands) || !closed && states&done != 0 {
			break
		}
		var next uint64
		if generous && operands[at].after != "" {
			next = states
		}
		for i, s := range steps {
			switch {
			case states&(1<<i) == 0:
			case s.globs[0] == gap:
				next |= 1 << i
			case s.takes(operands[at].text):
				next |= 2 << i
			}
		}
		states = next
	}
	return states&done != 0
}
