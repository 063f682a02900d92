package rescue

import (
	"encoding/json"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	tea "charm.land/bubbletea/v2"
	"github.com/creack/pty"
)

const content = "what the file said\n\tsecret.go:1"

// fragile is a screen that panics at its first message.
type fragile struct{}

func (fragile) Init() tea.Cmd                       { return func() tea.Msg { return content } }
func (fragile) Update(tea.Msg) (tea.Model, tea.Cmd) { panic(content) }
func (fragile) View() tea.View                      { return tea.NewView("") }

func awaitStandby() {
	for ready := false; !ready; time.Sleep(time.Millisecond) {
		watch.Lock()
		ready = watch.standby != nil
		watch.Unlock()
	}
}

func crash(how string) int {
	switch how {
	case "main":
		return []int{}[len(content)]
	case "goroutine":
		awaitStandby()
		go func() { panic(content) }()
	case "fatal":
		awaitStandby()
		new(sync.Mutex).Unlock()
	case "screen":
		_ = Show(tea.NewProgram(fragile{}).Run)
		return 1
	case "under the screen":
		_ = Show(func() (int, error) { panic(content) })
	default:
		awaitStandby()
		return 0
	}
	time.Sleep(time.Minute)
	return 0
}

func TestACrashLeavesOneReportWithNoContent(t *testing.T) {
	for how, want := range map[string]struct{ cause, frame string }{
		"main":             {"runtime error: index out of range", "rescue.crash report_test.go:"},
		"goroutine":        {"panic", "rescue.crash.func1 report_test.go:"},
		"fatal":            {"fatal error", "rescue.crash report_test.go:"},
		"screen":           {"panic", "rescue.fragile.Update report_test.go:"},
		"under the screen": {"panic", "rescue.crash.func2 report_test.go:"},
		"none":             {},
	} {
		t.Run(how, func(t *testing.T) {
			t.Parallel()
			dir := t.TempDir()
			master, slave, err := pty.Open()
			if err != nil {
				t.Fatal(err)
			}
			defer master.Close()
			cmd := &exec.Cmd{Path: "/proc/self/exe", Args: []string{"crasher", how, dir}, Stdin: slave, Stdout: slave, Stderr: slave}
			if err := cmd.Start(); err != nil {
				t.Fatal(err)
			}
			slave.Close()
			output, _ := io.ReadAll(master) // ends with EIO, once the standby has gone too
			err = cmd.Wait()
			paths, _ := filepath.Glob(dir + "/*")
			if how == "none" && err == nil && len(paths) == 0 {
				return
			}
			if err == nil || len(paths) != 1 || !strings.Contains(string(output), "the report is in "+paths[0]) {
				t.Fatalf("%v left %q, and said %s", err, paths, output)
			}
			var r report
			text, _ := os.ReadFile(paths[0])
			if json.Unmarshal(text, &r) != nil || r.Cause != want.cause || !strings.Contains(string(text), want.frame) || r.Version == "" ||
				!strings.HasPrefix(r.Platform, "linux/") || !slices.Equal(r.Args, []string{"run"}) ||
				strings.Contains(string(text), "file said") || strings.Contains(string(text), "secret") || strings.Contains(string(text), "0x") {
				t.Errorf("%s", text)
			}
		})
	}
}

func TestOnlyOwnWordsStayInTheArguments(t *testing.T) {
	got := MaskArgs([]string{"run", "--policy=mine", "--", "curl", "-phunter2", "a=b"}, func(word string) bool { return word == "run" || word == "--policy" })
	if strings.Join(got, " ") != "run --policy=*** -- *** *** ***" {
		t.Error(got)
	}
}

func FuzzReadTrace(f *testing.F) {
	f.Add("panic: x\n\ngoroutine 1 [running]:\nmain.f(0x1)\n\t/a/b.go:3 +0x1\n")
	f.Fuzz(func(t *testing.T, text string) {
		if _, stack := readTrace(text); len(stack) > 0 && !strings.HasPrefix(stack[0], "goroutine ") {
			t.Errorf("%q", stack)
		}
	})
}
