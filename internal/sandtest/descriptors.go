package sandtest

import (
	"syscall"
	"testing"
)

// Starve lets this process open nothing until feed is called. The test must not be parallel.
func Starve(tb testing.TB) (feed func()) {
	tb.Helper()
	var limit syscall.Rlimit
	if err := syscall.Getrlimit(syscall.RLIMIT_NOFILE, &limit); err != nil {
		tb.Fatal(err)
	}
	set := func(to syscall.Rlimit) {
		if err := syscall.Setrlimit(syscall.RLIMIT_NOFILE, &to); err != nil {
			tb.Fatal(err)
		}
	}
	set(syscall.Rlimit{Max: limit.Max})
	return func() { set(limit) }
}
