package supervisor

import (
	"os"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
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

// returnMemoryInLulls gives back what a burst of work has left. The runtime would
// keep twice the live heap, for as long as the agent waits for its user.
var returnMemoryInLulls = sync.OnceFunc(func() {
	go func() {
		var lulls lullFinder
		allocated := []metrics.Sample{{Name: "/gc/heap/allocs:bytes"}}
		for range time.Tick(time.Second) {
			if metrics.Read(allocated); lulls.begins(allocated[0].Value.Uint64()) {
				debug.FreeOSMemory()
			}
		}
	}()
})

// A burst allocates more than burstBytes in all, and a lull less than lullBytes in a second.
const burstBytes, lullBytes = 16 << 20, 256 << 10

// lullFinder holds the bytes that had been allocated a second ago, and at the last lull.
type lullFinder struct{ before, atLull uint64 }

// begins reports whether this is the first quiet second after a burst.
func (f *lullFinder) begins(allocated uint64) bool {
	begins := allocated-f.before < lullBytes && allocated-f.atLull > burstBytes
	if f.before = allocated; begins {
		f.atLull = allocated
	}
	return begins
}
