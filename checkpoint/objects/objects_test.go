package objects

import (
	"bytes"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"testing"
)

func newStore(t *testing.T) *Store {
	t.Helper()
	s := Open(t.TempDir())
	t.Cleanup(s.Close)
	if err := s.Init(); err != nil {
		t.Fatal(err)
	}
	return s
}

func put(t *testing.T, s *Store, data []byte, sizeHint int) Hash {
	t.Helper()
	h, err := s.Put(bytes.NewReader(data), int64(sizeHint))
	if err != nil || h != Sum(data) {
		t.Fatalf("put %d bytes: %s, %v", len(data), h, err)
	}
	return h
}

func TestContentComesBackAtAnySize(t *testing.T) {
	s := newStore(t)
	for _, size := range []int{0, 1, 63, 64, chunkSize - 1, chunkSize, chunkSize + 1, 2*chunkSize + 5} {
		data := make([]byte, size)
		_, _ = rand.NewChaCha8([32]byte{}).Read(data)
		// A file may grow or shrink between its stat and its reading.
		for _, hint := range []int{size / 2, size, size * 2} {
			if got, err := Open(s.dir).Bytes(put(t, s, data, hint)); err != nil || !bytes.Equal(got, data) {
				t.Fatalf("%d bytes came back as %d: %v", size, len(got), err)
			}
		}
	}
}

func TestCollectKeepsExactlyTheLiveObjects(t *testing.T) {
	s, live := newStore(t), map[Hash]bool{}
	// Enough for the index to grow twice.
	for i := range 4000 {
		live[put(t, s, fmt.Append(nil, "object ", i), 16)] = i%100 < 30
	}
	reader := Open(s.dir)
	defer reader.Close()
	for h := range live {
		if !reader.Has(h) {
			t.Fatalf("the index lacks %s", h)
		}
	}
	keep := map[Hash]bool{}
	for h, alive := range live {
		if alive {
			keep[h] = true
		}
	}
	for range 2 {
		if err := s.Collect(keep); err != nil {
			t.Fatal(err)
		}
	}
	for h, alive := range live {
		if _, err := reader.Bytes(h); alive != (err == nil) || s.Has(h) != alive {
			t.Fatalf("%s: alive %v, read: %v", h, alive, err)
		}
	}
	if pack, _ := os.ReadFile(onlyPack(t, s)); bytes.Contains(pack, []byte("object 99")) {
		t.Error("the content of a dead object is still in its pack")
	}
}

func onlyPack(t *testing.T, s *Store) string {
	t.Helper()
	packs, _ := filepath.Glob(filepath.Join(s.dir, packsDir, "*"))
	if len(packs) != 1 {
		t.Fatalf("packs: %q", packs)
	}
	return packs[0]
}

// Whatever happens to a pack, an object comes back right or is reported.
func FuzzDamagedPack(f *testing.F) {
	f.Add(uint16(5), []byte{0xff})
	f.Add(uint16(headerSize), []byte{0xff, 0xff, 0xff, 0x7f})
	f.Add(uint16(headerSize+8), []byte("x"))
	f.Fuzz(func(t *testing.T, at uint16, junk []byte) {
		s := newStore(t)
		first, second := bytes.Repeat([]byte("first"), 50), []byte("second")
		put(t, s, first, len(first))
		end := s.pack.end
		put(t, s, second, len(second))
		offset := int64(at) % end
		if _, err := s.pack.file.WriteAt(junk[:min(int64(len(junk)), end-offset)], offset); err != nil {
			t.Fatal(err)
		}
		s.Close()
		_ = os.Remove(filepath.Join(s.dir, indexName))
		if got, err := s.Bytes(Sum(first)); !bytes.Equal(got, first) && !errors.As(err, new(*DamageError)) {
			t.Errorf("got %q, %v", got, err)
		}
		if got, err := s.Bytes(Sum(second)); !bytes.Equal(got, second) {
			t.Errorf("the next object is lost too: %v", err)
		}
	})
}
