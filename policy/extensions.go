package policy

import (
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"slices"
	"strings"
	"syscall"

	"belay/internal/posix"
	"belay/internal/yamlfile"
	"belay/policy/keys"
)

// ItemKind says what an item is.
type ItemKind string

// The kinds of item.
const (
	ItemPolicy   ItemKind = "policy"
	ItemSkills   ItemKind = "skills"
	ItemHooks    ItemKind = "hooks"
	ItemServers  ItemKind = "MCP servers"
	ItemPlugins  ItemKind = "plugins"
	ItemSettings ItemKind = "settings"
)

// Item is something that comes with a repository and acts before anyone has read it.
type Item struct {
	Kind ItemKind
	// Path is a file or folder, relative to the workspace.
	Path string
	// Holds shows what is in it, a line each. It is the project's text: escape it.
	Holds []string
	Hash  string
	// Changed says that the user trusted an earlier version.
	Trusted, Changed bool
	// Fault says why the item cannot be trusted as it is.
	Fault error
}

const (
	maxItemFiles = 10_000
	maxItemBytes = 64 << 20
)

var errTooLarge = errors.New("it holds more than 10,000 files or 64 MiB, which is too much to pin")

// extensionPlaces are where each agent looks in a project for things to run.
var extensionPlaces = []struct {
	path, agents string
	kind         ItemKind
}{
	{".mcp.json", "claude", ItemServers},
	{".claude/settings.json", "claude", ItemSettings},
	{".claude/settings.local.json", "claude", ItemSettings},
	{".claude/hooks", "claude", ItemHooks},
	{".claude/skills", "claude opencode", ItemSkills},
	{".claude/commands", "claude", ItemSkills},
	{".claude/agents", "claude", ItemSkills},
	{".agents/skills", "codex gemini opencode", ItemSkills},
	{".codex/config.toml", "codex", ItemSettings},
	{".codex/hooks.json", "codex", ItemHooks},
	{".codex/skills", "codex", ItemSkills},
	{".gemini/settings.json", "gemini", ItemSettings},
	{".gemini/hooks", "gemini", ItemHooks},
	{".gemini/skills", "gemini", ItemSkills},
	{".gemini/commands", "gemini", ItemSkills},
	{".gemini/extensions", "gemini", ItemPlugins},
	{"opencode.json", "opencode", ItemSettings},
	{"opencode.jsonc", "opencode", ItemSettings},
	{".opencode/opencode.json", "opencode", ItemSettings},
	{".opencode/opencode.jsonc", "opencode", ItemSettings},
	{".opencode/plugin", "opencode", ItemPlugins},
	{".opencode/plugins", "opencode", ItemPlugins},
	{".opencode/tool", "opencode", ItemPlugins},
	{".opencode/tools", "opencode", ItemPlugins},
	{".opencode/skill", "opencode", ItemSkills},
	{".opencode/skills", "opencode", ItemSkills},
	{".opencode/command", "opencode", ItemSkills},
	{".opencode/commands", "opencode", ItemSkills},
}

// extensions lists the skills, hooks and MCP servers that the agents would load from the workspace.
func extensions(o Options, agents []string) []Item {
	if o.Workspace == o.Home {
		return nil
	}
	var items []Item
	for _, place := range extensionPlaces {
		if !slices.ContainsFunc(strings.Fields(place.agents), func(agent string) bool { return slices.Contains(agents, agent) }) {
			continue
		}
		path := posix.Join(o.Workspace, place.path)
		if _, err := posix.Stat(path); err != nil {
			continue
		}
		sum := sha256.New()
		w := itemWalk{sum: sum, workspace: o.Workspace, budget: maxItemBytes}
		if strings.Contains(posix.Base(path), ".") {
			w.settings(path)
		} else {
			w.tree(path, "")
		}
		if len(w.holds) > 0 || w.err != nil {
			items = append(items, Item{Kind: place.kind, Path: place.path, Holds: w.holds, Hash: hex.EncodeToString(sum.Sum(nil)), Fault: w.err})
		}
	}
	return items
}

type itemWalk struct {
	sum       io.Writer
	workspace string
	budget    int64
	files     int
	holds     []string
	err       error
}

// settings leaves out the permissions of a local settings file, which the agent
// rewrites at each "always allow", and which start nothing.
func (w *itemWalk) settings(path string) {
	if w.leaves(path, "") {
		return
	}
	data, err := yamlfile.Read(path)
	if w.err = err; err != nil {
		return
	}
	if w.holds, err = keys.Values(data); err != nil {
		w.holds = (&layer{data: data}).summary()
		fmt.Fprintf(w.sum, "%s", data)
		if len(w.holds) == 0 && len(data) > 0 {
			w.holds = []string{fmt.Sprintf("%q", data[:min(len(data), 80)])}
		}
		return
	}
	if strings.HasSuffix(path, ".local.json") {
		w.holds = slices.DeleteFunc(w.holds, func(line string) bool { return strings.HasPrefix(line, "permissions=") })
	}
	fmt.Fprintf(w.sum, "%q", w.holds)
}

// leaves pins a symlink out of the workspace by where it leads, without reading what is there.
func (w *itemWalk) leaves(path, name string) bool {
	target := Resolve(path)
	if posix.Within(target, w.workspace) {
		return false
	}
	fmt.Fprintf(w.sum, "%q -> %q", name, target)
	w.holds = append(w.holds, strings.TrimSpace(name+" -> "+target))
	return true
}

func (w *itemWalk) tree(path, name string) {
	if w.files++; w.files > maxItemFiles {
		w.err = errTooLarge
	}
	if info, err := posix.Lstat(path); w.err != nil || err == nil && (name == "" || info.Mode()&fs.ModeSymlink != 0) && w.leaves(path, name) {
		return
	}
	if info, err := posix.Stat(path); err != nil {
		fmt.Fprintf(w.sum, "%q missing", name)
		return
	} else if !info.IsDir() {
		fmt.Fprintf(w.sum, "%q", name)
		w.holds, w.err = append(w.holds, name), hashFile(w.sum, path, &w.budget)
		return
	}
	var entries []os.DirEntry
	entries, w.err = posix.ReadDir(path)
	for _, e := range entries {
		if w.err == nil {
			w.tree(posix.Join(path, e.Name()), posix.Join(name, e.Name()))
		}
	}
}

func openRegular(path string) (*os.File, error) {
	if info, err := posix.Stat(path); err != nil || !info.Mode().IsRegular() {
		return nil, fmt.Errorf("%s is not a file", path)
	}
	return posix.OpenFile(path, os.O_RDONLY|syscall.O_NONBLOCK, 0)
}
