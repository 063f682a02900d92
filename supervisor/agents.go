package supervisor

import (
	"encoding/json"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"belay/supervisor/event"
	"belay/supervisor/sandbox"
)

// fitAgent changes how an agent starts, where it would not work in the sandbox
// otherwise. Their own sandboxes need mounts or a container engine, which a
// process has no way to here, and an update would have to write outside: both
// are turned off. No file of the user's is changed, and no approval setting.
func (r *Run) fitAgent(spec *sandbox.Spec) {
	launch := agentLaunch{args: slices.Clone(spec.Argv[1:]), env: spec.Env, home: r.place.Home, dir: spec.Dir}
	if strings.HasPrefix(getEnv(spec.Env, "PATH", ""), openerDir+":") {
		launch.files = spec.Files
	}
	if r.family.parent != nil {
		launch.read = r.readAsAgent
	}
	var notice string
	switch r.info.Agent {
	case "claude":
		notice = launch.fitClaude()
		launch.env = setEnv(launch.env, "DISABLE_AUTOUPDATER", "1")
	case "codex":
		notice = launch.fitCodex()
	case "gemini":
		notice = launch.fitGemini()
	case "opencode":
		launch.env = setEnv(launch.env, "OPENCODE_DISABLE_AUTOUPDATE", "true")
	}
	spec.Argv, spec.Env = append(spec.Argv[:1:1], launch.args...), launch.env
	if notice != "" {
		r.notice(event.KindRun, "inner-sandbox", notice)
	}
}

const cannotNest = "'s own sandbox is off, since it cannot run inside belay's"

// agentLaunch is an agent's arguments and environment, and where its settings are.
type agentLaunch struct {
	args, env []string
	home, dir string
	// files are laid over the root. It is nil if those in openerDir would not be found.
	files map[string]sandbox.File
	// read, if set, reads the settings: a sub-agent's arguments could name any file.
	read func(path string) []byte
}

func getEnv(env []string, name, otherwise string) string {
	for _, entry := range env {
		if value, ok := strings.CutPrefix(entry, name+"="); ok && value != "" {
			return value
		}
	}
	return otherwise
}

// options are the arguments before "--".
func (l *agentLaunch) options() []string {
	if end := slices.Index(l.args, "--"); end >= 0 {
		return l.args[:end]
	}
	return l.args
}

func (l *agentLaunch) has(flags ...string) bool {
	return slices.ContainsFunc(l.options(), func(arg string) bool { return slices.Contains(flags, arg) })
}

// rewrite passes the value of each of these flags through change, whichever way it is spelt.
func (l *agentLaunch) rewrite(change func(value string) string, flags ...string) {
	args := l.options()
	for i := 0; i < len(args); i++ {
		flag, value, joined := strings.Cut(args[i], "=")
		switch {
		case !slices.Contains(flags, flag):
		case joined:
			args[i] = flag + "=" + change(value)
		case i+1 < len(args):
			i++
			args[i] = change(args[i])
		}
	}
}

// fitClaude overrides sandbox.enabled, if any of Claude Code's settings turn it on.
func (l *agentLaunch) fitClaude() (notice string) {
	user := getEnv(l.env, "CLAUDE_CONFIG_DIR", filepath.Join(l.home, ".claude"))
	enabled := false
	for _, file := range []string{filepath.Join(user, "settings.json"), ".claude/settings.json", ".claude/settings.local.json"} {
		enabled = enabled || claudeSandboxed(l.readSettings(file))
	}
	// Only the last --settings counts, so the user's own takes the override in.
	given := false
	l.rewrite(func(value string) string {
		text := []byte(value)
		if !json.Valid(text) {
			text = l.readSettings(value)
		}
		var settings map[string]json.RawMessage
		given, enabled = true, enabled || claudeSandboxed(text)
		if !enabled || json.Unmarshal(text, &settings) != nil || settings == nil {
			return value
		}
		settings["sandbox"] = json.RawMessage(`{"enabled":false}`)
		text, _ = json.Marshal(settings) // it has just been parsed
		return string(text)
	}, "--settings")
	if !enabled {
		return ""
	}
	if !given {
		l.args = append([]string{"--settings", `{"sandbox":{"enabled":false}}`}, l.args...)
	}
	return "Claude Code" + cannotNest
}

