package e2e

import (
	"fmt"
	"io"
	"os"
	"os/exec"
	"strings"
	"sync"
	"syscall"
	"time"
)

// child is a started program. It is killed when its test ends.
type child struct {
	t    reporter
	cmd  *exec.Cmd
	done chan struct{}
}

func startChild(t reporter, cmd *exec.Cmd) child {
	t.Helper()
	cmd.WaitDelay = patience
	must(t, cmd.Start())
	c := child{t, cmd, make(chan struct{})}
	go func() {
		_ = cmd.Wait()
		close(c.done)
	}()
	t.Cleanup(func() {
		_ = cmd.Process.Kill()
		c.ends()
	})
	return c
}

func (c child) PID() int { return c.cmd.Process.Pid }

func (c child) Signal(s os.Signal) {
	c.t.Helper()
	must(c.t, c.cmd.Process.Signal(s))
}

func (c child) ends() bool {
	select {
	case <-c.done:
		return true
	case <-time.After(patience):
		return false
	}
}

// status is as a shell gives it: 128+N for a signal.
func (c child) status() int {
	if s, ok := c.cmd.ProcessState.Sys().(syscall.WaitStatus); ok && s.Signaled() {
		return 128 + int(s.Signal())
	}
	return c.cmd.ProcessState.ExitCode()
}

func closed(c <-chan struct{}) bool {
	select {
	case <-c:
		return true
	default:
		return false
	}
}

// process is a program on pipes, with no controlling terminal.
type process struct {
	child
	stdin          io.WriteCloser
	stdout, stderr output
}

// Spawn starts a command in the background. Set cmd.Stdin first, or use Send.
func (p *project) Spawn(cmd *exec.Cmd) *process {
	p.t.Helper()
	proc := &process{}
	cmd.Stdout, cmd.Stderr = &proc.stdout, &proc.stderr
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	if cmd.Stdin == nil {
		var err error
		proc.stdin, err = cmd.StdinPipe()
		must(p.t, err)
	}
	proc.child = startChild(p.t, cmd)
	return proc
}

func (p *process) Send(text string) {
	p.t.Helper()
	_, err := io.WriteString(p.stdin, text)
	must(p.t, err)
}

// Output is what has come so far: standard output, then standard error.
func (p *process) Output() string { return p.stdout.String() + p.stderr.String() }

// See waits for text on either stream.
func (p *process) See(text string) {
	p.t.Helper()
	eventually(func() bool { return closed(p.done) || strings.Contains(p.Output(), text) })
	if !strings.Contains(p.Output(), text) {
		p.t.Fatalf("%q never came from %s:\n%s", text, p.cmd.Args, p.Output())
	}
}

// Wait closes standard input and waits for the end.
func (p *process) Wait() result {
	p.t.Helper()
	if p.stdin != nil {
		_ = p.stdin.Close()
	}
	if !p.ends() {
		_ = p.cmd.Process.Signal(syscall.SIGQUIT)
		p.ends()
		p.t.Fatalf("%s did not end:\n%s", p.cmd.Args, p.Output())
	}
	return result{p.t, p.cmd.Args, p.stdout.String(), p.stderr.String(), p.status()}
}

// result is how a program ended. Its checks chain, and show everything when they fail.
type result struct {
	t              reporter
	args           []string
	Stdout, Stderr string
	Status         int
}

func (r result) String() string {
	return fmt.Sprintf("%q exited with %d\n[stdout]\n%s[stderr]\n%s", r.args, r.Status, r.Stdout, r.Stderr)
}

func (r result) Want(status int) result {
	r.t.Helper()
	if r.Status != status {
		r.t.Fatalf("want status %d: %v", status, r)
	}
	return r
}

// Says wants each text on either stream.
func (r result) Says(texts ...string) result {
	r.t.Helper()
	for _, text := range texts {
		if !strings.Contains(r.Stdout+r.Stderr, text) {
			r.t.Fatalf("want %q: %v", text, r)
		}
	}
	return r
}

// Omits wants each text on neither stream.
func (r result) Omits(texts ...string) result {
	r.t.Helper()
	for _, text := range texts {
		if strings.Contains(r.Stdout+r.Stderr, text) {
			r.t.Fatalf("want no %q: %v", text, r)
		}
	}
	return r
}

// output may be read while it is written.
type output struct {
	mu   sync.Mutex
	text strings.Builder
}

func (o *output) Write(p []byte) (int, error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.text.Write(p)
}

func (o *output) String() string {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.text.String()
}
