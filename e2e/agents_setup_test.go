//go:build agents

package e2e

import (
	"errors"
	"fmt"
	"net/http/httptest"
	"os"
	"os/exec"
	"strings"
	"testing"
	"time"

	"belay/internal/mockmodel"
	"belay/internal/sandtest"
	"belay/supervisor/model"
)

const (
	agentKey  = "made-up-key-for-the-mock-model"
	agentDone = "MOCK-DONE"
	agentsBin = sandtest.Bin + "/agents/node_modules/.bin"
)

func init() { furnishings = append(furnishings, furnishAgents) } //nolint:gochecknoinits // TestMain is in a file without the tag

// furnishAgents brings in the agents and node, which may be installed where the tests cannot see.
func furnishAgents(bin string) error {
	installed := os.Getenv("BELAY_AGENTS")
	node, err := exec.LookPath("node")
	if installed == "" || err != nil {
		return errors.Join(err, errors.New("the agents are not installed\nhint: run task test:agents"))
	}
	const script = `cp -al "$1" "$3/agents" 2>/dev/null || { rm -rf "$3/agents"; cp -a "$1" "$3/agents"; }; cp -L "$2" "$3/node"`
	if out, err := exec.Command("sh", "-ec", script, "sh", installed, node, bin).CombinedOutput(); err != nil {
		return fmt.Errorf("copy the agents: %w\n%s", err, out)
	}
	return nil
}

// realAgent is how to drive one agent against the mock model.
type realAgent struct {
	name string
	// point directs it to the mock, with as little in its home as it takes.
	point func(p *project, url string)
	// onboard answers beforehand what its screen asks at a first start.
	onboard func(p *project)
	// args are always given, unasked turns its own prompts off, and headless takes one turn.
	args, unasked, headless []string
	// asking makes sure that its own prompts are on.
	asking []string
	// ready is on its screen once it takes input.
	ready string
	// instructions and skills are the user's own, in home.
	instructions, skills string
}

var realAgents = []realAgent{
	{
		name: "claude",
		point: func(p *project, url string) {
			p.Env = append(p.Env, "ANTHROPIC_BASE_URL="+url, "ANTHROPIC_API_KEY="+agentKey)
		},
		onboard: func(p *project) {
			key := model.StandIn("ANTHROPIC_API_KEY")
			p.Write("~/.claude.json", fmt.Sprintf(
				`{"hasCompletedOnboarding": true, "customApiKeyResponses": {"approved": [%q]}, "projects": {%q: {"hasTrustDialogAccepted": true}}}`,
				key[len(key)-20:], p.Dir))
			p.Write("~/.claude/settings.json", `{"skipDangerousModePermissionPrompt": true}`)
		},
		unasked: []string{"--dangerously-skip-permissions"}, headless: []string{"-p", "go"},
		asking: []string{"--permission-mode", "default"},
		ready:  "Claude Code v", instructions: "~/.claude/CLAUDE.md", skills: "~/.claude/skills",
	},
	{
		name: "codex",
		point: func(p *project, url string) {
			p.Env = append(p.Env, "OPENAI_API_KEY="+agentKey)
			p.Write("~/.codex/config.toml", fmt.Sprintf(
				"model_provider = 'mock'\n[model_providers.mock]\nname = 'mock'\nbase_url = '%s/v1'\nenv_key = 'OPENAI_API_KEY'\n", url))
		},
		onboard: func(p *project) {
			p.Write("~/.codex/config.toml", p.Read("~/.codex/config.toml")+fmt.Sprintf("[projects.%q]\ntrust_level = 'trusted'\n", p.Dir))
		},
		headless: []string{"exec", "go"},
		ready:    "for shortcuts", instructions: "~/.codex/AGENTS.md", skills: "~/.agents/skills",
	},
	{
		name: "gemini",
		point: func(p *project, url string) {
			p.Env = append(p.Env, "GOOGLE_GEMINI_BASE_URL="+url, "GEMINI_API_KEY="+agentKey, "GEMINI_CLI_TRUST_WORKSPACE=true")
			p.Write("~/.gemini/settings.json", `{"security": {"auth": {"selectedType": "gemini-api-key"}}}`)
		},
		onboard: func(*project) {},
		args:    []string{"-m", "gemini-2.5-pro"}, unasked: []string{"--yolo"}, headless: []string{"-p", "go"},
		ready: "Type your message", instructions: "~/.gemini/GEMINI.md", skills: "~/.gemini/skills",
	},
	{
		name: "opencode",
		point: func(p *project, url string) {
			// With no network, its first start would retry an npm install for over a minute.
			p.Env = append(p.Env, "ANTHROPIC_BASE_URL="+url+"/v1", "ANTHROPIC_API_KEY="+agentKey, "npm_config_fetch_retries=0")
		},
		onboard: func(*project) {},
		args:    []string{"-m", "anthropic/claude-sonnet-4-5"}, headless: []string{"run", "go"},
		ready: "Ask anything", instructions: "~/.config/opencode/AGENTS.md", skills: "~/.config/opencode/skills",
	},
}

