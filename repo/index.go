package repo

import (
	"bytes"
	"encoding/binary"
	"encoding/hex"
	"errors"
	"slices"
	"strings"

	"belay/internal/posix"
)

// maxIndex bounds an index file, and the names that it expands to.
const maxIndex = 256 << 20

// index is the sorted names in git's index. A name that ends in a slash stands
// for a whole folder outside a sparse checkout.
type index []string

func (r *Repo) tracks(t worktree, name string) bool {
	if t.opaque() {
		return true
	}
	names, err := r.indexes.load(posix.Join(t.gitDir, "index"), maxIndex, func(data []byte) (index, error) {
		return parseIndex(data, r.hashSize(t), func(shared string) ([]byte, error) {
			if data, err := readFile(posix.Join(t.gitDir, shared), maxIndex); err == nil {
				return data, nil
			}
			return nil, errDamaged
		})
	})
	switch {
	case err == nil && names.holds(name):
		return true
	case err == nil && !names.leavesOut(name):
		return false
	case err != nil && !absent(err):
		return true
	}
	// With no index, or none for this folder, HEAD has the names.
	objects := r.objectsOf(t)
	defer objects.close()
	_, err = objects.atHead(t, name)
	return !errors.Is(err, errNoEntry)
}

func (x index) holds(name string) bool {
	if name == "" {
		return len(x) > 0
	}
	if _, found := slices.BinarySearch(x, name); found {
		return true
	}
	i, _ := slices.BinarySearch(x, name+"/")
	return i < len(x) && strings.HasPrefix(x[i], name+"/")
}

// leavesOut reports whether the name lies in a folder that has one entry for all.
func (x index) leavesOut(name string) bool {
	i, _ := slices.BinarySearch(x, name)
	return i > 0 && strings.HasSuffix(x[i-1], "/") && strings.HasPrefix(name, x[i-1])
}

// parseIndex reads versions 2 to 4, and the shared half of a split index.
func parseIndex(data []byte, hashSize int, readShared func(name string) ([]byte, error)) (index, error) {
	names, extensions, err := parseEntries(data, hashSize)
	if err != nil {
		return nil, err
	}
	link, err := findExtension(extensions, "link")
	if err != nil {
		return nil, err
	}
	if len(link) >= hashSize && !bytes.Equal(link[:hashSize], make([]byte, hashSize)) {
		if data, err = readShared("sharedindex." + hex.EncodeToString(link[:hashSize])); err != nil {
			return nil, err
		}
		shared, _, err := parseEntries(data, hashSize)
		if err != nil {
			return nil, err
		}
		if err := blankDeleted(shared, link[hashSize:]); err != nil {
			return nil, err
		}
		names = append(names, shared...)
	}
	names = slices.DeleteFunc(names, func(name string) bool { return name == "" })
	slices.Sort(names)
	return names, nil
}

func parseEntries(data []byte, hashSize int) (names []string, extensions []byte, err error) {
	const header, statData, extended = 12, 40, 0x4000
	if len(data) < header+hashSize || string(data[:4]) != "DIRC" {
		return nil, nil, errDamaged
	}
	version, count := binary.BigEndian.Uint32(data[4:]), binary.BigEndian.Uint32(data[8:])
	if version < 2 || version > 4 {
		return nil, nil, errDamaged
	}
	data = data[header : len(data)-hashSize]
	name, total := "", 0
	for range count {
		start := statData + hashSize + 2
		if len(data) < start+2 {
			return nil, nil, errDamaged
		}
		if binary.BigEndian.Uint16(data[start-2:])&extended != 0 {
			start += 2
		}
		prefix := ""
		if version == 4 {
			strip, n := offsetVarint(data[start:])
			if n == 0 || strip > int64(len(name)) {
				return nil, nil, errDamaged
			}
			prefix, start = name[:len(name)-int(strip)], start+n
		}
		length := bytes.IndexByte(data[start:], 0)
		end := start + length + 1
		if version < 4 {
			end = (end + 7) &^ 7
		}
		if length < 0 || end > len(data) {
			return nil, nil, errDamaged
		}
		name, data = prefix+string(data[start:start+length]), data[end:]
		if total += len(name); total > maxIndex || len(name) > 4*pathMax {
			return nil, nil, errTooLarge
		}
		names = append(names, name)
	}
	return names, data, nil
}

func findExtension(data []byte, signature string) ([]byte, error) {
	for len(data) > 0 {
		if len(data) < 8 || int64(binary.BigEndian.Uint32(data[4:])) > int64(len(data)-8) {
			return nil, errDamaged
		}
		end := 8 + int(binary.BigEndian.Uint32(data[4:]))
		if string(data[:4]) == signature {
			return data[8:end], nil
		}
		data = data[end:]
	}
	return nil, nil
}

// blankDeleted empties the names whose bits are set in an EWAH bitmap. There a
// marker word gives a run of equal words and a count of literal words that follow.
func blankDeleted(names []string, bitmap []byte) error {
	if len(bitmap) == 0 {
		return nil
	}
	if len(bitmap) < 8 || int64(binary.BigEndian.Uint32(bitmap[4:])) > int64(len(bitmap)-8)/8 {
		return errDamaged
	}
	words := bitmap[8:][:8*int(binary.BigEndian.Uint32(bitmap[4:]))]
	literals := uint64(0)
	for ; len(words) > 0 && len(names) > 0; words = words[8:] {
		word := binary.BigEndian.Uint64(words)
		covered := min(64, len(names))
		if literals > 0 {
			literals--
			for bit := range covered {
				if word>>bit&1 != 0 {
					names[bit] = ""
				}
			}
		} else {
			literals, covered = word>>33, int(min(64*(word>>1&0xffffffff), uint64(len(names))))
			if word&1 != 0 {
				clear(names[:covered])
			}
		}
		names = names[covered:]
	}
	return nil
}

// offsetVarint reads git's big-endian varint, which adds one at each further
// byte. It returns the bytes used, or 0 if there is no valid number.
func offsetVarint(data []byte) (value int64, n int) {
	for i, b := range data[:min(len(data), 8)] {
		value |= int64(b & 0x7f)
		if b&0x80 == 0 {
			return value, i + 1
		}
		value = (value + 1) << 7
	}
	return 0, 0
}
