package supervisor

import (
	"cmp"
	"context"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"golang.org/x/sys/unix"

	"belay/internal/yamlfile"
	"belay/policy"
	"belay/supervisor/inner"
)

const (
	verbSpawn inner.Verb = "spawn"

	maxName = 32
	// maxChunk bounds a frame's data.
	maxChunk = 64 << 10
)

// Spawn asks for a sub-agent. All of it is the agent's to forge.
type Spawn struct {
	Name, Profile string
	// PolicyFile names Policy, which the caller has read with its own rights.
	PolicyFile   string
	Policy       []byte
	Program, Dir string
	Argv, Env    []string
}

// What passes between a sub-agent's caller and the supervisor: a kind, a length and data.
const (
	// frameStdin is empty at the end of the input. Each waits for the last one's
	// frameTaken, so that a child which does not read holds up no signal.
	frameStdin byte = iota
	frameTaken
	frameSignal
	frameStdout
	frameStderr
	// frameExit holds the status and, after it, why belay failed.
	frameExit
)

type frames struct {
	conn io.ReadWriter
	mu   sync.Mutex
}

func (f *frames) send(kind byte, data []byte) error {
	f.mu.Lock()
	defer f.mu.Unlock()
	_, err := f.conn.Write(append(binary.BigEndian.AppendUint32([]byte{kind}, uint32(len(data))), data...))
	return err
}

func (f *frames) receive() (kind byte, data []byte, err error) {
	var head [5]byte
	if _, err := io.ReadFull(f.conn, head[:]); err != nil {
		return 0, nil, err
	}
	size := binary.BigEndian.Uint32(head[1:])
	if size > maxChunk {
		return 0, nil, fmt.Errorf("protocol error: a frame may have %d bytes at most", maxChunk)
	}
	data = make([]byte, size)
	_, err = io.ReadFull(f.conn, data)
	return head[0], data, err
}

// frameWriter is one of the child's outputs.
type frameWriter struct {
	*frames
	kind byte
}

func (w frameWriter) Write(p []byte) (int, error) {
	for chunk := range slices.Chunk(p, maxChunk) {
		if err := w.send(w.kind, chunk); err != nil {
			return 0, err
		}
	}
	return len(p), nil
}

func relayedSignals() []os.Signal {
	return []os.Signal{unix.SIGINT, unix.SIGQUIT, unix.SIGTERM, unix.SIGHUP, unix.SIGUSR1, unix.SIGUSR2}
}

func isNameLetter(c rune) bool {
	return c >= 'a' && c <= 'z' || c >= 'A' && c <= 'Z' || c >= '0' && c <= '9' || c == '-' || c == '_' || c == '.'
}

func (s Spawn) check() error {
	if len(s.Argv) == 0 || !filepath.IsAbs(s.Program) {
		return errors.New("the request names no command")
	}
	if slices.ContainsFunc(slices.Concat(s.Argv, s.Env, []string{s.Program, s.Dir}), func(text string) bool { return strings.Contains(text, "\x00") }) {
		return errors.New("the request holds a NUL")
	}
	if s.Name == "" || len(s.Name) > maxName || strings.TrimFunc(s.Name, isNameLetter) != "" {
		return fmt.Errorf("%.40q cannot be a sub-agent's name\nhint: give --name up to %d letters, digits, dots and dashes", s.Name, maxName)
	}
	return nil
}

// serveSpawn runs a sub-agent for as long as its caller stays.
func (r *Run) serveSpawn(ctx context.Context, c *inner.Call) error {
	var spawn Spawn
	if err := json.Unmarshal(c.Args, &spawn); err != nil {
		return fmt.Errorf("protocol error: %w", err)
	}
	if err := spawn.check(); err != nil {
		return err
	}
	if err := c.Accept(); err != nil {
		return err
	}
	ctx, hangUp := context.WithCancelCause(ctx)
	defer hangUp(nil)
	wire := &frames{conn: c}
	stdin, feed := io.Pipe()
	defer stdin.Close()
	signals := make(chan unix.Signal, 8)
	go func() { hangUp(wire.listen(feed, signals)) }()
	status, err := r.spawn(ctx, c.PID, spawn, func(child *Run) (int, error) {
		return r.runChild(ctx, child, stdin, frameWriter{wire, frameStdout}, frameWriter{wire, frameStderr}, func() {
			go child.relay(ctx, signals)
		})
	})
	exit := []byte{byte(status)}
	if err = cmp.Or(context.Cause(ctx), err); err != nil {
		exit = fmt.Appendf([]byte{StatusFailed}, "%.8000s", err)
	}
	return wire.send(frameExit, exit)
}

