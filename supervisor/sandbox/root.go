package sandbox

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"
)

// FUSEDevice is the descriptor on which PID 1 holds /dev/fuse while it mounts it.
const FUSEDevice = 100

// The root is put together on a tmpfs over the host's /tmp, in this mount
// namespace alone.
const (
	stage     = "/tmp"
	stageRoot = stage + "/root"
	stageFUSE = stage + "/fuse"
)

const (
	writable = unix.MOUNT_ATTR_NOSUID | unix.MOUNT_ATTR_NODEV
	readOnly = writable | unix.MOUNT_ATTR_RDONLY
	// A device can be written on a read-only mount, but its mode cannot be changed.
	device = unix.MOUNT_ATTR_NOSUID | unix.MOUNT_ATTR_RDONLY
)

// devices are all that a run has of the host's /dev.
var devices = []string{"null", "zero", "full", "random", "urandom", "tty"}

// graft is a detached mount, and where in the new root it goes.
type graft struct {
	path string
	fd   int
	// optional passes over a place that is missing and cannot be made.
	optional bool
}

// plan gathers the grafts, and keeps the first error.
type plan struct {
	grafts []graft
	links  map[string]string
	err    error
}

func (p *plan) add(g graft, err error) {
	if err == nil {
		p.grafts = append(p.grafts, g)
	} else if p.err == nil {
		p.err = fmt.Errorf("mount %s in the sandbox: %w", g.path, err)
	}
}

func (p *plan) bind(path, source string, attr uint64) {
	fd, err := cloneTree(source, attr)
	p.add(graft{path: path, fd: fd}, err)
}

// bindHost binds a place of the host that need not exist; a symlink is made again.
func (p *plan) bindHost(path string, attr uint64) {
	if target, err := os.Readlink(path); err == nil {
		p.links[path] = target
	} else if errors.Is(err, unix.EINVAL) {
		p.bind(path, path, attr)
	}
}

func (p *plan) fresh(path, kind string, attr int, options ...string) {
	fd, err := newMount(kind, attr, options)
	p.add(graft{path: path, fd: fd}, err)
}

func cloneTree(source string, attr uint64) (int, error) {
	fd, err := unix.OpenTree(unix.AT_FDCWD, source, unix.OPEN_TREE_CLONE|unix.OPEN_TREE_CLOEXEC|unix.AT_RECURSIVE|unix.AT_SYMLINK_NOFOLLOW)
	if err != nil {
		return 0, err
	}
	return fd, unix.MountSetattr(fd, "", unix.AT_EMPTY_PATH|unix.AT_RECURSIVE, &unix.MountAttr{Attr_set: attr})
}

func newMount(kind string, attr int, options []string) (int, error) {
	fs, err := unix.Fsopen(kind, unix.FSOPEN_CLOEXEC)
	if err != nil {
		return 0, err
	}
	defer unix.Close(fs)
	for _, option := range options {
		key, value, _ := strings.Cut(option, "=")
		if err := unix.FsconfigSetString(fs, key, value); err != nil {
			return 0, err
		}
	}
	if err := unix.FsconfigCreate(fs); err != nil {
		return 0, err
	}
	return unix.Fsmount(fs, unix.FSMOUNT_CLOEXEC, attr)
}

// buildRoot replaces this namespace's root with the one that the spec lays out.
func (p *pid1) buildRoot() error {
	if err := unix.Mount("", "/", "", unix.MS_REC|unix.MS_PRIVATE, ""); err != nil {
		return layerError{Namespaces, fmt.Errorf("mounting in it: %w", err)}
	}
	// The command's own umask is put back for it.
	defer unix.Umask(unix.Umask(0))
	mounts := p.planHost()
	masks := findMasks(p.spec.Layout.Masked)
	if err := errors.Join(
		unix.Mount("tmpfs", stage, "tmpfs", unix.MS_NOSUID, "mode=755"),
		unix.Mkdir(stageRoot, 0o755),
		unix.Mkdir(stageFUSE, 0o755),
		unix.Mount("tmpfs", stageRoot, "tmpfs", unix.MS_NOSUID|unix.MS_NODEV, "mode=755"),
	); err != nil {
		return fmt.Errorf("stage the sandbox's root on %s: %w", stage, err)
	}
	if err := p.mountFUSE(); err != nil {
		return err
	}
	for _, path := range p.spec.Layout.Served {
		mounts.bind(path, stageFUSE+path, writable)
	}
	mounts.cover(masks, p.spec.Files)
	if mounts.err != nil {
		return mounts.err
	}
	if err := mounts.attach(); err != nil {
		return err
	}
	if err := enterRoot(); err != nil {
		return fmt.Errorf("enter the sandbox's root: %w", err)
	}
	return nil
}

