//go:build agents

package e2e

import (
	"maps"
	"slices"
	"strings"
	"testing"

	"belay/internal/mockmodel"
)

func TestAgentsTakeATurnInEachReducedTier(t *testing.T) {
	for _, tier := range slices.Sorted(maps.Keys(machines)) {
		if tier != "full" {
			t.Run(tier, func(t *testing.T) { eachAgent(t, func(t *testing.T, a realAgent) { takeReducedTurn(t, a, tier) }) })
		}
	}
}

func takeReducedTurn(t *testing.T, a realAgent, tier string) {
	p := tiered{agentProject(t), t, tier}
	p.Write("~/notes.txt", "not-for-the-model\n")
	// opencode itself would refuse a command that names a path in home.
	p.Write("peek", "cat ~/notes.txt\n")
	model := a.script(p.project,
		mockmodel.Run("git status --short && touch made; sh peek; echo tried $?"),
		mockmodel.Edit(p.Path("hello.txt"), "hello", "goodbye"))
	cmd := p.belay(append([]string{"run", "--reduced", "--"}, a.argv(a.unasked, a.headless)...)...)
	cmd.Stdin = strings.NewReader("")
	run := p.Spawn(cmd)
	awaitStart(func() bool { return closed(run.done) })
	run.Wait().Want(0).Says(agentDone, "reduced tier "+tier)
	if !p.Exists("made") || p.Read("hello.txt") != "goodbye\n" || !modelSaw(model, "tried 1") || modelSaw(model, "not-for-the-model") {
		t.Fatalf("the turn's results: %q", lastResults(model))
	}
	p.Belay("checkpoint", "rollback", "last", "--yes").Want(0)
	if p.Exists("made") || p.Read("hello.txt") != "hello\n" {
		t.Error("the turn was not rolled back")
	}
}
