package wire

import (
	"net/http"
	"strings"
	"testing"

	"belay/supervisor/model/jsontree"
	"belay/supervisor/model/usage"
)

func TestRequests(t *testing.T) {
	image := strings.Repeat("QUJD", 100)
	for _, c := range []struct{ path, body, model, prompt, results, sealed string }{
		{
			"/v1/messages", `{"model":"c","messages":[{"role":"assistant","content":[{"type":"redacted_thinking","data":"x"},{"type":"tool_use","input":{"type":"thinking","signature":"x"}}]},
			{"role":"user","content":[{"type":"tool_result","content":[{"source":{"type":"base64","data":"` + image + `"}}]},{"type":"text","text":"<system-reminder>a</system-reminder>"}]}]}`,
			"c", "", "messages[1].content[0]", "messages[0].content[0] messages[1].content[0].content[0].source.data",
		},
		{
			"/v1/chat/completions", `{"model":"g","messages":[{"role":"tool","content":"x"},{"role":"user","content":"<b>fix</b> it"},{"role":"system","content":"x"}]}`,
			"g", "<b>fix</b> it", "messages[0]", "",
		},
		{
			"/responses", `{"model":"g","input":[{"type":"reasoning","encrypted_content":"x"},{"type":"function_call_output","output":"x","encrypted_content":"x"},
			{"role":"user","content":[{"type":"input_text","text":"go"},{"image_url":"data:image/png;base64,` + image + `"}]}]}`,
			"g", "go", "input[1]", "input[0] input[2].content[1].image_url",
		},
		{"/responses", `{"model":"g","input":"go"}`, "g", "go", "", ""},
		{
			"/v1beta/models/m:streamGenerateContent", `{"model":"other","contents":[{"parts":[{"functionCall":{},"thoughtSignature":"x"}]},
			{"role":"user","parts":[{"functionResponse":{"response":{"thoughtSignature":"x"}}}]}]}`,
			"m", "", "contents[1].parts[0].functionResponse", "contents[0].parts[0]",
		},
		{"/v1internal:generateContent", `{"model":"m","request":{"contents":[{"role":"user","parts":[{"text":"go"}]}]}}`, "m", "go", "", ""},
	} {
		root, err := jsontree.Parse([]byte(c.body))
		if err != nil {
			t.Fatal(err)
		}
		r := Identify(http.MethodPost, c.path, nil)
		r.Read(root)
		var results []string
		for _, n := range r.ToolResults {
			results = append(results, n.Path())
		}
		got := []string{r.Model, r.Prompt, strings.Join(results, " "), strings.Join(sealedPaths(root, r.Sealed), " ")}
		if want := []string{c.model, c.prompt, c.results, c.sealed}; strings.Join(got, "|") != strings.Join(want, "|") || !r.Generates || r.Tokens > 60 {
			t.Errorf("%s: %q and %d tokens, want %q", c.path, got, r.Tokens, want)
		}
	}
	if r := Identify(http.MethodPost, "/v1/messages/count_tokens", http.Header{"Anthropic-Version": {"1"}}); r.API != Messages || r.Generates {
		t.Errorf("a count is %+v", r)
	}
}

func sealedPaths(n *jsontree.Node, sealed map[*jsontree.Node]bool) (paths []string) {
	if sealed[n] {
		return []string{n.Path()}
	}
	for _, child := range n.Children {
		paths = append(paths, sealedPaths(child, sealed)...)
	}
	return paths
}

func replies() map[string]usage.Tokens {
	return map[string]usage.Tokens{
		"event: a\r\ndata: {\"message\":{\"usage\":{\"input_tokens\":1,\"cache_read_input_tokens\":2,\"cache_creation_input_tokens\":3,\"output_tokens\":1}}}\r\n\r\n" +
			`data:{"usage":{"input_tokens":null,"output_tokens":4}}`: {Input: 1, CacheRead: 2, CacheWrite: 3, Output: 4},
		"data: {\"usage\":null}\n\ndata: {\"usage\":{\"prompt_tokens\":6,\"completion_tokens\":4,\"prompt_tokens_details\":{\"cached_tokens\":2,\"cache_write_tokens\":3}}}\n\ndata: [DONE]\n": {
			Input: 1, CacheRead: 2, CacheWrite: 3, Output: 4,
		},
		`[{"usageMetadata":{"promptTokenCount":5}},{"response":{"usageMetadata":{"promptTokenCount":5,"cachedContentTokenCount":5,"candidatesTokenCount":1}}}]`: {CacheRead: 5, Output: 1},
		`{"content":[{"input":{"usage":{"input_tokens":9}}}],"usage":{"input_tokens":-5,"output_tokens":2}}`:                                                    {Output: 2},
	}
}

func TestReplies(t *testing.T) {
	for body, want := range replies() {
		var r Reply
		if r.Read(strings.NewReader(body), 1<<20, func(Reply) {}); r.Tokens != want {
			t.Errorf("%s: %+v", body, r.Tokens)
		}
	}
}

func FuzzFormats(f *testing.F) {
	for body := range replies() {
		f.Add(body)
	}
	f.Add(`{"messages":[{"role":"user","content":[{"type":"thinking","signature":"x","text":"<a-b></a-b>"}]}]}`)
	f.Fuzz(func(t *testing.T, body string) {
		var request Request
		root, _ := jsontree.Parse([]byte(body))
		request.Read(root)
		var reply Reply
		if reply.Read(strings.NewReader(body), 1<<20, func(Reply) {}); reply.Tokens.Sum() < 0 || request.Tokens > int64(len(body)) {
			t.Fatalf("%q counts %+v and %d", body, reply.Tokens, request.Tokens)
		}
	})
}
