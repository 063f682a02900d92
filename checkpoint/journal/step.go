// Package journal is the timeline's format: one append-only file for each mark,
// holding the changes made from that mark to the next. Start with Dir.
package journal

import (
	"encoding/binary"
	"slices"

	"belay/checkpoint/objects"
	"belay/checkpoint/tree"
)

// maxFrame bounds a record: two paths, a link's target and a little more.
const maxFrame = 64 << 10

// Mark is the first record of a step.
type Mark struct {
	ID   uint64
	Time int64
	Kind string
	// Label is at most MaxLabel bytes.
	Label, Run string
	// Through is the last mark whose step has been merged into this one.
	Through uint64
	// Ran says that a run was at work during the step.
	Ran bool
	// Files is how many paths a snapshot holds.
	Files uint64
}

// MaxLabel is the longest label that a mark holds.
const MaxLabel = 4096

func (m Mark) encode() []byte {
	return frame(nil, func(e encoder) encoder {
		e = append(e, byte(TypeMark)).uint(m.ID).int(m.Time).text(m.Kind).text(m.Label).text(m.Run)
		return e.uint(m.Through).bits(m.Ran).uint(m.Files)
	})
}

func decodeMark(data []byte) (m Mark, size int, ok bool) {
	body := unframe(data)
	if body == nil || Type(body[0]) != TypeMark {
		return m, 0, false
	}
	d := decoder{rest: body[1:]}
	m = Mark{ID: d.uint(), Time: d.int(), Kind: d.text(), Label: d.text(), Run: d.text(), Through: d.uint(), Ran: d.uint()&1 != 0, Files: d.uint()}
	return m, frameHead + len(body), !d.failed
}

// Size is how much a step changed. Folders count only where they are all that changed.
type Size struct {
	Added   int `json:"added"`
	Changed int `json:"changed"`
	Removed int `json:"removed"`
	// Bytes sums the files involved, each at the larger of its two sizes.
	Bytes int64 `json:"bytes"`
}

// Files is the number of paths involved.
func (s Size) Files() int { return s.Added + s.Changed + s.Removed }

// A Size record has one length, so that it can be read from a file's end.
const sizeFrame = frameHead + 1 + 4*8

// Append encodes the size behind b.
func (s Size) Append(b []byte) []byte {
	return frame(b, func(e encoder) encoder {
		e = append(e, byte(TypeSize))
		for _, n := range []int64{int64(s.Added), int64(s.Changed), int64(s.Removed), s.Bytes} {
			e = binary.LittleEndian.AppendUint64(e, uint64(n))
		}
		return e
	})
}

func decodeSize(data []byte) (Size, bool) {
	body := unframe(data)
	if len(body) != sizeFrame-frameHead || Type(body[0]) != TypeSize {
		return Size{}, false
	}
	field := func(i int) int64 { return int64(binary.LittleEndian.Uint64(body[1+8*i:])) }
	return Size{int(field(0)), int(field(1)), int(field(2)), field(3)}, true
}

// Edit is an unbroken series of recorded changes to one path. If the next edit
// of that path does not start where this one ended, the user came in between.
type Edit struct {
	Path          string
	Before, After tree.State
	Flags         Flags
	Time          int64
	Run           string
	// Open says that no After has been written yet.
	Open bool
}

// Alters reports whether the edit left the path different, if only in what it is linked to.
func (e Edit) Alters() bool {
	relinked := e.Before.Inode != e.After.Inode && (e.Before.Shared() || e.After.Shared())
	if e.Flags&AttrOnly != 0 {
		return e.Before.Mode != e.After.Mode
	}
	return e.Open || e.Flags&Unknown != 0 || relinked || !e.Before.Same(e.After)
}

// Step is a mark and what followed it.
type Step struct {
	Mark
	Edits []Edit
	// Manifest lists a snapshot. Dropped says that its build output is gone.
	Manifest []objects.Hash
	Dropped  bool
	// Wants is the work of a rollback that has begun and is not done.
	Wants []Record
	// Pending says that this is a rollback that has not reached its end.
	Pending bool
	// Damaged says that records are lost from the middle of the file.
	Damaged bool
	// End is the length of the file up to its last sound record.
	End int64
}

