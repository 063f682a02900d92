package e2e

import (
	"io"
	"net"
	"net/url"
	"strings"
	"testing"

	"belay/policy"
)

// forwarded is the link as it is behind `ssh -L` to another port.
func forwarded(t *testing.T, link string) string {
	u, err := url.Parse(link)
	must(t, err)
	near, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	t.Cleanup(func() { _ = near.Close() })
	go func() {
		for conn, err := near.Accept(); err == nil; conn, err = near.Accept() {
			if far, err := net.Dial("tcp", u.Host); err == nil {
				go func() { _, _ = io.Copy(far, conn); _ = far.Close() }()
				go func() { _, _ = io.Copy(conn, far); _ = conn.Close() }()
			}
		}
	}()
	return "http://" + strings.Replace(near.Addr().String(), "127.0.0.1", "localhost", 1) + u.Path
}

func TestASecurityKeyInARealBrowser(t *testing.T) {
	t.Parallel()
	const link = `http://localhost:\d+/[A-Z2-7]{26}`
	p := newProject(t)
	browser := startChromium(t, p)
	p.Write("~/opener", "#!/bin/sh\necho \"$1\" >~/opened\n")
	p.Env = append(p.Env, "BROWSER="+p.Path("~/opener"))

	pullOut := browser.plugIn()
	enrol := p.Start("auth", "enroll", "webauthn", "--name", "blue")
	browser.open(printed(p, enrol, link), "Add a security key", "blue")
	browser.picture("enrol")
	browser.click("touch", "Enrolled.")
	enrol.Wait().Want(0).Says("enrolled blue")

	// On the screen, with a request that is full of markup.
	s := p.Screen("run", needing(p, "webauthn"), "--", "sh", "-c", "touch '<img src=x>\u202eone'; read _")
	s.See("Touch your key", "open link")
	once := s.Match(link)[0]
	s.Press("tab")
	s.Gone(once)
	shown := s.Match(link)[0]
	s.Press("enter")
	p.Until("the browser", func() bool { return p.Exists("~/opened") && p.Read("~/opened") == shown+"\n" })
	browser.open(shown, "for the rest of the run", `$ touch '<img src=x>\u{202e}one'`, "it leaves a mark", "touchy", "denies in")
	browser.picture("request")
	if p.Exists("<img src=x>\u202eone") {
		t.Fatal("the command ran with no touch")
	}
	browser.click("touch", "Allowed.")
	s.Gone("Touch your key")
	s.Enter("")
	s.Wait().Want(0)
	if e := approvalOf(p, "touch '<img src=x>\u202eone'"); e.Factor != policy.FactorWebAuthn || e.Credential != "blue" || e.Scope != "run" || e.Decision != policy.Allow {
		t.Errorf("%+v", e)
	}

	// A second key takes the first, and then works by itself, from a second terminal and through a forward.
	enrol = p.Start("auth", "enroll", "webauthn")
	browser.open(printed(p, enrol, link), "add the security key key-1")
	browser.click("touch", "Allowed.")
	browser.open(printed(p, enrol, `(?s)localhost.*(`+link+`)`), "Add a security key")
	browser.click("touch", "enrolled already")
	pullOut()
	browser.plugIn()
	browser.click("touch", "Enrolled.")
	enrol.Wait().Want(0)

	run := startAsking(p, "touch two; touch three", needing(p, "confirm"), "--approval", "webauthn")
	approve := p.Start("approvals", "approve", waitingFor(p, "touch two").ID)
	browser.open(printed(p, approve, link), "Allow this once?")
	browser.click("refuse", "Denied.")
	approve.Wait().Want(1).Says("refused")
	approve = p.Start("approvals", "approve", waitingFor(p, "touch three").ID)
	browser.call("Emulation.setEmulatedMedia", `{"features":[{"name":"prefers-color-scheme","value":"dark"}]}`)
	browser.open(forwarded(t, printed(p, approve, link)), "touch three")
	browser.click("touch", "Allowed.")
	browser.picture("allowed")
	approve.Wait().Want(0).Says("approved")
	run.Wait().Want(0).Omits("http://")
	if p.Exists("two") || approvalOf(p, "touch three").Credential != "key-1" {
		t.Error("the wrong request ran, or by the wrong key")
	}

	for _, step := range [][2]string{{"refuse", "Denied."}, {"touch", "Allowed."}} {
		p.Belay("auth", "list").Says("blue", "key-1")
		remove := p.Start("auth", "remove", "blue")
		browser.open(printed(p, remove, link), "remove blue")
		browser.click(step[0], step[1])
		remove.Wait()
	}
	p.Belay("auth", "list").Says("key-1").Omits("blue")
}
