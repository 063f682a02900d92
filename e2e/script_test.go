package e2e

import (
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"belay/internal/sandtest"
)

// TestScript runs the transcripts, each in a project of its own that holds the
// archive's files. docs/testing.md lists the commands.
func TestScript(t *testing.T) {
	t.Parallel()
	sandtest.NeedFUSE(t)
	commands := map[string]func(*testscript.TestScript, bool, []string){}
	for name, command := range scriptCommands {
		commands[name] = func(ts *testscript.TestScript, negated bool, args []string) {
			tr, ok := ts.Value(transcriptKey{}).(*transcript)
			if !ok || negated || len(args) < command.least {
				ts.Fatalf("usage: %s %s", name, command.usage)
			}
			tr.TestScript = ts
			command.run(tr, args)
		}
	}
	testscript.Run(t, testscript.Params{Dir: "../testdata/script", Setup: setUpTranscript, Cmds: commands})
}

var scriptCommands = map[string]struct {
	usage string
	least int
	run   func(*transcript, []string)
}{
	"need":   {"PROGRAM...", 1, (*transcript).need},
	"commit": {"", 0, func(tr *transcript, _ []string) { tr.need([]string{"git"}); tr.project.Commit() }},
	"status": {"N PROGRAM [ARG...]", 2, (*transcript).status},
	"await":  {"FILE", 1, (*transcript).await},
	"screen": {"[COLSxROWS] PROGRAM [ARG...]", 1, (*transcript).open},
	"see":    {"TEXT...", 1, func(tr *transcript, args []string) { tr.shown().See(args...) }},
	"match":  {"REGEXP", 1, func(tr *transcript, args []string) { tr.shown().Match(args[0]) }},
	"gone":   {"TEXT", 1, func(tr *transcript, args []string) { tr.shown().Gone(args[0]) }},
	"type":   {"TEXT", 1, func(tr *transcript, args []string) { tr.shown().Type(strings.Join(args, " ")) }},
	"enter":  {"[TEXT]", 0, func(tr *transcript, args []string) { tr.shown().Enter(strings.Join(args, " ")) }},
	"press":  {"KEY...", 1, func(tr *transcript, args []string) { tr.shown().Press(args...) }},
	"solve":  {"", 0, func(tr *transcript, _ []string) { tr.shown().Solve() }},
	"resize": {"COLSxROWS", 1, (*transcript).resize},
	"look":   {"", 0, func(tr *transcript, _ []string) { fmt.Fprintln(tr.Stdout(), tr.shown().Text()) }},
	"finish": {"N", 1, func(tr *transcript, args []string) { tr.report(tr.shown().Wait(), args[0]) }},
}

type transcriptKey struct{}

// transcript is one script's state, and the reporter that fails it at the right line.
type transcript struct {
	*testscript.TestScript
	env     *testscript.Env
	project *project
	screen  *screen
}

func (tr *transcript) Helper()          {}
func (tr *transcript) Cleanup(f func()) { tr.env.Defer(f) }

func (tr *transcript) Fatalf(format string, args ...any) {
	if tr.TestScript == nil {
		tr.env.T().Fatal(fmt.Sprintf(format, args...))
	}
	tr.TestScript.Fatalf(format, args...)
}

func setUpTranscript(env *testscript.Env) error {
	tr := &transcript{env: env}
	p := makeProject(tr)
	tr.project, env.Values[transcriptKey{}] = p, tr
	p.Env = append(p.Env, "WORK="+p.Dir, "$=$")
	env.Cd, env.Vars = p.Dir, p.Env
	archive := os.DirFS(env.WorkDir)
	return fs.WalkDir(archive, ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		data, err := os.ReadFile(filepath.Join(env.WorkDir, name))
		p.Write(name, string(data))
		return err
	})
}

func (tr *transcript) need(programs []string) {
	tb, ok := tr.env.T().(testing.TB)
	if !ok {
		tr.Fatalf("the transcript has no test to skip")
	}
	for _, name := range programs {
		sandtest.NeedProgram(tb, name)
	}
}

// command has the script's current folder and environment.
func (tr *transcript) command(args []string) *exec.Cmd {
	cmd := exec.Command(args[0], args[1:]...)
	cmd.Dir = tr.MkAbs(".")
	// testscript shows its environment only to the programs that it starts.
	saved := filepath.Join(tr.env.WorkDir, ".environment")
	tr.Check(tr.Exec("sh", "-c", `env -0 >"$0"`, saved))
	cmd.Env = strings.Split(strings.TrimSuffix(tr.ReadFile(saved), "\x00"), "\x00")
	return cmd
}

func (tr *transcript) status(args []string) {
	tr.report(tr.project.Spawn(tr.command(args[1:])).Wait(), args[0])
}

func (tr *transcript) report(r result, status string) {
	want, err := strconv.Atoi(status)
	tr.Check(err)
	r.Want(want)
	fmt.Fprint(tr.Stdout(), r.Stdout)
	fmt.Fprint(tr.Stderr(), r.Stderr)
}

func (tr *transcript) await(args []string) {
	tr.project.Until(args[0], func() bool { return tr.project.Exists(tr.MkAbs(args[0])) })
}

func (tr *transcript) open(args []string) {
	cols, rows, ok := parseSize(args[0])
	if ok && len(args) > 1 {
		args = args[1:]
	} else {
		cols, rows = 100, 30
	}
	tr.screen = tr.project.ScreenOf(tr.command(args), cols, rows)
}

func (tr *transcript) resize(args []string) {
	cols, rows, ok := parseSize(args[0])
	if !ok {
		tr.Fatalf("%s is not a size such as 80x24", args[0])
	}
	tr.shown().Resize(cols, rows)
}

func (tr *transcript) shown() *screen {
	if tr.screen == nil {
		tr.Fatalf("there is no screen yet")
	}
	return tr.screen
}

func parseSize(text string) (cols, rows int, ok bool) {
	_, err := fmt.Sscanf(text, "%dx%d", &cols, &rows)
	return cols, rows, err == nil
}
