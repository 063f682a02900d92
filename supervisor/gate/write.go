package gate

import (
	"context"
	"path/filepath"
	"strings"

	"golang.org/x/sys/unix"

	"belay/policy"
	"belay/supervisor/sandbox"
)

// A read-only mount refuses a change without telling anyone. These traps only
// watch, so that such a refusal reaches the feed; the kernel always has the call.

// noDirfd stands for the dirfd of a call that takes none.
const noDirfd = -1

// change is a call that changes the path in one of its arguments.
type change struct {
	number      uint32
	op          policy.Op
	dirfd, path int
	// flags, if not 0, is the argument that holds open's flags.
	flags uint32
}

func writeRoutes() []route {
	changes := append(olderChanges(),
		change{unix.SYS_OPENAT, policy.OpWrite, 0, 1, 2},
		change{unix.SYS_TRUNCATE, policy.OpWrite, noDirfd, 0, 0},
		change{unix.SYS_MKDIRAT, policy.OpCreate, 0, 1, 0},
		change{unix.SYS_SYMLINKAT, policy.OpCreate, 1, 2, 0},
		change{unix.SYS_LINKAT, policy.OpCreate, 2, 3, 0},
		change{unix.SYS_UNLINKAT, policy.OpDelete, 0, 1, 0},
		change{unix.SYS_RENAMEAT, policy.OpRename, 2, 3, 0},
		change{unix.SYS_RENAMEAT2, policy.OpRename, 2, 3, 0},
		change{unix.SYS_FCHMODAT, policy.OpChmod, 0, 1, 0},
	)
	var routes []route
	for _, ch := range changes {
		match := sandbox.Match{Call: ch.number}
		if ch.flags != 0 {
			match.When = []sandbox.Condition{sandbox.AnyOf(ch.flags, unix.O_WRONLY|unix.O_RDWR|unix.O_CREAT|unix.O_TRUNC)}
		}
		routes = append(routes, route{
			Match:  match,
			glance: func(c *call) bool { return c.gate.box.ReadOnly(filepath.Clean(ch.target(c))) },
			handle: ch.report,
		})
	}
	return routes
}

// target is the absolute path that the call names, or "" if it cannot be read.
func (ch change) target(c *call) string {
	path, err := c.memory().path(c.Args[ch.path])
	if err != nil || path == "" {
		return ""
	}
	dirfd := unix.AT_FDCWD
	if ch.dirfd != noDirfd {
		dirfd = c.intArg(ch.dirfd)
	}
	path, _ = c.absolute(dirfd, path)
	return path
}

func (ch change) report(c *call) Answer {
	dir, name := filepath.Split(strings.TrimRight(ch.target(c), "/"))
	var path string
	var err error
	if ch.op == policy.OpWrite || ch.op == policy.OpChmod {
		path, err = c.resolve(unix.AT_FDCWD, dir+name)
	} else {
		path, err = c.resolve(unix.AT_FDCWD, dir)
		path = filepath.Join(path, name)
	}
	if err != nil || !c.gate.box.ReadOnly(path) {
		return proceed
	}
	// mkdir -p and rm -f try what is already so, and nothing is refused.
	var stat unix.Stat_t
	exists := unix.Lstat(c.gate.box.Outside(path), &stat) == nil
	op := ch.op
	switch {
	case op == policy.OpRename && exists:
		op = policy.OpWrite
	case op == policy.OpRename, !exists && ch.flags != 0 && c.Args[ch.flags]&unix.O_CREAT != 0:
		op = policy.OpCreate
	case exists == (op == policy.OpCreate):
		return proceed
	}
	c.decide(func(ctx context.Context) Answer {
		c.gate.handlers.Refused(ctx, policy.Request{Kind: policy.KindFile, Op: op, PID: c.pid, Path: path})
		return proceed
	})
	return proceed
}
