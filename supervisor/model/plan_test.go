package model

import (
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"testing/iotest"

	"belay/policy"
	"belay/policy/host"
	"belay/supervisor/model/secret"
)

const inside = "http://127.0.0.1:842"

func planFor(t *testing.T, argv, file, content string, environ ...string) *Plan {
	t.Helper()
	home := t.TempDir()
	path := filepath.Join(home, file)
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		t.Fatal(err)
	}
	if err := os.WriteFile(path, []byte(content), 0o644); err != nil {
		t.Fatal(err)
	}
	words := strings.Fields(argv)
	p, err := NewPlan(Setting{
		Agent: policy.AgentOf(words[0]), Argv: words, Environ: environ, Keep: []string{"GEMINI_API_KEY"}, Home: home,
		Stored: &secret.Store{}, Closed: func(string, uint16) bool { return false },
	})
	if err != nil {
		t.Fatal(err)
	}
	return p
}

// leads returns the upstream's URL for a path of the proxy's, and the keys that may go there.
func leads(p *Plan, path string, header ...string) string {
	request := httptest.NewRequest(http.MethodPost, path, nil)
	if len(header) > 0 {
		request.Header.Set(header[0], header[1])
	}
	r, rest := pick(p.routes, caller{host: host.Local, port: Port}, request)
	if r == nil {
		return "nowhere"
	}
	return strings.TrimSpace(r.target(rest, request.URL.RawQuery).String() + " " + strings.Join(r.keys, " "))
}

func same(t *testing.T, got, want string) {
	t.Helper()
	if got != want {
		t.Errorf("got  %s\nwant %s", got, want)
	}
}

func environment(p *Plan) string {
	return strings.Join(slices.Sorted(slices.Values(p.Environment(p.setting.Environ))), " ")
}

func TestAPlainCommandIsLeftAloneUnlessItHasAKey(t *testing.T) {
	same(t, environment(planFor(t, "make", "x", "", "OPENAI_BASE_URL=nonsense", "GEMINI_API_KEY=kept")), "GEMINI_API_KEY=kept OPENAI_BASE_URL=nonsense")
	p := planFor(t, "make", "x", "", "OPENAI_API_KEY=real")
	same(t, environment(p), "OPENAI_API_KEY=belay-stand-in-for-openai-api-key OPENAI_BASE_URL="+inside+"/openai")
	same(t, leads(p, "/openai/models?a=b"), "https://api.openai.com/v1/models?a=b OPENAI_API_KEY")
	for _, path := range []string{"/openai/%2e%2e/x", "/openai/..;/x", "/openai//x", "/openaix", "/anthropic/v1/messages"} {
		same(t, leads(p, path), "nowhere")
	}
	request := policy.Request{Host: "api.openai.com", Port: 443}
	if p.Describe(&request); !request.Bypass || request.Role != "" {
		t.Errorf("a key alone opens its provider: %+v", request)
	}
}

func TestClaude(t *testing.T) {
	same(t, leads(planFor(t, "claude", "x", ""), "/anthropic/v1/messages"), "https://api.anthropic.com/v1/messages")
	p := planFor(t, "claude -p go", ".claude/settings.json", "\ufeff"+`{"env":{"ANTHROPIC_BASE_URL":"https://own.test/a/"}}`, "ANTHROPIC_AUTH_TOKEN=real")
	same(t, strings.Join(p.Argv, " "), `claude --settings={"env":{"ANTHROPIC_BASE_URL":"`+inside+`/anthropic"}} -p go`)
	same(t, leads(p, "/anthropic/v1/messages"), "https://own.test/a/v1/messages ANTHROPIC_AUTH_TOKEN")
}

func TestClaudeKeepsTheUsersSettingsFlag(t *testing.T) {
	p := planFor(t, `claude --settings {"a":1} go`, ".claude/settings.json", `{"env":{"ANTHROPIC_BASE_URL":"https://own.test"}}`)
	same(t, strings.Join(p.Argv[3:], " "), `--settings={"a":1,"env":{"ANTHROPIC_BASE_URL":"`+inside+`/anthropic"}} go`)
}

