package settings

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"time"

	"belay/internal/yamlfile"
)

// Settings is the user's config.yaml. Each field has a working default.
type Settings struct {
	Version int `yaml:"version"`
	// Agents, if not empty, lists the programs that may be started.
	Agents      []string    `yaml:"agents"`
	Sandbox     Sandbox     `yaml:"sandbox"`
	Approval    Approval    `yaml:"approval"`
	API         API         `yaml:"api"`
	Screen      Screen      `yaml:"screen"`
	Checkpoints Checkpoints `yaml:"checkpoints"`
	Audit       Audit       `yaml:"audit"`
	ACP         ACP         `yaml:"acp"`
}

// Approval holds the settings for prompts.
type Approval struct {
	// Timeout is how long a prompt waits before it denies.
	Timeout time.Duration `yaml:"timeout"`
	// HoldBack is how long a denied request is not asked about again.
	HoldBack time.Duration `yaml:"hold_back"`
	// PagePort is the port that the page of a security key prefers, for a standing SSH forward.
	PagePort uint16 `yaml:"page_port"`
}

// Defaults are the settings of a user with no config.yaml.
func Defaults() Settings {
	return Settings{
		Version:     1,
		Sandbox:     Sandbox{LateFUSE: LateFUSE{Wait: 10 * time.Second}},
		Approval:    Approval{Timeout: 100 * time.Second, HoldBack: 30 * time.Second},
		API:         defaultAPI(),
		Screen:      defaultScreen(),
		Checkpoints: defaultCheckpoints(),
		Audit:       defaultAudit(),
		ACP:         ACP{MaxRead: 10 << 20},
	}
}

// Load reads config.yaml, if there is one, over the defaults.
func Load(dirs Dirs) (Settings, error) {
	s := Defaults()
	path := filepath.Join(dirs.Config, "config.yaml")
	data, err := yamlfile.Read(path)
	if errors.Is(err, fs.ErrNotExist) {
		return s, nil
	}
	if err != nil {
		return s, err
	}
	if err := yamlfile.Decode(path, data, &s); err != nil {
		return s, err
	}
	if err := s.Checkpoints.check(); err != nil {
		return s, fmt.Errorf("%s: %w", path, err)
	}
	if s.Version != 1 {
		return s, fmt.Errorf("%s: version %d is not one that this belay reads\nhint: write version: 1, or upgrade belay", path, s.Version)
	}
	if err := cmp.Or(s.Audit.check(), s.ACP.check()); err != nil {
		return s, fmt.Errorf("%s: %w", path, err)
	}
	return s, nil
}
