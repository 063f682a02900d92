// Command puppet is an ACP agent that its editor plays. It writes the line in
// each notification _say, and reports every other line in a notification _heard.
package main

import (
	"bufio"
	"encoding/json"
	"fmt"
	"os"
)

func main() {
	in := bufio.NewScanner(os.Stdin)
	in.Buffer(nil, 64<<20)
	for in.Scan() {
		var m struct {
			Method string
			Params struct{ Line string }
		}
		switch _ = json.Unmarshal(in.Bytes(), &m); m.Method {
		case "_say":
			fmt.Println(m.Params.Line)
		case "_exit":
			os.Exit(7)
		default:
			line, _ := json.Marshal(in.Text())
			fmt.Printf(`{"jsonrpc":"2.0","method":"_heard","params":{"line":%s}}`+"\n", line)
		}
	}
}
