package e2e

import (
	"encoding/json"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/pquerna/otp/totp"

	"belay/internal/sandtest"
	"belay/policy"
	"belay/supervisor/control"
	"belay/supervisor/event"
)

// needing makes touch ask with a factor, and returns the flag for that policy.
func needing(p *project, factor string) string {
	p.Write("~/"+factor+".yaml", "version: 1\nextends: default\ncommands:\n  - {name: touchy, match: [touch], decision: ask, reason: it leaves a mark, factor: "+factor+"}\n")
	return "--policy=" + p.Path("~/"+factor+".yaml")
}

func startAsking(p *project, script string, flags ...string) *process {
	p.Write("agent", "#!/bin/sh\n"+script+"\n")
	return p.Start(slices.Concat([]string{"run"}, flags, []string{"--", "./agent"})...)
}

// printed waits for a match in a process's output, and returns its last group.
func printed(p *project, from *process, pattern string) string {
	p.t.Helper()
	var groups []string
	if !eventually(func() bool {
		groups = regexp.MustCompile(pattern).FindStringSubmatch(from.Output())
		return groups != nil
	}) {
		p.t.Fatalf("waited in vain for %s in:\n%s", pattern, from.Output())
	}
	return groups[len(groups)-1]
}

// waitingFor waits until a request with that target is listed.
func waitingFor(p *project, target string) (request control.Request) {
	p.t.Helper()
	p.Until("a request for "+target, func() bool {
		var all []control.Request
		must(p.t, json.Unmarshal([]byte(p.Belay("approvals", "list", "--json").Want(0).Stdout), &all))
		i := slices.IndexFunc(all, func(r control.Request) bool { return strings.Contains(r.Target, target) })
		if i >= 0 {
			request = all[i]
		}
		return i >= 0
	})
	return request
}

// answering runs belay with one line on its standard input.
func answering(p *project, line string, args ...string) result {
	p.t.Helper()
	cmd := p.Start(args...)
	cmd.Send(line + "\n")
	return cmd.Wait()
}

func approvalOf(p *project, target string) event.Event {
	p.t.Helper()
	for _, e := range p.Events() {
		if e.Target == target && e.Approval != "" {
			return e
		}
	}
	p.t.Fatalf("no event of an approval for %s", target)
	return event.Event{}
}

// codeOf is the app's code that many steps from now.
func codeOf(secret string, steps int) string {
	code, _ := totp.GenerateCode(secret, time.Now().Add(time.Duration(steps)*30*time.Second))
	return code
}

// enrolApp uses the present code, which leaves the next step's and the recovery codes.
func enrolApp(p *project) (secret string, recovery []string) {
	p.t.Helper()
	enrol := p.Start("auth", "enroll", "totp")
	secret = printed(p, enrol, `the secret (\w+)\n`)
	enrol.Send("none\n" + codeOf(secret, 0) + "\n")
	return secret, strings.Fields(enrol.Wait().Want(0).Says("▄", "Wrong code", "Enrolled").Stdout)
}

