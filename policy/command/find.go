package command

import (
	"io/fs"
	"path"
	"slices"
	"strconv"
	"strings"

	"belay/internal/posix"
)

// truth is the value of a find expression for one file. Tests that are not
// worked out here, such as -mtime, are maybe: so a selection is never too small.
type truth int

const (
	no truth = iota
	maybe
	yes
)

// visit is one file under a find expression.
type visit struct {
	// file is the path as find prints it, and full the absolute one.
	file, full string
	kind       fs.FileMode
	pruned     bool
	// sure is false once the way here led through a maybe.
	sure bool
}

type test func(v *visit) truth

// action is a -delete, -print or -exec, with the files that reach it.
type action struct {
	name     string
	template []string
	files    []string
}

// search is a find command line.
type search struct {
	roots              []string
	words              []string
	test               test
	actions            []*action
	minDepth, maxDepth int
	nesting            int
	// whole is set when some root could not be searched, and stands for all beneath it.
	whole bool
}

func parseSearch(args []string) *search {
	s := &search{maxDepth: 1 << 30}
	for len(args) > 0 && (slices.Contains([]string{"-H", "-L", "-P", "-E", "-S", "-D", "-regextype", "--"}, args[0]) || strings.HasPrefix(args[0], "-O")) {
		if (args[0] == "-S" || args[0] == "-D" || args[0] == "-regextype") && len(args) > 1 {
			args = args[1:]
		}
		args = args[1:]
	}
	for len(args) > 0 && !strings.HasPrefix(args[0], "-") && args[0] != "(" && args[0] != "!" {
		s.roots, args = append(s.roots, args[0]), args[1:]
	}
	if len(s.roots) == 0 {
		s.roots = []string{"."}
	}
	s.words = args
	s.test = s.either()
	if len(s.actions) == 0 {
		tests, show := s.test, s.act("-print", nil)
		s.test = chain([]test{tests, show}, yes)
	}
	return s
}

func (s *search) next() string {
	if len(s.words) == 0 {
		return ""
	}
	word := s.words[0]
	s.words = s.words[1:]
	return word
}

// either reads tests joined by -o, up to a closing bracket.
func (s *search) either() test {
	branches := [][]test{nil}
	for len(s.words) > 0 {
		switch word := s.next(); word {
		case ")":
			if s.nesting > 0 {
				return anyOf(branches)
			}
		case "-o", "-or", ",":
			branches = append(branches, nil)
		case "-a", "-and":
		default:
			branches[len(branches)-1] = append(branches[len(branches)-1], s.primary(word))
		}
	}
	return anyOf(branches)
}

// chain tries tests in turn while they come out as pass: yes for those joined by -a, no for -o.
func chain(tests []test, pass truth) test {
	return func(v *visit) truth {
		result, sure := pass, v.sure
		for i := 0; i < len(tests) && result != yes-pass; i++ {
			if outcome := tests[i](v); outcome != pass {
				result, v.sure = outcome, false
			}
		}
		v.sure = sure
		return result
	}
}

func anyOf(branches [][]test) test {
	tests := make([]test, len(branches))
	for i, branch := range branches {
		tests[i] = chain(branch, yes)
	}
	return chain(tests, no)
}

func known(holds func(v *visit) bool) test {
	return func(v *visit) truth {
		if holds(v) {
			return yes
		}
		return no
	}
}

func (s *search) primary(word string) test {
	s.nesting++
	defer func() { s.nesting-- }()
	switch {
	case s.nesting > maxDepth:
	case word == "(":
		return s.either()
	case word == "!" || word == "-not":
		inner := s.primary(s.next())
		return func(v *visit) truth { return yes - inner(v) }
	}
	switch word {
	case "-name", "-iname", "-path", "-ipath", "-wholename":
		return nameTest(word, s.next())
	case "-type":
		kinds := s.next()
		return known(func(v *visit) bool {
			return v.kind.IsDir() && strings.Contains(kinds, "d") || v.kind.IsRegular() && strings.Contains(kinds, "f") ||
				v.kind&fs.ModeSymlink != 0 && strings.Contains(kinds, "l")
		})
	case "-maxdepth", "-mindepth":
		if depth, err := strconv.Atoi(s.next()); err == nil && word == "-maxdepth" {
			s.maxDepth = depth
		} else if err == nil {
			s.minDepth = depth
		}
		return known(func(*visit) bool { return true })
	case "-prune":
		return known(func(v *visit) bool { v.pruned = v.pruned || v.sure; return true })
	case "-empty":
		return known(func(v *visit) bool { return isEmpty(v.full) })
	case "-delete", "-print", "-print0":
		return s.act(word, nil)
	case "-exec", "-execdir", "-ok", "-okdir":
		n := 0
		for n < len(s.words) && s.words[n] != ";" && (s.words[n] != "+" || n == 0 || s.words[n-1] != "{}") {
			n++
		}
		template := s.words[:n]
		s.words = s.words[min(n+1, len(s.words)):]
		return s.act("-exec", template)
	case "-printf", "-regex", "-iregex", "-lname", "-size", "-perm", "-mtime", "-mmin", "-atime", "-ctime", "-newer", "-user", "-group":
		s.next()
	}
	return func(*visit) truth { return maybe }
}

