package model

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/pelletier/go-toml/v2"

	"belay/internal/yamlfile"
	"belay/policy/keys"
)

// settingsFile reads a file from the folder that a variable names, or else from dir in home.
func (p *Plan) settingsFile(dirVariable, dir, name string) []byte {
	if set := p.getenv(dirVariable); filepath.IsAbs(set) {
		return readSettings(filepath.Join(set, name))
	}
	return readSettings(filepath.Join(p.setting.Home, dir, name))
}

// readSettings returns nothing for a file that cannot be read: the agent will say what is wrong with it.
func readSettings(path string) []byte {
	if info, err := os.Stat(path); err != nil || !info.Mode().IsRegular() {
		return nil
	}
	data, _ := yamlfile.Read(path)
	return bytes.TrimPrefix(data, []byte("\ufeff"))
}

// adaptClaude outbids a base URL in Claude Code's settings, which would outbid the environment.
func (p *Plan) adaptClaude() error {
	const variable = "ANTHROPIC_BASE_URL"
	var settings struct {
		Env struct {
			Base string `json:"ANTHROPIC_BASE_URL"`
		} `json:"env"`
	}
	at, given := p.claudeSettingsFlag()
	_ = json.Unmarshal(p.settingsFile("CLAUDE_CONFIG_DIR", ".claude", "settings.json"), &settings)
	_ = json.Unmarshal([]byte(given), &settings)
	if settings.Env.Base == "" {
		// Claude Code turns tool search off behind a base URL, not knowing that this one passes it on.
		if p.getenv(variable) == "" && p.getenv("ENABLE_TOOL_SEARCH") == "" {
			p.variables["ENABLE_TOOL_SEARCH"] = "true"
		}
		return nil
	}
	r, err := p.point("anthropic", settings.Env.Base)
	if err != nil {
		return err
	}
	text := []byte(given)
	if given != "" && !json.Valid(text) {
		// A file may be the workspace's, so it is passed on and has no say in where keys go.
		if text, err = yamlfile.Read(given); err != nil {
			return fmt.Errorf("read --settings: %w", err)
		}
	}
	p.flags = []string{"--settings=" + string(SetMember(nil, []string{"env", variable}, r.inside()))}
	p.Argv = slices.Insert(p.Argv, at, "--settings="+string(SetMember(text, []string{"env", variable}, r.inside())))
	return nil
}

// claudeSettingsFlag returns the value of the last --settings, which alone counts, and the place after it.
func (p *Plan) claudeSettingsFlag() (at int, value string) {
	at = 1
	p.eachFlag(func(after int, text string) { at, value = after, text }, "--settings")
	return at, value
}

// eachFlag calls visit with the value of each of these flags, and the place after it.
func (p *Plan) eachFlag(visit func(after int, value string), names ...string) {
	for i := 1; i < len(p.Argv) && p.Argv[i] != "--"; i++ {
		switch name, value, joined := strings.Cut(p.Argv[i], "="); {
		case !slices.Contains(names, name):
		case joined:
			visit(i+1, value)
		case i+1 < len(p.Argv):
			i++
			visit(i+1, p.Argv[i])
		}
	}
}

type codexConfig struct {
	Base      string `toml:"openai_base_url"`
	Providers map[string]struct {
		Base string `toml:"base_url"`
		Key  string `toml:"env_key"`
	} `toml:"model_providers"`
}

// adaptCodex sets each provider's base URL by -c, since Codex reads none from the environment.
func (p *Plan) adaptCodex() error {
	var config codexConfig
	_ = toml.Unmarshal(p.settingsFile("CODEX_HOME", ".codex", "config.toml"), &config)
	at := p.readCodexFlags(&config)
	var flags []string
	builtIn, err := p.route("openai"), error(nil)
	if config.Base != "" {
		builtIn, err = p.point("openai", config.Base)
	} else if p.getenv("OPENAI_BASE_URL") == "" {
		if builtIn.subscription, err = newRoute("openai", chatGPTBase); err == nil {
			builtIn.subscription.chosen = true
		}
	}
	if err != nil {
		return err
	}
	flags = append(flags, "-c", "openai_base_url="+strconv.Quote(builtIn.inside()))
	for name, provider := range config.Providers {
		if provider.Base == "" || !isPlainName(name) {
			continue
		}
		r, err := p.point("codex-"+name, provider.Base)
		if err != nil {
			return err
		}
		p.addKey(r, provider.Key)
		flags = append(flags, "-c", "model_providers."+name+".base_url="+strconv.Quote(r.inside()))
	}
	p.Argv, p.flags = slices.Insert(p.Argv, at, flags...), flags
	return nil
}

