// Command probe makes one system call, named by its first argument, and prints
// "ok" or the error's name. Tests run it inside and outside the sandbox. Each call
// is harmless when it is allowed.
package main

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"strconv"
	"syscall"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"
)

func raw(number uintptr, args ...uintptr) error {
	args = append(args, 0, 0, 0)
	if _, _, errno := unix.Syscall(number, args[0], args[1], args[2]); errno != 0 {
		return errno
	}
	return nil
}

func socket(domain, typ, protocol int) error {
	_, err := unix.Socket(domain, typ, protocol)
	return err
}

var probes = map[string]func(args []string) error{
	// Bad arguments tell the kernel's own refusal from the filter's.
	"io_uring": func([]string) error { return raw(unix.SYS_IO_URING_SETUP) },
	"keyctl":   func([]string) error { return raw(unix.SYS_KEYCTL, 1<<20) },
	"bpf":      func([]string) error { return raw(unix.SYS_BPF, 1<<20) },
	"mount":    func([]string) error { return raw(unix.SYS_MOUNT) },
	"setns":    func([]string) error { return raw(unix.SYS_SETNS, ^uintptr(0)) },
	"tiocsti":  func([]string) error { return raw(unix.SYS_IOCTL, 1<<20, unix.TIOCSTI) },
	"tiocsti-high-bits": func([]string) error {
		return raw(unix.SYS_IOCTL, 1<<20, 1<<32|unix.TIOCSTI)
	},
	"packet":  func([]string) error { return socket(unix.AF_PACKET, unix.SOCK_RAW, 0) },
	"uevents": func([]string) error { return socket(unix.AF_NETLINK, unix.SOCK_RAW, unix.NETLINK_KOBJECT_UEVENT) },
	"routes":  func([]string) error { return socket(unix.AF_NETLINK, unix.SOCK_RAW, unix.NETLINK_ROUTE) },
	"userns": func([]string) error {
		cmd := exec.Command("/bin/true")
		cmd.SysProcAttr = &syscall.SysProcAttr{Cloneflags: unix.CLONE_NEWUSER}
		return cmd.Run()
	},
	"trace-init": func([]string) error { return unix.PtraceSeize(1) },
	"connect":    connect,
	"serve":      serve,
	"execveat":   execveat,
	"allocate":   allocate,
	"spin":       spin,
	"without":    without,
	"fault":      fault,
}

// connect prints what the unix socket at a path says.
func connect(args []string) error {
	fd, err := unix.Socket(unix.AF_UNIX, unix.SOCK_STREAM, 0)
	if err == nil {
		err = unix.Connect(fd, &unix.SockaddrUnix{Name: args[0]})
	}
	if err != nil {
		return err
	}
	_, err = os.NewFile(uintptr(fd), "socket").WriteTo(os.Stdout)
	return err
}

// serve greets each client of a unix socket, and makes PATH.ready once it listens.
func serve(args []string) error {
	fd, err := unix.Socket(unix.AF_UNIX, unix.SOCK_STREAM, 0)
	if err != nil {
		return err
	}
	if err := errors.Join(unix.Bind(fd, &unix.SockaddrUnix{Name: args[0]}), unix.Listen(fd, 8), os.WriteFile(args[0]+".ready", nil, 0o600)); err != nil {
		return err
	}
	for {
		if client, _, err := unix.Accept(fd); err == nil {
			_, _ = unix.Write(client, []byte("greetings\n"))
			unix.Close(client)
		}
	}
}

// execveat runs the file args[0] by its descriptor, with the rest as its argv.
func execveat(args []string) error {
	fd, err := unix.Open(args[0], unix.O_PATH, 0)
	if err != nil {
		return err
	}
	argv, err := syscall.SlicePtrFromStrings(args[1:])
	if err != nil {
		return err
	}
	var empty byte
	_, _, errno := unix.Syscall6(unix.SYS_EXECVEAT, uintptr(fd), uintptr(unsafe.Pointer(&empty)), uintptr(unsafe.Pointer(&argv[0])), 0, unix.AT_EMPTY_PATH, 0)
	return errno
}

// allocate fills args[0] MiB and holds them until its standard input ends.
func allocate(args []string) error {
	size, err := strconv.Atoi(args[0])
	if err != nil {
		return err
	}
	memory := make([]byte, size<<20)
	for i := 0; i < len(memory); i += os.Getpagesize() {
		memory[i] = 1
	}
	fmt.Println("filled")
	_, err = os.Stdin.WriteTo(os.Stdout)
	runtime.KeepAlive(memory)
	return err
}

// spin uses the processor for a while, and prints the share of one core that it got.
func spin(args []string) error {
	span, err := time.ParseDuration(args[0])
	if err != nil {
		return err
	}
	start := time.Now()
	var usage unix.Rusage
	for time.Since(start) < span {
		err = unix.Getrusage(unix.RUSAGE_SELF, &usage)
	}
	fmt.Printf("%.2f\n", float64(usage.Utime.Nano()+usage.Stime.Nano())/float64(time.Since(start)))
	return err
}

func main() {
	err := probes[os.Args[1]](os.Args[2:])
	if errno, ok := errors.AsType[unix.Errno](err); ok {
		fmt.Println(unix.ErrnoName(errno))
	} else if err != nil {
		fmt.Println(err)
	} else {
		fmt.Println("ok")
	}
}
