package sandbox

import (
	"errors"
	"fmt"
	"slices"
	"unsafe"

	"golang.org/x/sys/unix"
	"kernel.org/pub/linux/libs/security/libcap/psx"
)

// confine gives up every privilege, then puts the calling thread under Landlock
// and seccomp. It returns the Landlock ABI in force and the seccomp listener.
func (p *pid1) confine() (abi, listener int, err error) {
	if slices.ContainsFunc(p.streams[:], isFolder) {
		return 0, 0, errors.New("a standard stream is a folder, which would lead out of the sandbox\nhint: redirect it from a file or /dev/null")
	}
	if err := dropPrivileges(); err != nil {
		return 0, 0, fmt.Errorf("drop capabilities: %w", err)
	}
	layout := p.spec.Layout
	places := slices.Concat(layout.Served, layout.Direct, Private(layout), []string{"/dev", "/proc"})
	if abi, err = landlock(places, p.streams); err != nil {
		return 0, 0, landlockError(err)
	}
	if listener, err = installFilter(compile(refusals(p.spec.NestedNamespaces), p.spec.Traps)); err != nil {
		return 0, 0, seccompError(err)
	}
	return abi, listener, nil
}

func dropPrivileges() error {
	// The bounding set is what uid 0 would get back at its next exec.
	for capability := uintptr(0); ; capability++ {
		err := unix.Prctl(unix.PR_CAPBSET_DROP, capability, 0, 0, 0)
		if errors.Is(err, unix.EINVAL) {
			break
		}
		if err != nil {
			return err
		}
	}
	header := unix.CapUserHeader{Version: unix.LINUX_CAPABILITY_VERSION_3}
	var none [2]unix.CapUserData
	// Capabilities belong to threads, and Go has several by now.
	if _, _, errno := psx.Syscall3(unix.SYS_CAPSET, uintptr(unsafe.Pointer(&header)), uintptr(unsafe.Pointer(&none)), 0); errno != 0 {
		return errno
	}
	// PID 1 has the agent's uid, and must not be open to it through /proc or ptrace.
	return errors.Join(unix.Prctl(unix.PR_SET_DUMPABLE, 0, 0, 0, 0), unix.Prctl(unix.PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0))
}

// landlock lets the thread read the root that was built and change only the
// places given, so that a descriptor or mount that slipped in is of no use.
func landlock(places []string, streams [3]int) (int, error) {
	version, _, errno := unix.Syscall(unix.SYS_LANDLOCK_CREATE_RULESET, 0, 0, unix.LANDLOCK_CREATE_RULESET_VERSION)
	if errno != 0 {
		return 0, errno
	}
	if version < 2 {
		return 0, errors.New("its first version forbids every rename between folders")
	}
	attr := unix.LandlockRulesetAttr{Handled_access_fs: unix.LANDLOCK_ACCESS_FS_REFER<<1 - 1}
	if version >= 3 {
		attr.Handled_access_fs |= unix.LANDLOCK_ACCESS_FS_TRUNCATE
	}
	if version >= 6 {
		attr.Scoped = unix.LANDLOCK_SCOPE_ABSTRACT_UNIX_SOCKET | unix.LANDLOCK_SCOPE_SIGNAL
	}
	changes := attr.Handled_access_fs &^ (unix.LANDLOCK_ACCESS_FS_MAKE_CHAR | unix.LANDLOCK_ACCESS_FS_MAKE_BLOCK)
	if version >= 9 {
		// Granted nowhere, so only the unix sockets that were made inside can be reached.
		attr.Handled_access_fs |= unix.LANDLOCK_ACCESS_FS_RESOLVE_UNIX
	}
	ruleset, _, errno := unix.Syscall(unix.SYS_LANDLOCK_CREATE_RULESET, uintptr(unsafe.Pointer(&attr)), unsafe.Sizeof(attr), 0)
	if errno != 0 {
		return 0, errno
	}
	defer unix.Close(int(ruleset))

	const read = unix.LANDLOCK_ACCESS_FS_READ_FILE | unix.LANDLOCK_ACCESS_FS_READ_DIR | unix.LANDLOCK_ACCESS_FS_EXECUTE
	if err := allowPath(ruleset, "/", read); err != nil {
		return 0, err
	}
	for _, path := range places {
		err := allowPath(ruleset, path, changes)
		if err != nil && !errors.Is(err, unix.ENOENT) {
			return 0, fmt.Errorf("%s: %w", path, err)
		}
	}
	for _, fd := range streams {
		if err := allowStream(ruleset, fd, attr.Handled_access_fs); err != nil {
			return 0, err
		}
	}
	if _, _, errno := unix.Syscall(unix.SYS_LANDLOCK_RESTRICT_SELF, ruleset, 0, 0); errno != 0 {
		return 0, errno
	}
	return int(version), nil
}

func allowPath(ruleset uintptr, path string, access uint64) error {
	fd, err := unix.Open(path, unix.O_PATH|unix.O_CLOEXEC, 0)
	if err != nil {
		return err
	}
	defer unix.Close(fd)
	if !isFolder(fd) {
		access &= unix.LANDLOCK_ACCESS_FS_READ_FILE | unix.LANDLOCK_ACCESS_FS_WRITE_FILE |
			unix.LANDLOCK_ACCESS_FS_EXECUTE | unix.LANDLOCK_ACCESS_FS_TRUNCATE
	}
	return allow(ruleset, fd, access)
}

// allowStream lets /dev/stdout and its like be opened again, with no more
// rights than the stream has.
func allowStream(ruleset uintptr, fd int, handled uint64) error {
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
	if err := allow(ruleset, fd, access&handled); !errors.Is(err, unix.EBADFD) {
		return err
	}
	return nil
}

func isFolder(fd int) bool {
	var stat unix.Stat_t
	return unix.Fstat(fd, &stat) == nil && stat.Mode&unix.S_IFMT == unix.S_IFDIR
}

func allow(ruleset uintptr, fd int, access uint64) error {
	rule := unix.LandlockPathBeneathAttr{Allowed_access: access, Parent_fd: int32(fd)}
	_, _, errno := unix.Syscall6(unix.SYS_LANDLOCK_ADD_RULE, ruleset, unix.LANDLOCK_RULE_PATH_BENEATH, uintptr(unsafe.Pointer(&rule)), 0, 0, 0)
	if errno != 0 {
		return errno
	}
	return nil
}
