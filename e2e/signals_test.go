package e2e

import (
	"fmt"
	"os"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"

	"belay/internal/sandtest"
	"belay/policy"
	"belay/supervisor/sandbox"
)

func TestSignalRules(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	const script = "sleep 100 & kill -%s $! || echo refused; kill -INT $$ 2>/dev/null; echo survived"
	const killChild = "sleep 100 & kill -KILL $!; wait $!; echo status $?"
	p.Run(killChild).Says("status 137")

	p.Run(killChild, withPolicy(p, "signals:\n  - {name: gentle, signals: [SIGKILL], targets: [children], decision: redirect, to: SIGTERM}\n")).Says("status 143")
	if e := eventOf(t, p, policy.KindSignal, "SIGKILL"); e.Rule != "gentle" {
		t.Errorf("%+v", e)
	}

	rules := withPolicy(p, `signals:
  - {name: not-self, targets: [self], decision: deny}
  - {name: no-usr1, signals: [SIGUSR1], targets: [children], decision: deny}
  - {name: watch, targets: [children], decision: audit}
`)
	p.Run(fmt.Sprintf(script, "USR1"), rules).Want(0).Says("refused", "survived", `rule "no-usr1"`, `rule "not-self"`)
	p.Run(fmt.Sprintf(script, "USR2"), rules).Want(0).Omits("refused")
	if e := eventOf(t, p, policy.KindSignal, "SIGUSR2"); e.Decision != policy.Audit || e.Rule != "watch" {
		t.Errorf("%+v", e)
	}
}

func TestSignalReach(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	rules := withPolicy(p, `signals:
  - {name: is-descendants, targets: [descendants], decision: audit}
  - {name: is-run, targets: [run], decision: audit}
`)
	// Each wait takes a SIGCHLD that could otherwise interrupt the next kill: see docs/platforms.md.
	p.Run(`mkfifo /tmp/pid; sh -c 'sleep 100 & echo $! >/tmp/pid; wait' & read grandchild </tmp/pid; kill -USR1 $grandchild; wait
		sleep 100 & sh -c "kill -USR2 $!"; wait; ! kill -TERM 1`, rules).Want(0)
	for signal, rule := range map[string]string{"SIGUSR1": "is-descendants", "SIGUSR2": "is-run"} {
		if e := eventOf(t, p, policy.KindSignal, signal); e.Rule != rule {
			t.Errorf("%s: %+v", signal, e)
		}
	}
	if e := eventOf(t, p, policy.KindSignal, "first process"); e.Decision != policy.Deny {
		t.Errorf("%+v", e)
	}
}

// dash handles SIGCHLD without SA_RESTART, so news of one child could fail the kill of the next.
func TestAShellSignalsOneChildAfterAnother(t *testing.T) {
	t.Parallel()
	sandtest.NeedProgram(t, "dash")
	if sandbox.ListenerFlags()&unix.SECCOMP_FILTER_FLAG_WAIT_KILLABLE_RECV == 0 {
		sandtest.Skip(t, "before Linux 5.19 a signal can interrupt a held call at any time")
	}
	p := newProject(t)
	p.Write("pairs.sh", `for round in $(seq 40); do
		sleep 100 >/dev/null & first=$!; sleep 100 >/dev/null & second=$!
		for signal; do kill -$signal $first $second || exit; done
		wait $first; echo status $?; wait $second; echo status $?
	done | uniq -c`)
	p.Run("dash pairs.sh TERM").Says("80 status 143").Omits("Interrupted")
	p.Run("dash pairs.sh KILL").Says("80 status 137").Omits("Interrupted")
	p.Run("dash pairs.sh STOP CONT HUP").Says("80 status 129").Omits("Interrupted")
	gentle := withPolicy(p, "signals: [{signals: [SIGKILL], decision: redirect, to: SIGTERM}]\n")
	p.Run("dash pairs.sh KILL", gentle).Says("80 status 143").Omits("Interrupted")
}

