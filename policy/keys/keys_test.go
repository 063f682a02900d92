package keys

import (
	"os/exec"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"belay/internal/sandtest"
)

func TestChanged(t *testing.T) {
	for _, c := range []struct{ path, before, after, want string }{
		{"/p/.git/config", "[core]\n\tbare = false\n", "[Core]\nbare=false # same\n[branch \"A\"]\n\tremote = origin\n", "branch.A.remote"},
		{"/p/.git/config", "", "[user] name = a\n[core] FsMonitor = x", "core.fsmonitor user.name"},
		{"/p/.git/config", "[core]\npager = a\npager = b\n", "[core]\npager = b\npager = a\n", "core.pager"},
		{"/p/.git/config", "", "[user]\nname = a # \\\n[core]\npager = x\n", "core.pager user.name"},
		{"/p/.git/config", "", "[core\npager = x", Content},
		{"/h/.claude.json", `{"n": 1}`, `{"n": 2, "projects": {"/p": {"mcpServers": {}, "allowedTools": []}}}`, "n"},
		{"/h/.claude.json", `{}`, `{"mcpServers": {"a": {"args": ["x"]}}}`, "mcpServers.a.args.0"},
		{"/h/.claude.json", `{"a": {"b": 1}}`, `{"a.b": 1, "a": {"b": 2}}`, "a.b"},
		{"/h/.claude.json", `{"hooks": {"a": 1}}`, `{"hooks": "x"}`, "hooks hooks.a"},
		{"/h/.claude.json", `broken`, `{"a": 1}`, "a"},
		{"/h/.claude.json", `{}`, `{"a": `, Content},
		{"/h/opencode.jsonc", `{"a": "//,}"}`, "{\"a\": \"//,}\", // note\n/* \"c\": 1 */ \"b\": [1,],}", "b.0"},
		{"/h/config.toml", "model = 'a'", "model = 'a'\n[mcp_servers.x]\ncommand = 'y'", "mcp_servers.x.command"},
		{"/h/config.toml", "", "a = " + strings.Repeat("[", 200_000), Content},
		{"/p/.husky/pre-commit", "a", "a", ""},
		{"/p/.husky/pre-commit", "a", "b", Content},
		{"/p/w/.git", "", "gitdir: /p/.git/worktrees/w\n", ""},
		{"/p/lib/a/.git", "", "gitdir: ../../.git/modules/lib/a\n", ""},
		{"/p/w/.git", "", "gitdir: /p/prepared\n", "gitdir"},
		{"/p/w/.git", "", "gitdir: /cache/.git/worktrees/w\n", "gitdir"},
		{"/p/w/.git", "", "gitdir: ../link/../.git/modules/w\n", "gitdir"},
		{"/p/w/.git", "", "gitdir: ../.git/modules/w/tABCDEF\n", "gitdir"},
		{"/p/.git/worktrees/w/commondir", "", "../..\n", ""},
		{"/p/.git/commondir", "", "../..\n", "commondir"},
	} {
		if got := strings.Join(Changed(c.path, []byte(c.before), []byte(c.after)), " "); got != c.want {
			t.Errorf("%s, %.60q: got %q, want %q", c.path, c.after, got, c.want)
		}
	}
}

// What git reads in a file must be read here too, or the file must be refused.
func TestGitConfigAgreesWithGit(t *testing.T) {
	sandtest.NeedProgram(t, "git")
	pieces := rapid.SampledFrom([]string{
		"[core]", `[a "B"]`, `[a "x\"y"]`, "[a.B]", "\n", "\n", "\n", "\r\n", "\r", " ", "Key = ", "\npager = ", "x", `"`, `"y;z"`, "\\\n", `\\`, "#", ";",
	})
	rapid.Check(t, func(t *rapid.T) {
		text := "[s]\nk = " + strings.Join(rapid.SliceOfN(pieces, 0, 10).Draw(t, "pieces"), "")
		settings, err := GitConfig([]byte(text))
		git := exec.Command("git", "config", "--file", "-", "--list", "-z")
		git.Stdin, git.Dir = strings.NewReader(text), "/"
		out, refused := git.Output()
		if err != nil || refused != nil {
			return
		}
		var got []string
		for _, s := range settings {
			got = append(got, s.Key)
		}
		var want []string
		for entry := range strings.SplitSeq(strings.TrimSuffix(string(out), "\x00"), "\x00") {
			key, _, _ := strings.Cut(entry, "\n")
			want = append(want, key)
		}
		if strings.Join(got, " ") != strings.Join(want, " ") {
			t.Fatalf("%q: got %q, git has %q", text, got, want)
		}
	})
}

func FuzzChanged(f *testing.F) {
	f.Add([]byte("[a \"b\"]\nc = \"d\\\n\" # e"))
	f.Add([]byte(`{"a": [1, {"b": null},], /* c */}`))
	f.Fuzz(func(t *testing.T, data []byte) {
		for _, path := range []string{"/p/config", "/p/a.json", "/p/a.toml", "/p/.git"} {
			if changed := Changed(path, nil, data); len(data) == 0 && len(changed) > 0 {
				t.Errorf("%s: %v changed in nothing", path, changed)
			}
		}
	})
}
