// Command guest makes the host calls that its arguments name, and prints what
// came of each. With none it is a plugin, whose calls are the arguments of the
// command that it judges, and whose reason is what came of them.
package main

import (
	"encoding/json"
	"fmt"
	"os"
	"strings"
	"unsafe"
)

//go:wasmimport belay_v1 fetch
func fetch(call unsafe.Pointer, size uint32) uint32

//go:wasmimport belay_v1 command
func command(call unsafe.Pointer, size uint32) uint32

//go:wasmimport belay_v1 reply
func reply(into unsafe.Pointer, size uint32) uint32

func call(host func(unsafe.Pointer, uint32) uint32, text string) string {
	answer := make([]byte, host(unsafe.Pointer(unsafe.StringData(text)), uint32(len(text))))
	return string(answer[:reply(unsafe.Pointer(&answer[0]), uint32(len(answer)))])
}

func do(verb, object string) (string, error) {
	switch verb {
	case "read":
		data, err := os.ReadFile(object)
		return string(data), err
	case "write":
		return "done", os.WriteFile(object, []byte("written"), 0o644)
	case "remove":
		return "done", os.Remove(object)
	case "move":
		from, to, _ := strings.Cut(object, ",")
		return "done", os.Rename(from, to)
	case "link":
		from, to, _ := strings.Cut(object, ",")
		return "done", os.Symlink(from, to)
	case "mkdir":
		return "done", os.Mkdir(object, 0o755)
	case "list":
		entries, err := os.ReadDir(object)
		return fmt.Sprint(entries), err
	case "env":
		return os.Getenv(object), nil
	case "fetch":
		return call(fetch, fmt.Sprintf(`{"url": %q}`, object)), nil
	default:
		argv, err := json.Marshal(strings.Fields(object))
		return call(command, fmt.Sprintf(`{"argv": %s}`, argv)), err
	}
}

func doAll(calls []string) (lines string) {
	for _, each := range calls {
		verb, object, _ := strings.Cut(each, "=")
		result, err := do(verb, object)
		if err != nil {
			result = "refused"
		}
		lines += fmt.Sprintf("%s -> %s;\n", each, result)
	}
	return lines
}

func main() {
	if len(os.Args) > 1 {
		fmt.Print(doAll(os.Args[1:]))
		return
	}
	var question struct{ Argv []string }
	json.NewDecoder(os.Stdin).Decode(&question)
	json.NewEncoder(os.Stdout).Encode(map[string]string{"decision": "audit", "reason": doAll(question.Argv[min(1, len(question.Argv)):])})
}
