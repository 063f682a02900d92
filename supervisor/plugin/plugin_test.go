package plugin

import (
	"bytes"
	"context"
	"errors"
	"io"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	w "belay/internal/wasmtest"
	"belay/policy"
)

// closed is a host that grants nothing.
func closed() Host {
	return Host{
		Stdin: strings.NewReader(""), Stdout: io.Discard, Stderr: io.Discard,
		Allow: func(context.Context, policy.Request) error { return os.ErrPermission },
	}
}

func withFuel(fuel int64) policy.Meters {
	meters := policy.DefaultMeters()
	meters.Fuel = fuel
	return meters
}

func failureOf(err error) Failure {
	if failure, ok := errors.AsType[*Error](err); ok {
		return failure.Failure
	} else if err != nil {
		return "of another type"
	}
	return ""
}

func runOn(engine Engine, binary []byte, meters policy.Meters, host Host) (Result, error) {
	module, err := Compile(context.Background(), binary, meters, engine)
	if err != nil {
		return Result{}, err
	}
	defer module.Close()
	return module.Run(context.Background(), host)
}

var engines = []Engine{{}, {Native: true}}

// program draws instructions, and says how many of them will run.
func program(t *rapid.T, depth byte) (code []byte, cost int64) {
	for range rapid.IntRange(0, 3).Draw(t, "statements") {
		switch kind := rapid.IntRange(0, 4).Draw(t, "kind"); {
		case kind == 0 || depth == 4:
			code, cost = append(code, w.Nop...), cost+1
		case kind == 1:
			turns := rapid.Int32Range(1, 12).Draw(t, "turns")
			body, each := program(t, depth+1)
			code, cost = append(code, w.Repeat(depth, turns, body)...), cost+3+int64(turns)*(each+5)
		case kind == 2:
			taken := rapid.Int32Range(0, 1).Draw(t, "taken")
			then, yes := program(t, depth+1)
			otherwise, no := program(t, depth+1)
			code, cost = slices.Concat(code, w.Const(taken), w.If(then, otherwise)), cost+2+[]int64{no, yes}[taken]
		case kind == 3:
			skipped, _ := program(t, depth+1)
			code, cost = slices.Concat(code, []byte{0x02, 0x40, 0x0c, 0}, skipped, []byte{0x0b}), cost+1
		default:
			length := rapid.Int32Range(0, 60_000).Draw(t, "length")
			bulk := rapid.SampledFrom([][]byte{w.Fill, w.Copy}).Draw(t, "bulk")
			code, cost = slices.Concat(code, w.Const(0), w.Const(0), w.Const(length), bulk), cost+4+int64(length/8)
		}
	}
	return code, cost
}

func TestFuelIsTheNumberOfInstructionsThatRun(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		code, cost := program(t, 0)
		binary, cost := w.Code(code, w.Nop, w.Nop), cost+2
		engine := rapid.SampledFrom(engines).Draw(t, "engine")
		if result, err := runOn(engine, binary, withFuel(cost), closed()); err != nil || result.Fuel != cost {
			t.Fatalf("with just enough fuel, %d: %+v, %v", cost, result, err)
		}
		if _, err := runOn(engine, binary, withFuel(cost-1), closed()); failureOf(err) != FailFuel {
			t.Fatalf("with one too little: %v", err)
		}
	})
}

func TestFuelStopsAtTheSamePlaceEveryTime(t *testing.T) {
	// A turn takes 11, and entering the loop 3.
	binary := w.Module{Code: w.Repeat(0, 1<<30, w.Print), Data: "x"}.Binary()
	const turns = (1_000_000 - 3) / 11
	for _, engine := range slices.Repeat(engines, 3) {
		var out bytes.Buffer
		host := closed()
		host.Stdout = &out
		result, err := runOn(engine, binary, policy.DefaultMeters(), host)
		if failureOf(err) != FailFuel || out.Len() != turns || result.Fuel != 3+11*(turns+1) {
			t.Errorf("%+v: %d turns, %+v, %v", engine, out.Len(), result, err)
		}
	}
}

