package checkpoint

import (
	"bytes"
	"encoding/binary"
)

// sameStaging reports whether two git indexes differ at most in the times and
// inode numbers that they cache.
func sameStaging(a, b []byte) bool {
	// An index does not say whether its repository uses SHA-1 or SHA-256.
	for _, hashSize := range []int{20, 32} {
		if x, ok := staging(a, hashSize); ok {
			y, ok := staging(b, hashSize)
			return ok && bytes.Equal(x, y)
		}
	}
	return false
}

// staging returns the mode, object, flags and name of each entry of an index of version 2 to 4.
func staging(index []byte, hashSize int) (entries []byte, ok bool) {
	if len(index) < 12+hashSize || string(index[:4]) != "DIRC" {
		return nil, false
	}
	const modeAt, objectAt, extended, nameLength = 24, 40, 0x4000, 0xfff
	version, rest := binary.BigEndian.Uint32(index[4:]), index[12:len(index)-hashSize]
	for range binary.BigEndian.Uint32(index[8:]) {
		nameAt := objectAt + hashSize + 2
		if len(rest) < nameAt+2 {
			return nil, false
		}
		flags := binary.BigEndian.Uint16(rest[nameAt-2:])
		if flags&extended != 0 {
			nameAt += 2
		}
		if version == 4 { // the name starts with a number: how much of the last name to drop
			for nameAt < len(rest) && rest[nameAt]&0x80 != 0 {
				nameAt++
			}
			nameAt++
		}
		length := bytes.IndexByte(rest[min(nameAt, len(rest)):], 0)
		end := nameAt + length + 1
		if length < 0 || version < 4 && min(length, nameLength) != int(flags&nameLength) {
			return nil, false
		}
		entries = append(append(entries, rest[modeAt:modeAt+4]...), rest[objectAt:end]...)
		if version < 4 {
			end = (end + 7) &^ 7
		}
		rest = rest[min(end, len(rest)):]
	}
	// A split index keeps its entries in another file.
	return entries, !bytes.HasPrefix(rest, []byte("link"))
}
