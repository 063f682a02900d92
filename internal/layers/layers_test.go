package layers

import (
	"go/parser"
	"go/token"
	"io/fs"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
)

const root = "../.."

// layers says what each part may import, besides itself and internal. The first
// row that covers a package is its own.
var layers = []struct {
	part    string
	imports []string
	reason  string
}{
	{"assets", nil, "it is data"},
	{"internal", nil, "every layer may import it, so it may import none"},
	{"repo", nil, "it reads git's files for several layers"},
	{"settings", nil, "every command reads it before anything else"},
	{"policy", []string{"assets"}, "a request goes in and a verdict comes out, so that `policy check` judges as a run does"},
	{"approval", []string{"assets", "policy", "settings"}, "the screen and the API both answer its queue"},
	{"checkpoint", []string{"repo", "settings"}, "the store works outside a run, and knows nothing of FUSE or the screen"},
	{"supervisor", []string{"approval", "assets", "checkpoint", "policy", "repo", "settings"}, "the screen and the headless mode are two readers of one supervisor"},
	{"tui/term", nil, "the emulator turns bytes into cells, for the pane and for tests"},
	{"tui", []string{"approval", "assets", "checkpoint", "policy", "repo", "settings", "supervisor"}, "the command line starts it, not the reverse"},
	{"cmd", []string{"approval", "assets", "checkpoint", "policy", "repo", "settings", "supervisor", "tui"}, "it ships, and the tests' harness does not"},
	{"examples", nil, "they are built by themselves, as a user's own would be"},
	{"e2e", []string{"supervisor", "tui/term"}, "it sees belay from outside"},
}

// confined are packages that only some parts may import.
var confined = []struct {
	pkg    string
	parts  []string
	reason string
}{
	{"github.com/hanwen/go-fuse", []string{"supervisor"}, "the rest must work without FUSE"},
	{"charm.land", []string{"tui", "cmd"}, "a headless run draws nothing"},
	{"C", nil, "belay is one static binary"},
}

// banned are kept out of the binary. Package initialisation is paid twice a run.
var banned = []struct{ pkg, reason string }{
	{"github.com/alecthomas/chroma/v2/lexers", "it parses every lexer's header at init"},
	{"github.com/alecthomas/chroma/v2/styles", "it parses every style at init"},
	{"github.com/charmbracelet/bubbletea", "version 1 queries the terminal at init"},
	{"github.com/charmbracelet/lipgloss", "version 1 queries the terminal"},
	{"charm.land/lipgloss/v2/compat", "it queries the terminal at init"},
	{"github.com/go-git", "it is slow to initialise and trusts .git, which package repo does not"},
	{"gocloud.dev", "it is large and slow to initialise"},
	{"testing", "it is for tests"},
	{"belay/internal/sandtest", "it is for tests"},
	{"belay/internal/wasmtest", "it is for tests"},
}

func beneath(parent, pkg string) bool { return pkg == parent || strings.HasPrefix(pkg, parent+"/") }

func beneathAny(parents []string, pkg string) bool {
	return slices.ContainsFunc(parents, func(parent string) bool { return beneath(parent, pkg) })
}

// objection is why a package, named by its folder, may not import another; "" if it may.
func objection(folder, imported string) string {
	for _, c := range confined {
		if beneath(c.pkg, imported) && !beneathAny(c.parts, folder) {
			return c.reason
		}
	}
	if imported == "path/filepath" && beneathAny([]string{"policy", "repo"}, folder) {
		return "its paths have slashes on Windows too: use internal/posix"
	}
	own, ours := strings.CutPrefix(imported, "belay/")
	if !ours {
		return ""
	}
	for _, layer := range layers {
		if !beneath(layer.part, folder) {
			continue
		}
		if beneathAny(append([]string{layer.part, "internal"}, layer.imports...), own) {
			return ""
		}
		return layer.reason
	}
	return "its folder has no row in the table of layers"
}

func TestImportsRunOneWay(t *testing.T) {
	files := 0
	err := filepath.WalkDir(root, func(path string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return err
		case entry.IsDir() && path != root && (entry.Name() == "testdata" || strings.HasPrefix(entry.Name(), ".")):
			return filepath.SkipDir
		case !strings.HasSuffix(path, ".go") || strings.HasSuffix(path, "_test.go"):
			return nil
		}
		file, err := parser.ParseFile(token.NewFileSet(), path, nil, parser.ImportsOnly)
		if err != nil {
			return err
		}
		files++
		name := strings.TrimPrefix(path, root+"/")
		for _, spec := range file.Imports {
			imported, _ := strconv.Unquote(spec.Path.Value)
			if reason := objection(filepath.Dir(name), imported); reason != "" {
				t.Errorf("%s may not import %s: %s", name, imported, reason)
			}
		}
		return nil
	})
	if err != nil || files == 0 {
		t.Fatalf("read %d files: %v", files, err)
	}
}

func TestObjections(t *testing.T) {
	for _, pair := range [][2]string{
		{"policy/command", "belay/supervisor/event"},
		{"supervisor", "belay/tui"},
		{"tui/term", "belay/tui/theme"},
		{"checkpoint", "github.com/hanwen/go-fuse/v2/fuse"},
		{"newcomer", "belay/policy"},
	} {
		if objection(pair[0], pair[1]) == "" {
			t.Errorf("%s may import %s", pair[0], pair[1])
		}
	}
}

func TestTheBinaryHasNoBannedPackage(t *testing.T) {
	out, err := exec.Command("go", "list", "-buildvcs=false", "-deps", "belay/cmd/belay").CombinedOutput()
	packages := strings.Fields(string(out))
	if err != nil || !slices.Contains(packages, "belay/cmd/belay") {
		t.Fatalf("go list: %v\n%s", err, out)
	}
	for _, ban := range banned {
		if i := slices.IndexFunc(packages, func(pkg string) bool { return beneath(ban.pkg, pkg) }); i >= 0 {
			t.Errorf("the binary links %s: %s", packages[i], ban.reason)
		}
	}
}
