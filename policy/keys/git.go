package keys

import (
	"bytes"
	"errors"
	"slices"
	"strings"

	"belay/internal/posix"
)

// Setting is one line of a git config. Its key is as `git config --list` prints it.
type Setting struct{ Key, Value string }

var errGitConfig = errors.New("not a git config")

// GitConfig reads a git config as git does, and refuses what git would refuse or
// might read otherwise. With an error it returns the settings before the fault.
func GitConfig(data []byte) ([]Setting, error) {
	if bytes.IndexByte(data, 0) >= 0 {
		return nil, errGitConfig
	}
	text := strings.ReplaceAll(string(bytes.TrimPrefix(data, bom)), "\r\n", "\n")
	var settings []Setting
	section := ""
	for ok := true; ok; {
		switch text = strings.TrimLeft(text, " \t\r\n"); {
		case text == "":
			return settings, nil
		case text[0] == '#' || text[0] == ';':
			_, text, _ = strings.Cut(text, "\n")
		case text[0] == '[':
			section, text, ok = gitSection(text[1:])
		default:
			var s Setting
			if s, text, ok = gitSetting(text); ok {
				settings = append(settings, Setting{section + s.Key, s.Value})
			}
		}
	}
	return settings, errGitConfig
}

func cutName(text, extra string) (name, rest string) {
	rest = strings.TrimLeftFunc(text, func(r rune) bool {
		return 'a' <= r && r <= 'z' || 'A' <= r && r <= 'Z' || '0' <= r && r <= '9' || strings.ContainsRune(extra, r)
	})
	return strings.ToLower(text[:len(text)-len(rest)]), rest
}

func gitSection(text string) (section, rest string, ok bool) {
	name, text := cutName(text, "-.")
	if rest, ok = strings.CutPrefix(text, "]"); ok {
		return name + ".", rest, name != ""
	}
	if text, ok = strings.CutPrefix(strings.TrimLeft(text, " \t"), `"`); !ok {
		return "", "", false
	}
	var sub []byte
	for i := 0; i < len(text) && text[i] != '\n'; i++ {
		if text[i] == '"' {
			rest, ok = strings.CutPrefix(text[i+1:], "]")
			return name + "." + string(sub) + ".", rest, ok
		}
		if text[i] == '\\' {
			if i++; i == len(text) || text[i] == '\n' {
				break
			}
		}
		sub = append(sub, text[i])
	}
	return "", "", false
}

func gitSetting(text string) (s Setting, rest string, ok bool) {
	s.Key, text = cutName(text, "-")
	text = strings.TrimLeft(text, " \t")
	switch {
	case s.Key == "" || s.Key[0] < 'a':
		return s, "", false
	case text == "" || text[0] == '\n':
		return Setting{s.Key, "true"}, text, true
	case text[0] != '=':
		return s, "", false
	}
	s.Value, rest, ok = gitValue(strings.TrimLeft(text[1:], " \t\r"))
	return s, rest, ok
}

func gitValue(text string) (value, rest string, ok bool) {
	var out []byte
	quoted, kept, i := false, 0, 0
	for ; i < len(text) && text[i] != '\n'; i++ {
		switch c := text[i]; {
		case !quoted && (c == '#' || c == ';'):
			_, rest, _ = strings.Cut(text[i:], "\n")
			return string(out[:kept]), rest, true
		case !quoted && (c == ' ' || c == '\t' || c == '\r'):
			if len(out) > 0 {
				out = append(out, c)
			}
			continue
		case c == '"':
			quoted = !quoted
		case c != '\\':
			out = append(out, c)
		case i+1 == len(text) || text[i+1] == '\n':
			i++
		default:
			i++
			at := strings.IndexByte(`ntb\"`, text[i])
			if at < 0 {
				return "", "", false
			}
			out = append(out, "\n\t\b\\\""[at])
		}
		kept = len(out)
	}
	return string(out[:kept]), text[min(i, len(text)):], !quoted
}

// readGit keeps all values of a key, in order, since the last one usually wins.
func readGit(data []byte) (tree, error) {
	settings, err := GitConfig(data)
	values := map[string][]string{}
	for _, s := range settings {
		values[s.Key] = append(values[s.Key], s.Value)
	}
	t := make(tree, len(values))
	for key, all := range values {
		t[key] = all
	}
	return t, err
}

// changedGitDir finds nothing in a .git file that points where an enclosing
// repository keeps worktrees and submodules: the config and hooks there are guarded like any others.
func changedGitDir(path string, after []byte) []string {
	target, ok := strings.CutPrefix(strings.TrimRight(string(after), "\r\n"), "gitdir: ")
	if len(after) == 0 || ok && isOwnGitDir(posix.Dir(path), target) {
		return nil
	}
	return []string{"gitdir"}
}

func isOwnGitDir(dir, target string) bool {
	// Past a name, which may be a symlink, nobody can say where .. leads.
	if target != posix.Clean(target) || strings.ContainsAny(target, "\n\x00") {
		return false
	}
	if !posix.IsAbs(target) {
		target = posix.Join(dir, target)
	}
	top, inside, _ := strings.Cut(target, "/.git/")
	if !strings.HasPrefix(dir, top+"/") {
		return false
	}
	names := strings.Split(inside, "/")
	if len(names) == 2 && names[0] == "worktrees" {
		return true
	}
	if len(names) > 3 && names[0] == "worktrees" {
		names = names[2:]
	}
	// git init tries out symlinks under such a name, so one may be made unasked.
	isProbe := func(name string) bool { return len(name) == len("tXXXXXX") && name[0] == 't' }
	return len(names) > 1 && names[0] == "modules" && !slices.ContainsFunc(names[2:], isProbe)
}

// changedCommonDir finds nothing in a worktree's pointer to the repository that holds it.
func changedCommonDir(path string, after []byte) []string {
	inWorktree := posix.Base(posix.Dir(posix.Dir(path))) == "worktrees"
	if inWorktree && (len(after) == 0 || strings.TrimRight(string(after), "\n") == "../..") {
		return nil
	}
	return []string{"commondir"}
}
