package objects

import (
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"io/fs"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"sync/atomic"

	"github.com/klauspost/compress/s2"
	"golang.org/x/sys/unix"
)

const (
	packsDir = "packs"
	// Objects start at multiples of headerSize, so no header spans two pages
	// and a kill cannot tear one.
	headerSize = 64
	packMagic  = "BLYO"
	chunkSize  = 1 << 20
	// packSize is the length past which a writer starts another pack.
	packSize = 256 << 20
	packIDs  = 1 << 28
)

// The kinds of object.
const (
	kindContent = 1 // the key is the SHA-256 of the payload
	kindAlias   = 2 // the key is a loose file's name, the payload its SHA-256
	kindGap     = 3 // space that was given back
)

// location is a pack's number above an offset in units of headerSize.
type location uint64

func locate(pack uint32, offset int64) location {
	return location(pack)<<36 | location(offset/headerSize)
}

func (l location) pack() uint32  { return uint32(l >> 36) }
func (l location) offset() int64 { return int64(l&(1<<36-1)) * headerSize }

func packPath(dir string, id uint32) string {
	return filepath.Join(dir, packsDir, fmt.Sprintf("%07x", id))
}

func listPacks(dir string) ([]uint32, error) {
	entries, err := os.ReadDir(filepath.Join(dir, packsDir))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	var ids []uint32
	for _, entry := range entries {
		if id, err := strconv.ParseUint(entry.Name(), 16, 28); err == nil && len(entry.Name()) == 7 && entry.Type().IsRegular() {
			ids = append(ids, uint32(id))
		}
	}
	return ids, err
}

type header struct {
	kind         byte
	key          Hash
	size, stored int64
}

// extent is the distance to the next header.
func (h header) extent() int64 { return headerSize + (h.stored+headerSize-1)/headerSize*headerSize }

func (h header) encode() []byte {
	b := append(make([]byte, 0, headerSize), packMagic...)
	b = append(b, h.kind, 0, 0, 0)
	b = append(b, h.key[:]...)
	b = binary.LittleEndian.AppendUint64(b, uint64(h.size))
	b = binary.LittleEndian.AppendUint64(b, uint64(h.stored))
	b = append(b, 0, 0, 0, 0)
	return binary.LittleEndian.AppendUint32(b, crc32.ChecksumIEEE(b))
}

func readHeader(f io.ReaderAt, offset int64) (header, bool) {
	var b [headerSize]byte
	if _, err := f.ReadAt(b[:], offset); err != nil || string(b[:4]) != packMagic ||
		binary.LittleEndian.Uint32(b[60:]) != crc32.ChecksumIEEE(b[:60]) {
		return header{}, false
	}
	size, stored := binary.LittleEndian.Uint64(b[40:]), binary.LittleEndian.Uint64(b[48:])
	return header{kind: b[4], key: Hash(b[8:40]), size: int64(size), stored: int64(stored)}, size|stored < 1<<62
}

func appendChunk(b, data []byte) []byte {
	b = slices.Grow(b, 4+s2.MaxEncodedLen(len(data)))
	room := b[len(b)+4 : cap(b)]
	block := s2.Encode(room, data) //nolint:staticcheck // the format says S2, and its successor probes the CPU at init
	return append(binary.LittleEndian.AppendUint32(b, uint32(len(block))), block...)
}

// pack is a file that one process appends to, and no other ever does.
type pack struct {
	file *os.File
	id   uint32
	end  int64
	// dirty is set by writes, and named once the folder's entry is on the disk.
	dirty, named atomic.Bool
}

func (s *Store) writablePack() (*pack, error) {
	if s.pack != nil && s.pack.end >= packSize {
		if err := s.pack.sync(); err != nil {
			return nil, err
		}
		s.closePack()
	}
	for s.pack == nil {
		id := 1 + rand.Uint32N(packIDs-1)
		file, err := os.OpenFile(packPath(s.dir, id), os.O_RDWR|os.O_CREATE|os.O_EXCL, 0o600)
		if err == nil {
			s.pack = &pack{file: file, id: id}
		} else if !errors.Is(err, fs.ErrExist) {
			return nil, err
		}
	}
	return s.pack, nil
}

func (s *Store) closePack() {
	if s.pack != nil {
		_ = s.pack.file.Close()
		s.pack = nil
	}
}

func (p *pack) removed() bool {
	var st unix.Stat_t
	return unix.Fstat(int(p.file.Fd()), &st) != nil || st.Nlink == 0
}

func (p *pack) sync() error {
	if !p.dirty.Swap(false) {
		return nil
	}
	if err := p.file.Sync(); err != nil && !errors.Is(err, os.ErrClosed) {
		return err
	}
	if p.named.Swap(true) {
		return nil
	}
	return SyncPath(filepath.Dir(p.file.Name()))
}

