// Package declared finds the MCP servers in an agent's own settings. Start with Launch.Servers.
package declared

import (
	"cmp"
	"encoding/json"
	"maps"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/pelletier/go-toml/v2"

	"belay/policy/glob"
	"belay/policy/keys"
	"belay/supervisor/model"
)

// Launch is how an agent starts.
type Launch struct {
	Agent, Home string
	// Dirs are the workspace, and last the folder that the agent starts in.
	Dirs      []string
	Args, Env []string
	// Read returns a file's content, or nothing if the agent could not read it.
	Read func(path string) []byte
}

// Server is one entry: a command, or else a URL. Its variables are as written.
type Server struct {
	Name string
	Argv []string
	Env  map[string]string
	URL  string
	// Transport names one that is neither stdio nor streamable HTTP.
	Transport string

	disabled bool
	source   string
	entry    json.RawMessage
}

// entries holds servers by name, in any of the agents' formats.
type entries map[string]json.RawMessage

type document struct {
	Servers  entries `json:"mcpServers"`
	Codex    entries `json:"mcp_servers"`
	Opencode entries `json:"mcp"`
	Projects map[string]document

	DisabledMcpServers, DisabledMcpjsonServers []string
}

func (l Launch) getenv(name string) string {
	for _, entry := range slices.Backward(l.Env) {
		if value, ok := strings.CutPrefix(entry, name+"="); ok {
			return value
		}
	}
	return ""
}

func (l Launch) folder(variable, inHome string) string {
	return cmp.Or(l.getenv(variable), filepath.Join(l.Home, inHome))
}

func (l Launch) inProject(names ...string) (paths []string) {
	for _, dir := range slices.Compact(slices.Clone(l.Dirs)) {
		for _, name := range names {
			paths = append(paths, filepath.Join(dir, name))
		}
	}
	return paths
}

// Sources lists the files, and any JSON given in their place, from the weakest to the strongest.
func (l Launch) Sources() (sources []string) {
	switch l.Agent {
	case "claude":
		if !slices.Contains(l.Args, "--strict-mcp-config") {
			sources = append(l.inProject(".claude/settings.local.json", ".mcp.json"), l.claudeFile())
		}
		sources = append(sources, l.claudeConfigs()...)
	case "codex":
		sources = append([]string{l.folder("CODEX_HOME", ".codex") + "/config.toml"}, l.inProject(".codex/config.toml")...)
	case "gemini":
		system := cmp.Or(l.getenv("GEMINI_CLI_SYSTEM_SETTINGS_PATH"), "/etc/gemini-cli/settings.json")
		sources = slices.Concat([]string{l.geminiFile()}, l.inProject(".gemini/settings.json"), []string{system})
	case "opencode":
		user := l.folder("XDG_CONFIG_HOME", ".config") + "/opencode/"
		sources = slices.Concat([]string{user + "config.json", user + "opencode.json", user + "opencode.jsonc", l.getenv("OPENCODE_CONFIG")},
			l.inProject("opencode.json", "opencode.jsonc", ".opencode/opencode.json", ".opencode/opencode.jsonc"), []string{l.getenv(model.OpencodeInline)})
	}
	return slices.DeleteFunc(sources, func(source string) bool { return source == "" })
}

func (l Launch) claudeFile() string { return l.folder("CLAUDE_CONFIG_DIR", "") + "/.claude.json" }

func (l Launch) geminiFile() string {
	return l.folder("GEMINI_CLI_HOME", "") + "/.gemini/settings.json"
}

// claudeConfigs are the values of --mcp-config, which takes all up to the next flag.
func (l Launch) claudeConfigs() (values []string) {
	taking := false
	for _, arg := range l.Args {
		if value, joined := strings.CutPrefix(arg, claudeFlag+"="); joined || taking && !strings.HasPrefix(arg, "-") {
			values = append(values, value)
		}
		taking = arg == claudeFlag || taking && !strings.HasPrefix(arg, "-")
	}
	return values
}

