//go:build vm

package e2e

import (
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"belay/internal/sandtest"
)

// delegate makes an empty cgroup, beneath the one that e2e/vm hands to the tests, for a command to start in.
func delegate(t *testing.T, cmd *exec.Cmd) (cgroup string) {
	t.Helper()
	parent := os.Getenv("BELAY_TEST_CGROUP")
	if parent == "" {
		sandtest.Skip(t, "no delegated cgroup: run `task test:vm`")
	}
	cgroup, err := os.MkdirTemp(parent, "test")
	must(t, err)
	cmd.Path, cmd.Args = "/bin/sh", append([]string{"sh", "-c", `echo $$ >"$0/cgroup.procs" && exec "$@"`, cgroup}, cmd.Args...)
	return cgroup
}

// limited starts a script under limits, and returns once belay says that the kernel holds them.
func limited(t *testing.T, p *project, limits, script string) (run *process, group string) {
	t.Helper()
	cmd := p.Command("belay", "run", withPolicy(p, "limits: "+limits+"\n"), "--", "sh", "-c", script)
	parent := delegate(t, cmd)
	run = p.Spawn(cmd)
	run.See("limits are held by cgroup v2")
	groups, _ := filepath.Glob(parent + "/belay-*")
	if len(groups) != 1 {
		t.Fatalf("the run's cgroups: %q", groups)
	}
	return run, groups[0]
}

// counter reads one of the kernel's own counts.
func counter(t *testing.T, p *project, file, key string) int {
	t.Helper()
	words := strings.Fields(p.Read(file))
	n, err := strconv.Atoi(words[slices.Index(words, key)+1])
	must(t, err)
	return n
}

func TestCgroupMemory(t *testing.T) {
	p := newProject(t)
	run, group := limited(t, p, "{memory: 64MiB}", "probe allocate 16 </dev/null; echo small $?; probe allocate 128 </dev/null; echo large $?; read line; :")
	run.See("small 0")
	run.See("large 137")
	run.See("memory limit of 64MB")
	if killed := counter(t, p, group+"/memory.events", "oom_kill"); killed != 1 {
		t.Errorf("the kernel killed %d processes", killed)
	}
	run.Wait().Want(0)
	if p.Exists(group) {
		t.Errorf("%s outlives the run", group)
	}
}

func TestCgroupProcesses(t *testing.T) {
	p := newProject(t)
	const script = "(for i in $(seq 30); do sleep 1000 & done 2>/dev/null; echo all started); echo tried; read line"
	run, _ := limited(t, p, "{processes: 100}", script)
	run.Wait().Says("all started")

	run, group := limited(t, p, "{processes: 10}", script)
	run.See("tried")
	run.See("limit of 10 processes")
	if refused := counter(t, p, group+"/pids.events", "max"); refused == 0 {
		t.Error("the kernel refused no fork")
	}
	run.Wait().Omits("all started")
}

func TestCgroupCPU(t *testing.T) {
	p := newProject(t)
	run, group := limited(t, p, "{cpu: 0.1}", "while :; do :; done")
	run.See("CPU limit of 0.1 cores is slowing")
	stat := group + "/cpu.stat"
	p.Until("the kernel throttles it again and again", func() bool { return counter(t, p, stat, "nr_throttled") >= 30 })
	// A period is 100 ms, and the kernel charges an overrun to later ones.
	if used, periods := counter(t, p, stat, "usage_usec"), counter(t, p, stat, "nr_periods"); used > periods*20_000 {
		t.Errorf("it used %d µs in %d periods", used, periods)
	}
}

func TestCgroupDisk(t *testing.T) {
	for limit, flood := range map[string]string{
		"disk_write": "dd if=/dev/zero of=written bs=1M count=2 conv=fsync",
		"disk_read":  "cat cold >/dev/null",
	} {
		t.Run(limit, func(t *testing.T) {
			p := newProject(t)
			script := flood + " && echo whole; read line; :"
			for rate, hit := range map[string]bool{"10GB": false, "256KB": true} {
				p.Sh("rm -f written; head -c 2M /dev/urandom >cold && sync cold && dd if=cold iflag=nocache count=0 status=none")
				run, _ := limited(t, p, "{"+limit+": "+rate+"}", script)
				run.See("whole")
				if result := run.Wait().Want(0); hit {
					result.Says("under its I/O limit")
				} else {
					result.Omits("under its I/O limit")
				}
			}
		})
	}
}

func TestCgroupCoversASubagent(t *testing.T) {
	p := newProject(t)
	run, group := limited(t, p, "{memory: 128MiB}\n"+spawning,
		"for size in 16 256; do belay run -- probe allocate $size </dev/null; echo $size gave $?; done; read line; :")
	run.See("16 gave 0")
	run.See("256 gave 137")
	if killed := counter(t, p, group+"/memory.events", "oom_kill"); killed != 1 {
		t.Errorf("the kernel killed %d processes", killed)
	}
}

// A terminal's shell shares its cgroup, so on a desktop belay asks systemd for one.
func TestCgroupFromSystemd(t *testing.T) {
	p := newProject(t)
	const systemd = "/usr/lib/systemd/systemd"
	sandtest.NeedProgram(t, systemd)
	runtime := "XDG_RUNTIME_DIR=" + p.Path("~/run")
	must(t, os.Mkdir(p.Path("~/run"), 0o700))
	p.Write("~/.config/systemd/user/dbus.socket", "[Socket]\nListenStream=%t/bus\n")
	p.Write("~/.config/systemd/user/dbus.service", "[Service]\nExecStart=/usr/bin/dbus-daemon --session --address=systemd: --nofork --systemd-activation\n")
	manager := p.Command("env", runtime, systemd, "--user", "--unit=dbus.service")
	delegate(t, manager)
	p.Spawn(manager)
	p.Until("systemd is on the bus", func() bool {
		return p.Command("env", runtime, "busctl", "--user", "status", "org.freedesktop.systemd1").Run() == nil
	})
	p.Spawn(p.Command("env", runtime, "belay", "run", withPolicy(p, "limits: {memory: 64MiB}\n"), "--", "sh", "-c", "probe allocate 128; echo large $?")).
		Wait().Want(0).Says("limits are held by cgroup v2", "large 137", "memory limit of 64MB")
}
