package journal

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"

	"golang.org/x/sys/unix"

	"belay/checkpoint/objects"
)

// Dir is the folder of a timeline's steps. Only the holder of the timeline's
// lock may change it; anyone may read.
type Dir string

// DamageError names a step whose file is not as it was written.
type DamageError struct{ ID uint64 }

func (e *DamageError) Error() string {
	return fmt.Sprintf("the record of checkpoint %d is damaged", e.ID)
}

func (d Dir) path(id uint64) string { return filepath.Join(string(d), fmt.Sprintf("%010d", id)) }

// IDs lists the steps, oldest first.
func (d Dir) IDs() ([]uint64, error) {
	f, err := os.Open(string(d))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	defer f.Close()
	names, err := f.Readdirnames(0)
	var ids []uint64
	for _, name := range names {
		if id, err := strconv.ParseUint(name, 10, 64); err == nil && len(name) == 10 {
			ids = append(ids, id)
		}
	}
	slices.Sort(ids)
	return ids, err
}

// Read returns a step. One that a power cut left empty does not exist.
func (d Dir) Read(id uint64) (*Step, error) {
	data, err := os.ReadFile(d.path(id))
	if err != nil {
		return nil, err
	}
	if step, ok := parse(data); ok && step.ID == id {
		return step, nil
	}
	if len(bytes.Trim(data, "\x00")) == 0 {
		return nil, fs.ErrNotExist
	}
	return &Step{Mark: Mark{ID: id, Label: "(damaged)"}, Damaged: true, End: int64(len(data))}, nil
}

// Peek returns a step's mark and, if the step has been summed up, its size,
// without reading what lies between them.
func (d Dir) Peek(id uint64) (m Mark, size Size, summed bool, err error) {
	f, err := os.Open(d.path(id))
	if err != nil {
		return m, size, false, err
	}
	defer f.Close()
	data := make([]byte, 2*MaxLabel)
	n, err := f.ReadAt(data, 0)
	if err != nil && !errors.Is(err, io.EOF) {
		return m, size, false, err
	}
	m, markSize, ok := decodeMark(data[:n])
	if !ok || n == markSize {
		return m, size, ok, nil
	}
	if n == len(data) {
		end, _ := f.Seek(0, io.SeekEnd)
		if _, err := f.ReadAt(data[n-sizeFrame:], end-sizeFrame); err != nil {
			return m, size, false, nil // cut short meanwhile: the caller reads it whole
		}
	}
	size, summed = decodeSize(data[max(0, n-sizeFrame):n])
	return m, size, summed, nil
}

// Remove deletes a step.
func (d Dir) Remove(id uint64) error {
	if err := os.Remove(d.path(id)); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}

// Replace rewrites a step, all or nothing.
func (d Dir) Replace(s *Step) error {
	w, err := d.put(s.Mark, s.encode(), true)
	if err != nil {
		return err
	}
	w.Close()
	return d.Sync()
}

// Sync puts some steps, and the list of all of them, on the disk.
func (d Dir) Sync(ids ...uint64) error {
	for _, id := range ids {
		if err := objects.SyncPath(d.path(id)); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	return objects.SyncPath(string(d))
}

// Writer appends to a step.
type Writer struct {
	Mark
	file *os.File
	// End is the file's length as this writer knows it.
	End int64
}

func open(path string, flags int) (*os.File, error) {
	fd, err := unix.Open(path, flags|unix.O_RDWR|unix.O_NOFOLLOW|unix.O_CLOEXEC, 0o600)
	if err != nil {
		return nil, &fs.PathError{Op: "open", Path: path, Err: err}
	}
	return os.NewFile(uintptr(fd), path), nil
}

// put writes a step's file under another name first, so that a kill leaves all of it or none.
func (d Dir) put(m Mark, data []byte, durable bool) (*Writer, error) {
	temp := filepath.Join(string(d), "new")
	f, err := open(temp, unix.O_CREAT|unix.O_TRUNC)
	if err != nil {
		return nil, err
	}
	w := &Writer{Mark: m, file: f}
	if err = w.Append(data); err == nil && durable {
		err = f.Sync()
	}
	if err == nil {
		err = unix.Rename(temp, d.path(m.ID))
	}
	if err != nil {
		return nil, errors.Join(err, f.Close(), os.Remove(temp))
	}
	return w, nil
}

// Create starts a step with its mark and any records that go with it. The ID must be new.
func (d Dir) Create(m Mark, records []byte) (*Writer, error) {
	return d.put(m, append(m.encode(), records...), false)
}

// Resume opens a step for more records. If the step was read, it cuts off what
// a kill left of a record.
func (d Dir) Resume(s *Step) (*Writer, error) {
	f, err := open(d.path(s.ID), 0)
	if err != nil {
		return nil, err
	}
	w := &Writer{Mark: s.Mark, file: f, End: s.End}
	end, err := f.Seek(0, io.SeekEnd)
	switch {
	case err == nil && (s.Damaged || s.End == 0):
		w.End = end
	case err == nil && end > s.End:
		err = f.Truncate(s.End)
	}
	if err != nil {
		return nil, errors.Join(err, f.Close())
	}
	return w, nil
}

// Append adds encoded records. If it fails, it has added none.
func (w *Writer) Append(records []byte) error {
	if _, err := w.file.WriteAt(records, w.End); err != nil {
		_ = w.file.Truncate(w.End)
		return fmt.Errorf("write checkpoint %d: %w", w.ID, cmp.Or(errors.Unwrap(err), err))
	}
	w.End += int64(len(records))
	return nil
}

// Reserve sets disk space aside for more records, where the file system can.
func (w *Writer) Reserve(size int64) {
	_ = unix.Fallocate(int(w.file.Fd()), unix.FALLOC_FL_KEEP_SIZE, w.End, size)
}

// CatchUp returns what other writers have added. It fails with fs.ErrNotExist
// if the step has been removed or rewritten.
func (w *Writer) CatchUp() ([]Record, error) {
	var st unix.Stat_t
	if err := unix.Fstat(int(w.file.Fd()), &st); err != nil {
		return nil, err
	}
	if st.Nlink == 0 || st.Size < w.End {
		return nil, fs.ErrNotExist
	}
	data := make([]byte, st.Size-w.End)
	if _, err := w.file.ReadAt(data, w.End); err != nil {
		return nil, err
	}
	sound := 0
	for body := unframe(data); body != nil; body = unframe(data[sound:]) {
		sound += frameHead + len(body)
	}
	records, _ := Records(data[:sound])
	if w.End += int64(sound); sound < len(data) {
		return records, w.file.Truncate(w.End)
	}
	return records, nil
}

// Close releases the writer, which may be nil.
func (w *Writer) Close() {
	if w != nil {
		_ = w.file.Close()
	}
}
