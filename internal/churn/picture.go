package churn

import (
	"crypto/sha256"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
)

// Picture is a plain account of a tree: by quoted path, the mode, the content
// and, for a hard link, the file's first name.
type Picture map[string]string

// Take reads the whole tree.
func Take(root string) (Picture, error) {
	p, firstName := Picture{}, map[uint64]string{}
	return p, filepath.Walk(root, func(path string, info fs.FileInfo, err error) error {
		if err != nil || path == root {
			return err
		}
		name, content := strconv.Quote(path[len(root)+1:]), ""
		switch info.Mode().Type() {
		case 0:
			var data []byte
			if data, err = os.ReadFile(path); len(data) > 40 {
				data = fmt.Appendf(nil, "%d bytes, %.8x", len(data), sha256.Sum256(data))
			}
			content = string(data)
		case fs.ModeSymlink:
			content, err = os.Readlink(path)
		}
		p[name] = fmt.Sprintf("%v %q", info.Mode(), content)
		if st, ok := info.Sys().(*syscall.Stat_t); ok && !info.IsDir() {
			if first, ok := firstName[st.Ino]; ok {
				p[name] += " = " + first
			} else {
				firstName[st.Ino] = name
			}
		}
		return err
	})
}

// Differences lists where p is not want, one path a line.
func (p Picture) Differences(want Picture) string {
	var lines []string
	all := maps.Clone(p)
	maps.Copy(all, want)
	for _, name := range slices.Sorted(maps.Keys(all)) {
		if p[name] != want[name] {
			lines = append(lines, fmt.Sprintf("%s is [%s], want [%s]", name, p[name], want[name]))
		}
	}
	return strings.Join(lines, "\n")
}
