//go:build bench

package e2e

import (
	"bufio"
	"flag"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"golang.org/x/sys/unix"
)

var (
	benchOnly    = flag.String("only", "", "the workloads to time, with commas between; all if empty")
	benchSizes   = flag.String("sizes", "1,10", "the sizes of the workspace, in copies of Go's source tree")
	benchRounds  = flag.Int("rounds", 5, "the rounds at the first size; later sizes get half")
	benchRunners = flag.String("runners", "", "the sandboxes to time; all that are installed if empty")
)

// startsPerRound makes up for how short a start is.
const startsPerRound = 6

// bench prints one Markdown table for each size of the workspace.
type bench struct {
	*project
	// runners begins with bare.
	runners   []runner
	workloads []workload
	rounds    int
}

// chosen reads a flag that lists some of the known names, or none for all.
func chosen(t *testing.T, list string, known []string) []string {
	if list == "" {
		return known
	}
	names := strings.Split(list, ",")
	for _, name := range names {
		if !slices.Contains(known, name) {
			t.Fatalf("%q is not one of %s", name, strings.Join(known, ", "))
		}
	}
	return names
}

func installed(name string, needs []string) bool {
	missing := lacking(needs)
	if missing != "" {
		fmt.Printf("Left out %s, which needs %s.\n", name, missing)
	}
	return missing == ""
}

func TestBench(t *testing.T) {
	known := []string{"start", "memory"}
	for _, w := range workloads {
		known = append(known, w.name)
	}
	only, sandboxes := chosen(t, *benchOnly, known), chosen(t, *benchRunners, []string{"belay", "bubblewrap", "codex", "srt"})
	var sizes []int
	for text := range strings.SplitSeq(*benchSizes, ",") {
		size, err := strconv.Atoi(text)
		if sizes = append(sizes, size); err != nil || size < 1 || !slices.IsSorted(sizes) || *benchRounds < 1 {
			t.Fatal("sizes are rising numbers from 1, such as 1,10, and rounds is at least 1")
		}
	}

	b := &bench{project: newBenchProject(t), rounds: *benchRounds}
	b.runners = slices.DeleteFunc(runnersFor(b.project), func(r runner) bool {
		return r.name != "bare" && (!slices.Contains(sandboxes, r.name) || !installed(r.name, r.needs))
	})
	b.workloads = slices.DeleteFunc(slices.Clone(workloads), func(w workload) bool { return !installed(w.name, w.needs) })
	for i, size := range sizes {
		b.heading(grow(b.project, size))
		if slices.Contains(only, "start") {
			b.timeStart()
		}
		for _, w := range b.workloads {
			if slices.Contains(only, w.name) && (i == 0 || w.scales) {
				b.timeWorkload(w)
			}
		}
		if slices.Contains(only, "memory") {
			b.weighSupervisor()
		}
		b.rounds = (*benchRounds + 1) / 2
	}
}

func (b *bench) heading(files int) {
	fmt.Printf("\n| %d files, %d rounds | Bare |", files, b.rounds)
	for _, r := range b.runners[1:] {
		fmt.Printf(" %s |", r.name)
	}
	fmt.Printf("\n|%s\n", strings.Repeat("---|", len(b.runners)+1))
}

// interleave measures each runner once a round, in an order that shifts, and
// returns the results by runner and round.
func interleave[T any](b *bench, rounds int, measure func(runner) T) [][]T {
	results := make([][]T, len(b.runners))
	for round := range rounds {
		for turn := range b.runners {
			i := (round + turn) % len(b.runners)
			results[i] = append(results[i], measure(b.runners[i]))
		}
	}
	return results
}

// quantile is the value that a share of the values lie below.
func quantile(values []float64, share float64) float64 {
	return slices.Sorted(slices.Values(values))[int(share*float64(len(values)-1)+0.5)]
}

// ratios is the median of the rounds' ratios, and their first and third quartile.
func ratios(times, base []float64) string {
	each := make([]float64, len(times))
	for round := range times {
		each[round] = times[round] / base[round]
	}
	if slices.ContainsFunc(each, math.IsNaN) {
		return "failed"
	}
	digits := 2
	if quantile(each, 0.5) >= 3 {
		digits = 1
	}
	return fmt.Sprintf("%.*f× (%.*f–%.*f)", digits, quantile(each, 0.5), digits, quantile(each, 0.25), digits, quantile(each, 0.75))
}

