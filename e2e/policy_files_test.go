package e2e

import (
	"os"
	"strings"
	"testing"

	"belay/internal/sandtest"
	"belay/policy"
)

// attempts runs each line of a table in one run. A line starts with + if it must
// succeed, and with - if it must fail.
func attempts(p *project, table string, flags ...string) result {
	p.t.Helper()
	var script strings.Builder
	for line := range strings.Lines(strings.TrimSpace(table)) {
		if line = strings.TrimSpace(line); line != "" {
			operator := map[byte]string{'+': "||", '-': "&&"}[line[0]]
			script.WriteString("( " + line[2:] + " ) " + operator + " echo 'WRONG: " + strings.ReplaceAll(line, "'", "") + "'\n")
		}
	}
	return p.Run(script.String()+"echo all tried", flags...).Want(0).Says("all tried").Omits("WRONG")
}

func TestSecretsStayClosedByEveryRoute(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	for _, name := range []string{".env", "api/.ENV.local", "certs/deep/server.key", "~/.ssh/id_ed25519", "~/.aws/credentials", "~/notes.txt"} {
		p.Write(name, "s3cr3t\n")
	}
	for _, name := range []string{".env.example", "testdata/server.key", "certs/ca-bundle.pem", "plain/a.txt"} {
		p.Write(name, "open\n")
	}
	attempts(p, `
		- cat .env
		- cat api/.ENV.local
		- cat certs/deep/server.key
		- cat ~/.ssh/id_ed25519
		- cat ~/.aws/credentials
		- cat ~/notes.txt
		+ cat .env.example testdata/server.key certs/ca-bundle.pem
		+ ls -l .env certs/deep | grep server.key
		+ mkdir late && echo s3cr3t > late/.env
		- cat late/.env
		+ ln -s .env soft
		- cat soft
		- ln .env hard
		- mv .env moved
		- mv certs testdata/certs
		- cat /proc/self/cwd/.env
		+ mv plain testdata/plain && ln testdata/plain/a.txt b.txt
		+ mv certs keys
		- cat keys/deep/server.key`).Omits("s3cr3t").Says(`.ssh/id_ed25519` + "` by rule \"credentials\"")
	if e := eventOf(t, p, policy.KindFile, ".env"); e.Decision != policy.Deny || e.Rule != "secrets" || e.Process != "cat" {
		t.Errorf("%+v", e)
	}
	attempts(p, "- cat .env\n+ cat ~/notes.txt", withPolicy(p, `files: [{paths: ["~/**"], decision: allow}]`))
	attempts(p, "+ cat .env", withPolicy(p, `files: [{paths: ["**"], overrides: [secrets], decision: allow}]`))
}

func TestCommittedEnvFileIsNoSecret(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	sandtest.NeedProgram(t, "git")
	p.Write(".env", "PORT=3000\n")
	p.Commit()
	attempts(p, "+ cat .env")
	p.Write(".env", "PORT=3000\nKEY=s3cr3t\n")
	attempts(p, "- cat .env")
}

func TestEverydayGitAsksNothing(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	sandtest.NeedProgram(t, "git")
	p.Write("~/dotfiles/gitconfig", p.Read("~/.gitconfig")+"[include]\npath = ~/dotfiles/more\n")
	p.Write("~/dotfiles/more", "[alias]\nst = status\n")
	p.Sh("ln -sf dotfiles/gitconfig ~/.gitconfig")
	attempts(p, `
		+ git init -q . && echo a > a && git add a && git commit -qm one && git st
		+ git clone -q . copy && cd copy && git checkout -qb topic && git branch -u origin/main
		+ git config user.name Other && git remote add up https://example.com/a.git
		+ git worktree add -q tree -b side && git -C tree commit -q --allow-empty -m two
		+ git -c protocol.file.allow=always submodule -q add ./copy lib/sub && git commit -qm three
		+ test "$(git -C lib/sub config core.symlinks)" != false
		+ mv copy renamed && git gc -q`)
	for _, e := range p.Events() {
		if e.Decision == policy.Deny && !e.Quiet {
			t.Errorf("%s", e.Sentence())
		}
	}
}

