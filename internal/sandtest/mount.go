package sandtest

import (
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"golang.org/x/sys/unix"
)

// Tmpfs returns a new folder on a file system of its own that holds size bytes.
func Tmpfs(tb testing.TB, size int) string {
	tb.Helper()
	Need(tb)
	dir := tb.TempDir()
	data := fmt.Sprintf("size=%d,mode=755,uid=%d,gid=%d", size, os.Getuid(), os.Getgid())
	mountFor(tb, request{Source: "test", Dir: dir, Kind: "tmpfs", Data: data}, nil)
	return dir
}

// Resize changes how many bytes a folder from Tmpfs holds.
func Resize(tb testing.TB, dir string, size int) {
	tb.Helper()
	if err := ask(request{Dir: dir, Flags: unix.MS_REMOUNT, Data: fmt.Sprintf("size=%d", size)}, nil); err != nil {
		tb.Fatal(err)
	}
}

// FUSE mounts a new connection on dir and returns its descriptor, which the
// caller serves and closes. options makes the data argument of mount(2); nil
// gives the least that the kernel takes. The mount goes when the test ends.
func FUSE(tb testing.TB, dir string, options func(fd, uid, gid int) string) int {
	tb.Helper()
	NeedFUSE(tb)
	fd, err := unix.Open("/dev/fuse", unix.O_RDWR|unix.O_CLOEXEC, 0)
	if err != nil {
		tb.Fatal(err)
	}
	data := fmt.Sprintf("rootmode=40000,user_id=%d,group_id=%d", os.Getuid(), os.Getgid())
	if options != nil {
		data = options(fd, os.Getuid(), os.Getgid())
	}
	mountFor(tb, request{Source: "test", Dir: dir, Kind: "fuse", Data: data}, unix.UnixRights(fd))
	return fd
}

// Bind makes from appear at to until the test ends.
func Bind(tb testing.TB, from, to string) {
	tb.Helper()
	Need(tb)
	mountFor(tb, request{Source: from, Dir: to, Flags: unix.MS_BIND}, nil)
}

// Unmount takes a mount away before its test ends. A FUSE server sees its connection close.
func Unmount(tb testing.TB, dir string) {
	tb.Helper()
	if err := ask(request{Dir: dir, Unmount: true}, nil); err != nil {
		tb.Error(err)
	}
}

// request asks the keeper for one mount call, since the tests have no capabilities.
type request struct {
	Source, Dir, Kind, Data string
	Flags                   uintptr
	Unmount                 bool
}

func mountFor(tb testing.TB, r request, rights []byte) {
	tb.Helper()
	if err := ask(r, rights); err != nil {
		tb.Fatal(err)
	}
	tb.Cleanup(func() { Unmount(tb, r.Dir) })
}

func ask(r request, rights []byte) error {
	if !filepath.IsAbs(r.Dir) {
		return fmt.Errorf("the mount point %s is not an absolute path", r.Dir)
	}
	message, err := json.Marshal(r)
	if err != nil {
		return err
	}
	conn, err := net.DialUnix("unixpacket", nil, &net.UnixAddr{Name: socketPath})
	if err != nil {
		return err
	}
	defer conn.Close()
	if _, _, err := conn.WriteMsgUnix(message, rights, nil); err != nil {
		return err
	}
	reply := make([]byte, unix.PathMax)
	n, err := conn.Read(reply)
	if err == nil && string(reply[:n]) != done {
		return errors.New(string(reply[:n]))
	}
	return err
}

const done = "done"

// mounter is the keeper's side. It maps each mount point to its unmount flags.
type mounter struct {
	mu      sync.Mutex
	mounted map[string]int
}

func serveMounts() (*mounter, error) {
	listener, err := net.ListenUnix("unixpacket", &net.UnixAddr{Name: socketPath})
	if err != nil {
		return nil, err
	}
	m := &mounter{mounted: map[string]int{}}
	go func() {
		for {
			conn, err := listener.AcceptUnix()
			if err != nil {
				return
			}
			reply := done
			if err := m.answer(conn); err != nil {
				reply = err.Error()
			}
			_, _ = conn.Write([]byte(reply))
			_ = conn.Close()
		}
	}()
	return m, os.Chmod(socketPath, 0o666)
}

func (m *mounter) answer(conn *net.UnixConn) error {
	message, rights := make([]byte, 4*unix.PathMax), make([]byte, unix.CmsgSpace(4))
	n, rightsLen, _, _, err := conn.ReadMsgUnix(message, rights)
	if err != nil {
		return err
	}
	var r request
	if err := json.Unmarshal(message[:n], &r); err != nil {
		return err
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	if r.Unmount {
		return m.unmount(r.Dir)
	}
	flags := unix.MNT_DETACH
	if r.Kind == "fuse" {
		fd, err := receivedFD(rights[:rightsLen])
		if err != nil {
			return err
		}
		defer unix.Close(fd)
		// Of two fd options the kernel looks both up, so the test's number must go.
		options := []string{fmt.Sprintf("fd=%d", fd)}
		for option := range strings.SplitSeq(r.Data, ",") {
			if !strings.HasPrefix(option, "fd=") {
				options = append(options, option)
			}
		}
		r.Data, flags = strings.Join(options, ","), flags|unix.MNT_FORCE
	}
	if err := mount(r.Source, r.Dir, r.Kind, r.Flags|unix.MS_NOSUID|unix.MS_NODEV, r.Data); err != nil {
		return err
	}
	m.mounted[r.Dir] = flags
	return nil
}

func receivedFD(rights []byte) (int, error) {
	messages, err := unix.ParseSocketControlMessage(rights)
	if err != nil || len(messages) != 1 {
		return 0, errors.New("no descriptor came with the request")
	}
	fds, err := unix.ParseUnixRights(&messages[0])
	if err != nil {
		return 0, err
	}
	return fds[0], nil
}

func (m *mounter) unmount(dir string) error {
	flags, ok := m.mounted[dir]
	if !ok {
		return nil
	}
	delete(m.mounted, dir)
	if err := unix.Unmount(dir, flags); err != nil {
		return fmt.Errorf("unmount %s: %w", dir, err)
	}
	return nil
}

// abortOnExit frees a test binary that died while it waited on its own FUSE
// server. The waiting thread cannot be killed and keeps the connection open, so
// the process would stay half dead for good.
func (m *mounter) abortOnExit(pid int) {
	for range time.Tick(time.Second) {
		if !dying(pid) {
			continue
		}
		m.mu.Lock()
		for dir := range m.mounted {
			_ = m.unmount(dir)
		}
		m.mu.Unlock()
	}
}

// dying reports whether the main thread has exited or has SIGKILL pending.
func dying(pid int) bool {
	status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))
	var pending uint64
	_, rest, _ := strings.Cut(string(status), "SigPnd:")
	_, _ = fmt.Sscanf(rest, "%x", &pending)
	return pending&(1<<(unix.SIGKILL-1)) != 0 || strings.Contains(string(status), "State:\tZ")
}
