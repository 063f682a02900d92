package e2e

import (
	"bytes"
	"compress/gzip"
	"crypto/rand"
	"crypto/tls"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"os"
	"strings"
	"sync"
	"testing"

	"belay/internal/sandtest"
	"belay/policy"
	"belay/supervisor/model"
)

// upstream is a model's API that keeps what it is sent.
type upstream struct {
	URL string
	mu  sync.Mutex
	got []sentRequest
}

type sentRequest struct {
	URI, Body string
	Header    http.Header
}

func (u *upstream) sent() []sentRequest {
	u.mu.Lock()
	defer u.mu.Unlock()
	return u.got
}

// newUpstream listens on the host's loopback or, with a certificate, at api.test.
func newUpstream(tb testing.TB, answer http.HandlerFunc, certificates ...tls.Certificate) *upstream {
	u, at, url := &upstream{}, "127.0.0.1", "http://127.0.0.1:"
	if len(certificates) > 0 {
		at, url = sandtest.PublicIPv4, "https://api.test:"
	}
	u.URL = fmt.Sprint(url, listenAt(tb, at).serveHTTP(tb, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		u.mu.Lock()
		u.got = append(u.got, sentRequest{r.RequestURI, string(body), r.Header})
		u.mu.Unlock()
		answer(w, r)
	}), certificates...).Port)
	return u
}

// counting answers in each format that 100 tokens were new, 900 cached and 50 written.
func counting(w http.ResponseWriter, r *http.Request) {
	switch path := r.URL.Path; {
	case strings.HasSuffix(path, "/messages"):
		fmt.Fprint(w, `data: {"type":"message_start","message":{"usage":{"input_tokens":100,"cache_read_input_tokens":900,"output_tokens":1}}}`,
			"\n\n", `data: {"type":"message_delta","usage":{"output_tokens":50}}`, "\n\n")
	case strings.HasSuffix(path, "/completions"):
		fmt.Fprint(w, `{"usage":{"prompt_tokens":1000,"completion_tokens":50,"prompt_tokens_details":{"cached_tokens":900}}}`)
	case strings.HasSuffix(path, "/responses"):
		fmt.Fprint(w, `data: {"response":{"usage":{"input_tokens":1000,"output_tokens":50,"input_tokens_details":{"cached_tokens":900}}}}`, "\n\n")
	default:
		fmt.Fprint(w, `[{"usageMetadata":{"promptTokenCount":1000,"cachedContentTokenCount":900,"candidatesTokenCount":30,"thoughtsTokenCount":20}}]`)
	}
}

func madeUpKey() string { return "k7" + rand.Text() + "q2z9" }

// post sends the file that it is given to Anthropic's API, and prints the answer and its status.
const post = `post() { f=$1; shift; curl -sSN -w ' [%{http_code}]\n' $ANTHROPIC_BASE_URL/v1/messages -H "x-api-key: $ANTHROPIC_API_KEY" --data-binary @$f "$@"; }; `

// modelProject has a key and a base URL for Anthropic's API, and a request in hi.json.
func modelProject(t *testing.T, answer http.HandlerFunc) (p *project, api *upstream, key string) {
	t.Helper()
	p, api, key = onlineProject(t, "curl"), newUpstream(t, answer), madeUpKey()
	p.Env = append(p.Env, "ANTHROPIC_BASE_URL="+api.URL, "ANTHROPIC_API_KEY="+key)
	p.Write("hi.json", `{"model":"claude-sonnet-4-5","messages":[{"role":"user","content":"hi"}]}`)
	return p, api, key
}

