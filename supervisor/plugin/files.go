package plugin

import (
	"io/fs"
	"os"
	"path/filepath"

	wasi "github.com/tetratelabs/wazero/experimental/sys"
	"github.com/tetratelabs/wazero/sys"
	"golang.org/x/sys/unix"

	"belay/policy"
)

const maxOpenFiles = 64

// files is the module's file system. A path is judged with its symlinks resolved,
// and then opened by a call that follows none, so what is judged is what is opened.
// It makes no links, and opens no devices, pipes or sockets.
type files struct {
	wasi.UnimplementedFS
	*instance
}

func target(path string) string { return policy.Resolve("/" + path) }

// entryAt is like target, but for a last name that is a symlink.
func entryAt(path string) string {
	path = filepath.Clean("/" + path)
	return filepath.Join(policy.Resolve(filepath.Dir(path)), filepath.Base(path))
}

func (f *files) permits(path string, ops ...policy.Op) bool {
	f.checkClock()
	for _, op := range ops {
		if f.Allow(f.ctx, policy.Request{Kind: policy.KindFile, Op: op, Path: path}) != nil {
			return false
		}
	}
	return true
}

func openExact(path string, flags int) (*os.File, error) {
	how := unix.OpenHow{Flags: uint64(flags | unix.O_CLOEXEC), Resolve: unix.RESOLVE_NO_SYMLINKS}
	if flags&unix.O_CREAT != 0 {
		how.Mode = 0o666
	}
	fd, err := unix.Openat2(unix.AT_FDCWD, path, &how)
	if err != nil {
		return nil, err
	}
	return os.NewFile(uintptr(fd), path), nil
}

func (f *files) OpenFile(path string, flag wasi.Oflag, _ fs.FileMode) (wasi.File, wasi.Errno) {
	name := target(path)
	if flag&wasi.O_NOFOLLOW != 0 {
		name = entryAt(path)
	}
	flags, ops := unix.O_RDONLY, []policy.Op{policy.OpRead}
	switch {
	case flag&wasi.O_RDWR != 0:
		flags, ops = unix.O_RDWR, append(ops, policy.OpWrite)
	case flag&wasi.O_WRONLY != 0:
		flags, ops = unix.O_WRONLY, []policy.Op{policy.OpWrite}
	case flag&(wasi.O_CREAT|wasi.O_TRUNC) != 0:
		ops = append(ops, policy.OpWrite)
	}
	for theirs, ours := range map[wasi.Oflag]int{
		wasi.O_APPEND: unix.O_APPEND, wasi.O_CREAT: unix.O_CREAT, wasi.O_EXCL: unix.O_EXCL, wasi.O_TRUNC: unix.O_TRUNC, wasi.O_DIRECTORY: unix.O_DIRECTORY,
	} {
		if flag&theirs != 0 {
			flags |= ours
		}
	}
	// A folder is judged when it is listed: every path starts from an open "/".
	info, err := os.Lstat(name)
	isDir := err == nil && info.IsDir()
	if isDir {
		flags, ops = flags|unix.O_DIRECTORY, []policy.Op{policy.OpStat}
	}
	switch {
	case name != "/" && !f.permits(name, ops...):
		return nil, wasi.EACCES
	case f.openFiles >= maxOpenFiles:
		return nil, wasi.EAGAIN
	case err == nil && !isDir && !info.Mode().IsRegular():
		return nil, wasi.EACCES
	}
	opened, err := openExact(name, flags|unix.O_NONBLOCK|unix.O_NOCTTY)
	if err != nil {
		return nil, wasi.UnwrapOSError(err)
	}
	f.openFiles++
	return &file{files: f, os: opened, appends: flag&wasi.O_APPEND != 0, isDir: isDir}, 0
}

func (f *files) Stat(path string) (sys.Stat_t, wasi.Errno)  { return f.stat(target(path)) }
func (f *files) Lstat(path string) (sys.Stat_t, wasi.Errno) { return f.stat(entryAt(path)) }

func (f *files) stat(name string) (sys.Stat_t, wasi.Errno) {
	if !f.permits(name, policy.OpStat) {
		return sys.Stat_t{}, wasi.EACCES
	}
	opened, err := openExact(name, unix.O_PATH|unix.O_NOFOLLOW)
	if err != nil {
		return sys.Stat_t{}, wasi.UnwrapOSError(err)
	}
	defer opened.Close()
	return (&file{os: opened}).Stat()
}

