package e2e

import (
	"bufio"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"belay/internal/sandtest"
)

// chromium is one tab of a headless browser, driven by the DevTools protocol over a pipe.
type chromium struct {
	t       *testing.T
	p       *project
	to      *os.File
	from    *os.File
	replies *bufio.Reader
	lastID  int
	session string
}

// devtoolsResult holds the fields that the tests read, of whichever method.
type devtoolsResult struct {
	TargetID, SessionID, AuthenticatorID string
	Data                                 []byte
	Result                               struct{ Value string }
}

func startChromium(t *testing.T, p *project) *chromium {
	t.Helper()
	cmd := p.Command(sandtest.NeedProgram(t, "chromium"), "--headless", "--remote-debugging-pipe", "--no-sandbox", "--no-zygote", "--disable-gpu",
		"--disable-dev-shm-usage", "--disable-background-networking", "--disable-component-update", "--no-first-run", "--password-store=basic",
		"--user-data-dir="+p.Path("~/chromium"), "--window-size=900,720")
	commands, to, err := os.Pipe()
	must(t, err)
	from, replies, err := os.Pipe()
	must(t, err)
	cmd.ExtraFiles = []*os.File{commands, replies}
	p.Spawn(cmd)
	_, _ = commands.Close(), replies.Close()
	t.Cleanup(func() { _, _ = to.Close(), from.Close() })
	c := &chromium{t: t, p: p, to: to, from: from, replies: bufio.NewReader(from)}
	target := c.call("Target.createTarget", `{"url":"about:blank"}`).TargetID
	c.session = c.call("Target.attachToTarget", `{"flatten":true,"targetId":"`+target+`"}`).SessionID
	c.call("WebAuthn.enable", `{}`)
	return c
}

func (c *chromium) call(method, params string) devtoolsResult {
	c.t.Helper()
	c.lastID++
	_, err := fmt.Fprintf(c.to, `{"id":%d,"sessionId":%q,"method":%q,"params":%s}`+"\x00", c.lastID, c.session, method, params)
	must(c.t, err)
	must(c.t, c.from.SetReadDeadline(time.Now().Add(2*patience)))
	for {
		text, err := c.replies.ReadBytes(0)
		must(c.t, err)
		var reply struct {
			ID     int
			Result devtoolsResult
			Error  json.RawMessage
		}
		if _ = json.Unmarshal(text[:len(text)-1], &reply); reply.ID != c.lastID {
			continue
		}
		// A page that is being replaced cannot be asked, and the caller asks again.
		if reply.Error != nil && method != "Runtime.evaluate" {
			c.t.Fatalf("%s: %s", method, reply.Error)
		}
		return reply.Result
	}
}

// plugIn adds a virtual security key that touches itself, and returns the function that pulls it out.
func (c *chromium) plugIn() (pullOut func()) {
	id := c.call("WebAuthn.addVirtualAuthenticator", `{"options":{"protocol":"ctap2","transport":"usb","automaticPresenceSimulation":true}}`).AuthenticatorID
	return func() { c.call("WebAuthn.removeVirtualAuthenticator", `{"authenticatorId":"`+id+`"}`) }
}

func (c *chromium) evaluate(script string) string {
	return c.call("Runtime.evaluate", `{"userGesture":true,"expression":`+strconv.Quote(script)+`}`).Result.Value
}

func (c *chromium) open(link string, texts ...string) {
	c.t.Helper()
	c.evaluate("document.body.remove()")
	c.call("Page.navigate", `{"url":"`+link+`"}`)
	c.see(texts...)
}

func (c *chromium) see(texts ...string) {
	c.t.Helper()
	for _, text := range texts {
		if !eventually(func() bool { return strings.Contains(c.evaluate("document.body.innerText"), text) }) {
			c.t.Fatalf("waited in vain for %q; the page:\n%s", text, c.evaluate("document.body.innerText"))
		}
	}
}

func (c *chromium) click(id, outcome string) {
	c.t.Helper()
	c.evaluate("document.getElementById('" + id + "').click()")
	c.see(outcome)
}

// picture saves the page in the folder that BELAY_TEST_PICTURES names, if it is set.
func (c *chromium) picture(name string) {
	if dir := os.Getenv("BELAY_TEST_PICTURES"); dir != "" {
		must(c.t, os.WriteFile(filepath.Join(dir, name+".png"), c.call("Page.captureScreenshot", `{}`).Data, 0o644))
	}
}
