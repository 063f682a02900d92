package checkpoint_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"belay/checkpoint"
	"belay/internal/churn"
)

// testdata/format1 is a store that version 1 of the format wrote. It is never
// written again: every later belay must read it.
func TestAStoreOfFormat1IsStillRead(t *testing.T) {
	root := t.TempDir()
	if err := os.CopyFS(filepath.Join(root, "store"), os.DirFS("testdata/format1")); err != nil {
		t.Fatal(err)
	}
	r := rigAt(t, filepath.Join(root, "work"), filepath.Join(root, "store"))
	r.shell("printf 'second\n' > notes; printf 'new\n' > made; printf 'build\n' > .gitignore")
	marks, err := r.store.Marks()
	r.must(err)
	var got []string
	for _, m := range marks {
		got = append(got, fmt.Sprint(m.ID, " ", m.Kind, " ", m.Label, " ", m.Pinned, " ", m.Size))
	}
	want(t, "marks", strings.Join(got, "\n"), `1 snapshot by hand true {0 0 0 0}
2 run start false {0 0 0 0}
3 step edit false {1 1 0 11}
4 step rm false {0 0 5 1300035}
5 rollback roll back build to 4 false {1 0 0 5}`)

	original := churn.Picture{
		`".gitignore"`: `-rw-r--r-- "build\n"`,
		`"notes"`:      `-rw-r--r-- "first\n"`,
		`"build"`:      `drwxr-xr-x ""`,
		`"build/out"`:  `-rw-r--r-- "built"`,
		`"dir"`:        `drwx------ ""`,
		`"dir/link"`:   `Lrwxrwxrwx "../notes"`,
		`"dir/twin"`:   `-rwxr-xr-x "#!/bin/sh\necho\n"`,
		`"dir/\xff"`:   `-rwxr-xr-x "#!/bin/sh\necho\n" = "dir/twin"`,
		`"large"`:      `-rw-r--r-- "1300000 bytes, 507eb469b65f5d03"`,
	}
	r.shell("mkdir build; printf built > build/out; chmod -R u=rwX,go=rX .")
	r.rollback(checkpoint.Request{Mark: 2})
	r.looks(original)
	r.shell("rm -r dir large; echo other > notes")
	r.rollback(checkpoint.Request{Mark: 1, Exact: true})
	r.looks(original)
	r.sound()
}
