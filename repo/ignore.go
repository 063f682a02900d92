package repo

import (
	"slices"
	"strings"

	"belay/internal/posix"
)

const (
	maxIgnoreFile = 1 << 20
	// maxMatching bounds the steps that one question may spend on patterns.
	maxMatching   = 4 << 20
	byteOrderMark = "\ufeff"
)

// rule is one line of an ignore file.
type rule struct {
	pattern string
	// ending is what every match ends with, which rules most names out at once.
	ending string
	// anchored rules match the path from their file's folder; others its last part.
	anchored, negated, foldersOnly bool
}

// ruleFile is an ignore file's rules, and the length of its folder's name with the slash.
type ruleFile struct {
	rules []rule
	base  int
}

// excluded walks down to the name, since no rule brings back what lies in an excluded folder.
func (r *Repo) excluded(t worktree, name string, isDir bool) bool {
	parts := strings.Split(name, "/")
	if name == "" || slices.Contains(parts, ".git") {
		return false
	}
	var files []ruleFile
	add := func(path string, base int) {
		if rules, _ := r.ignores.load(path, maxIgnoreFile, parseRules); len(rules) > 0 {
			files = append(files, ruleFile{rules, base})
		}
	}
	add(r.excludesOf(t), 0)
	if !t.opaque() {
		add(posix.Join(t.commonDir, "info", "exclude"), 0)
	}
	m, start := matcher{budget: maxMatching}, 0
	for i, part := range parts {
		add(posix.Join(t.root, name[:start], ".gitignore"), start)
		end := start + len(part)
		if m.excludes(files, name[:end], part, isDir || i < len(parts)-1) {
			return m.budget > 0
		}
		start = end + 1
	}
	return false
}

// excludesOf lets a repository's config name an ignore file only within the workspace.
func (r *Repo) excludesOf(t worktree) string {
	if !t.opaque() {
		if own := r.configOf(t).excludesFile; own != "" {
			if path := resolve(t.root, expandHome(own)); posix.Within(path, r.workspace) {
				return path
			}
		}
	}
	return r.excludes()
}

// excludes gives the word of the last rule that matches.
func (m *matcher) excludes(files []ruleFile, path, last string, isDir bool) bool {
	for _, file := range slices.Backward(files) {
		for _, each := range slices.Backward(file.rules) {
			text := last
			if each.anchored {
				text = path[file.base:]
			}
			if m.budget--; m.budget <= 0 {
				return false
			}
			if (isDir || !each.foldersOnly) && strings.HasSuffix(text, each.ending) && m.match(each.pattern, text) {
				return !each.negated
			}
		}
	}
	return false
}

func parseRules(data []byte) ([]rule, error) {
	var rules []rule
	for line := range strings.SplitSeq(strings.TrimPrefix(string(data), byteOrderMark), "\n") {
		line = trimSpaces(strings.TrimSuffix(line, "\r"))
		if line == "" || line[0] == '#' {
			continue
		}
		var each rule
		line, each.negated = strings.CutPrefix(line, "!")
		line, each.foldersOnly = strings.CutSuffix(line, "/")
		each.anchored, each.pattern = strings.Contains(line, "/"), strings.TrimPrefix(line, "/")
		each.ending = line[strings.LastIndexAny(line, `*?[]\/`)+1:]
		rules = append(rules, each)
	}
	return rules, nil
}

// trimSpaces drops the spaces at the end that no backslash protects.
func trimSpaces(line string) string {
	trimmed := strings.TrimRight(line, " ")
	if backslashes := len(trimmed) - len(strings.TrimRight(trimmed, `\`)); backslashes%2 == 1 && trimmed != line {
		return trimmed + " "
	}
	return trimmed
}
