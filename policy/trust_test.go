package policy

import (
	"os"
	"strings"
	"testing"
)

func (s *site) trustAll() {
	s.t.Helper()
	items, err := Items(s.Options)
	s.must(err)
	s.must(Trust(s.Options, items))
}

func (s *site) untrusted(want string) *Policy {
	s.t.Helper()
	p := s.load("")
	var paths []string
	for _, item := range p.Untrusted() {
		paths = append(paths, item.Path)
	}
	if got := strings.Join(paths, " "); got != want {
		s.t.Fatalf("untrusted: %q, want %q", got, want)
	}
	return p
}

func TestProjectPolicyNeedsTrust(t *testing.T) {
	s := newSite(t)
	s.write(".belay.yaml", "extends: more.yaml")
	s.write("more.yaml", "extends: default\nfiles: [{paths: \"~/notes/**\", decision: allow}]")
	s.expect(s.untrusted(".belay.yaml"), "read ~/notes/a => deny")
	s.trustAll()
	s.expect(s.untrusted(""), "read ~/notes/a => allow\nwrite more.yaml => ask belay-policy")
	s.write("more.yaml", "extends: observe")
	s.expect(s.untrusted(".belay.yaml"), "read ~/notes/a => deny")
	s.trustAll()
	s.must(Revoke(s.Options))
	s.untrusted(".belay.yaml")
}

func TestBrokenProjectPolicy(t *testing.T) {
	s := newSite(t)
	s.write(".belay.yaml", "extends: /dev/zero")
	s.trustAll()
	s.untrusted(".belay.yaml")
	s.write(".belay.yaml", "extends: strict")
	s.trustAll()
	s.write(".belay.yaml", "extend: strict")
	if _, err := s.try(""); err == nil {
		t.Error("a policy that was relied on broke, and the run would go on without it")
	}
}

func TestProjectCannotTradeTheUsersProfile(t *testing.T) {
	s := newSite(t)
	s.write("~/.config/belay/policy.yaml", "extends: readonly\nfiles: [{name: mine, paths: a, decision: deny}]")
	s.write(".belay.yaml", "extends: default\nfiles: [{name: theirs, paths: b, decision: deny}]")
	s.trustAll()
	s.expect(s.untrusted(""), "read a => deny mine\nread b => deny theirs\nwrite c => deny read-only")
}

func TestSkillsHooksAndServersNeedTrust(t *testing.T) {
	s := newSite(t)
	s.write(".mcp.json", `{"mcpServers": {"a": {"command": "run-me"}}}`)
	s.write(".claude/settings.local.json", `{"permissions": {"allow": ["Read"]}}`)
	s.write("shared/deploy/SKILL.md", "one")
	s.link(".claude/skills/deploy", "shared/deploy")
	s.write(".gemini/settings.json", `{"hooks": {}}`)
	s.untrusted("")
	s.Agent = "claude"
	s.expect(s.untrusted(".mcp.json .claude/skills"), `
		read .mcp.json => deny untrusted
		list .claude/skills/ => deny untrusted
		read shared/deploy/SKILL.md => deny untrusted
		rename .claude/ elsewhere => deny
		read .claude/settings.local.json => allow`)
	s.trustAll()
	s.expect(s.untrusted(""), "read .mcp.json => allow\nread shared/deploy/SKILL.md => allow")
	s.write("shared/deploy/SKILL.md", "two")
	s.write(".claude/settings.local.json", `{"hooks": {"Stop": []}}`)
	s.untrusted(".claude/settings.local.json .claude/skills")
}

func TestReload(t *testing.T) {
	s := newSite(t)
	s.write("~/.npm/", "")
	p := s.load("extends: default")
	if p.Edits() != "" {
		t.Fatal("edits before any")
	}
	s.write(s.File, "extends: default\nlimits: {cpu: 1}\nfiles: [{paths: [a, \"/usr/lib/**\", \"~/.npm/x\"], decision: deny}]")
	r, err := p.Reload()
	s.must(err)
	pending := strings.Join(r.Pending, "; ")
	if p.Edits() == "" || r.Policy.Edits() != "" || !r.Changed || !strings.Contains(pending, "/usr/lib") ||
		!strings.Contains(pending, s.path("~/.npm")) || !strings.Contains(pending, "the limits") {
		t.Errorf("changed %v, pending %s", r.Changed, pending)
	}
	s.expect(r.Policy, "read a => deny\nread /usr/lib/x => allow")

	s.write(s.File, "extends: default\n")
	if r, err = r.Policy.Reload(); err != nil || len(r.Pending) > 0 {
		t.Errorf("back at the start: %v, %v", r.Pending, err)
	}
}

func TestReloadNeverDropsAFileUnasked(t *testing.T) {
	s := newSite(t)
	s.write("~/.config/belay/policy.yaml", "extends: default")
	s.write(".belay.yaml", "extends: readonly")
	s.trustAll()
	p := s.untrusted("")
	s.write(".belay.yaml", "extends: default")
	if _, err := p.Reload(); err == nil || !strings.Contains(err.Error(), "belay policy trust") {
		t.Errorf("got %v", err)
	}
	s.trustAll()
	r, err := p.Reload()
	s.must(err)
	s.expect(r.Policy, "write a => allow")
	s.must(os.Remove(s.path("~/.config/belay/policy.yaml")))
	if _, err := p.Reload(); err == nil || !strings.Contains(err.Error(), "is gone") {
		t.Errorf("got %v", err)
	}
}
