package sandbox

import (
	"encoding/binary"
	"slices"
	"testing"

	"golang.org/x/net/bpf"
	"golang.org/x/sys/unix"
	"pgregory.net/rapid"
)

// evaluate runs a filter on one call. The end-to-end tests ask the real kernel.
func evaluate(t rapid.TB, filter []unix.SockFilter, arch, call uint32, args [6]uint32) uint32 {
	var program []bpf.Instruction
	for _, f := range filter {
		program = append(program, bpf.RawInstruction{Op: f.Code, Jt: f.Jt, Jf: f.Jf, K: f.K}.Disassemble())
	}
	vm, err := bpf.NewVM(program)
	if err != nil {
		t.Fatal(err)
	}
	// This machine loads words in network order.
	data := make([]byte, 64)
	binary.BigEndian.PutUint32(data[offsetCall:], call)
	binary.BigEndian.PutUint32(data[offsetArch:], arch)
	for i, arg := range args {
		binary.BigEndian.PutUint32(data[offsetArgs+8*i:], arg)
	}
	action, err := vm.Run(data)
	if err != nil {
		t.Fatal(err)
	}
	return uint32(action)
}

func (m Match) holds(call uint32, args [6]uint32) bool {
	return call == m.Call && !slices.ContainsFunc(m.When, func(c Condition) bool {
		return c.Not == (c.Test == unix.BPF_JEQ && args[c.Arg] == c.Value || c.Test == unix.BPF_JSET && args[c.Arg]&c.Value != 0)
	})
}

func TestTheFilterMeansWhatItsTableSays(t *testing.T) {
	table := refusals(Tier{Shared: true, Ptrace: true}, false)
	trap := Match{Call: unix.SYS_KILL, When: []Condition{Unequal(1, 0), Unequal(1, 2)}}
	filter := compile(table, []Match{trap}, unix.SECCOMP_RET_USER_NOTIF)
	values := rapid.SampledFrom([]uint32{0, 1, 2, 4, 10, 15, 16, unix.AF_VSOCK, unix.TIOCSTI, unix.CLONE_NEWUSER | 17})
	rapid.Check(t, func(t *rapid.T) {
		args := [6]uint32(rapid.SliceOfN(values, 6, 6).Draw(t, "args"))
		for _, call := range []uint32{unix.SYS_READ, unix.SYS_KILL, unix.SYS_SOCKET, unix.SYS_IOCTL, unix.SYS_CLONE, rapid.SampledFrom(table).Draw(t, "row").Call} {
			want := uint32(unix.SECCOMP_RET_ALLOW)
			if i := slices.IndexFunc(table, func(r refusal) bool { return r.holds(call, args) }); i >= 0 {
				want = unix.SECCOMP_RET_ERRNO | uint32(table[i].errno)
			} else if trap.holds(call, args) {
				want = unix.SECCOMP_RET_USER_NOTIF
			}
			if got := evaluate(t, filter, nativeArch, call, args); got != want {
				t.Fatalf("call %d: got %#x, want %#x", call, got, want)
			}
		}
	})
}

func TestOtherABIsAndVsockAreClosed(t *testing.T) {
	const x32 = 0x40000000
	filter := compile(refusals(Tier{}, true), nil, 0)
	for name, c := range map[string]struct{ arch, call, arg, want uint32 }{
		"i386":  {unix.AUDIT_ARCH_I386, 11, 0, unix.SECCOMP_RET_KILL_PROCESS},
		"x32":   {nativeArch, x32 | 520, 0, unix.SECCOMP_RET_ERRNO | uint32(unix.ENOSYS)},
		"vsock": {nativeArch, unix.SYS_SOCKET, unix.AF_VSOCK, unix.SECCOMP_RET_ERRNO | uint32(unix.EAFNOSUPPORT)},
		"inet":  {nativeArch, unix.SYS_SOCKET, unix.AF_INET, unix.SECCOMP_RET_ALLOW},
	} {
		if got := evaluate(t, filter, c.arch, c.call, [6]uint32{c.arg}); got != c.want {
			t.Errorf("%s: got %#x, want %#x", name, got, c.want)
		}
	}
}
