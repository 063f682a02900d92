package sandtest

import (
	"errors"
	"net/netip"
	"os"
	"path/filepath"
	"unsafe"

	"golang.org/x/sys/unix"
)

// What stands in for the internet on the tests' loopback. Tests may listen on any port.
const (
	// PublicIPv4 and PublicIPv6 are documentation addresses, which count as public.
	PublicIPv4 = "203.0.113.7"
	PublicIPv6 = "2001:db8::7"
	// NameServer is where /etc/resolv.conf sends queries. Nothing answers unless a test does.
	NameServer = "127.0.0.53"
)

// addInternet leaves out what the machine cannot give: the tests that need it then skip.
func addInternet(scratch string) {
	resolver := filepath.Join(scratch, "resolv.conf")
	_ = errors.Join(
		addIPv4(), addIPv6(),
		os.WriteFile("/proc/sys/net/ipv4/ip_unprivileged_port_start", []byte("0"), 0),
		os.WriteFile(resolver, []byte("nameserver "+NameServer+"\n"), 0o644),
		bind(resolver, "/etc/resolv.conf"),
	)
}

func addIPv4() error {
	fd, err := unix.Socket(unix.AF_INET, unix.SOCK_DGRAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return err
	}
	defer unix.Close(fd)
	request, err := unix.NewIfreq("lo:1")
	if err != nil {
		return err
	}
	return errors.Join(request.SetInet4Addr(netip.MustParseAddr(PublicIPv4).AsSlice()), unix.IoctlIfreq(fd, unix.SIOCSIFADDR, request))
}

func addIPv6() error {
	fd, err := unix.Socket(unix.AF_INET6, unix.SOCK_DGRAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return err
	}
	defer unix.Close(fd)
	request := struct {
		addr         [16]byte
		bits, device uint32
	}{netip.MustParseAddr(PublicIPv6).As16(), 128, 1}
	if _, _, errno := unix.Syscall(unix.SYS_IOCTL, uintptr(fd), unix.SIOCSIFADDR, uintptr(unsafe.Pointer(&request))); errno != 0 {
		return errno
	}
	return nil
}
