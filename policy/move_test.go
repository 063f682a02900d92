package policy

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

func TestNoWayRoundByRenameOrLink(t *testing.T) {
	s := newSite(t)
	for _, name := range []string{"certs/deep/server.key", "plain/a.txt", "api/.env", "conf/prod/db.yaml", "node_modules/a/.envrc", "node_modules/b/x.js"} {
		s.write(name, "")
	}
	s.expect(s.load(`
extends: default
files:
  - {name: prod, paths: "conf/prod/**", decision: deny}
  - {name: frozen, paths: LICENSE, operations: write, decision: deny}
  - {name: kept, paths: "notes/**", operations: delete, decision: deny}
`), `
		rename .env plain.txt => deny secrets
		rename .env .env.example => deny secrets
		rename api/.env .env => deny secrets
		link .env plain.txt => deny secrets
		link plain.txt .env => deny secrets
		rename plain.txt .env => allow
		rename .env.tmp.12.34 .env => allow
		link plain/a.txt b.txt => allow
		rename certs/deep/server.key testdata/server.key => deny private-keys

		rename certs/ testdata/certs => deny private-keys
		rename certs/ testdata => deny private-keys
		rename certs/ keys => allow
		rename api/ service => allow
		rename api/ testdata/api => allow
		rename plain/ testdata/plain => allow

		rename conf/ open => deny prod
		rename conf/prod/ conf/open => deny prod
		rename plain/ conf/prod => deny prod
		create conf@ => deny prod
		rename LICENSE open.txt => deny frozen
		rename open.txt LICENSE => deny frozen
		link LICENSE open.txt => deny frozen
		create LICENSE => deny frozen
		rename notes/a trash/a => deny kept
		rename notes/a.tmp notes/a => allow

		rename .git/ old => ask
		rename .git/hooks/ .git/old => ask git-hooks
		rename plain/ .git => ask
		rename plain/ sub/.git => ask
		rename plain/ .git/hooks => ask git-hooks
		rename plain/ .git/modules/x => ask
		rename plain/ .vscode => ask
		rename plain/a.txt .git/hooks/pre-commit => ask git-hooks
		link plain/a.txt .git/hooks/pre-commit => ask git-hooks
		link .git/config copy => ask git-config
		create .git@ => ask
		create .git/hooks@ => ask git-hooks
		create .git/modules/x@ => ask
		create .claude@ => ask agent-settings
		rename shortcut@ .vscode => ask
		create .git/tAb3dEf@ => allow
		create .git/modules/x/tAb3dEf@ => allow
		create docs/latest@ => allow
		create node_modules/.bin/tsc@ => allow
		rename clone/ vendor/clone => allow
		rename node_modules/a/ a => ask runs-later
		rename node_modules/b/ b => allow
		rename node_modules/a/ node_modules/.a-old => allow`)
}

func TestFolderThatCannotBeCheckedStays(t *testing.T) {
	s := newSite(t)
	s.write("not-a-folder", "")
	s.expect(s.load(""), "rename not-a-folder/ testdata/x => deny unchecked-move")
}

// Whatever moves are allowed, a file that starts out unreadable stays so.
func TestMovesNeverOpenASecret(t *testing.T) {
	s := newSite(t)
	p := s.load("extends: default\nfiles:\n  - {paths: [\"a/b/**/*.txt\"], operations: read, decision: deny}\n")
	names := rapid.SampledFrom([]string{"a", "b", "testdata", "x.key", "x.txt", ".env", ".env.example"})
	paths := rapid.Map(rapid.SliceOfN(names, 1, 3), func(parts []string) string { return s.path(strings.Join(parts, "/")) })
	rapid.Check(t, func(t *rapid.T) {
		s.must(os.RemoveAll(s.Workspace))
		for _, name := range []string{"a/b/x.txt", "b/x.key", "b/a/.env"} {
			s.write(name, "secret")
		}
		s.write("testdata/", "")
		for range 30 {
			from, to := paths.Draw(t, "from"), paths.Draw(t, "to")
			info, err := os.Lstat(from)
			if err == nil && p.Judge(Request{Kind: KindFile, Op: OpRename, Path: from, To: to, IsDir: info.IsDir()}, nil).Permits() {
				_ = os.Rename(from, to)
			}
		}
		s.must(filepath.WalkDir(s.Workspace, func(path string, e os.DirEntry, err error) error {
			if err == nil && !e.IsDir() && p.Judge(Request{Kind: KindFile, Op: OpRead, Path: path}, nil).Permits() {
				t.Fatalf("%s became readable", path)
			}
			return err
		}))
	})
}
