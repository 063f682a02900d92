package rpc

import (
	"os"
	"syscall"
)

// Status is how a peer's process ended, as a shell gives it.
func Status(state *os.ProcessState) int {
	if status, ok := state.Sys().(syscall.WaitStatus); ok && status.Signaled() {
		return 128 + int(status.Signal())
	}
	return state.ExitCode()
}
