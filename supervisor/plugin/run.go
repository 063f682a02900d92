package plugin

import (
	"context"
	"crypto/rand"
	"errors"
	"io"
	mathrand "math/rand/v2"
	"net"
	"strings"
	"sync/atomic"
	"time"

	"github.com/tetratelabs/wazero"
	"github.com/tetratelabs/wazero/api"
	"github.com/tetratelabs/wazero/experimental/sysfs"
	"github.com/tetratelabs/wazero/sys"

	"belay/policy"
	"belay/supervisor/plugin/meter"
)

// ration is the fuel of one refill, and so how often the clock is looked at.
const ration = 50_000

// Host is all that a module has of the world.
type Host struct {
	Args, Env      []string
	Stdin          io.Reader
	Stdout, Stderr io.Writer
	// Live gives the module the real clock and real random numbers. Without it
	// both are fixed sequences, so that one input always takes the same fuel.
	Live bool

	// Allow is asked before each call for a file, a host or a command.
	Allow func(context.Context, policy.Request) error
	Dial  func(ctx context.Context, host string, port uint16) (net.Conn, error)
	// Command runs a program to its end, and returns its status.
	Command func(ctx context.Context, argv []string, stdin io.Reader, stdout, stderr io.Writer) (int, error)
}

// Result is what a run of a module came to. Fuel counts after a failure too.
type Result struct {
	Status int
	Fuel   int64
}

// instance is one run of a module.
type instance struct {
	Host
	ctx   context.Context
	limit int64
	// used is the fuel spent up to the last refill, and given what that handed out.
	used  atomic.Int64
	given int64
	reply []byte
	// openFiles counts descriptors, which are the whole process's.
	openFiles int
}

type instanceKey struct{}

func instanceOf(ctx context.Context) *instance {
	i, _ := ctx.Value(instanceKey{}).(*instance)
	return i
}

// Run runs a fresh instance to its end. Its errors are of type *Error.
func (m *Module) Run(ctx context.Context, host Host) (Result, error) {
	ctx, cancel := context.WithTimeout(ctx, m.limits.Timeout)
	defer cancel()
	i := &instance{Host: host, limit: m.limits.Fuel}
	i.ctx = context.WithValue(ctx, instanceKey{}, i)
	var status int
	done := make(chan *Error, 1)
	// A module that waits in a host call is left behind, and ends at its next refill.
	go func() { done <- i.run(m, &status) }()
	select {
	case failure := <-done:
		if failure == nil && ctx.Err() == nil {
			return Result{status, i.used.Load()}, nil
		} else if ctx.Err() == nil {
			return Result{Fuel: i.used.Load()}, failure
		}
	case <-ctx.Done():
	}
	if errors.Is(ctx.Err(), context.Canceled) {
		return Result{Fuel: i.used.Load()}, fail(FailTime, "it was stopped before its end")
	}
	return Result{Fuel: i.used.Load()}, fail(FailTime, "it took more than %v", m.limits.Timeout)
}

func (i *instance) run(m *Module, status *int) (failure *Error) {
	defer func() {
		if cause := recover(); cause != nil {
			failure = fail(FailTrap, "%v", cause)
		}
	}()
	otherwise := FailInstantiate
	module, err := m.runtime.InstantiateModule(i.ctx, m.compiled, i.config())
	if err == nil {
		defer module.Close(context.WithoutCancel(i.ctx))
		counter := module.ExportedGlobal(meter.Counter)
		otherwise = FailTrap
		_, err = module.ExportedFunction(entry).Call(i.ctx)
		if _, ended := errors.AsType[*Error](err); !ended {
			i.account(int64(counter.Get()))
		}
	}
	if i.used.Load() > i.limit {
		return i.spent()
	}
	if failure, ok := errors.AsType[*Error](err); ok {
		return failure
	}
	if exit, ok := errors.AsType[*sys.ExitError](err); ok {
		*status = int(exit.ExitCode())
	} else if err != nil {
		return fail(otherwise, "%v", err)
	}
	return nil
}

func (i *instance) spent() *Error {
	return fail(FailFuel, "it needs more than its fuel of %d", i.limit)
}

func (i *instance) account(counter int64) (left int64) {
	left = i.limit - i.used.Add(i.given-counter)
	i.given = counter
	return left
}

// refill ends a module by a panic, which the runtime turns into the call's error.
func (i *instance) refill(_ api.Module, stack []uint64) uint64 {
	left := i.account(int64(stack[0]))
	if left < 0 {
		panic(i.spent())
	}
	i.checkClock()
	i.given = min(left, ration)
	return uint64(i.given)
}

func (i *instance) checkClock() {
	if err := i.ctx.Err(); err != nil {
		panic(fail(FailTime, "%v", err))
	}
}

func (i *instance) config() wazero.ModuleConfig {
	// Plain readers and writers keep the host's descriptors from the module.
	config := wazero.NewModuleConfig().WithName("").WithStartFunctions().WithArgs(i.Args...).
		WithStdin(stream{i, i.Stdin, nil}).WithStdout(stream{i, nil, i.Stdout}).WithStderr(stream{i, nil, i.Stderr})
	if mounts, ok := wazero.NewFSConfig().(sysfs.FSConfig); ok {
		config = config.WithFSConfig(mounts.WithSysFSMount(&files{instance: i}, "/"))
	}
	for _, pair := range i.Env {
		name, value, _ := strings.Cut(pair, "=")
		config = config.WithEnv(name, value)
	}
	if !i.Live {
		return config.WithRandSource(stream{i, mathrand.NewChaCha8([32]byte{}), nil})
	}
	return config.WithSysWalltime().WithSysNanotime().WithRandSource(stream{i, rand.Reader, nil}).WithNanosleep(func(ns int64) {
		select {
		case <-time.After(time.Duration(ns)):
		case <-i.ctx.Done():
			i.checkClock()
		}
	})
}

// stream is a reader or a writer that ends a module whose time is up.
type stream struct {
	*instance
	from io.Reader
	to   io.Writer
}

func (s stream) Read(p []byte) (int, error)  { s.checkClock(); return s.from.Read(p) }
func (s stream) Write(p []byte) (int, error) { s.checkClock(); return s.to.Write(p) }
