//go:build agents

package e2e

import (
	"strings"
	"testing"

	"belay/policy"
)

// The parent is a script by the agent's name, so that it has the agent's policy and routes.
func TestAgentsTakeATurnAsSubagents(t *testing.T) {
	eachAgent(t, func(t *testing.T, a realAgent) {
		p := agentProject(t)
		model := a.script(p, aTurn(p)...)
		p.Write("~/bin/"+a.name, "#!/bin/sh\nexec belay run --name helper -- "+strings.Join(a.argv(a.unasked, a.headless), " ")+"\n")
		p.runHeadless([]string{"run", withPolicy(p, spawning), "--", p.Path("~/bin/" + a.name)}).Want(0).Says(agentDone)
		wantTurnTaken(t, p, model)
		if e := eventOf(t, p, policy.KindModel, ""); e.Subagent != "helper" {
			t.Errorf("%+v", e)
		}
	})
}
