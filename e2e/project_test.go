package e2e

import (
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"belay/internal/sandtest"
	"belay/supervisor/event"
)

// project is a scratch workspace in a scratch home. File names are relative to
// the workspace, or start with ~/ for home.
type project struct {
	t         reporter
	Dir, Home string
	// Env is the whole environment of what the project starts. Later entries win.
	Env []string
}

// newProject skips the test on a machine that cannot run a sandbox.
func newProject(tb testing.TB) *project {
	tb.Helper()
	sandtest.NeedFUSE(tb)
	return makeProject(tb)
}

// makeProject keeps paths short, for sockets' names and for an 80-column screen.
func makeProject(t reporter) *project {
	t.Helper()
	home, err := os.MkdirTemp("/home", "u")
	must(t, err)
	t.Cleanup(func() { _ = os.RemoveAll(home) })
	p := &project{t: t, Dir: filepath.Join(home, "project"), Home: home, Env: []string{
		"HOME=" + home, "PATH=" + os.Getenv("PATH"), "USER=tester", "SHELL=/bin/sh", "LANG=C.UTF-8", "TERM=xterm-256color",
	}}
	must(t, os.Mkdir(p.Dir, 0o755))
	p.Write("~/.gitconfig", "[user]\nname = Tester\nemail = tester@example.com\n[init]\ndefaultBranch = main\n")
	return p
}

func (p *project) Path(name string) string {
	if rest, ok := strings.CutPrefix(name, "~/"); ok {
		return filepath.Join(p.Home, rest)
	}
	if filepath.IsAbs(name) {
		return name
	}
	return filepath.Join(p.Dir, name)
}

// Write makes the folders too. Content that starts with #! is executable.
func (p *project) Write(name, content string) {
	p.t.Helper()
	mode := os.FileMode(0o644)
	if strings.HasPrefix(content, "#!") {
		mode = 0o755
	}
	must(p.t, os.MkdirAll(filepath.Dir(p.Path(name)), 0o755))
	// A fork while the file is open for writing would make its exec fail with ETXTBSY.
	syscall.ForkLock.RLock()
	defer syscall.ForkLock.RUnlock()
	must(p.t, os.WriteFile(p.Path(name), []byte(content), mode))
}

func (p *project) Read(name string) string {
	p.t.Helper()
	data, err := os.ReadFile(p.Path(name))
	must(p.t, err)
	return string(data)
}

func (p *project) Exists(name string) bool {
	_, err := os.Lstat(p.Path(name))
	return err == nil
}

// Until waits for a condition, which what describes.
func (p *project) Until(what string, holds func() bool) {
	p.t.Helper()
	if !eventually(holds) {
		p.t.Fatalf("waited in vain for %s", what)
	}
}

// Command is any program, not yet started, in the workspace with the project's environment.
func (p *project) Command(name string, args ...string) *exec.Cmd {
	cmd := exec.Command(name, args...)
	cmd.Dir, cmd.Env = p.Dir, p.Env
	return cmd
}

// Sh runs a script outside any sandbox, as the user would, and returns its output. It must succeed.
func (p *project) Sh(script string) string {
	p.t.Helper()
	return p.Spawn(p.Command("sh", "-ec", script)).Wait().Want(0).Stdout
}

// Commit makes the workspace a repository, if it is none, and commits everything.
// The test must have called sandtest.NeedProgram for git.
func (p *project) Commit() {
	p.t.Helper()
	p.Sh("git init -q && git add -A && git commit -q --allow-empty -m files")
}

// Belay runs belay to its end with no terminal.
func (p *project) Belay(args ...string) result {
	p.t.Helper()
	return p.Start(args...).Wait()
}

// Run runs a script inside a headless run with these flags.
func (p *project) Run(script string, flags ...string) result {
	p.t.Helper()
	return p.Belay(slices.Concat([]string{"run"}, flags, []string{"--", "sh", "-c", script})...)
}

// Start runs belay in the background with no terminal.
func (p *project) Start(args ...string) *process {
	p.t.Helper()
	return p.Spawn(p.Command("belay", args...))
}

// Events are those of the latest run.
func (p *project) Events() []event.Event {
	p.t.Helper()
	var events []event.Event
	for line := range strings.Lines(p.Belay("log", "--json").Want(0).Stdout) {
		var e event.Event
		must(p.t, json.Unmarshal([]byte(line), &e))
		events = append(events, e)
	}
	return events
}
