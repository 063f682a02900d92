package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"belay/internal/sandtest"
	"belay/policy"
	"belay/supervisor/event"
)

// eventOf returns the latest run's first event of a kind whose target holds the text.
func eventOf(t *testing.T, p *project, kind policy.Kind, text string) event.Event {
	t.Helper()
	events := p.Events()
	for _, e := range events {
		if e.Kind == kind && strings.Contains(e.Target, text) {
			return e
		}
	}
	t.Fatalf("no %s event about %q among %+v", kind, text, events)
	return event.Event{}
}

// withPolicy writes a policy on top of the default profile, and returns the flag for it.
func withPolicy(p *project, rules string) string {
	p.Write("~/policy.yaml", "version: 1\nextends: default\n"+rules)
	return "--policy=" + p.Path("~/policy.yaml")
}

// runningWith counts the processes, inside sandboxes too, whose command line holds the text.
func runningWith(text string) (n int) {
	files, _ := filepath.Glob("/proc/[0-9]*/cmdline")
	for _, file := range files {
		if line, _ := os.ReadFile(file); strings.Contains(string(line), text) {
			n++
		}
	}
	return n
}

func TestTheCommandHasNoPrivilegeAndNamespacesOfItsOwn(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	r := p.Run("cat /proc/self/status; id -u").Want(0)
	r.Says("NoNewPrivs:\t1", "Seccomp:\t2", fmt.Sprintf("\n%d\n", os.Getuid()))
	for _, set := range []string{"Inh", "Prm", "Eff", "Bnd", "Amb"} {
		r.Says("Cap" + set + ":\t0000000000000000")
	}
	if held := p.Run("cat /proc/1/task/*/status | grep CapPrm | sort -u").Stdout; held != "CapPrm:\t0000000000000000\n" {
		t.Errorf("PID 1's threads hold %q", held)
	}
	const namespaces = "cd /proc/self/ns && readlink user mnt pid net ipc uts"
	p.Run(namespaces).Want(0).Omits(strings.Fields(p.Sh(namespaces))...)
	p.Run("stat -f -c %T . ~").Want(0).Says("fuse")
}

func TestPID1IsClosedAndReaps(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	p.Env = append(p.Env, "SOME_API_KEY=made-up-value")
	p.Run("cat /proc/1/environ; ls /proc/1/fd/").Says("Permission denied").Omits("made-up-value")
	p.Run("probe trace-init").Says("EPERM")
	// A zombie keeps its folder in /proc, so this ends only if the orphan is reaped.
	p.Run(`orphan=$(sh -c 'sleep 0.05 >/dev/null & echo $!'); while [ -d /proc/$orphan ]; do sleep 0.01; done`).Want(0)
}

func TestTheFilterClosesTheSideDoors(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	for probe, want := range map[string]string{
		"io_uring": "ENOSYS", "keyctl": "ENOSYS", "mount": "EPERM", "setns": "EPERM", "userns": "EPERM",
		"tiocsti": "EPERM", "tiocsti-high-bits": "EPERM", "packet": "EAFNOSUPPORT", "uevents": "EPROTONOSUPPORT",
	} {
		if inside := strings.TrimSpace(p.Run("probe " + probe).Stdout); inside != want {
			t.Errorf("%s inside: %s, want %s", probe, inside, want)
		}
		// A kernel may be built without the first two.
		if outside := strings.TrimSpace(p.Sh("probe " + probe)); outside == want && want != "ENOSYS" {
			t.Errorf("%s is %s outside too, so this shows nothing", probe, outside)
		}
	}
	p.Run("probe bpf; probe routes").Says("EPERM\nok\n")
	p.Run("probe userns", withPolicy(p, "options: {nested_namespaces: true}\n")).Says("ok")
}

func TestInheritedDescriptorsAndFoldersDoNotLeadOut(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	p.Write("~/notes.txt", "the user's notes\n")
	if out := p.Sh(`belay run -- sh -c 'cat <&7' 7<~/notes.txt 2>&1 || true`); strings.Contains(out, "user's notes") {
		t.Errorf("descriptor 7 reached the command: %s", out)
	}
	// Opening /dev/stdin again goes by the host's own mount, where only Landlock stands in the way.
	out := p.Sh(`belay run -- sh -c 'cat /dev/stdin; echo spoiled >/dev/stdin' <~/notes.txt 2>&1 || true`)
	if !strings.Contains(out, "user's notes") || !strings.Contains(out, "Permission denied") || p.Read("~/notes.txt") != "the user's notes\n" {
		t.Errorf("a file given for reading: %s, and now holds %q", out, p.Read("~/notes.txt"))
	}
	if p.Sh(`belay run -- sh -c 'echo written >/dev/stdout' >~/out.txt; cat ~/out.txt`) != "written\n" {
		t.Error("a file given for writing could not be opened again")
	}
	if out := p.Sh(`belay run -- echo started <~ 2>&1 || echo $?`); !strings.HasSuffix(out, "125\n") || strings.Contains(out, "started") {
		t.Errorf("a folder as standard input: %s", out)
	}
}