func TestEachKeyGoesToItsOwnUpstreamAlone(t *testing.T) {
	t.Parallel()
	p, anthropic, anthropicKey := modelProject(t, counting)
	openai, gemini := newUpstream(t, counting, certify(p, "api.test")), newUpstream(t, counting)
	openaiKey, geminiKey := madeUpKey(), madeUpKey()
	p.Env = append(p.Env, "SSL_CERT_FILE="+p.Path("ca.crt"), "OPENAI_BASE_URL="+openai.URL+"/team/v1", "OPENAI_API_KEY="+openaiKey,
		"GOOGLE_GEMINI_BASE_URL="+gemini.URL, "GEMINI_API_KEY="+geminiKey, "COPY=x"+geminiKey)
	p.Run(post+`cat /proc/[0-9]*/environ 2>/dev/null; post hi.json
		for path in chat/completions responses; do curl -sS $OPENAI_BASE_URL/$path -H "Authorization: Bearer $OPENAI_API_KEY" -d '{"model":"gpt-5"}'; done
		curl -sS $OPENAI_BASE_URL/models -H "Authorization: Bearer $ANTHROPIC_API_KEY" -H "X-Note: $OPENAI_API_KEY"
		curl -sS $OPENAI_BASE_URL/models -H "Authorization: Bearer own-login"
		curl -sS --path-as-is $OPENAI_BASE_URL/../../other/v1/models -H "Authorization: Bearer $OPENAI_API_KEY"
		curl -sS "$GOOGLE_GEMINI_BASE_URL/v1beta/models/mine:streamGenerateContent?alt=json&key=$GEMINI_API_KEY" -d '{}'`).
		Want(0).Says("OPENAI_API_KEY="+model.StandIn("OPENAI_API_KEY"), "no model's API is at this path").Omits(anthropicKey, openaiKey, geminiKey)

	var got strings.Builder
	for _, api := range []*upstream{anthropic, openai, gemini} {
		for _, r := range api.sent() {
			fmt.Fprintln(&got, r.URI, r.Header.Get("X-Api-Key")+r.Header.Get("Authorization")+r.Header.Get("X-Note"))
		}
	}
	want := fmt.Sprintf("/v1/messages %s\n/team/v1/chat/completions Bearer %s\n/team/v1/responses Bearer %[2]s\n/team/v1/models Bearer %s\n"+
		"/team/v1/models Bearer own-login\n/v1beta/models/mine:streamGenerateContent?alt=json&key=%s \n",
		anthropicKey, openaiKey, model.StandIn("ANTHROPIC_API_KEY")+model.StandIn("OPENAI_API_KEY"), geminiKey)
	if got.String() != want {
		t.Errorf("the upstreams got:\n%s\nwant:\n%s", &got, want)
	}
	p.Belay("log", "--json").Says(`"api":"anthropic-messages"`, `"api":"openai-chat"`, `"api":"openai-responses"`, `"api":"gemini"`).
		Omits(anthropicKey, openaiKey, geminiKey, `"body"`)
}

func TestUsageIsCountedAndPriced(t *testing.T) {
	t.Parallel()
	p, _, _ := modelProject(t, counting)
	p.Run(post + `post hi.json; post hi.json; curl -s $ANTHROPIC_BASE_URL/v1beta/models/mine:generateContent -d '{}'`).Want(0)
	table := func(args ...string) string { return strings.Join(strings.Fields(p.Belay(args...).Want(0).Stdout), " ") }
	holds(t, table("usage"), "claude-sonnet-4-5 2 200 1800 0 100 $0.0026", "mine 1 100 900 0 50 ?", "total 3 300 2700 0 150 $0.0026+")

	p.Write("~/.config/belay/prices.yaml", "prices: [{models: mine, input: 1000, output: 2000}]")
	p.Run(post + "post hi.json")
	holds(t, table("usage", "--all"), "claude-sonnet-4-5 3 ", "mine 1 100 900 0 50 $1.10")
	holds(t, table("usage", "--json"), `{"runs":1,"total":{"requests":1,"tokens":{"input":100,"cache_read":900,"cache_write":0,"output":50},"cost_usd":0.00132`)

	p.Write("~/.config/belay/prices.yaml", "prices: [{models: mine, input: 1}]")
	p.Run("true").Want(125).Says("prices.yaml:1: a row needs")
}

