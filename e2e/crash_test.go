package e2e

import (
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"belay/tui/term"
)

const crashDir = "~/.local/state/belay/crashes"

// hasStandby reports whether belay has started the process that reports its crash.
func hasStandby(pid int) bool { return childNamed(pid, "belay-rescue") != 0 }

func TestACrashWritesAReport(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	p.Env = append(p.Env, "BELAY_AUDIT_KEY="+madeUpLogKey)
	args := []string{"run", "--profile", "default", "--", "sh", "-c", "echo ready; exec sleep 600", "my private prompt"}

	p.Belay("run", "--no-such-flag").Want(125)
	interrupted := p.Start(args...)
	interrupted.See("ready")
	p.Until("the standby", func() bool { return hasStandby(interrupted.PID()) })
	interrupted.Signal(syscall.SIGINT)
	interrupted.Wait().Want(130)
	if p.Exists(crashDir) {
		t.Fatal("a usage error or Ctrl+C was taken for a crash")
	}

	headless := p.Start(args...)
	headless.See("ready")
	p.Until("the standby", func() bool { return hasStandby(headless.PID()) })
	headless.Signal(syscall.SIGABRT)
	headless.See("the report is in " + p.Path(crashDir))

	s := p.Screen(args...)
	s.Until("the screen", func(*term.Terminal) bool { return hasStandby(s.PID()) && strings.Contains(s.Raw(), "\x1b[?1049h") })
	s.Signal(syscall.SIGABRT)
	p.Until("the report's path after the screen's end", func() bool {
		_, after, _ := strings.Cut(s.Raw(), "\x1b[?1049l")
		return strings.Contains(after, "the report is in "+p.Path(crashDir))
	})

	paths, _ := filepath.Glob(p.Path(crashDir) + "/*.json")
	if len(paths) != 2 {
		t.Fatalf("the reports are %q", paths)
	}
	for _, path := range paths {
		text := p.Read(path)
		holds(t, text, `"cause": "SIGABRT`, `"--profile",`, `"platform": "linux/`, "main.main main.go:")
		for _, secret := range []string{"private prompt", madeUpLogKey, p.Home} {
			if strings.Contains(text, secret) {
				t.Errorf("%s holds %q", path, secret)
			}
		}
	}
	p.Belay("audit", "verify").Want(0)
}
