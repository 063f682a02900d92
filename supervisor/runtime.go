package supervisor

import (
	"os"
	"runtime"
	"runtime/debug"
	"sync"
	"time"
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

// postponeCollection spares a short run a collection of the few megabytes that its start allocates.
var postponeCollection = sync.OnceFunc(func() {
	const percent, short = 400, 200 * time.Millisecond
	before := debug.SetGCPercent(percent)
	time.AfterFunc(short, func() { debug.SetGCPercent(before) })
})
