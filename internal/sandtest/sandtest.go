// Package sandtest runs a package's tests as an ordinary user in a world of
// their own: private mount, network and PID namespaces, loopback alone, a usable
// /dev/fuse, scratch folders over /home and /tmp, and an empty environment.
// Call Main from TestMain, and Need from each test that depends on it.
package sandtest

import (
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"
)

// The places that tests see. Both /home and /tmp are scratch folders, so the
// real ones are out of reach of a test whose guard fails.
const (
	// Home is the test user's home folder.
	Home = "/home/tester"
	// Bin is first on PATH. It holds the test binary and what Options.Prepare put there.
	Bin = "/home/.bin"
	// Source is the module's root. Tests start in their package's folder beneath it.
	Source = "/home/.src"
	// FUSEConnections has a folder for each FUSE mount, if the machine can give that.
	FUSEConnections = "/sys/fs/fuse/connections"

	// tempDir keeps t.TempDir out of /tmp, which a sandbox replaces.
	tempDir    = "/home/t"
	outputDir  = "/home/.out"
	socketPath = "/home/.mounts"
)

// The test binary runs three times: as go test started it, as the first process
// of the namespaces, and as the tests. This variable tells them apart.
const (
	stageVariable = "BELAY_SANDTEST"
	stageKeeper   = "keeper"
	stageTests    = "tests"
)

// Options adjust Main.
type Options struct {
	// Prepare runs first, outside, with the caller's rights and environment.
	// What it puts in the folder appears in Bin.
	Prepare func(bin string) error
	// Keep names variables to pass on, besides CI and those that start with BELAY_TEST_.
	Keep []string
}

// unavailable is why the tests run outside, if they do.
var unavailable = "TestMain does not call sandtest.Main"

// Main runs the tests in their own world and exits. Where the kernel cannot
// provide one they run in place, and Need skips. A package whose test binary
// starts itself with a scrubbed environment must handle that before Main.
func Main(m *testing.M) { MainWith(m, Options{}) }

// MainWith is Main with options.
func MainWith(m *testing.M, o Options) {
	switch {
	case os.Getenv(stageVariable) == stageKeeper:
		os.Exit(keep())
	case Inside():
	case slices.ContainsFunc(os.Args, func(arg string) bool { return strings.HasPrefix(arg, "-test.fuzz") }):
		unavailable = "the fuzzer has to write to the checkout"
	default:
		status, refusal, err := launch(o)
		if err != nil {
			fmt.Fprintln(os.Stderr, "sandtest:", err)
			os.Exit(1)
		}
		if refusal == "" {
			os.Exit(status)
		}
		unavailable = refusal
	}
	os.Exit(m.Run())
}

// Inside reports whether this process runs in the world that Main made.
func Inside() bool { return os.Getenv(stageVariable) == stageTests }

// Skip skips the test with a reason. With CI=true it fails instead.
func Skip(tb testing.TB, format string, args ...any) {
	tb.Helper()
	if os.Getenv("CI") == "true" {
		tb.Fatalf("cannot skip in CI: "+format, args...)
	}
	tb.Skipf(format, args...)
}

// Need skips the test unless it runs in its own world.
func Need(tb testing.TB) {
	tb.Helper()
	if !Inside() {
		Skip(tb, "no private namespaces: %s", unavailable)
	}
}

// NeedFUSE is Need, and also skips unless /dev/fuse opens.
func NeedFUSE(tb testing.TB) {
	tb.Helper()
	Need(tb)
	device, err := os.OpenFile("/dev/fuse", os.O_RDWR, 0)
	if err != nil {
		Skip(tb, "no FUSE: %v", err)
	}
	_ = device.Close()
}

// NeedProgram returns a program's path, and skips the test if it is not on PATH.
// It works with or without Main. Under Main, nothing in /home or /tmp is found.
func NeedProgram(tb testing.TB, name string) string {
	tb.Helper()
	path, err := exec.LookPath(name)
	if err != nil {
		Skip(tb, "%s is not installed", name)
	}
	return path
}
