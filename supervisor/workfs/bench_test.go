package workfs

import (
	"context"
	"os/exec"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"belay/checkpoint"
	"belay/internal/sandtest"
	"belay/policy"
)

// unjudged allows all, and records and logs nothing.
func unjudged(_ *fixture, c *Config, _ *limits) {
	c.Decide = func(context.Context, policy.Request) policy.Verdict { return policy.Verdict{Decision: policy.Allow} }
	c.Apply = func(_ context.Context, _ int, _ checkpoint.Change, do func() error) error { return do() }
}

func untouched(_ *fixture, c *Config, _ *limits) { c.Touch = nil }

func ownCPU() time.Duration {
	var usage unix.Rusage
	_ = unix.Getrusage(unix.RUSAGE_SELF, &usage)
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}

// BenchmarkWorkloads times the file system alone, with no policy and no
// recording, on a copy of the source of Go's crypto. Each round runs a workload
// bare and then served; x-bare is the ratio of the two.
func BenchmarkWorkloads(b *testing.B) {
	const tree = `tar -C "$(go env GOROOT)/src" -cf ../tree.tar crypto`
	const repository = tree + ` && tar -xf ../tree.tar && git init -q && git -c core.compression=0 add . && sleep 1 && git status -s`
	for _, w := range []struct{ name, setup, script string }{
		{"git-status", repository, "git status -s"},
		{"grep", tree + " && tar -xf ../tree.tar", "! grep -r 'no such words' crypto"},
		{"untar-remove", tree, `tar -xf "$OUTSIDE/../tree.tar" && rm -r crypto`},
		{"write-256M", "true", "dd if=/dev/zero of=big bs=128K count=2K && rm big"},
		{"read-256M", "head -c 256M /dev/zero >big", `touch "$OUTSIDE/big" && cat big`},
	} {
		b.Run(w.name, func(b *testing.B) {
			bash := sandtest.NeedProgram(b, "bash")
			f, twin := newFixture(b, unjudged, untouched), b.TempDir()
			run := func(dir, script string) time.Duration {
				start := time.Now()
				f.ok(exec.Command(bash, "-c", `OUTSIDE=$1; cd "$0" && `+script, dir, f.backing).Run())
				return time.Since(start)
			}
			run(f.backing, w.setup)
			run(twin, w.setup)
			first := run(f.in(""), w.script)
			var bare, served, cpu time.Duration
			for b.Loop() {
				bare += run(twin, w.script)
				before := ownCPU()
				served += run(f.in(""), w.script)
				cpu += ownCPU() - before
			}
			rounds := float64(b.N)
			b.ReportMetric(float64(served)/rounds, "ns/op")
			b.ReportMetric(cpu.Seconds()*1000/rounds, "server-cpu-ms/op")
			b.ReportMetric(float64(served)/float64(bare), "x-bare")
			b.ReportMetric(float64(first)*rounds/float64(bare), "first-x-bare")
		})
	}
}
