package e2e

import (
	"regexp"
	"strconv"
	"testing"
)

// Allocations stand in for time, which a test cannot measure on a busy machine.
func TestNoPackageWorksHardAtInit(t *testing.T) {
	t.Parallel()
	const mostAllocations = 2000
	p := newProject(t)
	p.Env = append(p.Env, "GODEBUG=inittrace=1")
	trace := p.Belay("--help").Want(0).Says("init runtime").Stderr
	for _, line := range regexp.MustCompile(`init (\S+) .* (\d+) allocs`).FindAllStringSubmatch(trace, -1) {
		if n, _ := strconv.Atoi(line[2]); n > mostAllocations {
			t.Errorf("%s allocates %d times at init, which is paid twice a run", line[1], n)
		}
	}
}
