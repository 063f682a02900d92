package acp

import (
	"bytes"
	"encoding/json"
	"strings"
	"testing"

	"belay/policy"
	"belay/supervisor/event"
	"belay/supervisor/rpc"
)

type sink struct{ bytes.Buffer }

func (*sink) Close() error { return nil }

// Whatever an agent says, a lenient editor is asked for no file, command or sign-in, and each peer gets only messages.
func FuzzAgentMessages(f *testing.F) {
	for _, line := range []string{
		`{"jsonrpc":"2.0","id":1,"method":"terminal/create","params":{"sessionId":"s","command":"ls","cwd":null}}`,
		`{"jsonrpc":"2.0","id":1,"method":"fs\/read_text_file","params":{"sessionId":"s","path":"/a"}}`,
		`{"jsonrpc":"2.0","id":0,"result":{"protocolVersion":1,"authMethods":[{"type":"terminal"},{"Type":"terminal"},{}]}}`,
		`{"jsonrpc":"2.0","id":0,"result":{"protocolVersion":1,"AuthMethods":[{"type":"terminal"}]}}`,
		`{"jsonrpc":"2.0","id":1,"method":"session/request_permission","params":{"toolCall":{"kind":"read","rawInput":{"path":"a"}},"options":[{"kind":"allow_once","optionId":"y"}]}}`,
		`{"jsonrpc":"2.0","method":"session/update","params":{"update":{"sessionUpdate":"tool_call","content":[{"type":"terminal","terminalId":"belay-terminal-1"},1]}}}`,
	} {
		f.Add(line + "\n" + line)
	}
	start, _ := rpc.Parse([]byte(`{"jsonrpc":"2.0","id":0,"method":"initialize"}`))
	f.Fuzz(func(t *testing.T, input string) {
		var editor, agent, deputy sink
		r := &relay{
			Config: Config{Workspace: "/w", Events: &event.Feed{}, Emit: func(event.Event) {}, Approve: func(policy.Op, []string) bool { return true }},
			Peers:  Peers{rpc.NewStream(nil, &editor), rpc.NewStream(strings.NewReader(input), &agent), rpc.NewStream(nil, &deputy)},
			own:    "own-", asked: map[string]request{}, errands: map[string]errand{}, sessions: sessions{{id: "s"}},
		}
		if _, err := r.admit(start); err != nil {
			t.Fatal(err)
		}
		r.readAgent()
		for line := range strings.Lines(editor.String() + agent.String() + deputy.String()) {
			if _, err := rpc.Parse([]byte(line)); err != nil {
				t.Fatalf("sent %q: %v", line, err)
			}
		}
		for line := range strings.Lines(editor.String()) {
			var loose struct {
				Method string
				Result struct{ AuthMethods []struct{ Type string } }
			}
			_ = json.Unmarshal([]byte(line), &loose)
			if strings.HasPrefix(loose.Method, "fs/") || strings.HasPrefix(loose.Method, "terminal/") || bytes.Contains(rpc.Encode(loose.Result), []byte(`"terminal"`)) {
				t.Fatalf("the editor got %s", line)
			}
		}
	})
}

func TestTheAgentsTextStaysText(t *testing.T) {
	if got := inline("a `` ![](x)\n\x1b"); got != "``` a `` ![](x)\\n\\x1b ```" {
		t.Errorf("inline: %s", got)
	}
	if got := string(verbatim("```\r\n![](x)\u202e")); !strings.Contains(got, "\"````\\n```\\n![](x)\\\\u{202e}\\n````\"") {
		t.Errorf("verbatim: %s", got)
	}
}

func TestPromptsGoToTheSessionThatIsAtWork(t *testing.T) {
	r := &relay{}
	want := func(id string) {
		t.Helper()
		if got, ok := r.sessions.watched(); got != id || ok != (id != "") {
			t.Errorf("watched %q, want %q", got, id)
		}
	}
	want("")
	r.open("a", "/w")
	r.open("b", "/w")
	want("b")
	r.sessions.begin("a")
	r.open("c", "/w")
	want("a")
	r.sessions.begin("b")
	want("b")
	r.sessions.end("b")
	want("a")
}
