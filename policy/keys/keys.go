// Package keys says which settings differ between two versions of a git config,
// JSON or TOML file. Start with Changed.
package keys

import (
	"bytes"
	"encoding/json"
	"maps"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"github.com/pelletier/go-toml/v2"

	"belay/internal/posix"
)

// Content is the one key of a file that changed and cannot be read as settings.
// It stands for every key.
const Content = "(content)"

// maxDepth is how far a key is spelled out.
const maxDepth = 64

// Changed lists the keys that were added, removed or changed, sorted, with dots
// between their parts. The file's name gives its format.
func Changed(path string, before, after []byte) []string {
	if bytes.Equal(before, after) {
		return nil
	}
	var read func([]byte) (tree, error)
	switch name := strings.ToLower(posix.Base(path)); {
	case name == ".git":
		return changedGitDir(path, after)
	case name == "commondir":
		return changedCommonDir(path, after)
	case strings.HasSuffix(name, ".json") || strings.HasSuffix(name, ".jsonc"):
		read = readJSON
	case strings.HasSuffix(name, ".toml"):
		read = readTOML
	case strings.Contains(name, "config") || strings.HasPrefix(name, ".git") || strings.HasSuffix(name, ".inc"):
		read = readGit
	default:
		return []string{Content}
	}
	now, err := read(after)
	if err != nil {
		return []string{Content}
	}
	// Every key counts as new in a file that could not be read before.
	was, err := read(before)
	if err != nil {
		was = nil
	}
	var changed []string
	compare(nil, was, now, &changed)
	slices.Sort(changed)
	return slices.Compact(changed)
}

// tree is a table of settings, whose values are of whatever type the file gives them.
type tree = map[string]any

func compare(at []string, was, now any, changed *[]string) {
	wasTable, wasIsTable := asTable(was)
	nowTable, nowIsTable := asTable(now)
	if !wasIsTable || !nowIsTable || len(at) == maxDepth {
		if reflect.DeepEqual(was, now) {
			return
		}
		if *changed = append(*changed, strings.Join(at, ".")); len(at) == maxDepth {
			*changed = append(*changed, Content)
			return
		}
	}
	for key := range maps.Keys(wasTable) {
		compare(append(at, key), wasTable[key], nowTable[key], changed)
	}
	for key := range maps.Keys(nowTable) {
		if _, known := wasTable[key]; !known {
			compare(append(at, key), nil, nowTable[key], changed)
		}
	}
}

// asTable takes a list for a table of its positions, and nothing for an empty
// table: programs write empty ones as a matter of course.
func asTable(value any) (tree, bool) {
	switch value := value.(type) {
	case nil:
		return nil, true
	case tree:
		return value, true
	case []any:
		table := make(tree, len(value))
		for i, item := range value {
			table[strconv.Itoa(i)] = item
		}
		return table, true
	default:
		return nil, false
	}
}

func readTOML(data []byte) (t tree, err error) {
	// The parser recurses once for each bracket.
	if bytes.Count(data, []byte("["))+bytes.Count(data, []byte("{")) > 100_000 {
		return nil, strconv.ErrRange
	}
	err = toml.Unmarshal(bytes.TrimPrefix(data, bom), &t)
	return t, err
}

var bom = []byte("\uFEFF")

func readJSON(data []byte) (t tree, err error) {
	if data = bytes.TrimSpace(bytes.TrimPrefix(data, bom)); len(data) == 0 {
		return nil, nil
	}
	if json.Unmarshal(data, &t) == nil {
		return t, nil
	}
	err = json.Unmarshal(PlainJSON(data), &t)
	return t, err
}

// PlainJSON removes the comments and trailing commas that settings files may have.
func PlainJSON(data []byte) []byte {
	out := make([]byte, 0, len(data))
	for len(data) > 0 {
		n := 1
		switch {
		case data[0] == '"':
			for ; n < len(data) && data[n] != '"'; n++ {
				if data[n] == '\\' {
					n++
				}
			}
			n = min(n+1, len(data))
		case bytes.HasPrefix(data, []byte("//")):
			end := bytes.IndexAny(data, "\r\n\u2028\u2029")
			if end < 0 {
				return out
			}
			data = data[end:]
			continue
		case bytes.HasPrefix(data, []byte("/*")):
			_, data, _ = bytes.Cut(data[2:], []byte("*/"))
			out = append(out, ' ')
			continue
		case data[0] == '}' || data[0] == ']':
			out = bytes.TrimSuffix(bytes.TrimRight(out, " \t\r\n"), []byte(","))
		}
		out, data = append(out, data[:n]...), data[n:]
	}
	return out
}

// Values lists the settings of a JSON file as "key=value", sorted, or fails.
func Values(data []byte) ([]string, error) {
	t, err := readJSON(data)
	var lines []string
	for key, value := range t {
		text, _ := json.Marshal(value)
		lines = append(lines, key+"="+string(text))
	}
	slices.Sort(lines)
	return lines, err
}
