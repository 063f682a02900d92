package e2e

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"testing"
	"time"

	"belay/internal/sandtest"
)

// programs are built once, and are on PATH in every test.
var programs = []string{"../cmd/belay", "./probe", "./netprobe", "./churn", "./mcpserver", "./puppet"}

// furnishings put more beside them. Files with a build tag add to it.
var furnishings = []func(bin string) error{buildModules}

// patience bounds every wait. Only a failing test spends it. Under emulation it is set longer.
var patience = func() time.Duration {
	set, _ := time.ParseDuration(os.Getenv("BELAY_TEST_PATIENCE"))
	return max(set, time.Minute)
}()

func TestMain(m *testing.M) {
	sandtest.MainWith(m, sandtest.Options{Prepare: prepare})
}

// prepare keeps what it builds in BELAY_TEST_PROGRAMS, or takes it from there: a VM is too slow to compile in.
func prepare(bin string) error {
	kept := os.Getenv("BELAY_TEST_PROGRAMS")
	if kept == "" {
		return build(bin)
	}
	if _, err := os.Stat(kept); err != nil {
		if err := errors.Join(os.Mkdir(kept, 0o755), build(kept)); err != nil {
			return err
		}
	}
	return os.CopyFS(bin, os.DirFS(kept))
}

func build(bin string) error {
	cmd := exec.Command("go", append([]string{"build", "-buildvcs=false", "-ldflags=-w", "-o", bin + "/"}, programs...)...)
	cmd.Env = os.Environ()
	if out, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("build: %w\n%s", err, out)
	}
	for _, furnish := range furnishings {
		if err := furnish(bin); err != nil {
			return err
		}
	}
	return nil
}

// reporter is what the harness needs of a test or of a transcript.
type reporter interface {
	Helper()
	Fatalf(format string, args ...any)
	Cleanup(func())
}

// eventually polls until the condition holds, and reports whether it came to.
func eventually(holds func() bool) bool {
	pause := time.Millisecond
	for deadline := time.Now().Add(patience); !holds(); pause = min(2*pause, 20*time.Millisecond) {
		if time.Now().After(deadline) {
			return false
		}
		time.Sleep(pause)
	}
	return true
}

func must(t reporter, err error) {
	t.Helper()
	if err != nil {
		t.Fatalf("%v", err)
	}
}