func (b *bench) timeStart() {
	times := interleave(b, startsPerRound*b.rounds, func(r runner) float64 {
		// The kernel takes a sandbox's namespaces apart in the background.
		time.Sleep(30 * time.Millisecond)
		start := time.Now()
		if _, ok := r.run(b.project, "true"); !ok {
			return math.NaN()
		}
		return time.Since(start).Seconds() * 1000
	})
	fmt.Print("| Start to exit |")
	for _, each := range times {
		fmt.Printf(" %.1f ms |", quantile(each, 0.5))
	}
	fmt.Println()
	if base := slices.IndexFunc(b.runners, func(r runner) bool { return r.name == "bubblewrap" }); base > 0 {
		fmt.Print("| The same, against bubblewrap | |")
		for _, each := range times[1:] {
			fmt.Printf(" %s |", ratios(each, times[base]))
		}
		fmt.Println()
	}
}

// timeWorkload reads the clock inside the sandbox, so start-up does not count.
func (b *bench) timeWorkload(w workload) {
	runs := interleave(b, b.rounds, func(r runner) (passes []float64) {
		defer b.tidy(w)
		output, ok := r.run(b.project, "bash", "scripts/"+w.name)
		if !ok {
			return slices.Repeat([]float64{math.NaN()}, w.passes)
		}
		for line := range strings.Lines(output) {
			var start, end float64
			_, err := fmt.Sscan(line, &start, &end)
			must(b.t, err)
			passes = append(passes, (end-start)*1000)
		}
		if len(passes) != w.passes {
			b.t.Fatalf("%s made %d passes of %s, not %d", r.name, len(passes), w.name, w.passes)
		}
		return passes
	})
	row := func(label string, pick func(passes []float64) float64) {
		times := make([][]float64, len(runs))
		for i, rounds := range runs {
			for _, passes := range rounds {
				times[i] = append(times[i], pick(passes))
			}
		}
		fmt.Printf("| %s | %.0f ms |", label, quantile(times[0], 0.5))
		for _, each := range times[1:] {
			fmt.Printf(" %s |", ratios(each, times[0]))
		}
		fmt.Println()
	}
	if w.warm != "" {
		row(w.warm, func(passes []float64) float64 { return quantile(passes[1:], 0.5) })
	}
	row(w.first, func(passes []float64) float64 { return passes[0] })
}

func (b *bench) tidy(w workload) {
	if w.tidy != "" {
		setUp(b.project, w.tidy)
	}
}

// weighSupervisor does every workload in one run, and then leaves that run idle.
func (b *bench) weighSupervisor() {
	const settle, idle = 3 * time.Second, 5 * time.Second
	var script strings.Builder
	for _, w := range b.workloads {
		fmt.Fprintf(&script, "bash scripts/%s >/dev/null && ", w.name)
		defer b.tidy(w)
	}
	cmd := b.Command("belay", "run", "--", "sh", "-c", script.String()+"echo done && cat")
	cmd.Stderr = os.Stderr
	stdin, err := cmd.StdinPipe()
	must(b.t, err)
	stdout, err := cmd.StdoutPipe()
	must(b.t, err)
	must(b.t, cmd.Start())
	_, err = bufio.NewReader(stdout).ReadString('\n')
	must(b.t, err)

	time.Sleep(settle)
	pid := cmd.Process.Pid
	before := b.ownTime(pid)
	time.Sleep(idle)
	share := (b.ownTime(pid) - before).Seconds() / idle.Seconds()
	mebibytes := func(field string) float64 {
		_, rest, _ := strings.Cut(b.Read(fmt.Sprintf("/proc/%d/status", pid)), field+":")
		var size float64
		_, err := fmt.Sscan(rest, &size)
		must(b.t, err)
		return size / 1024
	}
	fmt.Printf("\nAfter all workloads in one run, the supervisor holds %.0f MiB, of which %.0f are the binary's pages; its peak was %.0f MiB.\n",
		mebibytes("VmRSS"), mebibytes("RssFile"), mebibytes("VmHWM"))
	fmt.Printf("Idle, belay's processes take %.2f%% of a core.\n", 100*share)
	must(b.t, stdin.Close())
	must(b.t, cmd.Wait())
}

// ownTime is the CPU time of the supervisor and its children, which are PID 1 and the standby.
func (b *bench) ownTime(supervisor int) (total time.Duration) {
	pids := []string{strconv.Itoa(supervisor)}
	lists, _ := filepath.Glob(fmt.Sprintf("/proc/%d/task/*/children", supervisor))
	for _, list := range lists {
		pids = append(pids, strings.Fields(b.Read(list))...)
	}
	for _, text := range pids {
		pid, err := strconv.Atoi(text)
		must(b.t, err)
		var used unix.Timespec
		// This is the clock that clock_getcpuclockid(3) names.
		must(b.t, unix.ClockGettime(int32(^pid<<3|2), &used))
		total += time.Duration(used.Nano())
	}
	return total
}
