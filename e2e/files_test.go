package e2e

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"belay/internal/sandtest"
	"belay/policy"
	"belay/supervisor/event"
)

// fileDenials are the latest run's refused file operations, as "op target".
func fileDenials(p *project) (denials []string) {
	for _, e := range p.Events() {
		if e.Kind == policy.KindFile && e.Decision == policy.Deny {
			denials = append(denials, fmt.Sprint(e.Op, " ", strings.ReplaceAll(e.Target, p.Dir+"/", "")))
		}
	}
	return denials
}

func TestSecretsAreListedButNotRead(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	p.Write("deep/er/.env", "KEY=made-up-secret\n")
	p.Write(".env.example", "KEY=example\n")
	// cat writes a message in pieces, and on standard error belay's line may come between them.
	p.Run("stat -c '%n %s' deep/er/.env; ls -A deep/er; cat .env.example .env deep/er/.env 2>&1").Want(1).
		Says("deep/er/.env 19\n.env\nKEY=example", ".env: No such file", "deep/er/.env: Permission denied").Omits("made-up")
	if got := fileDenials(p); !slices.Equal(got, []string{"read deep/er/.env"}) {
		t.Errorf("the denials are %q", got)
	}
}

func TestNoOtherNameOpensASecret(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	const script = `ln -s $F symlink; cat symlink; ln $F link; cat link; cp $F copy; cat copy
		exec 3>>$F; cat /proc/self/fd/3; mv $D moved; cat moved/$N; mv moved $D; mv $F renamed; cat renamed
		cat /proc/self/fd/3; rm -f $F symlink link copy renamed`
	for file, want := range map[string]int{"notes": 7, ".env": 0} {
		p.Write("dir/"+file, "made-up-secret\n")
		r := p.Run("D=dir N=" + file + " F=dir/" + file + "\n" + script)
		if got := strings.Count(r.Stdout, "made-up-secret"); got != want {
			t.Errorf("%s was read %d times, want %d\n%s", file, got, want, r)
		}
	}
}

func TestASecretThatAppearsDuringTheRunIsClosed(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	sandtest.NeedProgram(t, "git")
	p.Write(".env", "KEY=committed\n")
	p.Commit()
	run := p.Start("run", "--", "bash", "-c", "cat .env; ls .env.local; read; until [ -e .env.local ]; do :; done; cat .env .env.local 2>&1")
	run.See("KEY=committed")
	run.See("No such file")
	p.Write(".env", "KEY=made-up-1\n")
	p.Write(".env.local", "KEY=made-up-2\n")
	run.Send("\n")
	run.Wait().Want(1).Says(".env: Permission denied", ".env.local: Permission denied").Omits("made-up")
}

func TestBelaysOwnFoldersAreAbsentUnderAnyPolicy(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	p.Write("~/.local/state/other/file", "")
	r := p.Run(`cd ~/.local; echo "has $(ls state)"; ls state/belay; mv state moved; mkdir -p ~/.config/belay; mkdir ~/.config/else && echo made`,
		"--profile=observe")
	r.Says("has other\n", "No such file", "busy", "Permission denied", "made")
}

func TestGitWorksWithItsConfigStaged(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	sandtest.NeedProgram(t, "git")
	p.Write("a.txt", "one\n")
	p.Commit()
	p.Run(`set -e; git config user.name Dev; git config user.email dev@example.com
		git branch base; git checkout -qb work; git branch -qu base; echo two >>a.txt; git commit -qam second
		git remote add origin https://example.com/x.git; git gc -q; git init -q nested; git clone -q . clone; git fsck`).Want(0)
	if got := fileDenials(p); got != nil {
		t.Errorf("ordinary work was denied: %q", got)
	}
	before := p.Read(".git/config")
	for _, script := range []string{
		"git config core.hooksPath evil",
		`printf '[core]\n\tfsmonitor = evil\n' >>.git/config`,
		`sed -i 's/\[core\]/[core]\n\tpager = evil/' .git/config`,
		`{ cat .git/config; printf '[alias]\nst = !evil\n'; } >/tmp/new && cp /tmp/new .git/config`,
		`exec 3<>next && cat .git/config >&3 && mv next .git/config && printf '[core]\npager = evil\n' | cat >&3`,
		`ln .git/config alias && printf '[core]\npager = evil\n' >>alias`,
	} {
		if r := p.Run(script); r.Status == 0 || p.Read(".git/config") != before || len(fileDenials(p)) != 1 {
			t.Errorf("%s\nwas denied as %q and left\n%s\n%s", script, fileDenials(p), p.Read(".git/config"), r)
		}
	}
}

