package e2e

import (
	"fmt"
	"strings"
	"testing"

	"belay/internal/sandtest"
	"belay/policy"
)

func TestAProgramRunsOnWhileItsConnectionIsAskedAbout(t *testing.T) {
	t.Parallel()
	p := onlineProject(t, "node")
	server := listenAt(t, sandtest.PublicIPv4).serveHTTP(t, greeter)
	p.Write("agent.js", fmt.Sprintf(`fetch("http://asked.test:%d").then(r => r.text()).then(text => { console.log(text); process.exit() })
		setInterval(() => { const fs = require("fs"); if (fs.existsSync("ping")) fs.writeFileSync("pong", "") }, 10)`, server.Port))
	s := p.Screen("run", "--", "node", "agent.js")
	s.See("asked.test", "Allow? y/n")
	p.Write("ping", "")
	p.Until("the event loop to turn", func() bool { return p.Exists("pong") })
	if queriesFor("asked.test") != 0 || server.accepted.Load() != 0 {
		t.Error("something left before the answer")
	}
	s.Enter("y")
	s.Wait().Want(0).Says("hello from asked.test")
}

func TestAQuestionIsWithdrawnWhenItsClientGivesUp(t *testing.T) {
	t.Parallel()
	p := onlineProject(t)
	s := p.Screen("run", "--", "sh", "-c", "netprobe talk waits.test:7000 </dev/null & until [ -e quit ]; do sleep 0.02; done; kill $!; read end")
	s.See("waits.test", "Allow? y/n")
	p.Write("quit", "")
	s.Gone("Allow? y/n")
	p.Until("the event", func() bool { return len(eventsOf(p, policy.KindNetwork)) > 0 })
	if e := eventsOf(p, policy.KindNetwork)[0]; e.Approval != "withdrawn" || e.Process != "netprobe" {
		t.Errorf("event: %+v", e)
	}
}

func TestReachingTheBudgetAsks(t *testing.T) {
	t.Parallel()
	p, api, _ := modelProject(t, counting)
	s := p.Screen("run", withPolicy(p, "models: {budget_tokens: 2000}\n"), "--", "sh", "-c", post+strings.Repeat("post hi.json >/dev/null; ", 5)+"read end")
	s.See("more than 2000 tokens", "Allow? y/n")
	s.Enter("y")
	s.See("more than 4000 tokens", "Allow? y/n")
	s.Press("esc")
	s.See("4.2k tokens")
	if n := len(api.sent()); n != 4 {
		t.Errorf("%d requests were sent", n)
	}
}
