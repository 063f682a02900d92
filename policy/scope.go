package policy

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"belay/internal/posix"
	"belay/policy/glob"
)

// scope is what the text of a rule is read against while a policy loads.
type scope struct {
	workspace, home string
	env             map[string]string
	// sets are the lists of paths that built-in rules write as ${@name}.
	sets map[string][]string
	disk disk
}

func newScope(o Options) *scope {
	s := &scope{workspace: o.Workspace, home: o.Home, env: make(map[string]string, len(o.Environ)), disk: make(disk, 400)}
	for _, pair := range o.Environ {
		name, value, _ := strings.Cut(pair, "=")
		s.env[name] = value
	}
	for name, fallback := range map[string]string{
		"XDG_CONFIG_HOME": ".config", "XDG_CACHE_HOME": ".cache", "XDG_DATA_HOME": ".local/share", "XDG_STATE_HOME": ".local/state",
	} {
		if !posix.IsAbs(s.env[name]) {
			s.env[name] = posix.Join(o.Home, fallback)
		}
	}
	if s.env["HOME"] == "" {
		s.env["HOME"] = o.Home
	}
	return s
}

// expand replaces ${VAR} and ${VAR:-default} in text that is not a glob.
func (s *scope) expand(text string) (string, error) {
	return s.substitute(text, func(value string) string { return value })
}

func (s *scope) substitute(text string, quote func(string) string) (string, error) {
	var out strings.Builder
	for {
		before, after, found := strings.Cut(text, "${")
		if !found {
			return out.String() + text, nil
		}
		if strings.HasSuffix(before, `\`) {
			out.WriteString(before[:len(before)-1] + quote("${"))
			text = after
			continue
		}
		inside, rest, closed := strings.Cut(after, "}")
		if !closed {
			return "", errors.New("a ${ is not closed\nhint: write ${NAME}")
		}
		name, value, _ := strings.Cut(inside, ":-")
		if s.env[name] != "" {
			value = quote(s.env[name])
		}
		if value == "" {
			return "", fmt.Errorf("${%s} is not set\nhint: set it, or give a default as in ${%[1]s:-value}", name)
		}
		out.WriteString(before + value)
		text = rest
	}
}

// beside resolves the name of a file that a policy file refers to.
func (s *scope) beside(l *layer, name string) string { return s.absolute(posix.Dir(l.file), name) }

func (s *scope) absolute(dir, name string) string {
	if rest, ok := strings.CutPrefix(name, "~/"); ok {
		return posix.Join(s.home, rest)
	}
	if posix.IsAbs(name) {
		return posix.Clean(name)
	}
	return posix.Join(dir, name)
}

// patterns compiles the paths of a rule as they are written, symlinks unresolved.
func (s *scope) patterns(l *layer, texts []string, fold bool) ([]glob.Pattern, error) {
	var out []glob.Pattern
	for _, text := range texts {
		choices, err := s.choices(l, text)
		if err != nil {
			return nil, err
		}
		out = slices.Grow(out, len(choices))
		for _, choice := range choices {
			pattern, err := s.pattern(choice, fold)
			if err != nil {
				return nil, fmt.Errorf("%q is not a valid path: %w", text, err)
			}
			out = append(out, pattern)
		}
	}
	return out, nil
}

// choices replaces a path's variables and braces. A built-in path whose variable
// does not hold an absolute path stands for nothing.
func (s *scope) choices(l *layer, text string) ([]string, error) {
	if inside, ok := strings.CutPrefix(text, "${"); ok && l.builtin {
		name, rest, _ := strings.Cut(inside, "}")
		tails, err := glob.Choices(rest)
		roots, isSet := s.sets[name]
		if !isSet {
			roots = posix.SplitList(s.env[name])
		}
		var out []string
		for _, root := range roots {
			for _, tail := range tails {
				if posix.IsAbs(root) {
					out = append(out, glob.Escape(root)+tail)
				}
			}
		}
		return out, err
	}
	if len(text) > 1 && text[0] == '$' && text[1]-'A' < 26 {
		name, _, _ := strings.Cut(text[1:], "/")
		return nil, fmt.Errorf("$%s has no braces\nhint: write ${%[1]s}, or \\$%[1]s for a file of that name", name)
	}
	if isList(text) {
		return nil, fmt.Errorf("%q reads like several paths in one\nhint: write a list as [a, b], or \\, for a comma in a name", text)
	}
	expanded, err := s.substitute(strings.TrimSpace(text), glob.Escape)
	if err != nil {
		return nil, err
	}
	choices, err := glob.Choices(expanded)
	if err != nil {
		return nil, fmt.Errorf("%q is not a valid path: %w", text, err)
	}
	return choices, nil
}

// isList reports whether a path has a bare comma and a space in it. Taken
// for one name, "a, b" and "{a, b}" would leave b with no rule.
func isList(text string) bool { return strings.Contains(strings.ReplaceAll(text, `\,`, ""), ", ") }

func (s *scope) pattern(text string, fold bool) (glob.Pattern, error) {
	if strings.HasSuffix(text, "/") {
		text += "**"
	}
	switch {
	case text == "":
		return glob.Pattern{}, errors.New("it is empty\nhint: write ** for the whole workspace")
	case text == "~" || strings.HasPrefix(text, "~/"):
		text = glob.Escape(s.home) + text[1:]
	case text[0] == '~' || text[0] == '!':
		return glob.Pattern{}, fmt.Errorf("it starts with %c\nhint: write ~/ for home, except: to leave paths out, or ./ before a name", text[0])
	case text[0] != '/':
		text = glob.Escape(s.workspace) + "/" + text
	}
	return glob.Compile(text, fold)
}