// planHost takes all that comes from the host, before the stage hides any of it.
func (p *pid1) planHost() *plan {
	mounts := &plan{links: map[string]string{
		"/dev/ptmx": "pts/ptmx", "/dev/fd": "/proc/self/fd", "/var/run": "/run",
		"/dev/stdin": "/proc/self/fd/0", "/dev/stdout": "/proc/self/fd/1", "/dev/stderr": "/proc/self/fd/2",
	}}
	maps.Copy(mounts.links, p.spec.Links)
	mounts.fresh("/proc", "proc", writable|unix.MOUNT_ATTR_NOEXEC)
	if errors.Is(mounts.err, unix.EPERM) {
		mounts.err = layerError{Namespaces, fmt.Errorf("parts of /proc are masked: %w", mounts.err)}
	}
	mounts.fresh("/dev/pts", "devpts", unix.MOUNT_ATTR_NOSUID|unix.MOUNT_ATTR_NOEXEC, "ptmxmode=666", "mode=620")
	for _, name := range devices {
		mounts.bindHost("/dev/"+name, device)
	}
	for _, path := range p.spec.Layout.System {
		mounts.bindHost(path, readOnly)
	}
	for path, file := range p.spec.Files {
		if file.Source != "" {
			mounts.bind(path, file.Source, readOnly)
		}
	}
	for _, path := range p.spec.Layout.Direct {
		mounts.bindHost(path, writable)
	}
	for _, path := range Private(p.spec.Layout) {
		options := []string{"mode=700"}
		if slices.Contains(alwaysPrivate, path) {
			options[0] = "mode=1777"
		}
		if p.spec.ScratchSize > 0 {
			options = append(options, fmt.Sprint("size=", p.spec.ScratchSize))
		}
		mounts.fresh(path, "tmpfs", writable, options...)
	}
	return mounts
}

func (p *pid1) mountFUSE() error {
	if p.tier.NoFUSE {
		return nil
	}
	fd, err := unix.Open("/dev/fuse", unix.O_RDWR|unix.O_CLOEXEC, 0)
	if err != nil {
		return layerError{FUSE, err}
	}
	err = unix.Dup3(fd, FUSEDevice, unix.O_CLOEXEC)
	unix.Close(fd)
	if err != nil {
		return layerError{FUSE, err}
	}
	// Closed at once: the mount must fail as soon as its server dies.
	defer unix.Close(FUSEDevice)
	if err := unix.Mount("belay", stageFUSE, "fuse.belay", unix.MS_NOSUID|unix.MS_NODEV, p.spec.FUSEOptions); err != nil {
		return layerError{FUSE, err}
	}
	if err := p.wire.send(message{Verb: verbMounted, fds: []int{FUSEDevice}}); err != nil {
		return err
	}
	return endWithSupervisor(stageFUSE)
}

// findMasks says, of each path that exists, whether it is a folder.
func findMasks(paths []string) map[string]bool {
	masks := map[string]bool{}
	for _, path := range paths {
		if info, err := os.Lstat(path); err == nil {
			masks[path] = info.IsDir()
		}
	}
	return masks
}

// cover lays unreadable things over the masks, and the files over their paths.
func (p *plan) cover(masks map[string]bool, files map[string]File) {
	lay := func(path string, create func(source string) error) {
		source := filepath.Join(stage, strconv.Itoa(len(p.grafts)))
		g, err := graft{path: path, optional: true}, create(source)
		if err == nil {
			g.fd, err = cloneTree(source, readOnly)
		}
		p.add(g, err)
	}
	for path, isDir := range masks {
		lay(path, func(source string) error {
			if isDir {
				return unix.Mkdir(source, 0)
			}
			return unix.Mknod(source, unix.S_IFREG, 0)
		})
	}
	for path, file := range files {
		if file.Source == "" {
			lay(path, func(source string) error { return os.WriteFile(source, []byte(file.Content), file.Mode) })
		}
	}
}

