// Package wasmtest assembles small WASI modules for tests. Start with Module.
package wasmtest

import (
	"encoding/binary"
	"slices"
)

// The functions of a module, by index.
const (
	Write   = iota // WASI's fd_write
	Exit           // WASI's proc_exit
	Command        // belay's command
	Start
)

// DataAt is the address of a module's data. At address 0 is an iovec that names it.
const DataAt = 16

// Instructions that take no operand, or always the same.
var (
	Trap  = []byte{0x00}
	Nop   = []byte{0x01}
	Drop  = []byte{0x1a}
	Grow  = []byte{0x40, 0}
	Copy  = []byte{0xfc, 10, 0, 0}
	Fill  = []byte{0xfc, 11, 0}
	Spin  = []byte{0x03, 0x40, 0x0c, 0, 0x0b}
	Print = slices.Concat(Const(1), Const(0), Const(1), Const(8), Call(Write), Drop)
)

// Module has one function, which has eight locals of type i32.
type Module struct {
	Code []byte
	Data string
	// Pages is the memory beyond the first page.
	Pages int
	// CommandFrom and CommandAs, if set, are the module and the name that Command is imported by.
	CommandFrom, CommandAs string
	// Entry, if set, is the function's exported name.
	Entry string
	// More are whole sections that follow the others.
	More []byte
}

// Code is a module that runs the instructions.
func Code(instructions ...[]byte) []byte {
	return Module{Code: slices.Concat(instructions...)}.Binary()
}

// Saying is a module that prints the text.
func Saying(text string) []byte { return Module{Code: Print, Data: text}.Binary() }

// Calling is a module that makes one of belay's host calls, and then allows.
func Calling(name, call string) []byte {
	const answer = `{"decision":"allow"}`
	cutShort := slices.Concat(Const(4), Const(int32(len(answer))), []byte{0x36, 2, 0})
	code := slices.Concat(Const(int32(DataAt+len(answer))), Const(int32(len(call))), Call(Command), Drop, cutShort, Print)
	return Module{Code: code, Data: answer + call, CommandAs: name}.Binary()
}

// Const pushes an i32.
func Const(n int32) []byte {
	code := []byte{0x41}
	for ; n < -64 || n > 63; n >>= 7 {
		code = append(code, byte(n)|0x80)
	}
	return append(code, byte(n)&0x7f)
}

// Call calls a function.
func Call(function byte) []byte { return []byte{0x10, function} }

// If runs one of two branches, by the i32 on the stack.
func If(then, otherwise []byte) []byte {
	return slices.Concat([]byte{0x04, 0x40}, then, []byte{0x05}, otherwise, []byte{0x0b})
}

// Repeat runs the body n times, counting in a local. It adds 3 instructions, and 5 to each turn.
func Repeat(local byte, n int32, body []byte) []byte {
	return slices.Concat(Const(n), []byte{0x21, local, 0x03, 0x40}, body, []byte{0x20, local, 0x41, 1, 0x6b, 0x22, local, 0x0d, 0, 0x0b})
}

func sized(parts ...[]byte) []byte {
	content := slices.Concat(parts...)
	return append(binary.AppendUvarint(nil, uint64(len(content))), content...)
}

// Section is a whole section with that content.
func Section(id byte, parts ...[]byte) []byte { return append([]byte{id}, sized(parts...)...) }

// Binary is the module's file.
func (m Module) Binary() []byte {
	const i32, function, wasi = 0x7f, 0x60, "wasi_snapshot_preview1"
	name := func(text, otherwise string) []byte {
		if text == "" {
			text = otherwise
		}
		return sized([]byte(text))
	}
	head := binary.LittleEndian.AppendUint32([]byte{DataAt, 0, 0, 0}, uint32(len(m.Data)))
	return slices.Concat([]byte("\x00asm\x01\x00\x00\x00"),
		Section(1, []byte{4, function, 4, i32, i32, i32, i32, 1, i32, function, 1, i32, 0, function, 2, i32, i32, 1, i32, function, 0, 0}),
		Section(2, []byte{3},
			name(wasi, ""), name("fd_write", ""), []byte{0, Write},
			name(wasi, ""), name("proc_exit", ""), []byte{0, Exit},
			name(m.CommandFrom, "belay_v1"), name(m.CommandAs, "command"), []byte{0, Command}),
		Section(3, []byte{1, Start}),
		Section(5, binary.AppendUvarint([]byte{1, 0}, uint64(1+m.Pages))),
		Section(7, []byte{2}, name("memory", ""), []byte{2, 0}, name(m.Entry, "_start"), []byte{0, Start}),
		Section(10, []byte{1}, sized([]byte{1, 8, i32}, m.Code, []byte{0x0b})),
		Section(11, []byte{1, 0}, Const(0), []byte{0x0b}, sized(head, make([]byte, DataAt-len(head)), []byte(m.Data))),
		m.More)
}
