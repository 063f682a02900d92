package sandbox

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"golang.org/x/sys/unix"
)

// MissingError says which layer cannot be had, why, and how to get it.
type MissingError struct {
	Layer      Layer
	Cause, Fix string
}

func (e *MissingError) Error() string { return e.Cause + "\nhint: " + e.Fix }

// Host is what a fix depends on.
type Host struct {
	// Family is the distribution and those that it is like, as /etc/os-release names them.
	Family         []string
	Name           string
	Container, WSL bool
	// Sysctl reads a kernel setting.
	Sysctl func(name string) string
}

// ThisHost looks at the machine that belay runs on.
func ThisHost() Host {
	read := func(path string) string { data, _ := os.ReadFile(path); return strings.TrimSpace(string(data)) }
	h := Host{Sysctl: func(name string) string { return read("/proc/sys/" + strings.ReplaceAll(name, ".", "/")) }}
	for line := range strings.Lines(read("/etc/os-release")) {
		key, value, _ := strings.Cut(strings.TrimSpace(line), "=")
		if value = strings.Trim(value, `"'`); key == "ID" || key == "ID_LIKE" {
			h.Family = append(h.Family, strings.Fields(value)...)
		} else if key == "PRETTY_NAME" {
			h.Name = value
		}
	}
	h.Container = unix.Access("/.dockerenv", unix.F_OK) == nil || unix.Access("/run/.containerenv", unix.F_OK) == nil
	h.WSL = strings.Contains(strings.ToLower(h.Sysctl("kernel.osrelease")), "microsoft")
	return h
}

// Is reports whether the distribution is, or is like, one of those named.
func (h Host) Is(ids ...string) bool {
	return slices.ContainsFunc(ids, func(id string) bool { return slices.Contains(h.Family, id) })
}

// SetSysctl is the command that changes a kernel setting for good.
func (h Host) SetSysctl(name, value string) string {
	if h.Is("nixos") {
		return fmt.Sprintf(`add boot.kernel.sysctl."%s" = %s; to configuration.nix, and rebuild`, name, value)
	}
	return fmt.Sprintf("run: echo %s=%s | sudo tee -a /etc/sysctl.d/60-belay.conf && sudo sysctl --system", name, value)
}

// Fix says how to get a layer that failed with err.
func (h Host) Fix(layer Layer, err error) string {
	switch layer {
	case Namespaces:
		return h.fixNamespaces(err)
	case FUSE:
		return h.fixFUSE(err)
	case Landlock:
		return h.fixLandlock(err)
	default:
		switch {
		case !errors.Is(err, unix.EBUSY):
			return "it takes a kernel built with CONFIG_SECCOMP_FILTER"
		case h.WSL:
			return `mirrored networking holds the only one: set networkingMode=nat in %UserProfile%\.wslconfig, and run wsl --shutdown`
		default:
			return "a process can have only one, and something above belay holds it: run belay outside that container or sandbox"
		}
	}
}

func (h Host) fixNamespaces(err error) string {
	switch {
	case errors.Is(err, unix.ENOSPC):
		return "their number is used up or zero; " + h.SetSysctl("user.max_user_namespaces", "15000")
	case h.Sysctl("kernel.unprivileged_userns_clone") == "0":
		return h.SetSysctl("kernel.unprivileged_userns_clone", "1")
	case h.Container:
		return "start the container with --security-opt seccomp=unconfined --security-opt apparmor=unconfined --security-opt systempaths=unconfined --device /dev/fuse"
	case h.Sysctl("kernel.apparmor_restrict_unprivileged_userns") == "1":
		return "AppArmor restricts them; run: belay doctor --apparmor | sudo tee /etc/apparmor.d/belay && sudo apparmor_parser -r /etc/apparmor.d/belay"
	default:
		return "a security module or an outer sandbox forbids them, or the kernel lacks CONFIG_USER_NS: look for a denial in `sudo dmesg`"
	}
}

func (h Host) fixFUSE(err error) string {
	switch {
	case errors.Is(err, unix.EACCES):
		return "run: sudo chmod 0666 /dev/fuse"
	case h.Container:
		return "start the container with --device /dev/fuse"
	case h.Is("nixos"):
		return `add boot.kernelModules = [ "fuse" ]; to configuration.nix, and rebuild`
	case h.Is("alpine"):
		return "run: echo fuse | doas tee -a /etc/modules && doas modprobe fuse"
	default:
		return "run: echo fuse | sudo tee /etc/modules-load.d/fuse.conf && sudo modprobe fuse"
	}
}

func (h Host) fixLandlock(err error) string {
	const modules = "lsm=landlock,$(cat /sys/kernel/security/lsm)"
	switch {
	case h.WSL:
		return "run wsl --update in Windows"
	case errors.Is(err, unix.EOPNOTSUPP) && h.Is("fedora", "rhel"):
		return `it is turned off; run: sudo grubby --update-kernel=ALL --args="` + modules + `", and reboot`
	case errors.Is(err, unix.EOPNOTSUPP) && h.Is("debian", "ubuntu"):
		return "it is turned off; add " + modules + " to GRUB_CMDLINE_LINUX in /etc/default/grub, run sudo update-grub, and reboot"
	case errors.Is(err, unix.EOPNOTSUPP):
		return "it is turned off; add " + modules + " to the kernel's command line, and reboot"
	case h.Is("ubuntu") && !h.Container:
		return "it takes Linux 5.19 or later; run: sudo apt install linux-generic-hwe-$(lsb_release -rs), and reboot"
	default:
		return "it takes Linux 5.19 or later, built with CONFIG_SECURITY_LANDLOCK"
	}
}

// layerError is a layer's failure, before anyone has looked for its fix. PID 1
// may by then have left the host's files behind.
type layerError struct {
	layer Layer
	err   error
}

func (e layerError) Error() string {
	return map[Layer]string{
		Namespaces: "cannot use a user namespace", FUSE: "cannot use /dev/fuse",
		Landlock: "cannot use Landlock", Listener: "cannot get a seccomp listener",
	}[e.layer] + ": " + e.err.Error()
}

func (e layerError) Unwrap() error { return e.err }

func missing(layer Layer, cause string, err error) error {
	return &MissingError{Layer: layer, Cause: cause, Fix: ThisHost().Fix(layer, err)}
}
