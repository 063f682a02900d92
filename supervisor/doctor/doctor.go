// Package doctor tries each layer for real, and says what is enforced on this
// machine and how to get the rest. Start with Examine.
package doctor

import (
	"errors"
	"fmt"
	"os"
	"runtime"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"
	"golang.org/x/term"

	"belay/assets"
	"belay/policy"
	"belay/supervisor/limit"
	"belay/supervisor/model/secret"
	"belay/supervisor/sandbox"
)

// Status is the outcome of one check.
type Status string

// The outcomes. A Missing layer lowers the tier; a Warning does not.
const (
	OK      Status = "ok"
	Missing Status = "missing"
	Warning Status = "warning"
)

// Check is one finding. Its code never changes.
type Check struct {
	Code   string `json:"code"`
	Status Status `json:"status"`
	Detail string `json:"detail"`
	Fix    string `json:"fix,omitempty"`
}

// Report is all the findings.
type Report struct {
	Version int    `json:"version"`
	System  string `json:"system"`
	// Tier is the best that can be had, or "none".
	Tier   string  `json:"tier"`
	Checks []Check `json:"checks"`
	// Gaps says what that tier does not hold.
	Gaps []string `json:"not_enforced"`
}

// NoTier is the tier of a machine on which no run can start.
const NoTier = "none"

// wantedWatches is enough for the folders of a large project beside an editor's own.
const wantedWatches = 65536

// Examine makes every check.
func Examine() Report {
	host := sandbox.ThisHost()
	found := sandbox.Probe()
	r := Report{
		Version: 1, Tier: found.Tier.String(), Gaps: []string{},
		System: strings.TrimPrefix(fmt.Sprintf("%s, Linux %s, %s", host.Name, host.Sysctl("kernel.osrelease"), runtime.GOARCH), ", "),
		Checks: append(layers(found), cgroups(), keyring(host), inotify(host), terminal()),
	}
	if found.Tier.NoFUSE {
		r.Gaps = append(r.Gaps, "some file rules, such as those on secrets and hooks: a run lists them as it starts")
	}
	r.Gaps = append(r.Gaps, found.Tier.Gaps()...)
	if found.Unusable != nil {
		cause, fix, _ := strings.Cut(found.Unusable.Error(), "\nhint: ")
		r.Tier, r.Gaps = NoTier, []string{"anything: no run can start"}
		r.Checks = append(r.Checks, Check{"sandbox", Missing, cause, fix})
	}
	return r
}

func layers(found sandbox.Findings) []Check {
	checks := []Check{
		{Code: string(sandbox.Namespaces), Detail: "the run has its own files, processes and network"},
		{Code: string(sandbox.FUSE), Detail: "each file operation is judged, and each change recorded first"},
		{Code: string(sandbox.Landlock), Detail: fmt.Sprintf("ABI %d is in force", found.LandlockABI)},
		{Code: string(sandbox.Listener), Detail: "each exec, connect and signal is judged"},
	}
	for i := range checks {
		c := &checks[i]
		at := slices.IndexFunc(found.Missing, func(m *sandbox.MissingError) bool { return string(m.Layer) == c.Code })
		switch {
		case at >= 0:
			c.Status, c.Detail, c.Fix = Missing, found.Missing[at].Cause, found.Missing[at].Fix
		case c.Code == string(sandbox.FUSE) && found.Tier.Shared:
			c.Status, c.Detail = Missing, "it can be mounted only in a user namespace"
		case found.Unusable != nil:
			c.Status, c.Detail = Warning, "not in force, since no sandbox stands"
		default:
			c.Status = OK
		}
	}
	return checks
}

func cgroups() Check {
	group, err := limit.Enter(fmt.Sprint("belay-doctor-", os.Getpid()), policy.Limits{Memory: 1 << 30, CPU: 1, Processes: 100}, "/")
	if err == nil {
		err = group.Close()
	}
	if err != nil {
		return Check{"cgroups", Warning, err.Error() + "; limits are held by sampling, and disk limits not at all",
			"boot with systemd.unified_cgroup_hierarchy=1, log in through systemd, and give user@.service Delegate=cpu memory pids io"}
	}
	return Check{Code: "cgroups", Status: OK, Detail: "the kernel holds memory, CPU and process limits"}
}

func keyring(host sandbox.Host) Check {
	err := secret.ReachKeyring()
	if err == nil {
		return Check{Code: "keyring", Status: OK, Detail: "keys go to the desktop's keyring"}
	}
	install := "install gnome-keyring"
	switch {
	case host.Is("debian", "ubuntu"):
		install = "run: sudo apt install gnome-keyring"
	case host.Is("fedora", "rhel"):
		install = "run: sudo dnf install gnome-keyring"
	case host.Is("arch"):
		install = "run: sudo pacman -S gnome-keyring"
	}
	return Check{"keyring", Warning, fmt.Sprintf("%v; keys go to a file for your uid alone", err), install + ", and log in to a desktop session"}
}

func inotify(host sandbox.Host) Check {
	const consequence = "; saves from outside are noticed by short time-outs, which is slower"
	fd, err := unix.InotifyInit1(unix.IN_CLOEXEC)
	if err != nil {
		return Check{"inotify", Warning, "no inotify instance is left" + consequence, host.SetSysctl("fs.inotify.max_user_instances", "1024")}
	}
	defer unix.Close(fd)
	_, err = unix.InotifyAddWatch(fd, "/", unix.IN_CREATE)
	watches, _ := strconv.Atoi(host.Sysctl("fs.inotify.max_user_watches"))
	fix := host.SetSysctl("fs.inotify.max_user_watches", strconv.Itoa(max(2*watches, 524288)))
	switch {
	case errors.Is(err, unix.ENOSPC):
		return Check{"inotify", Warning, "no watch is left" + consequence, fix}
	case watches < wantedWatches:
		return Check{"inotify", Warning, fmt.Sprintf("only %d folders can be watched; beyond them%s", watches, consequence[1:]), fix}
	default:
		return Check{Code: "inotify", Status: OK, Detail: fmt.Sprintf("up to %d folders can be watched", watches)}
	}
}

func terminal() Check {
	cols, rows, err := term.GetSize(int(os.Stdin.Fd()))
	switch name := os.Getenv("TERM"); {
	case err != nil:
		return Check{"terminal", Warning, "there is none, so a run is headless and nothing can ask", "start belay in a terminal"}
	case name == "" || name == "dumb":
		return Check{"terminal", Warning, "TERM does not name one that can draw", "run: export TERM=xterm-256color"}
	case cols < 80 || rows < 24:
		return Check{"terminal", Warning, fmt.Sprintf("it is %d×%d", cols, rows), "make it at least 80×24"}
	default:
		return Check{Code: "terminal", Status: OK, Detail: fmt.Sprintf("%s, %d×%d", name, cols, rows)}
	}
}

// AppArmorProfile is the shipped profile, for the belay that is running.
func AppArmorProfile() (string, error) {
	path, err := os.Executable()
	if strings.ContainsAny(path, "\"\\*?[]{}^@\n") {
		err = fmt.Errorf("AppArmor would read %q as a pattern\nhint: install belay in /usr/local/bin", path)
	}
	return strings.Replace(assets.AppArmor, "/usr/bin/belay", path, 1), err
}