// change judges a change to a folder's entry, and makes it from a descriptor of that folder.
func (f *files) change(path string, op policy.Op, do func(dir int, name string) error) wasi.Errno {
	path = entryAt(path)
	if !f.permits(path, op) {
		return wasi.EACCES
	}
	dir, err := openExact(filepath.Dir(path), unix.O_PATH|unix.O_DIRECTORY)
	if err == nil {
		defer dir.Close()
		err = do(int(dir.Fd()), filepath.Base(path))
	}
	return wasi.UnwrapOSError(err)
}

func (f *files) Mkdir(path string, _ fs.FileMode) wasi.Errno {
	return f.change(path, policy.OpCreate, func(dir int, name string) error { return unix.Mkdirat(dir, name, 0o777) })
}

func (f *files) Rmdir(path string) wasi.Errno {
	return f.change(path, policy.OpDelete, func(dir int, name string) error { return unix.Unlinkat(dir, name, unix.AT_REMOVEDIR) })
}

func (f *files) Unlink(path string) wasi.Errno {
	return f.change(path, policy.OpDelete, func(dir int, name string) error { return unix.Unlinkat(dir, name, 0) })
}

// Rename moves files only, and only ones that may be read: a new name could make them so.
func (f *files) Rename(from, to string) wasi.Errno {
	if !f.permits(entryAt(from), policy.OpRead) {
		return wasi.EACCES
	}
	return f.change(from, policy.OpDelete, func(fromDir int, fromName string) error {
		var stat unix.Stat_t
		if err := unix.Fstatat(fromDir, fromName, &stat, unix.AT_SYMLINK_NOFOLLOW); err != nil {
			return err
		} else if stat.Mode&unix.S_IFMT != unix.S_IFREG {
			return wasi.ENOTSUP
		}
		return f.change(to, policy.OpCreate, func(toDir int, toName string) error { return unix.Renameat(fromDir, fromName, toDir, toName) })
	})
}

// offset keeps vet from taking Seek for that of io.Seeker.
type offset = int64

type file struct {
	wasi.UnimplementedFile
	files          *files
	os             *os.File
	appends, isDir bool
}

func counted[N int | int64](n N, err error) (N, wasi.Errno) { return n, wasi.UnwrapOSError(err) }

func (f *file) IsDir() (bool, wasi.Errno)                      { return f.isDir, 0 }
func (f *file) IsAppend() bool                                 { return f.appends }
func (f *file) Read(p []byte) (int, wasi.Errno)                { return counted(f.live().Read(p)) }
func (f *file) Pread(p []byte, at int64) (int, wasi.Errno)     { return counted(f.live().ReadAt(p, at)) }
func (f *file) Write(p []byte) (int, wasi.Errno)               { return counted(f.live().Write(p)) }
func (f *file) Pwrite(p []byte, at int64) (int, wasi.Errno)    { return counted(f.live().WriteAt(p, at)) }
func (f *file) Seek(at offset, whence int) (int64, wasi.Errno) { return counted(f.os.Seek(at, whence)) }
func (f *file) Truncate(size int64) wasi.Errno                 { return wasi.UnwrapOSError(f.live().Truncate(size)) }
func (f *file) Sync() wasi.Errno                               { return wasi.UnwrapOSError(f.live().Sync()) }

func (f *file) live() *os.File {
	f.files.checkClock()
	return f.os
}

func (f *file) Close() wasi.Errno {
	f.files.openFiles--
	return wasi.UnwrapOSError(f.os.Close())
}

func (f *file) Stat() (sys.Stat_t, wasi.Errno) {
	info, err := f.os.Stat()
	if err != nil {
		return sys.Stat_t{}, wasi.UnwrapOSError(err)
	}
	return sys.NewStat_t(info), 0
}

func (f *file) Ino() (sys.Inode, wasi.Errno) {
	stat, errno := f.Stat()
	return stat.Ino, errno
}

func (f *file) Readdir(n int) ([]wasi.Dirent, wasi.Errno) {
	if !f.files.permits(f.os.Name(), policy.OpList) {
		return nil, wasi.EACCES
	}
	infos, err := f.os.Readdir(n)
	entries := make([]wasi.Dirent, len(infos))
	for i, info := range infos {
		entries[i] = wasi.Dirent{Ino: sys.NewStat_t(info).Ino, Name: info.Name(), Type: info.Mode().Type()}
	}
	return entries, wasi.UnwrapOSError(err)
}
