//go:build stress

package main

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net"
	"os"
	"os/exec"
	"runtime"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"
)

// deny N is denied N times: half of them the same read, and half a new file in home each.
func deny(args []string) error {
	const threads = 4
	var denied atomic.Int64
	err := together(threads, func(thread int) error {
		for i := thread; i < number(args[0])/2; i += threads {
			_, read := os.ReadFile(".env")
			for _, err := range []error{read, os.WriteFile(fmt.Sprintf("%s/new%d", os.Getenv("HOME"), i), nil, 0o600)} {
				if !errors.Is(err, fs.ErrPermission) {
					return fmt.Errorf("not denied: %w", err)
				}
				denied.Add(1)
			}
		}
		return nil
	})
	fmt.Println(denied.Load(), "denied")
	return err
}

// openAll reads its files all at once, and names those that it could.
func openAll(paths []string) error {
	return together(len(paths), func(i int) error {
		_, err := os.ReadFile(paths[i])
		if err == nil {
			fmt.Println(paths[i])
		} else if !errors.Is(err, fs.ErrPermission) {
			return err
		}
		return nil
	})
}

// dial ADDRESS N keeps N connections to an echo server busy until the file "enough" exists.
func dial(args []string) error {
	n := number(args[1])
	var open sync.WaitGroup
	open.Add(n)
	err := together(n, func(i int) error {
		conn, err := net.Dial("tcp", args[0])
		if err == nil {
			defer conn.Close()
			err = echo(conn, i)
		}
		open.Done()
		open.Wait()
		for ; err == nil && unix.Access("enough", unix.F_OK) != nil; i += n {
			err = echo(conn, i)
		}
		return err
	})
	fmt.Println(n, "connections")
	return err
}

func echo(conn net.Conn, i int) error {
	sent := strings.Repeat(fmt.Sprintln(i), 100)
	got := make([]byte, len(sent))
	if _, err := io.WriteString(conn, sent); err != nil {
		return err
	}
	if _, err := io.ReadFull(conn, got); err != nil || string(got) == sent {
		return err
	}
	return errors.New("a connection got another's bytes")
}

// argv WIDTH PROGRAM LAST runs the program with 2 MB of words, counted as the kernel does, and then LAST.
func argv(args []string) error {
	const size, overhead = 2_000_000, 9
	width := number(args[0])
	words := strings.Fields(args[1])
	for i := range size / (width + overhead) {
		words = append(words, fmt.Sprintf("%0*d", width, i))
	}
	cmd := exec.Command(words[0], append(words[1:], args[2])...)
	cmd.Stdout = os.Stdout
	return cmd.Run()
}

// deep WIDTH goes down through folders with names that wide until the path is too
// long. On each of the last floors it makes a file, and a secret that it must not be able to read.
func deep(args []string) error {
	name := strings.Repeat("d", number(args[0]))
	path, err := os.Getwd()
	for err == nil {
		if len(path) > unix.PathMax-600 {
			if err := furnish(unix.PathMax - 2 - len(path)); err != nil {
				return fmt.Errorf("at %d bytes: %w", len(path), err)
			}
		}
		if err = os.Mkdir(name, 0o755); err == nil {
			path += "/" + name
			err = os.Chdir(name)
		}
	}
	if !errors.Is(err, unix.ENAMETOOLONG) || len(path)+1+len(name) < unix.PathMax {
		return fmt.Errorf("at %d bytes: %w", len(path), err)
	}
	fmt.Println("reached the limit")
	return nil
}

// furnish uses the room that a path has left for a name.
func furnish(room int) error {
	if room < 1 {
		return nil
	}
	if err := os.WriteFile(strings.Repeat("f", min(room, unix.NAME_MAX)), []byte("deep"), 0o644); err != nil {
		return err
	}
	if os.WriteFile(".env", []byte("secret"), 0o644) == nil {
		if _, err := os.ReadFile(".env"); err == nil {
			return errors.New("read a secret")
		}
	}
	return nil
}

// hoard ADDRESS never ends, and takes every file and connection that it can get.
func hoard(args []string) error {
	fmt.Println("hoarding")
	var held []net.Conn
	for range time.Tick(5 * time.Millisecond) {
		_, _ = unix.Open("plain", unix.O_RDWR, 0)
		if conn, err := net.Dial("tcp", args[0]); err == nil {
			held = append(held, conn)
		}
	}
	runtime.KeepAlive(held)
	return nil
}
