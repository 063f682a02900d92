package e2e

import (
	"crypto/sha256"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
	"syscall"
	"testing"

	"belay/internal/sandtest"
	"belay/tui/term"
)

func TestTerminalKeysAndPasteArriveAsSent(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	text := strings.Repeat("a line of 世界\r", 1<<20/17)
	want := "\x1b[13;2u\x1b[99;5u\x1b[27u\x1b[O\x1b[200~" + text + "\x1b[201~!"
	s := p.Screen("run", "--", "sh", "-c",
		fmt.Sprintf(`stty raw -echo; printf '\033[>1u\033[?1004;2004hready\r\n'; head -c %d | sha256sum | cut -c1-20`, len(want)))
	s.See("ready")
	s.Press("shift+enter", "ctrl+c", "esc")
	s.Type("\x1b[O")
	s.Paste(text)
	s.Type("!")
	s.Wait().Want(0).Says(fmt.Sprintf("%.10x", sha256.Sum256([]byte(want))))
}

func TestTerminalOutputCannotReachBelaysLine(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	s := p.Screen("run", "--panel", "off", "--", "sh", "-c",
		`stty -echo; echo ready; read x; printf '\033[?1049l\033c\033[r\033[?1000l\033]11;#ff0000\007\033]111\007\033[999;1H\033[2J\033[9Bforged'; read x`)
	s.See("ready")
	s.Press("enter")
	s.See("forged")
	s.Look(func(outer *term.Terminal) {
		rows := strings.Split(outer.Text(), "\n")
		if last := len(rows) - 1; rows[last-1] != "forged" || rows[last] == "" || !outer.Modes().AltScreen || outer.Modes().Mouse == term.MouseOff {
			t.Errorf("modes %+v; the screen:\n%s", outer.Modes(), outer.Text())
		}
	})
}

func TestTerminalHistoryIsSearchedAndCopied(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	s := p.Screen("run", "--", "sh", "-c", `seq -f 'line %g.' 10000; read x`)
	s.See("line 10000.")
	s.Resize(80, 24)
	s.Press(prefix, "/")
	s.Enter("line 17.")
	s.See("line 16.")
	s.Press("y")
	s.Until("the line on the clipboard", func(outer *term.Terminal) bool {
		for _, e := range outer.Events() {
			if e == (term.Clipboard{Text: "line 17."}) {
				return true
			}
		}
		return false
	})
}

// giveBrowser sets a browser that writes down the link that it was given.
func (p *project) giveBrowser() {
	p.Write("~/browser", "#!/bin/sh\nprintf %s \"$1\" >~/opening && mv ~/opening ~/opened\n")
	p.Env = append(p.Env, "BROWSER="+p.Path("~/browser"))
}

// acceptLink answers the prompt for a link, and returns what the browser got.
func (p *project) acceptLink(s *screen) *url.URL {
	p.t.Helper()
	s.See("Open this link")
	if p.Exists("~/opened") {
		p.t.Fatalf("the link was opened before the answer")
	}
	s.See("Allow? y/n")
	s.Enter("y")
	p.Until("the browser", func() bool { return p.Exists("~/opened") })
	link, err := url.Parse(p.Read("~/opened"))
	must(p.t, err)
	return link
}

// browse returns a page of the test's own loopback, or the error. It follows no redirect.
func browse(address string) string {
	client := http.Client{Timeout: patience, CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}
	response, err := client.Get(address)
	if err != nil {
		return err.Error()
	}
	defer response.Body.Close()
	page, _ := io.ReadAll(response.Body)
	return string(page)
}

func TestASignInLinkIsOfferedAndItsCallbackGetsThrough(t *testing.T) {
	t.Parallel()
	sandtest.NeedProgram(t, "python3")
	for _, opener := range []string{"xdg-open", "$BROWSER"} {
		p := newProject(t)
		p.giveBrowser()
		// The port is below those that the kernel hands to other tests.
		p.Write("login.py", `import os, socket, sys
server = socket.create_server(("127.0.0.1", 21455))
os.system(sys.argv[1] + " https://login.example/?redirect_uri=http://localhost:%d/back" % server.getsockname()[1])
browser, _ = server.accept()
print("signed in with", browser.recv(999).split()[1].decode())
browser.sendall(b"HTTP/1.0 200 OK\r\n\r\nwelcome")
browser.close()
input()
`)
		s := p.Screen("run", "--", "python3", "login.py", opener)
		if page := browse(p.acceptLink(s).Query().Get("redirect_uri") + "?code=7"); page != "welcome" {
			t.Errorf("the browser got %q", page)
		}
		s.See("signed in with /back?code=7")
		s.Signal(syscall.SIGTERM)
		s.Wait()
	}
}

func TestALinkIsNotOpenedUnasked(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	p.giveBrowser()
	p.Run("xdg-open https://login.example/; xdg-open file:///etc/passwd").Want(0).
		Says("https://login.example/", "nobody can be asked", "only http and https")
	if p.Exists("~/opened") {
		t.Error("the browser was started")
	}
}
