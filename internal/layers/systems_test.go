package layers

import (
	"bytes"
	"encoding/json"
	"go/ast"
	"go/parser"
	"go/token"
	"go/types"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

// listed is a package as go list describes it.
type listed struct {
	ImportPath, Dir string
	GoFiles         []string
	ImportMap       map[string]string
	Error           *struct{ Err string }
}

// linuxOnly are the parts that enforce. No other system's binary may seem to have them.
var linuxOnly = []string{"belay/supervisor/sandbox", "belay/supervisor/gateway", "belay/supervisor/control", "belay/checkpoint"}

// TestOtherSystemsBuild checks types, and in dependencies only their declarations,
// which takes seconds where compiling them takes minutes.
func TestOtherSystemsBuild(t *testing.T) {
	for _, target := range []string{"darwin/arm64", "windows/amd64", "linux/arm64"} {
		t.Run(target, func(t *testing.T) {
			system, arch, _ := strings.Cut(target, "/")
			packages := dependencies(t, system, arch)
			for _, p := range packages {
				for _, part := range linuxOnly {
					if system != "linux" && p.ImportPath == part {
						t.Fatalf("the binary imports %s\nhint: a file in cmd/belay that needs it starts with //go:build linux", part)
					}
				}
			}
			checkTypes(t, packages, arch)
		})
	}
}

// dependencies lists the binary's packages, each after those that it imports.
func dependencies(t *testing.T, system, arch string) (packages []listed) {
	cmd := exec.Command("go", "list", "-e", "-buildvcs=false", "-deps", "-json=ImportPath,Dir,GoFiles,ImportMap,Error", "belay/cmd/belay")
	cmd.Env, cmd.Stderr = append(os.Environ(), "GOOS="+system, "GOARCH="+arch, "CGO_ENABLED=0"), os.Stderr
	out, err := cmd.Output()
	for decoder := json.NewDecoder(bytes.NewReader(out)); err == nil && decoder.More(); {
		var p listed
		if err = decoder.Decode(&p); p.Error != nil {
			t.Fatalf("%s: %s", p.ImportPath, p.Error.Err)
		}
		packages = append(packages, p)
	}
	if err != nil || len(packages) == 0 {
		t.Fatalf("go list gave %d packages: %v", len(packages), err)
	}
	return packages
}

type importer struct {
	checked map[string]*types.Package
	renamed map[string]string
}

func (i importer) Import(path string) (*types.Package, error) {
	if vendored, ok := i.renamed[path]; ok {
		path = vendored
	}
	return i.checked[path], nil
}

func checkTypes(t *testing.T, packages []listed, arch string) {
	positions, checked := token.NewFileSet(), map[string]*types.Package{"unsafe": types.Unsafe}
	for _, p := range packages {
		if checked[p.ImportPath] != nil {
			continue
		}
		var files []*ast.File
		for _, name := range p.GoFiles {
			file, err := parser.ParseFile(positions, filepath.Join(p.Dir, name), nil, parser.SkipObjectResolution)
			if err != nil {
				t.Fatal(err)
			}
			files = append(files, file)
		}
		config := types.Config{
			Importer: importer{checked, p.ImportMap}, Sizes: types.SizesFor("gc", arch),
			IgnoreFuncBodies: !beneath("belay", p.ImportPath), Error: func(err error) { t.Error(err) },
		}
		checked[p.ImportPath], _ = config.Check(p.ImportPath, positions, files, nil) // Error has reported it
	}
}
