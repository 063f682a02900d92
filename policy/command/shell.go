package command

import (
	"maps"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"
)

// shell follows shell text without running it. It takes every branch, and
// keeps of variables, functions and files only what the text itself shows.
type shell struct {
	j *judgement
	scope
	params    []string
	variables map[string][]string
	functions map[string]*syntax.Stmt
	// calls holds the functions being followed, outermost first.
	calls []frame
	// forks and branches count the pipes and the conditions around the current statement.
	forks, branches int
}

type frame struct {
	name            string
	forks, branches int
}

func (j *judgement) newShell(params []string, sc scope) *shell {
	return &shell{j: j, scope: sc, params: params, variables: map[string][]string{}, functions: map[string]*syntax.Stmt{}}
}

// parse returns the statements before the first error, which a shell too would run.
func parse(text string) (statements []*syntax.Stmt, complete bool) {
	for _, dialect := range []syntax.LangVariant{syntax.LangBash, syntax.LangZsh, syntax.LangPOSIX} {
		var read []*syntax.Stmt
		complete = true
		for statement, err := range syntax.NewParser(syntax.Variant(dialect)).StmtsSeq(strings.NewReader(text)) {
			if err != nil {
				complete = false
			} else if complete {
				read = append(read, statement)
			}
		}
		if complete {
			return read, true
		}
		if len(read) > len(statements) {
			statements = read
		}
	}
	return statements, false
}

// script follows text, and returns what it prints.
func (s *shell) script(text string) stream {
	if s.depth++; s.depth > maxDepth {
		s.j.raise("too-deep", s.scope, "")
		return stream{}
	}
	defer func() { s.depth-- }()
	if len(text) > maxText || !s.spend(len(text)/16) {
		s.unreadable("it is too long")
		return stream{}
	}
	statements, complete := parse(text)
	if !complete && !s.j.foreign(text, s.scope) {
		s.unreadable("it has a syntax error")
	}
	return s.statements(statements)
}

// unreadable reports text that cannot be followed. A shell that really starts
// is let be unless the policy is strict, since each of its execs is judged.
func (s *shell) unreadable(why string) {
	if !s.inText || s.j.set.config.Strict {
		s.j.raise("unreadable-shell", s.scope, why)
	}
}

// spend counts work done, and reports whether there is room for it.
func (s *shell) spend(work int) bool {
	within := s.j.work <= maxWork
	if s.j.work += work; within && s.j.work > maxWork {
		s.unreadable("it takes too many steps")
	}
	return s.j.work <= maxWork
}

func (s *shell) statements(statements []*syntax.Stmt) stream {
	var out stream
	for _, statement := range statements {
		out = out.then(s.statement(statement))
	}
	return out
}

func (s *shell) statement(statement *syntax.Stmt) stream {
	if statement == nil || !s.spend(1) {
		return stream{}
	}
	input, forks := s.input, s.forks
	defer func() { s.input, s.forks = input, forks }()
	if statement.Background {
		s.forks++
	}
	target := s.redirect(statement)
	out := s.command(statement.Cmd)
	if target == "" {
		return out
	}
	s.j.remember(target, out)
	return stream{}
}

func (s *shell) command(command syntax.Command) stream {
	switch c := command.(type) {
	case nil:
		return s.input // $(<file)
	case *syntax.CallExpr:
		return s.simple(c)
	case *syntax.BinaryCmd:
		return s.binary(c)
	case *syntax.Block:
		return s.statements(c.Stmts)
	case *syntax.Subshell:
		return s.subshell(c.Stmts)
	case *syntax.IfClause:
		var out stream
		for ; c != nil; c = c.Else {
			out = out.then(s.statements(c.Cond)).then(s.branch(c.Then...))
		}
		return out
	case *syntax.CaseClause:
		s.text(c.Word)
		var out stream
		for _, item := range c.Items {
			out = out.then(s.branch(item.Stmts...))
		}
		return out
	case *syntax.WhileClause:
		if spawnsForever(c) {
			s.j.raise("fork-bomb", s.scope, "")
		}
		return s.statements(c.Cond).then(s.branch(c.Do...))
	case *syntax.ForClause:
		return s.loop(c)
	case *syntax.FuncDecl:
		// A function counts only once it is called: agents' wrappers define all of the user's.
		if c.Name != nil {
			s.functions[c.Name.Value] = c.Body
		}
	case *syntax.DeclClause:
		s.assign(c.Args)
	default:
		s.nested(c)
	}
	return stream{}
}

// nested follows the statements within a node that is otherwise of no interest.
func (s *shell) nested(node syntax.Node) stream {
	var out stream
	syntax.Walk(node, func(n syntax.Node) bool {
		statement, ok := n.(*syntax.Stmt)
		if ok {
			out = out.then(s.statement(statement))
		}
		return !ok && s.spend(1)
	})
	return out
}

func (s *shell) subshell(statements []*syntax.Stmt) stream {
	dir, variables := s.dir, s.variables
	if s.spend(len(variables) / 16) {
		s.variables = maps.Clone(variables)
	}
	defer func() { s.dir, s.variables = dir, variables }()
	return s.statements(statements)
}

func (s *shell) branch(statements ...*syntax.Stmt) stream {
	s.branches++
	defer func() { s.branches-- }()
	return s.statements(statements)
}

