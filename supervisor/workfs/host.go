package workfs

import (
	"errors"
	"fmt"
	"os"
	"strconv"
	"strings"
	"sync"

	"github.com/hanwen/go-fuse/v2/fuse"
	"golang.org/x/sys/unix"
)

const cwd = unix.AT_FDCWD

// host is the way to the backing files. It keeps no descriptor but the root's:
// one kept on a folder would follow it to wherever it is moved.
type host struct {
	root     int
	rootID   fileID
	uid, gid uint32
	// umask is the supervisor's own, which must not narrow what processes create.
	umask uint32

	mu      sync.RWMutex
	volumes map[uint64]volume
	mounted map[uint64]bool
}

// fileID names a backing inode.
type fileID struct{ dev, ino uint64 }

func idOf(st *unix.Stat_t) fileID { return fileID{st.Dev, st.Ino} }

func kindOf(st *unix.Stat_t) uint32 { return st.Mode & unix.S_IFMT }

// linked reports whether a file has other names.
func linked(st *unix.Stat_t) bool { return st.Nlink > 1 && kindOf(st) != unix.S_IFDIR }

// volume is what is known of one backing file system.
type volume struct {
	// salt keeps inode numbers apart where one file system is mounted inside
	// another. It lies above the 32 bits that git compares.
	salt uint64
	// remote means that inotify misses changes. kernel means that the files are
	// a view of the kernel or of the supervisor itself.
	remote, kernel bool
}

func openHost(served []string) (*host, error) {
	root, err := unix.Openat2(cwd, "/", &unix.OpenHow{Flags: unix.O_PATH | unix.O_CLOEXEC})
	if err != nil {
		return nil, fmt.Errorf("cannot resolve paths safely: openat2: %w\nhint: use linux 5.6 or later", err)
	}
	h := &host{root: root, uid: uint32(os.Getuid()), gid: uint32(os.Getgid()), umask: 0o777,
		volumes: map[uint64]volume{}, mounted: map[uint64]bool{}}
	var st unix.Stat_t
	if unix.Fstat(root, &st) == nil {
		h.rootID = idOf(&st)
	}
	for _, path := range served {
		if unix.Stat(path, &st) == nil {
			h.mounted[st.Dev] = true
		}
	}
	status, _ := os.ReadFile("/proc/self/status")
	if _, rest, ok := strings.Cut(string(status), "Umask:"); ok {
		_, _ = fmt.Sscanf(rest, "%o", &h.umask)
	}
	return h, nil
}

// open opens path and follows no symlink, so it reaches that path or nothing.
func (h *host) open(path string, flags int, mode uint32) (int, error) {
	if flags&unix.O_PATH == 0 {
		// A FIFO or a terminal may have taken the file's place.
		flags |= unix.O_NONBLOCK | unix.O_NOCTTY
	}
	how := unix.OpenHow{
		Flags:   uint64(flags | unix.O_NOFOLLOW | unix.O_CLOEXEC),
		Mode:    uint64(mode),
		Resolve: unix.RESOLVE_BENEATH | unix.RESOLVE_NO_SYMLINKS,
	}
	if path = path[1:]; path == "" {
		path = "."
	}
	for {
		fd, err := unix.Openat2(h.root, path, &how)
		if !errors.Is(err, unix.EINTR) {
			return fd, err
		}
	}
}

// openStat is open, and says what was opened.
func (h *host) openStat(path string, flags int, st *unix.Stat_t) (int, error) {
	fd, err := h.open(path, flags, 0)
	if err != nil {
		return -1, err
	}
	if err := unix.Fstat(fd, st); err != nil {
		closeFD(fd)
		return -1, err
	}
	return fd, nil
}

func (h *host) stat(path string, st *unix.Stat_t) error {
	fd, err := h.openStat(path, unix.O_PATH, st)
	if err == nil {
		closeFD(fd)
	}
	return err
}

// inFolder runs do with a descriptor of the folder at path.
func (h *host) inFolder(path string, do func(dir int) error) error {
	dir, err := h.open(path, unix.O_PATH|unix.O_DIRECTORY, 0)
	if err != nil {
		return stale(err)
	}
	defer closeFD(dir)
	return do(dir)
}

// missing reports whether err says that a path no longer leads where it did.
func missing(err error) bool {
	return errors.Is(err, unix.ENOENT) || errors.Is(err, unix.ENOTDIR) || errors.Is(err, unix.ELOOP)
}

// stale turns a missing path into ESTALE, on which the kernel looks the whole
// path up again and repeats the call.
func stale(err error) error {
	if missing(err) {
		return unix.ESTALE
	}
	return err
}

