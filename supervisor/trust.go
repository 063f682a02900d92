package supervisor

import (
	"os"
	"slices"

	"belay/policy"
	"belay/supervisor/offline"
)

// askTrust puts what the project brings to the user, and loads the policy again if they trust it.
func (r *Run) askTrust() error {
	items := slices.DeleteFunc(r.policy.Load().Untrusted(), func(item policy.Item) bool { return item.Fault != nil })
	if len(items) == 0 || r.options.AskTrust == nil || r.options.Terminal == nil || !r.hasApprover() || !r.options.AskTrust(items) {
		return nil
	}
	if err := offline.Trust(r.loading, items); err != nil {
		return err
	}
	return r.loadFor(os.Getenv("PATH"))
}
