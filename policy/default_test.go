package policy

import (
	"slices"
	"testing"
)

func TestDefaultSecrets(t *testing.T) {
	s := newSite(t)
	p := s.load("")
	s.warns(p)
	s.expect(p, `
		read main.go => allow workspace
		write src/deep/new.go => allow workspace
		read .env => deny secrets
		read a/b/c/.env.production => deny secrets
		read .ENV => deny secrets
		read api/.Env.Local => deny secrets
		read testdata/.env => deny secrets
		write .env => allow
		delete .env => allow
		read .env.example => allow
		read .env.local.sample => allow
		read .environment => allow
		list .env/ => allow
		read .env/bin/python => allow
		read deploy/id_rsa => deny private-keys
		read deploy/ID_ED25519 => deny private-keys
		read deploy/id_rſa => deny private-keys
		read certs/server.KEY => deny private-keys
		read certs/privkey.pem => deny private-keys
		read certs/ca-key.pem => deny private-keys
		read certs/cert-key.pem => deny private-keys
		read deploy/id_rsa.pub => allow
		read deploy/id_rsa_work.pub => allow
		read certs/cacert.pem => allow
		read certs/ca-bundle.pem => allow
		read certs/fullchain.pem => allow
		read tls/testdata/server.key => allow
		read tests/fixtures/id_rsa => allow
		list certs/ => allow`)
}

type committed []string

func (c committed) Committed(path string) bool { return slices.Contains(c, path) }
func (committed) Loss([]string) Loss           { return Loss{} }

func TestCommittedFileIsNoSecret(t *testing.T) {
	s := newSite(t)
	p, facts := s.load(""), committed{s.path(".env")}
	for request, want := range map[string]Decision{
		"read .env": Allow, "read api/.env": Deny, "rename .env old.txt": Allow, "link .env copy.txt": Deny,
	} {
		if v := p.Judge(s.request(request), facts); v.Decision != want {
			t.Errorf("%s: got %s, want %s", request, v.Decision, want)
		}
	}
}

func TestWorkspaceBeneathAFixtureNameIsNoFixture(t *testing.T) {
	s := newSite(t)
	s.Workspace = s.path("~/tests/we[i]rd {a,b} ${X}")
	s.write("./", "")
	s.expect(s.load(""), `
		read server.key => deny private-keys
		read testdata/server.key => allow workspace`)
}

func TestDefaultHome(t *testing.T) {
	s := newSite(t)
	s.write("~/tools/node/bin/node", "")
	s.write("~/.npmrc", "registry=https://mirror.example/\n")
	s.write("~/.yarnrc.yml", "npmAuthToken: made-up\n")
	s.setenv("PATH", s.path("~/tools/node/bin")+":"+s.path("node_modules/.bin")+":.:"+s.Home)
	s.expect(s.load(""), `
		read ~/notes.txt => deny no-match
		list ~/ => deny
		read ~/other/main.go => deny
		write ~/other/.git/hooks/pre-commit => deny
		read ~/.ssh/id_ed25519 => deny credentials
		read ~/.ssh/config => deny credentials
		list ~/.ssh/ => deny credentials
		read ~/.aws/credentials => deny credentials
		read ~/.config/git/credentials => deny credentials
		read ~/.claude/.credentials.json => deny agent-logins
		read ~/.bashrc => allow dotfiles
		read ~/.gitconfig => allow dotfiles
		write ~/.bashrc => ask shell-startup
		read ~/.npmrc => allow
		read ~/.yarnrc.yml => deny registry-tokens
		read ~/.cargo/bin/cargo => allow toolchains
		write ~/.cargo/bin/cargo => deny programs
		read ~/tools/node/bin/node => allow toolchains
		read ~/tools/node/lib/npm.js => allow toolchains
		read ~/tools/node/notes.txt => deny
		create ~/tools/node/bin/git => deny programs
		create node_modules/.bin/tsc => allow
		create ~/.cache/ => allow parent-folders
		create ~/.cache => deny
		write ~/.cache/pip/wheel => allow caches
		read ~/.config/belay/policy.yaml => deny hidden`)
}

