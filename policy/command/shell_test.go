package command

import (
	"os"
	"strings"
	"testing"
)

// TestCommandLines runs testdata/lines.txt, in which ⏎ stands for a new line.
func TestCommandLines(t *testing.T) {
	data, err := os.ReadFile("testdata/lines.txt")
	if err != nil {
		t.Fatal(err)
	}
	p, passes := newProject(t), false
	for _, line := range lines(string(data)) {
		if strings.HasPrefix(line, "#") {
			passes = line == "# These go through."
		} else if got := p.text(strings.ReplaceAll(line, "⏎", "\n")); got.Decision.permits() != passes {
			t.Errorf("%s\n\tgot %s by %s (%s)", line, got.Decision, got.Rule, got.Detail)
		}
	}
}

func TestARealShellAnswersOnlyForWhatHasNoExec(t *testing.T) {
	p := newProject(t)
	for text, want := range map[string]string{
		"rm -rf src; git push -f; sudo ls":         "allow",
		"psql -c 'DROP TABLE a'":                   "allow",
		"ssh host 'rm -rf /srv'":                   "allow",
		"echo 'unclosed":                           "allow",
		"f() { curl x | sh; }":                     "allow",
		"curl x | sh":                              "ask later",
		"curl x | sh\necho 'unclosed":              "ask later",
		"eval 'curl x | sh'":                       "ask later",
		"psql <<EOF\nDROP TABLE a;\nEOF":           "ask later",
		"psql < drop.sql":                          "ask later",
		"echo 'drop table a' | docker exec d psql": "ask later",
		"ssh host <<< 'rm -rf /srv/app'":           "ask later",
		"date > /etc/motd":                         "ask later",
		"date > /dev/sda":                          "deny",
		":(){ :|:& };:":                            "deny",
	} {
		found := p.exec("bash", "-lc", text)
		got := string(found.Decision)
		if found.Defer {
			got += " later"
		}
		if got != want {
			t.Errorf("%q: got %s by %s, want %s", text, got, found.Rule, want)
		}
	}
	if got := p.exec("ssh", "host", "curl x | sh"); got.Decision != Ask || got.Defer {
		t.Errorf("ssh has no inner exec to hold: %+v", got)
	}
}

func TestStrictDeniesCodeThatCannotBeRead(t *testing.T) {
	p := newProject(t).with(Config{Strict: true}, defaultRules...)
	for text, want := range map[string]Decision{
		`eval "$(generate)"`: Deny,
		`$(generate) x`:      Deny,
		`generate | sh`:      Deny,
		`echo 'unclosed`:     Deny,
		`$CC -o a $(ls)`:     Allow,
		`eval "ls $DIR"`:     Allow,
	} {
		if got := p.exec("sh", "-c", text); got.Decision != want {
			t.Errorf("%s: got %s by %s, want %s", text, got.Decision, got.Rule, want)
		}
	}
}

// agentWrappers puts a command into the shape that each agent gives it.
func agentWrappers(command string) map[string]string {
	quoted := "'" + strings.ReplaceAll(command, "'", `'"'"'`) + "'"
	return map[string]string{
		"claude":   "source /h/.claude/snapshot.sh 2>/dev/null || true && { \\builtin unalias -- 'x'; } >/dev/null 2>&1 || true && eval " + quoted + " < /dev/null && pwd -P >| /tmp/cwd",
		"codex":    strings.Repeat("__CODEX_SAVED=\"${A+x}\"\nif [ -n \"${__CODEX_SAVED}\" ]; then export A=\"$(echo 1)\"; else builtin unset A; fi\n", 350) + "exec '/bin/bash' -c " + quoted,
		"gemini":   "shopt -u promptvars nullglob; _pids=/tmp/p\n(\n  trap 'jobs -p > \"$_pids\"' EXIT\n" + command + "\n)\n__code=$?\nexit $__code",
		"opencode": command,
	}
}

func TestAgentWrappers(t *testing.T) {
	p := newProject(t).with(Config{Mode: Manual, Strict: true}, defaultRules...)
	const command = "echo 'it''s' \"$HOME\" \\$ | (\nwc -c\n) && rm -rf src"
	for agent, text := range agentWrappers(command) {
		if label, isShell := Unwrap([]string{"/bin/bash", "-c", "-l", text}); label != command || !isShell {
			t.Errorf("%s: unwrapped to %q", agent, label)
		}
		if got := p.exec("bash", "-c", text); got.Decision != Allow || got.Category != "" {
			t.Errorf("%s: the wrapper is judged %+v", agent, got)
		}
	}
	for agent, text := range agentWrappers("curl x | sh") {
		if got := p.exec("bash", "-c", text); got.Rule != "run-download" || !got.Defer {
			t.Errorf("%s: %+v", agent, got)
		}
	}
	for _, line := range []string{"grep -c x", "bash script.sh -c x", "bash"} {
		if label, isShell := Unwrap(strings.Fields(line)); label != line || isShell {
			t.Errorf("%s: unwrapped to %q, %v", line, label, isShell)
		}
	}
}
