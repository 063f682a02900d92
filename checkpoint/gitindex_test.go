package checkpoint_test

import (
	"os"
	"testing"

	"belay/checkpoint"
	"belay/internal/sandtest"
)

func TestAnIndexIsComparedByWhatItStages(t *testing.T) {
	sandtest.NeedProgram(t, "git")
	for _, setUp := range []string{
		"git init -q; git add .",
		"git init -q; git add a; git add -N dir",
		"git init -q; git add .; git update-index --index-version 4",
		"git init -q --object-format=sha256; git add .",
	} {
		r := newRig(t, "a", "A", "dir/one", "1", "dir/other", "2")
		index := func(script string) []byte {
			r.shell(script)
			data, err := os.ReadFile(r.path(".git/index"))
			r.must(err)
			return data
		}
		first, refreshed := index(setUp), index("touch -d 2001-01-01 a; git status")
		if string(first) == string(refreshed) || !checkpoint.SameStaging(first, refreshed) {
			t.Errorf("%s: a refresh counts as a change", setUp)
		}
		if checkpoint.SameStaging(first, index("echo B > a; git add a")) {
			t.Errorf("%s: staging a file counts as none", setUp)
		}
	}
}

func FuzzSameStaging(f *testing.F) {
	f.Add(append([]byte("DIRC\x00\x00\x00\x04\x00\x00\x00\x01"), make([]byte, 100)...), []byte("DIRC"))
	f.Fuzz(func(t *testing.T, a, b []byte) {
		if checkpoint.SameStaging(a, b) && !checkpoint.SameStaging(a, a) {
			t.Error("an index is like another, and unlike itself")
		}
	})
}