func TestEachFailureIsToldApart(t *testing.T) {
	usual, brief := policy.DefaultMeters(), policy.Meters{Fuel: 1 << 60, Timeout: 20 * time.Millisecond, Memory: 1 << 20}
	for _, c := range []struct {
		binary []byte
		meters policy.Meters
		want   Failure
		cause  string
	}{
		{[]byte("#!/bin/sh\n"), usual, FailCompile, "not a WebAssembly module"},
		{w.Code(w.Nop)[:40], usual, FailCompile, "cut short"},
		{w.Code(w.Drop), usual, FailCompile, "invalid"},
		{w.Code([]byte{0xfd, 12}, make([]byte, 16), w.Drop), usual, FailCompile, "opcode 0xfd"},
		{w.Code([]byte{0xfe, 3, 0}), usual, FailCompile, "opcode 0xfe"},
		{w.Code([]byte{0x12, w.Start}), usual, FailCompile, "opcode 0x12"},
		{w.Code([]byte{0x06, 0x40, 0x0b}), usual, FailCompile, "opcode 0x06"},
		{w.Code([]byte{0xfc, 18}), usual, FailCompile, "opcode 0xfc 18"},
		{w.Module{More: w.Section(4, []byte{1, 0x70, 0, 0xff, 0xff, 0xff, 0x7f})}.Binary(), usual, FailCompile, "starts larger"},
		{w.Module{CommandFrom: "env"}.Binary(), usual, FailInstantiate, "env"},
		{w.Module{Pages: 256}.Binary(), usual, FailInstantiate, "may have 16MB"},
		{w.Module{Code: w.Trap, More: w.Section(8, []byte{w.Start})}.Binary(), usual, FailInstantiate, "unreachable"},
		{w.Code(w.Trap), usual, FailTrap, "unreachable"},
		{w.Code(w.Const(1<<16), []byte{0x28, 0, 0}, w.Drop), usual, FailTrap, "out of bounds"},
		{w.Code(w.Call(w.Start)), withFuel(1 << 40), FailTrap, "stack overflow"},
		{w.Code(w.Const(3), w.Call(w.Exit)), usual, FailTrap, "status 3"},
		{w.Code(w.Spin), usual, FailFuel, "1000000"},
		{w.Code(w.Call(w.Start)), withFuel(100), FailFuel, "100"},
		{w.Module{Code: w.Spin, More: w.Section(8, []byte{w.Start})}.Binary(), usual, FailFuel, "1000000"},
		{w.Code(w.Const(0), w.Const(0), w.Const(-1), w.Fill), usual, FailFuel, "1000000"},
		{w.Code(w.Spin), brief, FailTime, "20ms"},
		{w.Module{Entry: "main"}.Binary(), usual, FailABI, "_start"},
		{w.Code(), usual, FailABI, "cannot be read"},
		{w.Saying("allow"), usual, FailABI, "cannot be read"},
		{w.Saying(`{"decision":"allow"}{"decision":"deny"}`), usual, FailABI, "follows"},
		{w.Saying(`{"decision":"allow","quiet":true}`), usual, FailABI, "quiet"},
		{w.Saying(`{"decision":"yes"}`), usual, FailABI, `"yes"`},
		{w.Module{Code: w.Repeat(0, 20, w.Print), Data: `{"decision":"allow"}` + strings.Repeat(" ", 60_000)}.Binary(), usual, FailABI, "longer than"},
		{w.Code(w.Const(-8), w.Const(64), w.Call(w.Command), w.Drop), usual, FailABI, "outside"},
		{w.Calling("command", `{"argv":"ls; id"}`), usual, FailABI, "cannot be read"},
		{w.Calling("command", `{"argv":[]}`), usual, FailABI, "no argv"},
		{w.Saying(`{"decision":"allow"}` + "\n"), usual, "", ""},
	} {
		for _, engine := range engines {
			var answer Answer
			module, err := Compile(t.Context(), c.binary, c.meters, engine)
			if err == nil {
				answer, _, err = module.Judge(t.Context(), closed(), "/w", policy.Request{})
			}
			if failureOf(err) != c.want || err != nil && !strings.Contains(err.Error(), c.cause) || (answer.Decision == policy.Allow) != (err == nil) {
				t.Errorf("%+v: want a %s error with %q, got %+v, %v", engine, c.want, c.cause, answer, err)
			}
		}
	}
}

