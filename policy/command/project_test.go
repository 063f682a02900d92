package command

import (
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

// project is the workspace in which the tests and the rules' examples are judged.
type project struct {
	t               testing.TB
	home, workspace string
	set             *Set
}

// defaultRules is what the default profile ends with.
var defaultRules = []RuleSpec{
	{Name: "dangerous", Builtin: []string{"all"}},
	{Name: "commands", Match: []string{"*"}, Decision: Allow},
}

func newProject(t testing.TB) *project {
	t.Helper()
	root, err := filepath.EvalSymlinks(t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	p := &project{t: t, home: filepath.Join(root, "home"), workspace: filepath.Join(root, "home", "app")}
	for name := range strings.FieldsSeq(`main.go main.o notes.txt .git/HEAD .git/index.lock drafts/plan.md
		src/a.go src/b.go src/c.go src/d.go src/e.go src/f.go src/edited.go build/app build/lib/x node_modules/x/index.js`) {
		p.write(name, "x")
	}
	p.write("drop.sql", "-- start again\nDROP TABLE users;\n")
	return p.with(Config{}, defaultRules...)
}

func (p *project) write(name, content string) string {
	p.t.Helper()
	file := filepath.Join(p.workspace, name)
	if err := os.MkdirAll(filepath.Dir(file), 0o755); err != nil {
		p.t.Fatal(err)
	}
	if err := os.WriteFile(file, []byte(content), 0o755); err != nil {
		p.t.Fatal(err)
	}
	return file
}

// with is the same project under other rules.
func (p project) with(config Config, specs ...RuleSpec) *project {
	p.t.Helper()
	config.Workspace, config.Home = p.workspace, p.home
	var err error
	if p.set, err = Compile(specs, config); err != nil {
		p.t.Fatal(err)
	}
	return &p
}

// Loss goes by the files' names in place of git.
func (p *project) Loss(paths []string) Loss {
	var loss Loss
	for _, root := range paths {
		_ = filepath.WalkDir(root, func(file string, entry fs.DirEntry, _ error) error {
			name := strings.TrimPrefix(file, p.workspace+"/")
			switch {
			case entry == nil || entry.IsDir():
			case withinAny(name, "build", "node_modules", "main.o"):
				loss.Disposable++
			case name == "src/edited.go":
				loss.Files++
				loss.Uncommitted++
			case withinAny(name, "notes.txt", "drafts", "loose"):
				loss.Files++
				loss.Uncommitted++
				loss.Untracked++
			default:
				loss.Files++
			}
			return nil
		})
	}
	return loss
}

func (p *project) text(text string) Finding { return p.set.JudgeText(text, p.workspace, p) }

// exec judges a real exec of a program in /usr/bin.
func (p *project) exec(argv ...string) Finding {
	program := "/usr/bin/" + argv[0]
	return p.set.Judge(Exec{Program: program, Called: program, Argv: argv, Dir: p.workspace}, p)
}

// expect judges each line, which holds a decision and then shell text.
func (p *project) expect(table string) {
	p.t.Helper()
	for _, line := range lines(table) {
		want, text, _ := strings.Cut(line, " ")
		if got := p.text(strings.TrimSpace(text)); string(got.Decision) != want {
			p.t.Errorf("%s\n\tgot %s by %s (%s), want %s", text, got.Decision, got.Rule, got.Detail, want)
		}
	}
}
