package repo

import (
	"fmt"
	"io/fs"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"belay/internal/posix"
	"belay/internal/sandtest"
)

// folder is a scratch folder in which real git runs.
type folder struct {
	tb  testing.TB
	dir string
}

func newFolder(tb testing.TB) folder {
	tb.Helper()
	sandtest.NeedProgram(tb, "git")
	tb.Setenv("HOME", realPath(tb.TempDir()))
	tb.Setenv("XDG_CONFIG_HOME", "")
	return folder{tb, realPath(tb.TempDir())}
}

func (f folder) at(name string) string { return filepath.Join(f.dir, name) }
func (f folder) in(name string) folder { return folder{f.tb, f.at(name)} }

func (f folder) command(script string) *exec.Cmd {
	cmd := exec.Command("sh", "-ec", script)
	cmd.Dir = f.dir
	cmd.Env = []string{
		"PATH=" + os.Getenv("PATH"), "HOME=" + os.Getenv("HOME"),
		"GIT_AUTHOR_NAME=t", "GIT_AUTHOR_EMAIL=t@example.com", "GIT_COMMITTER_NAME=t", "GIT_COMMITTER_EMAIL=t@example.com",
	}
	return cmd
}

func (f folder) sh(script string) string {
	f.tb.Helper()
	out, err := f.command(script).CombinedOutput()
	if err != nil {
		f.tb.Fatalf("%s: %v\n%s", script, err, out)
	}
	return string(out)
}

func (f folder) write(name, content string) {
	f.tb.Helper()
	if err := os.MkdirAll(filepath.Dir(f.at(name)), 0o755); err != nil {
		f.tb.Fatal(err)
	}
	if err := os.WriteFile(f.at(name), []byte(content), 0o644); err != nil {
		f.tb.Fatal(err)
	}
}

// entries maps each name outside .git to whether it is a folder.
func (f folder) entries() map[string]bool {
	found := map[string]bool{}
	err := filepath.WalkDir(f.dir, func(path string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil || path == f.dir:
		case entry.Name() != ".git":
			found[relative(f.dir, path)] = entry.IsDir()
		case entry.IsDir():
			return filepath.SkipDir
		}
		return err
	})
	if err != nil {
		f.tb.Fatal(err)
	}
	return found
}

// agrees compares Tracked and Committed with git for everything in the folder.
func (f folder) agrees(r *Repo) {
	f.tb.Helper()
	tracked := strings.Split(f.sh("git ls-files -z"), "\x00")
	committed := strings.Split(f.sh(`for f in $(find . -type f ! -path './.git/*'); do
		if git cat-file blob "HEAD:$f" 2>/dev/null | cmp -s - "$f"; then echo "${f#./}"; fi; done`), "\n")
	for name := range f.entries() {
		want := slices.ContainsFunc(tracked, func(each string) bool { return posix.Within(each, name) })
		if got := r.Tracked(f.at(name)); got != want {
			f.tb.Errorf("Tracked(%s) = %v, and git says %v", name, got, want)
		}
		if got, want := r.Committed(f.at(name)), slices.Contains(committed, name); got != want {
			f.tb.Errorf("Committed(%s) = %v, and git says %v", name, got, want)
		}
	}
}

// history has files that pack into chains of deltas, and files in every state.
const history = `mkdir -p src/deep src-old lib; seq 20000 >big; echo a >src/a; echo b >src/deep/b; echo c >src-old/c; echo d >lib/d; ln -s big link
git add .; git commit -qm first
for n in 18000 16000 14000; do seq $n | sed "s/^$((n-5))$/changed/" >big; git commit -qam $n; done
echo edited >src/a; echo new >staged; git add staged; mkdir out; echo new >out/untracked; git rm -q --cached lib/d
`

func TestAgreesWithGit(t *testing.T) {
	for name, c := range map[string]struct{ init, then string }{
		"loose":         {},
		"index 3":       {then: "echo x >intended; git add -N intended"},
		"index 4":       {then: "git update-index --index-version 4"},
		"split index":   {then: "git config splitIndex.maxPercentChange 100; git update-index --split-index; git rm -q --cached src-old/c; git add out src"},
		"offset deltas": {then: "git gc -q --aggressive; git verify-pack -v .git/objects/pack/*.idx | grep -q 'chain length'"},
		"ref deltas":    {then: "git -c repack.useDeltaBaseOffset=false repack -qadf"},
		"long offsets":  {then: "git gc -q; rm -f .git/objects/pack/*.idx; git index-pack --index-version=2,12 .git/objects/pack/*.pack"},
		"detached":      {then: "git checkout -q HEAD~2"},
		"sha256":        {init: "--object-format=sha256", then: "git update-index --index-version 4; git gc -q"},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFolder(t)
			r := Open(f.dir)
			f.sh("git init -q " + c.init + "\n" + history + c.then)
			f.agrees(r)
			f.sh("git add -A; git commit -qm all")
			f.agrees(r)
		})
	}
}

func TestSparseIndex(t *testing.T) {
	f := newFolder(t)
	f.sh("git init -q\n" + history + "git commit -qam all; git sparse-checkout set --cone --sparse-index lib")
	r := Open(f.dir)
	if !r.Tracked(f.at("src/deep/b")) || !r.Tracked(f.at("src")) || r.Tracked(f.at("src/other")) {
		t.Error("a folder outside the checkout is not read from HEAD")
	}
}

