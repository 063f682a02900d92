//go:build stress

package main

import (
	"errors"
	"fmt"
	"io/fs"
	"math/rand/v2"
	"os"
	"strings"
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"
)

// swap DURATION renames the folders and links that the test has laid out while
// other threads go through them. A file that it must not reach holds "secret".
func swap(args []string) error {
	length, err := time.ParseDuration(args[0])
	if err != nil {
		return err
	}
	var swaps, read, denied atomic.Int64
	look := func(data []byte, err error) error {
		switch {
		case strings.Contains(string(data), "secret"):
			return fmt.Errorf("read %q", data)
		case err == nil:
			read.Add(1)
		case errors.Is(err, fs.ErrPermission):
			denied.Add(1)
		}
		return nil
	}
	end := time.Now().Add(length)
	err = together(8, func(thread int) (err error) {
		for err == nil && time.Now().Before(end) {
			switch dir := anyOf("in", "in.other", "out", "out.other", "in/sub", "out/sub", "moved/sub", "closed"); {
			case thread < 2:
				if rearrange() == nil {
					swaps.Add(1)
				}
			case thread < 5:
				err = look(os.ReadFile(anyOf(dir+"/file", dir+"/../file", "file", "file.other")))
			case thread < 6:
				err = look(readThrough(dir))
			default:
				change(dir)
			}
		}
		return err
	})
	fmt.Printf("%d swaps, %d reads, %d denials\n", swaps.Load(), read.Load(), denied.Load())
	return err
}

func anyOf(names ...string) string { return names[rand.IntN(len(names))] }

func rearrange() error {
	from, to, _ := strings.Cut(anyOf("in in.other", "file file.other", "in/sub in/sub.other", "in/sub moved/sub", "in closed", "in/sub closed/sub"), " ")
	return unix.Renameat2(unix.AT_FDCWD, from, unix.AT_FDCWD, to, unix.RENAME_EXCHANGE)
}

// readThrough keeps a folder open while it may move.
func readThrough(dir string) ([]byte, error) {
	folder, err := unix.Open(dir, unix.O_PATH, 0)
	if err != nil {
		return nil, err
	}
	defer unix.Close(folder)
	time.Sleep(time.Millisecond)
	return os.ReadFile(fmt.Sprintf("/proc/self/fd/%d/%s", folder, anyOf("file", "../file")))
}

// change may fail or not: the test looks at what lies outside afterwards.
func change(dir string) {
	_ = os.WriteFile(dir+"/file", []byte("plain"), 0o644)
	_ = os.Chmod(dir+"/file", 0o640)
	_ = os.Mkdir(dir+"/made", 0o755)
	_ = os.Remove(dir + "/made")
	_ = os.Link(dir+"/file", "linked")
	_ = os.Rename(dir+"/victim", "taken")
	_ = os.Remove("linked")
}
