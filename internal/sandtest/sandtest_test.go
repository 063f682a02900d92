package sandtest

import (
	"errors"
	"maps"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/hanwen/go-fuse/v2/fs"
	"github.com/hanwen/go-fuse/v2/fuse"
	"golang.org/x/sys/unix"
)

func TestMain(m *testing.M) {
	MainWith(m, Options{Prepare: func(bin string) error {
		return errors.Join(
			os.Setenv("OUTSIDE_ONLY", "1"),
			os.WriteFile(filepath.Join(bin, "prepared"), []byte("#!/bin/sh\n"), 0o700),
		)
	}})
}

func TestTheUserIsOrdinary(t *testing.T) {
	Need(t)
	status, err := os.ReadFile("/proc/self/status")
	if err != nil {
		t.Fatal(err)
	}
	if os.Getuid() == 0 || !strings.Contains(string(status), "CapPrm:\t0000000000000000") {
		t.Errorf("the tests have rights:\n%s", status)
	}
	if os.Getppid() != 1 {
		t.Errorf("the parent is %d, so the PID namespace is not the tests' own", os.Getppid())
	}
	if os.Getenv("OUTSIDE_ONLY") != "" {
		t.Error("the caller's environment came through")
	}
	if err := os.WriteFile(filepath.Join(os.Getenv("HOME"), "note"), nil, 0o600); err != nil {
		t.Error(err)
	}
	if _, err := os.ReadFile("sandtest.go"); err != nil {
		t.Error(err)
	}
	if err := exec.Command("prepared").Run(); err != nil {
		t.Error(err)
	}
}

func TestLoopbackIsTheOnlyNetwork(t *testing.T) {
	Need(t)
	interfaces, err := net.Interfaces()
	if err != nil {
		t.Fatal(err)
	}
	var up []string
	for _, each := range interfaces {
		if each.Flags&net.FlagUp != 0 {
			up = append(up, each.Name)
		}
	}
	if !slices.Equal(up, []string{"lo"}) {
		t.Errorf("interfaces that are up: %v", up)
	}
}

func TestTmpfsFillsAndGrows(t *testing.T) {
	dir := Tmpfs(t, 64<<10)
	file, data := filepath.Join(dir, "big"), make([]byte, 128<<10)
	if err := os.WriteFile(file, data, 0o600); !errors.Is(err, unix.ENOSPC) {
		t.Fatalf("writing past the size gave %v", err)
	}
	Resize(t, dir, 1<<20)
	if err := os.WriteFile(file, data, 0o600); err != nil {
		t.Fatal(err)
	}
}

func TestFUSEServesAndBinds(t *testing.T) {
	backing, dir, alias := t.TempDir(), t.TempDir(), t.TempDir()
	fd := FUSE(t, dir, nil)
	root, err := fs.NewLoopbackRoot(backing)
	if err != nil {
		t.Fatal(err)
	}
	server, err := fuse.NewServer(fs.NewNodeFS(root, &fs.Options{}), "/dev/fd/"+strconv.Itoa(fd), nil)
	if err != nil {
		t.Fatal(err)
	}
	go server.Serve()
	Bind(t, dir, alias)
	// Until its attributes are read the root belongs to uid 0, which a user namespace may not map.
	if _, err := os.Stat(alias); err != nil {
		t.Fatal(err)
	}
	if err := os.Mkdir(filepath.Join(alias, "made"), 0o755); err != nil {
		t.Fatal(err)
	}
	if _, err := os.Stat(filepath.Join(backing, "made")); err != nil {
		t.Error(err)
	}
	Unmount(t, dir)
	server.Wait()
}

func TestASkipFailsInCI(t *testing.T) {
	if os.Getenv("SKIPPER") != "" {
		Skip(t, "the reason")
	}
	Need(t)
	for ci, want := range map[string]string{"true": "--- FAIL", "": "--- SKIP"} {
		cmd := exec.Command(os.Args[0], "-test.v", "-test.run=^TestASkipFailsInCI$")
		cmd.Env = append(os.Environ(), "SKIPPER=1", "CI="+ci)
		out, _ := cmd.CombinedOutput()
		if !strings.Contains(string(out), want) || !strings.Contains(string(out), "the reason") {
			t.Errorf("with CI=%s, want %s and the reason in:\n%s", ci, want, out)
		}
	}
}

func TestOutputFlagsLeadToAWritableFolder(t *testing.T) {
	args, outputs := redirectOutputs([]string{"-test.v", "-test.testlogfile=/x/log", "-test.cpuprofile=cpu.prof", "-test.outputdir=/out"})
	inside := outputDir + "/test.cpuprofile"
	if want := []string{"-test.v", "-test.cpuprofile=" + inside, "-test.outputdir=" + outputDir}; !slices.Equal(args, want) {
		t.Errorf("got %q, want %q", args, want)
	}
	if !maps.Equal(outputs, map[string]string{inside: "/out/cpu.prof"}) {
		t.Errorf("outputs: %v", outputs)
	}
}
