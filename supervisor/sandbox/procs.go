package sandbox

import (
	"bytes"
	"fmt"
	"os"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sys/unix"
)

// Status is what /proc says of a thread, in the sandbox's own numbers.
type Status struct {
	PID, Parent, Group int
	Name               string
	// State is a letter as ps shows it.
	State   byte
	Threads int
	// Memory is the resident and swapped memory that no file backs, in bytes.
	Memory int64
}

// Stopped reports whether it is stopped, by a signal or under ptrace.
func (s Status) Stopped() bool { return s.State == 'T' || s.State == 't' }

// clockTick is the unit of times in /proc, on every Linux.
const clockTick = 10 * time.Millisecond

// processTree is a run's processes as some /proc shows them. In a PID namespace
// they are all there is. Without one they are the descendants of the first,
// which goes by the number 1 here too.
type processTree struct {
	path  string
	first int
}

func (s processTree) procFile(pid int, name string) string {
	if pid == 1 {
		pid = s.first
	}
	return s.path + "/" + strconv.Itoa(pid) + name
}

// Status describes a thread of the run.
func (s processTree) Status(tid int) (Status, error) {
	status, err := s.read(tid)
	for above := status; err == nil && s.first != 1 && above.PID != 1 && above.Parent != 1; {
		above, err = s.read(above.Parent)
	}
	return status, err
}

// read reads a thread's status file. Unlike stat and cmdline, that takes no
// lock which a process can hold while it waits on FUSE.
func (s processTree) read(tid int) (Status, error) {
	var buffer [4096]byte
	text, err := ReadProc(s.procFile(tid, "/status"), buffer[:])
	if err != nil {
		return Status{}, err
	}
	number := func(key string) int {
		switch n := ProcNumber(text, key, 0); n {
		case s.first:
			return 1
		case 1:
			return 0
		default:
			return n
		}
	}
	status := Status{
		PID: number("Tgid"), Parent: number("PPid"), Group: number("NSpgid"),
		Threads: ProcNumber(text, "Threads", 0),
		Memory:  int64(ProcNumber(text, "RssAnon", 0)+ProcNumber(text, "RssShmem", 0)+ProcNumber(text, "VmSwap", 0)) << 10,
	}
	name, _, _ := bytes.Cut(bytes.TrimPrefix(text, []byte("Name:\t")), []byte("\n"))
	status.Name = string(name)
	if state := procField(text, "State"); len(state) > 0 {
		status.State = state[0]
	}
	return status, nil
}

// ReadProc reads the start of a file in /proc with one call.
func ReadProc(path string, buffer []byte) ([]byte, error) {
	fd, err := unix.Open(path, unix.O_RDONLY|unix.O_CLOEXEC, 0)
	if err != nil {
		return nil, err
	}
	defer unix.Close(fd)
	n, err := unix.Read(fd, buffer)
	if err != nil {
		return nil, err
	}
	return buffer[:n], nil
}

func procField(text []byte, key string) []byte {
	_, rest, _ := bytes.Cut(text, []byte("\n"+key+":"))
	line, _, _ := bytes.Cut(rest, []byte("\n"))
	return bytes.TrimSpace(line)
}

// ProcNumber is the number in a column of a "Key:" line that is not the first, or 0.
func ProcNumber(text []byte, key string, column int) int {
	fields := bytes.Fields(procField(text, key))
	if column >= len(fields) {
		return 0
	}
	n, _ := strconv.Atoi(string(fields[column]))
	return n
}

// Processes lists the run's processes but for PID 1, in the order of their numbers.
func (s processTree) Processes() []Status {
	dir, err := os.Open(s.path)
	if err != nil {
		return nil
	}
	defer dir.Close()
	names, _ := dir.Readdirnames(0)
	var all []Status
	for _, name := range names {
		if pid, err := strconv.Atoi(name); err == nil && pid != 1 && pid != s.first {
			if status, err := s.Status(pid); err == nil {
				all = append(all, status)
			}
		}
	}
	return all
}

// Share is a process's Memory, with each page divided among the processes that map it,
// or all of it if the kernel will not say. It can wait on a process that waits on FUSE.
func (s processTree) Share(pid int) int64 {
	var buffer [4096]byte
	text, err := ReadProc(s.procFile(pid, "/smaps_rollup"), buffer[:])
	if err != nil || len(procField(text, "Pss_Anon")) == 0 {
		status, _ := s.read(pid)
		return status.Memory
	}
	return int64(ProcNumber(text, "Pss_Anon", 0)+ProcNumber(text, "Pss_Shmem", 0)+ProcNumber(text, "SwapPss", 0)) << 10
}

// CPU is the processor time that a process has used, and that of the children it has reaped.
func (s processTree) CPU(pid int) (own, reaped time.Duration) {
	var buffer [1024]byte
	text, err := ReadProc(s.procFile(pid, "/stat"), buffer[:])
	if err != nil {
		return 0, 0
	}
	// The name may hold anything, so count from its closing bracket.
	fields := strings.Fields(string(text[bytes.LastIndexByte(text, ')')+1:]))
	const utime = 11
	if len(fields) < utime+4 {
		return 0, 0
	}
	ticks := func(i int) time.Duration {
		n, _ := strconv.Atoi(fields[i])
		return time.Duration(n) * clockTick
	}
	return ticks(utime) + ticks(utime+1), ticks(utime+2) + ticks(utime+3)
}

// Cwd is a process's working directory.
func (s processTree) Cwd(pid int) (string, error) { return os.Readlink(s.procFile(pid, "/cwd")) }

// CommandLine is a process's argv, each word ended by a zero byte, or "" if it cannot be read.
func (s *Sandbox) CommandLine(pid int) string {
	text, _ := os.ReadFile(s.procFile(pid, "/cmdline"))
	return string(text)
}

// Signal sends a signal to one process of the run.
func (s processTree) Signal(pid int, sig unix.Signal) error {
	fd, err := unix.Open(s.procFile(pid, ""), unix.O_DIRECTORY|unix.O_CLOEXEC, 0)
	if err != nil {
		return fmt.Errorf("process %d: %w", pid, unix.ESRCH)
	}
	defer unix.Close(fd)
	return unix.PidfdSendSignal(fd, sig, nil, 0)
}

// Alive reports whether a process or thread has that number.
func (s processTree) Alive(tid int) bool { return unix.Access(s.procFile(tid, ""), unix.F_OK) == nil }
