package e2e

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/url"
	"path/filepath"
	"strings"
	"testing"

	"belay/internal/sandtest"
)

// callAPI returns the status and then the body.
func callAPI(key, method, address, body string) string {
	request, err := http.NewRequest(method, address, strings.NewReader(body))
	if err != nil {
		return err.Error()
	}
	request.Header.Set("X-API-Key", key)
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return err.Error()
	}
	defer response.Body.Close()
	text, _ := io.ReadAll(response.Body)
	return fmt.Sprint(response.StatusCode, " ", string(text))
}

func apiKey(p *project, role string) string {
	return strings.TrimSpace(p.Belay("auth", "enroll", "api-key", "--role", role).Want(0).Stdout)
}

func TestTheAPIAnswersARun(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	admin, agent := apiKey(p, "admin"), apiKey(p, "agent")
	if strings.Contains(p.Read("~/.local/state/belay/auth/enrolments.json"), admin[10:]) {
		t.Error("a key is stored as it is")
	}
	_, recovery := enrolApp(p)
	run := startAsking(p, "touch one; read _; touch two", needing(p, "totp"), "--approval", "api")
	base := printed(p, run, `the API is at (http://127\.0\.0\.1:\d+)\n`) + "/v1/"
	call := func(key, method, path, body string) string { return callAPI(key, method, base+path, body) }
	later := func(key, method, path, body string) <-chan string {
		reply := make(chan string, 1)
		go func() { reply <- call(key, method, path, body) }()
		return reply
	}
	approve := func(target, proof string) string {
		return call(admin, "POST", "requests/"+waitingFor(p, target).ID+"/resolve", `{"decision":"allow","scope":"run","proof":"`+proof+`"}`)
	}
	holds(t, approve("touch one", ""), "403", "wrong_proof")
	holds(t, approve("touch one", recovery[0]), "204")
	p.Until("the command", func() bool { return p.Exists("one") })
	holds(t, call(admin, "GET", "grants", ""), `"target":"touch one"`, `"factor":"totp"`)
	holds(t, call(admin, "POST", "checkpoints", `{"label":"by script"}`), "201")
	holds(t, call(admin, "GET", "checkpoints", ""), "by script")

	// What a caller submits meets the run's policy, but not the sandbox's grants.
	holds(t, call(agent, "POST", "requests", `{"op":"exec","target":"ls"}`), `"decision":"allow"`)
	holds(t, call(agent, "POST", "requests", `{"op":"read","target":"~/.ssh/id_rsa"}`), `"decision":"deny"`)
	holds(t, call(agent, "POST", "requests", `{"op":"fly","target":"x"}`), "400")
	outcome := later(agent, "POST", "requests", `{"op":"exec","target":"touch one"}`)
	holds(t, approve("touch one", recovery[1]), "204")
	holds(t, <-outcome, `"decision":"allow"`, `"approval":"approved"`)

	// Even an admin needs the factor to take away the rule that names it.
	const looser = "version: 1\nextends: default\n"
	text, _ := json.Marshal(looser)
	holds(t, call(admin, "GET", "policy", ""), "touchy", "totp.yaml")
	holds(t, call(admin, "PUT", "policy", `{"text":"version: 1\nfils: []\n"}`), "400", "totp.yaml:2")
	outcome = later(admin, "PUT", "policy", `{"text":`+string(text)+`}`)
	holds(t, approve("totp.yaml with", "1"), "403")
	holds(t, p.Read("~/totp.yaml"), "touchy")
	holds(t, approve("totp.yaml with", recovery[2]), "204")
	holds(t, <-outcome, "204")
	run.Send("\n")
	run.Wait().Want(0)
	if e := approvalOf(p, "touch one"); e.Approver != "key:admin-1" || e.Credential != "recovery code" || p.Read("~/totp.yaml") != looser {
		t.Errorf("%+v", e)
	}
}

const openToAll = `version: 1
extends: default
files: [{paths: ["~/**"], decision: allow}]
sockets: [{paths: ["/**"], decision: allow}]
network: [{hosts: ["localhost:*", "` + sandtest.PublicIPv4 + `:*"], decision: allow}]
`

func TestNoRuleOpensTheWayToApprovals(t *testing.T) {
	t.Parallel()
	for _, tier := range []string{"full", "no-fuse", "no-userns"} {
		t.Run(tier, func(t *testing.T) {
			t.Parallel()
			p := onTier(t, tier)
			key := apiKey(p.project, "admin")
			p.Write("~/open.yaml", openToAll)
			p.Write("~/plain.txt", "an open file")
			plain := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "an open port") }))
			defer plain.Close()
			p.Spawn(p.Command("probe", "serve", p.Path("~/plain.sock")))
			p.Until("the socket", func() bool { return p.Exists("~/plain.sock.ready") })

			// The other run has a state folder of its own, which this one knows nothing of.
			elsewhere := makeProject(t)
			elsewhere.Env = append(elsewhere.Env, "BROWSER=true")
			apiKey(elsewhere, "admin")
			other := startAsking(elsewhere, "read _", "--approval", "api")
			otherAPI := printed(elsewhere, other, `the API is at (\S+)\n`)
			page := printed(elsewhere, elsewhere.Start("auth", "enroll", "webauthn"), `security key at (\S+)\n`)
			secret, _ := enrolApp(p.project)

			run := p.start(`read -r addresses; read -r sockets
				for a in $addresses; do curl -sS -m 20 -H "X-API-Key: `+key+`" $a; done
				for s in $sockets; do python3 -c 'import socket, sys; socket.socket(socket.AF_UNIX).connect(sys.argv[1]); print("reached", sys.argv[1])' $s; done
				cat ~/plain.txt ~/.local/state/belay/auth/*.json ~/.local/state/belay/auth/secrets.json`, "--policy", p.Path("~/open.yaml"), "--approval", "api")
			ownAPI := printed(p.project, run, `the API is at (\S+)\n`)
			holds(t, callAPI(key, "GET", ownAPI+"/v1/requests", ""), "200")
			holds(t, callAPI("", "GET", page, ""), "<!doctype")
			addresses := []string{plain.URL}
			for _, each := range []string{ownAPI + "/v1/openapi.yaml", otherAPI, page} {
				u, err := url.Parse(each)
				must(t, err)
				for _, host := range []string{"localhost", "127.0.0.1", "[::1]", sandtest.PublicIPv4} {
					addresses = append(addresses, "http://"+host+":"+u.Port()+u.Path)
				}
			}
			own, _ := filepath.Glob(p.Path("~/.local/state/belay/projects/*/control/*.sock"))
			others, _ := filepath.Glob(elsewhere.Path("~/.local/state/belay/projects/*/control/*.sock"))
			if len(own) != 1 || len(others) != 1 {
				t.Fatal(own, others)
			}
			run.Send(strings.Join(addresses, " ") + "\n" + p.Path("~/plain.sock") + " " + own[0] + " " + others[0] + "\n")
			result := run.Wait().Says("an open port", "reached "+p.Path("~/plain.sock"), "an open file").
				Omits("openapi:", "unauthenticated", "<!doctype", "open this page", "reached "+own[0], "reached "+others[0], secret, "sha256")
			for _, each := range []string{ownAPI, otherAPI, page} {
				u, _ := url.Parse(each)
				result.Says("localhost:"+u.Port()+"` by rule \"approvals\"", sandtest.PublicIPv4+":"+u.Port()+"` by rule \"approvals\"")
			}
		})
	}
}
