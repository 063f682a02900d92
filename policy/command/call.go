package command

import (
	"path"
	"regexp"
	"slices"
	"strings"

	"belay/internal/posix"
)

// call is one program with its arguments: the exec itself, or one that a
// wrapper or a shell is going to make.
type call struct {
	// names holds all that the program is known by, the most telling first, and paths where it lives.
	names, paths []string
	tool         *tool
	args         []string
	scope
	parsed *arguments
}

// scope is the setting in which a call is judged.
type scope struct {
	dir   string
	input stream
	// gitDir is the GIT_DIR that shell text gives the call.
	gitDir string
	depth  int
	// ahead marks a call that a wrapper names, and that is judged again at its own exec.
	ahead bool
	// inText marks a call in the text of a shell that is about to start. It too
	// is judged at its own exec, so only what that exec will not show counts.
	inText bool
	// defers marks all that lies within such text: an ask there must not hold the shell.
	defers bool
	// applets marks a shell that runs some commands within its own process.
	applets bool
	// swept marks a call whose files a search picked: nobody has named them one by one.
	swept bool
	// hinted marks a name that is only a guess at what runs, such as a script's.
	hinted bool
	// remote marks a call on another machine or in a container, whose files are not ours.
	remote bool
	// throwaway marks a call in a new container, which can harm only what lies beyond it.
	throwaway bool
}

func (c *call) name() string { return c.names[0] }

func (c *call) arguments() *arguments {
	if c.parsed == nil {
		c.parsed = c.tool.parse(c.args, false)
	}
	return c.parsed
}

// line is the call in one line. It is the same for each wrapper through which the call is seen.
func (c *call) line() string {
	return strings.Join(append([]string{c.name()}, c.args...), " ")
}

func (c *call) matchesRegex(re *regexp.Regexp) bool {
	tail := c.line()[len(c.name()):]
	return slices.ContainsFunc(c.names, func(name string) bool { return re.MatchString(name + tail) })
}

// multiCall reports whether the program does the job that its argv[0] names.
func multiCall(name string) bool {
	return name == "busybox" || name == "toybox" || name == "coreutils"
}

// identify works out what an exec runs. argv[0] is the caller's to choose, so
// it counts only for the programs that act on it.
func (j *judgement) identify(program, called string, argv []string, sc scope) *call {
	c := &call{scope: sc, names: make([]string, 0, 4)}
	claimed := ""
	if len(argv) > 0 {
		claimed, c.args = strings.TrimPrefix(path.Base(argv[0]), "-"), argv[1:]
	}
	actual := path.Base(program)
	if called = absolute(called, sc.dir); program != "" {
		c.paths = append(c.paths, program)
	}
	switch {
	case multiCall(actual) && claimed != "":
		c.addName(claimed)
	case path.Dir(called) == "/etc/init.d":
		c.args = append([]string{path.Base(called)}, c.args...)
		c.addName("service")
	case actual == "git" && strings.HasPrefix(claimed, "git-"):
		c.args = append([]string{claimed[len("git-"):]}, c.args...)
	case actual == "systemctl" && toolNamed(claimed) == toolNamed("reboot"), claimed == "bfs":
		// Claude Code's find is its own binary, started as bfs.
		c.addName(claimed)
	}
	// A link that the agent could have made does not rename a program that it could not.
	if called != program && called != "" && (!multiCall(actual) || path.Base(called) == claimed) && (!j.agentWrites(called) || j.agentWrites(program)) {
		c.paths = append(c.paths, called)
		if name := path.Base(called); actual != "git" || name == "git" {
			c.addName(name)
		}
	}
	c.addName(actual)
	c.findTool()
	return c
}

// addName adds a name, and the names under which people know it: python3.11 is python3 and python.
func (c *call) addName(name string) {
	add := func(name string) {
		if !slices.Contains(c.names, name) {
			c.names = append(c.names, name)
		}
	}
	add(name)
	switch ext := path.Ext(name); {
	case strings.HasPrefix(name, "ld-") && strings.Contains(name, ".so"):
		add("ld.so")
	case strings.HasPrefix(name, "mkfs."):
		add("mkfs")
	case slices.Contains([]string{".js", ".cjs", ".py"}, ext) && catalogue()[name] != nil:
		// npm-cli.js is npm, but a project's own kill.js is not kill.
		add(strings.TrimSuffix(strings.TrimSuffix(name, ext), "-cli"))
	default:
		stem := strings.TrimRight(name, "0123456789.")
		if stem != name && slices.Contains([]string{"python", "pypy", "pip", "perl", "ruby", "php", "node", "lua"}, stem) {
			major, _, _ := strings.Cut(name, ".")
			add(major)
			add(stem)
		}
	}
}

func (c *call) findTool() {
	c.tool = plainTool
	for i, name := range c.names {
		if t := toolNamed(name); t != nil {
			c.tool = t
			c.names[0], c.names[i] = c.names[i], c.names[0]
			return
		}
	}
}

// locate identifies a command that a wrapper or a shell has yet to start.
func (j *judgement) locate(argv []string, sc scope) *call {
	called := argv[0]
	switch {
	case sc.remote || sc.inText || isUnknown(called):
		called = ""
	case strings.Contains(called, "/"):
		called = absolute(called, sc.dir)
	case !j.live || j.set.byPath:
		called = j.lookPath(called)
	default:
		called = ""
	}
	if called == "" || isUnknown(called) {
		c := &call{scope: sc, args: argv[1:]}
		c.addName(path.Base(argv[0]))
		c.findTool()
		return c
	}
	return j.identify(resolve(called), called, argv, sc)
}

func (j *judgement) lookPath(name string) string {
	for dir := range strings.SplitSeq(j.set.config.Path, ":") {
		file := path.Join(dir, name)
		if info, err := posix.Stat(file); err == nil && path.IsAbs(file) && info.Mode().IsRegular() && info.Mode()&0o111 != 0 {
			return file
		}
	}
	return ""
}
