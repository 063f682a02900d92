// Package handover passes a command line to the belay in a Linux guest, on a system
// where nothing can be enforced: a Lima VM on macOS, WSL2 on Windows. Start with Run.
package handover

import (
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"os/signal"
	"slices"
	"strings"

	"belay/internal/posix"
)

// A Guest is a Linux system beside this one.
type Guest interface {
	// Exists reports whether it has been set up, running or not.
	Exists() bool
	// prepare has it ready, and returns the command line that starts a program in it.
	prepare(Call) ([]string, error)
	// installHint says how belay gets there.
	installHint() string
}

// Call is one command line of belay's. Its paths are absolute, and in this system's form.
type Call struct {
	Args              []string
	Dir, Home, Config string
	// Runs is set if the command starts a sandbox on the workspace, and Makes if it is worth making a guest for.
	Runs, Makes bool
	// Opaque is set if the arguments are an agent's, so that no flag among them is belay's.
	Opaque bool

	Stdin          io.Reader
	Stdout, Stderr io.Writer
}

// enter runs in the guest. The rules that the user wrote on this system must hold there too.
const enter = `fail() { printf 'belay: %s\nhint: %s\n' "$1" "$2" >&2; exit 125; }
dir=$1 config=$2 hint=$3 own=${XDG_CONFIG_HOME:-$HOME/.config}/belay
shift 3
command -v belay >/dev/null || fail 'belay is not installed in the Linux guest' "$hint"
cd "$dir" 2>/dev/null || fail "the Linux guest cannot see $dir" 'run belay in a folder that is shared with it'
if [ -n "$config" ] && ! [ "$config" -ef "$own" ]; then
	[ -d "$config" ] || fail "the Linux guest cannot see your settings in $config" 'keep them in a folder that is shared with it'
	[ -e "$own" ] || [ -L "$own" ] && fail "the Linux guest has settings of its own in $own" "move them to $config, which holds for both"
	mkdir -p "${own%/*}" && ln -s "$config" "$own" || exit 125
fi
exec belay "$@"`

// Run hands the call over, and returns the exit status that it ends with.
func Run(g Guest, c Call) (status int, err error) {
	args, workspace := c.translate()
	if home := posix.FromWindows(c.Home); c.Runs && within(home, workspace) {
		// The guest has a home of its own, and would take this one for a project.
		return 0, fmt.Errorf("will not run in %s: the agent could read and change all of your home folder\nhint: change to a project's folder, or name one with --workspace", workspace)
	}
	launcher, err := g.prepare(c)
	if err != nil {
		return 0, err
	}
	config := ""
	if entries, _ := os.ReadDir(c.Config); len(entries) > 0 {
		config = posix.FromWindows(c.Config)
	}
	// A login shell has the PATH that the user gave the agents.
	argv := slices.Concat(launcher, []string{"sh", "-lc", enter, "belay", posix.FromWindows(c.Dir), config, g.installHint()}, args)
	cmd := exec.Command(argv[0], argv[1:]...)
	cmd.Stdin, cmd.Stdout, cmd.Stderr = c.Stdin, c.Stdout, c.Stderr
	// Ctrl+C reaches the launcher by itself, and it is for the guest to act on.
	interrupts := make(chan os.Signal, 1)
	signal.Notify(interrupts, os.Interrupt)
	defer signal.Stop(interrupts)
	err = cmd.Run()
	if exit, ok := errors.AsType[*exec.ExitError](err); ok && exit.Exited() {
		return exit.ExitCode(), nil
	}
	return 0, err
}

// pathFlags are the flags whose values name files.
var pathFlags = []string{"--workspace", "--policy", "--events", "--envelope-file", "--dir"}

// translate names the files in belay's own flags as the guest does, and finds the workspace.
func (c Call) translate() (args []string, workspace string) {
	args, dir := slices.Clone(c.Args), posix.FromWindows(c.Dir)
	workspace = dir
	for i := 0; i < len(args) && args[i] != "--" && !c.Opaque; i++ {
		flag, value, joined := strings.Cut(args[i], "=")
		if !slices.Contains(pathFlags, flag) || !joined && i+1 == len(args) {
			continue
		}
		if joined {
			value = c.guestPath(value)
			args[i] = flag + "=" + value
		} else {
			i++
			value = c.guestPath(args[i])
			args[i] = value
		}
		if flag == "--workspace" && posix.IsAbs(value) {
			workspace = posix.Clean(value)
		} else if flag == "--workspace" {
			workspace = posix.Join(dir, value)
		}
	}
	if resolved, err := posix.EvalSymlinks(workspace); err == nil {
		workspace = resolved
	}
	return args, workspace
}

// guestPath leaves a backslash alone where it is no separator.
func (c Call) guestPath(path string) string {
	if posix.IsAbs(c.Dir) {
		return path
	}
	return posix.FromWindows(path)
}

// within ignores case, as both systems do.
func within(path, dir string) bool {
	return strings.HasPrefix(strings.ToLower(path)+"/", strings.ToLower(strings.TrimSuffix(dir, "/"))+"/")
}
