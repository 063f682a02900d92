package gate

import (
	"bytes"
	"encoding/binary"

	"golang.org/x/sys/unix"
)

// The kernel's own limits on an exec's arguments: one of them, and all together.
const (
	maxArgument  = 32 * 4096
	maxArguments = 6 << 20
)

// chunk is how much of a caller's memory is read at a time. It divides every
// page size, so an aligned chunk is mapped either whole or not at all.
const chunk = 4096

// memory reads another process, and keeps the chunk that it read last: the
// strings of an argv mostly lie side by side.
type memory struct {
	thread int
	base   uint64
	held   bool
	data   [chunk]byte
}

func (c *call) memory() *memory { return &memory{thread: int(c.Thread)} }

// from returns the bytes from an address to the end of its chunk.
func (m *memory) from(address uint64) ([]byte, error) {
	if base := address &^ (chunk - 1); !m.held || base != m.base {
		m.held = false
		local := []unix.Iovec{{Base: &m.data[0], Len: chunk}}
		if _, err := unix.ProcessVMReadv(m.thread, local, []unix.RemoteIovec{{Base: uintptr(base), Len: chunk}}, 0); err != nil {
			return nil, err
		}
		m.base, m.held = base, true
	}
	return m.data[address-m.base:], nil
}

func (m *memory) bytes(address uint64, n int) ([]byte, error) {
	out := make([]byte, 0, n)
	for len(out) < n {
		part, err := m.from(address + uint64(len(out)))
		if err != nil {
			return nil, err
		}
		out = append(out, part[:min(len(part), n-len(out))]...)
	}
	return out, nil
}

// text reads a C string, and fails with tooLong if it has limit bytes or more.
func (m *memory) text(address uint64, limit int, tooLong unix.Errno) (string, error) {
	var out []byte
	for {
		part, err := m.from(address + uint64(len(out)))
		if err != nil {
			return "", err
		}
		part, _, ended := bytes.Cut(part, []byte{0})
		if out = append(out, part...); len(out) >= limit {
			return "", tooLong
		}
		if ended {
			return string(out), nil
		}
	}
}

func (m *memory) path(address uint64) (string, error) {
	return m.text(address, unix.PathMax, unix.ENAMETOOLONG)
}

func (m *memory) argv(address uint64) ([]string, error) {
	const pointerSize = 8
	var pointers []uint64
	for ; address != 0; address += pointerSize {
		raw, err := m.bytes(address, pointerSize)
		if err != nil {
			return nil, err
		}
		pointer := binary.NativeEndian.Uint64(raw)
		if pointer == 0 {
			break
		}
		if pointers = append(pointers, pointer); len(pointers)*pointerSize > maxArguments {
			return nil, unix.E2BIG
		}
	}
	if len(pointers) == 0 {
		// The kernel supplies an empty argv[0].
		return []string{""}, nil
	}
	argv, total := make([]string, len(pointers)), 0
	for i, pointer := range pointers {
		var err error
		if argv[i], err = m.text(pointer, maxArgument, unix.E2BIG); err != nil {
			return nil, err
		}
		if total += len(argv[i]) + 1; total > maxArguments {
			return nil, unix.E2BIG
		}
	}
	return argv, nil
}