func TestSSHAgentOpensOnlyWhatIsPublic(t *testing.T) {
	s := newSite(t)
	s.setenv("SSH_AUTH_SOCK", "/tmp/ssh-x/agent.1")
	p := s.load("")
	s.expect(p, `
		read ~/.ssh/known_hosts => allow
		read ~/.ssh/id_ed25519.pub => allow
		read ~/.ssh/id_ed25519 => deny
		write ~/.ssh/config => deny credentials`)
	for path, want := range map[string]Decision{"/tmp/ssh-x/agent.1": Ask, "/run/docker.sock": Deny} {
		if v := p.Judge(Request{Kind: KindSocket, Op: OpConnect, Path: path}, nil); v.Decision != want {
			t.Errorf("%s: got %s, want %s", path, v.Decision, want)
		}
	}
}

func TestWhatRunsLaterAsks(t *testing.T) {
	s := newSite(t)
	s.expect(s.load(""), `
		create .git/hooks/pre-commit => ask git-hooks
		chmod sub/.git/hooks/pre-push => ask git-hooks
		write .git/modules/lib/a/hooks/post-checkout => ask git-hooks
		create .git/hooks/ => allow
		create .git/hooks/pre-commit.sample => allow
		delete .git/hooks/pre-commit.sample => allow
		write src/hooks/use.ts => allow
		write .envrc => ask runs-later
		create .vscode/tasks.json => ask runs-later
		create node_modules/a/.vscode/tasks.json => allow
		write .mcp.json => ask agent-settings
		create .opencode/tools/x.ts => ask agent-settings
		write .belay.yaml => ask belay-policy
		delete .belay.yaml => ask belay-policy

		write .git/config => ask git-config
		write .git/config # => allow
		chmod .git/config => allow
		delete .git/config => allow
		rename .git/config.lock .git/config # branch.main.remote user.name core.filemode => allow
		rename .git/config.lock .git/config # core.fsmonitor => ask git-config
		rename .git/config.lock .git/config # core.worktree => ask git-config
		write .git/config # diff.x.textconv => ask git-config
		write .git/config # (content) => ask git-config
		write .git/modules/lib/config # core.worktree => allow
		write .claude/settings.json # model => allow
		write .claude/settings.json # hooks.Stop.0.hooks.0.command => ask agent-settings
		write .vscode/settings.json # editor.tabSize => allow
		write .vscode/settings.json # git.path => ask runs-later`)
}

func TestGuardsNeedToBeNamed(t *testing.T) {
	s := newSite(t)
	s.expect(s.load(`
extends: default
files:
  - {name: dev-server, paths: api/.env, decision: allow}
  - {name: keys, paths: "certs/**", overrides: private-keys, decision: allow}
  - {name: broad, paths: ["~/**", "**"], decision: allow}
`), `
		read ~/notes.txt => allow broad
		read ~/.ssh/config => deny credentials
		read ~/other/.env => deny secrets
		write ~/.bashrc => ask shell-startup
		write ~/.local/bin/git => deny programs
		write .git/hooks/pre-commit => ask git-hooks
		read .env => deny secrets
		read api/.env => allow dev-server
		read certs/a.key => allow keys
		read certs/.env => deny secrets
		read ~/.local/state/belay/x => deny hidden
		rename ~/.local/ ~/moved => deny anchored
		rename ~/.ssh/ ~/moved => deny credentials`)
}

func TestWorkspaceThatIsHomeKeepsItsGuards(t *testing.T) {
	s := newSite(t)
	s.Workspace = s.Home
	s.expect(s.load(""), `
		write ~/notes.txt => allow workspace
		read ~/.ssh/id_rsa => deny
		write ~/.bashrc => ask
		write ~/.local/bin/git => deny programs`)
}