func claudeSandboxed(text []byte) bool {
	var settings struct{ Sandbox struct{ Enabled bool } }
	return json.Unmarshal(text, &settings) == nil && settings.Sandbox.Enabled
}

// fitCodex turns off the sandbox that Codex has by default. It also keeps Codex
// from its daemon, which would run commands outside, and from databases that a
// Codex outside may have open: SQLite's shared memory does not cohere through FUSE.
func (l *agentLaunch) fitCodex() (notice string) {
	const off, key = "danger-full-access", "sandbox_mode"
	state := getEnv(l.env, "CODEX_HOME", filepath.Join(l.home, ".codex"))
	l.env = setEnv(l.env, "CODEX_SQLITE_HOME", getEnv(l.env, "CODEX_SQLITE_HOME", filepath.Join(state, "belay-sqlite")))
	if !l.has("--no-daemon") {
		l.args = append([]string{"--no-daemon"}, l.args...)
	}
	if l.has("--dangerously-bypass-approvals-and-sandbox", "--yolo") {
		return ""
	}
	l.rewrite(func(string) string { return off }, "-s", "--sandbox")
	l.rewrite(func(setting string) string {
		if name, _, _ := strings.Cut(setting, "="); strings.TrimSpace(name) == key {
			return key + "=" + off
		}
		return setting
	}, "-c", "--config")
	if i := slices.Index(l.options(), "--approve-for-me"); i >= 0 {
		// The flag stands for these two and a sandbox.
		l.args = slices.Replace(l.args, i, i+1, "-c", "approvals_reviewer=auto_review", "-c", "approval_policy=on-request")
	}
	l.args = append([]string{"-c", key + "=" + off}, l.args...)
	return "Codex" + cannotNest + "; belay's policy decides what it may change"
}

// passThroughBwrap runs a command as Gemini CLI hands it to bubblewrap, and leaves any other use to the real one.
const passThroughBwrap = `#!/bin/sh
[ "$1 $2 $3" = "--args 8 --" ] || PATH=${PATH#` + openerDir + `:} exec bwrap "$@"
shift 3
exec "$@" 8<&- 9<&-
`

// fitGemini overrides its container by the variable, which comes before the flag
// and the settings. Only root's settings could override its sandbox for tools.
func (l *agentLaunch) fitGemini() (notice string) {
	var settings []byte
	for _, file := range []string{filepath.Join(l.home, ".gemini/settings.json"), ".gemini/settings.json"} {
		settings = append(settings, l.readSettings(file)...)
	}
	// They may hold comments, so they are searched rather than parsed.
	container := regexp.MustCompile(`"sandbox"\s*:\s*(true|"[^"]|\{[^}]*"enabled"\s*:\s*true)`).Match(settings) ||
		l.has("-s", "--sandbox", "--sandbox=true") || !slices.Contains([]string{"0", "false"}, getEnv(l.env, "GEMINI_SANDBOX", "0"))
	tools := regexp.MustCompile(`"toolSandboxing"\s*:\s*true`).Match(settings)
	if !container && !tools {
		return ""
	}
	l.env = setEnv(l.env, "GEMINI_SANDBOX", "false")
	switch {
	case tools && l.files == nil:
		return "Gemini CLI's commands will fail in this run: set security.toolSandboxing to false in its settings"
	case tools:
		l.files[openerDir+"/bwrap"] = sandbox.File{Mode: 0o755, Content: passThroughBwrap}
	}
	return "Gemini CLI" + cannotNest
}

// readSettings returns the start of a regular file, or nothing. The agent may
// have put anything at that path.
func (l *agentLaunch) readSettings(path string) []byte {
	const limit = 1 << 20
	if !filepath.IsAbs(path) {
		path = filepath.Join(l.dir, path)
	}
	if l.read != nil {
		return l.read(path)
	}
	if info, err := os.Stat(path); err != nil || !info.Mode().IsRegular() {
		return nil
	}
	file, err := os.OpenFile(path, os.O_RDONLY|unix.O_NONBLOCK|unix.O_NOCTTY, 0)
	if err != nil {
		return nil
	}
	defer file.Close()
	text, _ := io.ReadAll(io.LimitReader(file, limit)) // what could not be read turns nothing on
	return text
}
