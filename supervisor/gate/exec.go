package gate

import (
	"bytes"
	"context"
	"errors"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"belay/policy"
	"belay/supervisor/sandbox"
)

// The kernel's limits on #! lines: their length, and how many may follow one another.
const (
	maxShebang      = 256
	maxInterpreters = 5
)

// Exec is one attempt to run a program.
type Exec struct {
	PID, HostPID int
	// Commands has the program first and then, for a script, each interpreter.
	Commands []policy.Command
	call     *call
	environ  uint64
}

func execRoutes() []route {
	return []route{
		{Match: sandbox.Match{Call: unix.SYS_EXECVE}, handle: func(c *call) Answer {
			return c.exec(unix.AT_FDCWD, c.Args[0], c.Args[1], c.Args[2], 0)
		}},
		{Match: sandbox.Match{Call: unix.SYS_EXECVEAT}, handle: func(c *call) Answer {
			return c.exec(c.intArg(0), c.Args[1], c.Args[2], c.Args[3], c.intArg(4))
		}},
	}
}

func (c *call) exec(dirfd int, pathAddress, argvAddress, environ uint64, flags int) Answer {
	memory := c.memory()
	called, err := memory.path(pathAddress)
	if err != nil {
		return fail(err)
	}
	if called == "" && flags&unix.AT_EMPTY_PATH != 0 {
		called = "/proc/self/fd/" + strconv.Itoa(dirfd)
	}
	// Most calls that fail are a search of PATH, and end here.
	program, err := c.program(dirfd, called)
	if err != nil {
		return fail(err)
	}
	first := policy.Command{Program: program, Called: called}
	if first.Argv, err = memory.argv(argvAddress); err != nil {
		return fail(err)
	}
	if first.Dir, err = c.cwd(); err != nil {
		return fail(err)
	}
	commands := []policy.Command{first}
	for len(commands) <= maxInterpreters {
		script := commands[len(commands)-1]
		head, err := c.head(script.Program)
		if err != nil {
			return fail(err)
		}
		words := shebang(head)
		if words == nil {
			break
		}
		if program, err = c.program(unix.AT_FDCWD, words[0]); err != nil {
			return fail(err)
		}
		argv := slices.Concat(words, []string{script.Called}, script.Argv[1:])
		commands = append(commands, policy.Command{Program: program, Called: words[0], Argv: argv, Dir: first.Dir})
	}
	return c.decide(func(ctx context.Context) Answer {
		return c.gate.handlers.Exec(ctx, Exec{PID: c.pid, HostPID: c.hostPID, Commands: commands, call: c, environ: environ})
	})
}

// program resolves what a path would run. What cannot run gets the kernel's own
// error from here, so that nothing can be put in its place before the kernel looks.
func (c *call) program(dirfd int, path string) (string, error) {
	if path == "" {
		return "", unix.ENOENT
	}
	path, err := c.resolve(dirfd, path)
	if err != nil {
		return "", err
	}
	if c.gate.box.MountOf(path) == sandbox.Kernel {
		// A file with no name. It may be on FUSE, so it is not looked at.
		return path, nil
	}
	var stat unix.Stat_t
	if err := unix.Lstat(c.gate.box.Outside(path), &stat); err != nil {
		return "", err
	}
	if stat.Mode&unix.S_IFMT != unix.S_IFREG || stat.Mode&0o111 == 0 {
		return "", unix.EACCES
	}
	return path, nil
}

func (c *call) resolve(dirfd int, path string) (string, error) {
	path, err := c.absolute(dirfd, path)
	if err != nil {
		return "", err
	}
	return c.gate.box.Resolve(path, func() int {
		_ = c.identify() // Without a pid, /proc/0 does not exist.
		return c.pid
	})
}

// head is the start of a program's file, or nothing if it cannot be read. If
// belay only lacks the means just now, an interpreter must not go unjudged.
func (c *call) head(program string) ([]byte, error) {
	fd, err := unix.Open(c.gate.box.Outside(program), unix.O_RDONLY|unix.O_NOFOLLOW|unix.O_NONBLOCK|unix.O_NOCTTY|unix.O_CLOEXEC, 0)
	if errors.Is(err, unix.EMFILE) || errors.Is(err, unix.ENFILE) || errors.Is(err, unix.ENOMEM) {
		return nil, err
	}
	if err != nil {
		return nil, nil
	}
	defer unix.Close(fd)
	buffer := make([]byte, maxShebang)
	n, _ := unix.Pread(fd, buffer, 0)
	return buffer[:max(n, 0)], nil
}

// shebang splits a #! line as the kernel does: an interpreter, and all the rest
// as one argument.
func shebang(head []byte) []string {
	line, ok := bytes.CutPrefix(head, []byte("#!"))
	if !ok {
		return nil
	}
	if end := bytes.IndexAny(line, "\n\x00"); end >= 0 {
		line = line[:end]
	}
	text := strings.Trim(string(line), " \t")
	if text == "" {
		return nil
	}
	if i := strings.IndexAny(text, " \t"); i >= 0 {
		return []string{text[:i], strings.TrimLeft(text[i:], " \t")}
	}
	return []string{text}
}