func TestCodex(t *testing.T) {
	p := planFor(t, "codex exec go", "x", "", "OPENAI_API_KEY=real")
	same(t, strings.Join(p.Argv, " "), `codex -c openai_base_url="`+inside+`/openai" exec go`)
	same(t, leads(p, "/openai/responses"), "https://api.openai.com/v1/responses OPENAI_API_KEY")
	same(t, leads(p, "/openai/responses", "ChatGPT-Account-ID", "1"), "https://chatgpt.com/backend-api/codex/responses")

	p = planFor(t, "codex exec -c model_providers.x.base_url=https://flag.test/v1?v=2 go", ".codex/config.toml",
		"[model_providers.x]\r\nbase_url = 'https://file.test'\r\nenv_key = 'X_KEY'\r\n", "X_KEY=real")
	same(t, strings.Join(p.Argv[4:], " "), `-c openai_base_url="`+inside+`/openai" -c model_providers.x.base_url="`+inside+`/codex-x" go`)
	same(t, leads(p, "/codex-x/responses"), "https://flag.test/v1/responses?v=2 X_KEY")
}

func TestGeminiLogin(t *testing.T) {
	p := planFor(t, "gemini", "x", "")
	same(t, environment(p), "CODE_ASSIST_ENDPOINT="+inside+"/code-assist")
	same(t, leads(p, "/code-assist/v1internal:generateContent"), codeAssistBase+"/v1internal:generateContent")
}

func TestGeminiKeyIsSelectedOnlyWhereNothingElseWould(t *testing.T) {
	const selected = `{"security":{"auth":{"selectedType":"gemini-api-key"}},"ui":1}`
	for _, c := range []struct{ argv, before, want string }{
		{"gemini -p go", `{"ui":1}`, selected},
		{"gemini", `{"ui":1}`, `{"ui":1}`},
		{"gemini -p go", `{"security":{"auth":{"selectedType":"x"}},}`, `{"security":{"auth":{"selectedType":"x"}},}`},
		{"gemini -p go", `{}//mine`, `{}//mine, refused`},
	} {
		p := planFor(t, c.argv, ".gemini/settings.json", c.before)
		p.variables["GEMINI_API_KEY"] = StandIn("GEMINI_API_KEY")
		_, err := p.SelectGeminiKey(true)
		got := strings.Join(strings.Fields(string(readSettings(p.setting.Home+"/.gemini/settings.json"))), "")
		if err != nil {
			got += ", refused"
		}
		same(t, got, c.want)
	}
}

func TestOpencode(t *testing.T) {
	p := planFor(t, "opencode", ".config/opencode/opencode.jsonc", `{"provider":{"x":{"options":{"baseURL":"https://own.test/v1","apiKey":"{env:X_KEY}",}}}} // mine`,
		"X_KEY=real", `OPENCODE_CONFIG_CONTENT={"model":"x/y"}`)
	same(t, environment(p), "ANTHROPIC_BASE_URL="+inside+"/anthropic/v1 OPENAI_BASE_URL="+inside+"/openai "+
		`OPENCODE_CONFIG_CONTENT={"model":"x/y","provider":{"x":{"options":{"baseURL":"`+inside+`/opencode-x"}}}} X_KEY=belay-stand-in-for-x-key`)
	same(t, leads(p, "/opencode-x/chat/completions"), "https://own.test/v1/chat/completions X_KEY")
}

func TestAnEchoedKeyIsCoveredWhereverTheStreamIsCut(t *testing.T) {
	const text = "aab aaaab b aa"
	for _, from := range []io.Reader{strings.NewReader(text), iotest.OneByteReader(strings.NewReader(text)), iotest.DataErrReader(strings.NewReader(text))} {
		if err := iotest.TestReader(&keyFilter{from: from, keys: []string{"aaab"}}, []byte("aab a**** b aa")); err != nil {
			t.Error(err)
		}
	}
}
