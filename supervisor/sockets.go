package supervisor

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"golang.org/x/sys/unix"

	"belay/internal/posix"
	"belay/policy"
	"belay/supervisor/gate"
	"belay/supervisor/inner"
	"belay/supervisor/sandbox"
)

// connectUnix leaves the sandbox's own sockets to the kernel. One of the host's
// is judged, and if it is allowed the supervisor makes the connection: the
// socket's folder need never be opened.
func (r *Run) connectUnix(ctx context.Context, pid, fd int, path string) gate.Answer {
	if path == inner.Socket {
		return r.connectInner(pid, fd)
	}
	if strings.HasPrefix(path, "@") {
		return r.connectAbstract(ctx, pid, fd, path)
	}
	mount := r.box.MountOf(path)
	host, hostPath, err := openSocket(path)
	if err == nil {
		defer host.Close()
	}
	switch unreachable := err != nil || r.isHidden(hostPath); {
	case unreachable && r.tier.Shared:
		return gate.Answer{Errno: unix.ENOENT}
	case unreachable || !r.tier.Shared && r.listensInside(path):
		return gate.Answer{Continue: true}
	}
	if !r.ownSockets.has(hostPath) && !r.Decide(ctx, policy.Request{Kind: policy.KindSocket, Op: policy.OpConnect, PID: pid, Path: hostPath}).Permits() {
		if mount == sandbox.Served || posix.Within(path, r.info.Workspace) {
			// It may be left over from an earlier run, and this is what makes its owner clear it away.
			return gate.Answer{Errno: unix.ECONNREFUSED}
		}
		return gate.Answer{Errno: unix.EACCES}
	}
	return answerOf(unix.Connect(fd, &unix.SockaddrUnix{Name: fmt.Sprintf("/proc/self/fd/%d", host.Fd())}))
}

// openSocket pins the host's socket at a path, so that the one judged is the one reached.
func openSocket(path string) (*os.File, string, error) {
	file, err := os.OpenFile(path, unix.O_PATH, 0)
	if err != nil {
		return nil, "", err
	}
	if info, err := file.Stat(); err != nil || info.Mode().Type() != os.ModeSocket {
		return nil, "", errors.Join(unix.ENOTSOCK, file.Close())
	}
	resolved, err := os.Readlink(fmt.Sprintf("/proc/self/fd/%d", file.Fd()))
	if err != nil {
		return nil, "", errors.Join(err, file.Close())
	}
	return file, resolved, nil
}

// listensInside reports whether the socket at a path was bound in the sandbox.
func (r *Run) listensInside(path string) bool {
	switch r.box.MountOf(path) {
	case sandbox.Scratch:
		_, err := os.Lstat(r.box.Outside(path))
		return err == nil
	case sandbox.Served, sandbox.Direct:
		// The table has each path as it was given to bind, which may be relative.
		table, _ := os.ReadFile(fmt.Sprintf("/proc/%d/net/unix", r.box.HostPID()))
		name := filepath.Base(path) + "\n"
		return strings.Contains(string(table), "/"+name) || strings.Contains(string(table), " "+name)
	default:
		return false
	}
}
