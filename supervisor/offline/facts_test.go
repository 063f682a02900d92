package offline

import (
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"belay/internal/sandtest"
	"belay/policy"
)

func TestLossTellsWorkFromOutput(t *testing.T) {
	sandtest.NeedProgram(t, "git")
	workspace, err := filepath.EvalSymlinks(t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	setUp := exec.Command("sh", "-ec", `
		mkdir -p src dist/deep vendor/node_modules web/node_modules/x target/debug bin
		echo dist > .gitignore
		touch src/a.c src/b.c dist/kept vendor/node_modules/kept.js
		git init -q; git add -f .; git -c user.name=a -c user.email=a@example.com commit -qm a
		echo changed > src/b.c
		touch src/new.c src/a.o dist/deep/x web/node_modules/x/i.js target/CACHEDIR.TAG target/debug/x
		printf '\177ELF' > bin/app; echo '#!/bin/sh' > bin/script; chmod +x bin/*`)
	setUp.Dir, setUp.Env = workspace, []string{"HOME=" + workspace, "PATH=/usr/bin:/bin:/usr/local/bin"}
	if out, err := setUp.CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, out)
	}
	for names, want := range map[string]policy.Loss{
		"src":             {Files: 3, Uncommitted: 2, Untracked: 1, Disposable: 1},
		"dist":            {Files: 1, Disposable: 1},
		"vendor":          {Files: 1},
		"web target":      {Disposable: 3},
		"target/debug/x":  {Disposable: 1},
		"bin":             {Files: 1, Uncommitted: 1, Untracked: 1, Disposable: 1},
		".":               {Files: 7, Uncommitted: 3, Untracked: 2, Disposable: 6},
		"missing src/a.c": {Files: 1},
	} {
		var paths []string
		for name := range strings.FieldsSeq(names) {
			paths = append(paths, filepath.Join(workspace, name))
		}
		if got := factsAtRest(workspace).Loss(paths); got != want {
			t.Errorf("%s: got %+v, want %+v", names, got, want)
		}
	}

	// In folders that the run has made, its files are its own unless git tracks them.
	facts := NewFacts(workspace, func(path string) bool {
		return !strings.HasSuffix(path, "/.git") && !strings.HasSuffix(path, "/script")
	}, nil)
	for name, want := range map[string]policy.Loss{
		"src": {Files: 2, Uncommitted: 1, Disposable: 2},
		"bin": {Files: 1, Uncommitted: 1, Untracked: 1, Disposable: 1},
	} {
		if got := facts.Loss([]string{filepath.Join(workspace, name)}); got != want {
			t.Errorf("%s, made by the run: got %+v, want %+v", name, got, want)
		}
	}
}

func TestAFolderThatCannotBeWeighedIsNotTakenForEmpty(t *testing.T) {
	workspace := t.TempDir()
	facts := factsAtRest(workspace)
	if facts.Loss([]string{workspace}).Partial {
		t.Error("an empty folder was not weighed")
	}
	defer sandtest.Starve(t)()
	if !facts.Loss([]string{workspace}).Partial {
		t.Error("a folder that could not be opened counts as weighed")
	}
}
