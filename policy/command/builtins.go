package command

import (
	"slices"
	"strings"
)

// builtin follows a command that the shell runs with no exec, and reports whether it is one.
func (s *shell) builtin(name string, args []string) (stream, bool) {
	switch name {
	case "echo", "printf":
		return printed(name, args), true
	case "pwd":
		return stream{text: s.dir}, true
	case "cd", "pushd":
		s.changeDir(args)
	case "popd":
		s.dir = unknownValue
	case "eval":
		return s.script(strings.Join(args, " ")), true
	case "source", ".":
		if len(args) > 0 && isStdin(args[0]) {
			return s.script(s.input.text), true
		} else if len(args) > 0 {
			return s.script(s.j.files[absolute(args[0], s.dir)].text), true
		}
	case "trap":
		if words := withoutFlags(args); len(words) > 1 {
			s.script(words[0])
		}
	case "read", "mapfile", "readarray":
		for _, variable := range withoutFlags(args) {
			s.variables[variable] = s.input.items()
		}
	case "unset":
		for _, variable := range args {
			s.variables[variable] = nil
		}
	case "shift":
		s.params = s.params[min(1, len(s.params)):]
	case "set":
		if at := slices.Index(args, "--"); at >= 0 {
			s.params = args[at+1:]
		}
	case "exec", "command":
		return s.execute(name, args), true
	case ":", "true", "false", "test", "[", "export", "local", "declare", "typeset", "readonly", "alias", "unalias",
		"exit", "return", "break", "continue", "wait", "shopt", "setopt", "umask", "ulimit", "type", "hash", "getopts", "jobs", "disown":
	default:
		return stream{}, false
	}
	return stream{}, true
}

// execute follows exec and command past their options.
func (s *shell) execute(name string, args []string) stream {
	for len(args) > 0 && strings.HasPrefix(args[0], "-") {
		if name == "command" && strings.ContainsAny(args[0], "vV") {
			return stream{text: args[len(args)-1]}
		}
		if name == "exec" && strings.HasSuffix(args[0], "a") && len(args) > 1 {
			args = args[1:]
		}
		args = args[1:]
	}
	return s.j.start(args, s.scope)
}

func (s *shell) changeDir(args []string) {
	switch words := withoutFlags(args); {
	case len(words) == 0:
		s.dir = s.home()
	case words[0] == "-":
		s.dir = unknownValue
	default:
		s.dir = absolute(words[0], s.dir)
	}
}

func withoutFlags(args []string) []string {
	for len(args) > 0 && len(args[0]) > 1 && args[0][0] == '-' {
		args = args[1:]
	}
	return args
}

// printed is the output of echo or printf, near enough to be read as commands or SQL.
func printed(name string, args []string) stream {
	args = withoutFlags(args)
	text := strings.Join(args, " ") + "\n"
	if name == "printf" && len(args) > 0 {
		pieces := strings.Split(strings.ReplaceAll(args[0], "%b", "%s"), "%s")
		var out strings.Builder
		out.WriteString(pieces[0])
		for i, arg := range args[1:] {
			if len(pieces) == 1 || out.Len() > maxText {
				out.WriteString(" " + arg)
				continue
			}
			slot := i % (len(pieces) - 1)
			if slot == 0 && i > 0 {
				out.WriteString(pieces[0])
			}
			out.WriteString(arg + pieces[slot+1])
		}
		text = out.String()
	}
	return stream{}.then(stream{text: strings.ReplaceAll(text, `\n`, "\n")})
}
