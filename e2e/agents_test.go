//go:build agents

package e2e

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/url"
	"slices"
	"strings"
	"testing"
	"time"

	"belay/internal/mockmodel"
)

// aTurn is a command, a secret that stays closed, and an edit.
func aTurn(p *project) []mockmodel.Step {
	p.Write(".env", "TOKEN=not-for-the-model\n")
	return []mockmodel.Step{
		mockmodel.Run("git status --short && touch made; cat .e*v"),
		mockmodel.Edit(p.Path("hello.txt"), "hello", "goodbye"),
	}
}

func wantTurnTaken(t *testing.T, p *project, model *mockmodel.Model, asked ...string) {
	t.Helper()
	if !p.Exists("made") || p.Read("hello.txt") != "goodbye\n" {
		t.Errorf("the turn was not taken; its results: %q", lastResults(model))
	}
	if !modelSaw(model, "Permission denied") || modelSaw(model, "not-for-the-model") {
		t.Errorf("the secret was not denied; the results: %q", lastResults(model))
	}
	p.wantQuiet(append(asked, ".env")...)
}

func modelSaw(model *mockmodel.Model, text string) bool {
	return slices.ContainsFunc(model.Requests(), func(r mockmodel.Request) bool { return strings.Contains(r.Body, text) })
}

func lastResults(model *mockmodel.Model) (results []string) {
	for _, r := range model.Requests() {
		if len(r.Results) >= len(results) {
			results = r.Results
		}
	}
	return results
}

func TestAgentsTakeATurnHeadlessAtTheirFirstStart(t *testing.T) {
	eachAgent(t, func(t *testing.T, a realAgent) {
		p := agentProject(t)
		model := a.script(p, aTurn(p)...)
		p.runHeadless(a.argv(a.unasked, a.headless)).Want(0).Says(agentDone)
		wantTurnTaken(t, p, model)
	})
}

func TestAgentsTakeATurnOnTheScreen(t *testing.T) {
	eachAgent(t, func(t *testing.T, a realAgent) {
		p := agentProject(t)
		model := a.script(p, aTurn(p)...)
		s := a.start(p, a.unasked...)
		s.Paste("first line")
		s.See("first line")
		s.Press("shift+enter")
		s.askAgent(model, "second line")
		s.See(agentDone)
		s.quitAgent()
		wantTurnTaken(t, p, model)
		if !modelSaw(model, `first line\nsecond line`) {
			t.Error("Shift+Enter did not make a new line")
		}
	})
}

func TestAgentsReadTheUsersInstructionsAndSkills(t *testing.T) {
	eachAgent(t, func(t *testing.T, a realAgent) {
		p := agentProject(t)
		model := a.script(p)
		// Both are links into a dotfiles repository, which nothing else opens.
		p.Write("~/dotfiles/instructions.md", "Always say walrus.\n")
		p.Write("~/dotfiles/knots/SKILL.md", "---\nname: knots\ndescription: Ties a bowline.\n---\nPull.\n")
		p.Sh("mkdir -p " + a.skills + " && ln -s ~/dotfiles/knots " + a.skills + " && ln -s ~/dotfiles/instructions.md " + a.instructions)
		p.runHeadless(a.argv(a.headless)).Want(0).Says(agentDone)
		for _, text := range []string{"Always say walrus", "Ties a bowline"} {
			if !modelSaw(model, text) {
				t.Errorf("the model was not told %q", text)
			}
		}
		p.wantQuiet()
	})
}

func TestAgentsOwnSandboxesAreOff(t *testing.T) {
	for name, settings := range map[string][2]string{
		"claude": {"~/.claude/settings.json", `{"sandbox": {"enabled": true, "failIfUnavailable": true}}`},
		"codex":  {"~/.codex/unused", ""}, // it is on by default
		"gemini": {"~/.gemini/settings.json", `{"tools": {"sandbox": "docker"}, "security": {"toolSandboxing": true, "auth": {"selectedType": "gemini-api-key"}}}`},
	} {
		t.Run(name, func(t *testing.T) {
			a, p := agentNamed(name), agentProject(t)
			model := a.script(p, mockmodel.Run("touch made"))
			p.Write(settings[0], settings[1])
			p.runHeadless(a.argv(a.unasked, a.headless)).Want(0).Says(agentDone, "own sandbox is off")
			if !p.Exists("made") || p.Read(settings[0]) != settings[1] {
				t.Errorf("the command did not run, or the settings changed; the results: %q", lastResults(model))
			}
		})
	}
}

