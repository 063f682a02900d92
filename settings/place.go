package settings

import (
	"fmt"
	"os"
	"path/filepath"
)

// Place is a workspace together with the user's folders and settings.
type Place struct {
	Dirs
	Settings Settings
	// Workspace is absolute and free of symlinks.
	Workspace string
}

// Find resolves a workspace and loads the settings that go with it.
func Find(workspace string) (Place, error) {
	dirs, err := FindDirs()
	if err != nil {
		return Place{}, err
	}
	abs, err := filepath.Abs(workspace)
	if err != nil {
		return Place{}, err
	}
	if info, err := os.Stat(abs); err != nil || !info.IsDir() {
		return Place{}, fmt.Errorf("the workspace %s is not a folder\nhint: name a project's folder with --workspace", abs)
	}
	s, err := Load(dirs)
	return Place{Dirs: dirs, Settings: s, Workspace: RealPath(abs)}, err
}

// Hidden lists belay's own folders, which no sandbox may see.
func (p Place) Hidden() []string {
	hidden := []string{p.Config, p.State}
	if dir := p.Settings.Checkpoints.Dir; dir != "" {
		hidden = append(hidden, string(dir))
	}
	return hidden
}