// parse reads a step's file. A record cut short at the end is what a kill
// leaves, and no damage.
func parse(data []byte) (*Step, bool) {
	mark, offset, ok := decodeMark(data)
	if !ok {
		return nil, false
	}
	step := &Step{Mark: mark, End: int64(offset)}
	last := map[string]int{}
	var wants []Record
	for offset < len(data) {
		body := unframe(data[offset:])
		if body == nil {
			offset++
			continue
		}
		step.Damaged = step.Damaged || int64(offset) != step.End
		offset += frameHead + len(body)
		step.End = int64(offset)
		if Type(body[0]) == TypeSize {
			continue
		}
		r, ok := decodeRecord(body)
		switch {
		case !ok:
			step.Damaged = true
		case r.Type == TypeWant:
			wants, step.Pending = append(wants, r), true
		case r.Type == TypeBegin:
			step.Wants = wants
		case r.Type == TypeDone:
			step.Wants, step.Pending = nil, false
		default:
			step.add(r, last)
		}
	}
	if tail := data[step.End:]; len(tail) > frameHead {
		n := int(binary.LittleEndian.Uint32(tail))
		step.Damaged = step.Damaged || n > 0 && n <= len(tail)-frameHead
	}
	return step, true
}

func (s *Step) add(r Record, last map[string]int) {
	i, seen := last[r.Path]
	switch {
	case r.Type == TypeBefore:
		if seen && s.Edits[i].Open {
			s.Edits[i].After, s.Edits[i].Open = r.State, false
		}
		last[r.Path] = len(s.Edits)
		s.Edits = append(s.Edits, Edit{Path: r.Path, Before: r.State, Flags: r.Flags, Time: r.Time, Run: r.Text, Open: true})
	case r.Type == TypeAfter && seen && s.Edits[i].Open:
		s.Edits[i].After, s.Edits[i].Open = r.State, false
		s.Edits[i].Flags |= r.Flags
	case r.Type == TypeAgain && seen:
		s.Edits[i].After, s.Edits[i].Open = tree.State{}, true
	case r.Type == TypeManifest:
		s.Manifest = append(s.Manifest, r.State.Hash)
	case r.Type == TypeDropped:
		s.Dropped = true
		for i := range s.Edits {
			if e := &s.Edits[i]; e.Flags&Output != 0 {
				e.Before.Dropped, e.After.Dropped = e.Before.IsFile(), e.After.IsFile()
			}
		}
	}
}

// encode is the reverse of parse, for a step that is not pending.
func (s *Step) encode() []byte {
	b := s.Mark.encode()
	if s.Dropped {
		b = Record{Type: TypeDropped}.Append(b)
	}
	for _, h := range s.Manifest {
		b = ManifestRecord(h).Append(b)
	}
	for _, e := range s.Edits {
		b = Record{Type: TypeBefore, Path: e.Path, State: e.Before, Flags: e.Flags, Time: e.Time, Text: e.Run}.Append(b)
		if !e.Open {
			b = Record{Type: TypeAfter, Path: e.Path, State: e.After}.Append(b)
		}
	}
	if slices.ContainsFunc(s.Edits, func(e Edit) bool { return e.Open }) {
		return b
	}
	return s.Size().Append(b)
}

// ManifestRecord is the record that names one part of a snapshot.
func ManifestRecord(h objects.Hash) Record {
	return Record{Type: TypeManifest, State: tree.State{Mode: 0o100600, Hash: h}}
}

// Net joins each path's edits into one, in the order of their first.
func Net(edits []Edit) []Edit {
	var net []Edit
	at := make(map[string]int, len(edits))
	for _, e := range edits {
		i, seen := at[e.Path]
		if !seen {
			at[e.Path] = len(net)
			net = append(net, e)
			continue
		}
		net[i].After, net[i].Open = e.After, e.Open
		net[i].Flags = e.Flags&^AttrOnly | net[i].Flags&e.Flags&AttrOnly
	}
	return net
}

// Size sums the step up.
func (s *Step) Size() Size { return SizeOf(Net(s.Edits)) }

// SizeOf sums up edits of distinct paths.
func SizeOf(edits []Edit) Size {
	var files, folders Size
	for _, e := range edits {
		if !e.Alters() {
			continue
		}
		size := &files
		if (e.Before.IsDir() || !e.Before.Exists()) && (e.After.IsDir() || !e.After.Exists() && !e.Open) {
			size = &folders
		}
		switch {
		case !e.Before.Exists():
			size.Added++
		case !e.After.Exists() && !e.Open:
			size.Removed++
		default:
			size.Changed++
		}
		size.Bytes += max(e.Before.Size, e.After.Size)
	}
	if files.Files() == 0 {
		return folders
	}
	return files
}
