package sandtest

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"runtime"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"
)

// testID is the uid and gid that root's tests run under.
const testID = 4243

// keep is the first process of the namespaces. It sets them up, starts the
// tests, mounts for them and reaps. The kernel ends every process left when it returns.
func keep() int {
	reasons := os.NewFile(3, "reasons")
	syscall.CloseOnExec(3)
	signals := make(chan os.Signal, 1)
	signal.Notify(signals, syscall.SIGINT, syscall.SIGTERM, syscall.SIGQUIT)
	mounts, tests, err := start()
	if err != nil {
		fmt.Fprint(reasons, err)
		return 1
	}
	_ = reasons.Close()
	go mounts.abortOnExit(tests.Pid)
	go func() {
		for s := range signals {
			_ = tests.Signal(s)
		}
	}()
	for {
		var status unix.WaitStatus
		pid, err := unix.Wait4(-1, &status, 0, nil)
		if pid == tests.Pid && status.Exited() {
			return status.ExitStatus()
		}
		if pid == tests.Pid || err != nil && !errors.Is(err, unix.EINTR) {
			return 1
		}
	}
}

func start() (*mounter, *os.Process, error) {
	syscall.Umask(0o022)
	if err := buildWorld(os.Getenv(scratchVariable), os.Getenv(moduleVariable)); err != nil {
		return nil, nil, err
	}
	mounts, err := serveMounts()
	if err != nil {
		return nil, nil, err
	}
	cmd := exec.Command(filepath.Join(Bin, filepath.Base(os.Args[0])), os.Args[1:]...)
	cmd.Dir = filepath.Join(Source, os.Getenv(packageVariable))
	cmd.Stdout, cmd.Stderr = os.Stdout, os.Stderr
	for _, entry := range os.Environ() {
		if !strings.HasPrefix(entry, stageVariable) {
			cmd.Env = append(cmd.Env, entry)
		}
	}
	cmd.Env = append(cmd.Env, stageVariable+"="+stageTests, "PATH="+reachablePath())
	if os.Getuid() == 0 {
		cmd.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: testID, Gid: testID}}
	}
	// Capabilities belong to a thread: this one passes none on, and the others still mount.
	runtime.LockOSThread()
	if err := unix.Prctl(unix.PR_CAP_AMBIENT, unix.PR_CAP_AMBIENT_CLEAR_ALL, 0, 0, 0); err != nil {
		return nil, nil, fmt.Errorf("drop capabilities: %w", err)
	}
	err = cmd.Start()
	return mounts, cmd.Process, err
}

func buildWorld(scratch, module string) error {
	if err := mount("", "/", "", unix.MS_REC|unix.MS_PRIVATE, ""); err != nil {
		return err
	}
	if err := raiseLoopback(); err != nil {
		return fmt.Errorf("bring loopback up: %w", err)
	}
	addInternet(scratch)
	if os.Getuid() == 0 {
		if err := addUser(scratch); err != nil {
			return err
		}
		if err := addFUSE(scratch); err != nil {
			return err
		}
		// systemd mounts this on users' machines. The tests that need it skip without it.
		_ = mount("fusectl", FUSEConnections, "fusectl", unix.MS_NOSUID|unix.MS_NODEV|unix.MS_NOEXEC, "")
	}
	// Relative paths still lead into the scratch folder once its own path is covered.
	return errors.Join(
		os.Chdir(scratch),
		bind(module, filepath.Join(scratch, Source)),
		bind("home", "/home"),
		bind("tmp", "/tmp"),
		mount("proc", "/proc", "proc", unix.MS_NOSUID|unix.MS_NODEV|unix.MS_NOEXEC, ""),
	)
}

func raiseLoopback() error {
	fd, err := unix.Socket(unix.AF_INET, unix.SOCK_DGRAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return err
	}
	defer unix.Close(fd)
	request, err := unix.NewIfreq("lo")
	if err != nil {
		return err
	}
	request.SetUint16(unix.IFF_UP)
	return unix.IoctlIfreq(fd, unix.SIOCSIFFLAGS, request)
}

// addUser hands the scratch folders to the test user, and gives them the name
// that programs such as git and node look up.
func addUser(scratch string) error {
	for _, top := range []string{"home", "tmp"} {
		err := filepath.WalkDir(filepath.Join(scratch, top), func(path string, _ fs.DirEntry, err error) error {
			return errors.Join(err, os.Lchown(path, testID, testID))
		})
		if err != nil {
			return err
		}
	}
	for name, line := range map[string]string{
		"passwd": fmt.Sprintf("tester:x:%d:%d:Tester:%s:/bin/sh\n", testID, testID, Home),
		"group":  fmt.Sprintf("tester:x:%d:\n", testID),
	} {
		system, own := filepath.Join("/etc", name), filepath.Join(scratch, name)
		others, err := os.ReadFile(system)
		if err != nil {
			return err
		}
		if err := errors.Join(os.WriteFile(own, append([]byte(line), others...), 0o644), bind(own, system)); err != nil {
			return err
		}
	}
	return nil
}

// addFUSE covers a /dev/fuse that only root may open with the one that users have.
func addFUSE(scratch string) error {
	var device unix.Stat_t
	if present := unix.Stat("/dev/fuse", &device) == nil; !present || device.Mode&0o006 == 0o006 {
		return nil
	}
	dir := filepath.Join(scratch, "dev")
	if err := errors.Join(os.Mkdir(dir, 0o755), mount("tmpfs", dir, "tmpfs", 0, "size=4k")); err != nil {
		return err
	}
	node := filepath.Join(dir, "fuse")
	return errors.Join(unix.Mknod(node, unix.S_IFCHR, int(device.Rdev)), os.Chmod(node, 0o666), bind(node, "/dev/fuse"))
}

// reachablePath is Bin, then what the test user can reach of the caller's PATH.
func reachablePath() string {
	dirs := []string{Bin}
	for _, dir := range filepath.SplitList(os.Getenv("PATH")) {
		if filepath.IsAbs(dir) && openToAll(dir) {
			dirs = append(dirs, dir)
		}
	}
	return strings.Join(dirs, ":")
}

func openToAll(dir string) bool {
	info, err := os.Stat(dir)
	return err == nil && info.Mode()&0o001 != 0 && (dir == "/" || openToAll(filepath.Dir(dir)))
}

func bind(from, to string) error { return mount(from, to, "", unix.MS_BIND|unix.MS_REC, "") }

func mount(source, target, kind string, flags uintptr, data string) error {
	if err := unix.Mount(source, target, kind, flags, data); err != nil {
		return fmt.Errorf("mount %s: %w", target, err)
	}
	return nil
}
