//go:build agents

package e2e

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"io"
	"log"
	"math/big"
	"net"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"
	"time"
)

// mockVendor makes the user's proxy one that plays Claude Code's vendor, whose hosts its first start must reach.
func (p *project) mockVendor() {
	p.t.Helper()
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	must(p.t, err)
	template := &x509.Certificate{
		SerialNumber: big.NewInt(1), NotAfter: time.Now().Add(time.Hour), IsCA: true, BasicConstraintsValid: true,
		DNSNames: []string{"api.anthropic.com", "platform.claude.com"},
	}
	template.Subject.CommonName = "mock vendor"
	certificate, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	must(p.t, err)
	p.Write("vendor.crt", string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certificate})))

	vendor := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if !strings.HasSuffix(r.URL.Path, "/hello") {
			w.WriteHeader(http.StatusNotFound)
		}
		fmt.Fprint(w, "{}")
	}))
	vendor.TLS = &tls.Config{Certificates: []tls.Certificate{{Certificate: [][]byte{certificate}, PrivateKey: key}}}
	vendor.Config.ErrorLog = log.New(io.Discard, "", 0)
	vendor.StartTLS()
	p.t.Cleanup(vendor.Close)

	proxy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		server, err := net.Dial("tcp", vendor.Listener.Addr().String())
		if err != nil {
			return
		}
		defer server.Close()
		client, _, err := http.NewResponseController(w).Hijack()
		if err != nil {
			return
		}
		defer client.Close()
		fmt.Fprint(client, "HTTP/1.1 200 OK\r\n\r\n")
		go func() { _, _ = io.Copy(server, client) }()
		_, _ = io.Copy(client, server)
	}))
	p.t.Cleanup(proxy.Close)
	p.Env = append(p.Env, "HTTPS_PROXY="+proxy.URL, "NODE_EXTRA_CA_CERTS="+p.Path("vendor.crt"))
}

func TestAgentsGetThroughTheirFirstStartOnTheScreen(t *testing.T) {
	eachAgent(t, func(t *testing.T, a realAgent) {
		p := agentProject(t)
		model := a.script(p)
		// Each dialog is what shows that it is open, and the choice to move to if that is not the first.
		var dialogs [][2]string
		switch a.name {
		case "claude":
			p.mockVendor()
			dialogs = [][2]string{{"text style"}, {"use this API key", "❯ Yes"}, {"Security notes"}, {"trust this folder", "❯ Yes"}}
		case "codex":
			dialogs = [][2]string{{"Trust this folder?"}}
		case "gemini":
			p.Sh("rm -r ~/.gemini")
			p.Env = slices.DeleteFunc(p.Env, func(entry string) bool { return strings.HasPrefix(entry, "GEMINI_CLI_TRUST") })
			dialogs = [][2]string{{"Do you trust"}, {"How would you like to authenticate"}, {"Enter Gemini API Key"}}
		}
		s := p.ScreenOf(p.Command("belay", a.argv()...), 110, 50)
		for i, dialog := range dialogs {
			s.See(dialog[0])
			s.pressUntil("down", dialog[1], func() bool { return strings.Contains(s.Text(), dialog[1]) })
			// An open dialog is gone for a moment in each redraw, so what follows it must show too.
			next := a.ready
			if i+1 < len(dialogs) {
				next = dialogs[i+1][0]
			}
			s.pressUntil("enter", next, func() bool {
				text := s.Text()
				return strings.Contains(text, next) && !strings.Contains(text, dialog[0])
			})
		}
		a.awaitReady(s)
		s.askAgent(model, "say the word")
		s.See(agentDone)
		p.wantQuiet()
	})
}
