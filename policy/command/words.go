package command

import (
	"os"
	"path"
	"slices"
	"strconv"
	"strings"

	"mvdan.cc/sh/v3/expand"
	"mvdan.cc/sh/v3/syntax"

	"belay/internal/posix"
)

// special holds the bytes that mean something in an unquoted word.
const special = `\*?[]{},`

// expansion builds the fields of one word, with what was quoted behind backslashes.
type expansion struct {
	fields  []string
	current []byte
	started bool
}

func (e *expansion) raw(text string) {
	if len(e.current)+len(text) > maxText {
		text = taint(text)
	}
	e.current, e.started = append(e.current, text...), true
}

func (e *expansion) quoted(text string) {
	if !strings.ContainsAny(text, special) {
		e.raw(text)
		return
	}
	var escaped []byte
	for i := range len(text) {
		if strings.IndexByte(special, text[i]) >= 0 {
			escaped = append(escaped, '\\')
		}
		escaped = append(escaped, text[i])
	}
	e.raw(string(escaped))
}

func (e *expansion) cut() {
	if e.started {
		e.fields = append(e.fields, string(e.current))
	}
	e.current, e.started = e.current[:0], false
}

// unescape drops each backslash that stands before one of the bytes, or before any if there are none.
func unescape(text, bytes string) string {
	if !strings.Contains(text, `\`) {
		return text
	}
	plain := make([]byte, 0, len(text))
	for i := 0; i < len(text); i++ {
		if text[i] == '\\' && i+1 < len(text) && (bytes == "" || strings.IndexByte(bytes, text[i+1]) >= 0) {
			i++
		}
		plain = append(plain, text[i])
	}
	return string(plain)
}

// fields expands words into an argv.
func (s *shell) fields(words []*syntax.Word) []string {
	var argv []string
	for _, word := range words {
		for _, field := range s.expand(word, false) {
			for _, each := range expandBraces(field) {
				if !s.spend(1 + len(each)/64) {
					return argv
				}
				argv = append(argv, s.glob(each)...)
			}
		}
	}
	return argv
}

// text expands a word where no splitting is done.
func (s *shell) text(word *syntax.Word) string {
	return unescape(strings.Join(s.expand(word, true), " "), "")
}

func (s *shell) expand(word *syntax.Word, whole bool) []string {
	if word == nil {
		return nil
	}
	var e expansion
	for i, part := range word.Parts {
		literal, ok := part.(*syntax.Lit)
		switch {
		case !ok:
			s.part(&e, part, whole)
		case i == 0 && (literal.Value == "~" || strings.HasPrefix(literal.Value, "~/")):
			e.quoted(s.home())
			e.raw(literal.Value[1:])
		default:
			e.raw(literal.Value)
		}
	}
	e.cut()
	return e.fields
}

func (s *shell) part(e *expansion, part syntax.WordPart, quoted bool) {
	switch p := part.(type) {
	case *syntax.Lit:
		e.quoted(unescape(p.Value, "$`\"\\"))
	case *syntax.SglQuoted:
		e.quoted(singleQuoted(p))
	case *syntax.DblQuoted:
		e.started = e.started || len(p.Parts) == 0
		for _, inner := range p.Parts {
			s.part(e, inner, true)
		}
	case *syntax.ParamExp:
		s.insert(e, s.parameter(p), quoted)
	case *syntax.CmdSubst:
		out := s.subshell(p.Stmts)
		if out.file != "" {
			out.text = unknownOutput
		}
		s.insert(e, []string{strings.TrimRight(out.text, "\n")}, quoted)
	case *syntax.ProcSubst:
		e.raw(s.pipeFile(p))
	default:
		e.raw(unknownValue + taint(s.nested(p).text))
	}
}

func singleQuoted(p *syntax.SglQuoted) string {
	if !p.Dollar {
		return p.Value
	}
	text, err := expand.Literal(&expand.Config{}, &syntax.Word{Parts: []syntax.WordPart{p}})
	if err != nil {
		return unknownValue
	}
	return text
}

// insert adds the values of an expansion, split at blanks unless quoted.
func (s *shell) insert(e *expansion, values []string, quoted bool) {
	for i, value := range values {
		if !s.spend(1 + len(value)/64) {
			return
		}
		if i > 0 {
			e.cut()
		}
		if quoted {
			e.quoted(value)
			continue
		}
		for value != "" {
			field := value
			if at := strings.IndexAny(value, " \t\n"); at >= 0 {
				field = value[:at]
			}
			if field == "" {
				e.cut()
			} else {
				e.raw(field)
			}
			value = value[max(1, len(field)):]
		}
	}
}