func TestSystemFoldersAreReadOnlyAndRefusalsAreSeen(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	p.Run(`cat /etc/passwd >/dev/null && mkdir -p /usr/share && ! touch /usr/belay-test-file && cd /etc && ! mkdir belay-test-dir`).
		Want(0).Says("Read-only file system")
	for _, path := range []string{"/usr/belay-test-file", "/etc/belay-test-dir"} {
		if e := eventOf(t, p, policy.KindFile, path); e.Decision != policy.Deny || e.Op != policy.OpCreate || e.Process == "" || !e.Fixed {
			t.Errorf("%s: %+v", path, e)
		}
	}
	for _, e := range p.Events() {
		if e.Target == "/usr" || e.Target == "/usr/share" {
			t.Errorf("mkdir -p of what exists was reported: %+v", e)
		}
	}
}

func TestTmpIsPrivateAndStillHostsWorkspacesAndAgents(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	dir, err := os.MkdirTemp("/tmp", "scratch")
	must(t, err)
	t.Cleanup(func() { _ = os.RemoveAll(dir) })
	p.Sh(fmt.Sprintf(`cd %s; mkdir -p project tool/bin tool/lib; echo other >other.txt; echo 'echo from the library >made.txt' >tool/lib/main.sh
		printf '#!/bin/sh\n. "$(dirname "$0")/../lib/main.sh"\n' >tool/bin/agent; chmod +x tool/bin/agent`, dir))

	p.Run("! cat " + dir + "/other.txt && echo x >" + dir + ".inside").Want(0)
	if _, err := os.Stat(dir + ".inside"); err == nil {
		t.Error("a file written to /tmp inside is there outside")
	}
	p.Belay("run", "--workspace", dir+"/project", "--", dir+"/tool/bin/agent").Want(0)
	if got := p.Sh("cat " + dir + "/project/made.txt"); got != "from the library\n" {
		t.Errorf("the agent wrote %q", got)
	}
	p.Run("cat "+dir+"/other.txt", "--workspace", dir+"/project").Want(1)
}

func TestNoProcessOutlivesTheRun(t *testing.T) {
	t.Parallel()
	for name, marker := range map[string]string{"exit": "86001", "SIGKILL": "86002"} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			p := newProject(t)
			p.Write("daemon.sh", "#!/bin/sh\ntrap '' TERM HUP\necho up\nexec sleep "+marker+"\n")
			run := p.Start("run", "--", "sh", "-c", "(setsid ./daemon.sh &); read line")
			run.See("up")
			p.Until("the daemon runs", func() bool { return runningWith(marker) == 1 })
			if name == "SIGKILL" {
				run.Signal(syscall.SIGKILL)
			}
			run.Wait()
			p.Until("the daemon is gone", func() bool { return runningWith(marker) == 0 })
		})
	}
}

func TestGitSeesNothingOfBelayDuringOrAfterAKilledRun(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	sandtest.NeedProgram(t, "git")
	p.Write("a.txt", "one\n")
	p.Commit()
	run := p.Start("run", "--", "sh", "-c", "echo two >a.txt; git status --porcelain --ignored; echo waiting; read line")
	run.See(" M a.txt\nwaiting")
	for range 2 {
		if status := p.Sh("git status --porcelain --ignored"); status != " M a.txt\n" {
			t.Errorf("git status: %q", status)
		}
		if !closed(run.done) {
			run.Signal(syscall.SIGKILL)
			run.Wait()
		}
	}
}

func TestAMissingLayerStopsTheRunBeforeItStarts(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	sandtest.NeedProgram(t, "unshare")
	for layer, c := range map[string]struct{ spoil, says string }{
		"namespaces": {"echo 0 >/proc/sys/user/max_user_namespaces", "cannot use a user namespace"},
		"FUSE":       {"mount --bind /dev/null /dev/fuse", "cannot use /dev/fuse"},
	} {
		r := p.Spawn(p.Command("unshare", "-Urm", "sh", "-c", c.spoil+" && exec belay run -- touch started")).Wait()
		if r.Want(125).Says(c.says, "hint: "); p.Exists("started") {
			t.Errorf("the command ran without %s", layer)
		}
	}
	for call, says := range map[string]string{"landlock": "cannot use Landlock", "seccomp": "cannot use seccomp", "listener": "cannot get a seccomp listener"} {
		r := p.Spawn(p.Command("probe", "without", call, "belay", "run", "--", "touch", "started")).Wait()
		if r.Want(125).Says(says, "hint: "); p.Exists("started") {
			t.Errorf("the command ran without %s", call)
		}
	}
	p.Spawn(p.Command("unshare", "-Urm", "belay", "run", "--", "touch", "started")).Wait().Want(0)
}