func (l Launch) document(source string) (d document) {
	text := []byte(source)
	if !strings.HasPrefix(strings.TrimSpace(source), "{") {
		text = l.Read(source)
	}
	if strings.HasSuffix(source, ".toml") {
		var tables map[string]any
		_ = toml.Unmarshal(text, &tables)
		text, _ = json.Marshal(map[string]any{"mcp_servers": tables["mcp_servers"]})
	}
	// The agent starts nothing that cannot be read, and a member of another type spoils no others.
	_ = json.Unmarshal(keys.PlainJSON([]byte(strings.TrimPrefix(string(text), "\ufeff"))), &d)
	return d
}

// Servers lists every entry, from the weakest to the strongest.
func (l Launch) Servers() (servers []Server) {
	var disabled []string
	add := func(source string, d document, first bool) {
		disabled = slices.Concat(disabled, d.DisabledMcpServers, d.DisabledMcpjsonServers)
		named := map[string]entries{"claude": d.Servers, "gemini": d.Servers, "codex": d.Codex, "opencode": d.Opencode}[l.Agent]
		for _, name := range slices.Sorted(maps.Keys(named)) {
			s := parse(name, named[name])
			if s.source = source; first {
				servers = slices.Insert(servers, 0, s)
			} else {
				servers = append(servers, s)
			}
		}
	}
	for _, source := range l.Sources() {
		d := l.document(source)
		// Claude Code's one file holds the weakest scope, and under projects the strongest.
		add(source, d, source == l.claudeFile())
		for _, dir := range l.Dirs {
			add(source, d.Projects[dir], false)
		}
	}
	for i := range servers {
		servers[i].disabled = servers[i].disabled || slices.Contains(disabled, servers[i].Name)
	}
	return servers
}

func parse(name string, entry json.RawMessage) Server {
	var e struct {
		Type, URL, HTTPURL string
		Command            json.RawMessage
		Args               []string
		Env, Environment   map[string]string
		Enabled            *bool
	}
	_ = json.Unmarshal(entry, &e)
	s := Server{Name: name, Env: e.Env, URL: cmp.Or(e.HTTPURL, e.URL), entry: entry, disabled: e.Enabled != nil && !*e.Enabled}
	var program string
	if json.Unmarshal(e.Command, &program) == nil {
		s.Argv = append([]string{program}, e.Args...)
	} else if json.Unmarshal(e.Command, &s.Argv) == nil {
		s.Env = e.Environment
	}
	if e.Type == "sse" || e.Type == "ws" {
		s.Transport = e.Type
	}
	return s
}

// variable matches ${NAME}, ${NAME:-default}, $NAME, {env:NAME} and {file:PATH}.
var variable = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`\$\{(\w+)(?::-([^}]*))?\}|\$(\w+)|\{env:(\w+)\}|\{file:[^}]*\}`)
})

// Expand fills in the variables that are set.
func (l Launch) Expand(text string) string {
	return variable().ReplaceAllStringFunc(text, func(written string) string {
		parts := variable().FindStringSubmatch(written)
		return cmp.Or(l.getenv(parts[1]+parts[3]+parts[4]), parts[2], written)
	})
}

// fits takes a variable for any text, since the agent has ways of its own to set one.
func fits(written, actual string) bool {
	return written == actual || glob.Name(variable().ReplaceAllString(written, "*"), actual)
}

// Match returns the server that a command starts. Of several with one command,
// it is the strongest among those whose variables agree best with environ's.
func (l Launch) Match(servers []Server, argv []string, environ func() []string) (best Server, found bool) {
	most := 0
	for _, s := range servers {
		if len(s.Argv) == 0 || !fits(filepath.Base(l.Expand(s.Argv[0])), filepath.Base(argv[0])) || !slices.EqualFunc(s.Argv[1:], argv[1:], fits) {
			continue
		}
		given, agreeing := Launch{Env: environ()}, 0
		for name, value := range s.Env {
			if actual := given.getenv(name); actual == l.Expand(value) {
				agreeing++
			} else if !fits(value, actual) {
				agreeing--
			}
		}
		if !found || agreeing >= most {
			best, found, most = s, true, agreeing
		}
	}
	return best, found
}
