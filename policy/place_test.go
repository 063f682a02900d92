package policy

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

// site is a scratch home with a project in it.
type site struct {
	t testing.TB
	Options
	top string
}

func newSite(t testing.TB) *site {
	t.Helper()
	top := Resolve(t.TempDir())
	home := top + "/home"
	s := &site{t: t, top: top, Options: Options{
		Workspace: home + "/project", Home: home, ConfigDir: home + "/.config/belay", StateDir: home + "/.local/state/belay",
		Environ: []string{"HOME=" + home, "PATH=/usr/bin:/bin"},
	}}
	s.write("./", "")
	return s
}

// path spells out a name: ~ is home, ^ the folder above it, and a relative name is in the workspace.
func (s *site) path(name string) string {
	switch name[0] {
	case '~':
		return filepath.Join(s.Home, name[1:])
	case '^':
		return filepath.Join(s.top, name[1:])
	case '/':
		return name
	default:
		return filepath.Join(s.Workspace, name)
	}
}

func (s *site) must(err error) {
	s.t.Helper()
	if err != nil {
		s.t.Fatal(err)
	}
}

// write makes a file, or a folder if the name ends in a slash.
func (s *site) write(name, text string) {
	s.t.Helper()
	if strings.HasSuffix(name, "/") {
		s.must(os.MkdirAll(s.path(name), 0o755))
		return
	}
	s.must(os.MkdirAll(filepath.Dir(s.path(name)), 0o755))
	s.must(os.WriteFile(s.path(name), []byte(text), 0o755))
}

func (s *site) link(name, target string) {
	s.t.Helper()
	s.must(os.MkdirAll(filepath.Dir(s.path(name)), 0o755))
	s.must(os.Symlink(s.path(target), s.path(name)))
}

func (s *site) setenv(name, value string) { s.Environ = append(s.Environ, name+"="+value) }

// try loads the text as the policy file, or the default profile if there is no text.
func (s *site) try(text string) (*Policy, error) {
	if text != "" {
		s.File = s.path("^/policy.yaml")
		s.write(s.File, text)
	}
	return Load(s.Options)
}

func (s *site) load(text string) *Policy {
	s.t.Helper()
	p, err := s.try(text)
	s.must(err)
	return p
}

// request reads "OP PATH [TO]". A path that ends in / is a folder, and one that
// ends in @ a symlink. After a # come the keys of a staged write.
func (s *site) request(text string) Request {
	text, changed, staged := strings.Cut(text, "#")
	words := strings.Fields(text)
	r := Request{Kind: KindFile, Op: Op(words[0]), Staged: staged, Keys: strings.Fields(changed)}
	r.IsDir, r.IsLink = strings.HasSuffix(words[1], "/"), strings.HasSuffix(words[1], "@")
	r.Path = s.path(strings.TrimSuffix(words[1], "@"))
	if len(words) > 2 {
		r.To = s.path(words[2])
	}
	return r
}

// expect checks lines of the form "REQUEST => DECISION [RULE]".
func (s *site) expect(p *Policy, table string) {
	s.t.Helper()
	for line := range strings.Lines(strings.TrimSpace(table)) {
		request, want, _ := strings.Cut(strings.TrimSpace(line), " => ")
		if request == "" {
			continue
		}
		decision, rule, _ := strings.Cut(want, " ")
		if v := p.Judge(s.request(request), nil); string(v.Decision) != decision || rule != "" && v.Rule != rule {
			s.t.Errorf("%s: got %s by %q (%s), want %s", request, v.Decision, v.Rule, v.Source, want)
		}
	}
}

func (s *site) warns(p *Policy, want ...string) {
	s.t.Helper()
	got := p.Warnings()
	for i := range max(len(got), len(want)) {
		if len(got) != len(want) || !strings.Contains(got[i], want[i]) {
			s.t.Fatalf("warnings are %q, want %q", got, want)
		}
	}
}
