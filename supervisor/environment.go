package supervisor

import (
	"os"
	"slices"
	"strings"

	"belay/policy"
	"belay/supervisor/event"
)

// environment is the command's: the user's, less what the policy drops, and
// true to the sandbox in what it says of folders and the terminal.
func (r *Run) environment(dir string) []string {
	env, dropped := r.policy.Load().Environment(os.Environ(), r.options.KeepEnv)
	dropped = slices.DeleteFunc(dropped, func(name string) bool { return name == "PWD" })
	r.info.Dropped = dropped
	if len(dropped) > 0 {
		r.Emit(event.Event{
			Kind: event.KindEnv, Op: "drop", Target: strings.Join(dropped, ", "), Decision: policy.Deny, Rule: "environment",
			Fixed: true, Instead: "--env NAME keeps one",
		})
	}
	env = setEnv(env, "PWD", dir)
	env = setEnv(env, "BELAY_RUN", r.info.ID)
	for _, name := range []string{"TMPDIR", "TMP", "TEMP"} {
		if os.Getenv(name) != "" {
			env = setEnv(env, name, "/tmp")
		}
	}
	if r.options.Terminal != nil {
		// The command's terminal is belay's emulator, whatever belay itself runs in.
		env = setEnv(unsetEnv(env, "TMUX", "TMUX_PANE", "STY", "LINES", "COLUMNS"), "TERM", "xterm-256color")
	}
	return env
}

func unsetEnv(env []string, names ...string) []string {
	return slices.DeleteFunc(env, func(entry string) bool {
		name, _, _ := strings.Cut(entry, "=")
		return slices.Contains(names, name)
	})
}

func setEnv(env []string, name, value string) []string {
	return append(unsetEnv(env, name), name+"="+value)
}
