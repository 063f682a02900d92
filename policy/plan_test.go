package policy

import (
	"slices"
	"strings"
	"testing"
)

// mounted checks lines of the form "PATH => KIND", by the innermost mount of the layout.
func (s *site) mounted(p *Policy, table string) {
	s.t.Helper()
	l := p.Layout()
	for line := range strings.Lines(strings.TrimSpace(table)) {
		name, want, _ := strings.Cut(strings.TrimSpace(line), " => ")
		got, longest := "absent", 0
		for kind, paths := range map[string][]string{"system": l.System, "masked": l.Masked, "served": l.Served, "direct": l.Direct, "private": l.Private} {
			for _, path := range paths {
				if strings.HasPrefix(s.path(name)+"/", path+"/") && len(path) > longest {
					got, longest = kind, len(path)
				}
			}
		}
		if got != want && (want != "unseen" || got != "absent" && got != "private") {
			s.t.Errorf("%s is %s, want %s", name, got, want)
		}
	}
}

func TestDefaultLayout(t *testing.T) {
	s := newSite(t)
	s.write("^/tools/bin/go", "")
	s.write("^/tools/lib/x", "")
	s.write("^/tools/notes", "")
	s.write("^/agent/cli.js", "")
	s.write("~/.cache/pip/", "")
	s.setenv("PATH", s.path("^/tools/bin"))
	s.Readable = []string{s.path("^/agent")}
	p := s.load("")
	s.mounted(p, `
		main.go => served
		~/.bashrc => served
		/usr/bin => system
		/bin => system
		/etc/passwd => system
		/etc/shadow => masked
		/tmp => private
		/srv => absent
		^/tools/bin => system
		^/tools/lib => system
		^/tools/notes => unseen
		^/agent => system
		~/.cache/pip => direct
		~/.cache/go-build => direct
		~/go/pkg/mod => direct
		~/.npm => served`)
	s.expect(p, `
		read /usr/bin/env => allow system
		write /usr/x => deny system-read-only
		read /etc/shadow => deny system-secrets
		read /srv/x => deny absent
		write /tmp/made-up-name => allow private
		read ^/tools/notes => deny
		write /dev/null => allow
		write /dev/sda => deny
		read /proc/self/status => allow
		write /proc/sys/x => deny
		write ~/.cache/pip/x.key => allow caches`)
	for _, request := range []string{"write /usr/x", "read /etc/shadow", "read /srv/x", "read ~/.config/belay/x"} {
		if !p.Judge(s.request(request), nil).Fixed {
			t.Errorf("%s: a grant could lift what the mounts refuse", request)
		}
	}
}

func TestRulesThatABindCannotHoldAreServed(t *testing.T) {
	s := newSite(t)
	for _, name := range []string{"~/.cache/pip/", "~/.cache/uv/", "~/.npm/", "^/data/", "^/reference/", "^/closed/", "^/one/file.txt"} {
		s.write(name, "")
	}
	s.setenv("TOP", s.top)
	p := s.load(`
extends: default
files:
  - {name: no-libs, paths: "/usr/lib/**/*.a", decision: deny}
  - {name: no-passwd, paths: /etc/passwd, decision: audit}
  - {name: harmless, paths: "/usr/bin/**", operations: modify, decision: deny}
  - {name: wheels, paths: "~/.cache/pip/wheels/**", decision: ask}
  - {name: data, paths: "${TOP}/data/**", decision: allow}
  - {name: reference, paths: ["${TOP}/reference/**", "${TOP}/one/file.txt"], operations: read, decision: allow}
  - {name: closed, paths: "${TOP}/closed", decision: deny}
`)
	s.warns(p)
	s.mounted(p, `
		/usr/lib => served
		/usr/bin => system
		/etc => served
		~/.cache/pip => served
		~/.cache/uv => direct
		^/data => served
		^/reference => served
		^/one/file.txt => system
		^/one => unseen
		^/closed => served`)
	s.expect(p, `
		read /usr/lib/x/libc.a => deny no-libs
		read /usr/lib/x/libc.so => allow system
		write /usr/lib/x/libc.so => deny
		read /etc/passwd => audit no-passwd
		read /etc/shadow => deny system-secrets
		write ~/.cache/pip/wheels/a => ask wheels
		write ~/.cache/pip/http/a => allow caches
		write ^/data/a => allow data
		read ^/data/.env => deny secrets
		write ^/reference/a => deny
		read ^/closed/a => deny closed`)
}

