package repo

import (
	"cmp"
	"os"
	"strings"

	"belay/internal/posix"
)

const (
	maxConfig   = 1 << 20
	maxIncludes = 4
)

// config is the few settings that matter here.
type config struct{ worktree, objectFormat, excludesFile string }

// configOf leaves includes alone: in a repository they could name any file.
func (r *Repo) configOf(t worktree) config {
	c, _ := r.configs.load(posix.Join(t.commonDir, "config"), maxConfig, func(data []byte) (config, error) {
		var c config
		eachSetting(string(data), c.set)
		return c, nil
	})
	return c
}

func (c *config) set(key, value string) {
	switch key {
	case "core.worktree":
		c.worktree = value
	case "core.excludesfile":
		c.excludesFile = value
	case "extensions.objectformat":
		c.objectFormat = value
	}
}

// userExcludes finds the user's own ignore file. Their dotfiles may be symlinks.
func userExcludes() string {
	home := homeDir()
	xdg := cmp.Or(posix.From(os.Getenv("XDG_CONFIG_HOME")), posix.Join(home, ".config"))
	c := config{excludesFile: posix.Join(xdg, "git", "ignore")}
	files := []string{posix.Join(xdg, "git", "config"), posix.Join(home, ".gitconfig")}
	if only := posix.From(os.Getenv("GIT_CONFIG_GLOBAL")); only != "" {
		files = []string{only}
	}
	for _, file := range append([]string{"/etc/gitconfig"}, files...) {
		c.include(file, maxIncludes)
	}
	return realPath(expandHome(c.excludesFile))
}

func (c *config) include(file string, depth int) {
	data, err := readFile(realPath(file), maxConfig)
	if err != nil {
		return
	}
	eachSetting(string(data), func(key, value string) {
		if key == "include.path" && depth > 0 {
			c.include(resolve(posix.Dir(file), expandHome(value)), depth-1)
		}
		c.set(key, value)
	})
}

func realPath(path string) string {
	if resolved, err := posix.EvalSymlinks(path); err == nil {
		return resolved
	}
	return path
}

func expandHome(path string) string {
	if rest, ok := strings.CutPrefix(path, "~/"); ok {
		return posix.Join(homeDir(), rest)
	}
	return path
}

// eachSetting calls visit with each "section.name", in lower case, and its value.
func eachSetting(text string, visit func(key, value string)) {
	text = strings.TrimPrefix(text, byteOrderMark)
	section := ""
	for {
		if text = strings.TrimLeft(text, " \t\r\n"); text == "" {
			return
		}
		end := strings.IndexAny(text, "]=#;\n")
		switch {
		case end < 0:
			return
		case text[0] == '[' && text[end] == ']':
			section, text = strings.ToLower(text[1:min(end, 64)]), text[end+1:]
		case text[0] == '[':
			section = ""
			_, text, _ = strings.Cut(text, "\n")
		case text[end] == '=':
			name := strings.ToLower(strings.TrimSpace(text[:end]))
			var value string
			value, text = cutValue(text[end+1:])
			visit(section+"."+name, value)
		default:
			_, text, _ = strings.Cut(text, "\n")
		}
	}
}

// cutValue reads one value, with its quotes, escapes and continued lines.
func cutValue(text string) (value, rest string) {
	var out []byte
	quoted, kept := false, 0
	text = strings.TrimLeft(text, " \t")
	i := 0
	for ; i < len(text) && text[i] != '\n' && (quoted || text[i] != '#' && text[i] != ';'); i++ {
		c := text[i]
		switch {
		case c == '"':
			quoted = !quoted
		case c == '\\' && i+1 < len(text):
			if i++; text[i] != '\n' {
				out = append(out, unescape(text[i]))
			}
		default:
			out = append(out, c)
		}
		if quoted || c != ' ' && c != '\t' && c != '\r' {
			kept = len(out)
		}
	}
	_, rest, _ = strings.Cut(text[i:], "\n")
	return string(out[:kept]), rest
}

func unescape(c byte) byte {
	if i := strings.IndexByte("ntb", c); i >= 0 {
		return "\n\t\b"[i]
	}
	return c
}

func homeDir() string {
	home, _ := os.UserHomeDir()
	return posix.From(home)
}
