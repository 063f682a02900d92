package sandtest

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"
)

// What the keeper learns from its environment.
const (
	scratchVariable = "BELAY_SANDTEST_SCRATCH"
	moduleVariable  = "BELAY_SANDTEST_MODULE"
	packageVariable = "BELAY_SANDTEST_PACKAGE"
)

// launch runs the tests under a keeper. A refusal says why the kernel gave no
// namespaces; no test has run then.
func launch(o Options) (status int, refusal string, err error) {
	scratch, err := os.MkdirTemp("", "belay-test-")
	if err != nil {
		return 0, "", err
	}
	defer func() { err = errors.Join(err, removeTree(scratch)) }()
	module, pkg, err := findModule()
	if err != nil {
		return 0, "", err
	}
	if err := furnish(scratch, o); err != nil {
		return 0, "", err
	}
	if os.Getuid() == 0 && !readableByAll(module) {
		if module, err = copyModule(module, scratch); err != nil {
			return 0, "", err
		}
	}
	args, outputs := redirectOutputs(os.Args[1:])
	cmd := exec.Command("/proc/self/exe", args...)
	cmd.Args[0] = os.Args[0]
	cmd.Env = append(environment(o.Keep), stageVariable+"="+stageKeeper,
		scratchVariable+"="+scratch, moduleVariable+"="+module, packageVariable+"="+pkg)
	if status, refusal, err = runKeeper(cmd); err != nil || refusal != "" {
		return 0, refusal, err
	}
	for inside, outside := range outputs {
		if err := copyFile(filepath.Join(scratch, inside), outside, 0o644); !errors.Is(err, fs.ErrNotExist) && err != nil {
			return 0, "", err
		}
	}
	return status, "", nil
}

func runKeeper(cmd *exec.Cmd) (status int, refusal string, err error) {
	reasons, reasonsEnd, err := os.Pipe()
	if err != nil {
		return 0, "", err
	}
	defer reasons.Close()
	cmd.Stdout, cmd.Stderr, cmd.ExtraFiles = os.Stdout, os.Stderr, []*os.File{reasonsEnd}
	cmd.SysProcAttr = namespaces()

	// The parent-death signal follows the thread that forked.
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	signals := make(chan os.Signal, 1)
	signal.Notify(signals, syscall.SIGINT, syscall.SIGTERM, syscall.SIGQUIT)
	defer signal.Stop(signals)
	err = cmd.Start()
	_ = reasonsEnd.Close()
	if err != nil {
		return 0, err.Error(), nil
	}
	go func() {
		for s := range signals {
			_ = cmd.Process.Signal(s)
		}
	}()
	reason, err := io.ReadAll(reasons)
	_ = cmd.Wait()
	return cmd.ProcessState.ExitCode(), string(reason), err
}

// namespaces gives root no user namespace, so that the tests see the machine as
// its users do. Anyone else needs one to own the rest.
func namespaces() *syscall.SysProcAttr {
	attr := &syscall.SysProcAttr{
		Cloneflags: unix.CLONE_NEWNS | unix.CLONE_NEWNET | unix.CLONE_NEWPID,
		Pdeathsig:  syscall.SIGTERM,
	}
	if uid, gid := os.Getuid(), os.Getgid(); uid != 0 {
		attr.Cloneflags |= unix.CLONE_NEWUSER
		attr.UidMappings = []syscall.SysProcIDMap{{ContainerID: uid, HostID: uid, Size: 1}}
		attr.GidMappings = []syscall.SysProcIDMap{{ContainerID: gid, HostID: gid, Size: 1}}
		attr.AmbientCaps = []uintptr{unix.CAP_SYS_ADMIN, unix.CAP_NET_ADMIN}
	}
	return attr
}

// furnish lays out the folders that will cover /home and /tmp.
func furnish(scratch string, o Options) error {
	for _, dir := range []string{Home, Bin, Source, tempDir, outputDir, "/tmp"} {
		if err := os.MkdirAll(filepath.Join(scratch, dir), 0o755); err != nil {
			return err
		}
	}
	bin := filepath.Join(scratch, Bin)
	if err := copyFile("/proc/self/exe", filepath.Join(bin, filepath.Base(os.Args[0])), 0o755); err != nil {
		return err
	}
	if o.Prepare != nil {
		return o.Prepare(bin)
	}
	return nil
}

func environment(keep []string) []string {
	env := []string{"HOME=" + Home, "TMPDIR=" + tempDir, "LANG=C.UTF-8"}
	keep = append([]string{"CI", "PATH", "GORACE", "GOTRACEBACK"}, keep...)
	for _, entry := range os.Environ() {
		if name, _, _ := strings.Cut(entry, "="); slices.Contains(keep, name) || strings.HasPrefix(name, "BELAY_TEST_") {
			env = append(env, entry)
		}
	}
	return env
}

// redirectOutputs points the flags that name files at a folder that the tests
// can write, and returns where each file belongs afterwards. Without its log of
// opened files, go test never answers from its cache, which knows nothing of
// what Prepare built.
func redirectOutputs(args []string) (kept []string, outputs map[string]string) {
	outputs = map[string]string{}
	dir := ""
	for _, arg := range args {
		if value, ok := strings.CutPrefix(arg, "-test.outputdir="); ok {
			dir = value
		}
	}
	for _, arg := range args {
		name, value, _ := strings.Cut(arg, "=")
		switch name {
		case "-test.testlogfile":
			continue
		case "-test.outputdir", "-test.gocoverdir":
			arg = name + "=" + outputDir
		case "-test.coverprofile", "-test.cpuprofile", "-test.memprofile", "-test.blockprofile", "-test.mutexprofile", "-test.trace":
			if !filepath.IsAbs(value) {
				value = filepath.Join(dir, value)
			}
			inside := filepath.Join(outputDir, name[1:])
			outputs[inside], arg = value, name+"="+inside
		}
		kept = append(kept, arg)
	}
	return kept, outputs
}

// findModule returns the module's root and the package's folder within it. A
// test binary that runs away from its source has only the current folder.
func findModule() (module, pkg string, err error) {
	here, err := os.Getwd()
	if err != nil {
		return "", "", err
	}
	for module = here; module != "/"; module = filepath.Dir(module) {
		if _, err := os.Stat(filepath.Join(module, "go.mod")); err == nil {
			pkg, err = filepath.Rel(module, here)
			return module, pkg, err
		}
	}
	return here, ".", nil
}
