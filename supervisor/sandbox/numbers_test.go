package sandbox

import (
	"runtime"
	"testing"

	"golang.org/x/sys/unix"
)

// The numbers are written out from the kernel's own tables, apart from the constants that the filter uses.
func TestTheTableHasThisArchitecturesNumbers(t *testing.T) {
	const (
		allow  = unix.SECCOMP_RET_ALLOW
		eperm  = unix.SECCOMP_RET_ERRNO | uint32(unix.EPERM)
		eacces = unix.SECCOMP_RET_ERRNO | uint32(unix.EACCES)
		enosys = unix.SECCOMP_RET_ERRNO | uint32(unix.ENOSYS)
	)
	column := map[string]int{"amd64": 0, "arm64": 1}[runtime.GOARCH]
	arch := [...]uint32{0xc000003e, 0xc00000b7}[column]
	filter := compile(refusals(Tier{Shared: true, Ptrace: true}, false), nil, 0)
	for name, c := range map[string]struct {
		numbers [2]uint32
		args    [6]uint32
		want    uint32
	}{
		"read":              {[2]uint32{0, 63}, [6]uint32{}, allow},
		"mount":             {[2]uint32{165, 40}, [6]uint32{}, eperm},
		"pivot_root":        {[2]uint32{155, 41}, [6]uint32{}, eperm},
		"setns":             {[2]uint32{308, 268}, [6]uint32{}, eperm},
		"bpf":               {[2]uint32{321, 280}, [6]uint32{}, eperm},
		"ptrace":            {[2]uint32{101, 117}, [6]uint32{}, eperm},
		"keyctl":            {[2]uint32{250, 219}, [6]uint32{}, enosys},
		"io_uring_setup":    {[2]uint32{425, 425}, [6]uint32{}, enosys},
		"truncate":          {[2]uint32{76, 45}, [6]uint32{}, eacces},
		"openat":            {[2]uint32{257, 56}, [6]uint32{2: 0o1001}, allow},
		"openat to empty":   {[2]uint32{257, 56}, [6]uint32{2: 0o1000}, eacces},
		"TIOCSTI":           {[2]uint32{16, 29}, [6]uint32{1: 0x5412}, eperm},
		"TCGETS":            {[2]uint32{16, 29}, [6]uint32{1: 0x5401}, allow},
		"fork":              {[2]uint32{56, 220}, [6]uint32{17}, allow},
		"clone a namespace": {[2]uint32{56, 220}, [6]uint32{0x10000011}, eperm},
		"TCP":               {[2]uint32{41, 198}, [6]uint32{2, 1}, allow},
		"UDP":               {[2]uint32{41, 198}, [6]uint32{2, 2}, eacces},
	} {
		if got := evaluate(t, filter, arch, c.numbers[column], c.args); got != c.want {
			t.Errorf("%s: got %#x, want %#x", name, got, c.want)
		}
	}
	for _, other := range []uint32{unix.AUDIT_ARCH_I386, unix.AUDIT_ARCH_ARM, unix.AUDIT_ARCH_X86_64, unix.AUDIT_ARCH_AARCH64} {
		if got := evaluate(t, filter, other, 0, [6]uint32{}); other != arch && got != unix.SECCOMP_RET_KILL_PROCESS {
			t.Errorf("a call of architecture %#x: got %#x", other, got)
		}
	}
}
