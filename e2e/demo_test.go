package e2e

import (
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"syscall"
	"testing"
)

// newDemo is a home with a policy that denies everything, which the demo must neither use nor litter.
func newDemo(t *testing.T) *project {
	t.Parallel()
	p := newProject(t)
	must(t, os.Mkdir(p.Path("~/tmp"), 0o755))
	p.Env = append(p.Env, "TMPDIR="+p.Path("~/tmp"), "XDG_STATE_HOME="+p.Path("~/state"))
	p.Write("~/.config/belay/policy.yaml", "version: 1\n")
	everything := func() (paths []string) {
		must(t, filepath.WalkDir(p.Home, func(path string, _ fs.DirEntry, err error) error {
			paths = append(paths, path)
			return err
		}))
		return paths
	}
	p.Write("~/.config/belay/config.yaml", "version: 1\n")
	before := everything()
	t.Cleanup(func() {
		if after := everything(); !t.Failed() && !slices.Equal(before, after) {
			t.Errorf("the demo left litter: %q", after)
		}
	})
	return p
}

// demoFile reports whether the running demo's project holds a file.
func demoFile(p *project, name string) bool {
	found, _ := filepath.Glob(p.Path("~/tmp/belay-demo-*/summit/" + name))
	return len(found) == 1
}

// demoToThePrompt plays the first scenes at 80 by 24.
func demoToThePrompt(p *project) *screen {
	s := p.ScreenOf(p.Command("belay", "demo"), 80, 24)
	s.See("1 of 4", "Permission denied", "secrets", "goes on")
	s.Press("enter")
	s.See("2 of 4", "notes.tmp", "goes on")
	s.Press("enter")
	s.Match(`\d+ \+ \d+ =`)
	if !demoFile(p, "src/route.py") {
		p.t.Fatalf("the delete did not wait")
	}
	return s
}

func demoRollback(s *screen, prefix string) {
	s.See("goes on")
	s.Press("enter")
	s.See("4 of 4", prefix+" then c", "checks the files")
	s.Press("enter")
	s.See("Not all of them are back")
	s.Press(prefix, "c")
	s.See("Steps")
	s.Press("A")
	s.See("Preview", "to restore")
	s.Press("y")
	s.See("Rolled back")
	s.Press("esc")
	s.See("4 of 4")
	s.Press("enter")
	s.Wait().Want(0).Says("Every file is back", "deleted").Omits("made-up-for-the-demo", "checkpoint rollback")
}

func TestDemoApproved(t *testing.T) {
	p := newDemo(t)
	s := demoToThePrompt(p)
	s.Solve()
	s.See("Gone:")
	if demoFile(p, "src") || !demoFile(p, "notes.tmp") {
		t.Fatal("the project was not wrecked")
	}
	demoRollback(s, prefix)
}

func TestDemoDeniedWithTheUsersPrefix(t *testing.T) {
	p := newDemo(t)
	p.Write("~/.config/belay/config.yaml", "version: 1\nscreen: {prefix: ctrl+a}\n")
	s := demoToThePrompt(p)
	s.Press("esc")
	s.See("did not allow it")
	if !demoFile(p, "src/route.py") {
		t.Fatal("the delete went ahead")
	}
	demoRollback(s, "ctrl+a")
}

func TestDemoHeadless(t *testing.T) {
	newDemo(t).Belay("demo").Want(0).
		Says(`by rule "secrets"`, "nobody can be asked", "restore  config.toml", "remove   notes.tmp", "Every file is back").
		Omits("made-up-for-the-demo", "\x1b")
}

func TestDemoLeftEarly(t *testing.T) {
	for name, leave := range map[string]func(*screen){
		"ctrl+d":  func(s *screen) { s.Press("ctrl+d") },
		"ctrl+c":  func(s *screen) { s.Press("ctrl+c") },
		"hang-up": func(s *screen) { s.Signal(syscall.SIGHUP) },
	} {
		t.Run(name, func(t *testing.T) {
			p := newDemo(t)
			s := p.Screen("demo")
			s.See("goes on")
			if !demoFile(p, ".env") {
				t.Fatal("there is no project to clear away")
			}
			leave(s)
			s.Wait()
		})
	}
}
