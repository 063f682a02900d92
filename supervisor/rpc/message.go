// Package rpc reads and writes JSON-RPC 2.0 for relays that judge some messages
// and keep every byte of the rest. Start with Stream and Parse.
package rpc

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"belay/supervisor/model/jsontree"
)

// The error codes of JSON-RPC.
const (
	CodeParse    = -32700
	CodeRequest  = -32600
	CodeMethod   = -32601
	CodeParams   = -32602
	CodeInternal = -32603
)

const maxID = 1024

// Error is a protocol error.
type Error struct {
	Code    int    `json:"code"`
	Message string `json:"message"`
}

func (e *Error) Error() string { return e.Message }

// Errorf makes a protocol error that says where it came from.
func Errorf(code int, format string, args ...any) *Error {
	return &Error{code, "belay: " + fmt.Sprintf(format, args...)}
}

// Plain is an error's text without the start that Errorf gives it.
func Plain(err error) string { return strings.TrimPrefix(err.Error(), "belay: ") }

// Message is a request, a notification or a response. Its nodes point into Raw.
type Message struct {
	Raw  []byte
	Root *jsontree.Node
	// ID is nil in a notification, and in an error about no request in particular.
	ID *jsontree.Node
	// Method is empty in a response.
	Method         string
	Params, Result *jsontree.Node
}

// Parse refuses whatever two readers could take differently. With an error, the
// message has no more than its ID and method, if those can be made out.
func Parse(raw []byte) (Message, error) {
	root, err := jsontree.Parse(raw)
	if err != nil {
		return salvage(raw), Errorf(CodeParse, "%v", err)
	}
	if root.Raw[0] != '{' {
		return Message{}, Errorf(CodeRequest, "a message must be one object; send a batch's messages one by one")
	}
	m := Message{Raw: raw, Root: root, Method: string(root.Get("method").Text()), Params: root.Get("params"), Result: root.Get("result")}
	if id := root.Get("id"); isID(id) {
		m.ID = id
	} else if id != nil && (string(id.Raw) != "null" || root.Get("error") == nil) {
		return Message{}, Errorf(CodeRequest, "an id must be a number or a string, of %d bytes at most", maxID)
	}
	parts := 0
	for _, name := range []string{"method", "result", "error"} {
		if root.Get(name) != nil {
			parts++
		}
	}
	switch {
	case !root.Get("jsonrpc").Is("2.0"):
		err = Errorf(CodeRequest, `jsonrpc must be "2.0"`)
	case parts != 1 || m.Method == "" && root.Get("method") != nil || m.Result != nil && m.ID == nil:
		err = Errorf(CodeRequest, "a message needs a method, an error, or a result with an id, and only one of them")
	default:
		err = Exact(root, "id", "method", "params", "result", "error")
	}
	if err != nil {
		return Message{ID: m.ID, Method: m.Method}, err
	}
	return m, nil
}

func isID(n *jsontree.Node) bool {
	return n != nil && len(n.Raw) <= maxID && strings.IndexByte(`"-0123456789`, n.Raw[0]) >= 0
}

// salvage finds whom to tell about JSON that is well formed, but repeats a name or is too deep.
func salvage(raw []byte) Message {
	var loose struct {
		ID     json.RawMessage
		Method string
	}
	if json.Unmarshal(raw, &loose) == nil {
		if id, _ := jsontree.Parse(loose.ID); isID(id) {
			return Message{ID: id, Method: loose.Method}
		}
	}
	return Message{}
}

// Exact refuses a member that differs from one of the names by case alone. Some
// decoders, Go's among them, would take it for that member.
func Exact(object *jsontree.Node, names ...string) error {
	for _, member := range object.Items() {
		given := string(member.Name.Text())
		if i := slices.IndexFunc(names, func(name string) bool { return name != given && strings.EqualFold(name, given) }); i >= 0 {
			return Errorf(CodeRequest, "%q must be spelt %q", given, names[i])
		}
	}
	return nil
}

// Key is the same for two spellings of one ID, and differs for 1 and "1".
func Key(id *jsontree.Node) string {
	switch {
	case id == nil:
		return ""
	case id.IsString():
		return `"` + string(id.Text())
	default:
		return strings.TrimSuffix(string(id.Raw), ".0")
	}
}

// With is the message with one of its values replaced.
func (m Message) With(n *jsontree.Node, value []byte) []byte {
	return slices.Concat(m.Raw[:n.Start], value, m.Raw[n.Start+len(n.Raw):])
}

// Encode is JSON for a value that cannot fail to have any.
func Encode[T any](value T) json.RawMessage {
	var out bytes.Buffer
	encoder := json.NewEncoder(&out)
	encoder.SetEscapeHTML(false)
	if encoder.Encode(value) != nil {
		return json.RawMessage("null")
	}
	return bytes.TrimSuffix(out.Bytes(), []byte("\n"))
}

// Request asks for something under an ID that is a string.
func Request[T any](id, method string, params T) []byte {
	return fmt.Appendf(nil, `{"jsonrpc":"2.0","id":%s,"method":%s,"params":%s}`, Encode(id), Encode(method), Encode(params))
}

// Notification tells something, and gets no answer.
func Notification[T any](method string, params T) []byte {
	return fmt.Appendf(nil, `{"jsonrpc":"2.0","method":%s,"params":%s}`, Encode(method), Encode(params))
}

// Success answers a request.
func Success[T any](id *jsontree.Node, result T) []byte { return respond(id, "result", Encode(result)) }

// Failure answers a request, or with a nil ID a message that had none.
func Failure(id *jsontree.Node, err error) []byte {
	failure, ok := errors.AsType[*Error](err)
	if !ok {
		failure = Errorf(CodeInternal, "%v", err)
	}
	return respond(id, "error", Encode(failure))
}

// Refusal answers a message that Parse refused. Only a request is answered
// under its ID: that of a response is the other side's own.
func Refusal(m Message, err error) []byte {
	if m.Method == "" {
		return Failure(nil, err)
	}
	return Failure(m.ID, err)
}

func respond(id *jsontree.Node, member string, value []byte) []byte {
	spelt := []byte("null")
	if id != nil {
		spelt = id.Raw
	}
	return fmt.Appendf(nil, `{"jsonrpc":"2.0","id":%s,"%s":%s}`, spelt, member, value)
}

// Keep copies an ID, so that it does not hold its whole message in memory.
func Keep(id *jsontree.Node) *jsontree.Node { return &jsontree.Node{Raw: bytes.Clone(id.Raw)} }
