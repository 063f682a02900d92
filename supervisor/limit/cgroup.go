// Package limit holds a run to its limits through cgroup v2. Start with Enter.
package limit

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"belay/policy"
)

// cpuPeriod is the span, in microseconds, over which CPU time is rationed.
const cpuPeriod = 100_000

// Group is the cgroup that holds a run's command and all that it starts.
type Group struct {
	dir string
}

// setting is one limit, as a value for one of a cgroup's files.
type setting struct{ controller, file, value string }

func settings(limits policy.Limits, workspace string) ([]setting, error) {
	var all []setting
	if limits.Memory > 0 {
		all = append(all, setting{"memory", "memory.max", fmt.Sprint(int64(limits.Memory))}, setting{"memory", "memory.swap.max", "0"})
	}
	if limits.CPU > 0 {
		all = append(all, setting{"cpu", "cpu.max", fmt.Sprintf("%d %d", max(int(limits.CPU*cpuPeriod), 1000), cpuPeriod)})
	}
	if limits.Processes > 0 {
		all = append(all, setting{"pids", "pids.max", fmt.Sprint(limits.Processes)})
	}
	if limits.ReadBPS > 0 || limits.WriteBPS > 0 {
		disk, err := diskOf(workspace)
		if err != nil {
			return nil, err
		}
		rate := func(n policy.Bytes) string {
			if n == 0 {
				return "max"
			}
			return fmt.Sprint(int64(n))
		}
		all = append(all, setting{"io", "io.max", fmt.Sprintf("%s rbps=%s wbps=%s", disk, rate(limits.ReadBPS), rate(limits.WriteBPS))})
	}
	return all, nil
}

// diskOf is the number of the whole disk that holds a folder; io.max takes no partition.
func diskOf(dir string) (string, error) {
	var stat unix.Stat_t
	if err := unix.Stat(dir, &stat); err != nil {
		return "", err
	}
	device := fmt.Sprintf("/sys/dev/block/%d:%d", unix.Major(stat.Dev), unix.Minor(stat.Dev))
	if _, err := os.Stat(device + "/partition"); err == nil {
		device += "/.."
	}
	number, err := os.ReadFile(device + "/dev")
	if err != nil {
		return "", fmt.Errorf("%s is on no single block device", dir)
	}
	return strings.TrimSpace(string(number)), nil
}

// Enter makes an empty cgroup with the limits, beneath the one that belay runs
// in if that is belay's to divide, else in a scope that systemd delegates.
func Enter(name string, limits policy.Limits, workspace string) (*Group, error) {
	wanted, err := settings(limits, workspace)
	if err != nil {
		return nil, err
	}
	own, err := ownCgroup()
	if err != nil {
		return nil, err
	}
	if err := offers(own.mount, wanted); err != nil {
		return nil, err
	}
	if !own.divisible() {
		if own, err = joinScope(name); err != nil {
			return nil, fmt.Errorf("its cgroup is not delegated to it, and systemd gave no scope: %w", err)
		}
	}
	if err := offers(own.dir, wanted); err != nil {
		return nil, err
	}
	return divide(own.dir, name, wanted)
}

func offers(dir string, wanted []setting) error {
	text, _ := os.ReadFile(filepath.Join(dir, "cgroup.controllers"))
	for _, s := range wanted {
		if !slices.Contains(strings.Fields(string(text)), s.controller) {
			return fmt.Errorf("cgroup v2 offers no %s controller here", s.controller)
		}
	}
	return nil
}

// divide makes two children of dir. A cgroup that hands controllers down may
// hold no process, so belay moves to one; the other is for the command.
func divide(dir, name string, wanted []setting) (*Group, error) {
	g := &Group{dir: filepath.Join(dir, name)}
	own := filepath.Join(dir, "supervisor")
	if err := errors.Join(os.MkdirAll(own, 0o755), os.Mkdir(g.dir, 0o755)); err != nil {
		return nil, err
	}
	err := write(own, "cgroup.procs", strconv.Itoa(os.Getpid()))
	for _, s := range wanted {
		if err == nil {
			err = write(dir, "cgroup.subtree_control", "+"+s.controller)
		}
		if err == nil {
			err = write(g.dir, s.file, s.value)
		}
		if s.file == "memory.swap.max" && errors.Is(err, os.ErrNotExist) && !hasSwap() {
			err = nil
		}
		// What the agent reads and writes in the workspace, belay does for it.
		if err == nil && s.controller == "io" {
			err = write(own, s.file, s.value)
		}
	}
	if err != nil {
		return nil, errors.Join(err, g.Close())
	}
	return g, nil
}

func hasSwap() bool {
	var info unix.Sysinfo_t
	return unix.Sysinfo(&info) != nil || info.Totalswap > 0
}

func write(dir, file, value string) error {
	f, err := os.OpenFile(filepath.Join(dir, file), os.O_WRONLY, 0)
	if err != nil {
		return err
	}
	_, err = f.WriteString(value)
	return errors.Join(err, f.Close())
}

// Add moves a process into the group.
func (g *Group) Add(pid int) error { return write(g.dir, "cgroup.procs", strconv.Itoa(pid)) }

// Hits counts how often each limit has been met.
type Hits struct{ Memory, Processes, CPU, IO int }

// Hits reads the kernel's counters. For disk I/O it has only the microseconds spent waiting.
func (g *Group) Hits() Hits {
	count := func(dir, file, key string) int {
		text, _ := os.ReadFile(filepath.Join(dir, file))
		_, rest, _ := strings.Cut("\n"+string(text), key)
		number, _, _ := strings.Cut(rest, "\n")
		n, _ := strconv.Atoi(number)
		return n
	}
	const stall = 500_000
	waited := count(g.dir, "io.pressure", " total=") + count(filepath.Join(g.dir, "../supervisor"), "io.pressure", " total=")
	return Hits{
		Memory:    count(g.dir, "memory.events", "\noom_kill "),
		Processes: count(g.dir, "pids.events", "\nmax "),
		CPU:       count(g.dir, "cpu.stat", "\nnr_throttled "),
		IO:        waited / stall,
	}
}

// Close removes the group, which must be empty.
func (g *Group) Close() error { return os.Remove(g.dir) }
