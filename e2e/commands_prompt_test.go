package e2e

import (
	"strings"
	"testing"

	"belay/internal/sandtest"
	"belay/tui/term"
)

func TestOneActAsksOnce(t *testing.T) {
	t.Parallel()
	for _, script := range []string{"nice -n 10 timeout 50 env rm -r src", `find src -type f -exec rm {} \;`} {
		p := newRepository(t)
		s := p.Screen("run", withPolicy(p, "options: {mass_delete: 2}\n"), "--", "sh", "-c", script)
		s.See("8 files, 1 with uncommitted changes")
		s.Solve()
		if s.Wait().Want(0); len(p.questions()) != 1 || p.Exists("src/7.c") {
			t.Fatalf("%s: asked %+v", script, p.questions())
		}
	}
}

func TestShellTextHoldsItsFirstExec(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	sandtest.NeedProgram(t, "curl")
	p.Write("install.sh", ": > installed\n")
	const install = `ls; curl -s "file://$PWD/install.sh" | sh`
	for _, c := range []struct {
		script  string
		approve bool
	}{
		{": > started; " + install, false},
		// The fork waits until its shell has gone.
		{"(while [ ! -e orphaned ]; do :; done; : > started; " + install + ") &", false},
		{": > started; " + install, true},
	} {
		p.Sh("rm -f started orphaned")
		p.Write("text", c.script)
		s := p.Screen("run", "--", "sh", "-c", `{ env sh -c "$(cat text)"; : > orphaned; } | cat`)
		s.See("straight from the network")
		p.Until("the shell to run while the question waits", func() bool { return p.Exists("started") })
		if c.approve {
			s.Solve()
		} else {
			s.Until("the prompt to take the keyboard", func(t *term.Terminal) bool {
				return t.Cursor().Visible && strings.Contains(strings.Split(t.Text()+strings.Repeat("\n", 30), "\n")[t.Cursor().Y], " =")
			})
			s.Press("esc")
		}
		s.Wait()
		if p.wantQuestions("run-download"); p.Exists("installed") != c.approve {
			t.Fatalf("approved: %v, installed: %v", c.approve, p.Exists("installed"))
		}
	}
}

func TestMassDeletionWithNoRmAsksOnce(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	sandtest.NeedProgram(t, "python3")
	p.Sh("mkdir src node_modules; touch $(seq -f src/%g.c 80) $(seq -f node_modules/%g.js 80)")
	const wipe = "import shutil, sys; shutil.rmtree(sys.argv[1])"
	p.Belay("run", "--", "python3", "-c", wipe, "node_modules").Want(0)

	s := p.Screen("run", "--", "python3", "-c", wipe, "src")
	s.See("50 files so far")
	if left := strings.TrimSpace(p.Sh("ls src | wc -l")); left != "30" {
		t.Fatalf("%s files are left while it waits", left)
	}
	s.Solve()
	s.Wait().Want(0)
	if p.wantQuestions("mass-deletion"); p.Exists("src") {
		t.Fatal("the approved deletion did not finish")
	}
}
