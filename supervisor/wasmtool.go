package supervisor

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"sync"
	"syscall"
	"time"

	"belay/policy"
	"belay/supervisor/event"
	"belay/supervisor/inner"
	"belay/supervisor/plugin"
)

// verbWASM is for a module that runs inside the sandbox, where its acts pass the
// run's interceptors like any program's. The supervisor holds its capabilities.
const verbWASM inner.Verb = "wasm"

const (
	// maxNote bounds a line to the supervisor.
	maxNote = 8 << 20
	// worthCompiling is the fuel that the interpreter burns in about the time that compiling a large module takes.
	worthCompiling = 100_000_000
)

// Tool is a WASI program, with what it may use.
type Tool struct {
	// Argv starts with the module's file.
	Argv  []string
	Wants policy.Wants
	// Meters stay with the process that runs the module.
	Meters policy.Meters `json:"-"`
}

// toolNote is a line to the supervisor: a host call to judge, or the end.
type toolNote struct {
	Kind policy.Kind
	Op   policy.Op
	Path string
	Host string
	Port uint16
	Argv []string

	Result  *plugin.Result
	Failure plugin.Failure
}

// serveWASM answers each note with a line: why the call is refused, or nothing.
func (r *Run) serveWASM(ctx context.Context, c *inner.Call) error {
	var tool Tool
	if err := json.Unmarshal(c.Args, &tool); err != nil || len(tool.Argv) == 0 {
		return errors.Join(errors.New("protocol error: the request names no module"), err)
	}
	capabilities, err := r.policy.Load().Capabilities(tool.Wants, r.options.KeepEnv)
	if err != nil {
		return err
	}
	err = c.Accept()
	lines := bufio.NewScanner(c)
	for lines.Buffer(nil, maxNote); err == nil && lines.Scan(); {
		var note toolNote
		refusal := json.Unmarshal(lines.Bytes(), &note)
		switch {
		case refusal != nil || note.Result == nil && !slices.Contains([]policy.Kind{policy.KindFile, policy.KindNetwork, policy.KindCommand}, note.Kind):
			refusal = errors.New("protocol error: the line is neither a host call nor a result")
		case note.Result != nil:
			r.Emit(note.ending(c.PID, tool.Argv[0]))
			return nil
		default:
			refusal = r.within(ctx, capabilities, policy.Request{
				Kind: note.Kind, Op: policy.Op(event.Shorten(string(note.Op), maxName)), PID: c.PID,
				Path: note.Path, Host: note.Host, Port: note.Port, Command: policy.Command{Argv: note.Argv},
			})
		}
		if refusal == nil {
			_, err = fmt.Fprintln(c)
		} else {
			_, err = fmt.Fprintln(c, refusal)
		}
	}
	if errors.Is(lines.Err(), bufio.ErrTooLong) {
		_, err = fmt.Fprintf(c, "protocol error: a line may have %d bytes at most\n", maxNote)
	}
	return err
}

// ending is the event for a module's end, as the process that ran it tells it.
func (n toolNote) ending(pid int, module string) event.Event {
	e := event.Event{
		Kind: policy.KindPlugin, Op: "run", PID: pid, Target: event.Shorten(module, maxTarget), Decision: policy.Allow,
		Detail: fmt.Sprintf("it used %d fuel", n.Result.Fuel),
	}
	if n.Failure != "" {
		e.Decision, e.Fixed, e.Rule, e.Reason = policy.Deny, true, "wasm", event.Shorten(string(n.Failure), maxName)+" error"
	}
	return e
}

// RunTool runs a module to its end, from inside a run, on this process's standard streams.
func RunTool(ctx context.Context, tool Tool) (plugin.Result, error) {
	binary, err := policy.ReadModule(tool.Argv[0])
	if err != nil {
		return plugin.Result{}, err
	}
	conn, err := inner.Dial(verbWASM, tool)
	if err != nil {
		return plugin.Result{}, err
	}
	defer conn.Close()
	var turn sync.Mutex
	answers := bufio.NewReader(conn)
	tell := func(note toolNote) error {
		turn.Lock()
		defer turn.Unlock()
		if err := json.NewEncoder(conn).Encode(note); err != nil {
			return err
		}
		line, err := answers.ReadString('\n')
		if len(line) > 1 {
			return errors.New(line[:len(line)-1])
		}
		return err
	}
	var result plugin.Result
	module, err := plugin.Compile(ctx, binary, tool.Meters, plugin.Engine{Native: tool.Meters.Fuel > worthCompiling})
	if err == nil {
		dir, _ := os.Getwd()
		result, err = module.Run(ctx, plugin.Host{
			Args: tool.Argv, Env: setEnv(tool.Wants.Pick(os.Environ()), "PWD", dir), Stdin: os.Stdin, Stdout: os.Stdout, Stderr: os.Stderr, Live: true,
			Allow: func(_ context.Context, r policy.Request) error {
				return tell(toolNote{Kind: r.Kind, Op: r.Op, Path: r.Path, Host: r.Host, Port: r.Port, Argv: r.Command.Argv})
			},
			Dial: func(ctx context.Context, name string, port uint16) (net.Conn, error) {
				return new(net.Dialer).DialContext(ctx, "tcp", net.JoinHostPort(name, strconv.Itoa(int(port))))
			},
			Command: tool.command,
		})
	}
	last := toolNote{Result: &result}
	if failure, ok := errors.AsType[*plugin.Error](err); ok {
		last.Failure = failure.Failure
	}
	_ = tell(last) // The supervisor hangs up once it has recorded this.
	return result, err
}

// command gives a program no more of the environment than the module has, but for PATH and HOME.
func (t Tool) command(ctx context.Context, argv []string, stdin io.Reader, stdout, stderr io.Writer) (int, error) {
	cmd := exec.CommandContext(ctx, argv[0], argv[1:]...)
	cmd.Env = append(commandVariables(os.Environ()), t.Wants.Pick(os.Environ())...)
	cmd.Stdin, cmd.Stdout, cmd.Stderr, cmd.WaitDelay = stdin, stdout, stderr, time.Second
	cmd.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	err := cmd.Run()
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		return exit.ExitCode(), nil
	}
	return 0, err
}

func commandVariables(environ []string) []string {
	return policy.Wants{Environment: []string{"PATH", "HOME"}}.Pick(environ)
}