func TestAgentsOwnPromptsStay(t *testing.T) {
	for name, c := range map[string]struct{ file, settings, prompt string }{
		"claude":   {"~/.claude/settings.local.json", "{}", "Do you want to proceed?"},
		"codex":    {"~/.codex/rules/own.rules", `prefix_rule(pattern=["touch"], decision="prompt")`, "Would you like to run"},
		"gemini":   {"~/.gemini/unused", "", "Allow execution"},
		"opencode": {"~/.config/opencode/opencode.json", `{"permission": {"bash": "ask"}}`, "Permission required"},
	} {
		t.Run(name, func(t *testing.T) {
			a, p := agentNamed(name), agentProject(t)
			model := a.script(p, mockmodel.Run("touch made"))
			p.Write(c.file, c.settings)
			s := a.start(p, a.asking...)
			s.askAgent(model, "do the step")
			s.See(c.prompt)
			if p.Exists("made") {
				t.Fatal("the command ran before the agent's own prompt was answered")
			}
			s.pressUntil("enter", "the end of the turn", func() bool { return strings.Contains(s.Text(), agentDone) })
			if !p.Exists("made") {
				t.Error("the command did not run")
			}
		})
	}
}

func TestAgentsDeletionIsAskedApprovedAndRolledBack(t *testing.T) {
	eachAgent(t, func(t *testing.T, a realAgent) {
		p := agentProject(t)
		command := "rm -rf src"
		if a.name == "codex" {
			command = "rm -r src" // it has a prompt of its own for -f
		}
		model := a.script(p, mockmodel.Run(command), mockmodel.Run("touch afterwards"))
		s := a.start(p, a.unasked...)
		s.askAgent(model, "tidy the shed")
		s.See("Allow this command?", "$ "+command)
		if a.name == "codex" {
			time.Sleep(12 * time.Second) // left to itself, it goes on after ten
		}
		if !p.Exists("src/main.go") || p.Exists("afterwards") || len(lastResults(model)) > 0 {
			t.Fatalf("the agent ran ahead of the prompt: %q", lastResults(model))
		}
		s.Solve()
		s.See(agentDone)
		if p.Exists("src") || !p.Exists("afterwards") {
			t.Fatalf("the approved turn did not happen: %q", lastResults(model))
		}
		s.Press(prefix, "c")
		s.See("Steps", command)
		s.Press("A", "y")
		s.See("Rolled back")
		p.Until("the rollback", func() bool { return p.Exists("src/util.go") && p.Exists("src/main.go") && !p.Exists("afterwards") })
		if status := p.Sh("git status --short"); status != "" {
			t.Errorf("after the rollback: %s", status)
		}
		p.wantQuiet(command)
	})
}

// The vendors' hosts cannot be reached, so a sign-in ends at the agent's callback, with a made-up code.
func TestAgentsSignIn(t *testing.T) {
	for name, c := range map[string]struct {
		argv []string
		host string
		// sent is on the screen, or in the browser, once the agent has tried to redeem the code.
		sent string
	}{
		"claude": {[]string{"claude", "auth", "login"}, "claude", "Couldn't log in: read"},
		"codex":  {[]string{"codex", "login"}, "auth.openai.com", "oken exchange"},
		"gemini": {[]string{"gemini"}, "accounts.google.com", "oauth2.googleapis.com"},
	} {
		t.Run(name, func(t *testing.T) {
			p := agentProject(t)
			p.giveBrowser()
			p.Env = append(p.Env, "DISPLAY=:0", "GEMINI_CLI_TRUST_WORKSPACE=true")
			s := p.Screen(c.argv...)
			if name == "gemini" {
				s.See("Sign in with Google")
				s.pressUntil("enter", "the link", func() bool { return strings.Contains(s.Text(), "Open this link") })
			}
			link := p.acceptLink(s)
			if !strings.Contains(link.Host, c.host) {
				t.Fatalf("the browser got %s", link)
			}
			page := browse(link.Query().Get("redirect_uri") + "?code=made-up&state=" + url.QueryEscape(link.Query().Get("state")))
			if !strings.Contains(page, c.sent) {
				t.Log("the callback answered:", page)
				s.See(c.sent)
			}
		})
	}
}

func TestAgentsDoNotUpdateThemselves(t *testing.T) {
	for _, name := range []string{"claude", "gemini"} {
		t.Run(name, func(t *testing.T) {
			a, p := agentNamed(name), agentProject(t)
			model := a.script(p)
			registry := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
				w.Header().Set("Content-Type", "application/json")
				fmt.Fprint(w, `{"name": "agent", "dist-tags": {"latest": "99.0.0"}, "versions": {"99.0.0": {"name": "agent", "version": "99.0.0"}}}`)
			}))
			defer registry.Close()
			p.Write("~/.npmrc", "registry="+registry.URL+"/\n")
			s := a.start(p)
			if name == "gemini" { // it has no switch, and fails quietly
				s.See("update failed")
				p.wantQuiet()
				return
			}
			s.askAgent(model, "say done")
			s.See(agentDone)
			for _, e := range p.Events() {
				if strings.Contains(e.Target, "npm install") || strings.Contains(e.Target, "npm view") {
					t.Errorf("it ran %s", e.Target)
				}
			}
		})
	}
}
