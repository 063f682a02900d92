package mcp

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"os/signal"
	"syscall"

	"belay/supervisor/inner"
	"belay/supervisor/rpc"
)

// Target is the server that `belay mcp wrap` stands before: a command, or else a remote one.
type Target struct {
	Name   string
	Argv   []string
	Remote Remote
}

// Started is a target that speaks stdio.
type Started struct {
	From io.Reader
	To   io.WriteCloser
	// Wait returns its exit status, as a shell gives it, once From has ended.
	Wait func() int
}

// Start starts the command, which gets belay's signals, or a bridge to the remote server.
func (t Target) Start() (Started, error) {
	if len(t.Argv) == 0 {
		requests, to := io.Pipe()
		from, answers := io.Pipe()
		go t.Remote.Bridge(context.Background(), rpc.NewStream(requests, answers))
		return Started{from, to, func() int { return 0 }}, nil
	}
	cmd := exec.Command(t.Argv[0], t.Argv[1:]...)
	cmd.Stderr, cmd.SysProcAttr = os.Stderr, &syscall.SysProcAttr{Pdeathsig: syscall.SIGTERM}
	to, errIn := cmd.StdinPipe()
	from, errOut := cmd.StdoutPipe()
	signals := make(chan os.Signal, 4)
	signal.Notify(signals, syscall.SIGINT, syscall.SIGTERM, syscall.SIGHUP, syscall.SIGPIPE)
	if err := errors.Join(errIn, errOut, cmd.Start()); err != nil {
		return Started{}, fmt.Errorf("start the server %s: %w\nhint: name its command after --", t.Name, err)
	}
	go func() {
		for sig := range signals {
			if sig != syscall.SIGPIPE {
				_ = cmd.Process.Signal(sig) // it may have ended
			}
		}
	}()
	return Started{from, to, func() int {
		_ = cmd.Wait() // the status tells
		return rpc.Status(cmd.ProcessState)
	}}, nil
}

// Verb asks a run's supervisor to mediate. A wrapper calls twice, for the server's side and then for the client's.
const Verb inner.Verb = "mcp"

// Side is the arguments of Verb.
type Side struct {
	Server   string `json:"server"`
	IsClient bool   `json:"is_client"`
}

// WrapInside has the run's supervisor stand between standard streams and the target, and returns its exit status.
func (t Target) WrapInside() (int, error) {
	server, err := inner.Dial(Verb, Side{Server: t.Name})
	if err != nil {
		return 0, err
	}
	defer server.Close()
	client, err := inner.Dial(Verb, Side{Server: t.Name, IsClient: true})
	if err != nil {
		return 0, err
	}
	defer client.Close()
	started, err := t.Start()
	if err != nil {
		return 0, err
	}
	// Each copy ends when one of its sides does, and passes that on.
	send := func(to *net.UnixConn, from io.Reader) {
		_, _ = io.Copy(struct{ io.Writer }{to}, struct{ io.Reader }{from})
		_ = to.CloseWrite()
	}
	go send(client, os.Stdin)
	go send(server, started.From)
	go func() {
		_, _ = io.Copy(started.To, struct{ io.Reader }{server})
		_ = started.To.Close()
	}()
	_, _ = io.Copy(os.Stdout, struct{ io.Reader }{client})
	_ = started.To.Close()
	return started.Wait(), nil
}