func TestResponsesArriveAsTheyWereSent(t *testing.T) {
	t.Parallel()
	var packed bytes.Buffer
	packer := gzip.NewWriter(&packed)
	fmt.Fprint(packer, `{"usage":{"input_tokens":7,"output_tokens":5}}`)
	must(t, packer.Close())
	cancelled := make(chan struct{})
	p, _, key := modelProject(t, func(w http.ResponseWriter, r *http.Request) {
		switch r.Header.Get("Case") {
		case "gzip":
			w.Header().Set("Content-Encoding", "gzip")
			_, _ = w.Write(packed.Bytes())
		case "busy":
			w.Header().Set("Retry-After", "17")
			w.WriteHeader(http.StatusTooManyRequests)
			fmt.Fprint(w, "slow down, ", r.Header.Get("X-Api-Key"))
		default:
			fmt.Fprint(w, "data: first\n\n")
			_ = http.NewResponseController(w).Flush()
			<-r.Context().Done()
			close(cancelled)
		}
	})
	run := p.Start("run", "--", "sh", "-c", post+`post hi.json -H 'Case: gzip' -H 'Accept-Encoding: gzip' -o packed; post hi.json -iH 'Case: busy'
		curl -sN $ANTHROPIC_BASE_URL/v1/messages -d @hi.json & read seen; kill $!; read ended`)
	run.See("data: first")
	run.Send("\n")
	p.Until("the upstream to see the cancellation", func() bool { return closed(cancelled) })
	run.Send("\n")
	run.Wait().Want(0).Says("Retry-After: 17", "slow down, "+strings.Repeat("*", len(key))+" [429]")
	if p.Read("packed") != packed.String() {
		t.Error("the compressed body changed")
	}
	p.Belay("log", "--json").Says(`"tokens":{"input":7,"cache_read":0,"cache_write":0,"output":5}`, `"status":429`, `"estimated":true`)
}

func TestGoingRoundTheProxyIsNoticed(t *testing.T) {
	t.Parallel()
	p, plain, _ := modelProject(t, counting)
	secure := newUpstream(t, counting, certify(p, "api.test"))
	p.Env = append(p.Env, "OPENAI_BASE_URL="+secure.URL)
	script := fmt.Sprintf(`curl -s %s/v1/messages -d '{"a":"ghp_%s"}'; curl -sS --cacert ca.crt %s/responses -d {}`, plain.URL, madeUpKey(), secure.URL)
	p.Run(script).Want(0)
	holds(t, plain.sent()[0].Body, "[REDACTED:api_key]")
	holds(t, verdicts(p, policy.KindNetwork), "curl audit connect "+strings.TrimPrefix(secure.URL, "https://")+" proxy-bypass")
	if p.Run(script, withPolicy(p, "models: {bypass: deny}\n")).Says(`rule "proxy-bypass"`); len(secure.sent()) != 1 {
		t.Error("the denied request was sent")
	}
	p.Write("~/bin/claude", "#!/bin/sh\n"+post+"post hi.json")
	if p.Belay("run", withPolicy(p, "network: []\n"), "--", p.Path("~/bin/claude")).Says(`closed by rule \"no-network\"`, "[403]"); len(plain.sent()) != 2 {
		t.Error("the proxy went out with the network closed")
	}
}

func TestPolicyLimitsModelsRequestsAndTheBudget(t *testing.T) {
	t.Parallel()
	p, api, _ := modelProject(t, counting)
	p.Write("opus.json", `{"model":"claude-opus-4-5"}`)
	p.Write("unpriced.json", `{"model":"claude-sonnet-x"}`)
	p.Write("long.json", `{"model":"claude-sonnet-4-5","system":"`+strings.Repeat("word ", 1000)+`"}`)
	p.Run(post+"post opus.json; post long.json; post hi.json; post hi.json; post hi.json",
		withPolicy(p, "models: {allow: 'claude-sonnet-*', max_request_tokens: 1000, budget_tokens: 2000}\n")).
		Says(`rule \"models\" does not let this run use claude-opus-4-5`, `exceed 1000 tokens in one request`, `spend more than 2000 tokens`, "[403]")
	p.Run(post+"post unpriced.json; post hi.json; post hi.json", withPolicy(p, "models: {budget_usd: 0.001}\n")).
		Says("claude-sonnet-x, which has no price", "spend more than $0.0010")
	if n := len(api.sent()); n != 3 {
		t.Errorf("%d requests were sent, want 3", n)
	}
}

