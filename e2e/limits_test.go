package e2e

import (
	"testing"

	"belay/internal/sandtest"
	"belay/policy"
)

func wantLimitHit(t *testing.T, p *project, text string) {
	t.Helper()
	if e := eventOf(t, p, "limit", text); e.Decision != policy.Deny {
		t.Errorf("%+v", e)
	}
}

func TestMemoryLimit(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	limit := withPolicy(p, "limits: {memory: 64MiB}\n")
	p.Run("probe allocate 16", limit).Want(0).Says("ok", "limits")
	run := p.Start("run", limit, "--", "sh", "-c", "probe allocate 128; echo status $?")
	run.See("status 137")
	run.Wait().Want(0)
	wantLimitHit(t, p, "memory limit of 64MB")
}

func TestMemoryThatForksShareCountsOnce(t *testing.T) {
	t.Parallel()
	sandtest.NeedProgram(t, "perl")
	p := newProject(t)
	limit := withPolicy(p, "limits: {memory: 64MiB}\n")
	p.Write("forks", `#!/usr/bin/perl
		vec($x, 40 << 20, 8) = 1;
		if (fork) { wait; print "child $?\n"; exit }
		$x =~ tr/\0/x/ if @ARGV;
		sleep($ARGV[0] // 1);`)
	p.Run("./forks", limit).Want(0).Says("child 0").Omits("memory limit of")
	p.Start("run", limit, "--", "./forks", "100").See("memory limit of 64MB")
}

func TestProcessLimit(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	const script = "(for i in $(seq 30); do sleep 100 & done 2>/dev/null; echo all started); echo tried; read line"
	p.Run(script).Says("all started")
	run := p.Start("run", withPolicy(p, "limits: {processes: 10}\n"), "--", "sh", "-c", script)
	run.See("tried")
	run.See("limit of 10 processes")
	run.Wait().Omits("all started")
}

func TestCPULimit(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	run := p.Start("run", withPolicy(p, "limits: {cpu: 0.02}\n"), "--", "probe", "spin", "60s")
	run.See("CPU limit of 0.02 cores is slowing")
}

func TestTimeouts(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	p.Run("sh -c 'sleep 101 | cat'; echo went on", withPolicy(p, "limits: {command_timeout: 1s}\n")).Want(0).Says("went on")
	wantLimitHit(t, p, "`sleep 101 | cat` was killed")
	p.Run("sleep 102; echo went on", withPolicy(p, "limits: {run_timeout: 500ms}\n")).Want(128 + 15).Omits("went on")
	wantLimitHit(t, p, "run reached its time-out")
}

// The tests' namespaces have no bus to ask for a cgroup.
func TestALimitThatCannotBeHeldIsAnError(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	p.Run("echo started", withPolicy(p, "limits: {disk_write: 1MiB}\n")).Want(125).Says("cannot be held", "hint:").Omits("started")
}

func TestARunSaysWhenItMayOpenTooFewFiles(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	limited := func(n string) result {
		return p.Spawn(p.Command("sh", "-c", "ulimit -n "+n+"; exec belay run -- echo started")).Wait()
	}
	limited("100").Want(125).Says("needs 1024 open files", "ulimit -Hn").Omits("started")
	limited("1024").Want(0).Says("started")
}
