package sandbox

import (
	"errors"
	"fmt"
	"os"
	"strings"

	"golang.org/x/sys/unix"
)

// The errors here say which layer cannot be had, and how to get it.

func sysctlIs(name, value string) bool {
	data, err := os.ReadFile("/proc/sys/" + strings.ReplaceAll(name, ".", "/"))
	return err == nil && strings.TrimSpace(string(data)) == value
}

func namespaceError(err error) error {
	hint := "in a container, allow user namespaces and mounts in its seccomp and AppArmor profiles"
	switch {
	case sysctlIs("kernel.apparmor_restrict_unprivileged_userns", "1"):
		hint = "AppArmor restricts them; give belay a profile with the rule `userns,`, or run: sudo sysctl kernel.apparmor_restrict_unprivileged_userns=0"
	case sysctlIs("kernel.unprivileged_userns_clone", "0"):
		hint = "run: sudo sysctl kernel.unprivileged_userns_clone=1"
	case errors.Is(err, unix.ENOSPC):
		hint = "their number is used up or zero; run: sudo sysctl user.max_user_namespaces=15000"
	}
	return fmt.Errorf("cannot use a user namespace: %w\nhint: %s", err, hint)
}

func fuseError(err error) error {
	hint := "load the module with `sudo modprobe fuse`; in a container, add --device /dev/fuse"
	if errors.Is(err, unix.EACCES) {
		hint = "run: sudo chmod 0666 /dev/fuse"
	}
	return fmt.Errorf("cannot use /dev/fuse: %w\nhint: %s", err, hint)
}

func landlockError(err error) error {
	return fmt.Errorf("cannot use Landlock: %w\nhint: it takes Linux 5.19 or later, with landlock in the lsm= boot option", err)
}

func seccompError(err error) error {
	hint := "it takes a kernel built with CONFIG_SECCOMP_FILTER"
	if errors.Is(err, unix.EBUSY) {
		hint = "a process can have only one, and something above belay holds it: run belay outside that container or sandbox, and on WSL2 turn mirrored networking off"
	}
	return fmt.Errorf("cannot get a seccomp listener: %w\nhint: %s", err, hint)
}
