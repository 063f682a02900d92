package supervisor

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"belay/internal/posix"
	"belay/settings"
)

// CommandError says that the command cannot be started. Status is 126 or 127, as in a shell.
type CommandError struct {
	Status int
	text   string
}

func (e *CommandError) Error() string { return e.text }

// FindProgram resolves a command's name. A bare name is never taken from the
// workspace: whatever ran there last could have left a program by that name.
func FindProgram(name, searchPath, workspace string) (string, error) {
	if strings.Contains(name, "/") {
		path, err := filepath.Abs(name)
		if err == nil {
			err = runnable(path)
		}
		if errors.Is(err, fs.ErrNotExist) {
			return "", &CommandError{127, name + ": no such file"}
		}
		if err != nil {
			return "", &CommandError{126, fmt.Sprintf("%s cannot be run: %v\nhint: it must be a file with the execute bit set", name, err)}
		}
		return path, nil
	}
	hint := "install it, or give its path"
	for _, dir := range filepath.SplitList(searchPath) {
		path, err := filepath.Abs(filepath.Join(dir, name))
		if err != nil || runnable(path) != nil {
			continue
		}
		if filepath.IsAbs(dir) && !posix.Within(settings.RealPath(dir), workspace) && !posix.Within(settings.RealPath(path), workspace) {
			return path, nil
		}
		hint = fmt.Sprintf("a bare name is never taken from the workspace; to run %s, give its path", path)
	}
	return "", &CommandError{127, fmt.Sprintf("%s: command not found\nhint: %s", name, hint)}
}

func runnable(path string) error {
	info, err := os.Stat(path)
	if err != nil {
		return err
	}
	if !info.Mode().IsRegular() {
		return unix.EACCES
	}
	return unix.Access(path, unix.X_OK)
}

// isBareScript reports whether a program is text with no #! line, which execvp hands to the shell.
func isBareScript(path string) bool {
	if runnable(path) != nil {
		return false
	}
	file, err := os.OpenFile(path, os.O_RDONLY|unix.O_NONBLOCK|unix.O_NOCTTY, 0)
	if err != nil {
		return false
	}
	defer file.Close()
	head := make([]byte, 80)
	n, _ := file.Read(head)
	return !bytes.HasPrefix(head, []byte("#!")) && !bytes.Contains(head[:n], []byte{0})
}

// checkAgentList holds the command to the user's list of agents, if there is one.
// A name on it stands for what PATH finds, not for any file that is so called.
func checkAgentList(agents []string, name, program string) error {
	listed := func(agent string) bool {
		if filepath.IsAbs(agent) {
			return settings.RealPath(agent) == settings.RealPath(program)
		}
		return agent == name && !strings.Contains(name, "/")
	}
	if len(agents) == 0 || slices.ContainsFunc(agents, listed) {
		return nil
	}
	return fmt.Errorf("%s is not among the agents that your config.yaml allows (%s)\nhint: add it to `agents:` there", name, strings.Join(agents, ", "))
}

// installPlaces lists what must be readable for a program to run from wherever
// it was installed: the program, and the package or prefix that it came with.
func installPlaces(program string, place settings.Place) []string {
	called := filepath.Join(settings.RealPath(filepath.Dir(program)), filepath.Base(program))
	resolved := settings.RealPath(program)
	install := filepath.Dir(resolved)
	if before, _, ok := strings.Cut(resolved, "/node_modules/"); ok {
		install = before + "/node_modules"
	} else if filepath.Base(install) == "bin" {
		install = filepath.Dir(install)
	}
	// A folder that holds other things than the program stays closed.
	shared := posix.Within(place.Home, install) || posix.Within(place.Workspace, install) ||
		slices.Contains([]string{"/tmp", "/var/tmp", "/var", "/run", "/mnt", "/srv"}, install) ||
		filepath.Dir(install) == place.Home && (filepath.Base(install) == ".local" || filepath.Base(install)[0] != '.') && filepath.Base(install) != "node_modules"
	if shared {
		install = resolved
	}
	var places []string
	for _, path := range []string{install, called} {
		if !posix.Within(path, place.Workspace) && !posix.WithinAny(path, places) {
			places = append(places, path)
		}
	}
	return places
}
