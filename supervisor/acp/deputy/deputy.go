// Package deputy does inside the sandbox what an agent asks of its editor: it
// reads and writes files and runs commands. It has the agent's rights and no
// more, so each act is judged and recorded like the agent's own, and no race
// with a symlink can gain anything. main calls Main; Argv starts one.
package deputy

import (
	"encoding/json"
	"os"
	"strconv"
	"sync"

	"belay/supervisor/rpc"
)

// name is the deputy's argv[0].
const name = "belay-deputy"

// The methods that a deputy serves, as ACP names them.
const (
	MethodRead    = "fs/read_text_file"
	MethodWrite   = "fs/write_text_file"
	MethodCreate  = "terminal/create"
	MethodOutput  = "terminal/output"
	MethodWait    = "terminal/wait_for_exit"
	MethodKill    = "terminal/kill"
	MethodRelease = "terminal/release"
)

// MethodShow is the deputy's one notification, whose parameters are a Screen.
const MethodShow = "show"

// The codes of its errors, besides those of JSON-RPC. The first is ACP's.
const (
	CodeNotFound = -32002
	// CodeDenied says that the sandbox refused.
	CodeDenied = -32010
	// CodeLinkOut and CodeTooLarge are the deputy's own refusals.
	CodeLinkOut  = -32011
	CodeTooLarge = -32012
)

type deputy struct {
	workspace string
	maxRead   int
	peer      *rpc.Stream

	mu        sync.Mutex
	terminals map[string]*terminal
}

// Argv makes belay's binary a deputy, which speaks JSON-RPC on its standard streams.
func Argv(workspace string, maxRead int) []string {
	return []string{name, workspace, strconv.Itoa(maxRead)}
}

// Main returns at once unless this process was started with Argv.
func Main() {
	if len(os.Args) != 3 || os.Args[0] != name {
		return
	}
	maxRead, _ := strconv.Atoi(os.Args[2])
	Serve(rpc.NewStream(os.Stdin, os.Stdout), os.Args[1], maxRead)
	os.Exit(0)
}

// Serve answers requests side by side, since any of them may wait for a person.
func Serve(peer *rpc.Stream, workspace string, maxRead int) {
	d := &deputy{workspace: workspace, maxRead: maxRead, peer: peer, terminals: map[string]*terminal{}}
	for m, err := range peer.Messages() {
		if err != nil {
			peer.Send(rpc.Refusal(m, err))
			continue
		}
		go func() {
			answer := d.answer(m)
			if len(answer) > rpc.MaxMessage {
				answer = rpc.Failure(m.ID, rpc.ErrTooLarge)
			}
			peer.Send(answer)
		}()
	}
}

func (d *deputy) answer(m rpc.Message) []byte {
	switch m.Method {
	case MethodRead:
		return call(m, d.read)
	case MethodWrite:
		return call(m, d.write)
	case MethodCreate:
		return call(m, d.create)
	case MethodOutput:
		return call(m, d.output)
	case MethodWait:
		return call(m, d.wait)
	case MethodKill:
		return call(m, d.kill)
	case MethodRelease:
		return call(m, d.release)
	default:
		return rpc.Failure(m.ID, rpc.Errorf(rpc.CodeMethod, "%.100q would act with the editor's rights, and is not served", m.Method))
	}
}

func call[Params, Result any](m rpc.Message, do func(Params) (Result, error)) []byte {
	var params Params
	if m.Params == nil {
		return rpc.Failure(m.ID, rpc.Errorf(rpc.CodeParams, "%s needs params", m.Method))
	}
	if err := json.Unmarshal(m.Params.Raw, &params); err != nil {
		return rpc.Failure(m.ID, rpc.Errorf(rpc.CodeParams, "the params of %s cannot be read: %v", m.Method, err))
	}
	result, err := do(params)
	if err != nil {
		return rpc.Failure(m.ID, err)
	}
	return rpc.Success(m.ID, result)
}

// done is the result of a method that has none.
type done struct{}
