package meter

import (
	"encoding/binary"
	"fmt"
)

// stream reads one section and writes its replacement. After the first error
// the input is empty, so that every loop ends.
type stream struct {
	in, out []byte
	err     error
}

func (s *stream) fail(format string, args ...any) {
	if s.in = nil; s.err == nil {
		s.err = fmt.Errorf(format, args...)
	}
}

func (s *stream) take(n uint32) []byte {
	if uint64(n) > uint64(len(s.in)) {
		s.fail("it is cut short")
		return nil
	}
	taken := s.in[:n]
	s.in = s.in[n:]
	return taken
}

func (s *stream) byte() byte {
	if taken := s.take(1); taken != nil {
		return taken[0]
	}
	return 0
}

func (s *stream) u32() uint32 {
	value, n := binary.Uvarint(s.in)
	if n <= 0 || n > binary.MaxVarintLen32 || value>>32 != 0 {
		s.fail("a number is malformed or cut short")
		return 0
	}
	s.in = s.in[n:]
	return uint32(value)
}

// signed reads a LEB128 number of at most so many bits.
func (s *stream) signed(bits int) int64 {
	var value int64
	for shift := 0; shift < bits; shift += 7 {
		b := s.byte()
		if value |= int64(b&0x7f) << shift; b&0x80 != 0 {
			continue
		}
		if b&0x40 != 0 {
			value |= -1 << (shift + 7)
		}
		if top := value >> (bits - 1); top == 0 || top == -1 {
			return value
		}
		break
	}
	s.fail("a number is too large")
	return 0
}

func (s *stream) put(b ...byte)   { s.out = append(s.out, b...) }
func (s *stream) putU32(n uint32) { s.out = binary.AppendUvarint(s.out, uint64(n)) }

func (s *stream) putSigned(n int64) {
	for ; n < -64 || n > 63; n >>= 7 {
		s.put(byte(n) | 0x80)
	}
	s.put(byte(n) & 0x7f)
}

func (s *stream) putBytes(b []byte) {
	s.putU32(uint32(len(b)))
	s.put(b...)
}

func (s *stream) copyU32() uint32 {
	n := s.u32()
	s.putU32(n)
	return n
}

func (s *stream) copyBytes() []byte {
	b := s.take(s.u32())
	s.putBytes(b)
	return b
}

// copyBelow copies an index or a flag that must be less than limit.
func (s *stream) copyBelow(limit uint32, what string) uint32 {
	n := s.copyU32()
	if n >= limit {
		s.fail("%s %d does not exist or is not supported", what, n)
	}
	return n
}

// vector rewrites each item of a list, to which the caller then adds extra more.
func (s *stream) vector(extra uint32, item func()) uint32 {
	n := s.u32()
	if uint64(n) > uint64(len(s.in)) {
		s.fail("a list of %d items is cut short", n)
	}
	s.putU32(n + extra)
	for i := uint32(0); i < n && s.err == nil; i++ {
		item()
	}
	return n
}
