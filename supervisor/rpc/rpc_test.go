package rpc

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"maps"
	"strings"
	"testing"
)

var refused = map[string]int{
	`hello`: CodeParse,
	`{"jsonrpc":"2.0","id":1,"method":"a","method":"b"}`:                 CodeParse,
	`{"jsonrpc":"2.0","id":1,"method":"a"} {}`:                           CodeParse,
	"{\"jsonrpc\":\"2.0\",\"method\":\"a\",\"params\":\r{}\r}":           CodeParse,
	strings.Repeat("[", 300) + strings.Repeat("]", 300):                  CodeParse,
	`[{"jsonrpc":"2.0","id":1,"method":"a"}]`:                            CodeRequest,
	`{"id":1,"method":"a"}`:                                              CodeRequest,
	`{"jsonrpc":"2.0","id":{},"method":"a"}`:                             CodeRequest,
	`{"jsonrpc":"2.0","id":null,"method":"a"}`:                           CodeRequest,
	`{"jsonrpc":"2.0","id":1,"method":["a"]}`:                            CodeRequest,
	`{"jsonrpc":"2.0","id":1,"method":"a","result":{}}`:                  CodeRequest,
	`{"jsonrpc":"2.0","result":{}}`:                                      CodeRequest,
	`{"jsonrpc":"2.0","id":1,"method":"a","Method":"b"}`:                 CodeRequest,
	`{"jsonrpc":"2.0","id":1,"method":"a","params":{},"paramſ":{"a":1}}`: CodeRequest,
}

const ping = ` {"id": "\u0061", "jsonrpc":"2.0", "method":"ping", "x": 1.50}` + "\r"

func TestABadLineIsRefusedAndTheNextIsRead(t *testing.T) {
	lines := map[string]int{strings.Repeat("x", MaxMessage+1): CodeRequest}
	maps.Copy(lines, refused)
	for line, code := range lines {
		var got []error
		for m, err := range NewStream(strings.NewReader(line+"\n\n"+ping), nil).Messages() {
			if got = append(got, err); err == nil && (string(m.Raw) != ping || Key(m.ID) != `"a`) {
				t.Errorf("after %.60q came %.60q", line, m.Raw)
			}
		}
		if len(got) != 2 || got[1] != nil {
			t.Fatalf("%.60q: %v", line, got)
		}
		if failure, ok := errors.AsType[*Error](got[0]); !ok || failure.Code != code {
			t.Errorf("%.60q: %v, want code %d", line, got[0], code)
		}
	}
}

// What is passed on must mean the same to a lenient decoder, and each refusal must be a message.
func FuzzMessages(f *testing.F) {
	f.Add([]byte(ping + "\n" + `{"jsonrpc":"2.0","id":null,"error":{}}`))
	for line := range refused {
		f.Add([]byte(line))
	}
	f.Fuzz(func(t *testing.T, input []byte) {
		for m, err := range NewStream(io.NopCloser(bytes.NewReader(input)), nil).Messages() {
			if err != nil {
				if _, err := Parse(Refusal(m, err)); err != nil {
					t.Fatalf("the refusal is no message: %v", err)
				}
				continue
			}
			var loose struct{ Method string }
			if err := json.Unmarshal(m.Raw, &loose); err != nil || !bytes.Contains(input, m.Raw) || (loose.Method == "tools/call") != (m.Method == "tools/call") {
				t.Fatalf("%q was read as %q and as %q: %v", m.Raw, m.Method, loose.Method, err)
			}
		}
	})
}
