// Command picture runs a program in a PTY, and writes its screen as SVG. It
// makes the README's picture:
//
//	picture -see 'Allow this' -o screen.svg -- belay demo
package main

import (
	"errors"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"regexp"
	"strconv"
	"sync"
	"syscall"
	"time"

	"github.com/creack/pty"

	"belay/tui/term"
)

const (
	patience = time.Minute
	// calm is how long the screen must rest before it is taken.
	calm = 200 * time.Millisecond
)

// stage is a program on its terminal.
type stage struct {
	master *os.File

	mu      sync.Mutex
	screen  *term.Terminal
	written time.Time
}

func main() {
	if err := run(); err != nil {
		fmt.Fprintln(os.Stderr, "picture:", err)
		os.Exit(1)
	}
}

func run() error {
	var s stage
	var steps []func() error
	cols, rows := flag.Int("cols", 80, "the terminal's width"), flag.Int("rows", 24, "the terminal's height")
	light, out := flag.Bool("light", false, "use a light background"), flag.String("o", "screen.svg", "the `file` to write")
	flag.Func("see", "wait until the screen matches this `regexp`; steps run in order", func(text string) error {
		re, err := regexp.Compile(text)
		steps = append(steps, func() error { return s.until(text, func() bool { return re.MatchString(s.screen.Text()) }) })
		return err
	})
	flag.Func("type", "type this `text`, which may hold Go's escapes", func(text string) error {
		text, err := strconv.Unquote(`"` + text + `"`)
		steps = append(steps, func() error {
			_, err := s.master.WriteString(text)
			return err
		})
		return err
	})
	flag.Parse()
	if flag.NArg() == 0 {
		return errors.New("no program to run")
	}

	colors := darkColors
	if *light {
		colors = lightColors
	}
	s.screen = term.New(*cols, *rows)
	s.screen.SetOuter(term.Outer{Foreground: colors.text, Background: colors.paper})
	cmd := exec.Command(flag.Arg(0), flag.Args()[1:]...)
	cmd.Env = append(os.Environ(), "TERM=xterm-256color", "COLORTERM=truecolor")
	var err error
	if s.master, err = pty.StartWithSize(cmd, &pty.Winsize{Cols: uint16(*cols), Rows: uint16(*rows)}); err != nil {
		return err
	}
	defer func() {
		_ = cmd.Process.Signal(syscall.SIGTERM) // it may have ended
		_ = cmd.Wait()
	}()
	go s.pump()

	for _, step := range steps {
		if err := step(); err != nil {
			return err
		}
	}
	var svg string
	err = s.until("a still screen", func() bool {
		svg = draw(s.screen, colors)
		return !s.written.IsZero() && time.Since(s.written) > calm
	})
	if err != nil {
		return err
	}
	return os.WriteFile(*out, []byte(svg), 0o644)
}

func (s *stage) pump() {
	buffer := make([]byte, 64<<10)
	for {
		n, err := s.master.Read(buffer)
		if err != nil {
			return
		}
		s.mu.Lock()
		_, _ = s.screen.Write(buffer[:n])
		s.written = time.Now()
		_, _ = s.master.Write(s.screen.Replies())
		s.mu.Unlock()
	}
}

// until waits for a condition, which it checks with the screen held still.
func (s *stage) until(what string, holds func() bool) error {
	for start := time.Now(); ; time.Sleep(20 * time.Millisecond) {
		s.mu.Lock()
		held, text := holds(), s.screen.Text()
		s.mu.Unlock()
		if held {
			return nil
		}
		if time.Since(start) > patience {
			return fmt.Errorf("waited in vain for %s; the screen:\n%s", what, text)
		}
	}
}
