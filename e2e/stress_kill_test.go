//go:build stress

package e2e

import (
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/creack/pty"

	"belay/internal/churn"
)

// workProject is laid out for "stressor work", with files of the user's for it to destroy.
func workProject(p *project, seed uint64) {
	p.Write("script", "#!/bin/sh\ncat edited/0 > /dev/null\n")
	for _, dir := range []string{"tree", "edited", "done"} {
		must(p.t, os.MkdirAll(p.Path(dir), 0o755))
	}
	own := churn.New(p.Path("tree"), seed)
	own.Around = func(_ churn.Op, _, _ string, do func() error) error { return do() }
	own.Do(200)
}

func pictureOf(p *project, dir string) churn.Picture {
	p.t.Helper()
	picture, err := churn.Take(p.Path(dir))
	must(p.t, err)
	return picture
}

// keepSaving saves from outside, which makes belay invalidate what the kernel has cached.
// Stopping it checks that every last save is there.
func keepSaving(p *project) (stop func()) {
	var saving sync.WaitGroup
	quit, last := make(chan struct{}), map[string]string{}
	saving.Go(func() {
		for i := 0; !closed(quit); i++ {
			name, text := p.Path(fmt.Sprint("edited/", i%8)), strings.Repeat(fmt.Sprintln(i), 2000)
			if i%3 == 0 && os.WriteFile(name, []byte(text), 0o644) == nil ||
				os.WriteFile(name+"~", []byte(text), 0o644) == nil && os.Rename(name+"~", name) == nil {
				last[name] = text
			}
			time.Sleep(300 * time.Microsecond)
		}
	})
	return func() {
		close(quit)
		saving.Wait()
		for name, text := range last {
			checkpointHolds(p, name, text)
		}
	}
}

// wantNoWorkLost wants each file that the agent finished, and then the user's tree back.
func wantNoWorkLost(p *project, before churn.Picture) {
	p.t.Helper()
	finished, _ := filepath.Glob(p.Path("done/*.whole"))
	for _, path := range finished {
		name := "done/" + strings.TrimSuffix(filepath.Base(path), ".whole")
		checkpointHolds(p, name, strings.Repeat(name, 100))
	}
	if len(checkpointMarks(p)) > 0 {
		p.Belay("checkpoint", "verify").Want(0)
		p.Belay("checkpoint", "rollback", "1", "tree", "--yes").Want(0)
	}
	if diff := pictureOf(p, "tree").Differences(before); diff != "" {
		p.t.Fatalf("after a rollback:\n%s", diff)
	}
}

// startOnTerminal starts belay on a terminal that hangs up when it is closed.
func startOnTerminal(p *project, args ...string) (belay child, terminal *os.File) {
	master, tty, err := pty.Open()
	must(p.t, err)
	defer tty.Close()
	// A descriptor that blocks would stay open for as long as its read.
	fd, err := syscall.Dup(int(master.Fd()))
	must(p.t, err)
	syscall.CloseOnExec(fd)
	must(p.t, pty.Setsize(master, &pty.Winsize{Cols: 140, Rows: 40}))
	must(p.t, master.Close())
	must(p.t, syscall.SetNonblock(fd, true))
	terminal = os.NewFile(uintptr(fd), "terminal")
	p.t.Cleanup(func() { _ = terminal.Close() })
	go func() { _, _ = terminal.WriteTo(new(output)) }()
	cmd := p.Command("belay", args...)
	cmd.Stdin, cmd.Stdout, cmd.Stderr = tty, tty, tty
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true, Setctty: true}
	return startChild(p.t, cmd), terminal
}

// BELAY_TEST_KILLS is how often each victim is killed.
func TestStressKills(t *testing.T) {
	needFUSEConnections(t)
	kills := 100
	_, _ = fmt.Sscan(os.Getenv("BELAY_TEST_KILLS"), &kills)
	for _, victim := range []string{"belay", "PID 1", "the terminal"} {
		t.Run(victim, func(t *testing.T) {
			for seed := range uint64(kills) {
				if !t.Run(fmt.Sprint(seed), func(t *testing.T) { killAtRandom(t, victim, seed) }) {
					return
				}
			}
		})
	}
}

func killAtRandom(t *testing.T, victim string, seed uint64) {
	p := newProject(t)
	workProject(p, seed)
	p.Write("asked/file", "")
	before := pictureOf(p, "tree")
	script := fmt.Sprint("exec stressor work ", seed+1000)
	// Now and then a prompt keeps a folder locked, or belay waits on its own mount.
	script = []string{"", "touch edited/asked & ", "probe fault ./zeros & "}[seed%3] + script
	rules := withPolicy(p, "options: {mass_delete: 0}\nfiles: [{paths: [edited/asked], decision: ask}]\n")
	stopSaving := keepSaving(p)
	belay, terminal := startOnTerminal(p, "run", rules, "--", "sh", "-c", script)

	// One in four dies during its start.
	p.Until("PID 1", func() bool { return childNamed(belay.PID(), "belay-init") != 0 })
	if seed%4 == 0 {
		time.Sleep(rand.N(40 * time.Millisecond))
	} else {
		p.Until("the work", func() bool { return p.Exists("done/0") })
		time.Sleep(rand.N(400 * time.Millisecond))
	}
	left := remainsOf(belay)
	mount, _ := os.Stat(left.connection)
	switch victim {
	case "belay":
		belay.Signal(syscall.SIGKILL)
	case "PID 1":
		must(t, syscall.Kill(childNamed(belay.PID(), "belay-init"), syscall.SIGKILL))
	default:
		must(t, terminal.Close())
	}
	left.wantNone(t)
	stopSaving()
	p.Until("the mount to go", func() bool {
		// Another mount may take its number.
		now, err := os.Stat(left.connection)
		return err != nil || !os.SameFile(mount, now)
	})
	wantNoWorkLost(p, before)
	p.Run("true").Want(0)
	p.Belay("audit", "verify").Want(0)
}
