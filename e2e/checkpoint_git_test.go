package e2e

import (
	"testing"

	"belay/internal/sandtest"
)

// checkpointRepository has one commit, and a policy that lets git do anything.
func checkpointRepository(t *testing.T) (p *project, run func(script string)) {
	t.Helper()
	t.Parallel()
	p = newProject(t)
	sandtest.NeedProgram(t, "git")
	p.Write("a", "one\n")
	p.Write("b", "one\n")
	p.Commit()
	return p, func(script string) { t.Helper(); checkpointRun(p, script) }
}

func checkpointRun(p *project, script string, flags ...string) {
	p.t.Helper()
	rules := "dangerous_commands: {mode: \"off\"}\noptions: {mass_delete: 0}\n"
	p.Run("set -e; "+script, append(flags, withPolicy(p, rules))...).Want(0)
}

func checkpointLog(p *project, want string) {
	p.t.Helper()
	if got := p.Sh("git fsck --full --strict >&2; git log --format=%s | xargs"); got != want+"\n" {
		p.t.Fatalf("the log is %q, want %q", got, want)
	}
}

const agentCommits = "echo agent > a; git commit -qam agent"

func TestRollbackTakesACommitBackExactly(t *testing.T) {
	p, run := checkpointRepository(t)
	before := checkpointPicture(p)
	run(agentCommits + "; git checkout -qb other; echo more > c; git add c; git commit -qm more; git gc -q --prune=now")
	// The user's editor runs git status all the time, which rewrites the index.
	p.Sh("touch b; git status -s")
	p.Belay("checkpoint", "rollback", "last", "--yes").Want(0)
	if diff := checkpointPicture(p).Differences(before); diff != "" {
		t.Fatal(diff)
	}
	checkpointLog(p, "files")
}

func TestRollbackAsksAboutRefsIfTheUserHasCommitted(t *testing.T) {
	p, run := checkpointRepository(t)
	run(agentCommits)
	users := p.Sh("echo user > b; git commit -qam user; git rev-parse HEAD")

	p.Belay("checkpoint", "rollback", "last", "--yes").Want(1).Says("conflict .git/", "no commit is deleted")
	checkpointLog(p, "user agent files")
	if got := p.Sh("git status --porcelain; cat a b"); got != " M a\none\nuser\n" {
		t.Errorf("got %q", got)
	}
	p.Belay("checkpoint", "rollback", "last", "--yes", "--conflicts", "restore").Want(0)
	checkpointLog(p, "files")
	p.Sh("git cat-file -e " + users)
}

func TestRollbackBringsBackTheUsersCommitThatTheAgentDeleted(t *testing.T) {
	p, run := checkpointRepository(t)
	run(agentCommits)
	p.Sh("echo user > b; git commit -qam user")
	run("rm -rf .git")
	p.Belay("checkpoint", "rollback", "1", "--yes", "--conflicts", "mine").Want(0)
	checkpointLog(p, "user agent files")
}

func TestRollbackLeavesObjectsThatTheUserMayNeed(t *testing.T) {
	for name, c := range map[string]struct {
		user, log string
		status    int
	}{
		"branch":   {"git branch mine", "agent files", 1},
		"tag":      {"git tag mine", "agent files", 1},
		"stash":    {"echo x > b; git stash -q", "agent files", 1},
		"stage":    {"echo agent > copy; git add copy", "agent files", 1},
		"fetch":    {"git update-ref refs/remotes/origin/main HEAD", "files", 0},
		"repacked": {"git reflog expire --expire=all --all; git gc -q --prune=now", "agent files", 1},
	} {
		t.Run(name, func(t *testing.T) {
			p, run := checkpointRepository(t)
			run(agentCommits)
			p.Sh(c.user)
			p.Belay("checkpoint", "rollback", "last", "--yes").Want(c.status)
			checkpointLog(p, c.log)
			p.Belay("checkpoint", "rollback", "last", "--yes", "--conflicts", "restore")
			p.Sh("git fsck --full --strict")
		})
	}
}

func TestRollbackOfOneStepOrOnePathKeepsARepositoryWhole(t *testing.T) {
	p, run := checkpointRepository(t)
	run(agentCommits)
	marks := checkpointMarks(p)
	commit := marks[len(marks)-1].ID
	run("echo later > b; git commit -qam later")
	p.Belay("checkpoint", "rollback", commit, "--step", "--yes").Want(1).Says("conflict .git/")
	checkpointLog(p, "later agent files")
	p.Belay("checkpoint", "rollback", "1", ".git/objects", "--yes").Want(0)
	checkpointLog(p, "files")
}

func TestARepositoryThatTheAgentMadeGoesUnlessTheUserUsedIt(t *testing.T) {
	p, run := checkpointRepository(t)
	run("mkdir inner; cd inner; git init -q; git commit -q --allow-empty -m agent")
	p.Belay("checkpoint", "rollback", "last", "--yes").Want(0)
	if p.Exists("inner") {
		t.Error("inner is still there")
	}
	run("mkdir inner; cd inner; git init -q; git commit -q --allow-empty -m agent")
	p.Sh("git -C inner commit -q --allow-empty -m user")
	p.Belay("checkpoint", "rollback", "last", "--yes", "--conflicts", "restore").Want(0).Says("has been used since")
	if got := p.Sh("cd inner; git fsck; git log --format=%s"); got != "user\nagent\n" {
		t.Errorf("got %q", got)
	}
}

func TestRollbackCoversSubmodulesAndLinkedWorktrees(t *testing.T) {
	p, run := checkpointRepository(t)
	p.Sh("git clone -q . ../library; git -c protocol.file.allow=always submodule -q add ../library library; git commit -qm library")
	p.Sh("git worktree add -q ../linked")
	before := checkpointPicture(p)
	run("cd library; " + agentCommits + "; cd ..; git commit -qam bump; rm -rf library")
	p.Belay("checkpoint", "rollback", "last", "--yes").Want(0)

	linked := "--workspace=" + p.Path("~/linked")
	checkpointRun(p, agentCommits+"; rm a", linked)
	p.Belay("checkpoint", "rollback", "last", "--yes", linked).Want(0)
	if diff := checkpointPicture(p).Differences(before); diff != "" {
		t.Fatal(diff)
	}
	if got := p.Sh("git fsck --strict; git -C library fsck --strict; git -C ../linked status --porcelain"); got != "" {
		t.Errorf("got %q", got)
	}
}

func TestASnapshotAsksBeforeItTakesCommitsAway(t *testing.T) {
	p, _ := checkpointRepository(t)
	p.Belay("checkpoint", "create", "before", "the", "work").Want(0).Says("checkpoint 1: before the work")
	p.Sh("echo user > a; git commit -qam user")
	p.Belay("checkpoint", "rollback", "1", "--yes").Want(1).Says("restore  a", "conflict .git/")
	checkpointLog(p, "user files")
	p.Sh("rm -rf .git")
	p.Belay("checkpoint", "rollback", "1", "--yes").Want(0)
	checkpointLog(p, "files")
}