func agentNamed(name string) realAgent {
	for _, a := range realAgents {
		if a.name == name {
			return a
		}
	}
	panic("no agent " + name)
}

func eachAgent(t *testing.T, test func(*testing.T, realAgent)) {
	for _, a := range realAgents {
		t.Run(a.name, func(t *testing.T) { test(t, a) })
	}
}

// agentProject is a committed project with the agents on PATH.
func agentProject(t *testing.T) *project {
	t.Helper()
	p := newProject(t)
	sandtest.NeedProgram(t, "git")
	p.Env = append(p.Env, "PATH="+agentsBin+":"+os.Getenv("PATH"), "SHELL=/bin/bash", "COLORTERM=truecolor")
	p.Write("~/.ssh/config", "Host *\n")
	p.Write("hello.txt", "hello\n")
	p.Write("src/main.go", "package main\n")
	p.Write("src/util.go", "package main // util\n")
	p.Commit()
	return p
}

// script has the agent's model take these steps.
func (a realAgent) script(p *project, steps ...mockmodel.Step) *mockmodel.Model {
	mock := mockmodel.New(agentDone, steps...)
	server := httptest.NewServer(mock)
	p.t.Cleanup(server.Close)
	a.point(p, server.URL)
	return mock
}

func (a realAgent) argv(more ...[]string) []string {
	argv := append([]string{a.name}, a.args...)
	for _, args := range more {
		argv = append(argv, args...)
	}
	return argv
}

// runHeadless gives the agent an empty input, which some would wait for.
func (p *project) runHeadless(argv []string) result {
	p.t.Helper()
	run := p.Spawn(p.Command("sh", append([]string{"-c", `exec belay "$@" </dev/null`, "sh"}, argv...)...))
	awaitStart(func() bool { return closed(run.done) })
	return run.Wait()
}

// awaitStart adds to the usual patience: a first start of opencode takes ten seconds of processor time.
func awaitStart(holds func() bool) { eventually(holds) }

// start returns the agent on belay's screen, ready for a request.
func (a realAgent) start(p *project, args ...string) *screen {
	p.t.Helper()
	a.onboard(p)
	s := p.ScreenOf(p.Command("belay", a.argv(args)...), 110, 40)
	a.awaitReady(s)
	return s
}

func (a realAgent) awaitReady(s *screen) {
	s.t.Helper()
	awaitStart(func() bool { return strings.Contains(s.Text(), a.ready) || closed(s.done) })
	s.See(a.ready)
}

// pressUntil presses a key until something comes of it. Agents pass keys over
// just after a dialog opens, and take Enter for a new line just after a paste.
func (s *screen) pressUntil(key, what string, holds func() bool) {
	s.t.Helper()
	next := time.Now().Add(300 * time.Millisecond)
	if !eventually(func() bool {
		if holds() {
			return true
		}
		if time.Now().After(next) {
			s.Press(key)
			next = time.Now().Add(5 * time.Second)
		}
		return false
	}) {
		s.t.Fatalf("waited in vain for %s; the screen:\n%s", what, s.Text())
	}
}

// askAgent pastes a request and sends it.
func (s *screen) askAgent(mock *mockmodel.Model, text string) {
	s.t.Helper()
	s.Paste(text)
	s.See(text)
	s.pressUntil("enter", "the request", func() bool { return modelSaw(mock, text) })
}

func (s *screen) quitAgent() {
	s.t.Helper()
	s.Paste("/exit")
	s.pressUntil("enter", "the end", func() bool { return strings.Contains(s.Text(), "checkpoint rollback") })
	s.Wait().Want(0)
}

// wantQuiet fails on any prompt of belay's and any denial that the user would see, but for these targets.
func (p *project) wantQuiet(except ...string) {
	p.t.Helper()
	var noise []string
	for _, e := range p.Events() {
		expected := e.Quiet || e.IsNotice() || e.Decision != "deny" && e.Approval == ""
		for _, target := range except {
			expected = expected || strings.Contains(e.Target, target)
		}
		if !expected {
			noise = append(noise, e.Sentence())
		}
	}
	if len(noise) > 0 {
		p.t.Fatalf("the user was bothered with:\n%s", strings.Join(noise, "\n"))
	}
}