// Magic numbers that x/sys lacks.
const (
	configfsMagic = 0x62656570
	fusectlMagic  = 0x65735543
	lustreMagic   = 0x0bd00bd0
	vboxsfMagic   = 0x786f4256
)

// volumeAt describes the file system dev, on which path lies.
func (h *host) volumeAt(dev uint64, path string) (volume, error) {
	h.mu.RLock()
	v, ok := h.volumes[dev]
	h.mu.RUnlock()
	if ok {
		return v, nil
	}
	fd, err := h.open(path, unix.O_PATH, 0)
	if err != nil {
		return v, err
	}
	defer closeFD(fd)
	var fs unix.Statfs_t
	if err := unix.Fstatfs(fd, &fs); err != nil {
		return v, err
	}
	switch uint32(fs.Type) {
	case unix.NFS_SUPER_MAGIC, unix.CIFS_SUPER_MAGIC, unix.SMB2_SUPER_MAGIC, unix.V9FS_MAGIC, unix.FUSE_SUPER_MAGIC,
		unix.CEPH_SUPER_MAGIC, unix.AFS_SUPER_MAGIC, unix.AFS_FS_MAGIC, lustreMagic, vboxsfMagic:
		v.remote = true
	case unix.PROC_SUPER_MAGIC, unix.SYSFS_MAGIC, unix.CGROUP_SUPER_MAGIC, unix.CGROUP2_SUPER_MAGIC, unix.DEBUGFS_MAGIC,
		unix.TRACEFS_MAGIC, unix.SECURITYFS_MAGIC, unix.BPF_FS_MAGIC, configfsMagic, fusectlMagic:
		v.kernel = true
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	if known, ok := h.volumes[dev]; ok {
		return known, nil
	}
	if !h.mounted[dev] {
		v.salt = uint64(len(h.volumes)+1) << 48
	}
	h.volumes[dev] = v
	return v, nil
}

func (h *host) salt(dev uint64) uint64 {
	h.mu.RLock()
	defer h.mu.RUnlock()
	return h.volumes[dev].salt
}

// attr is st as the sandbox sees it. Everything belongs to the user there: the
// kernel refuses any write to an inode whose owner or group is unmapped, even
// one that the backing file allows.
func (h *host) attr(st *unix.Stat_t) fuse.Attr {
	return fuse.Attr{
		Ino: st.Ino ^ h.salt(st.Dev), Size: uint64(st.Size), Blocks: uint64(st.Blocks), Blksize: uint32(st.Blksize),
		Atime: uint64(st.Atim.Sec), Atimensec: uint32(st.Atim.Nsec),
		Mtime: uint64(st.Mtim.Sec), Mtimensec: uint32(st.Mtim.Nsec),
		Ctime: uint64(st.Ctim.Sec), Ctimensec: uint32(st.Ctim.Nsec),
		Mode: st.Mode, Nlink: uint32(st.Nlink), Rdev: uint32(st.Rdev),
		Owner: fuse.Owner{Uid: h.uid, Gid: h.gid},
	}
}

// unmask gives a new file the bits of mode that the supervisor's umask took.
// The kernel has already applied the caller's.
func (h *host) unmask(fd int, mode uint32, st *unix.Stat_t) {
	lost := mode & h.umask &^ st.Mode
	if lost != 0 && chmod(fd, st.Mode&0o7777|lost) == nil {
		_ = unix.Fstat(fd, st)
	}
}

// stamp sums up one state of a file. Zero is no state.
type stamp uint64

func stampOf(st *unix.Stat_t) stamp {
	sum := st.Ino
	for _, part := range [...]int64{st.Size, st.Mtim.Nano(), st.Ctim.Nano(), int64(st.Mode)} {
		sum = (sum ^ sum>>29 ^ uint64(part)) * 0x9e3779b97f4a7c15
	}
	return stamp(max(sum, 1))
}

// procPath names an open file, for the calls that take no O_PATH descriptor.
func procPath(fd int) string { return "/proc/self/fd/" + strconv.Itoa(fd) }

func reopen(fd, flags int) (int, error) {
	return unix.Open(procPath(fd), flags|unix.O_CLOEXEC|unix.O_NONBLOCK, 0)
}

func chmod(fd int, mode uint32) error {
	if err := unix.Fchmod(fd, mode); !errors.Is(err, unix.EBADF) {
		return err
	}
	return unix.Chmod(procPath(fd), mode)
}

func readlink(dir int, name string) (string, error) {
	var buf [unix.PathMax]byte
	n, err := unix.Readlinkat(dir, name, buf[:])
	return string(buf[:max(n, 0)]), err
}

func dup(fd int) (int, error) { return unix.FcntlInt(uintptr(fd), unix.F_DUPFD_CLOEXEC, 0) }

func closeFD(fd int) { _ = unix.Close(fd) }
