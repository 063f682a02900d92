package policy

import (
	"context"
	"net"
	"net/netip"
	"strconv"
	"strings"

	"belay/policy/host"
)

// Kind is the sort of thing that a request is about.
type Kind string

// The kinds of request.
const (
	KindFile      Kind = "file"
	KindCommand   Kind = "command"
	KindNetwork   Kind = "network"
	KindSocket    Kind = "socket"
	KindSignal    Kind = "signal"
	KindClipboard Kind = "clipboard"
	KindMCP       Kind = "mcp"
	KindLink      Kind = "link"
)

// Op is what a request wants to do.
type Op string

// The operations. Looking a name up, stat and readlink are not among them:
// they are answered for every path but the hidden ones.
const (
	OpRead    Op = "read"
	OpList    Op = "list"
	OpWrite   Op = "write"
	OpCreate  Op = "create"
	OpDelete  Op = "delete"
	OpRename  Op = "rename"
	OpLink    Op = "link"
	OpChmod   Op = "chmod"
	OpExec    Op = "exec"
	OpConnect Op = "connect"
	OpListen  Op = "listen"
	OpSend    Op = "send"
	OpCall    Op = "call"
	OpOpen    Op = "open"
)

// Reach is whom a signal is aimed at, seen from its sender.
type Reach string

// The reaches of a signal, nearest first.
const (
	ReachSelf        Reach = "self"
	ReachChildren    Reach = "children"
	ReachDescendants Reach = "descendants"
	ReachRun         Reach = "run"
	ReachExternal    Reach = "external"
	ReachSystem      Reach = "system"
)

// Command is one exec.
type Command struct {
	// Program is the absolute path of what will run, with symlinks resolved.
	Program string
	// Called is the path as the caller gave it, before symlinks.
	Called string
	Argv   []string
	// Dir is the working directory.
	Dir string
	// Ancestors returns the argv of each process above the caller, nearest first. It may be nil.
	Ancestors func() [][]string
}

// Request is one thing that a process wants to do. Kind says which of the
// other fields count.
type Request struct {
	Kind Kind
	Op   Op
	// PID is the process or thread that asks, as numbered inside the sandbox.
	PID int

	// Path is the file or socket: absolute, clean, with no symlink in its folders.
	Path string
	// To is the new name of a rename or a hard link.
	To    string
	IsDir bool
	// IsLink says that what is created, renamed or linked is a symlink.
	IsLink bool
	// Staged says that the new content is held back until it has been judged.
	// Keys are then the settings that it changes: none while the file is opened.
	Staged bool
	Keys   []string
	// Returns says that the file is one that the run deleted from this path, and
	// that it gets the same content again, or none until that has been judged.
	Returns bool

	Command Command
	// Initial marks the exec of the run's own command.
	Initial bool

	// Host is a name or an address. Addr is what the name resolved to, once known.
	Host string
	Addr netip.Addr
	Port uint16
	// Role is the set of hosts from the user's own settings that Host is in.
	Role host.Role
	// Bypass marks a connection to a model's API that goes round the model proxy.
	Bypass bool
	// Wary marks one made after a tool result that read like a prompt injection.
	Wary bool

	// Signal is a name such as SIGTERM.
	Signal string
	Reach  Reach

	// Name is the target of the kinds that have no field of their own, and
	// describes the receiver of a signal.
	Name string
	// Arguments are those of a call of a tool, as JSON that has passed DLP.
	Arguments string
}

// Target is the request's object in one line, as events and prompts show it.
// It is the agent's text: escape it before it reaches a terminal.
func (r Request) Target() string {
	switch r.Kind {
	case KindFile, KindSocket:
		if r.To != "" {
			return r.Path + " -> " + r.To
		}
		return r.Path
	case KindCommand:
		return r.Command.String()
	case KindNetwork:
		return net.JoinHostPort(r.Host, strconv.Itoa(int(r.Port)))
	case KindSignal:
		return r.Signal + " to " + r.Name
	default:
		return r.Name
	}
}

// String is the argv as a shell would need it typed.
func (c Command) String() string {
	words := make([]string, len(c.Argv))
	for i, arg := range c.Argv {
		words[i] = arg
		if arg == "" || strings.ContainsAny(arg, " \t\n'\"\\$`|&;<>()*?[]#~!") {
			words[i] = "'" + strings.ReplaceAll(arg, "'", `'\''`) + "'"
		}
	}
	return strings.Join(words, " ")
}

// Decide is the one function through which every interceptor asks. It applies
// policy, grants and approval, records the event, and returns the outcome,
// which is never Ask. It may block for a person; ending ctx withdraws the
// question and denies.
type Decide func(ctx context.Context, r Request) Verdict