func TestASecondTerminalAnswersAHeadlessRun(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	// The floor raises the rule's confirm to a sum.
	run := startAsking(p, "touch one; touch two; touch two; read _; touch one", needing(p, "confirm"), "--approval", "math")
	id := printed(p, run, "waiting for `belay approvals approve (\\S+)`: \\$ touch one")
	p.Belay("approvals", "list").Want(0).Says(id+"  $ touch one", "it leaves a mark", "touchy", "math, within")
	answering(p, "", "approvals", "approve", id).Want(1).Says("no answer")
	answering(p, "1", "approvals", "approve", id).Want(1).Says("wrong answer")
	if p.Exists("one") {
		t.Fatal("the command ran unapproved")
	}
	terms := strings.Fields(waitingFor(p, "touch one").Challenge)
	a, _ := strconv.Atoi(terms[0])
	b, _ := strconv.Atoi(terms[2])
	answering(p, strconv.Itoa(a+b), "approvals", "approve", id, "--scope", "run").Want(0).Says("approved")
	p.Belay("approvals", "deny", id).Want(1).Says("no request")

	p.Belay("approvals", "deny", waitingFor(p, "touch two").ID, "--message", "leave it").Want(0)
	printed(p, run, `held back.*the user says: leave it`)

	row := strings.Fields(strings.Split(p.Belay("grants", "list").Want(0).Says("run", "math", "exec touch one").Stdout, "\n")[1])
	p.Belay("grants", "revoke", row[0]).Want(0)
	p.Belay("grants", "revoke", row[0]).Want(1).Says("no grant")
	run.Send("\n")
	p.Belay("approvals", "approve", "--scope", "ever", waitingFor(p, "touch one").ID).Want(1).Says("unknown scope")
	p.Belay("approvals", "deny", waitingFor(p, "touch one").ID).Want(0)
	run.Wait().Want(126)

	e := approvalOf(p, "touch one")
	if !p.Exists("one") || p.Exists("two") || e.Approver != "terminal:uid "+strconv.Itoa(os.Getuid()) || e.Factor != policy.FactorMath || e.Scope != "run" || e.WaitedMS <= 0 {
		t.Errorf("%+v", e)
	}
	p.Belay("approvals", "list").Want(0).Says("nothing waits")
}

func TestWhatIsNotEnrolledStopsTheStart(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	p.Run("echo ran", "--approval", "webauthn").Want(125).Says("belay auth enroll webauthn").Omits("ran\n")
	p.Run("echo ran", needing(p, "totp")).Want(125).Says("totp.yaml:4: totp is not enrolled").Omits("ran\n")
	p.Run("echo ran", "--approval", "api").Want(125).Says("belay auth enroll api-key").Omits("ran\n")
	p.Run("touch x", needing(p, "totp"), "--approval", "deny").Want(126).Says("nobody can be asked")

	p.Write("~/.config/belay/config.yaml", "approval: {timeout: 50ms}\n")
	p.Run("touch x", needing(p, "confirm"), "--approval", "confirm").Want(126).Says("timed out")
}

func TestAGrantRemembersItsFactor(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	_, recovery := enrolApp(p)
	run := startAsking(p, "touch x", needing(p, "confirm"), "--approval", "confirm")
	p.Belay("approvals", "approve", "--scope", "project", waitingFor(p, "touch x").ID).Want(0)
	run.Wait().Want(0)
	p.Run("touch x", needing(p, "confirm")).Want(0)
	p.Run("touch x", needing(p, "totp")).Want(126).Says("needs approval")

	run = startAsking(p, "touch x", needing(p, "totp"), "--approval", "confirm")
	answering(p, recovery[0], "approvals", "approve", "--scope", "project", waitingFor(p, "touch x").ID).Want(0)
	run.Wait().Want(0)
	p.Run("touch x", needing(p, "totp")).Want(0)

	var grants []control.Grant
	must(t, json.Unmarshal([]byte(p.Belay("grants", "list", "--json").Want(0).Stdout), &grants))
	if len(grants) != 1 || grants[0].Factor != policy.FactorTOTP {
		t.Fatalf("%+v", grants)
	}
	p.Belay("grants", "revoke", grants[0].ID).Want(0)
	p.Run("touch x", needing(p, "confirm")).Want(126)
	p.Belay("audit", "verify").Want(0)
	holds(t, p.Sh("find ~/.local/state/belay/audit -name '*.jsonl' -exec cat {} +"), "asked to add an authenticator app", "no longer allowed: exec touch x")
}

