package policy

import (
	"fmt"
	"strings"
	"testing"
)

// thousandRules has every shape of pattern, and none that the requests match.
func thousandRules() string {
	var text strings.Builder
	text.WriteString("extends: default\nfiles:\n")
	shapes := []string{"pkg%d/src/**", "**/*.ext%d", "**/dir%d/**", "~/data/%d/*.csv", "src/**/gen%d_*.go"}
	for i := range 1000 {
		fmt.Fprintf(&text, "  - {paths: %q, decision: deny}\n", fmt.Sprintf(shapes[i%len(shapes)], i))
	}
	return text.String()
}

func BenchmarkVerdict(b *testing.B) {
	s := newSite(b)
	p := s.load(thousandRules())
	for name, text := range map[string]string{
		"read": "read src/server/api/Handler.go", "write": "write src/server/api/handler.go",
		"secret": "read services/api/.env", "rule": "read pkg995/src/a.go", "rename": "rename src/a.go.tmp src/a.go",
	} {
		r := s.request(text)
		b.Run(name, func(b *testing.B) {
			b.ReportAllocs()
			for b.Loop() {
				p.Judge(r, nil)
			}
		})
	}
}

func BenchmarkLoad(b *testing.B) {
	s := newSite(b)
	s.Agent = "claude"
	b.ReportAllocs()
	for b.Loop() {
		s.load("")
	}
}

func TestAllowAllocatesNothing(t *testing.T) {
	s := newSite(t)
	p := s.load(thousandRules())
	s.expect(p, "read pkg995/src/a.go => deny\nread a/b.ext996 => deny\nread a/b.ext995 => allow")
	for _, text := range []string{"read src/server/Handler.go", "create src/a.go", "rename a.tmp a.go"} {
		r := s.request(text)
		if n := testing.AllocsPerRun(20, func() { p.Judge(r, nil); p.Staged(r.Path) }); n != 0 {
			t.Errorf("%s: %v allocations", text, n)
		}
	}
}
