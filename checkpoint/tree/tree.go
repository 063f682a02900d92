// Package tree reads and changes a workspace without following any symlink in
// it. Start with Open. A path is relative to the workspace, or absolute if it
// lies in a linked worktree's common git folder.
package tree

import (
	"errors"
	"io/fs"
	"os"
	"path"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"
)

const (
	blockSize = 4096
	statMask  = unix.STATX_BASIC_STATS | unix.STATX_BTIME
)

// Tree is a workspace, with its common git folder if it has one.
type Tree struct {
	workspace, common root
	// Skip lists paths that Walk passes over.
	Skip []string
}

type root struct {
	path string
	fd   int
}

// Open opens a workspace. common may be empty, or gone.
func Open(workspace, common string) (*Tree, error) {
	const flags = unix.O_PATH | unix.O_DIRECTORY | unix.O_CLOEXEC
	fd, err := unix.Open(workspace, flags, 0)
	if err != nil {
		return nil, &fs.PathError{Op: "open", Path: workspace, Err: err}
	}
	t := &Tree{workspace: root{workspace, fd}}
	if common != "" && !Within(common, workspace) {
		if fd, err := unix.Openat2(unix.AT_FDCWD, common, &unix.OpenHow{Flags: flags, Resolve: unix.RESOLVE_NO_SYMLINKS}); err == nil {
			t.common = root{common, fd}
		}
	}
	return t, nil
}

// Close releases the tree.
func (t *Tree) Close() {
	_ = unix.Close(t.workspace.fd)
	if t.common.path != "" {
		_ = unix.Close(t.common.fd)
	}
}

// Within reports whether p is dir or lies beneath it.
func Within(p, dir string) bool {
	if dir == "." {
		return !path.IsAbs(p)
	}
	rest, ok := strings.CutPrefix(p, dir)
	return ok && (rest == "" || rest[0] == '/')
}

// Parent is path.Dir for a clean path. It does not read all of it, which counts
// in a walk up from a deep one.
func Parent(p string) string {
	if i := strings.LastIndexByte(p, '/'); i > 0 {
		return p[:i]
	}
	return path.Dir(p)
}

// Roots are the tops of the tree.
func (t *Tree) Roots() []string {
	if t.common.path == "" {
		return []string{"."}
	}
	return []string{".", t.common.path}
}

// IsRoot reports whether p has no parent in the tree.
func (t *Tree) IsRoot(p string) bool { return p == "." || p == "/" || p == t.common.path }

// Name turns an absolute path into the tree's path for it, if it has one.
func (t *Tree) Name(abs string) (string, bool) {
	switch {
	case abs == t.workspace.path:
		return ".", true
	case Within(abs, t.workspace.path):
		return abs[len(t.workspace.path)+1:], true
	default:
		return abs, t.common.path != "" && Within(abs, t.common.path)
	}
}

// Abs is the reverse of Name.
func (t *Tree) Abs(p string) string {
	if path.IsAbs(p) {
		return p
	}
	return path.Join(t.workspace.path, p)
}

func (t *Tree) split(p string) (root int, rel string, err error) {
	switch {
	case !path.IsAbs(p):
		return t.workspace.fd, p, nil
	case t.common.path == "" || !Within(p, t.common.path):
		return -1, "", unix.ENOENT
	case p == t.common.path:
		return t.common.fd, ".", nil
	default:
		return t.common.fd, p[len(t.common.path)+1:], nil
	}
}

func openBeneath(root int, rel string, flags uint64) (int, error) {
	for {
		fd, err := unix.Openat2(root, rel, &unix.OpenHow{
			Flags:   flags | unix.O_NOFOLLOW | unix.O_CLOEXEC,
			Resolve: unix.RESOLVE_BENEATH | unix.RESOLVE_NO_SYMLINKS,
		})
		if !errors.Is(err, unix.EINTR) {
			return fd, err
		}
	}
}

func statAt(dir int, name string) (State, error) {
	var st unix.Statx_t
	if err := unix.Statx(dir, name, unix.AT_SYMLINK_NOFOLLOW|unix.AT_EMPTY_PATH, statMask, &st); err != nil {
		return State{}, err
	}
	s := fromStatx(&st)
	if s.IsSymlink() {
		target := make([]byte, unix.PathMax)
		n, err := unix.Readlinkat(dir, name, target)
		if err != nil {
			return State{}, err
		}
		s.Target = string(target[:n])
	}
	return s, nil
}

// chmodOpen works on an O_PATH descriptor, which fchmod does not.
func chmodOpen(fd int, perm uint32) error {
	return unix.Chmod("/proc/self/fd/"+strconv.Itoa(fd), perm)
}

// in calls act with p's folder and last name. An owner may shut themselves out
// of a folder, so if act is refused, the way is opened for as long as it takes:
// need is what act wants of the folder, and needLast of p itself.
func (t *Tree) in(op, p string, need, needLast uint32, act func(dir int, name string) error) error {
	root, rel, err := t.split(p)
	try := func() error {
		dir, name := path.Split(rel)
		if dir == "" {
			return act(root, name)
		}
		fd, err := openBeneath(root, dir[:len(dir)-1], unix.O_PATH|unix.O_DIRECTORY)
		if err != nil {
			return err
		}
		defer unix.Close(fd)
		return act(fd, name)
	}
	if err == nil {
		if err = try(); errors.Is(err, unix.EACCES) {
			err = unlocked(root, strings.Split(rel, "/"), need, needLast, try)
		}
	}
	if err != nil {
		return &fs.PathError{Op: op, Path: p, Err: err}
	}
	return nil
}

