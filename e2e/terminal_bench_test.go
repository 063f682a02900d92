package e2e

import (
	"fmt"
	"math/rand/v2"
	"os"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/creack/pty"

	"belay/internal/sandtest"
	"belay/tui/term"
)

const benchCols, benchRows = 200, 50

// stopwatch is a terminal that is read only while it is waited on, so that a wait ends with the read that ends it.
type stopwatch struct {
	b      *testing.B
	pid    int
	master *os.File
	term   *term.Terminal
	chunks chan []byte
}

// startIn runs a script in a bare PTY, in tmux or in belay, and waits until it prints "ready".
func startIn(b *testing.B, p *project, host, script string) *stopwatch {
	b.Helper()
	argv := []string{"sh", "-c", script}
	switch host {
	case "tmux":
		tmux := []string{sandtest.NeedProgram(b, "tmux"), "-u", "-f", os.DevNull, "-S", p.Path("~/tmux")}
		p.Write("script", script)
		argv = append(slices.Clone(tmux), "set", "-g", "history-limit", strconv.Itoa(term.HistoryLines), ";", "new-session", "sh script")
		b.Cleanup(func() { _ = p.Command(tmux[0], append(tmux[1:], "kill-server")...).Run() })
	case "belay":
		argv = append([]string{"belay", "run", "--"}, argv...)
	}
	cmd := p.Command(argv[0], argv[1:]...)
	master, err := pty.StartWithSize(cmd, &pty.Winsize{Cols: benchCols, Rows: benchRows})
	must(b, err)
	b.Cleanup(func() { _, _, _ = cmd.Process.Kill(), cmd.Wait(), master.Close() })
	s := &stopwatch{b: b, pid: cmd.Process.Pid, master: master, term: term.New(benchCols, benchRows), chunks: make(chan []byte, 1024)}
	go func() {
		defer close(s.chunks)
		for buffer := make([]byte, 64<<10); ; {
			n, err := master.Read(buffer)
			if err != nil {
				return
			}
			s.chunks <- slices.Clone(buffer[:n])
		}
	}()
	s.time("", "ready", true)
	s.rest(time.Second)
	return s
}

func (s *stopwatch) take(chunk []byte) {
	_, _ = s.term.Write(chunk)
	if replies := s.term.Replies(); len(replies) > 0 {
		_, _ = s.master.Write(replies)
	}
}

// time types keys, and returns how long it takes for a text to be shown, or to be gone.
func (s *stopwatch) time(keys, text string, shown bool) time.Duration {
	s.b.Helper()
	timeout, start := time.After(patience), time.Now()
	_, _ = s.master.WriteString(keys)
	for len(s.chunks) > 0 || strings.Contains(s.term.Text(), text) != shown {
		select {
		case chunk, open := <-s.chunks:
			if open {
				s.take(chunk)
				continue
			}
		case <-timeout:
		}
		s.b.Fatalf("waited in vain on %q; the screen:\n%s", text, s.term.Text())
	}
	return time.Since(start)
}

// rest lets time pass, and returns how many bytes came.
func (s *stopwatch) rest(d time.Duration) (bytes int) {
	for over := time.After(d); ; {
		select {
		case chunk := <-s.chunks:
			s.take(chunk)
			bytes += len(chunk)
		case <-over:
			return bytes
		}
	}
}

// writeColouredText makes the file "text", like a build's output, and returns its size.
func writeColouredText(p *project, size int) int64 {
	var text strings.Builder
	for i := 0; text.Len() < size; i++ {
		fmt.Fprintf(&text, "\x1b[1;3%dm%07d\x1b[0m compiled \x1b[38;5;%dmsrc/module%d/file.c\x1b[0m in \x1b[38;2;9;99;199m%d ms\x1b[0m and found nothing to warn about\n",
			i%8, i, i%256, i%97, i%1000)
	}
	p.Write("text", text.String())
	return int64(text.Len())
}

func inEachHost(b *testing.B, bench func(b *testing.B, host string)) {
	for _, host := range []string{"bare", "tmux", "belay"} {
		b.Run(host, func(b *testing.B) { bench(b, host) })
	}
}