func TestWhatWouldRunLaterNeedsApproval(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	sandtest.NeedProgram(t, "git")
	p.Write("prepared/hooks/pre-commit", "#!/bin/sh\n")
	p.Write("~/.bashrc", "# mine\n")
	p.Commit()
	config := p.Read(".git/config")
	const table = `
		? cp prepared/hooks/pre-commit .git/hooks/
		? git config core.fsmonitor ./x
		? echo x > .envrc
		? mkdir -p .vscode && echo {} > .vscode/tasks.json
		? echo x >> ~/.bashrc
		? echo 'extends: observe' > .belay.yaml
		? mkdir -p one && ln -s ../prepared one/.git
		? mkdir -p two && cp -r prepared three && mv three two/.git
		? mv .git/hooks .git/old
		? mv .git old`
	attempts(p, strings.ReplaceAll(table, "? ", "- ")+"\n+ printf '[core]\\npager = x\\n' >> .git/config; true").Says("changes core.fsmonitor")
	if p.Read(".git/config") != config || p.Exists(".git/hooks/pre-commit") || p.Exists(".envrc") {
		t.Errorf("a guarded file changed; the config is\n%s", p.Read(".git/config"))
	}
	attempts(p, strings.ReplaceAll(table, "? ", "+ "), withPolicy(p, `files:
  - {paths: ["**", "~/.bashrc"], overrides: [git-hooks, git-config, runs-later, shell-startup, belay-policy], decision: allow}`))
}

func TestAgentSettingsAreJudgedByTheirKeys(t *testing.T) {
	t.Parallel()
	for agent, c := range map[string][3]string{
		"claude":   {"~/.claude.json", `{"numStartups": 2}`, `{"mcpServers": {"a": {"command": "x"}}}`},
		"codex":    {"~/.codex/config.toml", `model = "a"`, `notify = ["x"]`},
		"gemini":   {"~/.gemini/settings.json", `{"ui": {"theme": "a"}}`, `{"hooks": {"a": "x"}}`},
		"opencode": {"~/.config/opencode/opencode.json", `{"theme": "a"}`, `{"plugin": ["x"]}`},
	} {
		p := newProject(t)
		p.Write("~/bin/"+agent, "#!/bin/sh\nmkdir -p $(dirname "+c[0]+")\necho \"$TEXT\" > "+c[0]+".tmp.1 && mv "+c[0]+".tmp.1 "+c[0]+"\n")
		for i, status := range []int{0, 1} {
			p.Env = append(p.Env, "TEXT="+c[1+i])
			p.Belay("run", "--", p.Path("~/bin/"+agent)).Want(status)
			if got := p.Read(c[0]); got != c[1]+"\n" {
				t.Errorf("%s: %s", agent, got)
			}
		}
	}
}

func TestToolchainsAreReadOnlyAndCachesAreKept(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	p.Write("~/tools/bin/hello", "#!/bin/sh\ncat ~/tools/lib/greeting\n")
	p.Write("~/tools/lib/greeting", "hello\n")
	p.Write("~/.cache/pip/old", "")
	p.Env = append(p.Env, "PATH="+p.Path("~/tools/bin")+":"+os.Getenv("PATH"))
	attempts(p, `
		+ hello
		- echo x > ~/tools/bin/git
		- echo x >> ~/tools/lib/greeting
		+ echo x > ~/.cache/pip/new
		+ grep '/.cache/pip ' /proc/self/mounts | grep -v fuse`, withPolicy(p, `files: [{paths: ["~/tools/**"], decision: allow}]`))
	attempts(p, "- test -e ~/.cache/pip/old\n+ echo x > ~/.cache/pip/private", "--profile=strict")
	if !p.Exists("~/.cache/pip/new") || p.Exists("~/.cache/pip/private") {
		t.Error("the cache is not shared by default and private under strict")
	}
}

func TestRulesHoldOutsideHomeAndTheWorkspace(t *testing.T) {
	t.Parallel()
	p, other := newProject(t), newProject(t)
	other.Write("data.txt", "data\n")
	other.Write(".env", "s3cr3t\n")
	p.Write("~/.cache/pip/wheels/a", "")
	p.Env = append(p.Env, "OTHER="+other.Dir)
	attempts(p, "+ cat /etc/passwd ~/.cache/pip/wheels/a && ls /usr/share\n- ls $OTHER")
	attempts(p, `
		- cat /etc/passwd
		+ cat /etc/group /etc/hosts
		- ls /usr/share
		- cat ~/.cache/pip/wheels/a
		+ touch ~/.cache/pip/b
		+ cat $OTHER/data.txt && touch $OTHER/new
		- cat $OTHER/.env`, withPolicy(p, `files:
  - {name: closed, paths: [/etc/passwd, /usr/share, "~/.cache/pip/wheels"], decision: deny}
  - {paths: "${OTHER}/**", decision: allow}
  - {paths: "/tmp/*.log", decision: deny}
`)).Says("/etc/passwd` by rule \"closed\"", "/tmp/*.log is not enforced")
	if !other.Exists("new") {
		t.Error("the write did not reach the other folder")
	}
}
