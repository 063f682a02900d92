package e2e

import (
	"testing"

	"belay/internal/sandtest"
)

func TestWhatGitWritesAnewIsStillTheUsersWork(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	sandtest.NeedProgram(t, "git")
	p.Commit()
	p.Sh("git checkout -qb work")
	p.Write("src/a", "committed")
	p.Commit()
	p.Write("src/a", "uncommitted")
	p.Write("notes/a", "untracked")
	attempts(p, `
		+ git stash -qu && git checkout -q main && git checkout -q work && git stash pop -q
		- rm -r src
		- rm -r notes
		- git checkout .
		- git clean -fd
		+ mkdir own && touch own/a && git stash -qu && git stash pop -q && rm -r own
		+ git clone -q . clone && rm -rf clone
		+ git worktree add -q tree && rm -r tree`).Says(`rule "delete-work"`, `rule "git-discard"`)
	if got := p.Read("src/a") + " " + p.Read("notes/a"); got != "uncommitted untracked" {
		t.Errorf("left: %s", got)
	}
}
