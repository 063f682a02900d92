// Package churn makes seeded random changes to a tree, and takes pictures of
// it, for the tests of rollback. Start with New and Take.
package churn

import (
	"errors"
	"io/fs"
	"math/rand/v2"
	"os"
	"path/filepath"
	"runtime/debug"
	"slices"
	"syscall"

	"golang.org/x/sys/unix"
)

// Op is the sort of a change, as a file system would see it.
type Op string

// The sorts of change.
const (
	Write  Op = "write"
	Create Op = "create"
	Remove Op = "remove"
	Rename Op = "rename"
	Link   Op = "link"
	Attr   Op = "attr"
)

// Ignored is the name of the folders that the tree's owner should have git ignore.
const Ignored = "build"

// names are few, so that changes collide.
var names = []string{"a", "b", "c", "d", Ignored, "\xff \n"}

// Churn changes one tree. Many of its attempts fail, as on a name that is taken.
type Churn struct {
	// Around, if set, stands for the file system: it is told of each change, and
	// calls do. Without it, files are also written through descriptors and
	// mappings that stay open.
	Around func(op Op, path, to string, do func() error) error

	root   string
	random *rand.Rand
	held   []*os.File
	mapped [][]byte
}

// New returns a Churn for the tree at root.
func New(root string, seed uint64) *Churn {
	return &Churn{root: root, random: rand.New(rand.NewPCG(seed, 1))}
}

// Do makes changes until n have succeeded.
func (c *Churn) Do(n int) {
	changes := []func() error{
		c.create, c.create, c.create, c.overwrite, c.overwrite, c.resize, c.mkdir, c.mkdir, c.remove, c.remove, c.removeAll,
		c.rename, c.rename, c.exchange, c.link, c.symlink, c.fifo, c.chmod, c.touch,
	}
	if c.Around == nil {
		changes = append(changes, c.hold, c.writeHeld, c.writeHeld, c.mapFile, c.writeMapped)
	}
	for n > 0 {
		if pick(c, changes)() == nil {
			n--
		}
	}
}

func pick[T any](c *Churn, from []T) T { return from[c.random.IntN(len(from))] }

// path never leads through a symlink. Its info is nil if nothing is there.
func (c *Churn) path() (string, fs.FileInfo) {
	path := c.root
	for {
		path = filepath.Join(path, pick(c, names))
		info, err := os.Lstat(path)
		if err != nil || !info.IsDir() || c.random.IntN(4) == 0 {
			return path, info
		}
	}
}

func (c *Churn) file() (string, fs.FileInfo, error) {
	path, info := c.path()
	if info == nil || !info.Mode().IsRegular() {
		return "", nil, fs.ErrNotExist
	}
	return path, info, nil
}

func (c *Churn) change(op Op, path, to string, do func() error) error {
	if c.Around == nil {
		return do()
	}
	return c.Around(op, path, to, do)
}

// content is often the same as before, and now and then several pages long.
func (c *Churn) content() []byte {
	data := make([]byte, pick(c, []int{0, 1, 1, 8, 8, 300, 5000, 20000}))
	for i := range data {
		data[i] = "ab\n"[c.random.IntN(3)]
	}
	return data
}

func (c *Churn) makeNew(do func(path string) error) error {
	path, info := c.path()
	if info != nil {
		return fs.ErrExist
	}
	return c.change(Create, path, "", func() error { return do(path) })
}

func (c *Churn) create() error {
	return c.makeNew(func(path string) error { return os.WriteFile(path, c.content(), 0o644) })
}

func (c *Churn) mkdir() error {
	return c.makeNew(func(path string) error { return os.Mkdir(path, 0o755) })
}

func (c *Churn) symlink() error {
	return c.makeNew(func(path string) error { return os.Symlink(pick(c, names), path) })
}

func (c *Churn) fifo() error {
	return c.makeNew(func(path string) error { return unix.Mkfifo(path, 0o600) })
}

func (c *Churn) overwrite() error {
	path, _, err := c.file()
	if err != nil {
		return err
	}
	return c.change(Write, path, "", func() error {
		f, err := os.OpenFile(path, os.O_WRONLY|pick(c, []int{0, os.O_TRUNC, os.O_APPEND}), 0)
		if err != nil {
			return err
		}
		_, err = f.Write(c.content())
		return errors.Join(err, f.Close())
	})
}

func (c *Churn) resize() error {
	path, _, err := c.file()
	if err != nil {
		return err
	}
	return c.change(Write, path, "", func() error { return os.Truncate(path, pick(c, []int64{0, 3, 4096, 50000})) })
}

