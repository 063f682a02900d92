package deputy

import (
	"crypto/rand"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"time"
	"unicode/utf8"

	"golang.org/x/sys/unix"

	"belay/supervisor/rpc"
)

// TerminalPrefix starts the ID of each terminal, which the editor does not know.
const TerminalPrefix = "belay-terminal-"

// MaxShown bounds what the editor gets of a terminal's output.
const MaxShown = 16 << 10

const (
	maxTerminals = 64
	// defaultOutput and maxOutput bound what a terminal keeps.
	defaultOutput = 1 << 20
	maxOutput     = 4 << 20
	showEvery     = 250 * time.Millisecond
	// drainPatience is how long an exit waits for the pipe, which a background process may hold open.
	drainPatience = 200 * time.Millisecond
)

type (
	createParams struct {
		Command, Cwd    string
		Args            []string
		Env             []struct{ Name, Value string }
		OutputByteLimit *uint64
	}
	terminalID struct {
		ID string `json:"terminalId"`
	}
	outputResult struct {
		Output    string `json:"output"`
		Truncated bool   `json:"truncated"`
		Exit      *Exit  `json:"exitStatus,omitempty"`
	}
)

// Exit is how a command ended: with a code, or by a signal.
type Exit struct {
	Code   *int    `json:"exitCode"`
	Signal *string `json:"signal"`
}

// Screen is the end of a terminal's output, for the user to see.
type Screen struct {
	Terminal, Text string
	Exit           *Exit
}

type terminal struct {
	id    string
	limit int
	pipe  *os.File
	// written wakes whoever shows the output, and ended closes once exit is set.
	written, ended chan struct{}

	mu sync.Mutex
	// group is the command's process group, until its leader is reaped and the number may be reused.
	group int
	kept  []byte
	total int
	exit  *Exit
}

// shellLine is the command for a shell. Editors use one, so agents send whole lines with no args.
func shellLine(p createParams) string {
	if info, err := os.Stat(p.Command); len(p.Args) == 0 && (err != nil || info.IsDir() || !filepath.IsAbs(p.Command)) {
		return p.Command
	}
	words := append([]string{p.Command}, p.Args...)
	for i, word := range words {
		if word == "" || strings.Trim(word, "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-./:,+@") != "" {
			words[i] = "'" + strings.ReplaceAll(word, "'", `'\''`) + "'"
		}
	}
	return strings.Join(words, " ")
}

// command goes through a shell also because a shell's exec is never held for a
// prompt: Go forks with vfork, and its collector would wait for that thread.
func command(p createParams) (*exec.Cmd, error) {
	if strings.TrimSpace(p.Command) == "" {
		return nil, rpc.Errorf(rpc.CodeParams, "a terminal needs a command")
	}
	if err := checkPath("cwd", p.Cwd); err != nil {
		return nil, err
	}
	if info, err := os.Stat(p.Cwd); err != nil || !info.IsDir() {
		return nil, rpc.Errorf(rpc.CodeParams, "cwd %q is no folder in the sandbox", p.Cwd)
	}
	shell := "/bin/bash"
	if unix.Access(shell, unix.X_OK) != nil {
		shell = "/bin/sh"
	}
	cmd := exec.Command(shell, "-c", shellLine(p))
	cmd.Dir, cmd.SysProcAttr = p.Cwd, &syscall.SysProcAttr{Setpgid: true}
	cmd.Env = cmd.Environ()
	for _, variable := range p.Env {
		if variable.Name == "" || strings.Contains(variable.Name, "=") {
			return nil, rpc.Errorf(rpc.CodeParams, "%.100q cannot name a variable", variable.Name)
		}
		cmd.Env = append(cmd.Env, variable.Name+"="+variable.Value)
	}
	return cmd, nil
}

