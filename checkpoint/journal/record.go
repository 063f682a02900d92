package journal

import (
	"encoding/binary"
	"hash/crc32"
	"path"
	"strings"

	"belay/checkpoint/objects"
	"belay/checkpoint/tree"
)

// Type says what a record is. The numbers are part of the format.
type Type byte

// The types of record.
const (
	// TypeMark opens every file.
	TypeMark Type = 1
	// TypeBefore is a path's state just before a change.
	TypeBefore Type = 2
	// TypeAfter is the state that the change left.
	TypeAfter Type = 3
	// TypeAgain takes a path's last After back: the same step changes it again.
	TypeAgain Type = 4
	// TypeWant is what a rollback is about to put at a path.
	TypeWant Type = 5
	// TypeBegin commits a rollback to its Wants, and TypeDone ends it.
	TypeBegin Type = 6
	TypeDone  Type = 7
	// TypeDropped says that the content of the build output above it is gone.
	TypeDropped Type = 8
	// TypeManifest names an object that lists part of a snapshot.
	TypeManifest Type = 9
	// TypeSize sums the step up. It counts only as a file's last record.
	TypeSize Type = 10
)

// Flags describe a path or its change.
type Flags uint64

// The flags. The numbers are part of the format.
const (
	// Output is a path that git ignores and a build can make again.
	Output Flags = 1 << iota
	// AttrOnly is a change that left the content alone.
	AttrOnly
	// Unknown is an After that nobody saw: the run was killed, and the file changed later.
	Unknown
	// A Want with a source becomes another name for it (Link), or takes it over
	// from a name that goes (Move).
	Link
	Move
	// Anew is a Want that replaces a file although its content is right.
	Anew
)

// Record is one entry about a path.
type Record struct {
	Type  Type
	Path  string
	State tree.State
	Flags Flags
	// Time is in nanoseconds since 1970. In a Want it is the modification time to set.
	Time int64
	// Text is the run in a Before, and in a Want the path of its source.
	Text string
}

// A frame is a length, a checksum and that many bytes, the first of them the Type.
const frameHead = 8

func frame(b []byte, body func(e encoder) encoder) []byte {
	start := len(b)
	b = body(append(b, make([]byte, frameHead)...))
	binary.LittleEndian.PutUint32(b[start:], uint32(len(b)-start-frameHead))
	binary.LittleEndian.PutUint32(b[start+4:], crc32.ChecksumIEEE(b[start+frameHead:]))
	return b
}

// unframe returns the first frame's body, or nil if it is not whole and sound.
func unframe(b []byte) []byte {
	if len(b) <= frameHead {
		return nil
	}
	n := uint64(binary.LittleEndian.Uint32(b))
	if n == 0 || n > maxFrame || n > uint64(len(b)-frameHead) {
		return nil
	}
	body := b[frameHead : frameHead+n]
	if crc32.ChecksumIEEE(body) != binary.LittleEndian.Uint32(b[4:]) {
		return nil
	}
	return body
}

// Append encodes the record behind b.
func (r Record) Append(b []byte) []byte {
	return frame(b, func(e encoder) encoder {
		return append(e, byte(r.Type)).text(r.Path).state(r.State).uint(uint64(r.Flags)).int(r.Time).text(r.Text)
	})
}

func decodeRecord(body []byte) (Record, bool) {
	d := decoder{rest: body[1:]}
	r := Record{Type: Type(body[0]), Path: d.text(), State: d.state(), Flags: Flags(d.uint()), Time: d.int(), Text: d.text()}
	if r.Type >= TypeBefore && r.Type <= TypeWant && !validPath(r.Path) {
		return r, false
	}
	return r, !d.failed
}

func validPath(p string) bool {
	return p != "" && p != ".." && !strings.HasPrefix(p, "../") && path.Clean(p) == p
}

// Records decodes what Append wrote, and reports whether all of it was sound.
func Records(data []byte) ([]Record, bool) {
	var records []Record
	for len(data) > 0 {
		body := unframe(data)
		if body == nil {
			return records, false
		}
		if r, ok := decodeRecord(body); ok {
			records = append(records, r)
		}
		data = data[frameHead+len(body):]
	}
	return records, true
}

type encoder []byte

func (e encoder) uint(n uint64) encoder { return binary.AppendUvarint(e, n) }
func (e encoder) int(n int64) encoder   { return binary.AppendVarint(e, n) }
func (e encoder) text(s string) encoder { return append(e.uint(uint64(len(s))), s...) }

func (e encoder) bits(flags ...bool) encoder {
	var n uint64
	for i, set := range flags {
		if set {
			n |= 1 << i
		}
	}
	return e.uint(n)
}

func (e encoder) state(s tree.State) encoder {
	if e = e.uint(uint64(s.Mode)); !s.Exists() {
		return e
	}
	e = e.bits(s.Hashed(), s.Sparse, s.Racy, s.Dropped).int(s.Size).text(s.Target)
	e = e.uint(s.Inode).uint(uint64(s.Links)).int(s.Modified).int(s.Changed - s.Modified).int(s.Birth - s.Modified)
	if s.Hashed() {
		e = append(e, s.Hash[:]...)
	}
	return e
}

// decoder yields zeros once it has failed. A later version may add fields at a
// record's end, so bytes left over are no fault.
type decoder struct {
	rest   []byte
	failed bool
}

func (d *decoder) take(n uint64) []byte {
	if n > uint64(len(d.rest)) {
		d.rest, d.failed = nil, true
		return nil
	}
	b := d.rest[:n]
	d.rest = d.rest[n:]
	return b
}

func (d *decoder) uint() uint64 {
	n, size := binary.Uvarint(d.rest)
	if size <= 0 {
		d.rest, d.failed = nil, true
		return 0
	}
	d.rest = d.rest[size:]
	return n
}

func (d *decoder) int() int64 {
	n := d.uint()
	return int64(n>>1) ^ -int64(n&1)
}

func (d *decoder) text() string { return string(d.take(d.uint())) }

func (d *decoder) state() (s tree.State) {
	if s.Mode = uint32(d.uint()); !s.Exists() {
		return s
	}
	bits := d.uint()
	s.Sparse, s.Racy, s.Dropped = bits&2 != 0, bits&4 != 0, bits&8 != 0
	s.Size, s.Target, s.Inode, s.Links, s.Modified = d.int(), d.text(), d.uint(), uint32(d.uint()), d.int()
	s.Changed, s.Birth = s.Modified+d.int(), s.Modified+d.int()
	if bits&1 != 0 {
		copy(s.Hash[:], d.take(uint64(len(objects.Hash{}))))
	}
	return s
}