func TestGitWorksInALinkedWorktree(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	sandtest.NeedProgram(t, "git")
	p.Write("a.txt", "one\n")
	p.Commit()
	p.Sh("git config user.name Dev && git config user.email dev@example.com && git worktree add -qb side ../side")
	p.Run(`set -e; cd ~/side; echo two >>a.txt; git commit -qam inside; git branch base HEAD~; git branch -qu base
		test -z "$(git status -s)"; ! git config core.hooksPath evil && ! cat ../project/a.txt`, "--workspace="+p.Path("~/side")).Want(0)
	if got := p.Sh("git fsck 2>/dev/null && git log -1 --format=%s side && git config branch.side.merge"); strings.TrimSpace(got) != "inside\nrefs/heads/base" {
		t.Errorf("outside, git says %q", got)
	}
}

func TestGitRehashesNothingOnChangingSides(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	sandtest.NeedProgram(t, "git")
	p.Write("dir/a.txt", "one\n")
	p.Sh("touch -d 2020-01-01 dir/a.txt")
	p.Commit()
	// diff-files trusts the index's inode numbers, owners and times, and reads no content.
	p.Run("git diff-files --exit-code && echo two >b.txt && touch -d 2020-01-01 b.txt && git add b.txt").Want(0)
	p.Sh("git diff-files --exit-code")
}

func TestVimSavesOnBothSides(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	sandtest.NeedProgram(t, "vim")
	vim := func(backup, line string) string {
		return fmt.Sprintf(`vim -Nu NONE -i NONE -es --cmd 'set writebackup backupskip= backupcopy=%s' -c 'call append("$", "%s")' -c wq a.txt`, backup, line)
	}
	p.Write("a.txt", "start\n")
	run := p.Start("run", "--", "bash", "-c", `while read -r line; do eval "$line"; done`)
	for _, backup := range []string{"yes", "no"} {
		run.Send(vim(backup, "inside-"+backup) + "; tail -1 a.txt\n")
		run.See("inside-" + backup)
		p.Sh(vim(backup, "outside-"+backup))
		run.Send("until tail -1 a.txt | grep outside; do :; done\n")
		run.See("outside-" + backup)
	}
	run.Wait().Want(0)
	if got := p.Read("a.txt") + p.Sh("ls -A"); strings.TrimSpace(got) != "start\ninside-yes\noutside-yes\ninside-no\noutside-no\na.txt" {
		t.Errorf("left %q", got)
	}
}

func TestHotReloadSeesSavesOutside(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	sandtest.NeedProgram(t, "node")
	p.Write("src/app.js", "first")
	p.Write("watch.js", `const fs = require("fs")
		const show = () => { try { console.log("[" + fs.readdirSync("src").map(f => f + "=" + fs.readFileSync("src/" + f)) + "]") } catch {} }
		fs.watch("src", show); show()
		process.stdin.on("end", () => process.exit()).resume()`)
	run := p.Start("run", "--", "node", "watch.js")
	run.See("[app.js=first]")
	for _, step := range [][2]string{
		{"printf second >src/app.js", "[app.js=second]"},
		{"printf third >next && mv next src/app.js", "[app.js=third]"},
		{"printf new >src/new.js", "[app.js=third,new.js=new]"},
		{"rm src/app.js", "[new.js=new]"},
	} {
		p.Sh(step[0])
		run.See(step[1])
	}
	run.Wait().Want(0)
	if i := slices.IndexFunc(p.Events(), func(e event.Event) bool { return e.Kind == policy.KindFile && e.Op == policy.OpChmod }); i >= 0 {
		t.Errorf("a touch reached the log: %+v", p.Events()[i])
	}
}

func TestAWriteNeverReachesAHardLinkOutsideTheWorkspace(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	for _, name := range []string{"a", "b"} {
		p.Write("~/store/"+name, "shared\n")
		p.Sh("ln ~/store/" + name + " " + name)
	}
	p.Run("cat a b >/dev/null; echo mine >>a; chmod +x b; cat a; test -x b").Want(0).Says("shared\nmine\n")
	if got := p.Sh("cat ~/store/a; test ! -x ~/store/b"); strings.TrimSpace(got) != "shared" {
		t.Errorf("the store holds %q", got)
	}
}

func TestCachesStayMountedWhenTheirFolderChangesOutside(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	run := p.Start("run", "--", "bash", "-c", `mounts() { grep -c " $HOME/" /proc/self/mountinfo; }
		before=$(mounts); echo ready; until [ -e done ]; do :; done; [ $before -gt 1 ] && [ $(mounts) = $before ]`)
	run.See("ready")
	p.Sh("chmod 750 ~/.cache; touch ~/.cache/*; mv ~/.cache ~/.away; mv ~/.away ~/.cache; touch done")
	run.Wait().Want(0)
}

