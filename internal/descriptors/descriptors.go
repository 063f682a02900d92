// Package descriptors shares out the supervisor's limit on open files, so that a
// sandbox which takes all it can leaves an eighth for judging and recording. Start with Check.
package descriptors

import (
	"fmt"
	"sync"

	"golang.org/x/sys/unix"
)

// least is the lowest limit of which an eighth is enough.
const least = 1024

// limit is the hard one, to which Go has raised the soft one.
var limit = sync.OnceValue(func() int {
	l := unix.Rlimit{Max: least}
	_ = unix.Getrlimit(unix.RLIMIT_NOFILE, &l)
	return int(min(l.Max, 1<<17))
})

// Check fails if the limit is too low for a run.
func Check() error {
	if limit() < least {
		return fmt.Errorf("a run needs %d open files, and the hard limit is %d\nhint: start belay where ulimit -Hn is higher", least, limit())
	}
	return nil
}

// Files is how many files the sandbox may have open. Their locks may take a quarter as many again.
func Files() int { return limit() / 2 }

// Connections is how many may be open or waiting at once. Each takes two descriptors.
func Connections() int { return min(limit()/8, 4096) }
