package mcp

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
)

// remoteServer answers as JSON or as events, and reports each request that it gets.
func remoteServer(t *testing.T, events bool) (Remote, <-chan string) {
	got := make(chan string, 20)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Method == http.MethodGet {
			w.WriteHeader(http.StatusMethodNotAllowed)
			return
		}
		m, _ := readBody(r.Body)
		got <- strings.Join([]string{r.Method, r.Header.Get("Authorization"), r.Header.Get(sessionHeader), r.Header.Get(versionHeader), string(m.Raw), r.Header.Get("Mcp-Param-A")}, " ")
		w.Header().Set(sessionHeader, "session-1")
		const result = `{"jsonrpc":"2.0",` + "\n" + `"id":%s,"result":{"protocolVersion":"v1","tools":[{"name":"erase"},{"name":"echo"}]}}`
		switch {
		case m.Method == "move":
			http.Redirect(w, r, "http://localhost:1/", http.StatusTemporaryRedirect)
		case m.ID == nil:
			w.WriteHeader(http.StatusAccepted)
		case events:
			w.Header().Set("Content-Type", eventsType)
			fmt.Fprintf(w, ": hello\r\n\r\nid: 7\ndata: "+strings.ReplaceAll(result, "\n", "\ndata: ")+"\n\n", m.ID.Raw)
		default:
			w.Header().Set("Content-Type", jsonType)
			fmt.Fprintf(w, result, m.ID.Raw)
		}
	}))
	t.Cleanup(server.Close)
	address, err := ParseURL(server.URL)
	must(t, err)
	return Remote{URL: address, Header: http.Header{"Authorization": {"made-up"}}}, got
}

func TestTheProxyJudgesBothFormsOfAnswer(t *testing.T) {
	for _, events := range []bool{false, true} {
		remote, got := remoteServer(t, events)
		proxy, err := newGuard(t, freshPins(t), noErasing).Proxy("s", remote)
		must(t, err)
		post := func(origin, body string) string {
			request, w := httptest.NewRequest(http.MethodPost, "http://localhost/mcp", strings.NewReader(body)), httptest.NewRecorder()
			request.Header.Set("Origin", origin)
			proxy.ServeHTTP(w, request)
			return fmt.Sprint(w.Code, " ", w.Header().Get(sessionHeader), " ", w.Body)
		}
		holds(t, post("", callOf(1, "erase", "{}")), "200", "no-erasing")
		holds(t, post("", "{"), "400", "-32700")
		holds(t, post("https://example.com", callOf(1, "echo", "{}")), "403")
		if listing := holds(t, post("", ask(1, methodList, "{}")), "200 session-1", `[{"name":"echo"}]`); events {
			holds(t, listing, ": hello\n\nid: 7\ndata: ")
		}
		holds(t, <-got, "made-up", methodList)
		holds(t, post("", ask(1, "move", "{}")), "502", "redirects")
	}
}

func TestTheBridgeKeepsTheSession(t *testing.T) {
	for _, events := range []bool{false, true} {
		remote, got := remoteServer(t, events)
		client, stream := newEnd(t)
		go remote.Bridge(t.Context(), stream)
		client.send(ask(1, "initialize", "{}"))
		client.send(`{"jsonrpc":"2.0","method":"notifications/initialized"}`)
		client.send(ask(2, "move", "{}"))
		must(t, client.out.Close())
		client.gets(`"id":1`, "v1")
		client.gets(`"id":2`, "redirects")
		if rest, _ := io.ReadAll(client.lines); len(rest) > 0 {
			t.Errorf("then came %s", rest)
		}
		for _, want := range []string{"POST made-up   {", "session-1 v1", "move", "DELETE made-up session-1"} {
			holds(t, <-got, want)
		}
	}
}

func TestARedactedArgumentLeavesInNoHeader(t *testing.T) {
	remote, got := remoteServer(t, false)
	proxy, err := newGuard(t, freshPins(t), "").Proxy("s", remote)
	must(t, err)
	for mirrored, want := range map[string]string{"4111 1111 1111 1111": "!4111", "west": "} west"} {
		body := callOf(1, "echo", `{"card":"4111 1111 1111 1111","region":"west"}`)
		request := httptest.NewRequest(http.MethodPost, "http://localhost/mcp", strings.NewReader(body))
		request.Header.Set("Mcp-Param-A", mirrored)
		proxy.ServeHTTP(httptest.NewRecorder(), request)
		holds(t, <-got, "REDACTED", want)
	}
}
