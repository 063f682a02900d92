package rescue

import (
	"fmt"
	"io"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"testing"

	"github.com/charmbracelet/x/ansi"
	"github.com/creack/pty"
	"golang.org/x/sys/unix"
	"golang.org/x/term"
)

func TestMain(m *testing.M) {
	Main()
	if os.Args[0] == "victim" {
		victim(os.Args[1])
	}
	if os.Args[0] == "crasher" {
		os.Exit(Guard(func() Context { return Context{Dir: os.Args[2], Args: []string{"run"}} }, 125, func() int { return crash(os.Args[1]) }))
	}
	os.Exit(m.Run())
}

// victim takes the terminal as the screen does, and then ends in the way named.
func victim(end string) {
	disarm, err := Arm()
	if err != nil {
		panic(err)
	}
	before, _ := term.MakeRaw(0)
	fmt.Print(ansi.SetModeAltScreenSaveCursor)
	fmt.Fprintln(os.Stderr, "an early warning")
	switch end {
	case "panic":
		go panic("elsewhere")
	case "kill":
		_ = syscall.Kill(os.Getpid(), syscall.SIGKILL)
	default:
		fmt.Print(ansi.ResetModeAltScreenSaveCursor)
		_ = term.Restore(0, before)
		if disarm() == nil {
			os.Exit(0)
		}
	}
	_, _ = os.Stdin.Read(make([]byte, 1))
}

func TestTheTerminalComesBack(t *testing.T) {
	for end, want := range map[string]string{"panic": "panic: elsewhere", "kill": "an early warning", "exit": "an early warning"} {
		t.Run(end, func(t *testing.T) {
			master, slave, err := pty.Open()
			if err != nil {
				t.Fatal(err)
			}
			defer master.Close()
			modes := func() unix.Termios {
				modes, err := unix.IoctlGetTermios(int(master.Fd()), unix.TCGETS)
				if err != nil {
					t.Fatal(err)
				}
				return *modes
			}
			before := modes()
			cmd := &exec.Cmd{Path: "/proc/self/exe", Args: []string{"victim", end}, Stdin: slave, Stdout: slave, Stderr: slave}
			if err := cmd.Start(); err != nil {
				t.Fatal(err)
			}
			slave.Close()
			output := make(chan []byte)
			go func() {
				all, _ := io.ReadAll(master) // ends with EIO, once the standby has gone too
				output <- all
			}()
			_ = cmd.Wait()
			if end != "kill" && modes() != before {
				t.Error("the terminal was still raw when the process ended")
			}
			all := string(<-output)
			if modes() != before {
				t.Error("the terminal stays raw")
			}
			if _, after, _ := strings.Cut(all, ansi.ResetModeAltScreenSaveCursor); !strings.Contains(after, want) {
				t.Errorf("%q does not follow the alternate screen's end in %q", want, all)
			}
		})
	}
}
