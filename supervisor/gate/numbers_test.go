package gate

import (
	"runtime"
	"slices"
	"testing"

	"belay/supervisor/sandbox"
)

// The numbers are written out from the kernel's own tables. A call that an architecture lacks is 0.
func TestTheTableHasThisArchitecturesNumbers(t *testing.T) {
	column := map[string]int{"amd64": 0, "arm64": 1}[runtime.GOARCH]
	traps := Traps(sandbox.Tier{Shared: true})
	for name, numbers := range map[string][2]uint32{
		"execve": {59, 221}, "execveat": {322, 281}, "connect": {42, 203}, "bind": {49, 200}, "listen": {50, 201},
		"kill": {62, 129}, "tkill": {200, 130}, "tgkill": {234, 131}, "rt_sigqueueinfo": {129, 138}, "pidfd_send_signal": {424, 424},
		"openat": {257, 56}, "mkdirat": {258, 34}, "unlinkat": {263, 35}, "renameat2": {316, 276}, "open": {2, 0}, "unlink": {87, 0},
	} {
		if call := numbers[column]; call != 0 && !slices.ContainsFunc(traps, func(m sandbox.Match) bool { return m.Call == call }) {
			t.Errorf("%s (%d) is not trapped", name, call)
		}
	}
}
