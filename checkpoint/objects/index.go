package objects

import (
	"encoding/binary"
	"errors"
	"os"
	"path/filepath"
	"slices"
)

// The index is a hash table on the disk, so that opening a store costs the
// same however much it holds. A key lies in the bucket that its first bytes
// name; when a bucket fills, the table is written afresh with more of them.
const (
	indexName  = "index"
	slotSize   = 16
	bucketSize = 64 * slotSize
	minBuckets = 16
)

var errCrowded = errors.New("an index bucket is full")

// slot is the first eight bytes of a key, and the object's place. The object's
// own header confirms the rest.
type slot struct {
	prefix uint64
	at     location
}

func slotFor(h Hash, at location) slot { return slot{binary.LittleEndian.Uint64(h[:]), at} }

func decodeSlot(b []byte) slot {
	return slot{binary.LittleEndian.Uint64(b), location(binary.LittleEndian.Uint64(b[8:]))}
}

func (s slot) encode(b []byte) {
	binary.LittleEndian.PutUint64(b, s.prefix)
	binary.LittleEndian.PutUint64(b[8:], uint64(s.at))
}

// seek returns where in a bucket a prefix is or belongs, or -1 if it is full.
func seek(bucket []byte, prefix uint64) int {
	for i := 0; i < bucketSize; i += slotSize {
		if s := decodeSlot(bucket[i:]); s.at == 0 || s.prefix == prefix {
			return i
		}
	}
	return -1
}

type index struct {
	file    *os.File
	buckets uint64
	bucket  [bucketSize]byte
}

func openIndex(dir string) (*index, error) {
	file, err := os.OpenFile(filepath.Join(dir, indexName), os.O_RDWR, 0)
	if err != nil {
		return nil, err
	}
	info, err := file.Stat()
	if err != nil || info.Size() == 0 || info.Size()%bucketSize != 0 {
		return nil, errors.Join(os.ErrNotExist, file.Close())
	}
	return &index{file: file, buckets: uint64(info.Size() / bucketSize)}, nil
}

func (x *index) close() {
	if x != nil {
		_ = x.file.Close()
	}
}

func (x *index) load(prefix uint64) (offset int64, i int, err error) {
	offset = int64(prefix%x.buckets) * bucketSize
	if _, err := x.file.ReadAt(x.bucket[:], offset); err != nil {
		return 0, -1, err
	}
	return offset, seek(x.bucket[:], prefix), nil
}

func (x *index) get(h Hash) (location, bool) {
	_, i, err := x.load(slotFor(h, 0).prefix)
	if err != nil || i < 0 {
		return 0, false
	}
	at := decodeSlot(x.bucket[i:]).at
	return at, at != 0
}

func (x *index) put(h Hash, at location) error {
	s := slotFor(h, at)
	offset, i, err := x.load(s.prefix)
	if err != nil {
		return err
	}
	if i < 0 {
		return errCrowded
	}
	s.encode(x.bucket[i:])
	_, err = x.file.WriteAt(x.bucket[i:i+slotSize], offset+int64(i))
	return err
}

func (x *index) slots() ([]slot, error) {
	table := make([]byte, x.buckets*bucketSize)
	if _, err := x.file.ReadAt(table, 0); err != nil {
		return nil, err
	}
	var slots []slot
	for b := range slices.Chunk(table, slotSize) {
		if s := decodeSlot(b); s.at != 0 {
			slots = append(slots, s)
		}
	}
	return slots, nil
}

// writeIndex replaces the index by one that is a quarter full. Should content
// chosen for its hash still fill a bucket, the rest is found by reading the packs.
func writeIndex(dir string, slots []slot) error {
	buckets := max(minBuckets, uint64(len(slots))*4*slotSize/bucketSize)
	table := make([]byte, buckets*bucketSize)
	for _, s := range slots {
		bucket := table[s.prefix%buckets*bucketSize:]
		if i := seek(bucket, s.prefix); i >= 0 {
			s.encode(bucket[i:])
		}
	}
	path := filepath.Join(dir, indexName)
	if err := os.WriteFile(path+".new", table, 0o600); err != nil {
		_ = os.Remove(path + ".new")
		return err
	}
	return os.Rename(path+".new", path)
}
