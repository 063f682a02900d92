// Package meter rewrites a WebAssembly module so that it pays for each
// instruction from a counter that the host refills. Start with Rewrite.
//
// Every number is decoded and written anew in its shortest form, and nothing is
// copied unread, so the runtime cannot take the result to mean anything else.
package meter

import (
	"bytes"
	"errors"
	"fmt"
)

// The names by which the host meets a rewritten module.
const (
	// HostModule exports Refill, of type (i64) -> i64. It is given the counter once
	// that is below zero, and returns the new one or ends the module.
	HostModule = "belay:meter"
	Refill     = "refill"
	// Counter is the exported global. It starts at zero.
	Counter = "belay:fuel"
)

// Limits on a module. Tables and locals take memory that the memory cap does not count.
const (
	MaxSize      = 32 << 20
	maxTables    = 4
	maxTableSize = 1 << 18
	maxValues    = 1000
	maxLocals    = 50_000
	maxAllLocals = 4 << 20
)

const header = "\x00asm\x01\x00\x00\x00"

const (
	sectionCustom = iota
	sectionType
	sectionImport
	sectionFunction
	sectionTable
	sectionMemory
	sectionGlobal
	sectionExport
	sectionStart
	sectionElement
	sectionCode
	sectionData
	sectionDataCount
)

// Module is a rewritten module.
type Module struct {
	Binary []byte
	// Pages is the memory that it starts with, in units of 64 KiB.
	Pages uint32
}

// rewriter holds what earlier sections have declared. The refill function follows
// the module's own imports; its type and the two globals follow the module's own.
type rewriter struct {
	stream
	types, imports, globals uint32
	pages                   uint32
	locals                  uint64
}

// Rewrite meters a module, or says why it will not. It leaves out custom sections,
// and leaves type checking to the runtime.
func Rewrite(binary []byte) (Module, error) {
	if len(binary) > MaxSize {
		return Module{}, fmt.Errorf("it is larger than %d MiB", MaxSize>>20)
	}
	if !bytes.HasPrefix(binary, []byte(header)) {
		return Module{}, errors.New("it is not a WebAssembly module of version 1")
	}
	var found [sectionDataCount + 1][]byte
	file := stream{in: binary[len(header):]}
	for len(file.in) > 0 {
		id := file.byte()
		body := file.take(file.u32())
		switch {
		case id == sectionCustom:
		case id > sectionDataCount || found[id] != nil:
			file.fail("section %d is unknown or comes twice", id)
		default:
			found[id] = body
		}
	}
	if file.err != nil {
		return Module{}, file.err
	}
	w := &rewriter{}
	out := stream{out: []byte(header)}
	for _, section := range w.sections() {
		w.in, w.out = found[section.id], nil
		if w.in == nil && !section.needed {
			continue
		} else if w.in == nil {
			w.in = []byte{0}
		}
		if section.rewrite(); len(w.in) > 0 {
			w.fail("it is longer than its content")
		}
		if w.err != nil {
			return Module{}, fmt.Errorf("%s section: %w", section.name, w.err)
		}
		out.put(section.id)
		out.putBytes(w.out)
	}
	return Module{Binary: out.out, Pages: w.pages}, nil
}
