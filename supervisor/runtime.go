package supervisor

import (
	"os"
	"runtime"
	"runtime/debug"
	"sync"
)

// waiters is how many threads spend a busy run in system calls: those that wait
// for FUSE, for seccomp and for inotify.
const waiters = 3

// makeRoomForWaiters gives each waiter a processor to keep. With none idle, the
// runtime takes it away at each wait, and wakes another thread to no purpose.
var makeRoomForWaiters = sync.OnceFunc(func() {
	if os.Getenv("GOMAXPROCS") == "" {
		runtime.GOMAXPROCS(runtime.GOMAXPROCS(0) + waiters)
	}
})

// postponeCollection spares the start a collection of the few megabytes that it allocates.
func postponeCollection() (resume func()) {
	const percent = 400
	before := debug.SetGCPercent(percent)
	return func() { debug.SetGCPercent(before) }
}
