package offline

import (
	"strings"

	"belay/internal/posix"
	"belay/policy"
	"belay/settings"
	"belay/supervisor/audit"
	"belay/supervisor/event"
)

// maxChange bounds the text of a change in the log.
const maxChange = 8 << 10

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
	place, err := settings.Find(posix.Native(loading.Workspace))
	if err != nil {
		return err
	}
	return audit.Record(place, event.Event{Kind: event.KindPolicy, Op: op, Target: event.Shorten(text, maxChange)})
}
