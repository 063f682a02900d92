package settings

// Screen holds the settings for the screen.
type Screen struct {
	// Prefix is the key that leads to belay's own keys.
	Prefix string `yaml:"prefix"`
}

func defaultScreen() Screen { return Screen{Prefix: `ctrl+\`} }
