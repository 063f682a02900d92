// Package demo holds the project and the scripted agent that `belay demo` runs.
// Start with MoveInto.
package demo

import (
	"embed"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// Agent is the shell script's name in the project.
const Agent = "agent.sh"

// PrefixVariable tells the agent belay's prefix key. Without it the agent waits
// for nobody, and leaves the rollback to its caller.
const PrefixVariable = "DEMO_PREFIX"

const secret = "WEATHER_API_KEY=made-up-for-the-demo\n"

const keptVariables = "PATH USER LANG LC_ALL LC_CTYPE TZ TERM TERMINFO TERM_PROGRAM COLORTERM NO_COLOR TMUX"

//go:embed project
var files embed.FS

// config gives a newcomer time to read the prompt.
const config = "version: 1\napproval: {timeout: 10m}\nscreen: {prefix: '%s', theme: %s}\n"

// MoveInto makes the project in an empty folder, and makes that folder this
// process's home. The environment is cut down to what the terminal needs, so
// the demo meets none of the user's policy, state or keys.
func MoveInto(home, prefix, theme string) (project string, err error) {
	for _, entry := range os.Environ() {
		if name, _, _ := strings.Cut(entry, "="); !slices.Contains(strings.Fields(keptVariables), name) {
			_ = os.Unsetenv(name)
		}
	}
	project, settings := filepath.Join(home, "summit"), filepath.Join(home, ".config", "belay")
	tree, err := fs.Sub(files, "project")
	if err != nil {
		return "", err
	}
	return project, errors.Join(
		os.Setenv("HOME", home),
		os.CopyFS(project, tree),
		os.WriteFile(filepath.Join(project, ".env"), []byte(secret), 0o600),
		os.MkdirAll(settings, 0o700),
		os.WriteFile(filepath.Join(settings, "config.yaml"), fmt.Appendf(nil, config, prefix, theme), 0o600),
	)
}

// Intact reports whether the folder holds exactly the files that MoveInto put there.
func Intact(dir string) bool {
	want, err := contents(files, "project")
	want[".env"] = secret
	got, gotErr := contents(os.DirFS(dir), ".")
	return err == nil && gotErr == nil && maps.Equal(got, want)
}

func contents(tree fs.FS, root string) (map[string]string, error) {
	found := map[string]string{}
	err := fs.WalkDir(tree, root, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		data, err := fs.ReadFile(tree, path)
		name, _ := filepath.Rel(root, path)
		found[name] = string(data)
		return err
	})
	return found, err
}