func (d *deputy) create(p createParams) (terminalID, error) {
	cmd, err := command(p)
	if err != nil {
		return terminalID{}, err
	}
	t := &terminal{id: TerminalPrefix + rand.Text(), limit: defaultOutput, written: make(chan struct{}, 1), ended: make(chan struct{})}
	if p.OutputByteLimit != nil {
		t.limit = int(min(*p.OutputByteLimit, maxOutput))
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	if len(d.terminals) == maxTerminals {
		return terminalID{}, rpc.Errorf(rpc.CodeRequest, "%d terminals are open; release one", maxTerminals)
	}
	from, to, err := os.Pipe()
	if err != nil {
		return terminalID{}, err
	}
	defer to.Close()
	cmd.Stdout, cmd.Stderr = to, to
	if err := cmd.Start(); errors.Is(err, unix.EPERM) {
		// The supervisor has named the rule on the command's standard error.
		_ = to.Close()
		t.pipe = from
		t.drain()
		return terminalID{}, errors.Join(&rpc.Error{Code: CodeDenied, Message: strings.TrimSpace(string(t.kept))}, from.Close())
	} else if err != nil {
		return terminalID{}, errors.Join(err, from.Close())
	}
	t.pipe, t.group, d.terminals[t.id] = from, cmd.Process.Pid, t
	go d.follow(t, cmd)
	return terminalID{t.id}, nil
}

// follow shows a terminal's output as it comes, and its end before any waiter hears of that.
func (d *deputy) follow(t *terminal, cmd *exec.Cmd) {
	drained, exited := make(chan struct{}), make(chan struct{})
	go func() { t.drain(); close(drained) }()
	go func() { t.await(cmd, drained); close(exited) }()
	show := func() {
		t.mu.Lock()
		screen := Screen{t.id, tail(t.kept, MaxShown), t.exit}
		t.mu.Unlock()
		d.peer.Send(rpc.Notification(MethodShow, screen))
	}
	for written, pause := t.written, (<-chan time.Time)(nil); ; {
		select {
		case <-written:
			show()
			written, pause = nil, time.After(showEvery)
		case <-pause:
			written = t.written
		case <-exited:
			show()
			close(t.ended)
			return
		}
	}
}

func (t *terminal) drain() {
	for buffer := make([]byte, 64<<10); ; {
		n, err := t.pipe.Read(buffer)
		if err != nil {
			return
		}
		t.mu.Lock()
		t.kept, t.total = append(t.kept, buffer[:n]...), t.total+n
		if keep := max(t.limit, MaxShown); len(t.kept) > 2*keep {
			t.kept = append(t.kept[:0], t.kept[len(t.kept)-keep:]...)
		}
		t.mu.Unlock()
		select {
		case t.written <- struct{}{}:
		default:
		}
	}
}

func (t *terminal) await(cmd *exec.Cmd, drained <-chan struct{}) {
	for errors.Is(unix.Waitid(unix.P_PID, cmd.Process.Pid, nil, unix.WEXITED|unix.WNOWAIT, nil), unix.EINTR) {
		continue
	}
	select {
	case <-drained:
	case <-time.After(drainPatience):
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	_ = cmd.Wait() // the status tells
	t.group, t.exit = 0, &Exit{Code: new(cmd.ProcessState.ExitCode())}
	if status, ok := cmd.ProcessState.Sys().(syscall.WaitStatus); ok && status.Signaled() {
		t.exit = &Exit{Signal: new(unix.SignalName(status.Signal()))}
	}
}

// tail is valid text of up to limit bytes, cut between characters.
func tail(output []byte, limit int) string {
	cut := func(text string) string {
		from := max(0, len(text)-limit)
		for end := min(len(text), from+utf8.UTFMax); from > 0 && from < end && !utf8.RuneStart(text[from]); {
			from++
		}
		return text[from:]
	}
	// What stands in for an invalid byte is longer than it.
	return cut(strings.ToValidUTF8(cut(string(output[max(0, len(output)-limit-1):])), "\ufffd"))
}

func (d *deputy) find(p terminalID) (*terminal, error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if t := d.terminals[p.ID]; t != nil {
		return t, nil
	}
	return nil, rpc.Errorf(CodeNotFound, "no terminal %.100q is open", p.ID)
}

func (d *deputy) output(p terminalID) (outputResult, error) {
	t, err := d.find(p)
	if err != nil {
		return outputResult{}, err
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	return outputResult{tail(t.kept, t.limit), t.total > t.limit, t.exit}, nil
}

func (d *deputy) wait(p terminalID) (*Exit, error) {
	t, err := d.find(p)
	if err != nil {
		return nil, err
	}
	<-t.ended
	return t.exit, nil
}

func (d *deputy) kill(p terminalID) (done, error) {
	t, err := d.find(p)
	if err == nil {
		err = t.kill()
	}
	return done{}, err
}

func (t *terminal) kill() error {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.group == 0 {
		return nil
	}
	if err := unix.Kill(-t.group, unix.SIGKILL); !errors.Is(err, unix.ESRCH) {
		return coded(err)
	}
	return nil
}

func (d *deputy) release(p terminalID) (done, error) {
	t, err := d.find(p)
	if err == nil {
		err = t.kill()
	}
	if err != nil {
		return done{}, err
	}
	<-t.ended
	d.mu.Lock()
	defer d.mu.Unlock()
	delete(d.terminals, p.ID)
	_ = t.pipe.Close() // it may have been released twice at once
	return done{}, nil
}
