package acp

import (
	"path/filepath"
	"slices"

	"belay/policy"
	"belay/supervisor/model/jsontree"
	"belay/supervisor/rpc"
)

// Bounds on what is remembered of tool calls. One that is beyond them goes to the editor.
const (
	maxCalls = 256
	maxPaths = 64
	maxKey   = 1024
)

// routine are the kinds of tool call that need no person, with what they do to their paths.
var routine = map[string]policy.Op{"read": policy.OpRead, "search": policy.OpRead, "think": policy.OpRead, "edit": policy.OpWrite}

// toolCall is what the agent has said of one so far: a request for permission need repeat none of it.
type toolCall struct {
	// op is unset unless its kind is routine.
	op    policy.Op
	paths []string
	// unclear is set by a path that is not absolute, or by too many.
	unclear bool
}

// toolCalls belongs to the goroutine that reads the agent.
type toolCalls map[callKey]toolCall

type callKey struct{ session, id string }

func keyOf(params, call *jsontree.Node) callKey {
	return callKey{string(params.Get("sessionId").Text()), string(call.Get("toolCallId").Text())}
}

// note adds what a message says of a tool call, and returns all that is known of it.
func (r *relay) note(key callKey, fields *jsontree.Node) toolCall {
	call := r.calls[key]
	if kind := fields.Get("kind"); kind.IsString() {
		call.op = routine[string(kind.Text())]
	}
	add := func(path string) {
		switch {
		case slices.Contains(call.paths, path):
		case !filepath.IsAbs(path) || len(path) > maxPath || len(call.paths) == maxPaths:
			call.unclear = true
		default:
			call.paths = append(call.paths, path)
		}
	}
	for _, item := range slices.Concat(fields.Get("locations").Items(), fields.Get("content").Items()) {
		if path := item.Get("path"); path != nil {
			add(string(path.Text()))
		}
	}
	// The input is the model's own, and has no one form.
	for _, name := range []string{"path", "file_path", "filePath", "filepath"} {
		if path := string(fields.Get("rawInput").Get(name).Text()); filepath.IsAbs(path) {
			add(path)
		} else if path != "" {
			add(r.cwd(key.session) + "/" + path)
		}
	}
	if r.calls == nil || len(r.calls) == maxCalls {
		r.calls = toolCalls{}
	}
	if r.calls[key] = call; fields.Get("status").Is("completed", "failed") || len(key.session)+len(key.id) > maxKey {
		delete(r.calls, key)
	}
	return call
}

func (r *relay) update(m rpc.Message) {
	fields := m.Params.Get("update")
	if !fields.Get("sessionUpdate").Is("tool_call", "tool_call_update") {
		r.Editor.Send(m.Raw)
		return
	}
	r.note(keyOf(m.Params, fields), fields)
	r.sendWithScreens(m, fields)
}

type (
	option struct {
		ID   string `json:"optionId"`
		Name string `json:"name"`
		Kind string `json:"kind"`
	}
	permissionResult struct {
		Outcome outcome `json:"outcome"`
	}
	outcome struct {
		Outcome string `json:"outcome"`
		Option  string `json:"optionId"`
	}
)

const (
	allowOnce = "allow_once"
	selected  = "selected"
)

// permission spares the user a question that the policy has answered. The kind
// and the paths are only the agent's word, so the act itself is still judged.
func (r *relay) permission(m rpc.Message) error {
	fields, options := m.Params.Get("toolCall"), m.Params.Get("options").Items()
	if m.ID == nil || fields == nil {
		return rpc.Errorf(rpc.CodeParams, "%s needs an id, and a toolCall in its params", methodPermission)
	}
	key := keyOf(m.Params, fields)
	call := r.note(key, fields)
	if call.paths == nil {
		call.paths = []string{r.cwd(key.session)}
	}
	// To allow always would keep the agent from asking about the next file.
	once := slices.IndexFunc(options, func(o *jsontree.Node) bool { return o.Get("kind").Is(allowOnce) && o.Get("optionId").IsString() })
	if call.op == "" || call.unclear || once < 0 || !r.Approve(call.op, call.paths) {
		r.sendWithScreens(m, fields)
		return nil
	}
	r.Agent.Send(rpc.Success(m.ID, permissionResult{outcome{selected, string(options[once].Get("optionId").Text())}}))
	return nil
}
