//go:build agents

package e2e

import (
	"encoding/base64"
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/klauspost/compress/zstd"

	"belay/internal/mockmodel"
	"belay/internal/sandtest"
)

// playProvider puts the mock, over TLS, where a provider's own host would be.
func playProvider(t *testing.T, p *project, name string, steps ...mockmodel.Step) *mockmodel.Model {
	t.Helper()
	must(t, nameServer())
	impersonated.Store(new(" " + name + "."))
	t.Cleanup(func() { impersonated.Store(new(string)) })
	mock := mockmodel.New(agentDone, steps...)
	listenAt(t, sandtest.PublicIPv4+":443").serveHTTP(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Content-Encoding") == "zstd" {
			plain, _ := zstd.NewReader(r.Body)
			defer plain.Close()
			r.Body = io.NopCloser(plain)
		}
		mock.ServeHTTP(w, r)
	}), certify(p, name))
	p.Env = append(p.Env, "SSL_CERT_FILE="+p.Path("ca.crt"))
	return mock
}

func chatGPTLogin(token string) string {
	claims := base64.RawURLEncoding.EncodeToString([]byte(`{"exp":4000000000,"https://api.openai.com/auth":{"chatgpt_account_id":"a","chatgpt_plan_type":"plus"}}`))
	return fmt.Sprintf(`{"last_refresh":%q,"tokens":{"id_token":"e30.%s.x","access_token":"e30.%[2]s.%s","refresh_token":"r","account_id":"a"}}`,
		time.Now().Format(time.RFC3339), claims, token)
}

func TestAgentsReachTheirProvidersThroughTheProxy(t *testing.T) {
	key := madeUpKey()
	for name, c := range map[string]struct{ agent, host, path, variable, file, login string }{
		"claude":   {"claude", "api.anthropic.com", "/v1/messages", "ANTHROPIC_API_KEY", "", ""},
		"codex":    {"codex", "api.openai.com", "/v1/responses", "CODEX_API_KEY", "", ""},
		"gemini":   {"gemini", "generativelanguage.googleapis.com", "/v1beta/models/", "GEMINI_API_KEY", "", ""},
		"opencode": {"opencode", "api.anthropic.com", "/v1/messages", "ANTHROPIC_API_KEY", "", ""},
		"claude login": {"claude", "api.anthropic.com", "/v1/messages", "", "~/.claude/.credentials.json",
			`{"claudeAiOauth":{"accessToken":"` + key + `","expiresAt":4000000000000,"scopes":["user:inference"]}}`},
		"codex login": {"codex", "chatgpt.com", "/backend-api/codex/responses", "", "~/.codex/auth.json", chatGPTLogin(key)},
	} {
		t.Run(name, func(t *testing.T) {
			a, p, token := agentNamed(c.agent), agentProject(t), madeUpToken()
			p.Write("notes.txt", "deploy with "+token+"\n")
			mock := playProvider(t, p, c.host, mockmodel.Run("sh look.sh"))
			p.Write("look.sh", "cat notes.txt; cat /proc/[0-9]*/environ > seen 2>/dev/null; true")
			p.Env = append(p.Env, "GEMINI_CLI_TRUST_WORKSPACE=true", "npm_config_fetch_retries=0")
			if c.file == "" {
				p.Env = append(p.Env, c.variable+"="+key)
			} else {
				p.Write(c.file, c.login)
			}
			p.runHeadless(a.argv(a.unasked, a.headless)).Want(0).Says(agentDone)

			if seen := p.Read("seen"); strings.Contains(seen, key) || !strings.Contains(seen, "127.0.0.1:842") {
				t.Error("the key is in the sandbox, or the proxy's address is not")
			}
			if modelSaw(mock, token) || !modelSaw(mock, "deploy with [REDACTED:api_key]") {
				t.Errorf("the token was not redacted: %q", lastResults(mock))
			}
			for _, r := range mock.Requests() {
				if len(r.Results) > 0 {
					holds(t, r.Path+fmt.Sprint(r.Header), c.path, key)
				}
			}
			p.Belay("usage", "--json").Says(`"unpriced":0,"estimated":0`).Omits(`"requests":0`)
			if marks := p.Belay("checkpoint", "list", "--json").Stdout; strings.Count(marks, `"turn"`) != 1 || !strings.Contains(marks, `"go"`) {
				t.Errorf("marks: %s", marks)
			}
		})
	}
}
