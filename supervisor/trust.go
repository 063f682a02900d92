package supervisor

import (
	"os"
	"slices"
	"strings"

	"belay/policy"
	"belay/repo"
	"belay/settings"
	"belay/supervisor/audit"
	"belay/supervisor/event"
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
	if err := Trust(r.loading, items); err != nil {
		return err
	}
	return r.loadFor(os.Getenv("PATH"))
}

// Trust logs that the user trusts these items, and then pins them.
func Trust(loading policy.Options, items []policy.Item) error {
	var paths []string
	for _, item := range items {
		if item.Fault == nil {
			paths = append(paths, item.Path)
		}
	}
	if err := LogPolicyChange(loading, "trust", "trusted "+strings.Join(paths, ", ")); err != nil {
		return err
	}
	return policy.Trust(loading, items)
}

// LogPolicyChange records a change that is about to be made outside any run.
func LogPolicyChange(loading policy.Options, op policy.Op, text string) error {
	place, err := settings.Find(loading.Workspace)
	if err != nil {
		return err
	}
	return audit.Record(place, event.Event{Kind: event.KindPolicy, Op: op, Target: event.Shorten(text, maxTarget)})
}
