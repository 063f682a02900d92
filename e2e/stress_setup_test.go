//go:build stress

package e2e

import (
	"encoding/json"
	"fmt"
	"net"
	"os"
	"os/exec"
	"regexp"
	"strconv"
	"time"
)

func init() { furnishings = append(furnishings, furnishStress) } //nolint:gochecknoinits // TestMain is in a file without the tag

// furnishStress adds the stressor, and replaces belay with a build that reports
// its vitals, under the race detector if BELAY_TEST_RACE is set.
func furnishStress(bin string) error {
	for _, what := range [][]string{{"./stressor"}, {fmt.Sprint("-race=", underRace()), "../cmd/belay"}} {
		args := append([]string{"build", "-buildvcs=false", "-ldflags=-w", "-tags=stress", "-o", bin + "/"}, what...)
		if out, err := exec.Command("go", args...).CombinedOutput(); err != nil {
			return fmt.Errorf("build: %w\n%s", err, out)
		}
	}
	return nil
}

func underRace() bool { return os.Getenv("BELAY_TEST_RACE") != "" }

// untilAtLength is Until for what takes minutes on a busy machine.
func (p *project) untilAtLength(what string, holds func() bool) {
	p.t.Helper()
	for range 10 {
		if eventually(holds) {
			return
		}
	}
	p.t.Fatalf("waited in vain for %s", what)
}

func durationSetting(t reporter, name string, fallback time.Duration) time.Duration {
	t.Helper()
	if os.Getenv(name) == "" {
		return fallback
	}
	d, err := time.ParseDuration(os.Getenv(name))
	must(t, err)
	return d
}

// vitals are what a supervisor holds. Heap is what a collection leaves, and sizes are in bytes.
type vitals struct{ Heap, Resident, Descriptors, Goroutines, Threads int }

func (v vitals) String() string {
	return fmt.Sprintf("heap %.1f MiB, resident %.1f MiB, %d descriptors, %d goroutines, %d threads",
		float64(v.Heap)/(1<<20), float64(v.Resident)/(1<<20), v.Descriptors, v.Goroutines, v.Threads)
}

// watchedScreen is a run on a terminal whose vitals can be taken.
type watchedScreen struct {
	*screen
	socket string
}

func (p *project) watchedScreen(args ...string) watchedScreen {
	p.t.Helper()
	socket := p.Path("~/vitals")
	cmd := p.Command("belay", args...)
	cmd.Env = append(cmd.Environ(), "BELAY_TEST_VITALS="+socket)
	return watchedScreen{p.ScreenOf(cmd, 140, 40), socket}
}

func (s watchedScreen) vitals() (v vitals) {
	s.t.Helper()
	conn, err := net.Dial("unix", s.socket)
	must(s.t, err)
	defer conn.Close()
	must(s.t, conn.SetDeadline(time.Now().Add(patience)))
	must(s.t, json.NewDecoder(conn).Decode(&v))
	descriptors, err := os.ReadDir(fmt.Sprintf("/proc/%d/fd", s.PID()))
	must(s.t, err)
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", s.PID()))
	must(s.t, err)
	field := func(name string) int {
		n, err := strconv.Atoi(string(regexp.MustCompile(name + `:\s*(\d+)`).FindSubmatch(status)[1]))
		must(s.t, err)
		return n
	}
	v.Descriptors, v.Resident, v.Threads = len(descriptors), field("VmRSS")<<10, field("Threads")
	return v
}
