package policy

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"unicode/utf8"

	"belay/internal/posix"
	"belay/internal/yamlfile"
	"belay/policy/glob"
)

// Act is one thing that a past run was allowed to do.
type Act struct {
	Kind Kind
	Op   Op
	// Target is as Request.Target gives it, and Program is a command's own file.
	Target, Program string
	// Category is that of a dangerous command.
	Category string
}

const (
	// crowd is how many paths beneath one folder are listed before a glob stands for them.
	crowd = 200
	// siblings is the same for the files of one folder.
	siblings = 40
)

// Learner gathers acts, and writes the least policy that covers them.
type Learner struct {
	scope *scope
	// usual is the default profile, which knows the system's folders and the caches.
	usual *Policy
	files map[string]opSet
	// listed holds the entries of the other rule lists, by list and then key.
	listed map[string]map[string]bool
}

// NewLearner starts with no acts.
func NewLearner(o Options) (*Learner, error) {
	usual, err := Load(Options{Workspace: o.Workspace, Home: o.Home, Environ: o.Environ})
	return &Learner{scope: newScope(o), usual: usual, files: map[string]opSet{}, listed: map[string]map[string]bool{}}, err
}

// Add takes one act into account.
func (l *Learner) Add(a Act) {
	switch {
	case !utf8.ValidString(a.Target):
	case a.Kind == KindFile:
		l.addFile(a)
	case a.Kind == KindCommand:
		l.addCommand(a)
	case a.Kind == KindNetwork && a.Op == OpConnect:
		l.note("network", a.Target)
	case a.Kind == KindSocket:
		l.note("sockets", l.spell(a.Target))
	case a.Kind == KindClipboard:
		l.note("clipboard", "allow")
	}
}

func (l *Learner) addCommand(a Act) {
	if a.Category != "" {
		l.note("dangerous", a.Category)
	}
	for _, program := range []string{a.Program, l.interpreter(a.Program)} {
		if program != "" {
			l.note("commands", quoteIfNeeded(glob.Escape(posix.Base(program))))
		}
	}
}

// interpreter is the program on a script's #! line, which is judged with it.
func (l *Learner) interpreter(script string) string {
	file, err := openRegular(script)
	if err != nil {
		return ""
	}
	defer file.Close()
	head := make([]byte, 256)
	n, _ := file.Read(head)
	line, isScript := strings.CutPrefix(string(head[:n]), "#!")
	if words := strings.Fields(line); isScript && len(words) > 0 {
		return l.scope.disk.look(l.scope.absolute(l.scope.workspace, words[0])).real
	}
	return ""
}

func quoteIfNeeded(word string) string {
	if strings.ContainsAny(word, " \t'\"\\") {
		return quoteWord(word)
	}
	return word
}

func (l *Learner) note(list, entry string) {
	if l.listed[list] == nil {
		l.listed[list] = map[string]bool{}
	}
	l.listed[list][entry] = true
}

func (l *Learner) addFile(a Act) {
	op := opsOf(a.Op)
	from, to, moved := strings.Cut(a.Target, " -> /")
	if op&(canRename|canLink) == 0 || !moved {
		l.files[a.Target] |= op
		return
	}
	l.files[from] |= op | canRead | canDelete
	l.files["/"+to] |= op | canCreate | canWrite
	if op == canLink {
		l.files[from] |= canWrite
	}
}

// spell writes a path as a policy would.
func (l *Learner) spell(path string) string {
	switch s := l.scope; {
	case path == s.workspace:
		return "."
	case posix.Within(path, s.workspace):
		if rest := glob.Escape(path[len(s.workspace)+1:]); !strings.ContainsAny(rest[:1], "~! ") {
			return rest
		}
		return "./" + glob.Escape(path[len(s.workspace)+1:])
	case posix.Within(path, s.home):
		return "~" + glob.Escape(path[len(s.home):])
	default:
		return glob.Escape(path)
	}
}

// globFor covers a path, and the names that will take its place in the next run.
func (l *Learner) globFor(path string, beneath, inside map[string]int) string {
	top := l.scope.home
	if posix.Within(path, l.scope.workspace) {
		top = l.scope.workspace
	}
	if cache := l.cacheOf(path); cache != "" {
		return l.spell(cache) + "/**"
	}
	tree := ""
	for dir := path; dir != top && dir != "/"; dir = posix.Dir(dir) {
		made := l.files[dir]&canCreate != 0 && beneath[dir] > 0 && posix.Within(dir, l.scope.workspace)
		if made || posix.Base(dir) == ".git" || tree == "" && beneath[dir] > crowd {
			tree = dir
		}
	}
	fleeting := canCreate | canDelete
	switch dir := posix.Dir(path); {
	case tree != "" && l.files[tree]&fleeting == fleeting && posix.Dir(tree) != l.scope.home:
		return l.spell(posix.Dir(tree)) + "/" + stem(tree) + "/**"
	case tree != "":
		return l.spell(tree) + "/**"
	case l.files[path]&fleeting == fleeting:
		return l.spell(dir) + "/" + stem(path)
	case inside[dir] > siblings && dir != l.scope.home:
		return l.spell(dir) + "/*"
	default:
		return l.spell(path)
	}
}