func TestWorktreesAndSubmodules(t *testing.T) {
	f := newFolder(t)
	f.sh("git init -q main; cd main\n" + history + `git worktree add -q ../linked
		git init -q ../super; cd ../super; git -c protocol.file.allow=always submodule -q add ../main sub; git commit -qm sub`)
	f.in("linked").agrees(Open(f.at("linked")))
	f.in("super/sub").agrees(Open(f.at("super/sub")))
	f.in("super/sub").agrees(Open(f.at("super")))
	f.in("main/src").agrees(Open(f.at("main/src")))
	if dir, ok := CommonDir(f.at("linked")); !ok || dir != f.at("main/.git") {
		t.Errorf("CommonDir = %s, %v", dir, ok)
	}
	for _, other := range []string{"main", "super/sub", "."} {
		if dir, ok := CommonDir(f.at(other)); ok {
			t.Errorf("%s is no linked worktree, yet CommonDir = %s", other, dir)
		}
	}
}

func TestANestedRepositoryHidesNothing(t *testing.T) {
	f := newFolder(t)
	f.sh("git init -q\n" + history + "git init -q src; git init -q out; git -C out add .; echo '*' >src/.gitignore")
	r := Open(f.dir)
	if !r.Tracked(f.at("src/deep")) || !r.Tracked(f.at("out")) || r.Ignored(f.at("src/a"), false) {
		t.Error("one repository's word was taken over the other's")
	}
}

func TestWithoutARepositoryOfItsOwn(t *testing.T) {
	for name, around := range map[string]string{"alone": "", "beneath dotfiles": "git init -q; echo '*' >.gitignore"} {
		t.Run(name, func(t *testing.T) {
			f := newFolder(t)
			f.sh("mkdir project; echo dist/ >project/.gitignore; echo a >project/a\n" + around)
			r, file := Open(f.at("project")), f.at("project/a")
			if r.Tracked(file) || r.Committed(file) || r.Ignored(file, false) || !r.Ignored(f.at("project/dist/a"), false) {
				t.Error("want only dist ignored, and nothing tracked")
			}
		})
	}
}

func (f folder) ignoresAsGit(r *Repo, entries map[string]bool) (ignored int) {
	f.tb.Helper()
	cmd := f.command("git check-ignore -z --stdin || test $? = 1")
	var names strings.Builder
	for name := range entries {
		names.WriteString(name + "\x00")
	}
	cmd.Stdin = strings.NewReader(names.String())
	out, err := cmd.Output()
	if err != nil {
		f.tb.Fatal(err)
	}
	want := strings.Split(string(out), "\x00")
	for name, isDir := range entries {
		if got := r.Ignored(f.at(name), isDir); got != slices.Contains(want, name) {
			f.tb.Fatalf("Ignored(%q) = %v, unlike git, with\n%s", name, got, f.sh("find . -name .gitignore -o -name exclude | xargs tail"))
		}
	}
	return len(want) - 1
}

func TestRandomIgnoreRulesAgreeWithGit(t *testing.T) {
	f := newFolder(t)
	f.sh("git init -q")
	for _, dir := range []string{"", "a/", "a/b/", "a/b/a/", "b/", "ab/a/"} {
		for _, name := range []string{"x", "x.o", "B1", "é", "y ", "#z", "!n", "-", "]"} {
			f.write(dir+name, "")
		}
	}
	f.sh("git add a/b/x.o")
	parts := []string{
		"a", "b", "x", "*", "**", "?", "??", "a*", "*.o", "*b", "x.[a-p]", "[!a]", "[]-]", "[^a-c]*", "[[:upper:]][[:digit:]]",
		`y\ `, "y ", `\#z`, `\!n`, "#z", "[", `x\`, "[[:nope:]x]", `[\]]`, "[--a]", "***", "*a**",
	}
	random := rand.New(rand.NewPCG(1, 2))
	pick := func(from ...string) string { return from[random.IntN(len(from))] }
	r, entries, ignored := Open(f.dir), f.entries(), 0
	for range 150 {
		for _, file := range []string{".gitignore", "a/.gitignore", ".git/info/exclude"} {
			text := pick("", "", byteOrderMark)
			for range random.IntN(5) {
				path := []string{pick(parts...), pick(parts[:8]...), pick(parts[:8]...)}[:1+random.IntN(3)]
				slices.Reverse(path)
				text += fmt.Sprint(pick("", "", "!"), pick("", "", "/"), strings.Join(path, "/"), pick("", "", "/"), pick("\n", "\r\n", "  \n"))
			}
			f.write(file, text)
		}
		ignored += f.ignoresAsGit(r, entries)
	}
	if ignored < 500 {
		t.Errorf("only %d paths were ever ignored", ignored)
	}
}

func TestTheUsersIgnoreFile(t *testing.T) {
	for name, script := range map[string]string{
		"default":  `mkdir -p ~/.config/git; echo '*.swp' >~/.config/git/ignore`,
		"named":    `echo '*.swp' >~/'my list'; printf '[Core] ExcludesFile = "~/my list" ; note\r\n' >~/.gitconfig`,
		"included": `echo '*.swp' >~/real; ln -s real ~/list; git config --global include.path more; git config -f ~/more core.excludesFile ~/list`,
		"local":    `echo '*.swp' >list; git config core.excludesFile list`,
	} {
		t.Run(name, func(t *testing.T) {
			f := newFolder(t)
			f.sh("git init -q; touch a.swp b.swp; echo '!b.swp' >.gitignore\n" + script)
			if n := f.ignoresAsGit(Open(f.dir), f.entries()); n != 1 {
				t.Errorf("%d paths are ignored, want 1", n)
			}
		})
	}
}
