package policy

import (
	"crypto/sha256"
	"fmt"
	"strings"
	"testing"
)

// withPlugin is a policy whose second line is a plugin with those keys.
func (s *site) withPlugin(keys string) string {
	s.write("^/m.wasm", "the module")
	return fmt.Sprintf("extends: default\nplugins: [{name: judge, module: m.wasm, sha256: %x, %s}]\n", sha256.Sum256([]byte("the module")), keys)
}

func TestAPluginsRuleIsChecked(t *testing.T) {
	s := newSite(t)
	s.setenv("SOME_TOKEN", "secret")
	for keys, want := range map[string]string{
		"fuel: 5":                                              "asked about nothing",
		"commands: 'git push'":                                 "not a program's name",
		"paths: '/usr/**'":                                     "no operation is judged",
		"commands: a, operations: read":                        "has no paths",
		"commands: a, fuel: -1":                                "fuel cannot be",
		"commands: a, memory: 5GB":                             "memory cannot be",
		"commands: a, decision: allow":                         "unknown key",
		"commands: a, capabilities: {write: '**'}":             "unknown key",
		"commands: a, capabilities: {read: '~/.ssh/**'}":       "more than the run has",
		"commands: a, capabilities: {read: '/tmp/none/**'}":    "the run's own",
		"commands: a, capabilities: {read: '/proc/**'}":        "the run's own",
		"commands: a, capabilities: {environment: SOME_TOKEN}": "SOME_TOKEN is dropped",
		"commands: a, capabilities: {commands: /bin/sh}":       "never a shell line",
	} {
		if _, err := s.try(s.withPlugin(keys)); err == nil || !strings.Contains(err.Error(), ":2: ") || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: %v", keys, err)
		}
	}
}

func TestAModuleIsPinned(t *testing.T) {
	s := newSite(t)
	p := s.load(s.withPlugin("commands: a"))
	s.write("^/m.wasm", "another")
	if _, err := Load(s.Options); err == nil || !strings.Contains(err.Error(), fmt.Sprintf("sha256: %x", sha256.Sum256([]byte("another")))) {
		t.Errorf("a changed module: %v", err)
	}
	if next, err := p.Reload(); err != nil || string(next.Policy.plugins[0].Module) != "the module" {
		t.Errorf("a reload: %v", err)
	}
}

func TestNothingPassesUntilItsModuleHasJudged(t *testing.T) {
	s := newSite(t)
	s.expect(s.load(s.withPlugin("paths: 'data/**', operations: write")+"files: [{paths: data/closed, decision: deny}]"), `
		write data/a => ask
		create data/a => ask
		read data/a => allow
		write other => allow
		write data/closed => deny
		rename data/a other => ask
		rename other data/a => ask`)
}

func TestAModuleOnlyTightens(t *testing.T) {
	decisions := []Decision{Allow, Audit, Ask, Deny}
	for i, rules := range decisions {
		for j, module := range decisions {
			if v := (Verdict{Decision: rules, Factor: FactorTOTP}).Tighten(Verdict{Decision: module}); v.Decision != decisions[max(i, j)] || v.Factor != FactorTOTP {
				t.Errorf("%s and %s: %+v", rules, module, v)
			}
		}
	}
}

func TestAModuleOutsideSeesOnlyWhatTheRunDoes(t *testing.T) {
	s := newSite(t)
	p := s.load("")
	for name, want := range map[string]bool{"a": true, "/usr/bin/ls": true, "/tmp/a": false, "/proc/self/environ": false, "/dev/stdin": false, "/srv/a": false} {
		if p.SameOutside(s.path(name)) != want {
			t.Errorf("%s: want %v", name, want)
		}
	}
}
