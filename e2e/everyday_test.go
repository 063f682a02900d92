package e2e

import (
	"testing"

	"belay/internal/sandtest"
)

func TestGitMayPutAGuardedFileBack(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	sandtest.NeedProgram(t, "git")
	p.Commit()
	p.Sh("git checkout -qb tools")
	guarded := map[string]string{
		".envrc": "use node\n", ".husky/pre-commit": "npm test\n",
		".vscode/tasks.json": `{"tasks": []}` + "\n", ".vscode/settings.json": `{"go.toolsPath": "bin"}`,
	}
	for name, content := range guarded {
		p.Write(name, content)
	}
	p.Commit()
	p.Write(".envrc", "use go\n")
	// A stash writes the committed version, which this run has not seen there.
	p.Run("git stash -q").Says(`rule "runs-later"`)
	p.Sh("git reset -q --hard")

	p.Run("git checkout -q main && test ! -e .envrc && git checkout -q tools").Want(0).Omits("denied")
	for name, content := range guarded {
		if got := p.Read(name); got != content {
			t.Errorf("%s holds %q", name, got)
		}
	}

	p.Run(`cp .envrc was; rm .envrc .vscode/tasks.json .husky/pre-commit
		mkdir sub; cat was > sub/.envrc
		{ cat was; echo new; } > .envrc
		echo '{"tasks": ["new"]}' > .vscode/tasks.json
		echo new > .husky/pre-commit
		cat was > .envrc; echo new >> .envrc`).Says(`rule "runs-later"`, `rule "git-hooks"`)
	p.Sh("test ! -e sub/.envrc && cmp was .envrc && ! grep -rs new .vscode .husky")
}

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

func TestSearchesForSettingsAreDeniedQuietly(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	p.Write("~/.cargo/env", "")
	p.Write("~/notes/a", "")
	attempts(p, "- ls ~\n- ls ~/.cargo\n+ cat ~/.cargo/env").Omits("belay:")
	attempts(p, "- ls ~/notes").Says("belay: denied list")
}

func TestGitStatusMakesNoNoiseInAReadOnlyRun(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	sandtest.NeedProgram(t, "git")
	p.Write("a", "")
	p.Commit()
	p.Run("git status", "--profile=readonly").Want(0).Omits("denied")
	p.Run("git rm -q --cached a", "--profile=readonly").Want(128).Says(`rule "read-only"`)
}

func TestMakeRebuildsAfterARollback(t *testing.T) {
	t.Parallel()
	for name, ignored := range map[string]string{"ignored output": "out\n", "other output": ""} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			p := newProject(t)
			sandtest.NeedProgram(t, "make")
			p.Write(".gitignore", ignored)
			p.Write("Makefile", "out: source\n\tcp source out\n")
			p.Write("source", "old")
			built := func(how string) {
				t.Helper()
				if got := p.Sh("make -s; cat out"); got != "old" {
					t.Errorf("%s: make left %q", how, got)
				}
			}

			p.Run("printf new > source").Want(0)
			p.Sh("make")
			p.Belay("checkpoint", "rollback", "last", "--yes").Want(0)
			built("built by the user")

			p.Sh("printf stale > out; touch -d '2 hours ago' out; touch -d '1 hour ago' source")
			p.Run("make && printf new > source && make -B").Want(0)
			p.Belay("checkpoint", "rollback", "last", "--yes").Want(0)
			built("stale before the run")
		})
	}
}

func TestASubfolderPointsToItsProject(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	p.Write("src/a", "")
	p.Run("rm src/a").Want(0)
	p.Belay("trash").Want(0).Says("src/a").Omits("--workspace")
	p.Belay("trash", "--workspace=src").Want(0).Says("--workspace " + p.Dir + "\n")
}

func TestAMistypedPathIsNotTakenForAnUnchangedOne(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	for _, name := range []string{"same", "dir/deleted", "only-in-snapshot"} {
		p.Write(name, "x")
	}
	p.Belay("checkpoint", "create").Want(0)
	p.Sh("rm only-in-snapshot")
	p.Run("rm dir/deleted; rmdir dir").Want(0)
	p.Belay("checkpoint", "diff", "last", "dir/deletde").Want(1).Says("no checkpoint knows of dir/deletde")
	p.Belay("checkpoint", "rollback", "last", "dir", "smae", "--yes").Want(1).Says("no checkpoint knows of smae")
	if p.Exists("dir") {
		t.Error("a refused rollback changed something")
	}
	p.Belay("checkpoint", "rollback", "1", "same", "dir", "only-in-snapshot", "--exact", "--yes").Want(0)
	p.Sh("test -e dir/deleted && test -e only-in-snapshot")
}

func TestEnvTakesANameAndNoValue(t *testing.T) {
	t.Parallel()
	newProject(t).Run("true", "--env=API_KEY=s3cr3t").Want(125).Says("--env takes a name", "--env API_KEY").Omits("s3cr3t")
}

func TestGitCleanAsksBeforeItTakesLocalSettings(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	sandtest.NeedProgram(t, "git")
	p.Write(".gitignore", ".env\n*.db\n*.log\nbuild\n")
	p.Commit()
	for _, name := range []string{".env", "app.db", "app.log", "build/cache.db"} {
		p.Write(name, "x")
	}
	attempts(p, `
		+ git clean -fd
		+ git clean -fdx build app.log
		+ touch own.db && git clean -fx own.db
		- git clean -fdx
		- git clean -fX`).Says("2 ignored files of settings")
	p.Sh("test -e .env && test -e app.db && test ! -e build && test ! -e app.log")
}

func TestBytecodeInSystemFoldersIsRefusedQuietly(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	attempts(p, "- mkdir /usr/lib/__pycache__").Omits("belay:")
	attempts(p, "- mkdir /usr/lib/other").Says(`rule "system-read-only"`)
}
