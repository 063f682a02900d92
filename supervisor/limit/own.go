package limit

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sys/unix"
)

// scopePatience bounds the wait for systemd.
const scopePatience = 5 * time.Second

// cgroup is a folder of the cgroup v2 hierarchy.
type cgroup struct{ mount, dir string }

func ownCgroup() (cgroup, error) {
	text, err := os.ReadFile("/proc/self/cgroup")
	if err != nil {
		return cgroup{}, err
	}
	_, path, found := strings.Cut("\n"+string(text), "\n0::")
	path, _, _ = strings.Cut(path, "\n")
	for _, mount := range []string{"/sys/fs/cgroup", "/sys/fs/cgroup/unified"} {
		var fs unix.Statfs_t
		if found && unix.Statfs(mount, &fs) == nil && fs.Type == unix.CGROUP2_SUPER_MAGIC {
			return cgroup{mount, filepath.Join(mount, path)}, nil
		}
	}
	return cgroup{}, errors.New("cgroup v2 is not mounted")
}

// divisible reports whether belay may write the cgroup and is alone in it.
func (c cgroup) divisible() bool {
	procs, err := os.ReadFile(filepath.Join(c.dir, "cgroup.procs"))
	return err == nil && strings.TrimSpace(string(procs)) == strconv.Itoa(os.Getpid()) &&
		unix.Access(filepath.Join(c.dir, "cgroup.subtree_control"), unix.W_OK) == nil
}

// joinScope has systemd move belay to a new scope, which goes when belay does.
func joinScope(name string) (cgroup, error) {
	ctx, cancel := context.WithTimeout(context.Background(), scopePatience)
	defer cancel()
	bus, unit := "--user", name+".scope"
	if os.Geteuid() == 0 {
		bus = "--system"
	}
	// By its full path: PATH may lead into the workspace.
	output, err := exec.CommandContext(ctx, "/usr/bin/busctl", bus, "call",
		"org.freedesktop.systemd1", "/org/freedesktop/systemd1", "org.freedesktop.systemd1.Manager",
		"StartTransientUnit", "ssa(sv)a(sa(sv))", unit, "fail",
		"4", "PIDs", "au", "1", strconv.Itoa(os.Getpid()), "Delegate", "b", "true",
		// Otherwise systemd ends the whole scope when one process runs out of memory.
		"CollectMode", "s", "inactive-or-failed", "OOMPolicy", "s", "continue", "0",
	).CombinedOutput()
	if err != nil {
		return cgroup{}, fmt.Errorf("%s (%w)", strings.TrimSpace(string(output)), err)
	}
	for ctx.Err() == nil {
		if own, err := ownCgroup(); err != nil || filepath.Base(own.dir) == unit {
			return own, err
		}
		time.Sleep(2 * time.Millisecond)
	}
	return cgroup{}, errors.New("the scope did not start")
}
