package api

import (
	"bufio"
	"context"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"io"
	"maps"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"belay/approval"
	"belay/approval/enrol"
	"belay/policy"
	"belay/settings"
	"belay/supervisor/event"
)

const (
	list    = "GET /v1/requests"
	submit  = "POST /v1/requests"
	resolve = "POST /v1/requests/{id}/resolve"
	allow   = `{"decision":"allow"}`
)

func TestEveryRouteAgainstEveryRole(t *testing.T) {
	var served []string
	for _, each := range routes() {
		served = append(served, each.pattern)
	}
	if described := slices.Sorted(maps.Keys(spec().operations())); !slices.Equal(described, slices.Sorted(slices.Values(served))) {
		t.Fatalf("described: %v\nserved: %v", described, served)
	}
	bodies := map[string]string{
		submit: `{"op":"exec","target":"ls"}`, resolve: allow, "POST /v1/checkpoints": `{"label":"x"}`, "PUT /v1/policy": `{"text":""}`,
	}
	r := newRig(t).start()
	r.keys["nobody"], r.keys["a guesser"] = "", enrol.APIKeyPrefix+"guess"
	for pattern, op := range spec().operations() {
		for role, key := range r.keys {
			request, _ := r.ask(policy.FactorConfirm)
			held := approval.Held{Grant: approval.Grant{Target: "x"}, Scope: approval.ThisRun}
			r.must(r.Desk.Grants.Add(held))
			id := request.ID
			if strings.Contains(pattern, "grants") {
				id = held.ID()
			}
			status, text := r.call(key, pattern, id, bodies[pattern])
			got, want := status/100*100, 200
			if !slices.Contains(op.Roles, role) {
				if got, want = status, 403; role.Check() != nil {
					want = 401
				}
				if waiting, _ := r.Desk.Requests(); len(waiting) != 1 || len(r.Desk.Grants.List()) != 1 {
					t.Errorf("%s by %s took effect", pattern, role)
				}
			}
			if got != want {
				t.Errorf("%s by %s: %d %s", pattern, role, status, text)
			}
			r.Desk.Queue.Withdraw(func(approval.Question) bool { return true })
		}
	}
	if slices.Contains(spec().operations()[resolve].Roles, enrol.Agent) || !slices.Equal(spec().operations()["PUT /v1/policy"].Roles, []enrol.Role{enrol.Admin}) {
		t.Error("an agent may approve, or others than an admin may set the policy")
	}
}

func TestASubmitterSeesItsOwnAndCannotApproveThem(t *testing.T) {
	r := newRig(t).start()
	r.ask(policy.FactorMath)
	var calls sync.WaitGroup
	for i, role := range []enrol.Role{enrol.Agent, enrol.Admin} {
		calls.Go(func() { r.want(200, `"refused"`)(r.call(r.keys[role], submit, "", `{"op":"exec","target":"ask"}`)) })
		r.waiting(2 + i)
	}
	all := r.waiting(3)
	if _, text := r.call(r.keys[enrol.Agent], list, "", ""); strings.Count(text, `"id"`) != 1 || !strings.Contains(text, all[1].ID) || strings.Contains(text, "challenge") {
		t.Errorf("the agent sees %s", text)
	}
	r.want(403, "of their own")(r.call(r.keys[enrol.Admin], resolve, all[2].ID, allow))
	for _, each := range all {
		r.want(204, "")(r.call(r.keys[enrol.Approver], resolve, each.ID, `{"decision":"deny"}`))
	}
	calls.Wait()

	ctx, hangUp := context.WithCancel(t.Context())
	go func() { r.waiting(1); hangUp() }()
	if response, err := r.open(ctx, r.keys[enrol.Agent], submit, "", `{"op":"exec","target":"ask"}`); err == nil {
		t.Errorf("the call did not wait: %v", response.Body.Close())
	}
	r.waiting(0)
}

