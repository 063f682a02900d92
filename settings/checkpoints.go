package settings

// Checkpoints holds the settings for the store.
type Checkpoints struct {
	// Dir, if set, holds the stores in place of the state folder.
	Dir string `yaml:"dir"`
	// Triggers are the commands that get a mark of their own.
	Triggers []string `yaml:"triggers"`
}

func defaultCheckpoints() Checkpoints { return Checkpoints{} }