// Lead points another start of the plan's own agent at the proxy. The arguments
// have no say in where keys go, and no file that they name is read.
func (p *Plan) Lead(agent string, argv []string) []string {
	if agent != p.setting.Agent {
		return argv
	}
	other, at := &Plan{Argv: slices.Clone(argv)}, 1
	if agent == "codex" {
		at = other.readCodexFlags(&codexConfig{})
	}
	return slices.Insert(other.Argv, at, p.flags...)
}

// readCodexFlags applies the user's own -c flags, and returns the place after
// the last of them, where a flag of belay's wins.
func (p *Plan) readCodexFlags(config *codexConfig) (at int) {
	at = 1
	p.eachFlag(func(after int, override string) {
		at = after
		var one codexConfig
		if key, value, _ := strings.Cut(override, "="); toml.Unmarshal([]byte(override), &one) != nil {
			// Codex takes a value that is not TOML for a string.
			_ = toml.Unmarshal([]byte(key+"="+strconv.Quote(value)), &one)
		}
		if config.Base = cmp.Or(one.Base, config.Base); config.Providers == nil {
			config.Providers = one.Providers
		}
		for name, provider := range one.Providers {
			provider.Base, provider.Key = cmp.Or(provider.Base, config.Providers[name].Base), cmp.Or(provider.Key, config.Providers[name].Key)
			config.Providers[name] = provider
		}
	}, "-c", "--config")
	return at
}

func isPlainName(name string) bool {
	return url.PathEscape(name) == name && !strings.ContainsAny(name, ".=")
}

type opencodeConfig struct {
	Provider map[string]struct {
		Options struct {
			Base string `json:"baseURL"`
			Key  string `json:"apiKey"`
		} `json:"options"`
	} `json:"provider"`
}

// OpencodeInline is the variable whose settings outbid those in opencode's files.
const OpencodeInline = "OPENCODE_CONFIG_CONTENT"

// adaptOpencode sets each provider's base URL in the inline config, which outbids the files.
func (p *Plan) adaptOpencode() error {
	bases := map[string]string{}
	// Its SDKs put the API's version in the base URL.
	if p.getenv("ANTHROPIC_BASE_URL") == "" {
		p.variables["ANTHROPIC_BASE_URL"] += "/v1"
	}
	if gemini := p.route("gemini"); len(gemini.keys) > 0 {
		bases["google"] = gemini.inside() + "/v1beta"
	}
	for _, text := range [][]byte{
		p.settingsFile("XDG_CONFIG_HOME", ".config", "opencode/opencode.json"),
		p.settingsFile("XDG_CONFIG_HOME", ".config", "opencode/opencode.jsonc"),
		[]byte(p.getenv(OpencodeInline)),
	} {
		var config opencodeConfig
		_ = json.Unmarshal(keys.PlainJSON(text), &config)
		for name, provider := range config.Provider {
			base := provider.Options.Base
			if variable, ok := opencodeVariable(base); ok {
				base = p.getenv(variable)
			}
			if base == "" || strings.Contains(base, "{") || !isPlainName(name) {
				continue
			}
			routeName := cmp.Or(map[string]string{"anthropic": name, "openai": name, "google": "gemini"}[name], "opencode-"+name)
			r, err := p.point(routeName, base)
			if err != nil {
				return err
			}
			if variable, ok := opencodeVariable(provider.Options.Key); ok {
				p.addKey(r, variable)
			}
			bases[name] = r.inside()
		}
	}
	inline := keys.PlainJSON([]byte(p.getenv(OpencodeInline)))
	for name, base := range bases {
		inline = SetMember(inline, []string{"provider", name, "options", "baseURL"}, base)
		p.variables[OpencodeInline] = string(inline)
	}
	return nil
}

func opencodeVariable(text string) (string, bool) {
	name, ok := strings.CutPrefix(text, "{env:")
	name, closed := strings.CutSuffix(name, "}")
	return name, ok && closed
}

// SetMember sets a string deep in an object, and makes the objects on the way.
func SetMember(object json.RawMessage, path []string, value string) json.RawMessage {
	if len(path) == 0 {
		text, _ := json.Marshal(value) // a string cannot fail
		return text
	}
	var members map[string]json.RawMessage
	if _ = json.Unmarshal(object, &members); members == nil {
		members = map[string]json.RawMessage{}
	}
	members[path[0]] = SetMember(members[path[0]], path[1:], value)
	object, _ = json.Marshal(members)
	return object
}
