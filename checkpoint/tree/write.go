package tree

import (
	"bytes"
	"errors"
	"io"
	"io/fs"
	"os"
	"path"
	"slices"

	"golang.org/x/sys/unix"
)

// TempName is the name that a new file has, in its folder, just before it takes its own.
const TempName = ".belay-new-4f1c9a7e"

// replace has create make something under TempName, and renames that over p.
func (t *Tree) replace(p string, create func(dir int) error) error {
	return t.in("restore", p, unix.S_IWUSR, 0, func(dir int, name string) error {
		err := create(dir)
		if errors.Is(err, unix.EEXIST) && unix.Unlinkat(dir, TempName, 0) == nil {
			err = create(dir)
		}
		if err == nil {
			err = unix.Renameat(dir, TempName, dir, name)
		}
		if err != nil {
			_ = unix.Unlinkat(dir, TempName, 0)
		}
		return err
	})
}

// Tidy removes what a kill may have left beside p.
func (t *Tree) Tidy(p string) { _ = t.Remove(Join(path.Dir(p), TempName)) }

// PutFile replaces p, in one step, by a file with s's mode and modification
// time and the content that fill writes.
func (t *Tree) PutFile(p string, s State, fill func(io.Writer) error) error {
	return t.replace(p, func(dir int) error {
		fd, err := unix.Openat(dir, TempName, unix.O_WRONLY|unix.O_CREAT|unix.O_EXCL|unix.O_CLOEXEC, 0o600)
		if err != nil {
			return err
		}
		f := os.NewFile(uintptr(fd), p)
		if s.Sparse {
			holes := &holeWriter{file: f}
			err = errors.Join(fill(holes), f.Truncate(holes.offset))
		} else {
			err = fill(f)
		}
		if err = errors.Join(err, unix.Fchmod(fd, s.Perm()), f.Close()); err != nil {
			return err
		}
		return setModified(dir, TempName, s.Modified)
	})
}

func setModified(dir int, name string, nanos int64) error {
	times := []unix.Timespec{{Nsec: unix.UTIME_OMIT}, unix.NsecToTimespec(nanos)}
	return unix.UtimesNanoAt(dir, name, times, unix.AT_SYMLINK_NOFOLLOW)
}

// holeWriter leaves a hole for each block of zeros.
type holeWriter struct {
	file   *os.File
	offset int64
}

func (w *holeWriter) Write(data []byte) (int, error) {
	var zeros [blockSize]byte
	for block := range slices.Chunk(data, blockSize) {
		if !bytes.Equal(block, zeros[:len(block)]) {
			if _, err := w.file.WriteAt(block, w.offset); err != nil {
				return 0, err
			}
		}
		w.offset += int64(len(block))
	}
	return len(data), nil
}

// PutNode replaces p by the symlink, FIFO or socket that s describes.
func (t *Tree) PutNode(p string, s State) error {
	if s.IsSymlink() {
		return t.replace(p, func(dir int) error { return unix.Symlinkat(s.Target, dir, TempName) })
	}
	if err := t.replace(p, func(dir int) error { return unix.Mknodat(dir, TempName, s.Mode, 0) }); err != nil {
		return err
	}
	return t.Chmod(p, s.Perm())
}

// PutLink replaces p by another name of from.
func (t *Tree) PutLink(p, from string) error {
	defer t.Tidy(p) // rename leaves both names if they are one file already
	return t.in("link", from, 0, 0, func(fromDir int, fromName string) error {
		return t.replace(p, func(dir int) error { return unix.Linkat(fromDir, fromName, dir, TempName, 0) })
	})
}

// Mkdir makes a folder with exactly the given permissions.
func (t *Tree) Mkdir(p string, perm uint32) error {
	err := t.in("mkdir", p, unix.S_IWUSR, 0, func(dir int, name string) error { return unix.Mkdirat(dir, name, perm) })
	if err != nil {
		return err
	}
	return t.Chmod(p, perm)
}

// Chmod sets the permissions of anything but a symlink.
func (t *Tree) Chmod(p string, perm uint32) error {
	if root, rel, err := t.split(p); err == nil && rel == "." {
		return chmodOpen(root, perm)
	}
	return t.in("chmod", p, 0, 0, func(dir int, name string) error {
		fd, err := openBeneath(dir, name, unix.O_PATH)
		if err != nil {
			return err
		}
		defer unix.Close(fd)
		if s, err := statAt(fd, ""); err != nil || s.IsSymlink() || s.Perm() == perm {
			return err
		}
		return chmodOpen(fd, perm)
	})
}

// Remove removes one name: a file, or a folder that is empty.
func (t *Tree) Remove(p string) error {
	err := t.in("remove", p, unix.S_IWUSR, 0, func(dir int, name string) error {
		err := unix.Unlinkat(dir, name, 0)
		if errors.Is(err, unix.EISDIR) {
			return unix.Unlinkat(dir, name, unix.AT_REMOVEDIR)
		}
		return err
	})
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return err
}