// pipeFile follows <(…) or >(…), and returns the name that stands for it.
func (s *shell) pipeFile(p *syntax.ProcSubst) string {
	file := "/dev/fd/" + strconv.Itoa(100+len(s.j.files))
	s.j.remember(file, s.subshell(p.Stmts))
	return file
}

func (s *shell) home() string {
	if s.remote || s.j.set.config.Home == "" {
		return unknownValue
	}
	return s.j.set.config.Home
}

func (s *shell) parameter(p *syntax.ParamExp) []string {
	if p.Param == nil {
		return []string{unknownValue + taint(s.nested(p).text)}
	}
	values := s.variable(p.Param.Value)
	index, _ := p.Index.(*syntax.Word)
	plain := !p.Excl && !p.Length && p.Slice == nil && p.Repl == nil && (p.Index == nil || index != nil && (index.Lit() == "@" || index.Lit() == "*"))
	if plain && p.Exp == nil {
		return values
	}
	if plain {
		word := s.text(p.Exp.Word)
		switch op := p.Exp.Op; {
		case op == syntax.ErrorUnset || op == syntax.ErrorUnsetOrNull:
			return values
		case !slices.Contains([]syntax.ParExpOperator{syntax.DefaultUnset, syntax.DefaultUnsetOrNull, syntax.AssignUnset, syntax.AssignUnsetOrNull}, op):
			return []string{unknownValue}
		case len(values) == 0 || values[0] == "":
			return []string{word}
		default:
			return values
		}
	}
	s.nested(p)
	return []string{unknownValue}
}

func (s *shell) variable(name string) []string {
	if values, ok := s.variables[name]; ok {
		return values
	}
	if n, err := strconv.Atoi(name); err == nil && n > 0 && n <= len(s.params) {
		return s.params[n-1 : n]
	}
	switch {
	case (name == "@" || name == "*") && s.params != nil:
		return s.params
	case name == "HOME":
		return []string{s.home()}
	case name == "PWD":
		return []string{s.dir}
	case name == "TMPDIR":
		return []string{"/tmp"}
	case name == "SHELL" || name == "BASH":
		return []string{"bash"}
	case name == "IFS":
		return []string{" "}
	case name == "$" || name == "RANDOM" || name == "!":
		return []string{"4242"}
	}
	return []string{unknownValue}
}

// glob returns the files that a field matches, or else the field itself.
func (s *shell) glob(field string) []string {
	plain := []string{unescape(field, "")}
	if s.inText || s.remote || !isGlob(field) || isUnknown(field) || isUnknown(s.dir) && !path.IsAbs(field) {
		return plain
	}
	// All that is in / or in home is as good as the folder, and is judged as such.
	if dir, last := path.Split(field); last == "*" && s.j.vital(absolute(unescape(dir, "")+".", s.dir)) {
		return plain
	}
	found := []string{""}
	for segment := range strings.SplitSeq(field, "/") {
		var deeper []string
		for _, prefix := range found {
			for _, name := range s.matchEntries(absolute(prefix+".", s.dir), segment) {
				deeper = append(deeper, prefix+name+"/")
			}
		}
		found = deeper
	}
	if s.j.entries > maxEntries {
		return []string{unknownOutput}
	}
	if len(found) == 0 {
		return plain
	}
	for i := range found {
		found[i] = strings.TrimSuffix(found[i], "/")
	}
	return found
}

func (s *shell) matchEntries(dir, segment string) []string {
	if !isGlob(segment) {
		s.j.entries++
		return []string{unescape(segment, "")}
	}
	var names []string
	for _, entry := range s.j.readDir(dir) {
		if name := entry.Name(); (name[0] != '.' || segment[0] == '.') && matchName(strings.ReplaceAll(segment, "[!", "[^"), name) {
			names = append(names, name)
		}
	}
	return names
}

// readDir lists a folder, unless the judgement has read its fill.
func (j *judgement) readDir(dir string) []os.DirEntry {
	if j.entries > maxEntries {
		return nil
	}
	// What cannot be listed cannot be matched by the command either.
	entries, _ := posix.ReadDir(dir)
	j.entries += 1 + len(entries)
	return entries
}

func isGlob(field string) bool {
	for i := 0; i < len(field); i++ {
		switch field[i] {
		case '\\':
			i++
		case '*', '?', '[':
			return true
		}
	}
	return false
}
