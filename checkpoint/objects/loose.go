package objects

import (
	"bytes"
	"context"
	"encoding/hex"
	"errors"
	"io"
	"io/fs"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strconv"

	"golang.org/x/sys/unix"
)

// A large file is kept at once by a hard link or a reflink in the loose folder,
// under a name that stands for its inode and version. Digest packs it later.
const looseDir = "loose"

func (s *Store) loosePath(id Hash) string { return filepath.Join(s.dir, looseDir, id.String()) }

// Link keeps the open file itself. The caller sees to it that nothing can write to it again.
func (s *Store) Link(f *os.File, id Hash, size int64) error {
	if err := linkOpen(f, s.loosePath(id)); err != nil {
		return err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.grown += size
	return nil
}

// Clone keeps a reflink of the open file, on a file system that has them.
func (s *Store) Clone(f *os.File, id Hash, size int64) error {
	clone, err := s.scratch()
	if err != nil {
		return err
	}
	if err = unix.IoctlFileClone(int(clone.Fd()), int(f.Fd())); err == nil {
		err = s.Link(clone, id, size)
	}
	return errors.Join(err, clone.Close())
}

// scratch opens a file that has no name yet, so a kill leaves nothing behind.
func (s *Store) scratch() (*os.File, error) {
	return os.OpenFile(filepath.Join(s.dir, packsDir), os.O_RDWR|unix.O_TMPFILE, 0o600)
}

func linkOpen(f *os.File, path string) error {
	return unix.Linkat(unix.AT_FDCWD, "/proc/self/fd/"+strconv.Itoa(int(f.Fd())), unix.AT_FDCWD, path, unix.AT_SYMLINK_FOLLOW)
}

// Settle follows the change for which a file was linked. If the file still has
// another name it can still be written to, so the store lets go of it.
func (s *Store) Settle(id Hash) (kept bool) {
	var st unix.Stat_t
	path := s.loosePath(id)
	if unix.Lstat(path, &st) != nil {
		return false
	}
	if st.Nlink == 1 {
		_ = os.Chmod(path, 0o600)
		return true
	}
	if os.Remove(path) == nil {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.grown -= st.Size
	}
	return false
}

// Loose lists the files that wait for Digest.
func (s *Store) Loose() []Hash {
	entries, _ := os.ReadDir(filepath.Join(s.dir, looseDir))
	var ids []Hash
	for _, entry := range entries {
		if id, err := hex.DecodeString(entry.Name()); err == nil && len(id) == len(Hash{}) && entry.Type().IsRegular() {
			ids = append(ids, Hash(id))
		}
	}
	return ids
}

// OpenLoose opens a file that waits for Digest.
func (s *Store) OpenLoose(id Hash) (*os.File, error) {
	return os.OpenFile(s.loosePath(id), os.O_RDONLY|unix.O_NOFOLLOW, 0)
}

// Alias returns the SHA-256 of what was once the loose file id.
func (s *Store) Alias(id Hash) (Hash, bool) {
	s.mu.Lock()
	obj, err := s.find(id)
	s.mu.Unlock()
	if err != nil {
		return Hash{}, false
	}
	defer obj.close()
	return obj.alias()
}

func (o *object) alias() (Hash, bool) {
	var sum bytes.Buffer
	if o.kind != kindAlias || o.copyTo(&sum) != nil || sum.Len() != len(Hash{}) {
		return Hash{}, false
	}
	return Hash(sum.Bytes()), true
}

// Digest hashes and compresses a loose file into a pack of its own. It does the
// reading without the timeline's lock, and calls locked for the rest.
func (s *Store) Digest(ctx context.Context, id Hash, locked func(func() error) error) error {
	loose, err := s.OpenLoose(id)
	if err != nil {
		return err
	}
	defer loose.Close()
	file, err := s.scratch()
	if err != nil {
		return err
	}
	defer file.Close()
	p := &pack{file: file}
	head, err := p.stream(cancellable{ctx, loose})
	if err != nil {
		return err
	}
	if _, err := p.commit(head, nil); err != nil {
		return err
	}
	if err := file.Sync(); err != nil {
		return err
	}
	return locked(func() error { return s.replaceLoose(id, file, head) })
}

func (s *Store) replaceLoose(id Hash, packed *os.File, head header) error {
	if _, err := os.Lstat(s.loosePath(id)); err != nil {
		return err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	for stored := s.intact(head.key); !stored; {
		number := 1 + rand.Uint32N(packIDs-1)
		err := linkOpen(packed, packPath(s.dir, number))
		if errors.Is(err, fs.ErrExist) {
			continue
		}
		if err != nil {
			return err
		}
		if err := s.remember(head.key, locate(number, 0)); err != nil {
			return err
		}
		s.grown, stored = s.grown+head.extent(), true
	}
	if err := s.appendSmall(header{kind: kindAlias, key: id}, head.key[:]); err != nil {
		return err
	}
	if err := errors.Join(s.pack.sync(), SyncPath(filepath.Join(s.dir, packsDir))); err != nil {
		return err
	}
	s.grown -= head.size
	return os.Remove(s.loosePath(id))
}

type cancellable struct {
	ctx context.Context
	io.Reader
}

func (c cancellable) Read(p []byte) (int, error) {
	if err := c.ctx.Err(); err != nil {
		return 0, err
	}
	return c.Reader.Read(p)
}
