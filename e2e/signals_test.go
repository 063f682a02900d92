package e2e

import (
	"fmt"
	"os"
	"syscall"
	"testing"

	"belay/policy"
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
	p.Run(`mkfifo /tmp/pid; sh -c 'sleep 100 & echo $! >/tmp/pid; wait' & read grandchild </tmp/pid; kill -USR1 $grandchild
		sleep 100 & sh -c "kill -USR2 $!"; ! kill -TERM 1`, rules).Want(0)
	for signal, rule := range map[string]string{"SIGUSR1": "is-descendants", "SIGUSR2": "is-run"} {
		if e := eventOf(t, p, policy.KindSignal, signal); e.Rule != rule {
			t.Errorf("%s: %+v", signal, e)
		}
	}
	if e := eventOf(t, p, policy.KindSignal, "first process"); e.Decision != policy.Deny {
		t.Errorf("%+v", e)
	}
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
