package objects

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"
)

// Collect gives back the space of every object and loose file that is not in
// live. It copies nothing, so it works on a full disk.
func (s *Store) Collect(live map[Hash]bool) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.pack != nil {
		_ = s.pack.sync()
		s.closePack()
	}
	all, err := locateAll(s.dir)
	if err != nil {
		return err
	}
	kept := map[location]bool{}
	for h := range live {
		at, ok := all[h]
		if !ok {
			continue
		}
		kept[at] = true
		if obj, err := openObject(s.dir, h, at); err == nil {
			if sum, ok := obj.alias(); ok {
				kept[all[sum]] = true
			}
			obj.close()
		}
	}
	// The index goes first: it must never lead a writer to an object inside a gap.
	s.forgetIndex()
	if err := os.Remove(filepath.Join(s.dir, indexName)); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	if err := SyncPath(s.dir); err != nil {
		return err
	}
	for _, id := range s.Loose() {
		if !live[id] {
			err = errors.Join(err, os.Remove(s.loosePath(id)))
		}
	}
	ids, listErr := listPacks(s.dir)
	for _, id := range ids {
		err = errors.Join(err, s.sweep(id, kept))
	}
	if indexErr := s.reindex(); !errors.Is(indexErr, unix.ENOSPC) {
		err = errors.Join(err, indexErr)
	}
	return errors.Join(err, listErr)
}

// sweep turns each stretch of dead objects in a pack into one gap.
func (s *Store) sweep(id uint32, kept map[location]bool) error {
	f, err := os.OpenFile(packPath(s.dir, id), os.O_RDWR|unix.O_NOFOLLOW, 0)
	if err != nil {
		return err
	}
	defer f.Close()
	type stretch struct{ from, to int64 }
	var gaps []stretch
	var alive bool
	err = walkPack(f, func(head header, offset int64) {
		switch last := len(gaps) - 1; {
		case kept[locate(id, offset)]:
			alive = true
		case last >= 0 && gaps[last].to == offset:
			gaps[last].to += head.extent()
		default:
			gaps = append(gaps, stretch{offset, offset + head.extent()})
		}
	})
	if err != nil {
		return err
	}
	if !alive {
		return os.Remove(f.Name())
	}
	var written bool
	for _, gap := range gaps {
		want := header{kind: kindGap, stored: gap.to - gap.from - headerSize}
		if head, _ := readHeader(f, gap.from); head != want {
			if _, err := f.WriteAt(want.encode(), gap.from); err != nil {
				return err
			}
			written = true
		}
	}
	if written {
		if err := f.Sync(); err != nil {
			return err
		}
	}
	for _, gap := range gaps {
		// Where holes cannot be punched, the space comes back with the whole pack.
		_ = unix.Fallocate(int(f.Fd()), unix.FALLOC_FL_PUNCH_HOLE|unix.FALLOC_FL_KEEP_SIZE, gap.from+headerSize, gap.to-gap.from-headerSize)
	}
	return nil
}
