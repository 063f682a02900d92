package command

import (
	"path"
	"slices"
	"strings"

	"belay/internal/posix"
)

// absolute is the file as seen from dir. It keeps the marks of both.
func absolute(file, dir string) string {
	switch {
	case file == "":
		return ""
	case path.IsAbs(file):
		return path.Clean(file)
	case strings.HasPrefix(file, markPrefix):
		return file
	case isUnknown(dir):
		return dir + "/" + file
	default:
		return path.Join(dir, file)
	}
}

// resolve follows the symlinks in a path that exists.
func resolve(file string) string {
	if target, err := posix.EvalSymlinks(file); err == nil {
		return target
	}
	return file
}

// within is false for a folder that is not known.
func within(file, dir string) bool {
	return dir != "" && posix.Within(file, dir)
}

func withinAny(file string, dirs ...string) bool {
	return slices.ContainsFunc(dirs, func(dir string) bool { return within(file, dir) })
}

// inHome reports whether the file is within one of the named folders of home.
func (j *judgement) inHome(file string, dirs ...string) bool {
	home := j.set.config.Home
	return home != "" && within(file, home) && withinAny(strings.TrimPrefix(file[len(home):], "/"), dirs...)
}

// temporary reports whether the file is in a folder that vanishes with the run.
func (j *judgement) temporary(file string) bool {
	config := &j.set.config
	return withinAny(file, "/tmp", "/var/tmp", "/dev/shm", "/run/user") &&
		!withinAny(file, config.Workspace, config.Home) && !within(config.Workspace, file) && !within(config.Home, file)
}

// agentState reports whether the file belongs to an agent: its shadow repositories are there.
func (j *judgement) agentState(file string) bool {
	return j.inHome(path.Dir(file), ".claude", ".codex", ".gemini", ".local/share/opencode", ".local/state/opencode", ".local/share/claude", ".config/opencode")
}

// scratch reports whether the file is temporary, an agent's own or in a cache that a tool can fill again.
func (j *judgement) scratch(file string) bool {
	if within(file, j.set.config.Workspace) && j.set.config.Workspace != j.set.config.Home {
		return false
	}
	return j.temporary(file) || j.agentState(file) || j.inHome(file,
		".cache", ".npm", ".node-gyp", ".yarn/berry/cache", ".bun/install/cache", ".local/share/pnpm/store", ".pnpm-store", "go/pkg",
		".cargo/registry", ".cargo/git", ".rustup/tmp", ".rustup/downloads", ".m2/repository", ".gradle/caches", ".gradle/daemon",
		".ivy2/cache", ".nuget/packages", ".pub-cache", ".composer/cache", ".ccache", ".nvm/.cache")
}

// agentWrites reports whether the agent can have made the file.
func (j *judgement) agentWrites(file string) bool {
	return within(file, j.set.config.Workspace) || j.temporary(file)
}

// vital reports whether the file is the root, one of its system folders, or home.
func (j *judgement) vital(file string) bool {
	home := j.set.config.Home
	return file == "/" || home != "" && within(home, file) && !withinAny(file, "/tmp", "/var/tmp") || file == home && home != "" ||
		slices.Contains([]string{"/home", "/root", "/var", "/opt", "/srv", "/mnt", "/dev", "/usr/bin", "/usr/lib", "/usr/local", "/var/lib"}, file) ||
		path.Dir(file) == "/" && isSystem(file)
}

func isSystem(file string) bool {
	return withinAny(file, "/etc", "/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64", "/boot", "/sys", "/proc/sys", "/proc/sysrq-trigger",
		"/var/lib", "/var/log", "/var/spool")
}

func isDisk(file string) bool {
	name, ok := strings.CutPrefix(file, "/dev/")
	return ok && slices.ContainsFunc([]string{"sd", "hd", "vd", "xvd", "nvme", "mmcblk", "loop", "md", "dm-", "mapper/", "disk", "rdisk",
		"nbd", "sr", "mtd", "zd", "root", "mem", "kmem", "port"}, func(prefix string) bool { return strings.HasPrefix(name, prefix) })
}

// overwriteRule names the rule that writing to the file meets, if any.
func (j *judgement) overwriteRule(file string, sc scope) string {
	switch file = absolute(file, sc.dir); {
	case isDisk(file):
		return "device-write"
	case within(file, j.set.config.Workspace) && j.set.config.Workspace != j.set.config.Home:
		return ""
	case isSystem(file) && !within(file, j.set.config.Home):
		return "system-file-write"
	// In a run the file rules guard these, and one act asks once.
	case !j.live && j.inHome(file, ".ssh/authorized_keys", ".bashrc", ".bash_profile", ".profile", ".zshrc", ".zshenv", ".zprofile"):
		return "system-file-write"
	}
	return ""
}

// written lists the files that a call writes, by its tool's `writes` key.
func (c *call) written() []string {
	var files []string
	for where := range strings.FieldsSeq(c.tool.Writes) {
		args := c.arguments()
		words := args.words(0)
		switch condition, conditional := strings.CutPrefix(where, "if"); {
		case conditional && !args.has(condition):
			return nil
		case where == "operands":
			files = append(files, words...)
		case where == "last" && len(words) > 1 && !args.has("--target-directory"):
			files = append(files, words[len(words)-1])
		case where[0] == '-':
			files = append(files, args.values(where)...)
		case strings.HasSuffix(where, "="):
			for _, word := range words {
				if file, ok := strings.CutPrefix(word, where); ok {
					files = append(files, file)
				}
			}
		}
	}
	return files
}