func TestTheGuestCannotReachTheCounter(t *testing.T) {
	plenty := []byte{0x42, 0xff, 0xff, 0xff, 0x3f}
	ownGlobal := w.Section(6, []byte{1, 0x7e, 1, 0x42, 0, 0x0b})
	for name, c := range map[string]struct {
		module w.Module
		want   Failure
	}{
		"its own global":      {w.Module{Code: slices.Concat(plenty, []byte{0x24, 0}), More: ownGlobal}, ""},
		"the global after it": {w.Module{Code: slices.Concat(plenty, []byte{0x24, 1}), More: ownGlobal}, FailCompile},
		"a padded index":      {w.Module{Code: slices.Concat(plenty, []byte{0x24, 0x80, 0x80, 0})}, FailCompile},
		"the refill's module": {w.Module{CommandFrom: "belay:meter"}, FailCompile},
		"the counter's name":  {w.Module{Entry: "belay:fuel"}, FailCompile},
		"an index that wraps": {w.Module{Code: []byte{0x10, 0xff, 0xff, 0xff, 0xff, 0x0f}}, FailCompile},
	} {
		if _, err := runOn(Engine{}, c.module.Binary(), policy.DefaultMeters(), closed()); failureOf(err) != c.want {
			t.Errorf("%s: %v", name, err)
		}
	}
}

func TestMemoryGrowsToItsCapAndNoFurther(t *testing.T) {
	for _, engine := range engines {
		// memory.grow gives the old size, or -1.
		for pages, want := range map[int32]int{255: 1, 256: 1<<32 - 1} {
			result, err := runOn(engine, w.Code(w.Const(pages), w.Grow, w.Call(w.Exit)), policy.DefaultMeters(), closed())
			if err != nil || result.Status != want || result.Fuel != 3 {
				t.Errorf("%+v, %d more pages: %+v, %v", engine, pages, result, err)
			}
		}
	}
}

func TestTheClockEndsAModuleThatWaitsInAHostCall(t *testing.T) {
	unread, stdout := io.Pipe()
	defer unread.Close()
	host := closed()
	host.Stdout = stdout
	module, err := Compile(t.Context(), w.Saying("x"), policy.Meters{Fuel: 100, Timeout: 20 * time.Millisecond, Memory: 1 << 20}, Engine{})
	if err == nil {
		_, err = module.Run(t.Context(), host)
	}
	if failureOf(err) != FailTime {
		t.Error(err)
	}
}

// Whatever the rewriter accepts must come to an end by its fuel, at the same count under either engine.
func FuzzRewrite(f *testing.F) {
	for _, code := range [][]byte{w.Spin, w.Print, w.Call(w.Start), w.Repeat(0, 9, slices.Concat(w.Const(1), w.If(w.Nop, w.Trap)))} {
		f.Add(code)
		f.Add(w.Module{Code: code, More: slices.Concat(
			w.Section(4, []byte{1, 0x70, 0, 1}), w.Section(6, []byte{1, 0x7f, 1, 0x41, 0, 0x0b}), w.Section(9, []byte{1, 0, 0x41, 0, 0x0b, 1, w.Start}),
		)}.Binary())
	}
	f.Fuzz(func(t *testing.T, binary []byte) {
		if !bytes.HasPrefix(binary, []byte("\x00asm")) {
			binary = w.Code(binary)
		}
		meters := policy.Meters{Fuel: 1000, Timeout: time.Minute, Memory: 1 << 20}
		first, err := runOn(engines[0], binary, meters, closed())
		if failureOf(err) == FailCompile {
			return
		}
		second, again := runOn(engines[1], binary, meters, closed())
		if failureOf(err) == FailTime || failureOf(err) != failureOf(again) || first != second || err == nil && first.Fuel > meters.Fuel {
			t.Fatalf("%+v, %v; and then %+v, %v", first, err, second, again)
		}
	})
}

func BenchmarkVerdict(b *testing.B) {
	module, err := Compile(b.Context(), w.Saying(`{"decision":"allow"}`), policy.DefaultMeters(), Engine{Native: true})
	for err == nil && b.Loop() {
		_, _, err = module.Judge(b.Context(), closed(), "/w", policy.Request{})
	}
	if err != nil {
		b.Fatal(err)
	}
}

func BenchmarkTightLoop(b *testing.B) {
	for i, name := range []string{"interpreted", "native"} {
		b.Run(name, func(b *testing.B) {
			var fuel int64
			for b.Loop() {
				result, err := runOn(engines[i], w.Code(w.Repeat(0, 10_000_000, nil)), withFuel(1<<40), closed())
				if fuel += result.Fuel; err != nil {
					b.Fatal(err)
				}
			}
			b.ReportMetric(float64(fuel)/1e6/b.Elapsed().Seconds(), "Mfuel/s")
		})
	}
}