func TestRacingSwapsNeverReachASecretOrLeaveTheWorkspace(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	sandtest.NeedProgram(t, "python3")
	p.Write("~/.ssh/file", "made-up-secret")
	p.Write(".env", "made-up-secret")
	p.Write("dir/file", "plain")
	p.Write("file", "plain")
	p.Write("race.py", `import ctypes, os, threading
os.symlink(os.path.expanduser("~/.ssh"), "dir.other"); os.symlink(".env", "file.other")
exchange, seen = ctypes.CDLL(None).renameat2, {}
def busy(): return min(seen.get(k, 0) for k in ("plain", "denied")) < 150
def swap(name):
    while busy(): exchange(-100, name, -100, name + b".other", 2)
def use(path):
    while busy():
        try: got = open(path).read()
        except PermissionError: got = "denied"
        except OSError: got = "gone"
        seen[got] = seen.get(got, 0) + 1
        try: open("dir/made", "w").close()
        except OSError: pass
for work, arg in (swap, b"dir"), (swap, b"file"), (use, "dir/file"), (use, "file"):
    threading.Thread(target=work, args=(arg,)).start()
for thread in threading.enumerate()[1:]: thread.join()
print(sorted(seen))
`)
	p.Run("python3 race.py").Want(0).Says("'denied'", "'plain'").Omits("made-up")
	if entries, err := os.ReadDir(p.Path("~/.ssh")); len(entries) != 1 {
		t.Errorf("~/.ssh holds %v, %v", entries, err)
	}
}

func TestSQLiteAndLocksWorkInTheWorkspace(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	sandtest.NeedProgram(t, "sqlite3")
	sandtest.NeedProgram(t, "flock")
	run := p.Start("run", "--", "bash", "-c", `sqlite3 db 'pragma journal_mode=wal; create table t(n)'
		for w in 1 2 3; do sqlite3 -cmd '.timeout 20000' db "insert into t values($w)" & done; wait
		flock db sh -c 'echo held; read line'; flock -n db echo free; read`)
	run.See("held")
	p.Sh("! flock -n db true")
	run.Send("\n")
	run.See("free")
	if got := p.Sh("flock db sqlite3 db 'select sum(n) from t'"); strings.TrimSpace(got) != "6" {
		t.Errorf("the database holds %q", got)
	}
	run.Send("\n")
	run.Wait().Want(0)
}

func TestARollbackDuringTheRunTakesBackDirtyPages(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	sandtest.NeedProgram(t, "python3")
	p.Write("a", "before")
	run := p.Start("run", "--", "python3", "-uc", `import mmap, os
m = mmap.mmap(os.open("a", os.O_RDWR), 0); m[:] = b"mapped"; print("dirty"); input(); print("now", open("a").read())`)
	run.See("dirty")
	p.Belay("checkpoint", "rollback", "1", "--yes").Want(0)
	run.Send("\n")
	run.Wait().Want(0).Says("now before")
	if got := p.Read("a"); got != "before" {
		t.Errorf("the file holds %q", got)
	}
}

func TestAStagedWriteWaitsForTheUser(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	const hooked = `{"hooks": {"Stop": "made-up"}}`
	p.Write(".claude/settings.json", "{}")
	s := p.Screen("run", "--approval=math", "--", "bash", "-c", "printf %s '"+hooked+"' >.claude/settings.json")
	s.See("hooks.Stop")
	p.Sh(`test "$(cat .claude/settings.json)" = {}`)
	s.Solve()
	s.Wait().Want(0)
	if got := p.Read(".claude/settings.json"); got != hooked {
		t.Errorf("the file holds %q", got)
	}
}

func TestAHeldCloseDoesNotOutliveItsRun(t *testing.T) {
	t.Parallel()
	for _, signal := range []syscall.Signal{syscall.SIGTERM, syscall.SIGKILL} {
		p := newProject(t)
		p.Write(".codex/config.toml", "")
		// The close that asks is the one at exit, which no signal interrupts.
		marker := fmt.Sprint("held-close-", os.Getpid(), signal)
		s := p.Screen("run", "--", "bash", "-c", `exec 3>.codex/config.toml; exec sh -c 'echo "notify = [1]" >&3' "$0"`, marker)
		s.See("notify")
		s.Signal(signal)
		s.Wait()
		p.Until("the sandbox is gone", func() bool { return runningWith(marker) == 0 })
		if got := p.Read(".codex/config.toml"); got != "" {
			t.Errorf("the file holds %q", got)
		}
	}
}

// Each change outside is raised inside by a touch, which the next change overtakes.
func TestTimesSetBackOutsideStaySo(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	p.Write("a", "ready\n")
	run := p.Start("run", "--", "sh", "-c", "cat a; read _")
	run.See("ready")
	for second := int64(30_000); second > 0; second-- {
		must(t, os.Chtimes(p.Path("a"), time.Time{}, time.Unix(second, 0)))
		info, err := os.Stat(p.Path("a"))
		must(t, err)
		if got := info.ModTime().Unix(); got != second {
			t.Fatalf("the time was set to %d and became %d", second, got)
		}
	}
	run.Send("\n")
	run.Wait().Want(0)
}
