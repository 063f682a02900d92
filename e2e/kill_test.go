package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"belay/internal/sandtest"
)

func childrenOf(pid int) (children []int) {
	lists, _ := filepath.Glob(fmt.Sprintf("/proc/%d/task/*/children", pid))
	for _, list := range lists {
		text, _ := os.ReadFile(list)
		for word := range strings.FieldsSeq(string(text)) {
			child, _ := strconv.Atoi(word)
			children = append(children, child)
		}
	}
	return children
}

// childNamed returns the child with that argv[0], or 0.
func childNamed(pid int, name string) int {
	for _, child := range childrenOf(pid) {
		if argv, _ := os.ReadFile(fmt.Sprintf("/proc/%d/cmdline", child)); strings.HasPrefix(string(argv), name+"\x00") {
			return child
		}
	}
	return 0
}

// remains is what a run could leave behind: belay, its children, and the folder of its FUSE connection.
type remains struct {
	pids       []int
	connection string
}

func remainsOf(belay child) remains {
	r := remains{pids: append(childrenOf(belay.PID()), belay.PID())}
	mounts, _ := os.ReadFile(fmt.Sprintf("/proc/%d/mountinfo", childNamed(belay.PID(), "belay-init")))
	if device := regexp.MustCompile(`(?m)^\d+ \d+ 0:(\d+) .* - fuse\.belay `).FindSubmatch(mounts); device != nil {
		r.connection = filepath.Join(sandtest.FUSEConnections, string(device[1]))
	}
	return r
}

// threads says where each thread that is left waits. PID 1 stays until its whole namespace has gone.
func (r remains) threads() (left []string) {
	for _, pid := range r.pids {
		waits, _ := filepath.Glob(fmt.Sprintf("/proc/%d/task/*/wchan", pid))
		for _, path := range waits {
			where, _ := os.ReadFile(path)
			left = append(left, path+": "+string(where))
		}
	}
	return left
}

func (r remains) wantNone(t reporter) {
	t.Helper()
	if !eventually(func() bool { return r.threads() == nil }) {
		left := r.threads()
		// Or they would stay until the machine restarts.
		_ = os.WriteFile(r.connection+"/abort", []byte("1"), 0)
		t.Fatalf("left behind:\n%s", strings.Join(left, "\n"))
	}
}

func needFUSEConnections(t *testing.T) {
	t.Helper()
	if mounts, _ := os.ReadFile("/proc/self/mounts"); !strings.Contains(string(mounts), sandtest.FUSEConnections) {
		sandtest.Skip(t, "%s is not mounted", sandtest.FUSEConnections)
	}
}

func TestBelayCanBeKilledWhileItWaitsOnItsOwnMount(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	needFUSEConnections(t)
	for i := range 12 {
		run := p.Start("run", "--", "probe", "fault", fmt.Sprint("./zeros", i))
		run.See("faulting")
		left := remainsOf(run.child)
		time.Sleep(time.Duration(i) * time.Millisecond)
		run.Signal(syscall.SIGKILL)
		left.wantNone(t)
	}
}

// When a file is removed outside, PID 1 touches its folder through the mount, and so waits if a prompt has that locked.
func TestARunEndsWhenPID1IsKilledBehindAPrompt(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	p.Write("dir/removed", "")
	p.Write("~/.config/belay/config.yaml", "version: 1\napproval: {timeout: 1h}\n")
	run := p.Start("run", "--approval=confirm", withPolicy(p, "files: [{paths: [dir/asked], decision: ask}]\n"), "--", "touch", "dir/asked")
	waitingFor(p, "asked")
	first := childNamed(run.PID(), "belay-init")
	must(t, os.Remove(p.Path("dir/removed")))
	p.Until("PID 1 to wait for the folder", func() bool {
		states, _ := filepath.Glob(fmt.Sprintf("/proc/%d/task/*/status", first))
		return slices.ContainsFunc(states, func(path string) bool {
			status, _ := os.ReadFile(path)
			return strings.Contains(string(status), "State:\tD")
		})
	})
	left := remainsOf(run.child)
	must(t, syscall.Kill(first, syscall.SIGKILL))
	run.Wait().Want(137).Says("first process was killed")
	left.wantNone(t)
	if p.Exists("dir/asked") {
		t.Error("the file was made with no answer")
	}
}
