// Package settings finds belay's own folders and reads the user's config.yaml.
// Start with FindDirs and Load.
package settings

import (
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"os"
	"path/filepath"
	"strings"
)

// Dirs are the places where belay keeps things. None is visible in a sandbox.
type Dirs struct {
	Home string
	// Config holds what the user writes; State what belay writes.
	Config string
	State  string
}

// FindDirs follows the XDG base directory variables. It creates nothing.
func FindDirs() (Dirs, error) {
	home, _ := os.UserHomeDir()
	if !filepath.IsAbs(home) {
		return Dirs{}, errors.New("HOME is not set to an absolute path\nhint: set HOME to your home folder")
	}
	home = RealPath(home)
	xdg := func(name, fallback string) string {
		if dir := os.Getenv(name); filepath.IsAbs(dir) {
			return RealPath(filepath.Join(dir, "belay"))
		}
		return RealPath(filepath.Join(home, fallback, "belay"))
	}
	return Dirs{Home: home, Config: xdg("XDG_CONFIG_HOME", ".config"), State: xdg("XDG_STATE_HOME", ".local/state")}, nil
}

// Project is the state folder of one workspace, given by its real path.
func (d Dirs) Project(workspace string) string {
	return filepath.Join(d.State, "projects", ProjectID(workspace))
}

// ProjectID names a workspace in a way that is fit for a folder name.
func ProjectID(workspace string) string {
	sum := sha256.Sum256([]byte(workspace))
	return hex.EncodeToString(sum[:8])
}

// RealPath resolves the symlinks in as much of an absolute path as exists.
func RealPath(path string) string {
	path = filepath.Clean(path)
	if resolved, err := filepath.EvalSymlinks(path); err == nil {
		return resolved
	}
	if parent := filepath.Dir(path); parent != path {
		return filepath.Join(RealPath(parent), filepath.Base(path))
	}
	return path
}

// A run's control socket is in this folder of its project's, and has this ending.
const (
	ControlFolder = "control"
	SocketSuffix  = ".sock"
)

// IsControlSocket reports whether a path is that of a run's control socket, in any state folder.
func IsControlSocket(path string) bool {
	parts := strings.Split(path, "/")
	ok, _ := filepath.Match("projects/????????????????/"+ControlFolder+"/*"+SocketSuffix, strings.Join(parts[max(0, len(parts)-4):], "/"))
	return ok
}