func (s *shell) binary(c *syntax.BinaryCmd) stream {
	if c.Op == syntax.AndStmt || c.Op == syntax.OrStmt {
		return s.statement(c.X).then(s.branch(c.Y))
	}
	// The enclosing statement puts forks and input back.
	s.forks++
	s.input = s.statement(c.X)
	return s.statement(c.Y)
}

// maxRounds is how many items of a for loop are followed one by one. The rest share one round.
const maxRounds = 16

func (s *shell) loop(c *syntax.ForClause) stream {
	items, ok := c.Loop.(*syntax.WordIter)
	if !ok || items.Name == nil {
		return s.branch(c.Do...)
	}
	values := s.params
	if items.InPos.IsValid() {
		values = s.fields(items.Items)
	}
	if len(values) == 0 || len(values) > maxRounds || s.inText && len(values) > 1 {
		s.variables[items.Name.Value] = append(slices.Clip(values), unknownValue)[:max(1, len(values))]
		return s.branch(c.Do...)
	}
	var out stream
	for _, value := range values {
		s.variables[items.Name.Value] = []string{value}
		out = out.then(s.branch(c.Do...))
	}
	return out
}

// spawnsForever recognises `while :; do x & done`: an endless loop whose every step is in the background.
func spawnsForever(c *syntax.WhileClause) bool {
	if len(c.Cond) != 1 || len(c.Do) == 0 || slices.ContainsFunc(c.Do, func(s *syntax.Stmt) bool { return !s.Background }) {
		return false
	}
	condition, ok := c.Cond[0].Cmd.(*syntax.CallExpr)
	if !ok || len(condition.Args) != 1 {
		return false
	}
	word := condition.Args[0].Lit()
	return c.Until && word == "false" || !c.Until && (word == ":" || word == "true")
}

func (s *shell) assign(assigns []*syntax.Assign) {
	for _, a := range assigns {
		var values []string
		switch {
		case a.Array != nil:
			for _, element := range a.Array.Elems {
				values = append(values, s.fields([]*syntax.Word{element.Value})...)
			}
		case a.Value != nil || !a.Naked:
			values = []string{s.text(a.Value)}
		default:
			continue
		}
		if a.Name == nil {
			continue
		}
		if a.Append || a.Index != nil {
			values = []string{unknownValue}
		}
		s.variables[a.Name.Value] = values
	}
}

func (s *shell) simple(c *syntax.CallExpr) stream {
	argv := s.fields(c.Args)
	if len(argv) == 0 {
		s.assign(c.Assigns)
		return stream{}
	}
	sc := s.scope
	for _, a := range c.Assigns {
		if value := s.text(a.Value); a.Name != nil && a.Name.Value == "GIT_DIR" {
			sc.gitDir = value
		}
	}
	if body, ok := s.functions[argv[0]]; ok {
		return s.function(argv, body)
	}
	for len(argv) > 1 && (argv[0] == "builtin" || argv[0] == "command") && !strings.HasPrefix(argv[1], "-") {
		argv = argv[1:]
	}
	if out, ok := s.builtin(argv[0], argv[1:]); ok {
		return out
	}
	// Finding a program takes system calls.
	if !s.inText && !s.spend(50) {
		return stream{}
	}
	return s.j.start(argv, sc)
}

// function follows a call. One that forks and calls itself with no condition between is a fork bomb.
func (s *shell) function(argv []string, body *syntax.Stmt) stream {
	if at := slices.IndexFunc(s.calls, func(f frame) bool { return f.name == argv[0] }); at >= 0 {
		if first := s.calls[at]; s.forks > first.forks && s.branches == first.branches {
			s.j.raise("fork-bomb", s.scope, "")
		}
		return stream{}
	}
	if len(s.calls) > maxDepth {
		s.unreadable("its functions nest too deeply")
		return stream{}
	}
	params := s.params
	s.params, s.calls = argv[1:], append(s.calls, frame{argv[0], s.forks, s.branches})
	defer func() { s.params, s.calls = params, s.calls[:len(s.calls)-1] }()
	return s.statement(body)
}

// redirect applies a statement's redirections, and returns the file that takes its output.
func (s *shell) redirect(statement *syntax.Stmt) (target string) {
	for _, r := range statement.Redirs {
		if r.Op == syntax.Hdoc || r.Op == syntax.DashHdoc {
			s.input = stream{text: s.text(r.Hdoc)}
			continue
		}
		word := s.text(r.Word)
		file := absolute(word, s.dir)
		if strings.HasPrefix(file, "/dev/tcp/") || strings.HasPrefix(file, "/dev/udp/") {
			// The server's words are now this command's input.
			s.input = stream{text: downloaded}
			continue
		}
		switch r.Op {
		case syntax.WordHdoc:
			s.input = stream{text: word}
		case syntax.RdrIn:
			s.input = s.j.open(file)
		case syntax.DplIn:
		default:
			if r.Op == syntax.DplOut && strings.Trim(word, "0123456789-") == "" {
				continue
			}
			if name := s.j.overwriteRule(word, s.scope); name != "" {
				s.j.raise(name, s.scope, file)
			}
			if r.N == nil || r.N.Value == "1" {
				target = file
			}
		}
	}
	return target
}
