package supervisor

import (
	"os"
	"slices"

	"belay/policy"
	"belay/repo"
	"belay/settings"
)

// Loading is how a run with these options loads its policy, but for what depends on its command.
func (o Options) Loading(place settings.Place) policy.Options {
	loading := policy.Options{
		Workspace: place.Workspace, Home: place.Home, ConfigDir: place.Config, StateDir: place.State,
		Profile: o.Profile, File: o.PolicyFile, Envelope: o.Envelope, EnvelopeFile: o.EnvelopeFile,
		Environ: os.Environ(), Hidden: hiddenFolders(place),
	}
	loading.CommonDir, _ = repo.CommonDir(place.Workspace)
	return loading
}

// askTrust puts what the project brings to the user, and loads the policy again if they trust it.
func (r *Run) askTrust() error {
	items := slices.DeleteFunc(r.policy.Load().Untrusted(), func(item policy.Item) bool { return item.Fault != nil })
	if len(items) == 0 || r.options.AskTrust == nil || r.options.Terminal == nil || !r.hasApprover() || !r.options.AskTrust(items) {
		return nil
	}
	if err := policy.Trust(r.loading, items); err != nil {
		return err
	}
	return r.loadFor(os.Getenv("PATH"))
}
