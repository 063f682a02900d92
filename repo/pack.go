package repo

import (
	"bytes"
	"compress/zlib"
	"encoding/binary"
	"io"
	"math"
	"slices"
)

// maxDeltas is the longest chain that git makes.
const maxDeltas = 4095

// findOffset looks an object up in a pack's index, version 2.
func findOffset(index io.ReaderAt, id []byte) (int64, error) {
	const names = 8 + 256*4
	var head [names]byte
	if _, err := index.ReadAt(head[:], 0); err != nil || string(head[:8]) != "\xfftOc\x00\x00\x00\x02" {
		return 0, errDamaged
	}
	upTo := func(first int) int64 { return int64(binary.BigEndian.Uint32(head[8+4*first:])) }
	low, high, size := int64(0), upTo(int(id[0])), int64(len(id))
	if id[0] > 0 {
		low = upTo(int(id[0]) - 1)
	}
	name := make([]byte, size)
	for low < high {
		middle := (low + high) / 2
		if _, err := index.ReadAt(name, names+middle*size); err != nil {
			return 0, err
		}
		switch bytes.Compare(name, id) {
		case -1:
			low = middle + 1
		case 1:
			high = middle
		default:
			return readOffset(index, names+upTo(255)*(size+4), upTo(255), middle)
		}
	}
	return 0, errDamaged
}

// readOffset reads a table of 31-bit offsets, whose top bit leads on to a table of long ones.
func readOffset(index io.ReaderAt, table, count, position int64) (int64, error) {
	var field [8]byte
	if _, err := index.ReadAt(field[:4], table+4*position); err != nil {
		return 0, err
	}
	short := int64(binary.BigEndian.Uint32(field[:]))
	if short <= math.MaxInt32 {
		return short, nil
	}
	_, err := index.ReadAt(field[:], table+4*count+8*(short&math.MaxInt32))
	return int64(binary.BigEndian.Uint64(field[:]) & math.MaxInt64), err
}

// unpack reads the object at an offset. A pack on disk holds the bases of all its deltas.
func (o *objects) unpack(index, data io.ReaderAt, offset int64) (kind, []byte, error) {
	var deltas [][]byte
	for range maxDeltas + 1 {
		k, content, base, err := o.readEntry(index, data, offset)
		if err != nil {
			return 0, nil, err
		}
		if k == kindOffsetDelta || k == kindRefDelta {
			deltas, offset = append(deltas, content), base
			continue
		}
		for _, delta := range slices.Backward(deltas) {
			if content, err = o.applyDelta(content, delta); err != nil {
				return 0, nil, err
			}
		}
		return k, content, nil
	}
	return 0, nil, errTooLarge
}

func (o *objects) readEntry(index, data io.ReaderAt, offset int64) (k kind, content []byte, base int64, err error) {
	var head [64]byte
	if n, _ := data.ReadAt(head[:], offset); n == 0 {
		return 0, nil, 0, errDamaged
	}
	k, size, used := kind(head[0]>>4&7), uint64(head[0]&15), 1
	if head[0]&0x80 != 0 {
		high, n := binary.Uvarint(head[1:8])
		if n <= 0 {
			return 0, nil, 0, errDamaged
		}
		size, used = size|high<<4, 1+n
	}
	if k == kindOffsetDelta {
		back, n := offsetVarint(head[used:])
		if back <= 0 || back > offset {
			return 0, nil, 0, errDamaged
		}
		base, used = offset-back, used+n
	}
	if k == kindRefDelta {
		if base, err = findOffset(index, head[used:used+o.hashSize]); err != nil {
			return 0, nil, 0, err
		}
		used += o.hashSize
	}
	inflated, err := zlib.NewReader(metered{io.NewSectionReader(data, offset+int64(used), maxWork), o})
	if err != nil {
		return 0, nil, 0, err
	}
	content, err = o.take(inflated, int64(size))
	return k, content, base, err
}

// applyDelta follows a list of instructions to copy from the base or insert new bytes.
func (o *objects) applyDelta(base, delta []byte) ([]byte, error) {
	baseSize, n := binary.Uvarint(delta)
	if n <= 0 || baseSize != uint64(len(base)) {
		return nil, errDamaged
	}
	size, m := binary.Uvarint(delta[n:])
	if m <= 0 || o.spend(int64(size)) != nil {
		return nil, errDamaged
	}
	out := make([]byte, 0, size)
	for delta = delta[n+m:]; len(delta) > 0; {
		var piece []byte
		if op := int(delta[0]); op&0x80 != 0 {
			piece, delta = copied(base, delta)
		} else if op < len(delta) {
			piece, delta = delta[1:1+op], delta[1+op:]
		}
		if len(piece) == 0 || len(piece) > cap(out)-len(out) {
			return nil, errDamaged
		}
		out = append(out, piece...)
	}
	if len(out) != cap(out) {
		return nil, errDamaged
	}
	return out, nil
}

// copied reads a copy instruction, whose low bits say which bytes of offset and length follow.
func copied(base, delta []byte) (piece, rest []byte) {
	var fields uint64
	op, rest := delta[0], delta[1:]
	for i := range 7 {
		if op>>i&1 == 0 {
			continue
		}
		if len(rest) == 0 {
			return nil, nil
		}
		fields, rest = fields|uint64(rest[0])<<(8*i), rest[1:]
	}
	offset, length := fields&math.MaxUint32, fields>>32
	if length == 0 {
		length = 0x10000
	}
	if offset+length > uint64(len(base)) {
		return nil, nil
	}
	return base[offset : offset+length], rest
}
