package settings

// Checkpoints holds the settings for the store.
type Checkpoints struct {
	// Dir, if set, holds the stores in place of the state folder.
	Dir string `yaml:"dir"`
}

func defaultCheckpoints() Checkpoints { return Checkpoints{} }