// A tree that a user's rule opens must keep the guards, so it cannot be a plain bind.
func TestGuardsHoldInWhatARuleOpens(t *testing.T) {
	s := newSite(t)
	s.write("^/reference/.env", "")
	s.setenv("TOP", s.top)
	s.expect(s.load("extends: default\nfiles: [{paths: \"${TOP}/reference/\", operations: read, decision: allow}]"), `
		read ^/reference/a => allow
		read ^/reference/.env => deny secrets`)
}

func TestSharedFolderIsBoundUnderEveryProfile(t *testing.T) {
	s := newSite(t)
	s.mounted(s.load(`extends: strict
files:
  - {paths: "~/.local/share/opencode/**", shared: true, overrides: agent-logins, decision: allow}
  - {paths: "~/.codex/**", shared: true, decision: allow}
`), "~/.local/share/opencode => direct\n~/.codex => served")
}

func TestFolderOnPathIsNoCache(t *testing.T) {
	s := newSite(t)
	s.write("~/.npm/bin/", "")
	s.setenv("PATH", s.path("~/.npm/bin"))
	p := s.load("")
	s.mounted(p, "~/.npm => served")
	s.expect(p, "write ~/.npm/bin/x => deny programs\nwrite ~/.npm/_cacache/x => allow")
}

func TestRuleThatCannotBeHeldWarns(t *testing.T) {
	s := newSite(t)
	s.warns(s.load(`extends: default
files:
  - {paths: "/tmp/**", decision: deny}
  - {paths: "/proc/cpuinfo", decision: deny}
  - {paths: "/dev/kvm", decision: allow}
  - {paths: "/no-such-top/**", decision: allow}
  - {paths: "/**/*.sqlite", decision: deny}
`), ":3: /tmp/** is not enforced", ":4: /proc/cpuinfo/** is not enforced", ":5: /dev/kvm is not enforced",
		":6: /no-such-top/** opens nothing", ":7: /**/*.sqlite is not enforced in /tmp")
}

func TestProfiles(t *testing.T) {
	for profile, want := range map[string][2]string{
		"strict":   {"write a => allow\nread .env => deny\nwrite ~/.npm/x => allow private", "~/.npm => private"},
		"readonly": {"read a => allow\nwrite a => deny read-only\nwrite .envrc => deny read-only\nwrite .belay.yaml => deny\ncreate d/ => deny", "~/.npm => private"},
		"isolated": {"write a => allow private\nread existing => deny private\nread ~/.bashrc => deny", "a => private\n~/.npm => served"},
		"observe":  {"read .env => audit\nwrite ~/a => audit\nwrite .git/hooks/x => audit\nwrite .belay.yaml => ask", "~/.npm => served\n/usr => system"},
	} {
		s := newSite(t)
		s.write("~/.npm/", "")
		s.write("existing", "")
		s.Profile = profile
		p := s.load("")
		s.warns(p)
		s.expect(p, want[0])
		s.mounted(p, want[1])
		if profile == "isolated" && (p.Limits().Memory != 256<<20 || p.Limits().CPU != 0.5) {
			t.Errorf("isolated has limits %+v", p.Limits())
		}
	}
}

func TestPolicyFromNothing(t *testing.T) {
	s := newSite(t)
	p := s.load("files: [{paths: \"src/**\", operations: read, decision: allow}]")
	s.warns(p, "no rule opens /usr")
	s.expect(p, "read src/a => allow\nlist src/ => allow\nwrite src/a => deny no-match\nread a => deny no-match\nread /etc/passwd => deny")
	for _, r := range []Request{
		{Kind: KindCommand, Command: Command{Program: "/bin/ls", Argv: []string{"ls"}}}, {Kind: KindNetwork, Op: OpConnect, Host: "example.com", Port: 443},
		{Kind: KindSignal, Signal: "SIGTERM", Reach: ReachSelf}, {Kind: KindClipboard}, {Kind: KindMCP, Name: "a/b"}, {Kind: KindSocket, Path: "/run/a"},
	} {
		if v := p.Judge(r, nil); v.Decision != Deny {
			t.Errorf("%s: got %s", r.Kind, v.Decision)
		}
	}
	if !slices.Contains(p.Layout().Served, s.Workspace) {
		t.Error("the workspace is not served")
	}
}