// unlocked runs try with the owner's bits set on fd and on what names leads to.
func unlocked(fd int, names []string, need, needLast uint32, try func() error) error {
	want := uint32(unix.S_IXUSR)
	switch len(names) {
	case 0:
		want = needLast
	case 1:
		want |= need
	}
	if s, err := statAt(fd, ""); err == nil && s.Mode&want != want && !s.IsSymlink() && chmodOpen(fd, s.Perm()|want) == nil {
		defer func() { _ = chmodOpen(fd, s.Perm()) }()
	}
	if len(names) == 0 {
		return try()
	}
	next, err := openBeneath(fd, names[0], unix.O_PATH)
	if err != nil {
		return try()
	}
	defer unix.Close(next)
	return unlocked(next, names[1:], need, needLast, try)
}

// Gone reports whether an error says that a path leads nowhere.
func Gone(err error) bool {
	return errors.Is(err, unix.ENOENT) || errors.Is(err, unix.ENOTDIR) || errors.Is(err, unix.ELOOP)
}

// Stat returns what is at p, without a hash. Beyond a symlink there is nothing.
func (t *Tree) Stat(p string) (s State, err error) {
	err = t.in("stat", p, 0, 0, func(dir int, name string) (err error) {
		s, err = statAt(dir, name)
		return err
	})
	if errors.Is(err, unix.EMFILE) || errors.Is(err, unix.ENFILE) {
		s, err = t.statByNames(p)
	}
	if Gone(err) {
		return State{}, nil
	}
	return s, err
}

// statByNames needs no descriptor. A change that has been made must be seen, even with none left.
func (t *Tree) statByNames(p string) (State, error) {
	root, rel, err := t.split(p)
	for end := 0; err == nil && end < len(rel); end++ {
		if rel[end] == '/' {
			var above State
			if above, err = statAt(root, rel[:end]); err == nil && !above.IsDir() {
				err = unix.ENOTDIR
			}
		}
	}
	if err != nil {
		return State{}, err
	}
	return statAt(root, rel)
}

// Glance is Stat in one system call, for a path known to have no symlink among
// its folders. Content is never read on its word alone.
func (t *Tree) Glance(p string) (State, error) {
	root, rel, err := t.split(p)
	var s State
	if err == nil {
		s, err = statAt(root, rel)
	}
	if err == nil || errors.Is(err, unix.ENOENT) {
		return s, nil
	}
	return t.Stat(p)
}

func (t *Tree) open(p string, flags int) (f *os.File, err error) {
	err = t.in("open", p, 0, unix.S_IRUSR, func(dir int, name string) error {
		fd, err := unix.Openat(dir, name, flags|unix.O_RDONLY|unix.O_NOFOLLOW|unix.O_CLOEXEC, 0)
		if err == nil {
			f = os.NewFile(uintptr(fd), p)
		}
		return err
	})
	return f, err
}

// Read opens a regular file, and returns its state as opened.
func (t *Tree) Read(p string) (*os.File, State, error) {
	// O_NONBLOCK, because a FIFO may have taken the name.
	f, err := t.open(p, unix.O_NONBLOCK)
	if err != nil {
		return nil, State{}, err
	}
	s, err := StatOpen(f)
	if err == nil && !s.IsFile() {
		err = &fs.PathError{Op: "open", Path: p, Err: unix.ENOENT}
	}
	if err != nil {
		return nil, State{}, errors.Join(err, f.Close())
	}
	return f, s, nil
}

// StatOpen returns the state of an open file.
func StatOpen(f *os.File) (State, error) { return statAt(int(f.Fd()), "") }

// Quiet reports whether no process has the file open for writing. The kernel
// grants a read lease only then.
func Quiet(f *os.File) bool {
	if _, err := unix.FcntlInt(f.Fd(), unix.F_SETLEASE, unix.F_RDLCK); err != nil {
		return false
	}
	_, err := unix.FcntlInt(f.Fd(), unix.F_SETLEASE, unix.F_UNLCK)
	return err == nil
}

// Walk visits all beneath the folder dir in order of name, each folder before
// its content. visit may return fs.SkipDir.
func (t *Tree) Walk(dir string, visit func(p string, s State) error) error {
	return t.WalkPast(dir, nil, visit)
}

// WalkPast is Walk, but tells closed of another user's folder that it may not read, and goes on.
func (t *Tree) WalkPast(dir string, closed func(p string), visit func(p string, s State) error) error {
	f, err := t.open(dir, unix.O_DIRECTORY)
	if closed != nil && errors.Is(err, fs.ErrPermission) {
		closed(dir)
		return nil
	}
	if Gone(err) {
		return nil
	}
	if err != nil {
		return err
	}
	defer f.Close()
	names, err := f.Readdirnames(0)
	if err != nil {
		return err
	}
	slices.Sort(names)
	for _, name := range names {
		p := Join(dir, name)
		s, err := statAt(int(f.Fd()), name)
		if err != nil {
			if s, err = t.Stat(p); err != nil {
				return err
			}
		}
		if !s.Exists() || slices.Contains(t.Skip, p) {
			continue
		}
		if err = visit(p, s); err == nil && s.IsDir() {
			err = t.WalkPast(p, closed, visit)
		}
		if err != nil && !errors.Is(err, fs.SkipDir) {
			return err
		}
	}
	return nil
}

// Join is the path of a folder's entry.
func Join(dir, name string) string {
	if dir == "." {
		return name
	}
	return dir + "/" + name
}