func (c *Churn) remove() error {
	path, info := c.path()
	if info == nil {
		return fs.ErrNotExist
	}
	return c.change(Remove, path, "", func() error { return os.Remove(path) })
}

func (c *Churn) removeAll() error {
	path, info := c.path()
	if info == nil || !info.IsDir() || c.random.IntN(3) > 0 {
		return fs.ErrNotExist
	}
	var paths []string
	err := filepath.WalkDir(path, func(each string, _ fs.DirEntry, err error) error {
		paths = append(paths, each)
		return err
	})
	for _, each := range slices.Backward(paths) {
		err = errors.Join(err, c.change(Remove, each, "", func() error { return os.Remove(each) }))
	}
	return err
}

func (c *Churn) twoNames(op Op, do func(from, to string) error) error {
	from, info := c.path()
	to, _ := c.path()
	if info == nil || op == Link && info.Mode().Type() == fs.ModeNamedPipe {
		return fs.ErrNotExist
	}
	return c.change(op, from, to, func() error { return do(from, to) })
}

func (c *Churn) rename() error { return c.twoNames(Rename, unix.Rename) }

// link ends the mappings first. In the sandbox each name has pages of its own,
// so a picture would show two contents for one file.
func (c *Churn) link() error {
	return c.twoNames(Link, func(from, to string) error {
		if err := os.Link(from, to); err != nil {
			return err
		}
		for _, data := range c.mapped {
			_ = unix.Munmap(data)
		}
		c.mapped = nil
		return nil
	})
}

func (c *Churn) exchange() error {
	return c.twoNames(Rename, func(from, to string) error {
		return unix.Renameat2(unix.AT_FDCWD, from, unix.AT_FDCWD, to, unix.RENAME_EXCHANGE)
	})
}

func (c *Churn) chmod() error {
	path, info := c.path()
	if info == nil || info.Mode().Type() == fs.ModeSymlink {
		return fs.ErrNotExist
	}
	mode := pick(c, []fs.FileMode{0o644, 0o600, 0o755, 0o444})
	if info.IsDir() {
		mode = pick(c, []fs.FileMode{0o755, 0o700, 0o750, 0o555})
	}
	return c.change(Attr, path, "", func() error { return os.Chmod(path, mode) })
}

func (c *Churn) touch() error {
	path, _, err := c.file()
	if err != nil {
		return err
	}
	at := unix.NsecToTimespec(c.random.Int64N(1 << 60))
	return c.change(Attr, path, "", func() error { return unix.UtimesNano(path, []unix.Timespec{at, at}) })
}

// maxHeld bounds the descriptors, and the mappings, that stay open.
const maxHeld = 4

func (c *Churn) hold() error {
	path, _, err := c.file()
	if err != nil {
		return err
	}
	f, err := os.OpenFile(path, os.O_RDWR, 0)
	if err != nil {
		return err
	}
	if c.held = append(c.held, f); len(c.held) > maxHeld {
		err, c.held = c.held[0].Close(), c.held[1:]
	}
	return err
}

func (c *Churn) writeHeld() error {
	if len(c.held) == 0 {
		return fs.ErrClosed
	}
	_, err := pick(c, c.held).WriteAt(c.content(), c.random.Int64N(100))
	return err
}

func (c *Churn) mapFile() error {
	path, info, err := c.file()
	if err != nil {
		return err
	}
	if st, ok := info.Sys().(*syscall.Stat_t); ok && st.Nlink > 1 {
		return unix.EMLINK
	}
	f, err := os.OpenFile(path, os.O_RDWR, 0)
	if err != nil {
		return err
	}
	defer f.Close()
	data, err := unix.Mmap(int(f.Fd()), 0, int(info.Size()), unix.PROT_READ|unix.PROT_WRITE, unix.MAP_SHARED)
	if err != nil {
		return err
	}
	if c.mapped = append(c.mapped, data); len(c.mapped) > maxHeld {
		err, c.mapped = unix.Munmap(c.mapped[0]), c.mapped[1:]
	}
	return err
}

func (c *Churn) writeMapped() (err error) {
	if len(c.mapped) == 0 {
		return fs.ErrClosed
	}
	// The file may have shrunk beneath the mapping.
	defer debug.SetPanicOnFault(debug.SetPanicOnFault(true))
	defer func() {
		if recover() != nil {
			err = unix.EFAULT
		}
	}()
	data := pick(c, c.mapped)
	data[c.random.IntN(len(data))] = byte('A' + c.random.IntN(26))
	return nil
}
