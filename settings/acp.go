package settings

import (
	"fmt"

	"belay/internal/yamlfile"
)

// maxACPRead leaves room in a message for the escapes of ordinary text.
const maxACPRead = 16 << 20

// ACP holds the settings for a run that an editor drives.
type ACP struct {
	// MaxRead is the most that one request reads of a file.
	MaxRead yamlfile.Bytes `yaml:"max_read"`
}

func (a ACP) check() error {
	if a.MaxRead < 1<<10 || a.MaxRead > maxACPRead {
		return fmt.Errorf("acp.max_read is %s, and must lie between 1KB and 16MB\nhint: give it a unit, as in 10MB", a.MaxRead)
	}
	return nil
}