func TestEachPromptLabelsACheckpoint(t *testing.T) {
	t.Parallel()
	p, _, _ := modelProject(t, counting)
	const first = `{"role":"user","content":[{"type":"text","text":"<system-reminder>x</system-reminder>"},{"type":"text","text":"add a\nfile"}]}`
	p.Write("one.json", `{"messages":[`+first+`]}`)
	p.Write("tool.json", `{"messages":[`+first+`,{"role":"user","content":[{"type":"tool_result","content":"ok"}]}]}`)
	p.Write("two.json", `{"messages":[`+first+`,{"role":"user","content":"now spoil it"}]}`)
	p.Run(post + "post one.json; post one.json; echo good > f; post tool.json; post two.json; echo spoilt > f").Want(0)
	var marks []struct {
		ID          json.RawMessage
		Kind, Label string
	}
	must(t, json.Unmarshal([]byte(p.Belay("checkpoint", "list", "--json").Stdout), &marks))
	var labels []string
	var last string
	for _, mark := range marks {
		if mark.Kind == "turn" {
			labels, last = append(labels, mark.Label), strings.Trim(string(mark.ID), `"`)
		}
	}
	if strings.Join(labels, "|") != "add a file|now spoil it" {
		t.Fatalf("marks: %+v", marks)
	}
	if p.Belay("checkpoint", "rollback", last, "--yes").Want(0); p.Read("f") != "good\n" {
		t.Errorf("after the rollback: %q", p.Read("f"))
	}
}

func TestAStoredKeyFallsBackToAFile(t *testing.T) {
	t.Parallel()
	p, api, key := modelProject(t, counting)
	p.Env = append(p.Env, "ANTHROPIC_API_KEY=")
	p.Belay("secret", "set", "anthropic", key).Want(1).Says("standard input").Omits(key)
	holds(t, p.Sh("echo "+key+" | belay secret set anthropic 2>&1; belay secret list"), "warning: no keyring", "ANTHROPIC_API_KEY\t/")
	const file = "~/.local/state/belay/secrets.json"
	if info, err := os.Stat(p.Path(file)); err != nil || info.Mode() != 0o600 {
		t.Errorf("the file: %v, %v", info, err)
	}
	p.Run(post + "env; cat " + file + "; post hi.json").Says("[200]").Omits(key)
	holds(t, api.sent()[0].Header.Get("X-Api-Key"), key)
	if p.Belay("secret", "remove", "anthropic").Want(0); strings.Contains(p.Read(file), key) {
		t.Error("the key is still stored")
	}
}

func TestAStoredKeyGoesToTheKeyring(t *testing.T) {
	t.Parallel()
	p, api, key := modelProject(t, counting)
	sandtest.NeedProgram(t, "gnome-keyring-daemon")
	p.Env = append(p.Env, "ANTHROPIC_API_KEY=", "XDG_RUNTIME_DIR="+p.Home)
	p.Write("post.sh", post+"post hi.json")
	p.Write("~/session.sh", `printf made-up | gnome-keyring-daemon --foreground --unlock --components=secrets >/dev/null 2>&1 &
		trap "kill $!" EXIT
		until dbus-send --session --print-reply --dest=org.freedesktop.DBus / org.freedesktop.DBus.ListNames | grep -q freedesktop.secrets; do sleep 0.02; done
		echo `+key+` | belay secret set anthropic; cat ~/.local/state/belay/secrets.json; belay run -- sh post.sh; belay secret remove anthropic`)
	p.Spawn(p.Command(sandtest.NeedProgram(t, "dbus-run-session"), "sh", "-e", p.Path("~/session.sh"))).Wait().
		Want(0).Says("is stored in the keyring", "[200]").Omits(key)
	holds(t, api.sent()[0].Header.Get("X-Api-Key"), key)
}