func TestACodeFromTheAppWorksOnce(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	secret, recovery := enrolApp(p)
	if info, err := os.Stat(p.Path("~/.local/state/belay/auth/secrets.json")); err != nil || info.Mode().Perm() != 0o600 {
		t.Error(info, err)
	}
	p.Belay("secret", "list").Want(0).Omits("totp")

	s := p.Screen("run", needing(p, "totp"), "--", "touch", "one")
	s.See("Allow this command?", "Code:")
	s.Enter("1234")
	s.See("Wrong code.")
	code := codeOf(secret, 1)
	s.Enter(code)
	s.Wait().Want(0)
	if e := approvalOf(p, "touch one"); e.Factor != policy.FactorTOTP || e.Credential != "app" || !strings.HasPrefix(e.Approver, "screen:") {
		t.Errorf("%+v", e)
	}

	// To let a denial through from the feed takes the rule's factor too, and the code is spent.
	p.Write("~/deny.yaml", strings.Replace(p.Read("~/totp.yaml"), "ask", "deny", 1))
	s = p.Screen("run", "--policy", p.Path("~/deny.yaml"), "--", "sh", "-c", "touch two; read _; touch two")
	s.See("✗ denied")
	s.Press(`ctrl+\`, "a")
	s.See("factor: totp", "Code:")
	s.Enter(code)
	s.See("has been used")
	s.Paste(recovery[0])
	s.Press("enter")
	s.See("allowed from now on")
	s.Enter("")
	s.Wait().Want(0)

	answering(p, recovery[0], "auth", "remove", "totp").Want(1).Says("wrong code")
	answering(p, code, "auth", "enroll", "api-key", "--role", "admin").Want(1).Says("has been used")
	answering(p, "", "auth", "enroll", "webauthn").Want(1).Omits("http")
	answering(p, "", "auth", "enroll", "totp").Want(1).Omits("▄")
	p.Belay("auth", "list").Want(0).Says("recovery codes left: 9").Omits("admin")
	answering(p, recovery[1], "auth", "remove", "totp").Want(0)
	p.Belay("auth", "list", "--json").Want(0).Says("[]")
}

func TestTheSecretIsInTheKeyringWhichNoRuleOpens(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	sandtest.NeedProgram(t, "gnome-keyring-daemon")
	address := "unix:path=" + p.Path("~/session")
	bus := p.Spawn(p.Command(sandtest.NeedProgram(t, "dbus-daemon"), "--session", "--print-address", "--address", address))
	bus.See(address)
	p.Env = append(p.Env, "DBUS_SESSION_BUS_ADDRESS="+address, "XDG_RUNTIME_DIR="+p.Home)
	p.Spawn(p.Command("sh", "-c", "echo made-up >~/password; exec gnome-keyring-daemon --foreground --unlock --components=secrets <~/password"))
	names := func(address string) string {
		return "dbus-send --bus=" + address + " --print-reply --dest=org.freedesktop.DBus / org.freedesktop.DBus.ListNames"
	}
	p.Until("the keyring", func() bool { return strings.Contains(p.Sh(names(address)), "freedesktop.secrets") })

	secret, _ := enrolApp(p)
	if kept := p.Sh("cat ~/.local/state/belay/auth/*.json"); strings.Contains(kept, secret) || !strings.Contains(kept, `"keyring": true`) {
		t.Error(kept)
	}
	other := "unix:path=" + p.Path("~/other")
	p.Spawn(p.Command("dbus-daemon", "--session", "--print-address", "--address", other)).See(other)
	p.Write("~/open.yaml", "version: 1\nextends: default\nsockets: [{paths: [\"/**\"], decision: allow}]\n")
	p.Run(names(other), "--policy", p.Path("~/open.yaml")).Want(0).Says("org.freedesktop.DBus")
	p.Run(names(address), "--policy", p.Path("~/open.yaml")).Want(1).Says(`rule "approvals"`)
	p.Belay("policy", "check", "--socket", p.Path("~/session"), "--policy", p.Path("~/open.yaml")).Says("deny", "approvals")
	answering(p, codeOf(secret, 1), "auth", "remove", "totp").Want(0)
}
