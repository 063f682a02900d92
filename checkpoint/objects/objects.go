// Package objects keeps file content by its SHA-256, deduplicated and
// compressed, in append-only packs. Start with Open.
//
// Any number of processes may read a store. Only the one that holds the
// timeline's lock may write, and it calls Refresh when another has written.
package objects

import (
	"bytes"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"sync"
)

// Hash names an object.
type Hash [sha256.Size]byte

func (h Hash) String() string { return hex.EncodeToString(h[:]) }

// IsZero reports whether h names nothing.
func (h Hash) IsZero() bool { return h == Hash{} }

// Sum is the name of some content.
func Sum(data []byte) Hash { return sha256.Sum256(data) }

// DamageError names an object that is missing or is not what was written.
type DamageError struct {
	Hash   Hash
	Reason string
}

func (e *DamageError) Error() string { return fmt.Sprintf("object %s %s", e.Hash, e.Reason) }

// Store is the objects of one workspace. It is safe for concurrent use.
type Store struct {
	dir string

	mu     sync.Mutex
	index  *index
	walked map[Hash]location // every object, once the index has missed one
	pack   *pack             // where this process appends
	grown  int64
}

// Open returns the store in dir. It reads and creates nothing.
func Open(dir string) *Store { return &Store{dir: dir} }

// Init creates the store's folders.
func (s *Store) Init() error {
	return errors.Join(os.MkdirAll(filepath.Join(s.dir, packsDir), 0o700), os.MkdirAll(filepath.Join(s.dir, looseDir), 0o700))
}

// Refresh forgets what another writer may have outdated.
func (s *Store) Refresh() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.forgetIndex()
	if s.pack != nil && s.pack.removed() {
		s.closePack()
	}
}

// Close releases the store's descriptors. It stays usable.
func (s *Store) Close() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.forgetIndex()
	s.closePack()
}

func (s *Store) forgetIndex() {
	s.index.close()
	s.index, s.walked = nil, nil
}

// Grown returns how many bytes the store has gained since the last call.
func (s *Store) Grown() int64 {
	s.mu.Lock()
	defer s.mu.Unlock()
	grown := s.grown
	s.grown = 0
	return grown
}

// Sync puts what this process has written on the disk.
func (s *Store) Sync() error {
	s.mu.Lock()
	p := s.pack
	s.mu.Unlock()
	if p == nil {
		return nil
	}
	return p.sync()
}

// buffers spare each small object two allocations of its size.
var buffers = sync.Pool{New: func() any { return new([]byte) }}

// Put keeps what r yields, of which there should be about size bytes.
func (s *Store) Put(r io.Reader, size int64) (Hash, error) {
	if size >= chunkSize {
		return s.putStream(r)
	}
	buffer, _ := buffers.Get().(*[]byte)
	defer buffers.Put(buffer)
	*buffer = slices.Grow((*buffer)[:0], int(size)+1)
	data := (*buffer)[:size+1]
	n, err := io.ReadFull(r, data)
	switch {
	case err == nil:
		return s.putStream(io.MultiReader(bytes.NewReader(data), r))
	case errors.Is(err, io.EOF), errors.Is(err, io.ErrUnexpectedEOF):
		return s.PutBytes(data[:n])
	default:
		return Hash{}, err
	}
}

// PutBytes keeps data.
func (s *Store) PutBytes(data []byte) (Hash, error) {
	if len(data) > chunkSize {
		return s.putStream(bytes.NewReader(data))
	}
	h := Sum(data)
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(data) == 0 || s.intact(h) {
		return h, nil
	}
	return h, s.appendSmall(header{kind: kindContent, key: h}, data)
}

func (s *Store) putStream(r io.Reader) (Hash, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	p, err := s.writablePack()
	if err != nil {
		return Hash{}, err
	}
	head, err := p.stream(r)
	if err != nil || s.intact(head.key) {
		p.discard()
		return head.key, err
	}
	return head.key, s.commit(p, head, nil)
}

func (s *Store) appendSmall(head header, data []byte) error {
	p, err := s.writablePack()
	if err != nil {
		return err
	}
	buffer, _ := buffers.Get().(*[]byte)
	defer buffers.Put(buffer)
	*buffer = appendChunk(slices.Grow((*buffer)[:0], headerSize)[:headerSize], data)
	head.size, head.stored = int64(len(data)), int64(len(*buffer)-headerSize)
	return s.commit(p, head, *buffer)
}

func (s *Store) commit(p *pack, head header, whole []byte) error {
	at, err := p.commit(head, whole)
	if err != nil {
		return err
	}
	s.grown += head.extent()
	return s.remember(head.key, at)
}

// intact reads a stored copy back before a new one is dropped in its favour,
// so that old damage never spreads to new marks.
func (s *Store) intact(h Hash) bool {
	obj, err := s.indexed(h)
	if err != nil {
		return false
	}
	defer obj.close()
	return obj.copyTo(io.Discard) == nil
}

// Has reports whether the index leads to the object. It reads no content.
func (s *Store) Has(h Hash) bool {
	if h == Sum(nil) {
		return true
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	obj, err := s.indexed(h)
	if err == nil {
		obj.close()
	}
	return err == nil
}

// Copy writes an object to w. Damage shows only at its end, as a *DamageError.
func (s *Store) Copy(w io.Writer, h Hash) error {
	if h == Sum(nil) {
		return nil
	}
	s.mu.Lock()
	obj, err := s.find(h)
	s.mu.Unlock()
	if err != nil {
		return err
	}
	defer obj.close()
	return obj.copyTo(w)
}

// Bytes returns a whole object.
func (s *Store) Bytes(h Hash) ([]byte, error) {
	var data bytes.Buffer
	if err := s.Copy(&data, h); err != nil {
		return nil, err
	}
	return data.Bytes(), nil
}

// indexed opens an object by the index alone.
func (s *Store) indexed(h Hash) (*object, error) {
	if s.index == nil {
		var err error
		if s.index, err = openIndex(s.dir); err != nil {
			return nil, err
		}
	}
	at, ok := s.index.get(h)
	if !ok {
		return nil, os.ErrNotExist
	}
	return openObject(s.dir, h, at)
}

// find opens an object. The index is only a cache: the packs have the last word.
func (s *Store) find(h Hash) (*object, error) {
	if obj, err := s.indexed(h); err == nil {
		return obj, nil
	}
	walked := s.walked
	s.forgetIndex()
	if obj, err := s.indexed(h); err == nil {
		return obj, nil
	}
	if s.walked = walked; walked == nil {
		var err error
		if s.walked, err = locateAll(s.dir); err != nil {
			return nil, err
		}
	}
	if at, ok := s.walked[h]; ok {
		if obj, err := openObject(s.dir, h, at); err == nil {
			return obj, nil
		}
	}
	return nil, &DamageError{h, "is missing"}
}

// remember enters an object in the index, which it makes or enlarges if it must.
func (s *Store) remember(h Hash, at location) (err error) {
	if s.index == nil {
		if s.index, err = openIndex(s.dir); err != nil {
			return s.reindex()
		}
	}
	if err = s.index.put(h, at); !errors.Is(err, errCrowded) {
		return err
	}
	slots, err := s.index.slots()
	if err != nil {
		return err
	}
	s.forgetIndex()
	return writeIndex(s.dir, append(slots, slotFor(h, at)))
}

func (s *Store) reindex() error {
	s.forgetIndex()
	all, err := locateAll(s.dir)
	if err != nil {
		return err
	}
	slots := make([]slot, 0, len(all))
	for h, at := range all {
		slots = append(slots, slotFor(h, at))
	}
	return writeIndex(s.dir, slots)
}