// stem is a glob for the name of something temporary, whose end may be random.
func stem(path string) string {
	name := posix.Base(path)
	if cut := strings.IndexAny(name[1:], "._-0123456789"); cut >= 0 {
		return glob.Escape(name[:cut+1]) + "*"
	}
	return glob.Escape(name[:max(len(name)-6, min(len(name), 3))]) + "*"
}

func (l *Learner) cacheOf(path string) string {
	for _, n := range l.usual.files.index.Matches(glob.NewPath(path, nil), nil) {
		if e := l.usual.files.entries[n]; e.rule.CacheOf != nil {
			return e.pattern.Root
		}
	}
	return ""
}

// Policy is the text of the policy. It rests on the system's folders and the
// guards, and lifts a guard only for a path that the run needed. If the run's
// use of files was not logged, it takes the default profile's rules for them.
func (l *Learner) Policy(filesLogged bool) string {
	var out strings.Builder
	out.WriteString("# What one run did. Read it before you use it.\nversion: 1\nenvironment: {mode: deny-list}\n")
	if filesLogged {
		out.WriteString("extends: [system, guards, basics]\nfiles:\n")
	} else {
		out.WriteString("extends: [system, toolchains, guards, basics]\nfiles:\n  - {paths: \"**\", decision: allow}\n")
	}
	l.writeFiles(&out)
	if len(l.listed["commands"]) > 0 {
		out.WriteString("commands:\n")
		l.writeRule(&out, "dangerous", "builtin", "audit")
		out.WriteString("  - {name: dangerous, builtin: all}\n")
		l.writeRule(&out, "commands", "match", "allow")
	}
	for _, list := range [][2]string{{"network", "hosts"}, {"sockets", "paths"}} {
		if len(l.listed[list[0]]) > 0 {
			out.WriteString(list[0] + ":\n")
			l.writeRule(&out, list[0], list[1], "allow")
		}
	}
	if len(l.listed["clipboard"]) > 0 {
		out.WriteString("clipboard: allow\n")
	}
	return out.String()
}

func (l *Learner) writeRule(out *strings.Builder, list, key, decision string) {
	if len(l.listed[list]) == 0 {
		return
	}
	fmt.Fprintf(out, "  - name: learned-%s\n    decision: %s\n    %s:\n", list, decision, key)
	for _, entry := range slices.Sorted(maps.Keys(l.listed[list])) {
		fmt.Fprintf(out, "      - %s\n", yamlfile.Quote(entry))
	}
}

// need is what a group of paths needs.
type need struct {
	ops   opSet
	guard string
}

func (l *Learner) writeFiles(out *strings.Builder) {
	beneath, inside := map[string]int{}, map[string]int{}
	for path := range l.files {
		inside[posix.Dir(path)]++
		for dir := posix.Dir(path); len(dir) > 1; dir = posix.Dir(dir) {
			beneath[dir]++
		}
	}
	globs, groups := map[string]opSet{}, map[need][]string{}
	for path, ops := range l.files {
		if guard := l.guardOf(path, ops); guard != "" {
			groups[need{ops, guard}] = append(groups[need{ops, guard}], l.spell(path))
		} else {
			globs[l.globFor(path, beneath, inside)] |= ops
		}
	}
	for text, ops := range globs {
		// What one run made, the next finds there already, and may clear away.
		if ops&canCreate != 0 && strings.HasSuffix(text, "/**") {
			ops |= canWrite | canDelete | canList
		} else if ops&canCreate != 0 {
			ops |= canWrite
		}
		groups[need{ops: ops}] = append(groups[need{ops: ops}], text)
	}
	for _, n := range slices.SortedFunc(maps.Keys(groups), func(a, b need) int {
		return cmp.Or(strings.Compare(b.guard, a.guard), int(a.ops)-int(b.ops))
	}) {
		n.write(out, groups[n])
	}
}

// guardOf names the guard that would stop the operations, where a run could be seen to trip it.
func (l *Learner) guardOf(path string, ops opSet) string {
	t := thing{dir: ops&canList != 0 || l.scope.disk.look(path).dir, staged: true}
	if v := l.usual.access(path, ops, t); !v.Permits() && slices.Contains(l.usual.files.guards, v.Rule) && v.Rule != "programs" {
		return v.Rule
	}
	return ""
}

func (n need) write(out *strings.Builder, paths []string) {
	var names []string
	for i, op := range fileOps {
		if n.ops>>i&1 != 0 {
			names = append(names, string(op))
		}
	}
	fmt.Fprintf(out, "  - operations: [%s]\n    decision: allow\n", strings.Join(names, ", "))
	if n.guard != "" {
		fmt.Fprintf(out, "    overrides: %s  # the run used what this guard protects\n", n.guard)
	}
	out.WriteString("    paths:\n")
	for _, path := range slices.Sorted(slices.Values(paths)) {
		fmt.Fprintf(out, "      - %s\n", yamlfile.Quote(path))
	}
}