func isEmpty(file string) bool {
	info, err := posix.Lstat(file)
	if err != nil || !info.IsDir() {
		return err == nil && info.Size() == 0
	}
	entries, err := posix.ReadDir(file)
	return err == nil && len(entries) == 0
}

func nameTest(word, glob string) test {
	if isUnknown(glob) {
		return func(*visit) truth { return maybe }
	}
	fold := func(s string) string { return s }
	if word[1] == 'i' {
		fold = strings.ToLower
	}
	glob = fold(strings.ReplaceAll(glob, "[!", "[^"))
	if word == "-name" || word == "-iname" {
		return known(func(v *visit) bool { return matchName(glob, fold(path.Base(v.file))) })
	}
	// In -path a slash is a letter like any other.
	glob = strings.ReplaceAll(glob, "/", "\x00")
	return known(func(v *visit) bool { return matchName(glob, strings.ReplaceAll(fold(v.file), "/", "\x00")) })
}

func (s *search) act(name string, template []string) test {
	a := &action{name: name, template: template}
	s.actions = append(s.actions, a)
	return func(v *visit) truth {
		a.files = append(a.files, v.file)
		if name == "-exec" {
			return maybe
		}
		return yes
	}
}

// maxSearchWords is the longest find command line that is worked out file by file.
const maxSearchWords = 256

// run fills in the files of each action. Where it cannot tell them, it gives each the roots whole.
func (j *judgement) run(s *search, c *call) {
	var walk func(file string, kind fs.FileMode, depth int)
	walk = func(file string, kind fs.FileMode, depth int) {
		v := &visit{file: file, full: absolute(file, c.dir), kind: kind, sure: true}
		if depth >= s.minDepth {
			s.test(v)
		}
		if kind.IsDir() && !v.pruned && depth < s.maxDepth {
			for _, entry := range j.readDir(v.full) {
				walk(strings.TrimSuffix(file, "/")+"/"+entry.Name(), entry.Type(), depth+1)
			}
		}
	}
	for _, root := range s.roots {
		full := absolute(root, c.dir)
		info, err := posix.Stat(full)
		inside := !c.remote && within(full, j.set.config.Workspace) && len(c.args) <= maxSearchWords
		entries := j.entries
		if inside && err == nil {
			walk(root, info.Mode().Type(), 0)
		}
		if !inside || j.entries > maxEntries {
			for _, a := range s.actions[:min(len(s.actions), maxSearchWords)] {
				a.files = append(a.files, root)
			}
			s.whole, j.entries = true, entries
			if inside {
				j.entries += maxEntries / 4
			}
		}
	}
}

// checkFind weighs what -delete would take.
func (j *judgement) checkFind(c *call) (hazard, bool) {
	s := parseSearch(c.args)
	if !slices.ContainsFunc(s.actions, func(a *action) bool { return a.name == "-delete" }) {
		return hazard{}, false
	}
	j.run(s, c)
	var files []string
	for _, a := range s.actions {
		if a.name == "-delete" {
			files = append(files, a.files...)
		}
	}
	// -delete takes a folder only once it is empty, so its files count by themselves.
	sc := c.scope
	sc.swept = true
	return j.weigh(files, s.whole, sc), true
}

// find judges the commands of -exec, and returns the files that the search prints.
func (j *judgement) find(c *call) stream {
	if c.inText || c.depth == 0 && !slices.ContainsFunc(c.args, func(arg string) bool { return strings.HasPrefix(arg, "-exec") || strings.HasPrefix(arg, "-ok") }) {
		return stream{text: unknownOutput}
	}
	s := parseSearch(c.args)
	// Searching costs as much as the find itself: at a real exec it is done only for a deletion.
	searched := !j.live || slices.ContainsFunc(s.actions, func(a *action) bool { return j.deletes(a.template) })
	if searched {
		j.run(s, c)
	}
	sc := c.scope
	sc.depth, sc.ahead, sc.input, sc.swept = sc.depth+1, j.live && !sc.remote, stream{}, true
	var out stream
	for _, a := range s.actions[:min(len(s.actions), maxSearchWords)] {
		files := a.files
		if !searched || s.whole && (a.name != "-exec" || !j.temporary(absolute(s.roots[0], c.dir))) {
			files = []string{unknownOutput}
		}
		if len(files) == 0 {
			files = []string{"/tmp/nothing"}
		}
		if a.name == "-exec" {
			j.start(fill(a.template, "{}", files), sc)
		} else {
			out = out.then(stream{text: strings.Join(files, "\n") + "\n"})
		}
	}
	return out
}

// deletes reports whether a command names a program that has a deletion rule.
func (j *judgement) deletes(argv []string) bool {
	return slices.ContainsFunc(argv, func(word string) bool {
		t := toolNamed(path.Base(word))
		return t != nil && slices.ContainsFunc(t.Rules, func(b *builtin) bool { return b.Check == "deletion" })
	})
}
