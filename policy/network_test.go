package policy

import (
	"net"
	"net/netip"
	"strconv"
	"strings"
	"testing"

	"belay/policy/host"
)

// connection reads "HOST:PORT", then any of an address that it resolved to, a role, bypass, wary and listen.
func connection(t *testing.T, text string) Request {
	t.Helper()
	words := strings.Fields(text)
	name, portText, err := net.SplitHostPort(words[0])
	port, errPort := strconv.ParseUint(portText, 10, 16)
	if err != nil || errPort != nil {
		t.Fatal(text, err, errPort)
	}
	r := Request{Kind: KindNetwork, Op: OpConnect, Host: name, Port: uint16(port)}
	for _, word := range words[1:] {
		switch word {
		case "bypass":
			r.Bypass = true
		case "wary":
			r.Wary = true
		case "listen":
			r.Op = OpListen
		case string(host.Models), string(host.Registries):
			r.Role = host.Role(word)
		default:
			r.Addr = netip.MustParseAddr(word)
		}
	}
	return r
}

func TestNetworkVerdicts(t *testing.T) {
	for text, cases := range map[string]map[string]string{
		"extends: default": {
			"x.test:443": "ask unknown-host", "x.test:443 @registries": "allow registries", "x.test:443 10.0.0.5 @registries": "allow registries",
			"localhost:5432": "deny host-port", "127.1:80": "deny host-port", "169.254.169.254:80": "deny private-address",
			"0xa9fea9fe:80": "deny private-address", "a!b.test:80": "deny malformed-host", "localhost:3000 listen": "deny no-match",
			"m.test:443 @models": "allow base-url", "m.test:443 @models bypass": "audit proxy-bypass", "m.test:443 bypass": "ask unknown-host",
			"x.test:443 wary @registries": "allow registries",
		},
		"{extends: default, network: []}": {"x.test:443 @registries": "deny no-network", "m.test:443 @models": "deny no-network"},
		`network:
  - {name: bad-range, hosts: 198.51.100.0/24, decision: deny}
  - {name: corp, hosts: "*.corp.test", decision: allow, allow_private: true}
  - {name: all, hosts: ["*:443", "0.0.0.0/0:80"], decision: allow}
  - {name: lab, hosts: ["10.1.0.0/16", "[fd00::/8]:443", "localhost:5432"], decision: audit}
  - {name: dev, listen: [3000, 5170-5179], decision: allow}`: {
			"X.Test.:443 203.0.113.1": "allow all", "x.test:22": "deny no-match", "x.test:443 198.51.100.1": "deny bad-range",
			"x.test:443 127.0.0.1": "deny private-address", "x.test:443 ::ffff:10.2.0.1": "deny private-address", "x.test:443 fe80::1": "deny private-address",
			"x.test:443 169.254.169.254": "deny private-address", "x.test:443 64:ff9b::a00:1": "deny private-address", "192.168.0.1:80": "deny private-address",
			"x.test:443 10.1.2.3": "audit lab", "x.test:443 fd00::1": "audit lab", "10.1.2.3:22": "audit lab", "db.corp.test:5432 192.168.0.1": "allow corp",
			"[::1]:5432": "audit lab", "localhost:5433": "deny host-port", "localhost:443": "deny host-port",
			"localhost:5173 listen": "allow dev", "localhost:5180 listen": "deny no-match", "localhost:3000": "deny host-port",
		},
		`{gateway: {allow_private: true}, network: [{name: one, hosts: x.test, decision: allow}]}`: {
			"x.test:80 169.254.169.254": "allow one", "10.0.0.1:80": "deny private-address",
		},
		`{models: {bypass: deny, after_injection: ask}, network: [{name: all, hosts: "*", decision: allow}]}`: {
			"m.test:443 bypass wary": "deny proxy-bypass", "x.test:443": "allow all", "x.test:443 wary": "ask after-injection",
			"m.test:443 wary @models": "allow all", "10.0.0.1:80 wary": "deny private-address",
		},
	} {
		p := newSite(t).load(text)
		for request, want := range cases {
			if v := p.Judge(connection(t, request), nil); string(v.Decision)+" "+v.Rule != want {
				t.Errorf("%s: %s %s, want %s, under\n%s", request, v.Decision, v.Rule, want, text)
			}
		}
		if strings.Contains(strings.Join(p.Warnings(), ""), "never match") {
			t.Errorf("%v under\n%s", p.Warnings(), text)
		}
	}
}

func TestShadowedNetworkRuleWarns(t *testing.T) {
	p := newSite(t).load("extends: default\nnetwork:\n  - {name: wide, hosts: '*.x.test', decision: allow}\n  - {hosts: 'a.x.test:443', decision: deny}\n")
	if warnings := p.Warnings(); len(warnings) != 1 || !strings.Contains(warnings[0], `policy.yaml:4: the rule can never match: rule "wide"`) {
		t.Errorf("warnings: %q", warnings)
	}
}

func TestBadNetworkSettings(t *testing.T) {
	for text, want := range map[string]string{
		"network: [{decision: allow}]":                          "names no hosts",
		"network: [{hosts: 'https://x.test', decision: allow}]": "is a URL",
		"network: [{listen: 70000, decision: allow}]":           "is not a port",
		"gateway: {rate_limits: [{burst: 3}]}":                  "per_minute of 1 or more",
		"models: {budget_usd: -1}":                              "cannot be -1",
		"dlp: {actions: {emial: redact}}":                       "email",
		"dlp: {patterns: [{name: a, regex: '('}]}":              "missing closing )",
		"dlp: {patterns: [{name: a, regex: 'x*'}]}":             "matches empty text",
		`dlp: {patterns: [{name: 'a"', regex: x}]}`:             "cannot name a pattern",
	} {
		if _, err := newSite(t).try(text); err == nil || !strings.Contains(err.Error(), want) || !strings.Contains(err.Error(), "policy.yaml:1") {
			t.Errorf("%s: %v, want %q", text, err, want)
		}
	}
}

func TestModelSettings(t *testing.T) {
	s := newSite(t)
	s.write("^/base.yaml", "{models: {budget_usd: 9, budget_tokens: 1000}, dlp: {actions: {email: block, ssn: off}}}")
	p := s.load("{extends: base.yaml, models: {allow: ['Claude-*-4*', gpt-5], budget_usd: 0}, dlp: {actions: {Email: redact}}}")
	if got := p.Models(); got != (Models{BudgetTokens: 1000}) || p.DLP().Action(DataEmail) != ActionRedact || p.DLP().Action(DataSSN) != ActionOff {
		t.Errorf("got %+v and %+v", got, p.DLP())
	}
	for model, want := range map[string]bool{"claude-sonnet-4-5": true, "claude-4": false, "gpt-5": true, "gpt-5-pro": false} {
		if got := p.Judge(Request{Kind: KindModel, Op: OpUse, Name: model}, nil).Permits(); got != want {
			t.Errorf("%s is allowed: %v", model, got)
		}
	}
}
