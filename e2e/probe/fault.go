package main

import (
	"errors"
	"fmt"
	"os"
	"unsafe"

	"golang.org/x/sys/unix"
)

// fault tries for ever to run the file args[0], which holds zeros and is no
// program. Each argument lies on a page of that file which is not in memory, so
// whoever reads the arguments waits for the file system.
func fault(args []string) error {
	const pages = 256
	size := os.Getpagesize()
	if err := os.WriteFile(args[0], make([]byte, pages*size), 0o755); err != nil {
		return err
	}
	fd, err := unix.Open(args[0], unix.O_RDONLY, 0)
	if err != nil {
		return err
	}
	mapped, err := unix.Mmap(fd, 0, pages*size, unix.PROT_READ, unix.MAP_SHARED)
	if err != nil {
		return err
	}
	argv := make([]*byte, pages+1)
	for i := range pages {
		argv[i] = &mapped[i*size]
	}
	path := append([]byte(args[0]), 0)
	// With no read-ahead, the wait for a page cannot be killed.
	err = unix.Madvise(mapped, unix.MADV_RANDOM)
	for fmt.Println("faulting"); err == nil; {
		err = errors.Join(unix.Madvise(mapped, unix.MADV_DONTNEED), unix.Fadvise(fd, 0, 0, unix.FADV_DONTNEED))
		_, _, _ = unix.Syscall(unix.SYS_EXECVE, uintptr(unsafe.Pointer(&path[0])), uintptr(unsafe.Pointer(&argv[0])), 0)
	}
	return err
}
