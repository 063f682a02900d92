package e2e

import (
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"belay/internal/sandtest"
)

func medianOf(values []float64) float64 {
	slices.Sort(values)
	return values[len(values)/2]
}

// BenchmarkOverhead times workloads bare and under the default profile, in turn,
// in a git repository of Go's source tree. Each is run twice in one shell.
func BenchmarkOverhead(b *testing.B) {
	p := newProject(b)
	for _, program := range []string{"git", "go", "tar"} {
		sandtest.NeedProgram(b, program)
	}
	p.Sh(`cp -r "$(go env GOROOT)/src/." . && chmod -R u+w . && git init -q && git config gc.auto 0 && find . -type f -name '*.go' | head -5000 | tar cf some.tar -T -`)
	p.Commit()
	for _, w := range []struct{ name, script string }{
		{"execs", "for i in $(seq 1000); do /bin/true; done"},
		{"git-status", "git status"},
		{"grep", "grep -r --include='*.go' no-such-text ."},
		{"untar-remove", "mkdir x && tar xf some.tar -C x && rm -r x"},
	} {
		b.Run(w.name, func(b *testing.B) {
			script := "for pass in 1 2; do start=$(date +%s%N); (" + w.script + ") >/dev/null; echo $(($(date +%s%N) - start)); done"
			pass := func(output string, i int) float64 {
				nanoseconds, err := strconv.ParseFloat(strings.Fields(output)[i], 64)
				must(b, err)
				return nanoseconds
			}
			var bareTimes, first, warm []float64
			for b.Loop() {
				bare, inside := pass(p.Sh(script), 1), p.Run(script).Want(0).Stdout
				bareTimes, first, warm = append(bareTimes, bare), append(first, pass(inside, 0)/bare), append(warm, pass(inside, 1)/bare)
			}
			b.ReportMetric(0, "ns/op")
			b.ReportMetric(medianOf(bareTimes)/1e6, "bare-ms")
			b.ReportMetric(medianOf(first), "x-first")
			b.ReportMetric(medianOf(warm), "x-warm")
		})
	}
}

func BenchmarkStartToExit(b *testing.B) {
	p := newProject(b)
	var times []float64
	for b.Loop() {
		start := time.Now()
		must(b, p.Command("belay", "run", "--", "true").Run())
		times = append(times, float64(time.Since(start)))
	}
	b.ReportMetric(medianOf(times)/1e6, "median-ms")
}
