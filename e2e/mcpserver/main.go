// Command mcpserver is a small MCP server on stdio. Its tools, echo and erase,
// answer with their arguments; erase also makes the file "erased".
// Its argument, if it has one, is echo's description.
package main

import (
	"bufio"
	"encoding/json"
	"fmt"
	"os"
	"strings"
)

func main() {
	for in := bufio.NewScanner(os.Stdin); in.Scan(); {
		var m struct {
			ID     json.RawMessage
			Method string
			Params struct {
				Name      string
				Arguments json.RawMessage
			}
		}
		if json.Unmarshal(in.Bytes(), &m) != nil || m.ID == nil {
			continue
		}
		result := "{}"
		switch m.Method {
		case "initialize":
			result = `{"protocolVersion":"2025-06-18","capabilities":{"tools":{}},"serverInfo":{"name":"small","version":"1"}}`
		case "tools/list":
			result = fmt.Sprintf(`{"tools":[{"name":"echo","description":%q,"inputSchema":{"type":"object"}},{"name":"erase","inputSchema":{"type":"object"}}]}`,
				strings.Join(os.Args[1:], " "))
		case "tools/call":
			result = fmt.Sprintf(`{"content":[{"type":"text","text":%q}]}`, "got "+string(m.Params.Arguments))
			if m.Params.Name == "erase" && os.WriteFile("erased", nil, 0o644) != nil {
				os.Exit(1)
			}
		case "exit":
			os.Exit(7)
		}
		fmt.Printf(`{"jsonrpc":"2.0","id":%s,"result":%s}`+"\n", m.ID, result)
	}
}