// SyncPath puts a file's content, or a folder's entries, on the disk.
func SyncPath(path string) error {
	f, err := os.Open(path)
	if err != nil {
		return err
	}
	return errors.Join(f.Sync(), f.Close())
}

// stream writes a payload behind the place of its header, which commit fills.
func (p *pack) stream(r io.Reader) (header, error) {
	head, sum := header{kind: kindContent}, sha256.New()
	data := make([]byte, chunkSize)
	var chunk []byte
	for {
		n, err := io.ReadFull(r, data)
		if errors.Is(err, io.EOF) {
			head.key = Hash(sum.Sum(nil))
			return head, nil
		}
		if err != nil && !errors.Is(err, io.ErrUnexpectedEOF) {
			return head, err
		}
		sum.Write(data[:n])
		chunk = appendChunk(chunk[:0], data[:n])
		if _, err := p.file.WriteAt(chunk, p.end+headerSize+head.stored); err != nil {
			return head, err
		}
		head.size += int64(n)
		head.stored += int64(len(chunk))
	}
}

// discard gives back the space of an object that was not committed.
func (p *pack) discard() { _ = p.file.Truncate(p.end) }

// commit writes the header. For an object that was not streamed, whole is room for that and then the payload.
func (p *pack) commit(head header, whole []byte) (location, error) {
	if whole == nil {
		whole = make([]byte, headerSize)
	}
	copy(whole, head.encode())
	if _, err := p.file.WriteAt(whole, p.end); err != nil {
		p.discard()
		return 0, err
	}
	at := locate(p.id, p.end)
	p.end += head.extent()
	p.dirty.Store(true)
	return at, nil
}

// object is a stored object, open for reading.
type object struct {
	header
	file   *os.File
	offset int64
}

func openObject(dir string, h Hash, at location) (*object, error) {
	path := packPath(dir, at.pack())
	// Not os.Open, which spends four more system calls on trying to poll the file.
	fd, err := unix.Open(path, unix.O_RDONLY|unix.O_CLOEXEC, 0)
	if err != nil {
		return nil, err
	}
	obj := &object{file: os.NewFile(uintptr(fd), path), offset: at.offset()}
	var ok bool
	if obj.header, ok = readHeader(obj.file, obj.offset); !ok || obj.key != h || obj.kind == kindGap {
		obj.close()
		return nil, fs.ErrNotExist
	}
	return obj, nil
}

func (o *object) close() { _ = o.file.Close() }

func (o *object) copyTo(w io.Writer) error {
	damaged := &DamageError{o.key, "in pack " + filepath.Base(o.file.Name()) + " is damaged"}
	payload, sum := io.NewSectionReader(o.file, o.offset+headerSize, o.stored), sha256.New()
	var block, data []byte
	for left := o.size; left > 0; left -= int64(len(data)) {
		var length [4]byte
		if _, err := io.ReadFull(payload, length[:]); err != nil {
			return damaged
		}
		n := int(binary.LittleEndian.Uint32(length[:]))
		if n > s2.MaxEncodedLen(chunkSize) {
			return damaged
		}
		block = append(block[:0], make([]byte, n)...)
		if _, err := io.ReadFull(payload, block); err != nil {
			return damaged
		}
		size, err := s2.DecodedLen(block)
		if err != nil || size == 0 || size > chunkSize {
			return damaged
		}
		if data, err = s2.Decode(data[:cap(data)], block); err != nil {
			return damaged
		}
		sum.Write(data)
		if _, err := w.Write(data); err != nil {
			return err
		}
	}
	if o.kind == kindContent && Hash(sum.Sum(nil)) != o.key {
		return damaged
	}
	return nil
}

// walkPack visits each whole object and gap. Past a damaged header it goes on
// at the next sound one.
func walkPack(f *os.File, visit func(head header, offset int64)) error {
	info, err := f.Stat()
	if err != nil {
		return err
	}
	for offset := int64(0); offset+headerSize <= info.Size(); {
		head, ok := readHeader(f, offset)
		if !ok || head.kind != kindGap && offset+headerSize+head.stored > info.Size() {
			offset += headerSize
			continue
		}
		visit(head, offset)
		offset += head.extent()
	}
	return nil
}

// locateAll finds every object by reading the packs. Of two copies it takes a sound one.
func locateAll(dir string) (map[Hash]location, error) {
	ids, err := listPacks(dir)
	all := map[Hash]location{}
	for _, id := range ids {
		f, openErr := os.Open(packPath(dir, id))
		if errors.Is(openErr, fs.ErrNotExist) {
			continue
		}
		if openErr != nil {
			return nil, openErr
		}
		err = errors.Join(err, walkPack(f, func(head header, offset int64) {
			_, twice := all[head.key]
			if head.kind != kindGap && (!twice || (&object{head, f, offset}).copyTo(io.Discard) == nil) {
				all[head.key] = locate(id, offset)
			}
		}), f.Close())
	}
	return all, err
}
