package assets

import "embed"

// Profiles holds the built-in policies: profiles/NAME.yaml for the profiles,
// profiles/parts for what they share, and profiles/agents for the agents' own rules.
//
//go:embed profiles
var Profiles embed.FS
