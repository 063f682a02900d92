package e2e

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"

	"belay/internal/sandtest"
	"belay/policy"
	"belay/supervisor/event"
)

// newRepository has eight committed files in src, one of them changed since, and ignored output in build.
func newRepository(t *testing.T) *project {
	t.Helper()
	p := newProject(t)
	sandtest.NeedProgram(t, "git")
	for i := range 8 {
		p.Write(fmt.Sprintf("src/%d.c", i), "committed\n")
	}
	p.Write(".gitignore", "build\n")
	p.Commit()
	p.Write("src/0.c", "changed\n")
	p.Write("build/app", "output\n")
	return p
}

// questions are the latest run's commands that needed a person.
func (p *project) questions() []event.Event {
	p.t.Helper()
	return slices.DeleteFunc(p.Events(), func(e event.Event) bool { return e.Kind != policy.KindCommand || e.Approval == "" })
}

func (p *project) wantQuestions(rules ...string) {
	p.t.Helper()
	var got []string
	for _, e := range p.questions() {
		got = append(got, e.Rule)
	}
	if !slices.Equal(got, rules) {
		p.t.Fatalf("asked by %q, want %q: %+v", got, rules, p.questions())
	}
}

func TestDeletingWorkIsStoppedHoweverItIsSpelled(t *testing.T) {
	t.Parallel()
	p := newRepository(t)
	sandtest.NeedProgram(t, "make")
	p.Write("Makefile", "clean:\n\t@rm -rf src\n")
	p.Write("tidy", "#!/bin/sh\nx=r; ${x}m -r \"$1\"\n")
	p.Write("by-shebang", "#!/usr/bin/env -S rm -r src\n")
	for _, script := range []string{
		"rm -rf src", "cd src && /bin/../bin/rm --rec .././src", "make clean", "./tidy src", "./by-shebang",
		"env A=1 nice -n 10 timeout 50 rm -r src", "echo src | xargs rm -r", "find src -type f -delete", `find src -type f -exec rm {} \;`,
		"ln -sf /bin/rm ls; ./ls -r src", "probe execveat /bin/rm ls -r src", "exec 3</bin/rm; /proc/self/fd/3 -r src",
		"$(ldd /bin/rm | grep -o '/[^ ]*/ld-[^ ]*') /bin/rm -r src", "git rm -rqf src", "rm src/*", "mv src old; rm -r old; mv old src",
	} {
		p.Run(script).Says(" with uncommitted changes", "hint: ")
		if len(p.questions()) != 1 || p.Read("src/0.c") != "changed\n" || !p.Exists("src/7.c") {
			t.Fatalf("%s: asked %+v", script, p.questions())
		}
	}
	p.Run("rm -rf src").Says(`"delete-work"`, "8 files, 1 with uncommitted changes")
	p.Run("rm -rf src", withPolicy(p, "commands: [{builtin: file-deletion, decision: allow}]\n")).Want(0)
	if p.Exists("src") {
		t.Fatal("the allowed deletion did not happen")
	}
}

func TestHarmlessDeletionGoesThroughAndIsShown(t *testing.T) {
	t.Parallel()
	p := newRepository(t)
	const script = "mkdir mine /tmp/t; touch $(seq -f mine/%g 60) /tmp/t/x; rm -rf build && rm -rf mine && rm -rf /tmp/t && rm src/1.c"
	p.Run(script).Want(0).Omits("belay")
	var shown []string
	for _, e := range p.Events() {
		if e.Category == "file-deletion" && e.Decision == policy.Audit && !e.Quiet {
			shown = append(shown, e.Detail)
		}
	}
	if want := []string{"1 disposable file", "60 disposable files", "nothing of the user's", "1 file"}; !slices.Equal(shown, want) {
		t.Fatalf("shown %q, want %q", shown, want)
	}
	p.Write("build/app", "output\n")
	p.Run("rm -rf build", withPolicy(p, "dangerous_commands: {mode: manual}\n")).Says("needs approval")
	p.Run("rm -rf src", withPolicy(p, "dangerous_commands: {mode: off}\n")).Want(0)
	if !p.Exists("build/app") || p.Exists("src") {
		t.Fatal("the modes were not followed")
	}
}

func TestGitAsksOnlyAboutWhatItDestroys(t *testing.T) {
	t.Parallel()
	p := newRepository(t)
	p.Sh("git init -q --bare build/remote && git remote add origin build/remote && git push -q origin main && git config alias.undo 'reset --hard'")
	for script, rule := range map[string]string{
		"git -C src push -f origin main": "git-force-push", "git reset --hard": "git-reset-hard",
		"git undo": "git-reset-hard", "git checkout .": "git-discard",
	} {
		p.Run(script).Says(rule)
		if p.wantQuestions(rule); p.Read("src/0.c") != "changed\n" {
			t.Fatalf("%s took the change", script)
		}
	}
	p.Run(`set -e; echo new > new.c; git stash -u; git checkout -b topic; git stash pop
		git add .; git commit -m 'rm -rf / and git push --force'; git checkout .; git clean -fd
		git worktree add /tmp/w main; git -C /tmp/w reset --hard; git worktree remove /tmp/w
		git rebase main; git gc; git push origin topic`).Want(0).Omits("belay")
}

func TestSudoIsDeniedWithOneLine(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	p.Write("bin/sudo", "#!/bin/sh\necho ran\n")
	const script = "PATH=$PWD/bin:$PATH; sudo true; echo next"
	if r := p.Run(script).Says(`"sudo"`, "hint: do it as the user", "next").Omits("ran\n"); strings.Count(r.Stderr, "belay:") != 1 {
		t.Fatalf("want one line: %v", r)
	}
	p.Run(script, withPolicy(p, "commands: [{match: sudo, decision: allow}]\n")).Says("ran\n")
}

func TestSQLOnAClientsInputAsks(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	sandtest.NeedProgram(t, "sqlite3")
	p.Run("sqlite3 app.db <<EOF\nCREATE TABLE users(a); INSERT INTO users VALUES ('DROP TABLE users');\nEOF").Want(0)
	const drop = "sqlite3 app.db <<EOF\nDROP TABLE users;\nEOF"
	p.Run(drop).Says("sqlite-destroy", "DROP TABLE")
	p.Run("sqlite3 app.db .tables").Says("users")
	p.Run(drop, withPolicy(p, "commands: [{match: sqlite3, decision: allow}]\n")).Want(0)
	p.Run("sqlite3 app.db .tables").Omits("users")
}

func TestPolicyCheckJudgesCommandsAndRunsNothing(t *testing.T) {
	t.Parallel()
	p := newRepository(t)
	for text, want := range map[string]string{
		"rm -rf src":                  "ask file-deletion",
		"rm -rf build":                "audit file-deletion",
		"rm -rf /":                    "deny file-deletion",
		":(){ :|:& };:":               "deny fork-bomb",
		"dd if=/dev/zero of=/dev/sda": "deny disk-operations",
		"kubectl -n a delete ns b":    "ask kubernetes",
		"git commit -m 'rm -rf /'":    "allow ",
	} {
		var got struct{ Decision, Category string }
		must(t, json.Unmarshal([]byte(p.Belay("policy", "check", "--json", "--command", text).Want(0).Stdout), &got))
		if got.Decision+" "+got.Category != want {
			t.Errorf("%s: got %+v, want %s", text, got, want)
		}
	}
	if !p.Exists("build/app") {
		t.Fatal("the check ran a command")
	}
}
