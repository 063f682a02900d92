package sandbox

import (
	"bytes"
	"os"
)

// Alias is a process of the run with the numbers that it has in a nested PID namespace.
type Alias struct {
	Status
	InnerPID, InnerGroup int
	InnerThreads         []int
}

// SeenBy lists the processes that one in a nested PID namespace can name, itself
// included. It is empty for a process that goes by the run's own numbers.
func (s processTree) SeenBy(viewer int) []Alias {
	depth := s.depth(viewer)
	if depth <= 0 {
		return nil
	}
	namespace := s.namespaceAt(viewer, depth)
	if namespace == "" {
		return nil
	}
	var seen []Alias
	for _, status := range s.Processes() {
		if s.namespaceAt(status.PID, depth) != namespace {
			continue
		}
		text := s.statusText(status.PID, "")
		alias := Alias{Status: status, InnerPID: ProcNumber(text, "NStgid", depth), InnerGroup: ProcNumber(text, "NSpgid", depth)}
		threads, _ := os.ReadDir(s.procFile(status.PID, "/task")) // One that has ended has none.
		for _, thread := range threads {
			alias.InnerThreads = append(alias.InnerThreads, ProcNumber(s.statusText(status.PID, "/task/"+thread.Name()), "NSpid", depth))
		}
		seen = append(seen, alias)
	}
	return seen
}

// Nested reports whether a process is in a PID namespace that the agent made.
func (s processTree) Nested(pid int) bool { return s.depth(pid) > 0 }

// depth counts the PID namespaces between the run's and a process. It is -1 for one that has gone.
func (s processTree) depth(pid int) int {
	return len(bytes.Fields(procField(s.statusText(pid, ""), "NSpid"))) - 1
}

// namespaceAt names the PID namespace of that depth which holds a process, or is "".
func (s processTree) namespaceAt(pid, depth int) string {
	for s.depth(pid) > depth {
		status, _ := s.read(pid)
		pid = status.Parent
	}
	if s.depth(pid) != depth {
		return ""
	}
	name, _ := os.Readlink(s.procFile(pid, "/ns/pid"))
	return name
}

// statusText is empty for a thread that has gone.
func (s processTree) statusText(pid int, thread string) []byte {
	text, _ := ReadProc(s.procFile(pid, thread+"/status"), make([]byte, 4096))
	return text
}
