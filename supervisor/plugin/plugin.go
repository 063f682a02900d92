// Package plugin runs a WASI module under two meters, fuel and a wall clock,
// and lets it reach the world only through a Host. Start with Compile, then
// Module.Run, or Module.Judge for a module that gives verdicts.
package plugin

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/tetratelabs/wazero"
	"github.com/tetratelabs/wazero/api"
	"github.com/tetratelabs/wazero/imports/wasi_snapshot_preview1"

	"belay/policy"
	"belay/supervisor/plugin/meter"
)

// Failure is a way in which a module comes to no result.
type Failure string

// The failures, as events and errors name them.
const (
	FailCompile     Failure = "compile"
	FailInstantiate Failure = "instantiate"
	FailTrap        Failure = "trap"
	FailFuel        Failure = "fuel"
	FailTime        Failure = "time"
	FailABI         Failure = "abi"
)

// Error is a module's failure. Its cause may hold the module's own text.
type Error struct {
	Failure Failure
	Cause   string
}

func (e *Error) Error() string {
	return fmt.Sprintf("%s error: %s\nhint: %s", e.Failure, e.Cause, e.Hint())
}

// Hint names the fix.
func (e *Error) Hint() string {
	switch e.Failure {
	case FailFuel:
		return "raise the module's fuel"
	case FailTime:
		return "raise the module's timeout"
	case FailCompile:
		return "build it for WASI preview 1, without SIMD, threads or exceptions"
	case FailInstantiate:
		return "check the module's imports, and that its memory is enough"
	default:
		return "mend the module, or raise its memory if it ran out"
	}
}

func fail(failure Failure, format string, args ...any) *Error {
	// The runtime's errors go on with a stack trace.
	cause, _, _ := strings.Cut(fmt.Sprintf(format, args...), "\n")
	return &Error{failure, cause}
}

const (
	pageSize = 64 << 10
	entry    = "_start"
	// compilePatience bounds compiling, which the module's own clock does not count.
	compilePatience = 2 * time.Minute
)

// Module is compiled once and run any number of times, also at once.
type Module struct {
	limits   policy.Meters
	runtime  wazero.Runtime
	compiled wazero.CompiledModule
}

// Engine says how a module is run. Both ways take the same fuel.
type Engine struct {
	// Native makes machine code. An interpreted module starts sooner, and runs slower.
	Native bool
	// CacheDir, if set, keeps that code. Nothing untrusted may write there.
	CacheDir string
}

// Compile meters a module and prepares it. Its errors are of type *Error.
func Compile(ctx context.Context, binary []byte, limits policy.Meters, engine Engine) (*Module, error) {
	metered, err := meter.Rewrite(binary)
	if err != nil {
		return nil, fail(FailCompile, "%v", err)
	}
	pages := uint32(limits.Memory / pageSize)
	if metered.Pages > pages {
		return nil, fail(FailInstantiate, "it starts with %v of memory, and may have %v", policy.Bytes(metered.Pages)*pageSize, limits.Memory)
	}
	config := wazero.NewRuntimeConfigInterpreter()
	if engine.Native {
		config = wazero.NewRuntimeConfig()
	}
	if engine.CacheDir != "" {
		// Without the cache it is only slower.
		if cache, err := wazero.NewCompilationCacheWithDir(engine.CacheDir); err == nil {
			config = config.WithCompilationCache(cache)
		}
	}
	config = config.WithCoreFeatures(api.CoreFeaturesV2.SetEnabled(api.CoreFeatureSIMD, false)).WithMemoryLimitPages(pages)
	m := &Module{limits: limits, runtime: wazero.NewRuntimeWithConfig(ctx, config)}
	ctx, cancel := context.WithTimeout(ctx, compilePatience)
	defer cancel()
	done := make(chan *Error, 1)
	go func() { done <- m.compile(ctx, metered.Binary) }()
	select {
	case <-ctx.Done():
		return nil, fail(FailCompile, "compiling was stopped: %v", ctx.Err())
	case failure := <-done:
		if failure != nil {
			_ = m.Close() // Nothing has run.
			return nil, failure
		}
		return m, nil
	}
}

func (m *Module) compile(ctx context.Context, binary []byte) (failure *Error) {
	defer func() {
		if cause := recover(); cause != nil {
			failure = fail(FailCompile, "%v", cause)
		}
	}()
	_, noWASI := wasi_snapshot_preview1.Instantiate(ctx, m.runtime)
	err := errors.Join(noWASI, m.provideHost(ctx))
	if err == nil {
		m.compiled, err = m.runtime.CompileModule(ctx, binary)
	}
	if err != nil {
		return fail(FailCompile, "%v", err)
	}
	if start := m.compiled.ExportedFunctions()[entry]; start == nil || len(start.ParamTypes())+len(start.ResultTypes()) > 0 {
		return fail(FailABI, "it exports no function %s without parameters and results", entry)
	}
	return nil
}

// provideHost defines the functions that a module may import besides WASI's.
func (m *Module) provideHost(ctx context.Context) error {
	define := func(b wazero.HostModuleBuilder, name string, f func(*instance, api.Module, []uint64) uint64, params ...api.ValueType) {
		call := func(ctx context.Context, module api.Module, stack []uint64) {
			stack[0] = f(instanceOf(ctx), module, stack)
		}
		b.NewFunctionBuilder().WithGoModuleFunction(api.GoModuleFunc(call), params, slices.Clone(params[:1])).Export(name)
	}
	fuel, calls := m.runtime.NewHostModuleBuilder(meter.HostModule), m.runtime.NewHostModuleBuilder(hostModule)
	define(fuel, meter.Refill, (*instance).refill, api.ValueTypeI64)
	define(calls, "fetch", exchange((*instance).fetch), api.ValueTypeI32, api.ValueTypeI32)
	define(calls, "command", exchange((*instance).command), api.ValueTypeI32, api.ValueTypeI32)
	define(calls, "reply", (*instance).copyReply, api.ValueTypeI32, api.ValueTypeI32)
	_, noFuel := fuel.Instantiate(ctx)
	_, noCalls := calls.Instantiate(ctx)
	return cmp.Or(noFuel, noCalls)
}

// Close frees the compiled code. No Run may follow.
func (m *Module) Close() error { return m.runtime.Close(context.Background()) }
