package offline

import (
	"fmt"

	"belay/policy"
	"belay/supervisor/audit"
	"belay/supervisor/event"
)

// Learn writes the least policy that covers what the run in a log was allowed.
// Observed is false if the run's profile did not log its use of files.
func Learn(options policy.Options, log string) (text string, observed bool, err error) {
	learner, err := policy.NewLearner(options)
	if err != nil {
		return "", false, err
	}
	events := 0
	for e, err := range audit.Events(log) {
		if err != nil {
			return "", false, err
		}
		if e.Kind == event.KindRun && e.Op == "start" && e.Dir != options.Workspace {
			return "", false, fmt.Errorf("that run was in %s\nhint: name it with --workspace", e.Dir)
		}
		events, observed = events+1, observed || e.Rule == "observe"
		if e.Decision != policy.Deny {
			learner.Add(policy.Act{Kind: e.Kind, Op: e.Op, Target: e.Target, Program: e.Program, Category: e.Category})
		}
	}
	if events == 0 {
		return "", false, fmt.Errorf("%s holds no events\nhint: name a file that --events wrote", log)
	}
	return learner.Policy(observed), observed, nil
}