func TestAHandlerLearnsWhoSentItsSignal(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	sandtest.NeedProgram(t, "python3")
	p.Write("child.py", `import os, signal
signal.signal(signal.SIGTERM, print)
signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGTERM])
with open("/tmp/ready", "w") as ready: ready.write("\n")
print("from the parent:", signal.sigwaitinfo([signal.SIGTERM]).si_pid == os.getppid())
`)
	p.Run("mkfifo /tmp/ready; python3 child.py & read _ </tmp/ready; kill $!; wait").Want(0).Says("from the parent: True")
}

func TestSignalsInANestedNamespaceGoByItsNumbers(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	sandtest.NeedProgram(t, "unshare")
	sandtest.NeedProgram(t, "python3")
	p.Write("inner.py", `import os, signal, subprocess, threading
assert os.getpid() == 1
for name, target in {"process": lambda pid: pid, "group": lambda pid: -pid, "all": lambda pid: -1}.items():
    child = subprocess.Popen(["sleep", "100"], start_new_session=True)
    os.kill(target(child.pid), signal.SIGHUP)
    print(name, child.wait())
thread = threading.Thread(target=threading.Event().wait, daemon=True)
thread.start()
os.kill(thread.native_id, signal.SIGWINCH)
try: os.kill(child.pid, signal.SIGHUP)
except ProcessLookupError: print("gone")
`)
	// The neighbour's processes have the same numbers, and its shell says whether one was hit.
	const script = `mkfifo /tmp/up /tmp/down
		unshare -Upf sh -c 'sleep 100 & echo >/tmp/up; read _ </tmp/down; kill -USR1 $!; wait $!; echo neighbour $?' &
		read _ </tmp/up; unshare -Upf python3 inner.py; echo >/tmp/down; wait`
	const nesting = "options: {nested_namespaces: true}\n"
	p.Run(script, withPolicy(p, nesting)).Says("process -1\ngroup -1\nall -1\ngone\nneighbour 138")
	rule := "signals: [{signals: [SIGHUP], targets: [children], decision: %s}]\n"
	p.Run(script, withPolicy(p, nesting+fmt.Sprintf(rule, "redirect, to: SIGTERM"))).Says("process -15\ngroup -15\nall -15\ngone\nneighbour 138")
	p.Run(script, withPolicy(p, nesting+fmt.Sprintf(rule, "deny"))).Says("PermissionError", "SIGHUP to sleep").Omits("process -1")
}

func TestProcessesOutsideCannotBeReached(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	// Use up the low numbers, which mean something inside too.
	p.Sh("for i in $(seq 150); do (:); done")
	outside := p.Spawn(p.Command("cat"))
	script := fmt.Sprintf("kill -TERM %d", outside.PID())
	p.Run(script).Want(1)
	if e := eventOf(t, p, policy.KindSignal, "outside the run"); e.Decision != policy.Deny {
		t.Errorf("%+v", e)
	}
	p.Run(script, "--profile", "observe").Want(1)
	outside.Send("still here\n")
	outside.See("still here")
	p.Sh(script)
	outside.Wait().Want(128 + int(syscall.SIGTERM))
}

func TestHostSocketsAreClosedUnlessOpened(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	private, err := os.MkdirTemp("/tmp", "socket")
	must(t, err)
	t.Cleanup(func() { _ = os.RemoveAll(private) })
	p.Run("true")
	p.Sh("mkdir -p ~/.cache/go-build")
	for _, path := range []string{p.Path("host.sock"), p.Path("~/host.sock"), p.Path("~/.cache/go-build/s"), private + "/s"} {
		p.Spawn(p.Command("probe", "serve", path))
		p.Until("the socket listens", func() bool { _, err := os.Stat(path + ".ready"); return err == nil })
		p.Run("probe connect " + path).Omits("greetings")
		if e := eventOf(t, p, policy.KindSocket, path); e.Decision != policy.Deny {
			t.Errorf("%+v", e)
		}
		p.Run("probe connect "+path, withPolicy(p, "sockets:\n  - {paths: ["+path+"], decision: allow}\n")).Says("greetings")
	}
}

func TestSocketsInsideWork(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	for _, path := range []string{"own.sock", "/tmp/own.sock"} {
		p.Run(fmt.Sprintf("probe serve %[1]s & until [ -e %[1]s.ready ]; do sleep 0.01; done; probe connect %[1]s", path)).Says("greetings").Omits("belay:")
	}
}
