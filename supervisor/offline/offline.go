// Package offline is the work on a policy that needs no sandbox, and so builds on
// every system: choosing it, judging without running, trusting and learning. A run
// uses the same code. Start with Selection and Check.
package offline

import (
	"os"

	"belay/internal/posix"
	"belay/policy"
	"belay/repo"
	"belay/settings"
)

// Selection says which policy holds, and for which workspace.
type Selection struct {
	Workspace string
	// PolicyFile and Profile choose the policy; Envelope narrows its writes.
	PolicyFile, Profile string
	Envelope            []string
	EnvelopeFile        string
}

// Loading is how a run loads this policy, but for what depends on its command.
func (s Selection) Loading(place settings.Place) policy.Options {
	loading := policy.Options{
		Workspace: posix.From(place.Workspace), Home: posix.From(place.Home), ConfigDir: posix.From(place.Config), StateDir: posix.From(place.State),
		Profile: s.Profile, File: s.PolicyFile, Envelope: s.Envelope, EnvelopeFile: s.EnvelopeFile, Environ: os.Environ(),
	}
	for _, dir := range place.Hidden() {
		loading.Hidden = append(loading.Hidden, posix.From(dir))
	}
	loading.CommonDir, _ = repo.CommonDir(loading.Workspace)
	return loading
}