// spawn puts the request to Decide, and runs the child if that and the limits let it.
func (r *Run) spawn(ctx context.Context, pid int, spawn Spawn, run func(*Run) (int, error)) (int, error) {
	request := policy.Request{Kind: policy.KindSubagent, Op: policy.OpStart, PID: pid, Name: spawn.Name + ": " + policy.Command{Argv: spawn.Argv}.String()}
	refuse := func(v policy.Verdict) (int, error) {
		_, e := r.settle(ctx, request, v)
		return 0, errors.New(e.Masked().Sentence())
	}
	refuseFor := func(err error) (int, error) {
		cause, hint, _ := strings.Cut(err.Error(), "\nhint: ")
		return refuse(policy.Verdict{Decision: policy.Deny, Fixed: true, Rule: "subagents", Reason: cause, Instead: hint})
	}
	verdict := r.judge(request)
	if verdict.Fixed {
		return refuse(verdict)
	}
	if r.family.forModule || r.policy.Load().Subagents().Depth < 1 {
		return refuseFor(errors.New("subagents.depth allows no further generation"))
	}
	leave, err := r.admit()
	if err != nil {
		return refuseFor(err)
	}
	defer leave()
	// Nobody is asked about a child that could not start.
	child := r.newChild(spawn)
	defer child.cancel()
	if err := child.descend(); err != nil {
		return refuseFor(err)
	}
	if outcome, e := r.settle(ctx, request, verdict); !outcome.Permits() {
		return 0, errors.New(e.Masked().Sentence())
	}
	_ = r.catchUp(nil) // At worst the child misses what was written through mmap.
	return run(child)
}

func (r *Run) relay(ctx context.Context, signals <-chan unix.Signal) {
	for {
		select {
		case sig := <-signals:
			r.forward(sig)
		case <-ctx.Done():
			return
		}
	}
}

// listen takes the caller's frames, until it goes or sends one out of turn.
func (f *frames) listen(stdin *io.PipeWriter, signals chan<- unix.Signal) error {
	chunks := make(chan []byte, 1)
	defer close(chunks)
	go func() {
		defer stdin.Close()
		for chunk := range chunks {
			if len(chunk) == 0 {
				return
			}
			if _, err := stdin.Write(chunk); err != nil || f.send(frameTaken, nil) != nil {
				return
			}
		}
	}()
	for {
		switch kind, data, err := f.receive(); {
		case err != nil:
			return err
		case kind == frameStdin && len(chunks) == 0:
			chunks <- data
		case kind == frameSignal && len(data) == 1 && slices.Contains(relayedSignals(), os.Signal(unix.Signal(data[0]))):
			select {
			case signals <- unix.Signal(data[0]):
			default:
			}
		default:
			return fmt.Errorf("protocol error: a frame of kind %d is malformed or out of turn", kind)
		}
	}
}

// RunSubagent has the run's supervisor start a command, lends it this process's
// streams and signals, and returns its status.
func RunSubagent(name string, o Options) (int, error) {
	spawn := Spawn{Name: name, Profile: o.Profile, PolicyFile: o.PolicyFile, Argv: o.Argv, Env: os.Environ()}
	program, err := exec.LookPath(o.Argv[0])
	if errors.Is(err, os.ErrPermission) {
		return 0, &CommandError{126, o.Argv[0] + " cannot be run\nhint: it must be a file with the execute bit set"}
	} else if err != nil {
		return 0, &CommandError{127, o.Argv[0] + ": command not found\nhint: install it, or give its path"}
	}
	if name == "" {
		spawn.Name = strings.Join(strings.FieldsFunc(filepath.Base(program), func(c rune) bool { return !isNameLetter(c) }), "-")
		spawn.Name = spawn.Name[:min(len(spawn.Name), maxName)]
	}
	if spawn.Dir, err = unix.Getwd(); err != nil {
		return 0, err
	}
	if spawn.Program, err = filepath.Abs(program); err == nil && o.PolicyFile != "" {
		spawn.Policy, err = yamlfile.Read(o.PolicyFile)
	}
	if err != nil {
		return 0, err
	}
	signals := make(chan os.Signal, 8)
	signal.Notify(signals, relayedSignals()...)
	defer signal.Stop(signals)
	conn, err := inner.Dial(verbSpawn, spawn)
	if err != nil {
		return 0, err
	}
	defer conn.Close()
	return (&frames{conn: conn}).lend(signals)
}

// lend is the caller's side. A frame that cannot be sent shows as the end of those that come.
func (f *frames) lend(signals <-chan os.Signal) (int, error) {
	go func() {
		for received := range signals {
			if sig, ok := received.(unix.Signal); ok {
				_ = f.send(frameSignal, []byte{byte(sig)})
			}
		}
	}()
	taken := make(chan struct{}, 1)
	go func() {
		for buffer := make([]byte, maxChunk); ; <-taken {
			n, _ := os.Stdin.Read(buffer)
			if f.send(frameStdin, buffer[:n]) != nil || n == 0 {
				return
			}
		}
	}()
	for {
		kind, data, err := f.receive()
		switch {
		case err != nil:
			return 0, fmt.Errorf("the supervisor has hung up: %w", err)
		case kind == frameTaken:
			taken <- struct{}{}
		case kind == frameStdout:
			_, err = os.Stdout.Write(data)
		case kind == frameStderr:
			_, err = os.Stderr.Write(data)
		case len(data) == 1:
			return int(data[0]), nil
		default:
			err = errors.New(string(data[min(1, len(data)):]))
		}
		if err != nil {
			return 0, err
		}
	}
}