func TestARulesFactorHolds(t *testing.T) {
	r := newRig(t).start()
	key := r.keys[enrol.Admin]
	for factor, code := range map[policy.Factor]string{policy.FactorMath: "wrong_proof", policy.FactorTOTP: "wrong_proof", policy.FactorWebAuthn: "touch_needed"} {
		request, _ := r.ask(factor)
		r.want(403, code)(r.call(key, resolve, request.ID, allow))
	}
	r.waiting(3)
	request, outcome := r.ask(policy.FactorMath)
	var a, b int
	_, err := fmt.Sscanf(request.Challenge, "%d + %d =", &a, &b)
	r.must(err)
	r.want(204, "")(r.call(key, resolve, request.ID, fmt.Sprintf(`{"decision":"allow","scope":"run","proof":"%d"}`, a+b)))
	if got := <-outcome; got.Ending != approval.Approved || got.By != "key:admin" || got.Factor != policy.FactorMath {
		t.Errorf("%+v", got)
	}
	r.want(200, `"factor":"math"`)(r.call(key, "GET /v1/grants", "", ""))
}

func TestTheFirstAnswerWins(t *testing.T) {
	r := newRig(t).start()
	request, outcome := r.ask(policy.FactorConfirm)
	won := make(chan approval.Ending, 10)
	var calls sync.WaitGroup
	for range 5 {
		for body, ending := range map[string]approval.Ending{allow: approval.Approved, `{"decision":"deny"}`: approval.Refused} {
			calls.Go(func() {
				if status, text := r.call(r.keys[enrol.Approver], resolve, request.ID, body); status == http.StatusNoContent {
					won <- ending
				} else {
					r.want(409, "gone")(status, text)
				}
			})
		}
	}
	if calls.Wait(); len(won) != 1 || <-won != (<-outcome).Ending {
		t.Error("the outcome is not that of exactly one answer")
	}
}

func TestBadInputChangesNothing(t *testing.T) {
	r := newRig(t).start()
	request, _ := r.ask(policy.FactorConfirm)
	key := r.keys[enrol.Admin]
	for _, body := range []string{
		"", "null", "[]", "{}", allow + allow, `{"decision":"ask"}`, `{"decision":"allow","scope":"ever"}`, `{"decision":"allow","factor":"confirm"}`,
		`{"decision":"deny","message":"` + strings.Repeat("x", 1001) + `"}`, strings.Repeat("[", 100_000),
	} {
		r.want(400, "invalid")(r.call(key, resolve, request.ID, body))
	}
	r.want(413, "too_large")(r.call(key, resolve, request.ID, allow+strings.Repeat(" ", maxBody)))
	r.want(409, "gone")(r.call(key, resolve, "wxyz-1", allow))
	r.want(404, "not_found")(r.call(key, "DELETE /v1/grants/{id}", "none", ""))
	r.want(400, "target")(r.call(key, submit, "", `{"op":"exec"}`))
	r.want(400, "seq")(r.call(key, "GET /v1/events", "", "", "Last-Event-ID", "x"))
	r.want(204, "")(r.call(key, resolve, request.ID, allow))
}

func TestTheStreamResumesAndEndsWithItsKey(t *testing.T) {
	r := newRig(t).start()
	r.Events.Add(event.Event{Target: "old"})
	response, err := r.open(t.Context(), r.keys[enrol.Approver], "GET /v1/events", "", "", "Last-Event-ID", "1")
	r.must(err)
	defer response.Body.Close()
	lines := bufio.NewReader(response.Body)
	next := func(want ...string) {
		t.Helper()
		for _, text := range append(want, "\n") {
			if line, err := lines.ReadString('\n'); !strings.Contains(line, text) {
				t.Fatalf("got %q, %v; want %q", line, err, text)
			}
		}
	}
	next("event: requests", "data: []")
	r.Events.Add(event.Event{Target: "a\n\nevent: forged"})
	next("id: 2", "event: event", `"a\n\nevent: forged"`)
	request, _ := r.ask(policy.FactorConfirm)
	next("event: requests", request.ID)
	r.must(r.Enrolments.RemoveKey("approver"))
	r.Events.Add(event.Event{Target: "not for them"})
	if rest, err := io.ReadAll(lines); len(rest) > 0 || err != nil {
		t.Errorf("after the key's removal: %q, %v", rest, err)
	}
}

