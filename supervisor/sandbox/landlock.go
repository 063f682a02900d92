package sandbox

import (
	"errors"
	"fmt"
	"slices"
	"unsafe"

	"golang.org/x/sys/unix"
)

const (
	landlockRead = unix.LANDLOCK_ACCESS_FS_READ_FILE | unix.LANDLOCK_ACCESS_FS_READ_DIR | unix.LANDLOCK_ACCESS_FS_EXECUTE
	// landlockFile is all that a rule on something other than a folder may grant.
	landlockFile = unix.LANDLOCK_ACCESS_FS_READ_FILE | unix.LANDLOCK_ACCESS_FS_WRITE_FILE |
		unix.LANDLOCK_ACCESS_FS_EXECUTE | unix.LANDLOCK_ACCESS_FS_TRUNCATE
)

// ruleset is a Landlock ruleset in the making.
type ruleset struct {
	fd uintptr
	// changes is the access that a writable place gets.
	changes uint64
}

// landlock lets the thread read the root that was built and change only its
// writable places, so that a descriptor or mount that slipped in is of no use.
// It returns the ABI in force.
func (p *pid1) landlock() (int, error) {
	version, _, errno := unix.Syscall(unix.SYS_LANDLOCK_CREATE_RULESET, 0, 0, unix.LANDLOCK_CREATE_RULESET_VERSION)
	if errno != 0 {
		return 0, layerError{Landlock, errno}
	}
	if version < 2 && !p.tier.Shared {
		return 0, layerError{Landlock, errors.New("before Linux 5.19 it forbids every rename between folders")}
	}
	r, err := newRuleset(int(version), p.tier.Shared)
	if err != nil {
		return 0, layerError{Landlock, err}
	}
	defer unix.Close(int(r.fd))
	if layout := p.spec.Layout; p.tier.Shared {
		err = r.allowShared(layout)
	} else {
		err = r.allowPath("/", landlockRead)
		for _, path := range slices.Concat(layout.Served, layout.Direct, Private(layout), []string{"/dev", "/proc"}) {
			err = errors.Join(err, r.allowPath(path, r.changes))
		}
	}
	for _, fd := range p.streams {
		err = errors.Join(err, r.allowStream(fd))
	}
	if err != nil {
		return 0, err
	}
	if _, _, errno := unix.Syscall(unix.SYS_LANDLOCK_RESTRICT_SELF, r.fd, 0, 0); errno != 0 {
		return 0, layerError{Landlock, errno}
	}
	return int(version), nil
}

// newRuleset handles all that the kernel's version knows of.
func newRuleset(version int, shared bool) (ruleset, error) {
	attr := unix.LandlockRulesetAttr{Handled_access_fs: unix.LANDLOCK_ACCESS_FS_REFER - 1}
	if version >= 2 {
		attr.Handled_access_fs |= unix.LANDLOCK_ACCESS_FS_REFER
	}
	if version >= 3 {
		attr.Handled_access_fs |= unix.LANDLOCK_ACCESS_FS_TRUNCATE
	}
	r := ruleset{changes: attr.Handled_access_fs &^ (unix.LANDLOCK_ACCESS_FS_MAKE_CHAR | unix.LANDLOCK_ACCESS_FS_MAKE_BLOCK)}
	if version >= 4 && shared {
		// Granted nowhere: the supervisor makes every connection.
		attr.Handled_access_net = unix.LANDLOCK_ACCESS_NET_CONNECT_TCP
	}
	if version >= 6 {
		attr.Scoped = unix.LANDLOCK_SCOPE_ABSTRACT_UNIX_SOCKET | unix.LANDLOCK_SCOPE_SIGNAL
	}
	if version >= 9 {
		// Granted nowhere, so only the unix sockets that were made inside can be reached.
		attr.Handled_access_fs |= unix.LANDLOCK_ACCESS_FS_RESOLVE_UNIX
	}
	var errno unix.Errno
	if r.fd, _, errno = unix.Syscall(unix.SYS_LANDLOCK_CREATE_RULESET, uintptr(unsafe.Pointer(&attr)), unsafe.Sizeof(attr), 0); errno != 0 {
		return r, errno
	}
	return r, nil
}

// allowPath opens what is at a path, if anything is. A symlink opens nothing.
func (r ruleset) allowPath(path string, access uint64) error {
	fd, err := unix.Open(path, unix.O_PATH|unix.O_NOFOLLOW|unix.O_CLOEXEC, 0)
	if errors.Is(err, unix.ENOENT) || errors.Is(err, unix.EACCES) {
		return nil
	}
	if err == nil {
		defer unix.Close(fd)
		if !isFolder(fd) {
			access &= landlockFile
		}
		err = r.allow(fd, access)
	}
	if err != nil {
		return fmt.Errorf("add a Landlock rule for %s: %w", path, err)
	}
	return nil
}

// allowStream lets /dev/stdout and its like be opened again, with no more
// rights than the stream has.
func (r ruleset) allowStream(fd int) error {
	flags, err := unix.FcntlInt(uintptr(fd), unix.F_GETFL, 0)
	if err != nil {
		return err
	}
	var access uint64
	if flags&unix.O_ACCMODE != unix.O_WRONLY {
		access |= unix.LANDLOCK_ACCESS_FS_READ_FILE
	}
	if flags&unix.O_ACCMODE != unix.O_RDONLY {
		access |= unix.LANDLOCK_ACCESS_FS_WRITE_FILE | unix.LANDLOCK_ACCESS_FS_TRUNCATE
	}
	// Pipes and sockets lie on no mount, and Landlock leaves them alone.
	if err := r.allow(fd, access&r.changes); !errors.Is(err, unix.EBADFD) {
		return err
	}
	return nil
}

func (r ruleset) allow(fd int, access uint64) error {
	rule := unix.LandlockPathBeneathAttr{Allowed_access: access, Parent_fd: int32(fd)}
	_, _, errno := unix.Syscall6(unix.SYS_LANDLOCK_ADD_RULE, r.fd, unix.LANDLOCK_RULE_PATH_BENEATH, uintptr(unsafe.Pointer(&rule)), 0, 0, 0)
	if errno != 0 {
		return errno
	}
	return nil
}

func isFolder(fd int) bool {
	var stat unix.Stat_t
	return unix.Fstat(fd, &stat) == nil && stat.Mode&unix.S_IFMT == unix.S_IFDIR
}
