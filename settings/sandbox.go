package settings

import (
	"os"
	"path/filepath"
	"time"
)

// Sandbox holds the settings for machines that lack a layer.
type Sandbox struct {
	// Reduced accepts whatever tier can be had, as --reduced does.
	Reduced bool `yaml:"reduced"`
	// LateFUSE is for a machine whose /dev/fuse turns up late.
	LateFUSE LateFUSE `yaml:"late_fuse"`
}

// LateFUSE says what to do when FUSE is missing at the first try.
type LateFUSE struct {
	// Marker is a file to wait for, and Enable a command to run then, outside the sandbox.
	Marker string   `yaml:"marker"`
	Enable []string `yaml:"enable"`
	// Wait bounds the two together.
	Wait time.Duration `yaml:"wait"`
}

func (d Dirs) tierFile() string { return filepath.Join(d.State, "accepted-tier") }

// tierFormat starts the file that holds the accepted tier.
const tierFormat = "version 1\n"

// AcceptTier saves the user's choice to run in a reduced tier, and returns the file that holds it.
func (d Dirs) AcceptTier(name string) (string, error) {
	if err := os.MkdirAll(d.State, 0o700); err != nil {
		return "", err
	}
	return d.tierFile(), os.WriteFile(d.tierFile(), []byte(tierFormat+name+"\n"), 0o600)
}

// Accepts reports whether the user has chosen that very tier. A machine that
// loses another layer asks again.
func (d Dirs) Accepts(name string) bool {
	saved, _ := os.ReadFile(d.tierFile())
	return string(saved) == tierFormat+name+"\n"
}
