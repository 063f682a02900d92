package gate

import (
	"unsafe"

	"golang.org/x/sys/unix"
)

// ntARMSystemCall is the register set that holds the call's number.
const ntARMSystemCall = 0x404

// skipCall makes the call at which a thread is stopped return errno, or 0, without running.
func skipCall(tid int, errno unix.Errno) error {
	var regs unix.PtraceRegs
	if err := unix.PtraceGetRegs(tid, &regs); err != nil {
		return err
	}
	regs.Regs[0] = -uint64(errno)
	if err := unix.PtraceSetRegs(tid, &regs); err != nil {
		return err
	}
	none := [4]byte{0xff, 0xff, 0xff, 0xff}
	set := unix.Iovec{Base: &none[0], Len: uint64(len(none))}
	if _, _, failed := unix.Syscall6(unix.SYS_PTRACE, unix.PTRACE_SETREGSET, uintptr(tid), ntARMSystemCall, uintptr(unsafe.Pointer(&set)), 0, 0); failed != 0 {
		return failed
	}
	return nil
}
