package sandbox

import (
	"unsafe"

	"golang.org/x/sys/unix"
)

// Match picks out a system call whose arguments meet every condition.
type Match struct {
	Call uint32
	When []Condition
}

// Condition tests the low 32 bits of an argument, which is all that the kernel
// reads of an int.
type Condition struct {
	Arg   uint32
	Test  uint16
	Value uint32
	Not   bool
}

// Equal holds when the argument has the value.
func Equal(arg, value uint32) Condition { return Condition{Arg: arg, Test: unix.BPF_JEQ, Value: value} }

// Unequal holds when the argument has any other value.
func Unequal(arg, value uint32) Condition {
	return Condition{Arg: arg, Test: unix.BPF_JEQ, Value: value, Not: true}
}

// AnyOf holds when the argument has any of the bits.
func AnyOf(arg, bits uint32) Condition { return Condition{Arg: arg, Test: unix.BPF_JSET, Value: bits} }

// NoneOf holds when the argument has none of the bits.
func NoneOf(arg, bits uint32) Condition {
	return Condition{Arg: arg, Test: unix.BPF_JSET, Value: bits, Not: true}
}

// Offsets in struct seccomp_data, on a little-endian machine.
const (
	offsetCall = 0
	offsetArch = 4
	offsetArgs = 16
)

func load(offset uint32) unix.SockFilter {
	return unix.SockFilter{Code: unix.BPF_LD | unix.BPF_W | unix.BPF_ABS, K: offset}
}

func jump(test uint16, value uint32, ifTrue, ifFalse int) unix.SockFilter {
	return unix.SockFilter{Code: unix.BPF_JMP | test | unix.BPF_K, K: value, Jt: uint8(ifTrue), Jf: uint8(ifFalse)}
}

func result(action uint32) unix.SockFilter {
	return unix.SockFilter{Code: unix.BPF_RET | unix.BPF_K, K: action}
}

// compile makes the filter. Its length costs little: the kernel notes which
// calls are always allowed and does not run it for them.
func compile(refused []refusal, traps []Match, trap uint32) []unix.SockFilter {
	const unknown = unix.SECCOMP_RET_ERRNO | uint32(unix.ENOSYS)
	program := []unix.SockFilter{
		// Other ABIs number their calls differently. x32 shares the arch, and sets a high bit.
		load(offsetArch), jump(unix.BPF_JEQ, nativeArch, 1, 0), result(unix.SECCOMP_RET_KILL_PROCESS),
		load(offsetCall), jump(unix.BPF_JGT, lastKnownCall, 0, 1), result(unknown),
	}
	for _, r := range refused {
		program = append(program, r.compile(unix.SECCOMP_RET_ERRNO|uint32(r.errno))...)
	}
	for _, m := range traps {
		program = append(program, m.compile(trap)...)
	}
	return append(program, result(unix.SECCOMP_RET_ALLOW))
}

// compile expects the call's number in the accumulator, and leaves it there.
func (m Match) compile(action uint32) []unix.SockFilter {
	if len(m.When) == 0 {
		return []unix.SockFilter{jump(unix.BPF_JEQ, m.Call, 0, 1), result(action)}
	}
	block := []unix.SockFilter{jump(unix.BPF_JEQ, m.Call, 0, 2*len(m.When)+2)}
	for i, c := range m.When {
		pass, fail := 0, 2*(len(m.When)-i)-1
		if c.Not {
			pass, fail = fail, pass
		}
		block = append(block, load(offsetArgs+8*c.Arg), jump(c.Test, c.Value, pass, fail))
	}
	return append(block, result(action), load(offsetCall))
}

// installFilter puts the calling thread under the filter and returns its listener if the flags ask for one.
func installFilter(filter []unix.SockFilter, flags uintptr) (int, error) {
	program := unix.SockFprog{Len: uint16(len(filter)), Filter: &filter[0]}
	fd, _, errno := unix.Syscall(unix.SYS_SECCOMP, unix.SECCOMP_SET_MODE_FILTER, flags, uintptr(unsafe.Pointer(&program)))
	if errno != 0 {
		return 0, errno
	}
	return int(fd), nil
}