func TestLimits(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var l limits
		admitted := func(name string, hold bool) (n int) {
			for leave, ok := l.admit(name); ok; leave, ok = l.admit(name) {
				if n++; !hold {
					leave()
				}
			}
			return n
		}
		burst, open := admitted("a", false), admitted("b", true)
		if time.Sleep(time.Second); burst != 100 || open != 16 || admitted("a", false) != 10 {
			t.Error(burst, open)
		}
		for i := range 2 * maxTracked {
			if leave, ok := l.admit(strconv.Itoa(i)); ok {
				leave()
			}
		}
		if time.Sleep(time.Minute); len(l.uses) > maxTracked || admitted("new", false) == 0 {
			t.Errorf("%d are tracked", len(l.uses))
		}
	})
}

func TestAFloodStopsOnlyItsSender(t *testing.T) {
	r := newRig(t).start()
	for _, key := range []string{"guess", r.keys[enrol.Agent]} {
		for n, status := 0, 0; status != http.StatusTooManyRequests; n++ {
			if status, _ = r.call(key, list, "", ""); n > 50*callBurst {
				t.Fatal("no limit")
			}
		}
	}
	r.want(200, "[]")(r.call(r.keys[enrol.Approver], list, "", ""))
}

func TestASlowClientIsCutOff(t *testing.T) {
	r := newRig(t).startWith(100 * time.Millisecond)
	for _, sent := range []string{"", "GET /v1/req", "POST /v1/requests HTTP/1.1\r\nHost: x\r\nX-Api-Key: " + r.keys[enrol.Agent] + "\r\nContent-Length: 9\r\n\r\n{"} {
		conn, err := net.Dial("tcp", strings.TrimPrefix(r.server.URL, "http://"))
		r.must(err)
		r.must(conn.SetDeadline(time.Now().Add(time.Minute)))
		_, _ = io.WriteString(conn, sent)
		if _, err := io.ReadAll(conn); os.IsTimeout(err) {
			t.Errorf("%q was waited for", sent)
		}
		_ = conn.Close()
	}
}

func TestAnyHostButTheLoopbackNeedsTLS(t *testing.T) {
	r := newRig(t)
	lender := httptest.NewTLSServer(nil)
	lender.Close()
	pair := lender.TLS.Certificates[0]
	key, err := x509.MarshalPKCS8PrivateKey(pair.PrivateKey)
	r.must(err)
	both := slices.Concat(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: pair.Certificate[0]}), pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key}))
	outside := filepath.Join(t.TempDir(), "api.pem")
	r.must(os.WriteFile(outside, both, 0o600))
	r.must(os.WriteFile(filepath.Join(r.ConfigDir, "api.pem"), both, 0o600))

	for want, spoil := range map[string]func(*Config){
		"0.0.0.0:0 without TLS": func(c *Config) { c.Settings.Listen = "0.0.0.0:0" },
		" :0 without TLS":       func(c *Config) { c.Settings.Listen = ":0" },
		"no host and port":      func(c *Config) { c.Settings.Listen = "7433" },
		"only one file":         func(c *Config) { c.Settings.TLS.Cert = "api.pem" },
		"move it into":          func(c *Config) { c.Settings.TLS = settings.TLS{Cert: outside, Key: outside} },
		"has no key":            func(c *Config) { c.Enrolments = enrol.In(t.TempDir()) },
	} {
		c := r.Config
		spoil(&c)
		if _, err := Listen(c); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
	r.Settings.Listen, r.Settings.TLS, r.client = "0.0.0.0:0", settings.TLS{Cert: "api.pem", Key: "api.pem"}, lender.Client()
	r.start()
	r.server.URL = "https://127.0.0.1" + r.server.URL[strings.LastIndex(r.server.URL, ":"):]
	r.want(200, "[]")(r.call(r.keys[enrol.Approver], list, "", ""))
}
