package declared

import (
	"fmt"
	"strings"
	"testing"
)

func TestEachAgentsServersAreFoundAndRedirected(t *testing.T) {
	const common = `{"mcpServers": {"a": {"command": "${BIN}/srv", "args": ["--in=${DIR}"], "env": {"WHO": "a"}},
		"b": {"command": "srv", "args": ["--in=/x"], "env": {"WHO": "b"}}, // a comment
		"far": {"url": "https://${HOST:-example.com}/mcp", "headers": {"Key": "k"}}}}`
	for agent, c := range map[string]struct{ path, text, override string }{
		"claude": {"/w/.mcp.json", common, `[--mcp-config=/f go] map[] {"mcpServers":{"far":{"headers":{"Key":"k"},"url":"here"}}}`},
		"gemini": {"/h/.gemini/settings.json", common, `{"WHO":"b"}},"far":{"headers":{"Key":"k"},"url":"here"}}} /h/.gemini/settings.json`},
		"codex": {"/h/.codex/config.toml", "[mcp_servers]\na = {command = 'srv', args = ['--in=/x'], env = {WHO = 'a'}}\n" +
			"b = {command = 'srv', args = ['--in=/x'], env = {WHO = 'b'}}\nfar.url = 'https://example.com/mcp'\noff = {url = 'x', enabled = false}",
			`[-c mcp_servers.far.url="here" go]`},
		"opencode": {"/w/opencode.jsonc", `{"mcp": {"a": {"command": ["srv", "--in={env:DIR}"], "environment": {"WHO": "a"}},
			"b": {"command": ["srv", "--in=/x"], "environment": {"WHO": "b"}}, "far": {"url": "https://example.com/mcp"},}}`,
			`CONTENT:{"mcp":{"far":{"type":"remote","url":"here"}}}`},
	} {
		l := Launch{Agent: agent, Home: "/h", Dirs: []string{"/w", "/w"}, Args: []string{"go"}, Read: func(path string) []byte {
			return map[string][]byte{c.path: []byte(c.text)}[path]
		}}
		servers := l.Servers()
		for _, who := range []string{"a", "b"} {
			environ := func() []string { return []string{"WHO=" + who} }
			if s, _ := l.Match(servers, []string{"/bin/srv", "--in=/x"}, environ); s.Name != who {
				t.Errorf("%s: %s was taken for %q", agent, who, s.Name)
			}
			if s, found := l.Match(servers, []string{"srv", "--help"}, environ); found {
				t.Errorf("%s: another command was taken for %s", agent, s.Name)
			}
		}
		remotes := Remotes(servers)
		if len(remotes) != 1 || l.Expand(remotes[0].URL) != "https://example.com/mcp" {
			t.Fatalf("%s: %+v", agent, remotes)
		}
		remotes[0].URL = "here"
		if got := fmt.Sprint(l.Redirect(remotes, "/f")); !strings.Contains(got, c.override) {
			t.Errorf("%s: %s", agent, got)
		}
	}
}