func TestSymlinkedDotfiles(t *testing.T) {
	s := newSite(t)
	s.write("~/dotfiles/bashrc", "")
	s.write("~/dotfiles/gitconfig", "[include]\npath = ~/dotfiles/work.inc\n[core]\nexcludesFile = ~/dotfiles/ignore\n")
	s.write("~/dotfiles/init.lua", "")
	s.write("~/dotfiles/ssh/config", "")
	s.write("config/production.txt", "")
	s.link("~/.bashrc", "~/dotfiles/bashrc")
	s.link("~/.gitconfig", "~/dotfiles/gitconfig")
	s.link("~/.config/nvim/init.lua", "~/dotfiles/init.lua")
	s.link("~/.config/nvim/keys", "~/dotfiles/ssh")
	s.link("~/.ssh", "~/dotfiles/ssh")
	s.link(".env", "config/production.txt")
	s.link(".vscode", "editor")
	s.link(".git/hooks/pre-commit", "scripts/check")
	s.expect(s.load(""), `
		read ~/dotfiles/bashrc => allow dotfiles
		write ~/dotfiles/bashrc => ask shell-startup
		read ~/dotfiles/gitconfig => allow
		read ~/dotfiles/work.inc => allow
		read ~/dotfiles/ignore => allow
		read ~/dotfiles/init.lua => allow
		read ~/dotfiles/ssh/config => deny credentials
		read ~/dotfiles/other => deny
		read config/production.txt => deny secrets
		write editor/tasks.json => ask runs-later
		create scripts/check => ask git-hooks`)
}

func TestProjectsSymlinksLoosenNothing(t *testing.T) {
	s := newSite(t)
	s.link(".envrc", "~/notes.txt")
	s.link(".belay.yaml", "~/other.txt")
	s.link(".env", "/etc/passwd")
	s.expect(s.load(""), "write ~/notes.txt => deny\nwrite ~/other.txt => deny\nread /etc/passwd => allow")
}

func TestOddVariablesOpenNothing(t *testing.T) {
	s := newSite(t)
	for _, name := range []string{"GOCACHE", "JAVA_HOME", "npm_config_cache"} {
		s.setenv(name, s.Home)
	}
	s.setenv("GOMODCACHE", "/")
	s.setenv("NVM_DIR", "off")
	s.Readable = []string{s.Home}
	s.expect(s.load(""), `
		read ~/notes.txt => deny
		write main.go => allow
		read /srv/x => deny absent`)
}

func TestLinkedWorktree(t *testing.T) {
	s := newSite(t)
	s.CommonDir = s.path("^/main.git")
	s.write("^/main.git/", "")
	s.expect(s.load(""), `
		create ^/main.git/objects/ab/cd => allow workspace
		create ^/main.git/hooks/pre-commit => ask git-hooks
		write ^/main.git/config # core.pager => ask git-config
		write ^/main.git/config # branch.a.merge => allow`)
}

func TestAgents(t *testing.T) {
	state := map[string]string{
		"claude": "~/.claude/projects/a", "codex": "~/.codex/state.sqlite", "gemini": "~/.gemini/tmp/a", "opencode": "~/.local/share/opencode/db",
	}
	for _, profile := range Profiles() {
		for _, agent := range Agents() {
			s := newSite(t)
			s.Profile, s.Agent = profile, agent
			p := s.load("")
			s.warns(p)
			for owner, path := range state {
				if got := p.Judge(s.request("write "+path), nil).Permits(); got != (owner == agent || profile == "observe") {
					t.Errorf("%s under %s may write %s: %v", agent, profile, path, got)
				}
			}
		}
	}
	s := newSite(t)
	s.Agent = "claude"
	s.expect(s.load(""), `
		read ~/.claude/.credentials.json => allow
		read ~/.codex/auth.json => deny
		read ~/.claude/skills/a/SKILL.md => allow
		write ~/.claude/skills/a/SKILL.md => ask agent-settings
		create ~/.claude.json.lock/ => allow
		rename ~/.claude.json.tmp.12.34 ~/.claude.json # numStartups projects./p.lastCost => allow
		rename ~/.claude.json.tmp.12.34 ~/.claude.json # projects./p.mcpServers.x.command => ask agent-settings
		write ~/.claude/settings.json # apiKeyHelper => ask agent-settings
		create ~/.claude@ => deny anchored`)
}
