package repo

import (
	"bytes"
	"compress/zlib"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

const oneCommit = "git init -q; git symbolic-ref HEAD refs/heads/main; echo a >a; git add a; git commit -qm a; echo b >b\n"

func TestOddFilesGetTheCarefulAnswer(t *testing.T) {
	for how, replace := range map[string]string{
		"fifo":    `mkfifo "$f"`,
		"symlink": `ln -s "$HOME/moved" "$f"`,
		"folder":  `mkdir "$f"`,
		"huge":    `truncate -s 64G "$f"`,
		"cut":     `head -c 14 "$HOME/moved" >"$f"`,
	} {
		for _, file := range []string{"index", "HEAD", "packed-refs", "objects/pack/*.idx", "objects/pack/*.pack", "objects"} {
			if file == "objects" && how == "cut" {
				continue
			}
			t.Run(how+" "+file, func(t *testing.T) {
				f := newFolder(t)
				f.sh(oneCommit + "git repack -qad; git pack-refs --all")
				r := Open(f.dir)
				if !r.Committed(f.at("a")) || r.Tracked(f.at("b")) {
					t.Fatal("wrong before the damage")
				}
				f.sh(`f=$(echo .git/` + file + `); mv "$f" "$HOME/moved"; ` + replace)
				if file == "index" && !r.Tracked(f.at("b")) {
					t.Error("b counts as untracked on no evidence")
				}
				if file != "index" && r.Committed(f.at("a")) {
					t.Error("a counts as committed on no evidence")
				}
			})
		}
	}
}

func TestNothingLeadsOutOfTheWorkspace(t *testing.T) {
	for name, script := range map[string]string{
		"gitdir":     "echo 'gitdir: ../other/.git' >.git",
		"symlink":    "ln -s ../other/.git .git",
		"alternates": "git init -q; echo $PWD/../other/.git/objects >.git/objects/info/alternates; git -C ../other rev-parse HEAD >.git/HEAD",
		"ref":        "cp -r ../other/.git .; echo 'ref: refs/../../../other/.git/refs/heads/main' >.git/HEAD",
		"ref cycle":  "cp -r ../other/.git .; echo 'ref: refs/heads/main' >.git/refs/heads/main",
		"hash alone": "cp -r ../other/.git .; rm -f .git/objects/$(git rev-parse HEAD:a | sed 's|..|&/|')",
		"forged worktree": `mkdir -p g/worktrees/w; echo 'gitdir: g/worktrees/w' >.git; cd g/worktrees/w
			echo ../../../.git >gitdir; echo ../../../../other/.git >commondir; echo 'ref: refs/heads/main' >HEAD`,
		"another's worktree": "git -C ../other worktree add -q ../linked; cp ../linked/.git .",
		"excludes":           "git init -q; git config core.excludesFile ../other/b; ln -s ../other/b .gitignore",
	} {
		t.Run(name, func(t *testing.T) {
			f := newFolder(t)
			f.sh("mkdir other project; cd other\n" + oneCommit + "cd ../project; cp ../other/a .\n" + script)
			r := Open(f.at("project"))
			if r.Committed(f.at("project/a")) || r.Ignored(f.at("project/b"), false) {
				t.Error("a file outside decided the answer")
			}
			if dir, ok := CommonDir(f.at("project")); ok {
				t.Errorf("CommonDir = %s", dir)
			}
			if !Open(f.at("other")).Committed(f.at("other/a")) {
				t.Error("the other repository does not answer for itself")
			}
		})
	}
}

func TestAMissingIndexFallsBackOnHead(t *testing.T) {
	f := newFolder(t)
	f.sh(oneCommit + "rm .git/index")
	if r := Open(f.dir); !r.Tracked(f.at("a")) || !r.Tracked(f.dir) || r.Tracked(f.at("b")) {
		t.Error("want a tracked and b not")
	}
}

func TestEndlessPatternsRunOutOfBudget(t *testing.T) {
	f := newFolder(t)
	f.write(".gitignore", "*\n"+strings.Repeat("*a", 40)+"[b]\n")
	r := Open(f.dir)
	if r.Ignored(f.at(strings.Repeat("a", 200)), false) || !r.Ignored(f.at("a"), false) {
		t.Error("want only the name that can be judged ignored")
	}
}

func TestACycleOfDeltasEnds(t *testing.T) {
	id := make([]byte, 20)
	index := bytes.Join([][]byte{[]byte("\xfftOc\x00\x00\x00\x02"), bytes.Repeat([]byte{0, 0, 0, 1}, 256), id, make([]byte, 8)}, nil)
	data := bytes.NewBuffer(append([]byte{byte(kindRefDelta)<<4 | 2}, id...))
	w := zlib.NewWriter(data)
	_, _ = w.Write([]byte{0, 0})
	_ = w.Close()
	o := objects{hashSize: 20, budget: maxWork}
	if _, _, err := o.unpack(bytes.NewReader(index), bytes.NewReader(data.Bytes()), 0); !errors.Is(err, errTooLarge) {
		t.Errorf("got %v", err)
	}
}

func (f folder) read(pattern string) []byte {
	f.tb.Helper()
	names, _ := filepath.Glob(f.at(pattern))
	if len(names) != 1 {
		f.tb.Fatalf("%s matches %v", pattern, names)
	}
	data, err := os.ReadFile(names[0])
	if err != nil {
		f.tb.Fatal(err)
	}
	return data
}

func FuzzIndex(f *testing.F) {
	dir := newFolder(f)
	for _, script := range []string{oneCommit, "git update-index --index-version 4", "git update-index --split-index"} {
		dir.sh(script)
		f.Add(dir.read(".git/index"))
	}
	shared := dir.read(".git/sharedindex.*")
	f.Fuzz(func(t *testing.T, data []byte) {
		names, _ := parseIndex(data, 20, func(string) ([]byte, error) { return shared, nil })
		for _, name := range names {
			if !names.holds(name) {
				t.Errorf("%q is listed and not found", name)
			}
		}
	})
}

func FuzzPack(f *testing.F) {
	dir := newFolder(f)
	dir.sh(oneCommit + "git gc -q")
	f.Add(dir.read(".git/objects/pack/*.idx"), dir.read(".git/objects/pack/*.pack"), int64(12))
	f.Add([]byte("base"), []byte("\x04\x05\x90\x04\x01!"), int64(0))
	f.Fuzz(func(t *testing.T, index, data []byte, offset int64) {
		const budget = 1 << 20
		o := objects{hashSize: 20, budget: budget}
		_, content, _ := o.unpack(bytes.NewReader(index), bytes.NewReader(data), offset)
		patched, _ := o.applyDelta(index, data)
		_, _ = findEntry(data, "a", 20)
		if len(content)+len(patched) > budget {
			t.Error("the budget was overspent")
		}
	})
}

func FuzzText(f *testing.F) {
	f.Add("[core]\nworktree = \"a\\\n b\" # c\n!/a/**/[[:alpha:]-z]*\\ \n", "a/b/c ")
	f.Fuzz(func(t *testing.T, text, name string) {
		eachSetting(text, func(_, value string) {
			if len(value) > len(text) {
				t.Errorf("the value %q is longer than its file", value)
			}
		})
		rules, _ := parseRules([]byte(text))
		m := matcher{budget: 1 << 16}
		m.excludes([]ruleFile{{rules: rules}}, name, name, true)
		if m = (matcher{budget: 2 * (len(name) + 1)}); !strings.ContainsAny(name, `*?[\`) && !m.match(name, name) {
			t.Errorf("%q does not match itself", name)
		}
	})
}

func BenchmarkIgnored(b *testing.B) {
	f := newFolder(b)
	f.sh(oneCommit + "mkdir -p src/a/b; seq -f '*.x%g' 100 >.gitignore")
	r, path := Open(f.dir), f.at("src/a/b/file.x1")
	for b.Loop() {
		if !r.Ignored(path, false) {
			b.Fatal("not ignored")
		}
	}
}
