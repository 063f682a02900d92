package supervisor

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"golang.org/x/sys/unix"
)

func TestInnerSandboxesAreTurnedOffAndNothingElse(t *testing.T) {
	const (
		claudeOn  = `{"sandbox":{"enabled":true}}`
		claudeOff = `{"sandbox":{"enabled":false}}`
		codexOff  = "-c sandbox_mode=danger-full-access "
	)
	claude, codex, gemini := (*agentLaunch).fitClaude, (*agentLaunch).fitCodex, (*agentLaunch).fitGemini
	for _, c := range []struct {
		fit           func(*agentLaunch) string
		file, content string
		args, want    string
		env           string
		says          bool
	}{
		{fit: claude, args: "-p go", want: "-p go"},
		{fit: claude, file: "home/.claude/settings.json", content: claudeOff, args: "-p go", want: "-p go"},
		{fit: claude, file: "home/.claude/settings.json", content: claudeOn, args: "-p go", want: "--settings " + claudeOff + " -p go", says: true},
		{fit: claude, file: ".claude/settings.local.json", content: claudeOn, args: `--settings={"a":1}`, want: `--settings={"a":1,"sandbox":{"enabled":false}}`, says: true},
		{fit: claude, file: "own.json", content: claudeOn, args: "--settings own.json", want: "--settings " + claudeOff, says: true},
		{fit: claude, args: "--settings missing.json", want: "--settings missing.json"},
		{fit: codex, args: "-a on-request", want: codexOff + "--no-daemon -a on-request", says: true},
		{fit: codex, args: "--no-daemon exec -s read-only -- -s x", want: codexOff + "--no-daemon exec -s danger-full-access -- -s x", says: true},
		{fit: codex, args: "-c sandbox_mode=read-only -c a=b", want: codexOff + "--no-daemon " + codexOff + "-c a=b", says: true},
		{fit: codex, args: "--approve-for-me", want: codexOff + "--no-daemon -c approvals_reviewer=auto_review -c approval_policy=on-request", says: true},
		{fit: codex, args: "--yolo", want: "--no-daemon --yolo"},
		{fit: gemini, file: "home/.gemini/settings.json", content: `{"tools": {"sandbox": false}}`},
		{fit: gemini, file: "home/.gemini/settings.json", content: "// mine\n" + `{"tools": {"sandbox": "docker"}}`, env: "GEMINI_SANDBOX=false", says: true},
		{fit: gemini, args: "-s", want: "-s", env: "GEMINI_SANDBOX=false", says: true},
	} {
		dir := t.TempDir()
		if path := filepath.Join(dir, c.file); c.file != "" {
			if os.MkdirAll(filepath.Dir(path), 0o700) != nil || os.WriteFile(path, []byte(c.content), 0o600) != nil {
				t.Fatal("cannot write", path)
			}
		}
		l := agentLaunch{args: strings.Fields(c.args), home: filepath.Join(dir, "home"), dir: dir}
		notice := c.fit(&l)
		if got := strings.Join(l.args, " "); got != c.want || (notice != "") != c.says || c.env != "" && !slices.Contains(l.env, c.env) {
			t.Errorf("%q with %s gives %q, %q and the notice %q", c.args, c.content, got, l.env, notice)
		}
	}
}

func TestAPipeInPlaceOfSettingsIsNotRead(t *testing.T) {
	l := agentLaunch{dir: t.TempDir()}
	if err := unix.Mkfifo(filepath.Join(l.dir, "settings.json"), 0o600); err != nil {
		t.Fatal(err)
	}
	if text := l.readSettings("settings.json"); text != nil {
		t.Errorf("read %q", text)
	}
}

func TestLinks(t *testing.T) {
	for text, want := range map[string]link{
		"https://example.com/a":  {},
		"http://localhost:3000/": {port: 3000},
		"https://example.com/?redirect_uri=http%3A%2F%2Flocalhost%3A1455%2Fback": {port: 1455, callback: true},
		"https://example.com/?redirect_uri=http://127.0.0.1:8085":                {port: 8085, callback: true},
		"https://example.com/?redirect_uri=http://localhost.example.com:22":      {},
		"https://example.com/?redirect_uri=http://localhost:70000":               {},
	} {
		if got, err := parseLink(text); err != nil || got.port != want.port || want.port != 0 && got.callback != want.callback {
			t.Errorf("%s: port %d, callback %t, %v", text, got.port, got.callback, err)
		}
	}
	for _, text := range []string{
		"", "--help", "report.html", "file:///etc/passwd", "vscode://x/y", "http://", "https://example.com@other.example/",
		"https://example.com/\x1b[2J", "https://example.com/" + strings.Repeat("x", maxLink),
	} {
		if _, err := parseLink(text); err == nil {
			t.Errorf("%.40q is accepted", text)
		}
	}
}
