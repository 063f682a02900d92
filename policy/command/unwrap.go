package command

import (
	"path"
	"strings"

	"mvdan.cc/sh/v3/syntax"
)

// Unwrap returns the command that a shell is given with -c, as the model wrote
// it: without the wrapper that an agent puts around it. For any other argv it
// returns the words joined, and false.
func Unwrap(argv []string) (label string, isShell bool) {
	text, isShell := commandText(argv)
	if !isShell {
		return strings.Join(argv, " "), false
	}
	if inner, ok := unwrapText(text); ok {
		text = inner
	}
	return strings.TrimSpace(text), true
}

// commandText returns the text of `sh -c TEXT`.
func commandText(argv []string) (string, bool) {
	if len(argv) < 3 {
		return "", false
	}
	name := strings.TrimPrefix(path.Base(argv[0]), "-")
	if catalogue()[name] != catalogue()["sh"] {
		return "", false
	}
	args := toolNamed(name).parse(argv[1:], false)
	if !args.has("-c") || len(args.rest) == 0 {
		return "", false
	}
	return args.rest[0], true
}

func isClaudeWrapper(text string) bool {
	return strings.Contains(text, "eval ") && strings.Contains(text, "pwd -P >")
}

func isCodexWrapper(text string) bool { return strings.Contains(text, "__CODEX_") }

func isGeminiWrapper(text string) bool { return strings.HasPrefix(text, "shopt -u promptvars") }

// unwrapText finds the model's command in an agent's wrapper.
func unwrapText(text string) (string, bool) {
	switch {
	case len(text) > maxText:
	case isGeminiWrapper(text):
		return unwrapGemini(text), true
	case isClaudeWrapper(text):
		if argv := lastCall(text, "eval"); len(argv) > 0 {
			return strings.Join(argv, " "), true
		}
	case isCodexWrapper(text):
		return commandText(lastCall(text, "exec"))
	}
	return "", false
}

// unwrapGemini cuts by lines, since the command stands in the wrapper unquoted and may not parse.
func unwrapGemini(text string) string {
	if _, rest, ok := strings.Cut(text, " EXIT\n"); ok {
		if at := strings.LastIndex(rest, "\n)"); at >= 0 {
			return rest[:at]
		}
	}
	_, rest, _ := strings.Cut(text, ";")
	return rest
}

// lastCall returns the arguments of the text's last call of a builtin, outside any function.
func lastCall(text, name string) []string {
	var last *syntax.CallExpr
	statements, _ := parse(text)
	for _, statement := range statements {
		syntax.Walk(statement, func(node syntax.Node) bool {
			switch n := node.(type) {
			case *syntax.FuncDecl:
				return false
			case *syntax.CallExpr:
				if len(n.Args) > 1 && n.Args[0].Lit() == name {
					last = n
				}
				return false
			}
			return true
		})
	}
	if last == nil {
		return nil
	}
	s := (&judgement{set: &Set{}, live: true}).newShell(nil, scope{inText: true})
	var argv []string
	for _, word := range last.Args[1:] {
		argv = append(argv, s.text(word))
	}
	return argv
}