// attach puts the grafts in place, each after those that it lies in.
func (p *plan) attach() error {
	root, err := unix.Open(stageRoot, unix.O_PATH|unix.O_CLOEXEC, 0)
	if err != nil {
		return err
	}
	defer unix.Close(root)
	slices.SortStableFunc(p.grafts, func(a, b graft) int { return strings.Compare(a.path, b.path) })
	for _, g := range p.grafts {
		if err := g.attach(root); err != nil {
			return fmt.Errorf("mount %s in the sandbox: %w", g.path, err)
		}
	}
	for path, target := range p.links {
		// A link gives way to whatever a mount has put there.
		if parent, err := mountPoint(root, filepath.Dir(path), true); err == nil {
			_ = unix.Symlinkat(target, parent, filepath.Base(path))
			unix.Close(parent)
		}
	}
	return nil
}

func (g graft) attach(root int) error {
	defer unix.Close(g.fd)
	var stat unix.Stat_t
	if err := unix.Fstat(g.fd, &stat); err != nil {
		return err
	}
	point, err := mountPoint(root, g.path, stat.Mode&unix.S_IFMT == unix.S_IFDIR)
	if g.optional && (errors.Is(err, unix.EROFS) || errors.Is(err, unix.EACCES)) {
		return nil
	}
	if err != nil {
		return err
	}
	defer unix.Close(point)
	return unix.MoveMount(g.fd, "", point, "", unix.MOVE_MOUNT_F_EMPTY_PATH|unix.MOVE_MOUNT_T_EMPTY_PATH)
}

// mountPoint opens path beneath root, and makes it if it is missing. A symlink
// at the end is itself the mount point, as /etc/resolv.conf often is.
func mountPoint(root int, path string, isDir bool) (int, error) {
	how := &unix.OpenHow{Flags: unix.O_PATH | unix.O_CLOEXEC, Resolve: unix.RESOLVE_IN_ROOT}
	if !isDir {
		how.Flags |= unix.O_NOFOLLOW
	}
	open := func() (fd int, err error) {
		// EAGAIN means that some rename or mount on the machine raced with a "..".
		for err = unix.EAGAIN; errors.Is(err, unix.EAGAIN); {
			fd, err = unix.Openat2(root, path, how)
		}
		return fd, err
	}
	fd, err := open()
	if !errors.Is(err, unix.ENOENT) {
		return fd, err
	}
	parent, err := mountPoint(root, filepath.Dir(path), true)
	if err != nil {
		return 0, err
	}
	defer unix.Close(parent)
	if isDir {
		err = unix.Mkdirat(parent, filepath.Base(path), 0o755)
	} else {
		err = unix.Mknodat(parent, filepath.Base(path), unix.S_IFREG|0o444, 0)
	}
	if err != nil {
		return 0, err
	}
	return open()
}

func enterRoot() error {
	if err := unix.Chdir(stageRoot); err != nil {
		return err
	}
	// With no capability at all, uid 0 could still write these.
	for _, path := range []string{"proc/sys", "proc/sysrq-trigger", "proc/irq", "proc/bus"} {
		fd, err := cloneTree(path, readOnly)
		if errors.Is(err, unix.ENOENT) {
			continue
		}
		if err == nil {
			err = unix.MoveMount(fd, "", unix.AT_FDCWD, path, unix.MOVE_MOUNT_F_EMPTY_PATH)
			unix.Close(fd)
		}
		if err != nil {
			return err
		}
	}
	if err := unix.PivotRoot(".", "."); err != nil {
		return err
	}
	if err := unix.Unmount(".", unix.MNT_DETACH); err != nil {
		return err
	}
	if err := unix.Chdir("/"); err != nil {
		return err
	}
	return unix.MountSetattr(unix.AT_FDCWD, "/", 0, &unix.MountAttr{Attr_set: unix.MOUNT_ATTR_RDONLY})
}