func reportLatency(b *testing.B, name string, times []time.Duration) {
	slices.Sort(times)
	for _, percent := range []int{50, 99} {
		b.ReportMetric(times[(len(times)*percent+99)/100-1].Seconds()*1000, fmt.Sprintf("%s-p%d-ms", name, percent))
	}
	b.ReportMetric(0, "ns/op")
}

// BenchmarkTerminalThroughput times 20 MB of coloured text, from Enter to its last line on the outer terminal.
func BenchmarkTerminalThroughput(b *testing.B) {
	inEachHost(b, func(b *testing.B, host string) {
		p := newProject(b)
		b.SetBytes(writeColouredText(p, 20e6))
		s := startIn(b, p, host, `stty -echo; echo ready; while read n; do cat text; echo "end $n."; done`)
		for n := 0; b.Loop(); n++ {
			s.time(fmt.Sprint(n, "\r"), fmt.Sprint("end ", n, "."), true)
		}
	})
}

// BenchmarkTerminalKeystroke times a key from the outer terminal to a program, and its echo back, on a full screen.
func BenchmarkTerminalKeystroke(b *testing.B) {
	inEachHost(b, func(b *testing.B, host string) {
		p := newProject(b)
		writeColouredText(p, 1e5)
		s := startIn(b, p, host, `cat text; stty raw -echo; printf 'ready> '; cat`)
		var times []time.Duration
		for n := 0; b.Loop(); n++ {
			key := string(rune('a' + n%26))
			times = append(times, s.time(key, "ready> "+key, true))
			s.time("\b", "ready", true)
			s.rest(10*time.Millisecond + rand.N(20*time.Millisecond))
		}
		reportLatency(b, "echo", times)
	})
}

// BenchmarkTerminalPromptUnderFlood times a prompt's coming, from the Enter that starts its command, and its going after Esc.
func BenchmarkTerminalPromptUnderFlood(b *testing.B) {
	const title = "Allow this command?"
	p := newProject(b)
	writeColouredText(p, 20e6)
	p.Write("~/.config/belay/policy.yaml", "version: 1\nextends: default\ncommands:\n  - {match: [uname], decision: ask}\n")
	s := startIn(b, p, "belay", `stty -echo; echo ready; read go; while :; do cat text; done & while read n; do uname "$n"; done`)
	s.time("\r", "compiled", true)
	var coming, going []time.Duration
	for n := 0; b.Loop(); n++ {
		coming = append(coming, s.time(fmt.Sprint(n, "\r"), title, true))
		s.rest(time.Second) // until it has the keyboard
		going = append(going, s.time("\x1b[27u", title, false))
		s.rest(time.Second) // until the agent has it back
	}
	reportLatency(b, "shown", coming)
	reportLatency(b, "gone", going)
}

// BenchmarkTerminalIdle counts what belay writes and the processor time that it takes while nothing happens.
func BenchmarkTerminalIdle(b *testing.B) {
	s := startIn(b, newProject(b), "belay", "echo ready; cat")
	s.rest(5 * time.Second) // until the notices of the start have gone
	before, bytes := processorTime(b, s.pid), 0
	for b.Loop() {
		bytes += s.rest(time.Second)
	}
	b.ReportMetric(float64(bytes)/float64(b.N), "bytes/s")
	b.ReportMetric((processorTime(b, s.pid)-before).Seconds()*1000/float64(b.N), "cpu-ms/s")
	b.ReportMetric(0, "ns/op")
}

func processorTime(b *testing.B, pid int) (total time.Duration) {
	threads, err := os.ReadDir(fmt.Sprintf("/proc/%d/task", pid))
	must(b, err)
	for _, thread := range threads {
		stat, err := os.ReadFile(fmt.Sprintf("/proc/%d/task/%s/schedstat", pid, thread.Name()))
		must(b, err)
		var ran time.Duration
		_, err = fmt.Sscan(string(stat), &ran)
		must(b, err)
		total += ran
	}
	return total
}
