package model

import (
	"cmp"
	"slices"
	"strings"

	"belay/policy"
	"belay/policy/host"
	"belay/supervisor/model/dlp"
	"belay/supervisor/model/secret"
)

// provider is an API that agents and SDKs are pointed at by a variable.
type provider struct {
	name, base, baseVariable string
	keys, agents             []string
}

func providers() []provider {
	return []provider{
		{"anthropic", "https://api.anthropic.com", "ANTHROPIC_BASE_URL",
			[]string{"ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN", "CLAUDE_CODE_OAUTH_TOKEN"}, []string{"claude", "opencode"}},
		{"openai", "https://api.openai.com/v1", "OPENAI_BASE_URL",
			[]string{"OPENAI_API_KEY", "CODEX_API_KEY"}, []string{"codex", "opencode"}},
		{"gemini", "https://generativelanguage.googleapis.com", "GOOGLE_GEMINI_BASE_URL",
			[]string{"GEMINI_API_KEY", "GOOGLE_API_KEY", "GOOGLE_GENERATIVE_AI_API_KEY"}, []string{"gemini", "opencode"}},
	}
}

// The upstreams of subscription logins.
const (
	chatGPTBase    = "https://chatgpt.com/backend-api/codex"
	codeAssistBase = "https://cloudcode-pa.googleapis.com"
)

// Setting is what decides where a command's model requests go.
type Setting struct {
	// Agent is the known agent that Argv starts, or "".
	Agent string
	Argv  []string
	// Environ is the user's. Keep names the variables that go in as they are.
	Environ, Keep []string
	Home          string
	Stored        *secret.Store
	// Closed reports whether the policy lets nothing reach an upstream.
	Closed func(name string, port uint16) bool
}

// Plan says how to start a command so that its model requests pass the proxy.
type Plan struct {
	// Argv is the command, with the flags that point it at the proxy.
	Argv []string
	// flags are those alone.
	flags []string
	// variables are set inside.
	variables map[string]string
	routes    []*route
	keys      map[string]string
	setting   Setting
}

// NewPlan finds the upstreams and keys in the user's environment and the agent's
// own settings in home. It reads nothing in the workspace.
func NewPlan(s Setting) (*Plan, error) {
	p := &Plan{Argv: slices.Clone(s.Argv), variables: map[string]string{}, keys: map[string]string{}, setting: s}
	for _, each := range providers() {
		if err := p.addProvider(each); err != nil {
			return nil, err
		}
	}
	adapt := map[string]func() error{"claude": p.adaptClaude, "codex": p.adaptCodex, "gemini": p.adaptGemini, "opencode": p.adaptOpencode}[s.Agent]
	if adapt == nil {
		return p, nil
	}
	return p, adapt()
}

func (p *Plan) getenv(name string) string {
	for _, entry := range slices.Backward(p.setting.Environ) {
		if value, ok := strings.CutPrefix(entry, name+"="); ok {
			return value
		}
	}
	return ""
}

// addProvider leaves alone a provider that neither the agent nor the user has to do with.
func (p *Plan) addProvider(each provider) error {
	own, set := slices.Contains(each.agents, p.setting.Agent), p.getenv(each.baseVariable)
	r, err := newRoute(each.name, cmp.Or(set, each.base))
	if own && err != nil {
		return err
	}
	if r == nil || !own && p.setting.Closed(r.host, r.port) {
		return nil
	}
	r.chosen = own || set != ""
	for _, variable := range each.keys {
		p.addKey(r, variable)
	}
	if !r.chosen && len(r.keys) == 0 {
		return nil
	}
	p.routes = append(p.routes, r)
	// Gemini CLI takes a base URL to mean that it is not to use a Google login.
	if each.name != "gemini" || set != "" || len(r.keys) > 0 {
		p.variables[each.baseVariable] = r.inside()
	}
	return nil
}

// addKey gives the sandbox a stand-in for a variable, if the user has a key for it.
func (p *Plan) addKey(r *route, variable string) {
	key := strings.TrimSpace(p.getenv(variable))
	if key == "" && !p.setting.Stored.Has(variable) || key != "" && slices.Contains(p.setting.Keep, variable) {
		return
	}
	dlp.Withhold(key)
	p.keys[variable], p.variables[variable] = key, StandIn(variable)
	r.keys = append(r.keys, variable)
}

func (p *Plan) route(name string) *route {
	if i := slices.IndexFunc(p.routes, func(r *route) bool { return r.name == name }); i >= 0 {
		return p.routes[i]
	}
	return nil
}

// point leads a route, new or known, to a base URL from the agent's own settings.
func (p *Plan) point(name, base string) (*route, error) {
	r, err := newRoute(name, base)
	if err != nil {
		return nil, err
	}
	r.chosen = true
	if known := p.route(name); known != nil {
		r.keys = known.keys
		*known = *r
		return known, nil
	}
	p.routes = append(p.routes, r)
	return r, nil
}

// Environment is env with the proxy's addresses and the stand-ins. A key that
// also stands in another variable is replaced there too.
func (p *Plan) Environment(env []string) []string {
	var out []string
	for _, entry := range env {
		name, _, _ := strings.Cut(entry, "=")
		if _, replaced := p.variables[name]; !replaced {
			out = append(out, entry)
		}
	}
	for name, value := range p.variables {
		out = append(out, name+"="+value)
	}
	for i, entry := range out {
		name, _, _ := strings.Cut(entry, "=")
		for variable, key := range p.keys {
			if len(key) >= minHiddenKey && !slices.Contains(p.setting.Keep, name) {
				out[i] = strings.ReplaceAll(out[i], key, StandIn(variable))
			}
		}
	}
	return out
}

// Describe marks a connection that a process makes by itself to a model's API.
func (p *Plan) Describe(request *policy.Request) {
	name, port := request.Host, request.Port
	for _, r := range p.routes {
		if r.isAt(name, port) || r.subscription != nil && r.subscription.isAt(name, port) {
			// The proxy itself serves a connection to an upstream that speaks plain HTTP.
			if request.Bypass = r.base.Scheme != "http"; r.chosen {
				request.Role = host.Models
			}
		}
	}
	bases := []string{chatGPTBase, codeAssistBase}
	for _, each := range providers() {
		bases = append(bases, each.base)
	}
	isAt := func(base string) bool { return strings.HasPrefix(base+"/", "https://"+name+"/") }
	request.Bypass = request.Bypass || port == 443 && slices.ContainsFunc(bases, isAt)
}
